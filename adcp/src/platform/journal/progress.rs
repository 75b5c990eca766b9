//! How far a request has got, by its journal.

use std::collections::BTreeSet;

use super::{CallEntry, CallState, Entry, Journal, StepEntry, StepState, Target};
use crate::Error;
use crate::upstream::Effect;

impl Journal {
    /// The calls, oldest first.
    pub fn calls(&self) -> Vec<(String, CallEntry)> {
        let state = self.state.lock();
        let calls = state.entries.iter().filter_map(|(name, entry)| match entry {
            Entry::Call(call) => Some((name.clone(), call.clone())),
            _ => None,
        });
        let mut calls = Vec::from_iter(calls);
        calls.sort_by_key(|(_, call)| call.order);
        calls
    }

    /// The steps of one call, or of all, oldest first.
    pub fn steps(&self, call: Option<&str>) -> Vec<(String, StepEntry)> {
        let state = self.state.lock();
        let steps = state.entries.iter().filter_map(|(name, entry)| match entry {
            Entry::Step(step) if call.is_none_or(|call| call == step.call) => {
                Some((name.clone(), step.clone()))
            }
            _ => None,
        });
        let mut steps = Vec::from_iter(steps);
        steps.sort_by_key(|(_, step)| step.order);
        steps
    }

    /// The calls that a task may yet have to undo.
    pub(super) fn calls_with_steps(&self) -> BTreeSet<String> {
        let calls = self.steps(None).into_iter().map(|(_, step)| step.call);
        let mut calls = BTreeSet::from_iter(calls);
        calls.retain(|name| matches!(self.get(name), Some(Entry::Call(call)) if call.is_of_task()));
        calls
    }

    /// Whether any service had passed its checks.
    pub fn has_begun(&self) -> bool {
        self.state.lock().entries.values().any(|entry| !matches!(entry, Entry::Lock(..)))
    }

    /// Whether any handler has succeeded.
    pub fn has_answer(&self) -> bool {
        self.calls().iter().any(|(_, call)| matches!(call.state, CallState::Done { .. }))
    }

    /// What the request's calls have done. One that is neither finished nor undone counts as unknown.
    pub fn effect(&self) -> Effect {
        if self.attempt().is_settled {
            return Effect::None;
        }
        let state = self.state.lock();
        let is_unfinished = |name: &str| {
            matches!(
                state.entries.get(name),
                Some(Entry::Call(CallEntry { state: CallState::Open | CallState::Undoing(_), .. }))
            )
        };
        let effect = |entry: &Entry| match entry {
            Entry::Call(CallEntry { state: CallState::Done { wrote: true, .. }, .. }) => {
                Effect::Written
            }
            Entry::Call(CallEntry { state: CallState::Open, has_steps: false, .. }) => {
                Effect::Unknown
            }
            Entry::Step(step)
                if (step.stands() || step.is_in_doubt()) && is_unfinished(&step.call) =>
            {
                Effect::Unknown
            }
            _ => Effect::None,
        };
        state.entries.values().map(effect).max().unwrap_or_default()
    }

    /// The call whose outcome only `reconcile` or an operator can tell.
    pub fn lost_call(&self) -> Option<(String, CallEntry)> {
        let is_blind = |(_, step): &(String, StepEntry)| {
            matches!(step.state, StepState::Begun { is_blind: true, .. })
        };
        self.calls().into_iter().find(|(name, call)| {
            matches!(call.state, CallState::Open)
                && ((!call.has_steps && !call.is_follow_up)
                    || self.steps(Some(name)).iter().any(is_blind))
        })
    }

    /// Forgets the writes of the lost call that have no known outcome, since they are known not to have happened.
    pub fn forget_lost_writes(&self) {
        let Some((lost, call)) = self.lost_call() else { return };
        self.remove_all(|name, entry| match entry {
            Entry::Step(step) => {
                step.call == lost && matches!(step.state, StepState::Begun { is_blind: true, .. })
            }
            _ => name == lost && !call.has_steps,
        });
    }

    /// Forgets the runs of a job that failed before any step, so that it runs again.
    pub fn forget_failed_jobs(&self) {
        for (name, call) in self.calls() {
            let has_failed =
                matches!((&call.target, &call.state), (Target::Job(_), CallState::Failed(_)));
            if has_failed && self.steps(Some(&name)).is_empty() {
                self.remove(&name);
            }
        }
    }

    /// Notes that the handler has gone on past the refusal of this step, so that a later run must meet it too.
    pub fn keep_refusal(&self, name: &str) {
        if let Some(Entry::Step(step)) =
            self.get(name).filter(|own| !matches!(own, Entry::Step(step) if step.is_passed))
        {
            self.put(name, Entry::Step(StepEntry { is_passed: true, ..step }));
        }
    }

    /// Lets a refused step be sent again if the handler went on past it only to give its transient `error` in the end.
    pub fn reopen_refusals(&self, call: &str, error: &Error) {
        let mut refused = self.steps(Some(call));
        refused.retain(|(_, step)| matches!(&step.state, StepState::Refused(own) if own.is(error)));
        if refused.iter().all(|(_, step)| step.is_passed) {
            for (name, step) in refused {
                self.put(&name, Entry::Step(StepEntry { is_passed: false, ..step }));
            }
        }
    }

    /// Takes back the last call's answer, which has proved unusable, so that the call counts as lost.
    pub fn reopen_last_call(&self) {
        if let Some((name, call)) = self.calls().pop() {
            self.put(&name, Entry::Call(CallEntry { state: CallState::Open, ..call }));
        }
    }

    /// Notes that the attempt which left steps with no outcome had stopped sending by `ended`.
    pub fn note_end(&self, ended: i64) {
        for (name, mut step) in self.steps(None) {
            if let StepState::Begun { quiet: quiet @ None, .. } = &mut step.state {
                *quiet = Some(self.quiet_after(ended));
                self.put(&name, Entry::Step(step));
            }
        }
    }

    /// When none of the steps that have no outcome can still land.
    pub fn last_quiet(&self) -> Option<i64> {
        let quiet = |(_, step): (String, StepEntry)| match step.state {
            StepState::Begun { quiet, .. } => quiet,
            _ => None,
        };
        self.steps(None).into_iter().filter_map(quiet).max()
    }
}
