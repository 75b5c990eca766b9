//! What a database must do to be a store.

use std::pin::Pin;

use super::{Commit, Key, Record, StoreError, Write};

/// The future that a [`Backend`]'s methods return.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// A kind and a scope that have records.
pub type Space = (String, String);

/// A database behind a [`Store`](super::Store).
///
/// Each method is given the present as `now`, and treats a record whose `expires` is at or before
/// it as absent. A read sees every commit that returned before it began, on any node.
pub trait Backend: Send + Sync + 'static {
    /// The record at each of `keys`, in their order, all as of one moment.
    fn get<'a>(&'a self, keys: &'a [Key], now: i64) -> Pending<'a, Vec<Option<Record>>>;

    /// Up to `limit` records with the kind and scope of `from` and an id at or after its id, in
    /// byte order of id.
    fn list<'a>(&'a self, from: &'a Key, limit: usize, now: i64) -> Pending<'a, Vec<Record>>;

    /// Checks every condition and applies every write as one atomic, durable step.
    ///
    /// There is at least one write. They are sorted by key, and no key appears twice.
    /// [`Commit::Conflict`] promises that nothing was written, so an unknown outcome is an error.
    fn commit(&self, writes: Vec<Write>, now: i64) -> Pending<'_, Commit>;

    /// Up to `limit` records of `kind` whose `due` is at or before `until`, earliest first.
    fn due(
        &self,
        kind: &'static str,
        until: i64,
        limit: usize,
        now: i64,
    ) -> Pending<'_, Vec<Record>>;

    /// Removes up to `limit` expired records and says how many it removed.
    fn sweep(&self, limit: usize, now: i64) -> Pending<'_, usize>;

    /// Up to `limit` of the kinds and scopes that follow `after`, in any fixed order.
    ///
    /// They show whose the records are that were stored with no tenant. The default is `None`, for a
    /// backend that cannot list them: the first tenant to use an account id then gets its records.
    fn scopes<'a>(
        &'a self,
        after: Option<&'a Space>,
        limit: usize,
    ) -> Pending<'a, Option<Vec<Space>>> {
        let _ = (after, limit);
        Box::pin(async { Ok(None) })
    }

    /// Whether records outlive the process.
    fn is_durable(&self) -> bool {
        true
    }
}
