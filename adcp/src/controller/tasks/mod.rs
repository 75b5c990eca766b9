//! `force_task_completion`, and what storyboards need of tasks.

use serde_json::Value;

use super::fixtures::transition;
use super::{Controller, Refusal, text};
use crate::mode::Mode;
use crate::platform::{Deferred, TaskRef};
use crate::server::tasks::{Ending, KIND, Task};
use crate::server::{Call, Registry};
use crate::types::json::Node;
use crate::types::{PushNotificationConfig, Wire};

pub(super) fn install(_: &mut Registry, controller: &mut Controller) {
    controller
        .scenario("force_task_completion", |params, call| Box::pin(force_completion(params, call)));
}

/// A booking that was forced to wait is shared among the caller's test accounts, like the buy that it stands for.
pub(super) fn is_shared(call: Call<'_>, deferred: &Deferred) -> bool {
    call.scope().pool.is_some() && deferred.job.is_none() && call.tool.name == "create_media_buy"
}

/// The 3.2 storyboards leave `operation_id` out of legacy registrations, at addresses that mock mode never contacts.
pub(super) fn waives_operation_id(call: Call<'_>, webhook: &PushNotificationConfig) -> bool {
    call.mode() == Mode::Mock
        && webhook.authentication.is_some()
        && !call.engine.outbox.destinations().contacts(call.mode(), &webhook.url)
}

async fn force_completion(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "task_id")?;
    let result = params.get("result");
    let result = result
        .ok_or_else(|| Refusal::invalid_params("`params.result` must be the task's result"))?;
    let result = result.to_value();
    let task: Task =
        call.of_caller(KIND).get(id).await?.ok_or_else(|| Refusal::not_found("task"))?;
    let previous = task.status.as_str();
    if let Some(ended) = &task.result {
        if result.as_object().into_iter().flatten().any(|(name, value)| ended[name] != *value) {
            return Err(Refusal::invalid_transition(previous, "completed"));
        }
    } else {
        let tool = crate::types::tool(&task.call.tool).ok_or_else(|| Refusal::not_found("tool"))?;
        let output = Call { tool, ..call }.read_output(&result.to_vec())?;
        // The result is kept as it was given, with its own `context`.
        let ending = Ending::Response { output, context: result.get("context").cloned() };
        let reference = TaskRef { scope: call.scope().of_caller(), id: id.to_owned() };
        call.engine.end_task(&reference, ending).await?;
    }
    Ok(transition(previous, "completed"))
}
