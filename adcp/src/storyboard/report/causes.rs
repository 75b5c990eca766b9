//! Groups a run's failed steps by what went wrong.

use indexmap::IndexMap;
use serde_json::Value;

use super::{CheckResult, Outcome, Report, StepResult, StoryboardResult, Verdict};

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

fn of_check(step: &StepResult, check: &CheckResult, actual: &Value) -> (String, Option<String>) {
    let task = &step.task;
    match (actual[0]["instance_path"].as_str(), actual[0]["message"].as_str()) {
        (Some(pointer), Some(why)) => {
            (format!("`{task}` breaks its schema: {why}"), Some(without_indexes(pointer)))
        }
        _ => (
            format!("`{task}` fails the check {}", check.check),
            check.pointer.as_deref().map(without_indexes),
        ),
    }
}

fn of_step(step: &StepResult) -> (String, Option<String>) {
    let failed =
        step.checks.iter().filter(|own| !own.advisory).find_map(|own| match &own.outcome {
            Outcome::Failed { actual, .. } => Some(of_check(step, own, actual)),
            _ => None,
        });
    // A refusal fails the step's checks too.
    let refusal =
        step.error.as_deref().map(|why| (format!("`{}`: {}", step.task, gist(why)), None));
    refusal.or(failed).unwrap_or_else(|| (format!("`{}` failed", step.task), None))
}

impl Report {
    /// The causes of its failed steps. The one with the most steps is first.
    pub fn causes(&self) -> Vec<Cause<'_>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (story, step) in self.steps().filter(|(_, step)| step.verdict == Verdict::Failed) {
            groups.entry(of_step(step)).or_default().push((story, step));
        }
        let cause = |((summary, pointer), steps)| Cause { summary, pointer, steps };
        let mut causes = Vec::from_iter(groups.into_iter().map(cause));
        causes.sort_by_key(|own| std::cmp::Reverse(own.steps.len()));
        causes
    }
}
