//! The embedded store: one SQLite file in WAL mode, with one writing thread and a few readers.

mod backup;
mod open;
mod reserve;
mod rows;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Semaphore;

use super::{Backend, Commit, Key, Pending, Record, Space, StoreError, Write};
pub(super) use backup::backup;
use writer::{Change, Outcome, Writer};

/// How many reads run at once.
const READERS: usize = 4;

pub(super) struct Sqlite {
    path: PathBuf,
    /// Idle reading connections. They close before the writer, which then folds the log into the file.
    idle: Arc<Mutex<Vec<Connection>>>,
    readers: Arc<Semaphore>,
    writer: Writer,
}

#[doc(hidden)]
impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> StoreError {
        StoreError::new(error)
    }
}

impl Sqlite {
    /// Opens the file named by what follows `sqlite:` in a store's URL.
    pub(super) async fn open(location: &str) -> Result<Sqlite, StoreError> {
        let location = location.strip_prefix("//").unwrap_or(location);
        if location.is_empty() || location == ":memory:" {
            return Err(StoreError::new(
                "`sqlite:` needs a file's path; the store that keeps nothing is `memory:`",
            ));
        }
        // SQLite gives no special meaning to an absolute path.
        let path = std::path::absolute(location).map_err(|error| at(location.as_ref(), error))?;
        open::survive_file_size_limit();
        blocking(move || Sqlite::start(&path).map_err(|error| at(&path, error))).await
    }

    fn start(path: &Path) -> Result<Sqlite, StoreError> {
        let writer = Writer::start(open::writer(path)?)?;
        let idle = (0..READERS).map(|_| open::reader(path)).collect::<Result<_, _>>()?;
        let (idle, readers) = (Arc::new(Mutex::new(idle)), Arc::new(Semaphore::new(READERS)));
        Ok(Sqlite { path: path.to_owned(), idle, readers, writer })
    }

    fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Pending<'_, T> {
        Box::pin(async move {
            let turn = self.readers.clone().acquire_owned().await.map_err(StoreError::new)?;
            let idle = self.idle.clone();
            let found = blocking(move || {
                let connection = idle.lock().pop().ok_or_else(|| StoreError::new("no reader"))?;
                let found = query(&connection);
                idle.lock().push(connection);
                drop((idle, turn));
                Ok(found?)
            });
            found.await.map_err(|error| at(&self.path, error))
        })
    }

    async fn write(&self, change: Change, now: i64) -> Result<Outcome, StoreError> {
        self.writer.submit(change, now).await.map_err(|error| at(&self.path, error))
    }
}

fn at(path: &Path, cause: impl std::fmt::Display) -> StoreError {
    StoreError::new(format!("the SQLite store {}: {cause}", path.display()))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    tokio::task::spawn_blocking(work).await.map_err(StoreError::new)?
}

impl Backend for Sqlite {
    fn get<'a>(&'a self, keys: &'a [Key], now: i64) -> Pending<'a, Vec<Option<Record>>> {
        let keys = keys.to_vec();
        self.read(move |db| rows::get(db, keys, now))
    }

    fn list<'a>(&'a self, from: &'a Key, limit: usize, now: i64) -> Pending<'a, Vec<Record>> {
        let from = from.clone();
        self.read(move |db| rows::list(db, &from, limit, now))
    }

    fn commit(&self, writes: Vec<Write>, now: i64) -> Pending<'_, Commit> {
        Box::pin(async move {
            let outcome = self.write(Change::Commit(writes), now).await?;
            Ok(if outcome == Outcome::Conflict { Commit::Conflict } else { Commit::Done })
        })
    }

    fn due(
        &self,
        kind: &'static str,
        until: i64,
        limit: usize,
        now: i64,
    ) -> Pending<'_, Vec<Record>> {
        self.read(move |db| rows::due(db, kind, until, limit, now))
    }

    fn scopes<'a>(
        &'a self,
        after: Option<&'a Space>,
        limit: usize,
    ) -> Pending<'a, Option<Vec<Space>>> {
        let after = super::sql::after(after);
        self.read(move |db| rows::scopes(db, after, limit).map(Some))
    }

    fn sweep(&self, limit: usize, now: i64) -> Pending<'_, usize> {
        Box::pin(async move {
            match self.write(Change::Sweep(limit), now).await? {
                Outcome::Changed(records) => Ok(records),
                Outcome::Conflict => Ok(0),
            }
        })
    }
}
