//! Resumes the jobs that are due, each under a lease, so that any node may take one over.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tracing::Instrument;
use tracing::field::Empty;

use super::record::{KIND, Task};
use crate::Result;
use crate::platform::TaskRef;
use crate::server::Engine;
use crate::store::{Commit, Record, Write, decode, now};

/// The milliseconds between looks when nothing happens here. They find what other nodes left.
const IDLE: i64 = 1000;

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
            leases.push(async move {
                self.lease(&record).await.map(|leased| leased.then_some((record, place)))
            });
        }
        for leased in futures_util::future::join_all(leases).await {
            let Some((record, place)) = leased? else { continue };
            let engine = self.clone();
            self.running.spawn(async move {
                if let Err(error) = engine.resume(record).await {
                    tracing::error!(%error, "a job's progress could not be stored");
                }
                drop(place);
                engine.jobs_due.notify_one();
            });
        }
        Ok(wait)
    }

    async fn lease(&self, record: &Record) -> Result<bool> {
        let lease = Write::put(record.key.clone(), record.value.clone())
            .due(now() + self.limits.in_flight_millis());
        Ok(self.store.commit(vec![lease.if_version(record.version)]).await? == Commit::Done)
    }

    async fn resume(&self, record: Record) -> Result<()> {
        let task: Task = decode(&record)?;
        let reference = TaskRef { scope: record.key.scope, id: record.key.id };
        let span = tracing::info_span!(
            "adcp_job",
            tool = task.call.tool,
            task = reference.id,
            account = Empty,
            mode = Empty
        );
        self.advance(&reference, task, None).instrument(span).await
    }
}
