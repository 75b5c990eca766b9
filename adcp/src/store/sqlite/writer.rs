//! The thread that writes. Whatever arrives during one fsync shares the next.

use std::sync::mpsc;
use std::thread::JoinHandle;

use rusqlite::{Connection, Transaction, TransactionBehavior};
use tokio::sync::oneshot;

use super::reserve::Reserve;
use super::{open, rows};
use crate::store::{Condition, StoreError, Write};

/// The most changes in one transaction.
const GROUP: usize = 256;

pub(super) enum Change {
    Commit(Vec<Write>),
    /// Remove up to this many expired records.
    Sweep(usize),
}

#[derive(PartialEq)]
pub(super) enum Outcome {
    /// This many records were written or removed.
    Changed(usize),
    Conflict,
}

struct Job {
    change: Change,
    now: i64,
    reply: oneshot::Sender<Result<Outcome, StoreError>>,
}

impl Job {
    /// Whether it begins new work: it only puts, and none of its puts follows from a stored record.
    fn is_new_work(&self) -> bool {
        let fresh = |write: &Write| {
            write.value.is_some() && !matches!(write.condition, Condition::Version(_))
        };
        matches!(&self.change, Change::Commit(writes) if writes.iter().all(fresh))
    }

    fn apply(&self, db: &Connection) -> rusqlite::Result<Outcome> {
        Ok(match &self.change {
            Change::Sweep(limit) => Outcome::Changed(rows::sweep(db, *limit, self.now)?),
            Change::Commit(writes) if rows::commit(db, writes, self.now)? => {
                Outcome::Changed(writes.len())
            }
            Change::Commit(_) => Outcome::Conflict,
        })
    }

    fn finish(self, outcome: Result<Outcome, StoreError>) {
        // The caller may have stopped waiting.
        let _ = self.reply.send(outcome);
    }
}

pub(super) struct Writer {
    queue: mpsc::Sender<Job>,
    /// Dropped after `queue`, whose end is what stops the thread.
    _thread: Joined,
}

/// Waits for a thread when dropped, so that the file is closed before the process ends.
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

impl Writer {
    pub(super) fn start(db: Connection) -> Result<Writer, StoreError> {
        let reserve = Reserve::new(&db)?;
        let (queue, jobs) = mpsc::channel();
        let thread = std::thread::Builder::new().name("adcp-sqlite".into()).spawn(move || {
            while let Ok(first) = jobs.recv() {
                let group = std::iter::once(first).chain(jobs.try_iter()).take(GROUP).collect();
                write(&db, within_reserve(&db, &reserve, group));
            }
        });
        Ok(Writer { queue, _thread: Joined(Some(thread.map_err(StoreError::new)?)) })
    }

    pub(super) async fn submit(&self, change: Change, now: i64) -> Result<Outcome, StoreError> {
        let stopped = || StoreError::new("its writing thread has stopped");
        let (reply, outcome) = oneshot::channel();
        self.queue.send(Job { change, now, reply }).map_err(|_| stopped())?;
        outcome.await.map_err(|_| stopped())?
    }
}

/// Refuses the new work in `group` if the disk has no room for it to finish.
fn within_reserve(db: &Connection, reserve: &Reserve, mut group: Vec<Job>) -> Vec<Job> {
    let new = group.iter().filter(|job| job.is_new_work()).count();
    if new > 0
        && let Err(error) = reserve.secure(db, new)
    {
        for job in group.extract_if(.., |job| job.is_new_work()) {
            job.finish(Err(error.clone()));
        }
    }
    group
}

/// Writes `group` as one transaction, and answers each caller once that is on disk.
fn write(db: &Connection, group: Vec<Job>) {
    if group.is_empty() {
        return;
    }
    let error = match transact(db, &group) {
        Ok(outcomes) => {
            return group.into_iter().zip(outcomes).for_each(|(job, done)| job.finish(Ok(done)));
        }
        Err(error) => error,
    };
    // One change may be the cause, such as one too large for the space left, so each tries alone.
    // A conflict now would not prove that the failed attempt wrote nothing.
    let mut locked_out = open::is_busy(&error);
    for job in group {
        let alone = (!locked_out).then(|| transact(db, std::slice::from_ref(&job)));
        locked_out |= matches!(&alone, Some(Err(error)) if open::is_busy(error));
        let outcome = alone.and_then(|outcomes| outcomes.ok()?.pop());
        let done = outcome.filter(|outcome| *outcome != Outcome::Conflict);
        job.finish(done.ok_or_else(|| StoreError::new(&error)));
    }
}

fn transact(db: &Connection, jobs: &[Job]) -> rusqlite::Result<Vec<Outcome>> {
    let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    let outcomes = jobs.iter().map(|job| job.apply(db)).collect::<rusqlite::Result<_>>()?;
    transaction.commit()?;
    Ok(outcomes)
}
