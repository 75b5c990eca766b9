//! The mark that tells the operator's index of a stored buy that it has not seen.

use crate::store::{Key, Write, now};

pub(crate) const KIND: &str = "changed_buy";

/// The write to commit with any change to the buy at `key`.
pub(crate) fn mark(key: &Key) -> Write {
    Write::put(Key::new(KIND, &key.scope, &key.id), bytes::Bytes::new()).due(now())
}
