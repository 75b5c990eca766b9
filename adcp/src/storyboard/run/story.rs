//! Runs a storyboard, and a set of them.

use std::collections::HashMap;
use std::time::Instant;

use serde_json::Value;

use super::agent::Agent;
use super::gates::{Refusal, lacks_tools};
use super::{Context, Runner};
use crate::Result;
use crate::storyboard::bundle::{Bundle, Selection};
use crate::storyboard::format::{SEEDING_PHASE, Storyboard};
use crate::storyboard::probe::Probe;
use crate::storyboard::report::SkipReason::*;
use crate::storyboard::report::{Report, StepResult, StoryboardResult, Verdict};
use crate::storyboard::value::items;

impl Runner {
    /// Runs the steps of a storyboard in order.
    ///
    /// # Errors
    /// As for [`run_step`](Self::run_step).
    pub async fn run_storyboard(&self, story: &Storyboard) -> Result<StoryboardResult> {
        let clock = Instant::now();
        let agent = self.meet(None, &story.release.version).await?;
        if let Err(refusal) = self.check_may_run(story, &agent) {
            return Ok(result(story, vec![refusal.into_step(story)]));
        }
        // An agent that cannot be reached must be known before anything is left half done.
        for step in story.steps() {
            self.meet(step.spec.agent.as_deref(), &story.release.version).await?;
        }
        let (mut steps, mut context) = (Vec::new(), Context::default());
        for step in story.steps() {
            let (done, next) = self.run_step(step, context).await?;
            steps.push(done);
            context = next;
        }
        regrade(story, &mut steps, &context);
        Ok(StoryboardResult {
            duration_ms: clock.elapsed().as_millis() as u64,
            ..result(story, steps)
        })
    }

    /// Runs storyboards in order.
    ///
    /// # Errors
    /// As for [`run_step`](Self::run_step).
    pub async fn run(&self, stories: &[Storyboard]) -> Result<Report> {
        let version =
            stories.first().map_or(crate::types::SPEC_VERSION, |story| &story.release.version);
        self.assess(version, stories, false).await
    }

    /// Assesses the agent: selects storyboards from a bundle, and runs them.
    ///
    /// # Errors
    /// As for [`run_step`](Self::run_step) and [`Bundle::select`].
    pub async fn comply(&self, bundle: &Bundle, selection: &Selection) -> Result<Report> {
        let agent = self.meet(None, bundle.version()).await?;
        let stories = bundle.select(selection, &agent.capabilities)?;
        let mut report = self
            .assess(bundle.version(), &stories, !matches!(selection, Selection::Named(_)))
            .await?;
        report.storyboards.extend(
            account_discovery(&agent).filter(|_| stories.iter().any(Storyboard::is_official)),
        );
        Ok(report)
    }

    /// `is_broad` says that the storyboards were not asked for by name, so many will not apply.
    async fn assess(
        &self,
        version: &str,
        stories: &[Storyboard],
        is_broad: bool,
    ) -> Result<Report> {
        let (clock, began) = (Instant::now(), Report::begin(&self.client));
        let agent = self.meet(None, version).await?;
        let mut report = Report {
            transport: self.client.endpoint().await?.0.to_string(),
            adcp_version: version.to_owned(),
            tools: agent.tools.clone(),
            capabilities: agent.capabilities.clone(),
            controller_scenarios: agent.scenarios.clone(),
            ..began
        };
        self.secrets(self.kit.as_ref().unwrap_or(&Value::Null)).value(&mut report.capabilities);
        for (done, story) in stories.iter().enumerate() {
            if let Some(budget) = self.budget.filter(|budget| clock.elapsed() >= *budget) {
                report.stopped = Some(format!(
                    "the limit of {budget:?} passed after {done} of {} storyboards",
                    stories.len()
                ));
                break;
            }
            let ran = match lacks_tools(story, |tool| agent.has(tool))
                .filter(|_| is_broad && self.peers.is_empty())
            {
                Some(tools) => {
                    let title = format!("Not applicable — missing required_tools: {tools}");
                    let refusal = Refusal::new(
                        "not_applicable",
                        title,
                        NotApplicable,
                        format!("the agent lists none of {tools}"),
                    );
                    result(story, vec![refusal.into_step(story)])
                }
                None => self.run_storyboard(story).await?,
            };
            (self.progress)(&ran);
            let guarded =
                ran.steps.iter().filter_map(StepResult::skip).find(|skip| skip.reason == LiveGuard);
            report.stopped = guarded.map(|skip| skip.detail.clone());
            report.storyboards.push(ran);
            if report.stopped.is_some() {
                break;
            }
        }
        report.duration_ms = clock.elapsed().as_millis() as u64;
        Ok(report)
    }
}

fn result(story: &Storyboard, steps: Vec<StepResult>) -> StoryboardResult {
    StoryboardResult {
        id: story.id().to_owned(),
        title: story.title().to_owned(),
        track: story.track().map(str::to_owned),
        official: story.is_official(),
        steps,
        duration_ms: 0,
    }
}

/// Changes the verdicts that later steps have shown in another light.
fn regrade(story: &Storyboard, steps: &mut [StepResult], context: &Context) {
    let passed = story.steps().filter(|step| context.passed(step.id()));
    let stand_ins: HashMap<_, _> =
        passed.flat_map(|step| step.spec.stands_in_for().map(move |peer| (peer, step))).collect();
    let unsupported =
        context.run.unseeded.as_ref().filter(|skip| skip.reason == FixtureSeedUnsupported);
    let is_assertion = |step: &StepResult| Probe::named(&step.task) == Some(Probe::Contribution);
    let assertion = steps.iter().enumerate().rfind(|(_, step)| is_assertion(step));
    let assertion = assertion
        .filter(|(_, step)| step.verdict == Verdict::Passed && !story.has_earlier_reading())
        .map(|(at, step)| (at, step.id.clone()));
    for (at, step) in steps.iter_mut().enumerate() {
        let set = story.index().branch_sets.get(&step.phase_id);
        let taken = set
            .and_then(|set| context.run.flags.get_key_value(set))
            .filter(|(_, (phase, _))| *phase != step.phase_id);
        let stand_in = stand_ins
            .get(step.id.as_str())
            .filter(|_| step.skipped_for(&[MissingTool, MissingTestController]));
        let is_failed_option = step.optional && set.is_none() && step.verdict == Verdict::Failed;
        let excuse = assertion.as_ref().filter(|(end, _)| is_failed_option && at < *end);
        let skip = if let Some((set, (phase, by))) =
            taken.filter(|_| step.verdict == Verdict::Failed)
        {
            PeerBranchTaken
                .because(format!("{set} contributed by {phase}.{by} — {} is moot", step.phase_id))
        } else if let Some((_, by)) = excuse {
            PeerBranchTaken.because(format!(
                "{} is optional, and {by} passed without it: {}",
                step.phase_id,
                step.reason()
            ))
        } else if let Some(by) = stand_in {
            PeerSubstituted.because(format!(
                "{} state provided by {}.{}",
                step.id,
                by.phase_id(),
                by.id()
            ))
        } else if let Some(skip) = unsupported.filter(|_| step.phase_id == SEEDING_PHASE) {
            skip.clone()
        } else {
            continue;
        };
        (step.verdict, step.error) = (Verdict::Skipped(skip), None);
    }
}

/// The one rule of an assessment that no storyboard holds: an agent with accounts lets callers find them.
fn account_discovery(agent: &Agent) -> Option<StoryboardResult> {
    let has_accounts = |name: &&str| {
        name.starts_with("sales-")
            || name.starts_with("governance-")
            || ["audience-sync", "creative-generative"].contains(name)
    };
    let claimed = items(&agent.capabilities["specialisms"])
        .iter()
        .filter_map(Value::as_str)
        .find(has_accounts);
    let claimed = claimed.filter(|_| !agent.has("list_accounts") && !agent.has("sync_accounts"))?;
    let step = StepResult {
        id: "list_or_sync_accounts".to_owned(),
        title: "Seller agent must advertise list_accounts or sync_accounts".to_owned(),
        phase_id: "account_discovery_gate".to_owned(),
        error: Some(format!(
            "the agent claims {claimed:?}, and lists neither `list_accounts` nor `sync_accounts`"
        )),
        ..StepResult::default()
    };
    Some(StoryboardResult {
        id: "__spec_conformance__/account_discovery".to_owned(),
        title: "Account discovery".to_owned(),
        track: Some("core".to_owned()),
        official: true,
        steps: vec![step],
        duration_ms: 0,
    })
}
