//! What the generated readers and writers are made of.
//!
//! The work is done by a few functions over `dyn Codec`, so that each generated type adds only a
//! table and three short functions to the build.

#[macro_use]
pub(crate) mod bridge;
mod object;
mod union;
mod values;

use std::collections::BTreeMap;

pub(crate) use self::object::{Constant, Shape};
pub(crate) use self::union::{Arm, choose};
use crate::ReadError;
use crate::json::Node;

pub(crate) type Filled = Result<(), ReadError>;

/// When asked for: the offset of each union's value, and the schemas of the arm that it was read
/// as, or none for an unrecognized arm.
pub(crate) type Trace = Option<Vec<(usize, Option<&'static [&'static str]>)>>;

/// A value that is read in place.
pub trait Codec {
    /// A placeholder to read into.
    fn blank() -> Self
    where
        Self: Sized;

    /// Makes a blank value the one at `node`.
    fn fill(&mut self, node: Node<'_>, trace: &mut Trace) -> Filled;

    /// Appends the value's JSON.
    fn put(&self, out: &mut Vec<u8>);

    /// Whether an optional member with this value is left out.
    fn is_absent(&self) -> bool {
        false
    }
}

/// A type that is [`Wire`](crate::Wire). Lists and strings are not, since its methods would hide
/// theirs.
pub trait Named: Codec {}

/// A setter's list.
pub(crate) fn list<T>(items: impl IntoIterator<Item = impl Into<T>>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}

/// A setter's map.
pub(crate) fn map<T>(
    entries: impl IntoIterator<Item = (impl Into<String>, impl Into<T>)>,
) -> BTreeMap<String, T> {
    entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// A new idempotency key.
pub(crate) fn fresh_key() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// The string at `node`.
pub(crate) fn text(node: Node<'_>) -> Result<&str, ReadError> {
    node.as_str().ok_or_else(|| ReadError::expected("a string", node))
}
