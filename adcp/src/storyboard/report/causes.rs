//! Groups a run's failed steps by what went wrong.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{CheckResult, Outcome, Report, StepResult, StoryboardResult};

/// One thing that went wrong, with each step that it failed first.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cause<'a> {
    /// What went wrong.
    pub summary: String,
    /// Where in the response, with `*` for each index.
    pub pointer: Option<String>,
    /// The steps, in the order that they ran.
    pub steps: Vec<(&'a StoryboardResult, &'a StepResult)>,
}

fn without_indexes(pointer: &str) -> String {
    let is_index = |part: &str| !part.is_empty() && part.bytes().all(|own| own.is_ascii_digit());
    Vec::from_iter(pointer.split('/').map(|part| if is_index(part) { "*" } else { part })).join("/")
}

/// A message without its ids, figures and quoted values, which differ from step to step.
fn gist(message: &str) -> String {
    let varies = |word: &str| word.contains(|own: char| own.is_ascii_digit()) && word.len() > 8;
    let words = message.split_whitespace().take(30).map(|own| if varies(own) { "…" } else { own });
    Vec::from_iter(words).join(" ")
}

type Fault = (String, Option<String>);

fn of_check(step: &StepResult, check: &CheckResult, actual: &Value) -> Vec<Fault> {
    let task = &step.task;
    let of_issue = |issue: &Value| {
        let (pointer, why) = (issue["instance_path"].as_str()?, issue["message"].as_str()?);
        Some((format!("`{task}` breaks its schema: {why}"), Some(without_indexes(pointer))))
    };
    let mut faults = Vec::from_iter(actual.as_array().into_iter().flatten().filter_map(of_issue));
    if faults.is_empty() {
        let pointer = check.pointer.as_deref().map(without_indexes);
        faults.push((format!("`{task}` fails the check {}", check.check), pointer));
    }
    faults
}

/// What is wrong with a failed step. There is at least one thing.
fn of_step(step: &StepResult) -> Vec<Fault> {
    // A refusal fails the step's checks too.
    if let Some(why) = &step.error {
        return vec![(format!("`{}`: {}", step.task, gist(why)), None)];
    }
    let failed =
        step.checks.iter().filter(|own| !own.advisory).flat_map(|own| match &own.outcome {
            Outcome::Failed { actual, .. } => of_check(step, own, actual),
            _ => Vec::new(),
        });
    let faults = Vec::from_iter(failed);
    if faults.is_empty() { vec![(format!("`{}` failed", step.task), None)] } else { faults }
}

impl Cause<'_> {
    /// The other faults of its steps, which the first step does not have.
    pub(super) fn besides(&self) -> Vec<String> {
        let mut faults = self.steps.iter().map(|(_, step)| of_step(step));
        let mut seen = IndexSet::<_>::from_iter(faults.next().into_iter().flatten());
        let shown = seen.len();
        seen.extend(faults.flatten());
        let line = |(why, at): Fault| at.map_or(why.clone(), |at| format!("{why}, at {at}"));
        seen.into_iter().skip(shown).map(line).collect()
    }
}

impl Report {
    /// The causes of its failed steps. The one with the most steps is first.
    pub fn causes(&self) -> Vec<Cause<'_>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (story, step) in self.failures() {
            groups.entry(of_step(step).swap_remove(0)).or_default().push((story, step));
        }
        let cause = |((summary, pointer), steps)| Cause { summary, pointer, steps };
        let mut causes = Vec::from_iter(groups.into_iter().map(cause));
        causes.sort_by_key(|own| std::cmp::Reverse(own.steps.len()));
        causes
    }
}
