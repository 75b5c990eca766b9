//! The JSON views, under the keys that the official runner writes.
//!
//! The keys are the same, but a skipped step is never `passed`, and seeding has a count of its own.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::digests::schema_url;
use super::{
    CheckResult, Counts, Outcome, RUNNER_VERSION, Report, Skip, SkipReason, Status, StepResult,
    StoryboardResult, Verdict,
};

/// The tracks that the official report has, in its order, with their labels.
const TRACKS: [(&str, &str); 13] = [
    ("core", "Core Protocol"),
    ("products", "Product Discovery"),
    ("media_buy", "Media Buy Lifecycle"),
    ("creative", "Creative Management"),
    ("reporting", "Reporting & Delivery"),
    ("governance", "Governance"),
    ("campaign_governance", "Campaign Governance"),
    ("signals", "Signals"),
    ("si", "Sponsored Intelligence"),
    ("audiences", "Audience Management"),
    ("error_handling", "Error Handling"),
    ("brand", "Brand Rights"),
    ("security_transport", "Transport Security"),
];

impl SkipReason {
    /// The broader reason that the runner contract has for this one.
    pub(super) fn canonical(self) -> SkipReason {
        use SkipReason::*;
        match self {
            CapabilityUnsupported
            | OauthNotAdvertised
            | ForceScenarioUnsupported
            | FixtureSeedUnsupported
            | RateLimitNotTriggered
            | McpModeFlattensUrlEdges
            | TransportUngradable
            | CapabilityProfileMismatch
            | PhaseSkipped
            | StoryboardStopped => NotApplicable,
            ControllerSeedingFailed => PrerequisiteFailed,
            MissingTestKitContract | LiveGuard => UnsatisfiedContract,
            other => other,
        }
    }
}

impl Skip {
    /// The contract has the bare name of an unmet requirement as the `detail`, so the advice is a `note`.
    fn to_json(&self) -> Value {
        let detail = self.requirement.as_ref().unwrap_or(&self.detail);
        let note = self.requirement.as_ref().map(|_| &self.detail);
        trimmed(json!({ "reason": self.reason.canonical(), "detail": detail, "note": note }))
    }
}

/// Leaves out the members that have no value.
fn trimmed(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|key, value| !value.is_null() || key == "actual" || key == "expected");
    }
    object
}

/// The official report has no entry for a step that its own storyboard ruled out.
fn is_listed(story: &StoryboardResult, step: &StepResult) -> bool {
    !(story.official
        && step.skipped_for(&[SkipReason::PhaseSkipped, SkipReason::StoryboardStopped]))
}

fn holds(steps: &[StepResult]) -> bool {
    let counts = Counts::of(steps);
    counts.failed + counts.unproven == 0
}

fn none_incomplete<'a>(mut stories: impl Iterator<Item = &'a StoryboardResult>) -> bool {
    stories.all(|story| story.counts().status() != Status::Incomplete)
}

impl CheckResult {
    fn to_json(&self) -> Value {
        let mut json = json!({
            "id": self.id, "check": self.check, "description": self.label(), "json_pointer": self.pointer,
            "passed": self.outcome == Outcome::Passed,
            "severity": if self.advisory { "advisory" } else { "required" },
            "severity_promoted_from_advisory": (self.promoted || self.awaits_promotion).then_some(self.promoted),
            "line": self.place.as_ref().map(|place| place.line),
            "schema_id": self.schema, "schema_url": self.schema.as_deref().map(schema_url),
        });
        match &self.outcome {
            Outcome::Passed => {}
            Outcome::Failed { expected, actual } => {
                (json["expected"], json["actual"]) = (expected.clone(), actual.clone())
            }
            Outcome::NotApplicable(why) => {
                (json["not_applicable"], json["note"]) = (true.into(), why.as_str().into());
                if why.starts_with("context_key_absent") {
                    json["observations"] = json!([why]);
                }
            }
        }
        trimmed(json)
    }
}

impl StepResult {
    /// What the official `storyboard step --json` prints, but for `context` and `next`.
    pub fn to_json(&self) -> Value {
        let mut json = self.common();
        json["title"] = self.title.as_str().into();
        json["phase_id"] = self.phase_id.as_str().into();
        json["validations"] = self.checks.iter().map(CheckResult::to_json).collect();
        json["request"] = json!(
            self.request
                .as_ref()
                .map(|payload| json!({ "operation": self.task, "payload": payload }))
        );
        json["response"] = json!(self.response);
        json["extraction"] = json!({ "path": self.extraction });
        trimmed(json)
    }

    fn common(&self) -> Value {
        let skip = self.skip();
        json!({
            "step_id": self.id, "task": self.task, "duration_ms": self.duration_ms, "error": self.error,
            "verdict": self.verdict.name(), "passed": matches!(self.verdict, Verdict::Passed | Verdict::Seeded),
            "skipped": skip.map(|_| true), "skip_reason": skip.map(|skip| skip.reason),
            "skip": skip.map(Skip::to_json),
            "overlay": self.overlay.then_some(true),
        })
    }

    fn in_track(&self) -> Value {
        let details = self.checks.iter().map(|check| match &check.outcome {
            Outcome::Passed => format!("✓ {}", check.label()),
            Outcome::Failed { expected, actual } => {
                format!("✗ {}: expected {expected}, got {actual}", check.label())
            }
            Outcome::NotApplicable(why) => format!("– {}: {why}", check.label()),
        });
        let mut json = self.common();
        json["step"] = self.title.as_str().into();
        json["details"] = details.collect::<Vec<_>>().join("; ").into();
        json["warnings"] = json!(self.skip().map(|skip| [&skip.detail]));
        json["observation_data"] = json!(self.response);
        trimmed(json)
    }
}

impl Report {
    /// What the official `storyboard run --json` prints for an assessment.
    pub fn to_json(&self) -> Value {
        let rank = |name: &str| TRACKS.iter().position(|(known, _)| *known == name);
        let mut tracks = self.tracks();
        tracks.sort_by_key(|(name, _)| rank(name).unwrap_or(usize::MAX));
        let (mut listed, mut others) = (Vec::new(), Vec::new());
        for (name, stories) in &tracks {
            let is_listed = rank(name).is_some() || !stories.iter().any(|story| story.official);
            let label = rank(name).map_or(*name, |rank| TRACKS[rank].1);
            if is_listed { &mut listed } else { &mut others }
                .push(self.track(name, label, stories));
        }
        let with =
            |status: &'static str| listed.iter().filter(move |track| track["status"] == status);
        let brief = |track: &Value| json!({ "track": track["track"], "status": track["status"], "label": track["label"] });
        let (counts, (advisory, moot)) = (self.counts(), self.unjudged_checks());
        let overlaid = self.steps().filter(|(_, step)| step.overlay);
        let mut json = trimmed(json!({
            "agent_url": self.agent_url, "adcp_version": self.adcp_version,
            "completeness": self.completeness(), "stopped": self.stopped, "overall_status": self.overall_status(),
            "agent_profile": trimmed(json!({
                "tools": self.tools, "raw_capabilities": self.capabilities,
                "supported_protocols": self.capabilities["supported_protocols"],
                "specialisms": self.capabilities["specialisms"],
            })),
            "summary": {
                "headline": self.stopped.clone().unwrap_or_else(|| counts.to_string()),
                "tracks_passed": with("pass").count(), "tracks_failed": with("fail").count(),
                "tracks_skipped": with("skip").count(), "tracks_partial": with("partial").count(), "tracks_silent": 0,
                "total_steps": self.steps().count(), "steps_passed": counts.passed, "steps_failed": counts.failed,
                "steps_skipped": counts.skipped, "steps_seeded": counts.seeded,
                "steps_passed_with_overlay": counts.passed_with_overlay,
                "steps_not_selected": 0, "not_selected": [], "not_selected_by_reason": {},
                "skipped_by_reason": self.skipped_by_reason(),
                "validations_advisory_failed": advisory, "validations_not_applicable": moot,
                "runner_capability_version": RUNNER_VERSION, "schemas_used": self.schemas_used(),
            },
            "tested_tracks": listed.iter().filter(|track| track["status"] != "skip").map(brief).collect::<Value>(),
            "skipped_tracks": with("skip").map(brief).collect::<Value>(),
            "failures": self.failures().map(|(story, step)| self.failure(story, step)).collect::<Value>(),
            "overlay_steps": overlaid.map(|(story, step)| json!({ "storyboard_id": story.id, "step_id": step.id })).collect::<Value>(),
            "storyboards_executed": self.executed(), "observations": [], "notices": [],
            "controller_detected": self.controller_scenarios.is_some(), "controller_scenarios": self.controller_scenarios,
            "tested_at": self.tested_at, "total_duration_ms": self.duration_ms,
        }));
        (json["tracks"], json["other_tracks"]) = (listed.into(), others.into());
        json
    }

    /// [`to_json`](Self::to_json), with the keys that the official `--file` run has for its one storyboard.
    pub fn to_file_json(&self) -> Value {
        let mut json = self.to_json();
        let (Some(story), Some(members)) = (self.storyboards.last(), json.as_object_mut()) else {
            return json;
        };
        let phases = story.phases().map(|steps| {
            let listed = steps.iter().filter(|step| is_listed(story, step));
            json!({
                "phase_id": steps[0].phase_id, "phase_title": steps[0].phase_title, "passed": holds(steps),
                "duration_ms": steps.iter().map(|step| step.duration_ms).sum::<u64>(),
                "steps": listed.map(StepResult::to_json).collect::<Value>(),
            })
        });
        let counts = story.counts();
        let own = [
            ("storyboard_id", json!(story.id)),
            ("storyboard_title", json!(story.title)),
            ("overall_passed", json!(counts.status() == Status::Passed)),
            ("passed_count", json!(counts.passed)),
            ("passed_with_overlay_count", json!(counts.passed_with_overlay)),
            ("failed_count", json!(counts.failed)),
            ("skipped_count", json!(counts.skipped)),
            ("seeded_count", json!(counts.seeded)),
            ("phases", phases.collect()),
            ("schemas_used", self.schemas_used()),
            (
                "fixture_resolutions",
                story.steps.iter().filter_map(|step| step.resolution.clone()).collect(),
            ),
        ];
        members.extend(own.map(|(key, value)| (key.to_owned(), value)));
        // Each step is listed once.
        (json["tracks"], json["other_tracks"]) = (json!([]), json!([]));
        json
    }

    /// What the official `--summary-output` writes.
    pub fn to_summary(&self) -> Value {
        let (counts, (advisory, moot)) = (self.counts(), self.unjudged_checks());
        let failures = self.failures().map(|(story, step)| {
            json!({
                "track": story.track.as_deref().unwrap_or("core"), "storyboard_id": story.id, "step_id": step.id,
                "reason": step.reason(), "reason_kind": if step.error.is_some() { "error" } else { "validation" },
            })
        });
        json!({
            "schema_version": 2, "agent_url": self.agent_url, "sdk_version": RUNNER_VERSION, "adcp_version": self.adcp_version,
            "overall_status": self.overall_status(), "completeness": self.completeness(),
            "passed": counts.passed, "failed": counts.failed, "skipped": counts.skipped, "seeded": counts.seeded,
            "passed_with_overlay": counts.passed_with_overlay,
            "validations_advisory_failed": advisory, "validations_not_applicable": moot,
            "not_selected_count": 0, "not_selected_by_reason": {}, "skipped_by_reason": self.skipped_by_reason(),
            "skip_causes": self.skip_causes(), "total_duration_ms": self.duration_ms, "tested_at": self.tested_at,
            "storyboards_executed": self.executed(), "failures": failures.collect::<Value>(),
        })
    }

    fn track(&self, name: &str, label: &str, stories: &[&StoryboardResult]) -> Value {
        let mut scenarios = Vec::new();
        for (story, steps) in
            stories.iter().flat_map(|story| story.phases().map(move |steps| (story, steps)))
        {
            let mut scenario = json!({
                "agent_url": self.agent_url, "scenario": format!("{}/{}", story.id, steps[0].phase_id),
                "overall_passed": holds(steps), "summary": format!("{}: {}", steps[0].phase_title, Counts::of(steps)),
                "total_duration_ms": steps.iter().map(|step| step.duration_ms).sum::<u64>(), "tested_at": self.tested_at,
            });
            scenario["steps"] = steps
                .iter()
                .filter(|step| is_listed(story, step))
                .map(StepResult::in_track)
                .collect();
            scenarios.push(scenario);
        }
        let counts = Counts::of(stories.iter().flat_map(|story| &story.steps));
        let is_whole = none_incomplete(stories.iter().copied());
        let status = match counts.status() {
            Status::Skipped => "skip",
            Status::Failed if counts.passed == 0 => "fail",
            Status::Passed | Status::Incomplete if is_whole => "pass",
            _ => "partial",
        };
        let mut json = json!({
            "track": name, "status": status, "label": label, "skipped_scenarios": [], "observations": [],
            "duration_ms": stories.iter().map(|story| story.duration_ms).sum::<u64>(),
        });
        json["scenarios"] = scenarios.into();
        json
    }

    fn failure(&self, story: &StoryboardResult, step: &StepResult) -> Value {
        trimmed(json!({
            "track": story.track.as_deref().unwrap_or("core"), "storyboard_id": story.id, "step_id": step.id,
            "step_title": step.title, "task": step.task, "error": step.error, "expected": step.expected,
            "adcp_error": step.response.as_ref().and_then(|answer| answer.get("adcp_error")),
            "validation": step.failed_checks().next().map(CheckResult::to_json),
            "fix_command": self.rerun_command(story, step), "file": step.place.file, "line": step.place.line,
        }))
    }

    fn executed(&self) -> Vec<&str> {
        self.storyboards.iter().map(|story| story.id.as_str()).collect()
    }

    fn skipped_by_reason(&self) -> BTreeMap<String, usize> {
        self.skips_by(SkipReason::canonical)
    }

    fn completeness(&self) -> &'static str {
        let guarded = self.steps().any(|(_, step)| step.skipped_for(&[SkipReason::LiveGuard]));
        match &self.stopped {
            None => "complete",
            Some(_) if guarded || self.tools.is_empty() => "stopped",
            Some(_) => "timed_out",
        }
    }

    fn overall_status(&self) -> &'static str {
        let counts = self.counts();
        let is_whole = none_incomplete(self.storyboards.iter());
        match counts {
            _ if self.stopped.is_some() && self.tools.is_empty() => "unreachable",
            Counts { passed: 0, failed: 1.., .. } => "failing",
            Counts { passed: 1.., failed: 0, .. } if is_whole && self.stopped.is_none() => {
                "passing"
            }
            _ => "partial",
        }
    }
}
