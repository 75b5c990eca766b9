//! Resumes the jobs that are due, each under a lease, so that any node may take one over.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tracing::Instrument;
use tracing::field::Empty;

use super::record::{KIND, Task, key};
use crate::Result;
use crate::platform::TaskRef;
use crate::server::{Engine, lease};
use crate::store::{Commit, Record, Write, decode, now};

/// The milliseconds between looks when nothing happens here. They find what other nodes left.
const IDLE: i64 = 1000;

/// How long a task that cannot be read is left, for a newer node or a mended build.
const ASIDE: i64 = 60_000;

impl Engine {
    /// Runs until the agent stops.
    pub(in crate::server) async fn resume_jobs(self: Arc<Self>) {
        let places = Arc::new(Semaphore::new(self.limits.jobs));
        let work = async {
            loop {
                let wait = self.start_due(&places).await.unwrap_or_else(|error| {
                    tracing::error!(%error, "due jobs could not be read");
                    IDLE
                });
                let wait = Duration::from_millis(wait.max(0).cast_unsigned());
                tokio::time::timeout(wait, self.jobs_due.notified()).await.ok();
            }
        };
        self.stop.run_until_cancelled(work).await;
    }

    /// Starts the jobs that are due, and says how long it is until the next.
    async fn start_due(self: &Arc<Self>, places: &Arc<Semaphore>) -> Result<i64> {
        let records = self.store.due(KIND, now() + IDLE, self.limits.jobs).await?;
        let mut wait = if records.len() == self.limits.jobs { 0 } else { IDLE };
        let mut leases = Vec::new();
        for record in records {
            let early = record.due.unwrap_or_default() - now();
            if early > 0 {
                wait = early;
                break;
            }
            // A lease is taken only for a job that can start at once.
            let place = match places.clone().try_acquire_owned() {
                Ok(place) => place,
                Err(_) if leases.is_empty() => {
                    places.clone().acquire_owned().await.expect("the semaphore stays open")
                }
                Err(_) => {
                    wait = 0;
                    break;
                }
            };
            leases.push(async move { (self.lease(record).await, place) });
        }
        let mut outcome = Ok(wait);
        for (leased, place) in futures_util::future::join_all(leases).await {
            let (reference, task) = match leased {
                Ok(Some(leased)) => leased,
                Ok(None) => continue,
                Err(error) => {
                    outcome = Err(error);
                    continue;
                }
            };
            let engine = self.clone();
            self.running.spawn(async move {
                if let Err(error) = engine.resume(reference, task).await {
                    tracing::error!(%error, "a job's progress could not be stored");
                }
                drop(place);
                engine.jobs_due.notify_one();
            });
        }
        outcome
    }

    /// Takes a due task, unless another node was quicker.
    async fn lease(&self, record: Record) -> Result<Option<(TaskRef, Task)>> {
        let Ok(task) = decode::<Task>(&record) else {
            tracing::error!(task = record.key.id, "a stored task cannot be read, and is set aside");
            let aside = Write::put(record.key, record.value).due(now() + ASIDE);
            self.store.commit(vec![aside.if_version(record.version)]).await?;
            return Ok(None);
        };
        let task = Task { holder: Some(lease::holder()), woken: false, ..task };
        let reference = TaskRef { scope: record.key.scope, id: record.key.id };
        let write = task.write(&reference, Some(lease::end()))?.if_version(record.version);
        Ok((self.store.commit(vec![write]).await? == Commit::Done).then_some((reference, task)))
    }

    async fn renew(&self, reference: &TaskRef, holder: Option<u64>) -> Result<()> {
        if let Some(record) = self.store.get(&key(reference)).await?
            && decode::<Task>(&record)?.holder == holder
        {
            let write = Write::put(record.key, record.value).due(lease::end());
            self.store.commit(vec![write.if_version(record.version)]).await?;
        }
        Ok(())
    }

    async fn resume(&self, reference: TaskRef, task: Task) -> Result<()> {
        let holder = task.holder;
        let span = tracing::warn_span!(
            "adcp_job",
            tool = task.call.tool,
            task = reference.id,
            account = Empty,
            mode = Empty
        );
        let run = self.advance(&reference, task, None);
        lease::renewing(run, || self.renew(&reference, holder)).instrument(span).await
    }
}
