//! Whether a storyboard is to run.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Runner;
use super::agent::{Agent, CONTROLLER};
use super::step::task_of;
use crate::storyboard::bundle::minor_line;
use crate::storyboard::format::Storyboard;
use crate::storyboard::format::model::{Phase, Predicate};
use crate::storyboard::probe::Probe;
use crate::storyboard::report::SkipReason::{self, *};
use crate::storyboard::report::{Skip, StepResult, Verdict};
use crate::storyboard::value::{Path, among, items, same};

/// Why a whole storyboard does not run, with the phase id and title that the official report gives that.
pub(super) struct Refusal {
    pub skip: Skip,
    phase: &'static str,
    title: String,
}

impl Refusal {
    pub fn new(
        phase: &'static str,
        title: impl Into<String>,
        reason: SkipReason,
        detail: impl Into<String>,
    ) -> Refusal {
        Refusal { skip: reason.because(detail), phase, title: title.into() }
    }

    pub fn into_step(self, story: &Storyboard) -> StepResult {
        StepResult {
            id: self.phase.to_owned(),
            phase_id: self.phase.to_owned(),
            phase_title: self.title.clone(),
            title: self.title,
            verdict: Verdict::Skipped(self.skip),
            place: story.place(1),
            ..StepResult::default()
        }
    }
}

/// What keeps a capability test from holding.
fn unmet(story: &Storyboard, agent: &Agent, gate: &Predicate) -> Option<String> {
    let path = gate.path.as_str();
    let parent = Path(path.rsplit_once('.').map_or("", |(parent, _)| parent));
    let has_default =
        gate.present.is_none() && parent.get(&agent.capabilities).is_some_and(Value::is_object);
    let declared = Path(path).get(&agent.capabilities).cloned();
    let declared = declared
        .or_else(|| has_default.then(|| story.release.capability_default(path))?)
        .unwrap_or_default();
    let (holds, wanted) = match gate {
        Predicate { present: Some(present), .. } => (
            *present != declared.is_null(),
            if *present { "be declared" } else { "be absent" }.to_owned(),
        ),
        Predicate { contains: Some(item), .. } => {
            (among(item, items(&declared)), format!("contain {item}"))
        }
        Predicate { not_contains: Some(item), .. } => (
            declared.is_array() && !among(item, items(&declared)),
            format!("be a list without {item}"),
        ),
        Predicate { equals, .. } => {
            let wanted = equals.clone().unwrap_or_default();
            (same(&declared, &wanted), format!("be {wanted}"))
        }
    };
    let declared =
        if declared.is_null() { "not declared".to_owned() } else { declared.to_string() };
    (!holds).then(|| format!("capability `{path}` must {wanted}, and is {declared}"))
}

pub(super) fn phase_unmet(story: &Storyboard, agent: &Agent, phase: &Phase) -> Option<String> {
    unmet(story, agent, &phase.requires_capability.as_ref()?.value)
}

/// The tools that a storyboard requires, if the agent has none of them.
pub(super) fn lacks_tools(story: &Storyboard, has: impl Fn(&str) -> bool) -> Option<String> {
    let required = &story.file.required_tools;
    (!required.is_empty() && !required.iter().any(|tool| has(tool))).then(|| required.join(", "))
}

impl Runner {
    pub(super) fn check_may_run(&self, story: &Storyboard, agent: &Agent) -> Result<(), Refusal> {
        let file = &story.file;
        if file.fixtures.fixture_publisher.is_some() {
            let why =
                "fixture_publisher: it grades a buyer, and this runner does not play the seller";
            return Err(Refusal::new(
                "requirement_unmet",
                "Storyboard skipped: it grades a buyer",
                RequirementUnmet,
                why,
            ));
        }
        if !story.missing_scenarios.is_empty() {
            let why = format!(
                "unresolved_scenario_reference: the bundle lacks {}",
                story.missing_scenarios.join(", ")
            );
            return Err(Refusal::new("not_applicable", "Not applicable", NotApplicable, why));
        }
        let mut gates = file.requires_capability.iter().chain(&file.requires_all_capabilities);
        if let Some(why) = gates.find_map(|gate| unmet(story, agent, &gate.value)) {
            let title = "Storyboard skipped: capability not supported by this agent";
            return Err(Refusal::new("capability_unsupported", title, CapabilityUnsupported, why));
        }
        let probes = story.steps().filter_map(|step| Probe::named(step.task())?.requirement());
        let implied =
            story.index().needs_receiver.then_some("webhook_receiver").into_iter().chain(probes);
        for name in
            file.requires.iter().map(String::as_str).chain(implied.map(|name| -> &str { name }))
        {
            if let Some((reason, why)) = self.lacks(name, story, agent) {
                let title = format!("Storyboard skipped: requires '{name}'");
                let mut refusal =
                    Refusal::new("requirement_unmet", title, reason, format!("{name}: {why}"));
                refusal.skip.requirement = (reason == RequirementUnmet).then(|| name.to_owned());
                return Err(refusal);
            }
        }
        // Another agent may have the tools of the steps that go to it.
        let has = |tool: &str| {
            agent.has(tool)
                || story
                    .steps()
                    .any(|step| step.task() == tool && self.is_routed(step.spec.agent.as_ref()))
        };
        if let Some(family) = file
            .required_any_of_tools
            .iter()
            .find(|family| !family.tools.iter().any(|tool| has(tool)))
        {
            let why = format!("missing_required_tool_family: needs {}", family.tools.join(" or "));
            return Err(Refusal::new(
                "requirement_unmet",
                "Storyboard skipped: required tool family missing",
                RequirementUnmet,
                why,
            ));
        }
        if let Some(tools) = lacks_tools(story, has) {
            let title = format!("Skipped — agent does not advertise any of [{tools}]");
            return Err(Refusal::new(
                "missing_tool",
                title,
                MissingTool,
                format!("the agent lists none of {tools}"),
            ));
        }
        if let Some(tools) = self.lacks_webhook_triggers(story, agent) {
            let why = format!("the agent lists none of {tools}, which are to send the webhooks");
            return Err(Refusal::new("not_applicable", "Not applicable", NotApplicable, why));
        }
        let introduced = file
            .introduced_in
            .as_ref()
            .map(|version| minor_line(version.to_string().trim_matches('"')).0);
        let majors = items(&agent.capabilities["adcp"]["major_versions"]);
        if let Some(major) =
            introduced.filter(|major| !majors.is_empty() && !among(&(*major).into(), majors))
        {
            return Err(Refusal::new(
                "not_applicable",
                "Not applicable",
                NotApplicable,
                format!("the agent does not serve version {major}"),
            ));
        }
        if story.steps().next().is_none() {
            return Err(Refusal::new(
                "no_phases",
                "Storyboard has no executable phases",
                NoPhases,
                "the storyboard has no steps of its own",
            ));
        }
        Ok(())
    }

    /// The tools that are to send the webhooks of a storyboard which is about nothing else, if the agent has none.
    fn lacks_webhook_triggers(&self, story: &Storyboard, agent: &Agent) -> Option<String> {
        let is_of_webhooks = story.file.required_tools.is_empty()
            && story.file.requires.iter().any(|name| name == "webhook_receiver");
        if !is_of_webhooks || !story.has_released_reading() {
            return None;
        }
        let kit = self.kit(story).ok()?;
        let waits =
            story.steps().filter(|step| Probe::named(step.task()) != Some(Probe::NoWebhook));
        let triggers = waits.filter_map(|step| story.step(step.spec.triggered_by.as_ref()?).ok());
        let mut lacking = BTreeSet::new();
        for trigger in triggers {
            let tool = task_of(trigger, kit, agent)?;
            if agent.has(&tool) || self.is_routed(trigger.spec.agent.as_ref()) {
                return None;
            }
            lacking.insert(tool);
        }
        (!lacking.is_empty()).then(|| Vec::from_iter(lacking).join(", "))
    }

    fn is_routed(&self, name: Option<&String>) -> bool {
        name.is_some_and(|name| self.peers.contains_key(name))
    }

    fn lacks(
        &self,
        requirement: &str,
        story: &Storyboard,
        agent: &Agent,
    ) -> Option<(SkipReason, String)> {
        let has_endpoint = |name: &str| self.endpoints.contains_key(name);
        let (met, reason, why) = match requirement {
            "real_wire" => return None,
            "controller" => {
                let is_released = story.has_released_reading();
                let reason = if is_released { RequirementUnmet } else { MissingTestController };
                (agent.has(CONTROLLER), reason, "the agent has no test controller")
            }
            "webhook_receiver" => {
                (self.listener.is_some(), RequirementUnmet, "give --webhook-receiver")
            }
            "webhook_replay_receiver" => (
                has_endpoint("webhook"),
                NotApplicable,
                "give --endpoint webhook=URL to test a buyer's receiver",
            ),
            "request_signer" => (
                agent.capabilities["request_signing"]["supported"] == true,
                NotApplicable,
                "the agent does not verify signed requests",
            ),
            "trusted_match_publisher_auth_runner" => (
                has_endpoint("context") && has_endpoint("identity"),
                RequirementUnmet,
                "give --endpoint context=URL and --endpoint identity=URL",
            ),
            "multi_agent" => {
                let mut named = story.steps().filter_map(|step| step.spec.agent.as_ref());
                let is_other = |name: &&String| story.file.default_agent.as_ref() != Some(name);
                let lacking = named.find(|name| is_other(name) && !self.is_routed(Some(name)));
                let name = lacking.map_or("NAME", String::as_str);
                return (lacking.is_some() || self.peers.is_empty())
                    .then(|| (RequirementUnmet, format!("give --agent {name}=URL, or --agent-auth {name}=TOKEN for another caller of this agent")));
            }
            other => (
                self.contracts.contains(other),
                RequirementUnmet,
                "if it is met, say so with --contract",
            ),
        };
        (!met).then(|| (reason, why.to_owned()))
    }
}
