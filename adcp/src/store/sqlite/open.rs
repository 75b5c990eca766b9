//! Creates, checks and migrates the file, and configures connections to it.

use std::fs::OpenOptions;
use std::io;
use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::store::{StoreError, sql};

/// The file's `application_id`: "AdCP" in ASCII.
const APPLICATION: i32 = i32::from_be_bytes(*b"AdCP");
/// Each takes the file from the format version that is its index to the next.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql"), include_str!("v2.sql")];
/// About how many milliseconds to wait for another process's lock.
const LOCK_WAIT: i32 = 4000;

/// The one connection that writes, to a file of the current format.
pub(super) fn writer(path: &Path) -> Result<Connection, StoreError> {
    create(path).map_err(|error| StoreError::new(format!("it cannot be created: {error}")))?;
    let mut db = connect(path)?;
    // A file that is not ours is refused before anything in it is changed.
    let current = missing_migrations(&db)?.is_empty();
    use_log(&db)?;
    db.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -4096;
         PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 33554432;
         PRAGMA secure_delete = ON;",
    )?;
    if !current {
        // Another process may be doing the same, so look again under the write lock.
        let change = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for migration in missing_migrations(&change)? {
            change.execute_batch(migration)?;
        }
        change.pragma_update(None, "application_id", APPLICATION)?;
        change.pragma_update(None, "user_version", sql::count(MIGRATIONS.len()))?;
        change.commit()?;
    }
    Ok(db)
}

/// A connection that only reads. Its cache is small because every commit empties it.
pub(super) fn reader(path: &Path) -> Result<Connection, StoreError> {
    let db = connect(path)?;
    db.execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -256;")?;
    Ok(db)
}

/// Makes a write past the process's file-size limit fail, as on a full disk. By default it raises
/// a signal that ends the process.
pub(super) fn survive_file_size_limit() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        // Tokio's handler stays installed after the stream is dropped.
        if let Err(error) = signal(SignalKind::from_raw(libc::SIGXFSZ)) {
            tracing::warn!(%error, "reaching a file-size limit will end the process");
        }
    }
}

/// Creates the file, if it is absent, for its owner alone. SQLite gives the log the same mode.
pub(super) fn create(path: &Path) -> io::Result<()> {
    // Closing a file drops every POSIX lock that the process has on it, so no other thread may
    // connect until this one has closed it, and an existing file is never opened here.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock();
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path).map(drop) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        created => created,
    }
}

pub(super) fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut db = Connection::open_with_flags(path, flags)?;
    db.busy_handler(Some(wait))?;
    Ok(db)
}

/// Pauses before another try at a lock, or gives up. SQLite's own pauses grow to 100 ms, which
/// lets a busy process starve the others.
fn wait(tries: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    tries < LOCK_WAIT
}

/// Switches to the write-ahead log. When two connections do so at once, SQLite fails one of them
/// without calling its busy handler.
fn use_log(db: &Connection) -> Result<(), StoreError> {
    let began = std::time::Instant::now();
    let waited = || i32::try_from(began.elapsed().as_millis()).unwrap_or(i32::MAX);
    loop {
        match db.query_one("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0)) {
            Ok(mode) if mode == "wal" => return Ok(()),
            Ok(_) => return Err(StoreError::new("its file system cannot hold a write-ahead log")),
            Err(error) if is_busy(&error) && wait(waited()) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Whether the cause is another process's lock.
pub(super) fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

pub(super) fn missing_migrations(db: &Connection) -> Result<&'static [&'static str], StoreError> {
    let found: (i32, i32, i64) = db.query_one(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    match found {
        (APPLICATION, version, _) | (0, version @ 0, 0) => sql::missing(MIGRATIONS, version),
        _ => Err(StoreError::new("it is another application's database: choose another path")),
    }
}
