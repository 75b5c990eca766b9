//! Reaching tasks from outside a request.

use std::sync::Arc;

use super::Ending;
use super::record::{Task, key};
use crate::platform::TaskRef;
use crate::server::Engine;
use crate::store::{Commit, Store, decode, now};
use crate::types::Deferrable;
use crate::{Error, Result};

/// Wakes and ends an agent's tasks, as when an upstream calls back. It works from any node.
///
/// A task exists once its handler has returned. Before that, and for an unknown one, the error is `REFERENCE_NOT_FOUND`.
#[derive(Clone)]
pub struct Tasks(pub(in crate::server) Arc<Engine>);

impl Tasks {
    /// Resumes the task's job now. This is the safe answer to a callback, since the job asks the upstream itself.
    /// A job that is running is resumed again when it has answered.
    pub async fn wake(&self, task: &TaskRef) -> Result<()> {
        wake(&self.0.store, task).await.inspect(|()| self.0.jobs_due.notify_one())
    }

    /// Completes the task with the output of the tool that was deferred. An invalid one changes nothing.
    pub async fn complete<T: Deferrable>(
        &self,
        task: &TaskRef,
        output: impl Into<T::Output>,
    ) -> Result<()> {
        self.0.end_task(task, Ending::Output(Box::new(output.into()))).await
    }

    /// Fails the task.
    pub async fn fail(&self, task: &TaskRef, error: Error) -> Result<()> {
        self.0.end_task(task, Ending::Failed(error)).await
    }
}

/// Makes a task's job due now, for whichever node looks next.
pub(crate) async fn wake(store: &Store, task: &TaskRef) -> Result<()> {
    loop {
        let record = store.get(&key(task)).await?.ok_or_else(TaskRef::not_found)?;
        let stored = Task { woken: true, ..decode(&record)? };
        let due = if stored.holder.is_some() { record.due } else { Some(now()) };
        let write = stored.write(task, due)?.if_version(record.version);
        if record.due.is_none() || store.commit(vec![write]).await? == Commit::Done {
            return Ok(());
        }
    }
}
