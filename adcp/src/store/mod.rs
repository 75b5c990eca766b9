//! Where a server keeps its state: versioned records, changed by atomic conditional commits.
//!
//! Idempotency records, tasks, the webhook outbox and everything else are written once over
//! [`Store`], so a [`Backend`] knows nothing of AdCP. Times are Unix milliseconds.

mod backend;
mod error;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod record;
mod sql;
mod sqlite;
mod table;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

pub use backend::{Backend, Pending, Space};
pub use error::StoreError;
pub use record::{Commit, Condition, Key, Record, Write};
pub(crate) use table::{Table, decode};

/// How many expired records one step of a sweep removes, so that commits never wait long for it.
const SWEEP_BATCH: usize = 500;

/// The present, in Unix milliseconds.
pub fn now() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    i64::try_from(elapsed.as_millis()).unwrap_or(i64::MAX)
}

/// A handle to a store. Clones share it.
///
/// A record whose expiry has come is absent for every operation, whether or not it has been swept.
#[derive(Clone)]
pub struct Store(Arc<dyn Backend>);

impl Store {
    /// A store over a backend of your own.
    pub fn new(backend: impl Backend) -> Store {
        Store(Arc::new(backend))
    }

    /// A store that forgets everything when the process ends, so a buy that is retried after a
    /// restart is booked again. It is for tests and benchmarks.
    pub fn memory() -> Store {
        Store::new(memory::Memory::default())
    }

    /// Opens `sqlite:PATH`, `postgres://…` or `memory:`, and creates or migrates its tables.
    ///
    /// It needs a Tokio runtime with I/O and time enabled.
    pub async fn open(url: &str) -> Result<Store, StoreError> {
        // The rest of the URL is never repeated in an error, since it may hold a password.
        match url.split_once(':') {
            Some(("memory", "")) => Ok(Store::memory()),
            Some(("sqlite", path)) => sqlite::Sqlite::open(path).await.map(Store::new),
            #[cfg(feature = "postgres")]
            Some(("postgres" | "postgresql", _)) => {
                postgres::Postgres::open(url).await.map(Store::new)
            }
            #[cfg(not(feature = "postgres"))]
            Some(("postgres" | "postgresql", _)) => Err(StoreError::new(
                "the Postgres store needs the `postgres` feature of the `adcp` crate",
            )),
            _ => {
                Err(StoreError::new("a store's URL is `sqlite:PATH`, `postgres://…` or `memory:`"))
            }
        }
    }

    /// Copies the SQLite store at `url` to a new file for its owner alone, as of one moment.
    ///
    /// Agents may be serving from it meanwhile. A store of an older format is copied as it is.
    pub async fn backup(url: &str, copy: impl AsRef<std::path::Path>) -> Result<(), StoreError> {
        match url.strip_prefix("sqlite:") {
            Some(path) => sqlite::backup(path, copy.as_ref()).await,
            None => Err(StoreError::new(
                "only a `sqlite:PATH` store is backed up to a file; for Postgres, use pg_dump",
            )),
        }
    }

    /// Whether records outlive the process.
    pub fn is_durable(&self) -> bool {
        self.0.is_durable()
    }

    /// The record at `key`.
    pub async fn get(&self, key: &Key) -> Result<Option<Record>, StoreError> {
        Ok(self.0.get(std::slice::from_ref(key), now()).await?.pop().flatten())
    }

    /// The record at each of `keys`, in their order, all as of one moment.
    pub async fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        self.0.get(keys, now()).await
    }

    /// Up to `limit` records of one kind and scope whose ids follow `after`, in byte order of id.
    pub async fn list(
        &self,
        kind: &'static str,
        scope: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Record>, StoreError> {
        // The least text that follows an id is that id and a NUL.
        let from = after.map_or_else(String::new, |id| format!("{id}\0"));
        self.0.list(&Key::new(kind, scope, from), limit, now()).await
    }

    /// Shows `visit` every record of one kind and scope, in byte order of id, a page at a time.
    pub(crate) async fn each(
        &self,
        kind: &'static str,
        scope: &str,
        mut visit: impl FnMut(&Record),
    ) -> crate::Result<()> {
        const PAGE: usize = 500;
        let mut after = None;
        loop {
            let page = self.list(kind, scope, after.as_deref(), PAGE).await?;
            page.iter().for_each(&mut visit);
            let Some(last) = page.get(PAGE - 1) else { return Ok(()) };
            after = Some(last.key.id.clone());
        }
    }

    /// Applies all of `writes`, or none if a condition fails. They are durable on return.
    ///
    /// Every condition is about the state before the commit. Of several writes to one key, the
    /// last is applied. After an error the commit may or may not have happened: read to find out.
    pub async fn commit(&self, writes: Vec<Write>) -> Result<Commit, StoreError> {
        match record::one_per_key(writes) {
            None => Ok(Commit::Conflict),
            Some(writes) if writes.is_empty() => Ok(Commit::Done),
            Some(writes) => self.0.commit(writes, now()).await,
        }
    }

    /// Up to `limit` records of one kind, in any scope, that are due by `until`, earliest first.
    ///
    /// A worker leases one by putting it back with a later due time, [`Write::if_version`].
    pub async fn due(
        &self,
        kind: &'static str,
        until: i64,
        limit: usize,
    ) -> Result<Vec<Record>, StoreError> {
        self.0.due(kind, until, limit, now()).await
    }

    /// Up to `limit` of the kinds and scopes that follow `after`, if the backend can list them.
    pub async fn scopes(
        &self,
        after: Option<&Space>,
        limit: usize,
    ) -> Result<Option<Vec<Space>>, StoreError> {
        self.0.scopes(after, limit).await
    }

    /// Removes the expired records, a small batch at a time, and says how many there were.
    pub async fn sweep(&self) -> Result<u64, StoreError> {
        let (began, mut total) = (now(), 0);
        loop {
            let removed = self.0.sweep(SWEEP_BATCH, began).await?;
            total += removed as u64;
            if removed < SWEEP_BATCH {
                return Ok(total);
            }
            tokio::task::yield_now().await;
        }
    }

    /// Succeeds if the store can be read.
    pub async fn ping(&self) -> Result<(), StoreError> {
        self.get(&Key::new("ping", "", "")).await.map(drop)
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("durable", &self.is_durable()).finish_non_exhaustive()
    }
}
