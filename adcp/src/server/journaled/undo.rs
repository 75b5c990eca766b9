//! Takes back the steps of a call that has failed for good.
//!
//! An undo borrows from the handler that gave it, so the handler runs again, once for each kind of step and
//! the latest kind first. In such a pass each step gives its stored result, and nothing new is written.

use super::{Journaled, unfinished};
use crate::platform::Pass;
use crate::platform::journal::{CallState, StepEntry};
use crate::server::{Engine, Session};
use crate::types::Recovery;
use crate::{Error, Result};

impl Journaled<'_> {
    /// Gives `error` once the call is undone, and until then an error that leaves it unfinished.
    pub(super) async fn undo(&mut self, error: Error) -> Error {
        self.set(CallState::Undoing((&error).into()));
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
    /// Undoes the calls that led to a job which has failed with `error`, latest first, and gives the task's error.
    pub async fn undo_deferred(&self, engine: &Engine, mut error: Error) -> Error {
        let journal = &self.scope.journal;
        for (name, entry) in journal.calls().into_iter().rev() {
            let steps = journal.steps(Some(&name));
            let Some((_, first)) = steps.iter().find(|(_, step)| step.stands()) else { continue };
            if !entry.is_of_task() || matches!(entry.state, CallState::Failed(_)) {
                continue;
            }
            // The buyer must not book again beside what is left.
            if !first.has_undo && !error.is_deliberate() {
                error = error.recovery(Recovery::Terminal);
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
