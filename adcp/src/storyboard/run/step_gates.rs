//! Whether a phase or a step is to run, given how the earlier ones went.

use super::condition::Condition;
use super::gates::phase_unmet;
use super::{Flow, Turn, build_probe};
use crate::storyboard::probe::Probe;
use crate::storyboard::report::SkipReason::{self, *};
use crate::storyboard::report::{Skip, Verdict};

impl Turn<'_> {
    pub(super) fn holds(&self, condition: &str) -> bool {
        let read = Condition::parse(condition)
            .ok()
            .filter(|read| !self.step.story.has_earlier_reading() || read.is_simple());
        read.is_some_and(|read| read.holds(self.kit, self.context))
    }

    /// The gates that close a whole phase, or the rest of one. A step that they skip does not count as attempted.
    pub(super) fn pass_phase_gates(&mut self) -> Flow<()> {
        let (story, phase, run) = (self.step.story, self.step.phase, &self.context.run);
        if let Some((step, skip)) = &run.stop {
            return Err(if step == self.step.id() {
                skip.clone()
            } else {
                StoryboardStopped.because(&skip.detail)
            }
            .into());
        }
        if let Some(why) = phase_unmet(story, self.agent, phase) {
            return Err(NotApplicable.because(why).into());
        }
        if let Some(condition) = phase.skip_if.as_ref().filter(|_| run.phase.skipped) {
            return Err(PhaseSkipped.because(format!("`{}` holds", condition.value)).into());
        }
        let blocks =
            |skip: &&Skip| self.step.spec.seed.is_none() || skip.reason != ControllerSeedingFailed;
        if let Some(skip) = run.unseeded.as_ref().filter(blocks) {
            return Err(skip.clone().into());
        }
        let declared = &self.agent.capabilities;
        let offers_oauth = declared["oauth"]["supported"].as_bool();
        let offers_oauth = offers_oauth.unwrap_or(
            declared.is_null() || declared["account"]["authorization_endpoint"].is_string(),
        );
        if run.phase.no_oauth
            || self.is_official()
                && !offers_oauth
                && story.index().oauth_phases.contains(self.step.phase_id())
        {
            return Err(OauthNotAdvertised.because("the agent does not offer OAuth").into());
        }
        if let Some(step) = run.phase.unforced.as_ref().filter(|_| self.step.spec.stateful) {
            let why = format!("the controller cannot force the state of `{step}`");
            return Err(NotApplicable.because(why).into());
        }
        self.pass_cascade()
    }

    /// A stateful step does not run once its phase, or one that it depends on, has lost its state.
    fn pass_cascade(&mut self) -> Flow<()> {
        let Some(step) = self.lost_state().filter(|_| self.step.spec.stateful).cloned() else {
            return Ok(());
        };
        let (story, task, run) = (self.step.story, &self.result.task, &mut self.context.run);
        if story.has_released_reading() {
            run.cascaded.insert(self.step.phase_id().to_owned(), step.clone());
            if run.steps.get(&step).is_some_and(|trace| trace.is_inapplicable) {
                let why = format!("`{step}` did not apply, and this step needs its state");
                return Err(NotApplicable.because(why).into());
            }
        }
        if !self.agent.has(task) && (story.has_earlier_reading() || Probe::named(task).is_none()) {
            return Err(MissingTool
                .because(format!(
                    "`{task}` is not among the agent's tools, and `{step}` left no state"
                ))
                .into());
        }
        Err(PrerequisiteFailed
            .because(format!("`{step}` did not leave the state that this step needs"))
            .into())
    }

    /// The step whose state this phase needs and lacks.
    fn lost_state(&self) -> Option<&String> {
        let (own, sets) = (self.step.phase_id(), &self.step.story.index().branch_sets);
        let (named, run) = (self.step.phase.depends_on.as_ref(), &self.context.run);
        let is_rival = |phase: &str| sets.get(own).is_some_and(|set| sets.get(phase) == Some(set));
        let depends = |phase: &String| named.is_none_or(|named| named.contains(phase));
        let direct = run
            .broken
            .iter()
            .find(|(phase, _)| *phase == own || depends(phase) && !is_rival(phase));
        direct
            .map(|(_, step)| step)
            .or_else(|| named?.iter().find_map(|phase| run.cascaded.get(phase)))
    }

    pub fn needs_tool(&self, tool: &str) -> Flow<()> {
        if self.agent.has(tool) {
            Ok(())
        } else {
            Err(MissingTool.because(format!("the agent does not list `{tool}`")).into())
        }
    }

    /// An official storyboard's contracts are asked for by name. In any other, those that the runner performs apply.
    pub fn needs_contract(&self, name: &str, reason: SkipReason) -> Flow<()> {
        let performed =
            ["parallel_dispatch_runner", "rate_limit_trip_runner", "substitution_observer_runner"];
        let in_scope = match name {
            "webhook_receiver_runner" => self.runner.listener.is_some(),
            build_probe::CONTRACT => self.step.story.file.creative_build_probe.is_some(),
            _ => {
                self.runner.contracts.contains(name)
                    || !self.is_official() && performed.contains(&name)
            }
        };
        if in_scope {
            Ok(())
        } else {
            Err(reason
                .because(format!("the contract is out of scope; give --contract {name}"))
                .into())
        }
    }

    /// Notes what a step that does not apply to the agent means for later ones.
    pub(super) fn note_inapplicable(&mut self) {
        let (step, run) = (self.step, &mut self.context.run);
        if self.result.skipped_for(&[ForceScenarioUnsupported]) && !step.story.has_earlier_reading()
        {
            run.phase.unforced.get_or_insert_with(|| step.id().to_owned());
        }
        if self.result.skipped_for(&[NotApplicable]) && step.story.has_released_reading() {
            run.moot
                .extend(step.spec.context_outputs.iter().map(|output| output.value.key.clone()));
        }
    }

    /// Notes what a stateful step that was attempted means for later ones.
    pub(super) fn note_state(&mut self) {
        let (id, index, run) = (self.step.id(), self.step.story.index(), &mut self.context.run);
        let has_peers = index.stateful.get(self.step.phase_id()).is_some_and(|count| *count > 1);
        let lacks_tool = self.result.skipped_for(&[MissingTool, MissingTestController]);
        if self.result.verdict == Verdict::Passed {
            run.phase.established = true;
            run.phase.provided.extend(self.step.spec.stands_in_for().map(str::to_owned));
        } else if lacks_tool && index.replaceable.contains(id) {
            run.phase.lacking.insert(id.to_owned());
        } else if self.result.verdict == Verdict::Failed || lacks_tool && has_peers {
            run.broken.entry(self.step.phase_id().to_owned()).or_insert_with(|| id.to_owned());
        } else if self.result.skipped_for(&[NotApplicable]) && has_peers {
            run.phase.doubtful.get_or_insert_with(|| id.to_owned());
        }
    }
}
