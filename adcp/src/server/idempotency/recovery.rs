//! Goes on with a request that was interrupted, whether or not its buyer sends it again.

use tracing::Instrument;
use tracing::field::Empty;

use super::record::{Header, State};
use super::{Claim, Start, purged};
use crate::platform::journal::{CallEntry, CallState, Entry, Target};
use crate::platform::{Erased, HeldClaim, Settled, Step};
use crate::server::envelope::parsed;
use crate::server::journaled::{being_established, stored};
use crate::server::unsettled::Setback;
use crate::server::{Call, Engine, lanes, observe};
use crate::store::{Record, Write, now};
use crate::types;
use crate::{Error, Result};

/// How long a claim that only its buyer or an operator can settle is left, in milliseconds.
const HOUR: i64 = 3_600_000;

impl Engine {
    /// Makes the next attempt at a claim that is due.
    pub(in crate::server) async fn recover_request(&self, record: Record) -> Result<()> {
        let Ok((header, input)) = Header::read(&record) else {
            return lanes::set_aside(self, record).await;
        };
        if record.expires.is_some() || header.state != State::Claimed {
            // A read can simply be sent again.
            self.store.commit(vec![Write::delete(record.key).if_version(record.version)]).await?;
            return Ok(());
        }
        let (Some(run), Some(tool)) = (&header.run, types::tool(&header.tool)) else {
            let why =
                Error::config("the request was not stored, so only its buyer can send it again");
            return self.put_off(&record, header, &why).await;
        };
        let span =
            tracing::warn_span!("adcp_recovery", tool = tool.name, account = Empty, mode = Empty);
        let attempt = async {
            let session = match self.reopen(&run.origin, Default::default()).await {
                Ok(session) => session,
                Err(error) => return self.put_off(&record, header.clone(), &error).await,
            };
            let doc = parsed(input)?;
            let call = Call { engine: self, session: &session, tool, input: doc.root() };
            let mut claim = Claim::new(call, record.key.clone(), header.hash.clone());
            if claim.take_over(call, &record).await? {
                session.scope.journal.attempt().is_expendable = true;
                let outcome = self.attempt(call, Some(claim), Start::Interrupted).await;
                outcome.as_ref().err().into_iter().for_each(observe::log_cause);
            }
            Ok(())
        };
        attempt.instrument(span).await
    }

    /// Leaves a claim that cannot be tried now.
    async fn put_off(&self, record: &Record, mut header: Header, why: &Error) -> Result<()> {
        let (id, mut due) = (header.upstream_key(&record.key), now() + HOUR);
        if let Some(run) = &mut header.run {
            due = Setback::count(&mut run.setback, &id, &header.tool, why, !why.is_transient());
        }
        header.is_waiting = true;
        let write = header.write(&record.key, Header::read(record)?.1).due(due);
        self.store.commit(vec![write.if_version(record.version)]).await?;
        Ok(())
    }
}

impl Claim {
    /// Goes on from the journal. What that cannot show is first put to the adapter's `reconcile`.
    pub(in crate::server) async fn resume(&self, call: Call<'_>, request: Erased) -> Result<Step> {
        let journal = &call.scope().journal;
        let (lost, is_unsure) = (journal.lost_call(), self.repeats());
        if lost.is_none() && !is_unsure {
            return call.run_unless_given_up(request).await;
        }
        let frame = lost.as_ref().and_then(|(_, own)| match &own.target {
            Target::Handler(frame) => Some(frame),
            Target::Job(_) => None,
        });
        let (held, asked) = (HeldClaim { tool: call.tool, input: call.input, lost: frame }, now());
        let verdict = call.session.reconcile(call.engine, held).await;
        let verdict = verdict.inspect_err(observe::log_cause).map(|settlement| settlement.0);
        let wait = match verdict {
            Ok(Settled::Repeatable) => {
                (journal.attempt().may_repeat, journal.attempt().is_expendable) = (true, false);
                // With nothing in its journal, it may have been cut off before it had passed the gates.
                return match journal.has_begun() {
                    true => call.run(request).await,
                    false => call.engine.handle(call, request).await,
                };
            }
            // A write that timed out may yet land, so that the upstream has not seen it proves nothing.
            Ok(Settled::NotDone) if asked < self.earlier_quiet => {
                (self.earlier_quiet - asked) / 1000 + 1
            }
            Ok(Settled::NotDone) => {
                self.rule_out();
                journal.forget_lost_writes();
                return call.run_unless_given_up(request).await;
            }
            Ok(Settled::Done(tool, step)) => match lost.clone() {
                Some((name, entry))
                    if frame.is_some_and(|own| own.tool == tool.name) && !is_unsure =>
                {
                    let state = CallState::Done { answer: stored(&step)?, wrote: true };
                    journal.put(&name, Entry::Call(CallEntry { state, ..entry }));
                    return call.run(request).await;
                }
                _ if tool.index == call.tool.index => return call.settle(step).await,
                _ => {
                    tracing::error!("`reconcile` settled a claim with the answer of {}", tool.name);
                    journal.attempt().is_stuck = true;
                    30
                }
            },
            Ok(Settled::Purged) => return Err(purged()),
            // A service may yet find the lost change upstream.
            Ok(Settled::Unknown) if !is_unsure => return call.run(request).await,
            Ok(Settled::Unknown) => {
                journal.attempt().is_stuck = true;
                30
            }
            Err(_) => 5,
        };
        let wait = wait.min(call.engine.limits.in_flight_millis() / 1000);
        Err(being_established(wait.try_into().unwrap_or(1)))
    }
}

impl Call<'_> {
    /// Runs an interrupted request, unless it has not got past its checks and no buyer waits for it.
    async fn run_unless_given_up(self, request: Erased) -> Result<Step> {
        let journal = &self.scope().journal;
        if !journal.has_begun() {
            journal.check_new_write()?;
            return self.engine.handle(self, request).await;
        }
        self.run(request).await
    }

    /// Finishes a request that is known to have come to `step`.
    pub(in crate::server) async fn settle(self, step: Step) -> Result<Step> {
        self.scope().trail.outcome_lost();
        match step {
            Step::Done(output) => self.complete(output).await.map(Step::Done),
            waiting => Ok(waiting),
        }
    }
}
