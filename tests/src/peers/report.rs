//! The official runner's report as one verdict a step.
//!
//! Its own totals are of no use as a gate: they count seeding, and some skips, as passes.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

/// What became of a step.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It ran and its checks held.
    Passed,
    /// It ran and failed.
    Failed,
    /// It did not run, for this reason.
    Skipped(String),
    /// The runner added it to seed a fixture, and that worked.
    Seeded,
}

/// One step of a run.
#[derive(Clone, Debug)]
pub struct Step {
    /// The storyboard's id.
    pub storyboard: String,
    /// The phase's id.
    pub phase: String,
    /// The step's id, or the title of a step that the runner added.
    pub id: String,
    /// What became of it.
    pub verdict: Verdict,
    /// The runner's account of a failure or skip.
    pub detail: String,
}

/// The result of a run. `Display` gives the failures and the totals.
#[derive(Clone, Debug)]
pub struct Report {
    /// Every step, in the report's order.
    pub steps: Vec<Step>,
    /// The report as the runner wrote it.
    pub raw: Value,
}

impl Report {
    /// The verdict of a step, if the run had it.
    pub fn verdict(&self, storyboard: &str, step: &str) -> Option<&Verdict> {
        let found = self.steps.iter().find(|own| own.storyboard == storyboard && own.id == step);
        found.map(|step| &step.verdict)
    }

    /// The steps that passed, without seeding.
    pub fn passed(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.verdict == Verdict::Passed)
    }

    /// The steps that failed.
    pub fn failed(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.verdict == Verdict::Failed)
    }

    /// The steps that were skipped.
    pub fn skipped(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| matches!(step.verdict, Verdict::Skipped(_)))
    }

    /// The seeding steps that worked.
    pub fn seeded(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.verdict == Verdict::Seeded)
    }

    /// Reads the report of a run of some of the storyboards in these files.
    pub(super) fn read(raw: Value, storyboards: &[PathBuf]) -> Report {
        let mut steps = Vec::new();
        for phase in list(&raw["phases"]) {
            let place = (text(&raw["storyboard_id"]), text(&phase["phase_id"]));
            steps.extend(
                list(&phase["steps"]).map(|step| read_step(place, text(&step["step_id"]), step)),
            );
        }
        let mut outlines = Outlines::new(storyboards);
        for phase in list(&raw["tracks"]).flat_map(|track| list(&track["scenarios"])) {
            let scenario = text(&phase["scenario"]);
            let place = scenario.rsplit_once('/').unwrap_or((scenario, ""));
            let mut unmatched = outlines.steps(place);
            for step in list(&phase["steps"]) {
                let title = text(&step["step"]);
                let found = unmatched.iter().position(|own| own.title == title);
                let id = found.map_or_else(|| title.to_owned(), |at| unmatched.remove(at).id);
                steps.push(read_step(place, &id, step));
            }
        }
        // A storyboard that is in no track shows only among the failures.
        for failure in list(&raw["failures"]) {
            let (storyboard, id) = (text(&failure["storyboard_id"]), text(&failure["step_id"]));
            let listed = steps.iter().any(|step| {
                (step.storyboard == storyboard && step.verdict == Verdict::Failed)
                    && (step.id == id || step.id == text(&failure["step_title"]))
            });
            if !listed {
                steps.push(read_step((storyboard, ""), id, failure));
            }
        }
        Report { steps, raw }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in self.failed() {
            writeln!(f, "FAIL {} {}: {:.400}", step.storyboard, step.id, step.detail)?;
        }
        let (passed, failed) = (self.passed().count(), self.failed().count());
        let (skipped, seeded) = (self.skipped().count(), self.seeded().count());
        write!(f, "{passed} passed, {failed} failed, {skipped} skipped, {seeded} seeded")
    }
}

fn read_step((storyboard, phase): (&str, &str), id: &str, step: &Value) -> Step {
    let verdict = if step["skipped"] == true {
        Verdict::Skipped(text(&step["skip_reason"]).into())
    } else if step["passed"] != true {
        Verdict::Failed
    } else if phase.starts_with("__") {
        Verdict::Seeded
    } else {
        Verdict::Passed
    };
    let checks = list(&step["validations"]).filter(|check| check["passed"] == false);
    let detail: Vec<&str> =
        [&step["error"], &step["skip"]["detail"], &step["validation"]["description"]]
            .into_iter()
            .chain(list(&step["warnings"]))
            .chain(checks.map(|check| &check["error"]))
            .filter_map(Value::as_str)
            .chain(text(&step["details"]).split("; ").filter(|check| check.starts_with('✗')))
            .collect();
    let (storyboard, phase, id) = (storyboard.into(), phase.into(), id.into());
    Step { storyboard, phase, id, verdict, detail: detail.join("; ") }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A part of a storyboard: the whole, a phase or a step.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Outline {
    id: String,
    title: String,
    phases: Vec<Outline>,
    steps: Vec<Outline>,
}

/// A full run's report names steps by title alone, so their ids come from the storyboards.
struct Outlines {
    sources: HashMap<String, String>,
    parsed: HashMap<String, Outline>,
}

impl Outlines {
    fn new(files: &[PathBuf]) -> Outlines {
        let sources = files.iter().filter_map(|file| {
            let source = std::fs::read_to_string(file).expect("a storyboard's file");
            let id = source.lines().find_map(|line| line.strip_prefix("id:"))?;
            Some((id.trim().trim_matches(['"', '\'']).to_owned(), source))
        });
        Outlines { sources: sources.collect(), parsed: HashMap::new() }
    }

    fn steps(&mut self, (storyboard, phase): (&str, &str)) -> Vec<Outline> {
        let outline = self.parsed.entry(storyboard.into()).or_insert_with(|| {
            self.sources.get(storyboard).map_or_else(Outline::default, |source| {
                serde_saphyr::from_str(source)
                    .unwrap_or_else(|error| panic!("{storyboard}: {error}"))
            })
        });
        let phase = outline.phases.iter().find(|own| own.id == phase);
        phase.map(|phase| phase.steps.clone()).unwrap_or_default()
    }
}
