//! Keys, records and writes.

use std::fmt;

use bytes::Bytes;

/// A record's address. Each part may be any text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// What sort of record it is.
    pub kind: &'static str,
    /// Whose it is. The records of one kind and scope can be listed.
    pub scope: String,
    /// Its name within the kind and scope.
    pub id: String,
}

impl Key {
    /// The key with these parts.
    pub fn new(kind: &'static str, scope: impl Into<String>, id: impl Into<String>) -> Key {
        Key { kind, scope: scope.into(), id: id.into() }
    }
}

/// A stored value. Its `Debug` form leaves the value out, since that may hold a credential.
#[derive(Clone, PartialEq, Eq)]
pub struct Record {
    /// Its address.
    pub key: Key,
    /// 1 when first put, and one more with each put. It starts again after a delete or expiry.
    pub version: u64,
    /// The bytes that were put.
    pub value: Bytes,
    /// When [`Store::due`](super::Store::due) starts to return it.
    pub due: Option<i64>,
    /// When it ceases to exist.
    pub expires: Option<i64>,
}

#[cfg(feature = "server")]
impl Record {
    /// The write that changes only when it is due, unless another has changed it meanwhile.
    pub(crate) fn postponed(&self, until: i64) -> Write {
        let mut write = Write::put(self.key.clone(), self.value.clone()).due(until);
        write.expires = self.expires;
        write.if_version(self.version)
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("key", &self.key)
            .field("version", &self.version)
            .field("due", &self.due)
            .field("expires", &self.expires)
            .finish_non_exhaustive()
    }
}

/// What must be true of a key for a commit to go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Nothing.
    Always,
    /// It has no record.
    Absent,
    /// Its record has this version.
    Version(u64),
}

impl Condition {
    /// Whether it holds for a key whose record, if there is one, has the version `current`.
    pub fn holds(self, current: Option<u64>) -> bool {
        match self {
            Condition::Always => true,
            Condition::Absent => current.is_none(),
            Condition::Version(wanted) => current == Some(wanted),
        }
    }
}

/// One change within a commit. A put replaces the whole record, its due and expiry times too.
#[derive(Clone)]
#[non_exhaustive]
#[must_use = "a write does nothing until it is committed"]
pub struct Write {
    /// The record to change.
    pub key: Key,
    /// The new value, or `None` to delete.
    pub value: Option<Bytes>,
    /// What must be true before the commit.
    pub condition: Condition,
    /// The record's new due time.
    pub due: Option<i64>,
    /// The record's new expiry time.
    pub expires: Option<i64>,
}

impl Write {
    /// Creates or replaces the record at `key`.
    pub fn put(key: Key, value: impl Into<Bytes>) -> Write {
        Write { value: Some(value.into()), ..Write::delete(key) }
    }

    /// Removes the record at `key`, if there is one.
    pub fn delete(key: Key) -> Write {
        Write { key, value: None, condition: Condition::Always, due: None, expires: None }
    }

    /// Makes the commit conflict if the key has a record.
    pub fn if_absent(self) -> Write {
        Write { condition: Condition::Absent, ..self }
    }

    /// Makes the commit conflict unless the key's record has this version.
    pub fn if_version(self, version: u64) -> Write {
        Write { condition: Condition::Version(version), ..self }
    }

    /// Makes the commit conflict unless the key is still as it was read: absent, or that record.
    pub fn if_unchanged(self, read: Option<&Record>) -> Write {
        match read {
            Some(record) => self.if_version(record.version),
            None => self.if_absent(),
        }
    }

    /// Makes the record due at this time.
    pub fn due(self, at: i64) -> Write {
        Write { due: Some(at), ..self }
    }

    /// Makes the record expire at this time.
    pub fn expires(self, at: i64) -> Write {
        Write { expires: Some(at), ..self }
    }
}

impl fmt::Debug for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(if self.value.is_some() { "Put" } else { "Delete" })
            .field("key", &self.key)
            .field("condition", &self.condition)
            .finish_non_exhaustive()
    }
}

/// How a commit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// Every write was applied.
    Done,
    /// A condition failed, and nothing was written.
    Conflict,
}

/// Sorts writes by key and keeps the last for each, under the condition that any of them set.
/// `None` means that two conditions on one key contradict each other.
pub(super) fn one_per_key(mut writes: Vec<Write>) -> Option<Vec<Write>> {
    let mut consistent = true;
    writes.sort_by(|a, b| a.key.cmp(&b.key));
    writes.dedup_by(|later, kept| {
        if later.key != kept.key {
            return false;
        }
        match (kept.condition, later.condition) {
            (earlier, Condition::Always) => later.condition = earlier,
            (Condition::Always, _) => {}
            (earlier, last) => consistent &= earlier == last,
        }
        std::mem::swap(later, kept);
        true
    });
    consistent.then_some(writes)
}
