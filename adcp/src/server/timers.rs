//! Fires the timers that are due, each under a lease.

use std::sync::Arc;

use tracing::Instrument;
use tracing::field::Empty;

use super::{Engine, Setback, Work, lanes, lease, observe};
use crate::Result;
use crate::platform::timer::StoredTimer;
use crate::store::{Commit, Key, Record, Write, decode, now};
use crate::upstream::Effect;

impl Engine {
    pub(super) async fn fire_timer(&self, record: Record) -> Result<()> {
        let Ok(earlier) = decode::<StoredTimer>(&record) else {
            return lanes::set_aside(self, record).await;
        };
        let ended = lease::died_by(earlier.holder.and(record.due));
        let (timer, end) = (StoredTimer { holder: Some(lease::holder()), ..earlier }, lease::end());
        let write = Write::put(record.key.clone(), serde_json::to_vec(&timer)?).due(end);
        if self.store.commit(vec![write.if_version(record.version)]).await? != Commit::Done {
            return Ok(());
        }

        let (key, work) = (&record.key, Arc::<Work>::default());
        let journal = &*work.journal;
        let fire = async {
            let opened = self.begin_attempt(journal, timer.run.clone(), true, Some(end));
            journal.load(opened, ended).await?;
            let session = self.reopen(&timer.origin, work.clone()).await?;
            session.scope.trail.offer(timer.run.clone());
            let job = timer.job.clone();
            let run = async {
                match self.registry.timers.iter().find(|(name, _)| *name == job.name) {
                    Some((_, fire)) => fire(self, &session, job.state).await,
                    None => session.resume(self, job).await.map(drop),
                }
            };
            self.guarded(&session.scope, run).await
        };
        let renew = || async {
            // A timer that has set itself again goes on to its end.
            let end = lease::end();
            self.replace_timer(key, &timer, Some((&timer, end)), Vec::new()).await?;
            journal.attempt().lease_end = Some(end);
            Ok(())
        };
        let span = tracing::warn_span!(
            "adcp_timer",
            timer = timer.job.name,
            account = Empty,
            mode = Empty
        );
        let outcome = lease::renewing(fire, renew).instrument(span.clone()).await;

        span.in_scope(|| outcome.as_ref().err().into_iter().for_each(observe::log_cause));
        let is_unfinished = journal.effect() == Effect::Unknown;
        if let Some(error) = outcome.err().filter(|error| error.may_pass() || is_unfinished) {
            journal.note_end(now());
            let due = now() + lanes::back_off(timer.failures);
            let mut next =
                StoredTimer { holder: None, failures: timer.failures + 1, ..timer.clone() };
            if is_unfinished {
                Setback::count(
                    &mut next.setback,
                    &timer.run,
                    &timer.job.name,
                    &error,
                    journal.attempt().is_stuck,
                );
            }
            if self.replace_timer(key, &timer, Some((&next, due)), journal.changes()?).await? {
                return Ok(());
            }
        }
        let closing = journal.closing(false).await?;
        if !self.replace_timer(key, &timer, None, closing.clone()).await?
            && self.is_reset(key, &timer).await?
        {
            self.store.commit(closing).await?;
        }
        Ok(())
    }

    /// Puts `next` and its due time, or nothing, in place of a timer that is still `held`, and says whether it was.
    async fn replace_timer(
        &self,
        key: &Key,
        held: &StoredTimer,
        next: Option<(&StoredTimer, i64)>,
        mut writes: Vec<Write>,
    ) -> Result<bool> {
        let Some(record) = self.store.get(key).await? else { return Ok(false) };
        if decode::<StoredTimer>(&record)?.holder != held.holder {
            return Ok(false);
        }
        let write = match next {
            Some((next, due)) => Write::put(key.clone(), serde_json::to_vec(next)?).due(due),
            None => Write::delete(key.clone()),
        };
        writes.push(write.if_version(record.version));
        Ok(self.store.commit(writes).await? == Commit::Done)
    }

    /// Whether a timer has been set again or canceled, so that nothing will read its journal.
    async fn is_reset(&self, key: &Key, timer: &StoredTimer) -> Result<bool> {
        let stored = self.store.get(key).await?;
        Ok(stored
            .as_ref()
            .map(decode::<StoredTimer>)
            .transpose()?
            .is_none_or(|own| own.run != timer.run))
    }
}
