//! Calls a handler that may write, so that a later attempt can go on from where this one ends.

mod undo;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::envelope::parsed;
use super::registry::stored_tool;
use super::{Engine, Session};
use crate::platform::journal::{CallEntry, CallState, Decision, Entry, Journal};
use crate::platform::journal::{StoredAnswer, Target};
use crate::platform::{Erased, Frame, Job, Pass, Step};
use crate::types::{ErrorCode, Idempotency, ToolInfo};
use crate::upstream::{Effect, Tally};
use crate::wire::digest::short_digest;
use crate::{Error, Result};

/// One call of a handler or a job, and its place in the journal.
pub(super) struct Journaled<'a> {
    engine: &'a Engine,
    session: &'a Session,
    name: String,
    entry: CallEntry,
}

impl Session {
    /// Runs the adapter's handler of `tool`, unless an earlier attempt has its outcome.
    pub async fn handle(
        &self,
        engine: &Engine,
        tool: &'static ToolInfo,
        request: Erased,
    ) -> Result<Step> {
        let journal = &*self.scope.journal;
        if journal.id().is_none() {
            return self.call_handler(engine, tool, request).await;
        }
        if tool.idempotency != Idempotency::Required || journal.attempt().is_preparing {
            return Tally::new("").over(self.call_handler(engine, tool, request)).await;
        }
        let name = match &self.scope.follow_up {
            Some(name) => name.clone(),
            None => journal.next_name(format!("{} for {}", tool.name, self.scope.account.id)),
        };
        let new = || {
            let attached = &engine.registry.tools[tool.index];
            let has_steps = attached.has_steps;
            let text = match journal.keeps_calls() && (has_steps || !attached.prepares_again()) {
                true => (engine.registry.reader(tool)?.text)(&request),
                false => Vec::new(),
            };
            let input = String::from_utf8(text).map_err(Error::internal)?.into();
            Ok((Target::Handler(Frame { tool: tool.name.to_owned(), input }), has_steps))
        };
        let (call, is_repeat) = Journaled::find(engine, self, name, new)?;
        call.run(Some((tool, request)), is_repeat).await
    }

    /// Runs a job. Its steps are those of any earlier run with the same state.
    pub async fn resume(&self, engine: &Engine, job: Job) -> Result<Step> {
        let name =
            format!("job {} {}", job.name, short_digest(&serde_json::to_vec(&job.state)?, 8));
        let (call, _) = Journaled::find(engine, self, name, || Ok((Target::Job(job), true)))?;
        call.run(None, false).await
    }
}

/// What a later attempt needs to give `step` again.
pub(super) fn stored(step: &Step) -> Result<StoredAnswer> {
    Ok(match step {
        Step::Done(output) => {
            let mut text = Vec::new();
            output.write_json(&mut text);
            StoredAnswer::Output(String::from_utf8(text).map_err(Error::internal)?)
        }
        Step::Deferred(deferred) => StoredAnswer::Deferred(deferred.clone()),
        Step::NeedsInput(_) => StoredAnswer::Unkept,
    })
}

impl<'a> Journaled<'a> {
    /// The call `name`, and whether an earlier attempt began it.
    fn find(
        engine: &'a Engine,
        session: &'a Session,
        name: String,
        new: impl FnOnce() -> Result<(Target, bool)>,
    ) -> Result<(Self, bool)> {
        let journal = &session.scope.journal;
        if let Some(Entry::Call(entry)) = journal.get(&name) {
            return Ok((Journaled { engine, session, name, entry }, true));
        }
        let ((target, has_steps), order) = (new()?, journal.next_order());
        let is_follow_up = session.scope.follow_up.is_some();
        let entry = CallEntry { order, target, has_steps, is_follow_up, state: CallState::Open };
        Ok((Journaled { engine, session, name, entry }, false))
    }

    fn journal(&self) -> &'a Journal {
        &self.session.scope.journal
    }

    fn set(&mut self, state: CallState) {
        self.entry.state = state;
        self.journal().put(&self.name, Entry::Call(self.entry.clone()));
    }

    /// Removes the call and its steps, so that a later attempt starts it afresh.
    fn forget(&self) {
        self.journal().remove_all(|name, entry| match entry {
            Entry::Step(step) => step.call == self.name,
            _ => name == self.name,
        });
    }

    async fn run(
        mut self,
        request: Option<(&'static ToolInfo, Erased)>,
        is_repeat: bool,
    ) -> Result<Step> {
        let decision = self.journal().attempt().decision.take_if(|_| self.is_decided());
        self.journal().attempt().is_void |= matches!(decision, Some(Decision::Undo(_)));
        match (&self.entry.state, decision) {
            (CallState::Done { answer: StoredAnswer::Output(text), .. }, _) => self.output(text),
            (CallState::Done { answer: StoredAnswer::Deferred(deferred), .. }, _) => {
                Ok(Step::Deferred(deferred.clone()))
            }
            (CallState::Failed(error), _) => Err(error.clone().into()),
            (_, Some(Decision::Made(step))) => self.succeed(step, true).await,
            (_, Some(Decision::Leave(error))) if self.has_left_something() => {
                Err(self.leave(&error))
            }
            (_, Some(Decision::Abandon(error) | Decision::Leave(error))) => Err(self.fail(error)),
            (CallState::Undoing(error), _) => {
                let error = error.clone().into();
                Err(Box::pin(self.undo(error)).await)
            }
            (_, Some(Decision::Undo(error))) => Err(Box::pin(self.undo(error)).await),
            _ if self.entry.has_steps => self.run_steps(request).await,
            _ => self.run_whole(request, is_repeat).await,
        }
    }

    /// Whether a service's decision is about this call. It is about the change of a buy, and not the creatives that come with it.
    fn is_decided(&self) -> bool {
        matches!(&self.entry.target, Target::Handler(frame) if frame.tool == "update_media_buy")
    }

    fn output(&self, text: &str) -> Result<Step> {
        let Target::Handler(frame) = &self.entry.target else {
            return Err(Error::internal("a job's output was kept"));
        };
        let read = self.engine.registry.reader(stored_tool(&frame.tool)?)?.output;
        Ok(Step::Done(read(parsed(text.as_bytes())?.root())?))
    }

    /// Runs the adapter's code once, for the request in hand or else the stored one.
    async fn pass(
        &self,
        pass: &Arc<Pass>,
        tally: &Arc<Tally>,
        request: Option<(&'static ToolInfo, Erased)>,
    ) -> Result<Step> {
        let (engine, session) = (self.engine, self.session);
        let run = async {
            let (tool, request) = match (request, &self.entry.target) {
                (Some(request), _) => request,
                (None, Target::Job(job)) => return session.call_job(engine, job.clone()).await,
                (None, Target::Handler(frame)) => {
                    let (tool, doc) = (stored_tool(&frame.tool)?, parsed(frame.input.as_bytes())?);
                    (tool, (engine.registry.reader(tool)?.request)(doc.root(), true)?)
                }
            };
            session.call_handler(engine, tool, request).await
        };
        let outcome = pass.over(tally.over(run)).await;
        if self.journal().attempt().is_approved_at_once {
            session.work.touched_overlay.store(true, Ordering::Relaxed);
        }
        outcome
    }

    /// Where the writes outside steps are counted. A job may make those, since it must bear repeating anyway.
    fn outside_steps(&self) -> Arc<Tally> {
        match self.entry.target {
            Target::Handler(_) => Tally::outside_steps(),
            Target::Job(_) => Tally::new(""),
        }
    }

    /// Runs a handler that has no steps, whose writes are known only as a whole.
    async fn run_whole(
        mut self,
        request: Option<(&'static ToolInfo, Erased)>,
        is_repeat: bool,
    ) -> Result<Step> {
        let journal = self.journal();
        // Follow-up work sets a whole list, so it bears repeating.
        if is_repeat && !journal.attempt().may_repeat && !self.entry.is_follow_up {
            journal.attempt().is_stuck = true;
            return Err(being_established(30));
        }
        journal.check_new_write()?;
        self.set(CallState::Open);
        if let Err(error) = journal.save_before_write().await {
            if !is_repeat {
                self.forget();
            }
            return Err(error);
        }

        let is_first = self.entry.order == 0 || !journal.keeps_calls();
        let tally = Tally::new(if is_first { String::new() } else { format!(" {}", self.name) });
        journal.attempt().unanswered_calls += 1;
        let outcome = self.pass(&Pass::forward(&self.name, false), &tally, request).await;
        let effect =
            outcome.as_ref().map_or_else(|own| tally.effect_after(own), |_| tally.effect());
        if effect != Effect::Unknown && (outcome.is_ok() || effect == Effect::None) {
            journal.attempt().unanswered_calls -= 1;
        }
        journal.attempt().has_written |= effect != Effect::None;
        match (outcome, effect) {
            (Ok(Step::NeedsInput(_)), Effect::Unknown) => {
                Err(Error::internal("the adapter asked for input while its outcome is unknown"))
            }
            (Ok(step), effect) => self.succeed(step, effect != Effect::None).await,
            // A repeat that failed before it wrote has learnt nothing of the attempt before it.
            (Err(error), Effect::None) if is_repeat => Err(unfinished(error)),
            (Err(error), Effect::None) => Err(self.fail(error)),
            // A refusal that the adapter wrote itself is definite. One that it only passed on, after a write, is not.
            (Err(error), Effect::Written) if error.is_deliberate() => Err(self.fail(error)),
            (Err(error), _) => Err(unfinished(error)),
        }
    }

    /// Runs a handler or a job whose steps say what it has written.
    async fn run_steps(mut self, request: Option<(&'static ToolInfo, Erased)>) -> Result<Step> {
        self.set(CallState::Open);
        let pass = Pass::forward(&self.name, true);
        let outcome = self.pass(&pass, &self.outside_steps(), request).await;
        let steps = self.journal().steps(Some(&self.name));
        let first_standing = steps.iter().map(|(_, step)| step).find(|step| step.stands());
        let is_in_doubt = steps.iter().any(|(_, step)| step.is_in_doubt());
        let error = match (pass.interruption(), outcome) {
            (Some(error), _) if first_standing.is_none() && !is_in_doubt => error,
            (Some(error), _) => return Err(unfinished(error)),
            (None, Ok(Step::NeedsInput(_))) if first_standing.is_some() && self.is_handler() => {
                Error::config("a handler asked for input after a step had written")
            }
            (None, Ok(step)) if steps.is_empty() && !self.is_handler() => {
                self.forget();
                return Ok(step);
            }
            (None, Ok(step)) => {
                // Its last write may have landed on top of a pause.
                if first_standing.is_some() {
                    self.journal().check_not_overridden().await?;
                }
                return self.succeed(step, first_standing.is_some()).await;
            }
            (None, Err(error)) => error,
        };
        match first_standing {
            None if !is_in_doubt => {
                self.journal().reopen_refusals(&self.name, &error);
                Err(self.fail(error))
            }
            _ if error.may_pass() => {
                self.journal().reopen_refusals(&self.name, &error);
                Err(unfinished(error))
            }
            // What cannot be undone can only be finished. The adapter's own refusal says that nothing of it runs.
            Some(step) if !step.has_undo && (pass.has_refusal() || !error.is_deliberate()) => {
                Err(undo::lacking(self.journal(), step, &error))
            }
            _ => Err(Box::pin(self.undo(error)).await),
        }
    }

    fn is_handler(&self) -> bool {
        matches!(self.entry.target, Target::Handler(_))
    }

    async fn succeed(&mut self, step: Step, wrote: bool) -> Result<Step> {
        if matches!(step, Step::NeedsInput(_)) && self.is_handler() {
            self.forget();
            return Ok(step);
        }
        let is_kept = self.is_handler() && self.journal().keeps_calls();
        let answer = if is_kept { stored(&step)? } else { StoredAnswer::Unkept };
        self.set(CallState::Done { answer, wrote });
        self.journal().save_outcome().await;
        Ok(step)
    }

    /// Ends a call that has left nothing upstream.
    fn fail(&mut self, error: Error) -> Error {
        if !error.may_pass() {
            self.set(CallState::Failed((&error).into()));
        } else if self.journal().steps(Some(&self.name)).is_empty() {
            self.forget();
        }
        error
    }
}

/// The error of a call that is neither finished nor undone, which no service may take for a refusal.
pub(crate) fn unfinished(error: Error) -> Error {
    match error.code() {
        ErrorCode::ServiceUnavailable | ErrorCode::RateLimited | ErrorCode::IdempotencyInFlight
            if error.is_transient() =>
        {
            error
        }
        _ => Error::internal(error),
    }
}

/// The response to a request whose lost outcome nothing has settled yet.
pub(super) fn being_established(seconds: u32) -> Error {
    let why = "the outcome of this request is being established; keep the key and try later";
    Error::new(ErrorCode::IdempotencyInFlight, why).retry_after(seconds)
}
