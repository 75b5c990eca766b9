//! What the SQL backends share.

use ring::digest;

use super::{Key, Space, StoreError};

/// The name of a key's kind and scope in an index: short and of fixed size, whatever they hold.
pub(super) fn space(key: &Key) -> [u8; 16] {
    space_of(key.kind, &key.scope)
}

fn space_of(kind: &str, scope: &str) -> [u8; 16] {
    let mut hash = digest::Context::new(&digest::SHA256);
    hash.update(&(kind.len() as u64).to_be_bytes());
    hash.update(kind.as_bytes());
    hash.update(scope.as_bytes());
    let hash = hash.finish();
    std::array::from_fn(|index| hash.as_ref()[index])
}

/// A key from the bytes that were stored for it.
pub(super) fn key(kind: &'static str, scope: &[u8], id: &[u8]) -> Key {
    Key::new(kind, String::from_utf8_lossy(scope), String::from_utf8_lossy(id))
}

/// Where in the index a listing of scopes goes on from.
pub(super) fn after(last: Option<&Space>) -> Vec<u8> {
    last.map(|(kind, scope)| space_of(kind, scope).to_vec()).unwrap_or_default()
}

/// A kind and a scope from the bytes that were stored for them.
pub(super) fn named_space(kind: &[u8], scope: &[u8]) -> Space {
    (String::from_utf8_lossy(kind).into(), String::from_utf8_lossy(scope).into())
}

/// A count as a SQL integer.
pub(super) fn count(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

/// The migrations that a store of format `version` lacks.
pub(super) fn missing<'a>(all: &'a [&'a str], version: i32) -> Result<&'a [&'a str], StoreError> {
    usize::try_from(version).ok().and_then(|version| all.get(version..)).ok_or_else(|| {
        StoreError::new(format!(
            "it has format version {version}, written by a newer release of the SDK, and this \
             release reads up to version {}: upgrade this program",
            all.len()
        ))
    })
}
