//! Resumes a job that is due, under a lease, so that any node may take it over.

use std::sync::Arc;

use tracing::Instrument;
use tracing::field::Empty;

use super::advance::Cause;
use super::record::{Task, key};
use crate::Result;
use crate::platform::TaskRef;
use crate::server::{Engine, Work, lanes, lease};
use crate::store::{Commit, Record, Write, decode};

impl Engine {
    /// Takes a due task, unless another node was quicker, and runs it.
    pub(in crate::server) async fn resume_job(&self, record: Record) -> Result<()> {
        let Ok(earlier) = decode::<Task>(&record) else {
            return lanes::set_aside(self, record).await;
        };
        let earlier_end = lease::died_by(earlier.holder.and(record.due));
        let (holder, end) = (Some(lease::holder()), lease::end());
        let task = Task { holder, woken: false, ..earlier };
        let reference = TaskRef { scope: record.key.scope, id: record.key.id };
        let write = task.write(&reference, Some(end))?.if_version(record.version);
        if self.store.commit(vec![write]).await? != Commit::Done {
            return Ok(());
        }
        let span = tracing::warn_span!(
            "adcp_job",
            tool = task.call.tool,
            task = reference.id,
            account = Empty,
            mode = Empty
        );
        let work = Arc::<Work>::default();
        let run = self.advance(&reference, task, work.clone(), Cause::Due { end, earlier_end });
        lease::renewing(run, || self.renew(&reference, holder, &work)).instrument(span).await
    }

    async fn renew(&self, reference: &TaskRef, holder: Option<u64>, work: &Work) -> Result<()> {
        if let Some(record) = self.store.get(&key(reference)).await?
            && decode::<Task>(&record)?.holder == holder
        {
            let end = lease::end();
            let write = Write::put(record.key, record.value).due(end).if_version(record.version);
            if self.store.commit(vec![write]).await? == Commit::Done {
                work.journal.attempt().lease_end = Some(end);
            }
        }
        Ok(())
    }
}
