//! Stores what a run of a task came to.

use serde_json::Value;

use super::index;
use super::record::{Task, key};
use crate::platform::journal::Journal;
use crate::platform::{Deferred, TaskRef};
use crate::server::unsettled::Setback;
use crate::server::{Call, Engine};
use crate::store::{Commit, Write, decode, now};
use crate::types::{ErrorCode, TaskStatus};
use crate::upstream::Effect;
use crate::{Error, Result};

pub(super) enum Progress {
    Deferred(Deferred),
    /// Try again, after at least this many milliseconds.
    Retry(i64),
    /// Its steps are neither finished nor undone. Try again at this time, however long that goes on.
    Unfinished(Option<Setback>, i64),
    Ended(TaskStatus, Value),
}

impl Engine {
    /// Stores what a run came to, with the webhook that reports it. `holder` is the run, unless it came from outside.
    pub(super) async fn record_progress(
        &self,
        call: Option<Call<'_>>,
        journal: &Journal,
        reference: &TaskRef,
        holder: Option<u64>,
        progress: Progress,
    ) -> Result<()> {
        journal.note_end(now());
        let of_journal = match &progress {
            Progress::Ended(..) => journal.closing(false).await?,
            Progress::Deferred(deferred)
                if !deferred.continues && journal.effect() != Effect::Unknown =>
            {
                journal.closing(true).await?
            }
            _ => journal.changes()?,
        };
        loop {
            let record = self.store.get(&key(reference)).await?.ok_or_else(TaskRef::not_found)?;
            let mut task: Task = decode(&record)?;
            let ends = matches!(progress, Progress::Ended(..));
            // The first ending stands, whoever brings it. Anything less counts only from the lease's holder.
            if task.result.is_some() || !(ends || task.holder == holder) {
                return holder.map(drop).ok_or_else(already_ended);
            }
            let shown = (task.status.clone(), task.message.clone(), task.percentage);
            let awaited = task.awaits.as_ref().map(|own| own.key());
            task.holder = None;
            let due = match &progress {
                Progress::Deferred(deferred) => {
                    if let Some(call) = call.filter(|_| task.continues) {
                        task.prepared.clone_from(&call.session.work.prepared.lock());
                    }
                    task.defer(deferred.clone())
                }
                Progress::Unfinished(setback, due) => {
                    task.setback.clone_from(setback);
                    Some(*due)
                }
                Progress::Retry(least) => {
                    task.setback = None;
                    task.failing_since.get_or_insert_with(now);
                    Some(task.back_off().max(now() + least))
                }
                Progress::Ended(status, result) => {
                    task.end(status.clone(), result.clone());
                    None
                }
            };
            let woken = std::mem::take(&mut task.woken);
            let due = due.map(|due| if woken { now() } else { due });
            let changed = shown != (task.status.clone(), task.message.clone(), task.percentage);
            let mut writes =
                Vec::from_iter(changed.then(|| task.notification(reference.id())).flatten());
            if ends {
                writes.extend(awaited.map(Write::delete));
                writes.extend(index::writes(&reference.scope, reference.id(), &task));
                task.retire();
            }
            writes.extend_from_slice(&of_journal);
            writes.push(task.write(reference, due)?.if_version(record.version));
            let commit = match call {
                Some(call) => self.commit(call, &writes).await?,
                None => self.store.commit(writes).await.inspect(|_| self.outbox.wake())?,
            };
            if commit == Commit::Done {
                if ends {
                    let status = task.status.as_str().to_owned();
                    metrics::counter!("adcp_tasks_ended_total", "status" => status).increment(1);
                }
                return Ok(());
            } else if self.store.get(&record.key).await?.as_ref() == Some(&record) {
                return Err(Error::internal(
                    "a write that was staged with a task's progress conflicts",
                ));
            }
        }
    }
}

pub(super) fn already_ended() -> Error {
    Error::new(ErrorCode::InvalidState, "the task has already ended")
}
