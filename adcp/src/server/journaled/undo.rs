//! Takes back the steps of a call that has failed for good.
//!
//! An undo borrows from the handler that gave it, so the handler runs again, once for each kind of step and
//! the latest kind first. In such a pass each step gives its stored result, and nothing new is written.

use super::{Journaled, unfinished};
use crate::platform::Pass;
use crate::platform::journal::{CallState, Journal, StepEntry};
use crate::server::{Engine, Session};
use crate::{Error, Result};

/// Keeps for an operator a call that has failed with `error` after a `step` that has no undo.
pub(super) fn lacking(journal: &Journal, step: &StepEntry, error: &Error) -> Error {
    journal.attempt().is_stuck = true;
    Error::internal(format!("{error}, and the step `{}` has no undo", step.kind))
}

impl Journaled<'_> {
    /// Gives `error` once the call is undone, and until then an error that leaves it unfinished.
    pub(super) async fn undo(&mut self, error: Error) -> Error {
        self.set(CallState::Undoing((&error).into()));
        if self.is_decided() && self.journal().attempt().forbids_undo && self.has_left_something() {
            return self.leave(&error);
        }
        match self.undo_steps().await {
            Ok(()) => {
                self.set(CallState::Failed((&error).into()));
                error
            }
            Err(failure) => {
                self.journal().attempt().is_stuck |= !failure.is_transient();
                unfinished(failure)
            }
        }
    }

    /// Whether the upstream may have something of this call's.
    pub(super) fn has_left_something(&self) -> bool {
        match self.entry.has_steps {
            true => self.journal().steps(Some(&self.name)).iter().any(|(_, step)| step.stands()),
            false => self.journal().get(&self.name).is_some(),
        }
    }

    /// Keeps for an operator a call that can be neither finished nor undone.
    pub(super) fn leave(&self, error: &Error) -> Error {
        self.journal().attempt().is_stuck = true;
        Error::internal(format!("{error}, and an undo could take back a later change"))
    }

    /// The steps that have an undo to run, or an outcome to find.
    fn to_undo(&self) -> Vec<StepEntry> {
        let steps = self.journal().steps(Some(&self.name)).into_iter().map(|(_, step)| step);
        steps.filter(StepEntry::is_to_undo).collect()
    }

    async fn undo_steps(&self) -> Result<()> {
        let mut kinds: Vec<String> = Vec::new();
        for (_, step) in self.journal().steps(Some(&self.name)) {
            if !kinds.contains(&step.kind) {
                kinds.push(step.kind);
            }
        }
        for kind in kinds.iter().rev() {
            let left = || self.to_undo().iter().filter(|step| step.kind == *kind).count();
            if left() == 0 {
                continue;
            }
            let pass = Pass::undoing(&self.name, kind, left());
            let outcome = self.pass(&pass, &self.outside_steps(), None).await;
            if left() > 0 {
                let unreached = || Error::config(format!("the handler no longer reaches `{kind}`"));
                return Err(pass.interruption().or(outcome.err()).unwrap_or_else(unreached));
            }
        }
        Ok(())
    }
}

impl Session {
    /// Undoes the change that a handler has just confirmed, which has failed with `error` after all.
    #[cfg(feature = "media-buy")]
    pub async fn undo_change(&self, engine: &Engine, error: &Error) -> Result<()> {
        let Some((name, entry)) = self.scope.journal.calls().pop() else { return Ok(()) };
        let mut call = Journaled { engine, session: self, name, entry };
        if !call.is_decided() || call.entry.is_of_task() || call.to_undo().is_empty() {
            return Ok(());
        }
        let outcome = Box::pin(call.undo(error.clone())).await;
        if matches!(call.entry.state, CallState::Failed(_)) { Ok(()) } else { Err(outcome) }
    }

    /// Undoes the calls that led to a job which has failed with `error`, latest first, and gives the task's error.
    pub async fn undo_deferred(&self, engine: &Engine, error: Error) -> Error {
        let journal = &self.scope.journal;
        for (name, entry) in journal.calls().into_iter().rev() {
            let steps = journal.steps(Some(&name));
            let Some((_, first)) = steps.iter().find(|(_, step)| step.stands()) else { continue };
            if !entry.is_of_task() || matches!(entry.state, CallState::Failed(_)) {
                continue;
            }
            // What cannot be undone can only be finished, so the job runs again, and an operator is called.
            if !first.has_undo && !error.is_deliberate() {
                journal.forget_failed_jobs();
                return lacking(journal, first, &error);
            }
            let mut call = Journaled { engine, session: self, name, entry };
            let outcome = Box::pin(call.undo(error.clone())).await;
            if !matches!(call.entry.state, CallState::Failed(_)) {
                return outcome;
            }
        }
        error
    }
}
