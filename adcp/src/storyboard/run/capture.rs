//! `context_outputs`: keeps values of an answer for later steps.

use std::time::Duration;

use serde_json::{Value, json};

use super::agent::{Seen, open_status};
use super::{Turn, conventions};
use crate::storyboard::format::line_of;
use crate::storyboard::report::Outcome;
use crate::storyboard::value::Path;

const AT_COMPLETION: &str = "task_completion.";
const TIMEOUT: Duration = Duration::from_secs(30);

impl Turn<'_> {
    /// A step that has failed leaves nothing.
    pub(super) async fn capture(&mut self, tool: &str, seen: &Seen) {
        let outputs = &self.step.spec.context_outputs;
        let waits = outputs.iter().any(|output| {
            output.value.path.as_ref().is_some_and(|path| path.starts_with(AT_COMPLETION))
        });
        let is_open = open_status(&seen.data).is_some();
        let completed = match seen.data["task_id"].as_str().filter(|_| waits && is_open) {
            Some(task) => Some(self.completion(task).await),
            None => None,
        };
        let mut captured = Vec::new();
        for output in outputs {
            let key = &output.value.key;
            let Some(path) = &output.value.path else {
                captured.push((key.clone(), self.context.alias(key).into()));
                continue;
            };
            let inner = path.strip_prefix(AT_COMPLETION);
            let from = completed
                .as_ref()
                .filter(|_| inner.is_some() || self.is_official())
                .map_or(Ok(&seen.data), Result::as_ref);
            let path = Path(inner.unwrap_or(path));
            match from.map(|from| {
                path.value_or_length(from).filter(|value| !value.is_null() && *value != "")
            }) {
                Ok(Some(value)) => captured.push((key.clone(), value)),
                // What went wrong with the call says more than each value that it lacks.
                _ if self.result.error.is_some() => {}
                missing => {
                    let actual = missing.err().map_or(Value::Null, |why| why.as_str().into());
                    let outcome = Outcome::Failed { expected: path.0.into(), actual };
                    let description = format!("The answer has a value to keep as `{key}`");
                    self.note(
                        "capture_path_not_resolvable",
                        &description,
                        line_of(output),
                        outcome,
                    )
                    .pointer = Some(path.pointer());
                }
            }
        }
        if self.has_failed() {
            return;
        }
        let mut implied = conventions::implied(tool, &seen.data);
        if self.home_account().is_some() {
            implied.retain(|(key, _)| key != "account");
        }
        let is_official = self.is_official();
        if is_official { &mut self.context.values } else { &mut self.context.run.implied }
            .extend(implied);
        self.context.values.extend(captured);
    }

    /// Polls a task until it ends, and returns its result.
    async fn completion(&self, task: &str) -> Result<Value, String> {
        let tool = ["get_task_status", "tasks_get", "tasks/get"]
            .into_iter()
            .find(|tool| self.agent.has(tool));
        let mut request = json!({ "task_id": task, "include_result": true });
        if let Some(account) = self
            .result
            .request
            .as_ref()
            .and_then(|sent| sent.get("account"))
            .filter(|_| !self.step.story.has_earlier_reading())
        {
            request["account"] = account.clone();
        }
        let poll = async {
            let mut pause = Duration::from_millis(50);
            loop {
                let seen = self.agent.ask(tool.unwrap_or("tasks_get"), request.clone()).await;
                let mut seen = seen.map_err(|error| error.to_string())?;
                match seen.data["status"].as_str() {
                    Some("completed") => return Ok(seen.data["result"].take()),
                    Some("submitted" | "working") => tokio::time::sleep(pause).await,
                    _ => return Err(format!("the task did not complete: {}", seen.complaint())),
                }
                pause = (pause * 2).min(Duration::from_millis(1500));
            }
        };
        tokio::time::timeout(TIMEOUT, poll)
            .await
            .unwrap_or_else(|_| Err(format!("the task did not end within {TIMEOUT:?}")))
    }
}
