//! The parts of the JSON views that gather one thing from all the steps.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{Report, SkipReason};

/// How many of its phases a cause of skips names.
const AFFECTED: usize = 5;

impl Report {
    /// The schemas that answers were checked against, in the order of first use.
    pub(super) fn schemas_used(&self) -> Value {
        let mut seen = HashSet::new();
        let checks = self.steps().flat_map(|(_, step)| &step.checks);
        let ids = checks.filter_map(|check| check.schema.as_deref()).filter(|id| seen.insert(*id));
        ids.map(|id| json!({ "schema_id": id, "schema_url": schema_url(id) })).collect()
    }

    /// The causes of skips that the agent's author or the run's can remove, the most common first.
    pub(super) fn skip_causes(&self) -> Value {
        use SkipReason::*;
        let mut causes = IndexMap::<String, (usize, &str, IndexSet<String>)>::new();
        for (story, step) in self.steps() {
            let Some(reason) = step.skip().map(|skip| skip.reason) else { continue };
            let detail = match reason.canonical() {
                MissingTool => "the agent does not list the tool",
                MissingTestController => "the agent has no test controller",
                PrerequisiteFailed => "an earlier step did not pass",
                UnsatisfiedContract => "the runner was not set up for the step",
                NoPhases => "the storyboard has no steps",
                RequirementUnmet => "the run lacks something that the storyboard needs",
                _ => continue,
            };
            let names_tool =
                reason == MissingTool && !step.task.is_empty() && !self.tools.contains(&step.task);
            let cause =
                if names_tool { format!("{reason}: {}", step.task) } else { reason.to_string() };
            let (count, _, affected) = causes.entry(cause).or_insert((0, detail, IndexSet::new()));
            *count += 1;
            if affected.len() < AFFECTED {
                affected.insert(format!("{}/{}", story.id, step.phase_id));
            }
        }
        causes.sort_by_key(|_, (count, ..)| std::cmp::Reverse(*count));
        let rows = causes.into_iter().map(|(cause, (count, detail, affected))| {
            json!({ "cause": cause, "count": count, "detail": detail, "affected": Vec::from_iter(affected) })
        });
        rows.collect()
    }
}

pub(super) fn schema_url(id: &str) -> String {
    format!("https://adcontextprotocol.org{id}")
}
