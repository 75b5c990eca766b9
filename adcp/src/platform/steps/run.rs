//! Runs one step: sends its write, gives its stored result, finds its lost outcome or undoes it.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};

use super::{DurableStep, Pass};
use crate::platform::journal::{Entry, Journal, StepEntry, StepState};
use crate::platform::{Fault, Scope};
use crate::store::now;
use crate::types::ErrorCode;
use crate::upstream::{Effect, Tally};
use crate::{Error, Result};

/// A step's place in the journal.
struct Slot<'a> {
    journal: &'a Journal,
    name: String,
    entry: StepEntry,
}

impl Slot<'_> {
    fn set(&mut self, state: StepState) {
        self.entry.state = state;
        self.journal.put(&self.name, Entry::Step(self.entry.clone()));
    }

    async fn finish(&mut self, result: Box<RawValue>) {
        self.set(StepState::Done(result));
        self.journal.save_outcome().await;
    }
}

fn read<T: DeserializeOwned>(result: &RawValue) -> Result<T> {
    serde_json::from_str(result.get())
        .map_err(|error| Error::config(format!("a step's stored result cannot be read: {error}")))
}

impl<'a, T: Serialize + DeserializeOwned + Send + 'a> DurableStep<'a, T> {
    pub(super) async fn run(mut self) -> Result<T> {
        let pass = match Pass::current() {
            Some(pass) if pass.has_steps => pass,
            Some(_) if !self.is_optional => {
                let why = "a handler makes steps in another function, so it needs `#[steps]`";
                return Err(Error::config(why));
            }
            _ => return self.action()?.await,
        };
        pass.meet(&self.name)?;
        let scope: &'a Scope = self.scope;
        let (journal, name) = (&*scope.journal, format!("{}: {}", pass.call, self.name));
        let (entry, earlier) = match journal.get(&name) {
            Some(Entry::Step(entry)) => (entry.clone(), Some(entry.state)),
            _ => (self.new_entry(&pass), None),
        };
        let mut slot = Slot { journal, name, entry };
        if pass.undoes.is_none() {
            let mut state = pass.state.lock();
            state.refused[state.passed..].iter().for_each(|name| journal.keep_refusal(name));
            state.passed = state.refused.len();
        }
        let outcome = match (&pass.undoes, earlier) {
            (Some(kind), earlier) => {
                let share = pass.undoing.read().await;
                let outcome = self.take_back(&pass, kind, &mut slot, earlier).await;
                drop(share);
                if !matches!(outcome, Ok(Ok(_))) {
                    pass.let_others_undo().await;
                }
                outcome
            }
            (None, Some(StepState::Done(result))) => read(&result).map(Ok),
            (None, Some(StepState::Begun { quiet, .. })) => self.recover(&mut slot, quiet).await,
            // The handler may have made another write in its place.
            (None, Some(StepState::Refused(error))) if slot.entry.is_passed => {
                Ok(Err(error.into()))
            }
            (None, _) => self.send(&mut slot, false).await,
        };
        // The outer error stops the attempt. The inner one is the upstream's refusal, which the handler may handle.
        let outcome = outcome.map_err(|error| pass.interrupt(error))?;
        outcome.inspect_err(|_| pass.state.lock().refused.push(slot.name))
    }

    fn action(&mut self) -> Result<super::Running<'a, T>> {
        let action = self.action.take().ok_or_else(|| Error::internal("a step ran twice"))?;
        Ok(Box::pin(async move { action().await }))
    }

    fn new_entry(&self, pass: &Pass) -> StepEntry {
        StepEntry {
            order: self.scope.journal.next_order(),
            call: pass.call.clone(),
            kind: self.kind.clone(),
            has_undo: self.undo.is_some(),
            may_stay: self.may_stay,
            is_passed: false,
            state: StepState::Begun { quiet: None, is_blind: self.is_blind },
        }
    }

    /// Sends the write. If it `repeats` one whose outcome was lost, a refusal says nothing of that one.
    async fn send(&mut self, slot: &mut Slot<'_>, repeats: bool) -> Result<Result<T>> {
        let journal = slot.journal;
        let before = repeats.then(|| slot.entry.state.clone());
        let unsend = |slot: &mut Slot<'_>| match before.clone() {
            Some(state) => slot.set(state),
            None => journal.remove(&slot.name),
        };
        journal.check_new_write()?;
        let is_blind = self.is_blind;
        slot.set(StepState::Begun { quiet: None, is_blind });
        journal.save_before_write().await.inspect_err(|_| unsend(slot))?;

        let faults = journal.attempt().faults.clone();
        let fault = faults.and_then(|faults| faults.at(&self.name));
        let killed = || Error::internal("a test has interrupted the step");
        let tally = Tally::new(format!(" {}", slot.name));
        let result = match fault {
            Some(Fault::Refused) => Err(Error::new(ErrorCode::InvalidRequest, "a test refused it")),
            Some(Fault::NeverSent) => return Err(killed()),
            _ => tally.over(self.action()?).await,
        };
        let error = match result {
            Ok(_) if fault == Some(Fault::ResponseLost) => return Err(killed()),
            Ok(made) => {
                let counts = tally.counts();
                let has_only_read = counts.calls > 0 && tally.effect() == Effect::None;
                slot.entry.may_stay |= has_only_read && self.reports_calls;
                slot.finish(to_raw_value(&made)?).await;
                return if fault.is_some() { Err(killed()) } else { Ok(Ok(made)) };
            }
            Err(error) => error,
        };

        let counts = tally.counts();
        let is_unwritten = match tally.effect_after(&error) {
            Effect::None if error.is_unwritten() => true,
            Effect::None if counts.calls > 0 && self.reports_calls => true,
            _ => counts.applied + counts.unanswered == 0 && error.is_deliberate(),
        };
        if is_unwritten && !repeats {
            slot.set(StepState::Refused((&error).into()));
            return Ok(Err(error));
        } else if is_unwritten {
            unsend(slot);
            // The lost write is still in doubt, and is undone with the rest if the handler now fails.
            if !error.may_pass() && self.undo.is_some() {
                return Ok(Err(error));
            }
            journal.attempt().is_stuck |= !error.is_transient();
        } else {
            slot.set(StepState::Begun { quiet: Some(journal.quiet_after(now())), is_blind });
            // Most lost writes have landed, and the buyer need not hear of those.
            if let Ok(Some(found)) = self.look(slot).await {
                return Ok(Ok(found));
            }
        }
        Err(unknown(&self.name, error))
    }

    /// Asks the upstream for the write, if the step says how and has not asked yet.
    async fn look(&mut self, slot: &mut Slot<'_>) -> Result<Option<T>> {
        let Some(find) = self.find.take() else { return Ok(None) };
        let found = Tally::new("").over(async move { find().await }).await?;
        let Some(found) = found else { return Ok(None) };
        slot.finish(to_raw_value(&found)?).await;
        Ok(Some(found))
    }

    /// Settles a write whose outcome was lost: finds it, or shows that it did not happen, or leaves it to be repeated.
    async fn settle(&mut self, slot: &mut Slot<'_>, quiet: Option<i64>) -> Result<Settled<T>> {
        let can_find = self.find.is_some();
        if let Some(found) = self.look(slot).await.map_err(|error| unknown(&self.name, error))? {
            return Ok(Settled::Found(found));
        }
        if self.is_repeatable || (!can_find && slot.journal.attempt().may_repeat) {
            return Ok(Settled::Repeatable);
        } else if !can_find {
            slot.journal.attempt().is_stuck = true;
            return Err(unknown(&self.name, "it has no `find`, and is not `repeatable`"));
        } else if quiet.is_none_or(|quiet| now() < quiet) {
            return Err(unknown(&self.name, "it is not upstream yet, and may still land"));
        }
        slot.journal.remove(&slot.name);
        Ok(Settled::NotDone)
    }

    async fn recover(&mut self, slot: &mut Slot<'_>, quiet: Option<i64>) -> Result<Result<T>> {
        match self.settle(slot, quiet).await? {
            Settled::Found(found) => Ok(Ok(found)),
            Settled::Repeatable => self.send(slot, true).await,
            Settled::NotDone => self.send(slot, false).await,
        }
    }

    /// Gets a result for the undo of a repeatable write whose outcome was lost. Only a step that gives `()` needs no new write for that.
    async fn assume_done(&mut self, slot: &mut Slot<'_>, quiet: Option<i64>) -> Result<()> {
        let is_void = slot.journal.attempt().is_void;
        if size_of::<T>() == 0 && read::<T>(RawValue::NULL).is_ok() {
            if quiet.is_none_or(|quiet| now() < quiet) {
                return Err(unknown(&self.name, "it may still land after its undo"));
            }
            slot.set(StepState::Done(RawValue::NULL.to_owned()));
        } else if is_void || self.send(slot, true).await?.is_err() {
            slot.journal.attempt().is_stuck = true;
            return Err(unknown(
                &self.name,
                "its undo needs its result, and it cannot be sent again",
            ));
        }
        Ok(())
    }

    /// Gives the handler what the step gave it before, and undoes the step if it is of the `kind` in hand.
    async fn take_back(
        &mut self,
        pass: &Pass,
        kind: &str,
        slot: &mut Slot<'_>,
        earlier: Option<StepState>,
    ) -> Result<Result<T>> {
        let stop = || Error::internal("the request is being undone");
        if pass.state.lock().to_undo == 0 {
            return Err(stop());
        }
        let is_due = self.kind == kind && earlier.is_some() && slot.entry.is_to_undo();
        if let (Some(StepState::Begun { quiet, .. }), true) = (&earlier, is_due) {
            match self.settle(slot, *quiet).await? {
                Settled::Found(_) => {}
                Settled::Repeatable if self.undo.is_some() => {
                    self.assume_done(slot, *quiet).await?
                }
                Settled::Repeatable | Settled::NotDone => {
                    slot.journal.remove(&slot.name);
                    return Ok(Err(stop()));
                }
            }
        }
        let result = match slot.entry.state.clone() {
            StepState::Done(result) if is_due => result,
            StepState::Done(result) | StepState::Undone(result) => return read(&result).map(Ok),
            StepState::Refused(error) => return Ok(Err(error.into())),
            StepState::Begun { .. } => return Ok(Err(stop())),
        };
        if let Some(undo) = self.undo.take() {
            slot.journal.check_time()?;
            slot.journal.save_before_write().await?;
            let (tally, made) = (Tally::new(format!(" undo {}", slot.name)), read(&result)?);
            match tally.over(async move { undo(made).await }).await {
                // An earlier undo, whose own outcome was lost, has removed it.
                Err(error) if matches!(error.upstream_status(), Some(404 | 410)) => {}
                undone => undone?,
            }
            slot.set(StepState::Undone(result.clone()));
            slot.journal.save_outcome().await;
        }
        let mut state = pass.state.lock();
        state.to_undo = state.to_undo.saturating_sub(1);
        read(&result).map(Ok)
    }
}

enum Settled<T> {
    Found(T),
    NotDone,
    Repeatable,
}

fn unknown(step: &str, why: impl std::fmt::Display) -> Error {
    Error::internal(format!("the outcome of the step `{step}` is not known: {why}"))
}
