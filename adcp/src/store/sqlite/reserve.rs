//! Disk space held back for work that has already begun.
//!
//! A buy takes several commits: a claim before the upstream is called, its journal, and the answer. If the
//! disk filled between them, an order would exist that the buyer could not be told of. So the
//! write-ahead log is kept longer than its contents, and new work is refused once it cannot be.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};

use rusqlite::Connection;

use crate::store::StoreError;

/// The bytes of one page in the log, with its header.
const FRAME: u64 = 4096 + 24;
/// The reserve is an eighth of the log's length, and at least this.
const LEAST: u64 = 64 * FRAME;
/// What each commit in a group adds to the reserve: room for itself and for its sequels.
const PER_COMMIT: u64 = 24 * FRAME;

pub(super) struct Reserve {
    /// SQLite locks the database and its shared memory but not the log, so this may be open.
    log: File,
}

impl Reserve {
    pub(super) fn new(db: &Connection) -> Result<Reserve, StoreError> {
        let path = db.path().ok_or_else(|| StoreError::new("its path is not UTF-8"))?;
        // A read makes SQLite create the log, which then lasts as long as the connection.
        db.execute_batch("SELECT 1 FROM records LIMIT 0")?;
        let log = OpenOptions::new().append(true).open(format!("{path}-wal"));
        Ok(Reserve { log: log.map_err(StoreError::new)? })
    }

    /// Makes room for `commits` new pieces of work to begin and end. Call it between transactions.
    pub(super) fn secure(&self, db: &Connection, commits: usize) -> Result<(), StoreError> {
        // A checkpoint moves the log's contents to the database, so that its space can be reused.
        self.extend(db, false, commits)
            .or_else(|_| self.extend(db, true, commits))
            .map_err(|error| StoreError::new(format!("its disk is full or failing: {error}")))
    }

    fn extend(&self, db: &Connection, restart: bool, commits: usize) -> Result<(), StoreError> {
        let checkpoint =
            if restart { "PRAGMA wal_checkpoint(RESTART)" } else { "PRAGMA wal_checkpoint(NOOP)" };
        let (busy, frames, _): (bool, i64, i64) =
            db.prepare_cached(checkpoint)?.query_row([], |row| row.try_into())?;
        // Only a restart makes sure that the next transaction starts at the front. After any other
        // checkpoint, a reader that is still in the log makes it append.
        let used = if restart && !busy { 0 } else { frames.unsigned_abs() * FRAME };
        let length = self.log.metadata().map_err(StoreError::new)?.len();
        let wanted = used + LEAST.max(length / 8) + commits as u64 * PER_COMMIT;
        // Appending cannot overwrite a frame, and SQLite takes zeros as the end of the log.
        let mut zeros = io::repeat(0).take(wanted.saturating_sub(length));
        io::copy(&mut zeros, &mut &self.log).map(drop).map_err(StoreError::new)
    }
}
