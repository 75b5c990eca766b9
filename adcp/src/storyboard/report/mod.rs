//! Results as plain data. The views of them are in the files beside this one.

mod causes;
mod digests;
mod html;
mod junit;
mod official;
pub(crate) mod redact;
mod skip;
pub(crate) mod terminal;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::causes::Cause;
pub use self::skip::{Skip, SkipReason};

/// The version that this runner declares, and that `expires_after_version` is compared with.
pub(crate) const RUNNER_VERSION: &str = env!("CARGO_PKG_VERSION");

/// The results of a run. `Display` gives the terminal view.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The agent's address, without its query.
    pub agent_url: String,
    /// The transport that reached it: `mcp` or `a2a`.
    #[serde(default)]
    pub transport: String,
    /// The version of the storyboards.
    pub adcp_version: String,
    /// The tools that the agent lists.
    pub tools: Vec<String>,
    /// Its answer to `get_adcp_capabilities`, or `null`.
    pub capabilities: Value,
    /// The scenarios of its test controller, if it has one.
    pub controller_scenarios: Option<Vec<String>>,
    /// The storyboards, in the order they ran.
    pub storyboards: Vec<StoryboardResult>,
    /// Why the run ended before its last step, if it did.
    pub stopped: Option<String>,
    /// The flags that each command to rerun a step is given.
    pub rerun_flags: Vec<String>,
    /// When the run began, in RFC 3339.
    pub tested_at: String,
    /// How long it took.
    pub duration_ms: u64,
}

/// The results of one storyboard.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct StoryboardResult {
    /// Its id.
    pub id: String,
    /// Its title.
    pub title: String,
    /// The track that it belongs to.
    pub track: Option<String>,
    /// Whether it had the [official reading](super::Reading::Official).
    pub official: bool,
    /// Its steps. A storyboard that does not apply to the agent has one, which says why.
    pub steps: Vec<StepResult>,
    /// How long it took.
    pub duration_ms: u64,
}

/// The result of one step. Secrets in it are redacted.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[non_exhaustive]
pub struct StepResult {
    /// The step's id.
    pub id: String,
    /// Its title.
    pub title: String,
    /// The id of its phase.
    pub phase_id: String,
    /// The title of its phase.
    pub phase_title: String,
    /// Whether its phase is optional.
    pub optional: bool,
    /// The tool that it called, or the task that the runner performed.
    pub task: String,
    /// What became of it.
    pub verdict: Verdict,
    /// Why it failed, where no check says so.
    pub error: Option<String>,
    /// What its author expects of the agent, if it failed.
    pub expected: Option<String>,
    /// Its checks, and those that the runner adds.
    pub checks: Vec<CheckResult>,
    /// What was sent.
    pub request: Option<Value>,
    /// What came back.
    pub response: Option<Value>,
    /// Where in the transport's message the response was found.
    #[serde(default)]
    pub extraction: Extraction,
    /// Whether the agent marked its answer with `ext.adcp_overlay`: test state had a part in it.
    pub overlay: bool,
    /// How the agent's product or price was found for a fixture, as an entry of the official `fixture_resolutions`.
    pub resolution: Option<Value>,
    /// The context values that a rerun needs, if it failed.
    pub needs: Map<String, Value>,
    /// Where it is written.
    pub place: Place,
    /// How long it took.
    pub duration_ms: u64,
}

/// Where in the transport's message a step's response was found.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Extraction {
    /// In MCP's `structuredContent`, or in a data part of A2A.
    StructuredContent,
    /// In a text item of MCP.
    TextFallback,
    /// The call was refused.
    Error,
    /// No tool answered.
    #[default]
    None,
}

/// What became of a step.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It ran, and its checks held.
    Passed,
    /// It ran, and something did not hold.
    #[default]
    Failed,
    /// It proved nothing.
    Skipped(Skip),
    /// It put a fixture in place. That is no test of the agent.
    Seeded,
}

/// The result of one check.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// Its kind, such as `field_value`.
    pub check: String,
    /// The id that its author gave it.
    pub id: Option<String>,
    /// What it is for.
    pub description: String,
    /// Whether a failure is only advice, which does not fail the step.
    pub advisory: bool,
    /// Whether it was written as advice, and its `expires_after_version` has made it required.
    #[serde(default)]
    pub promoted: bool,
    /// Whether it is advice whose `expires_after_version` has not yet come.
    #[serde(default)]
    pub awaits_promotion: bool,
    /// The member that it looks at, as a JSON pointer.
    pub pointer: Option<String>,
    /// Whether the response lacks that member, which an `actual` of `null` does not tell.
    #[serde(default)]
    pub is_absent: bool,
    /// The id of the schema that it holds the answer to, such as `/schemas/3.1.18/core/error.json`.
    pub schema: Option<String>,
    /// What it found.
    pub outcome: Outcome,
    /// Where it is written, if it failed.
    pub place: Option<Place>,
}

/// What a check found.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It holds.
    Passed,
    /// It does not hold.
    Failed {
        /// What would have passed.
        expected: Value,
        /// What there was; `null` for nothing.
        actual: Value,
    },
    /// It could not be judged, for this reason. That is not a pass.
    NotApplicable(String),
}

/// A line of a storyboard.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// The file.
    pub file: String,
    /// The line's number, from 1.
    pub line: usize,
    /// The line's text.
    pub text: String,
}

/// How many steps had each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// Steps that passed.
    pub passed: usize,
    /// Those of the passed steps whose answer the agent's overlay had a part in.
    pub passed_with_overlay: usize,
    /// Steps that failed.
    pub failed: usize,
    /// Steps that were skipped.
    pub skipped: usize,
    /// Fixtures that were seeded.
    pub seeded: usize,
    /// The skipped steps that leave something unproven: all but the branches not taken.
    pub unproven: usize,
}

/// What a set of steps comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Every step that applies passed.
    Passed,
    /// A step failed.
    Failed,
    /// None failed, but some were skipped.
    Incomplete,
    /// None ran.
    Skipped,
}

impl Counts {
    fn of<'a>(steps: impl IntoIterator<Item = &'a StepResult>) -> Counts {
        let mut counts = Counts::default();
        for step in steps {
            *match step.verdict {
                Verdict::Passed => &mut counts.passed,
                Verdict::Failed => &mut counts.failed,
                Verdict::Skipped(_) => &mut counts.skipped,
                Verdict::Seeded => &mut counts.seeded,
            } += 1;
            counts.passed_with_overlay += usize::from(step.passed_with_overlay());
            counts.unproven += usize::from(step.is_unproven());
        }
        counts
    }

    /// What these steps come to.
    pub fn status(&self) -> Status {
        match self {
            Counts { failed: 1.., .. } => Status::Failed,
            Counts { passed: 0, .. } => Status::Skipped,
            Counts { unproven: 1.., .. } => Status::Incomplete,
            _ => Status::Passed,
        }
    }
}

impl Report {
    /// The report of a run that could not begin.
    pub fn not_run(client: &crate::client::Client, error: &crate::Error) -> Report {
        Report { stopped: Some(cause(error)), ..Report::begin(client) }
    }

    pub(crate) fn begin(client: &crate::client::Client) -> Report {
        Report {
            agent_url: client.url()[..url::Position::AfterPath].to_owned(),
            tested_at: format!("{:.3}", jiff::Timestamp::now()),
            ..Report::default()
        }
    }

    /// Every step, with its storyboard.
    pub fn steps(&self) -> impl Iterator<Item = (&StoryboardResult, &StepResult)> {
        self.storyboards.iter().flat_map(|story| story.steps.iter().map(move |step| (story, step)))
    }

    /// Every step that failed, with its storyboard.
    pub(crate) fn failures(&self) -> impl Iterator<Item = (&StoryboardResult, &StepResult)> {
        self.steps().filter(|(_, step)| step.verdict == Verdict::Failed)
    }

    /// How many steps were skipped, by the name of the reason that `group` counts each under.
    fn skips_by(&self, group: fn(SkipReason) -> SkipReason) -> BTreeMap<String, usize> {
        let mut reasons = BTreeMap::new();
        for skip in self.steps().filter_map(|(_, step)| step.skip()) {
            *reasons.entry(group(skip.reason).to_string()).or_default() += 1;
        }
        reasons
    }

    /// The result of a step, by its storyboard's id and its own.
    pub fn step(&self, storyboard: &str, step: &str) -> Option<&StepResult> {
        self.steps()
            .find(|(story, own)| story.id == storyboard && own.id == step)
            .map(|(_, own)| own)
    }

    /// How many steps had each verdict.
    pub fn counts(&self) -> Counts {
        Counts::of(self.steps().map(|(_, step)| step))
    }

    /// The storyboards by track, in the order that each track first ran. Those with none are in `other`.
    pub fn tracks(&self) -> Vec<(&str, Vec<&StoryboardResult>)> {
        let mut tracks: Vec<(&str, Vec<_>)> = Vec::new();
        for story in &self.storyboards {
            let track = story.track.as_deref().unwrap_or("other");
            match tracks.iter_mut().find(|(name, _)| *name == track) {
                Some((_, stories)) => stories.push(story),
                None => tracks.push((track, vec![story])),
            }
        }
        tracks
    }

    /// Passes only if the run finished, steps passed, none failed and none was left unproven.
    ///
    /// # Panics
    /// Otherwise, with the failures and skips.
    #[track_caller]
    pub fn assert_passed(&self) {
        let passed = self.stopped.is_none() && self.counts().status() == Status::Passed;
        assert!(passed, "the storyboards did not pass\n{self:#}");
    }

    /// Like [`assert_passed`](Self::assert_passed), but allows skipped steps, which every full
    /// assessment has.
    ///
    /// # Panics
    /// If a step failed, none passed, or the run did not finish.
    #[track_caller]
    pub fn assert_no_failures(&self) {
        let Counts { passed, failed, .. } = self.counts();
        assert!(
            self.stopped.is_none() && passed > 0 && failed == 0,
            "the storyboards did not pass\n{self}"
        );
    }
}

impl StoryboardResult {
    /// How many of its steps had each verdict.
    pub fn counts(&self) -> Counts {
        Counts::of(&self.steps)
    }

    fn phases(&self) -> impl Iterator<Item = &[StepResult]> {
        self.steps.chunk_by(|a, b| a.phase_id == b.phase_id)
    }
}

impl StepResult {
    /// Why it was skipped, if it was.
    pub fn skip(&self) -> Option<&Skip> {
        match &self.verdict {
            Verdict::Skipped(skip) => Some(skip),
            _ => None,
        }
    }

    /// The checks that fail it.
    pub fn failed_checks(&self) -> impl Iterator<Item = &CheckResult> {
        self.checks
            .iter()
            .filter(|check| !check.advisory && matches!(check.outcome, Outcome::Failed { .. }))
    }

    pub(crate) fn skipped_for(&self, reasons: &[SkipReason]) -> bool {
        self.skip().is_some_and(|skip| reasons.contains(&skip.reason))
    }

    fn passed_with_overlay(&self) -> bool {
        self.overlay && self.verdict == Verdict::Passed
    }

    fn is_unproven(&self) -> bool {
        use SkipReason::{PeerBranchTaken, PeerSubstituted, PhaseSkipped};
        self.skip().is_some()
            && !self.skipped_for(&[PeerBranchTaken, PeerSubstituted, PhaseSkipped])
    }

    /// One line on why it failed.
    pub(crate) fn reason(&self) -> String {
        let check = self.failed_checks().next().map(|check| match &check.pointer {
            Some(pointer) => format!("{} at {pointer}", check.label()),
            None => check.label().to_owned(),
        });
        self.error.clone().or(check).unwrap_or_default()
    }
}

impl CheckResult {
    /// The result of a required check that has no id, member, schema or place.
    pub(crate) fn new(check: &str, description: &str, outcome: Outcome) -> CheckResult {
        CheckResult {
            check: check.to_owned(),
            id: None,
            description: description.to_owned(),
            advisory: false,
            promoted: false,
            awaits_promotion: false,
            pointer: None,
            is_absent: false,
            schema: None,
            outcome,
            place: None,
        }
    }

    fn label(&self) -> &str {
        if self.description.is_empty() { &self.check } else { self.description.trim() }
    }
}

impl Verdict {
    fn name(&self) -> &'static str {
        match self {
            Verdict::Passed => "passed",
            Verdict::Failed => "failed",
            Verdict::Skipped(_) => "skipped",
            Verdict::Seeded => "seeded",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Status::Passed => "passed",
            Status::Failed => "failed",
            Status::Incomplete => "incomplete",
            Status::Skipped => "skipped",
        })
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { passed, failed, skipped, seeded, .. } = self;
        write!(f, "{passed} passed, {failed} failed, {skipped} skipped, {seeded} seeded")?;
        match self.passed_with_overlay {
            0 => Ok(()),
            helped => write!(f, " ({helped} passed with the overlay)"),
        }
    }
}

/// What went wrong, without the wording that is meant for an agent's callers.
pub(crate) fn cause(error: &crate::Error) -> String {
    error.cause_text().map_or_else(|| error.to_string(), str::to_owned)
}
