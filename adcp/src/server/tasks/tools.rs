//! What buyers see of their tasks: `get_task_status`, `list_tasks`, and the controller's way to end one.

use serde_json::{Value, json};

use super::record::{KIND, Task, stamp};
use super::{Ending, PUSH, list::list};
use crate::Result;
use crate::controller::{Refusal, text};
use crate::mode::Mode;
use crate::platform::{TaskRef, scope_of};
use crate::server::Call;
use crate::server::{Flow, Registry};
use crate::store::{Key, decode};
use crate::types::json::Node;
use crate::types::tools::{GetTaskStatus, ListTasks};
use crate::types::{TaskStatus, Wire};

pub(in crate::server) fn install(registry: &mut Registry) {
    registry.supply::<GetTaskStatus>(|_, call| {
        Box::pin(async move { Ok(Flow::Done(Wire::from_value(&status(call).await?)?)) })
    });
    registry.supply::<ListTasks>(|_, call| {
        Box::pin(async move { Ok(Flow::Done(Wire::from_value(&list(call).await?)?)) })
    });
    registry
        .scenario("force_task_completion", |params, call| Box::pin(force_completion(params, call)));
}

/// The members that a poll and a listing share.
pub(super) fn summary(id: &str, task: &Task, request: &Value) -> Value {
    let mut summary = json!({
        "task_id": id,
        "task_type": task.call.tool,
        "status": task.status.as_str(),
        "created_at": stamp(task.created),
        "updated_at": stamp(task.updated),
        "has_webhook": request.get(PUSH).is_some(),
    });
    if task.result.is_some() {
        summary["completed_at"] = json!(stamp(task.updated));
    }
    summary
}

async fn status(call: Call<'_>) -> Result<Value> {
    let (scope, id) =
        (call.scope(), call.input.get("task_id").and_then(Node::as_str).unwrap_or_default());
    let keys =
        Mode::ALL.map(|mode| Key::new(KIND, scope_of(&[scope.caller.name(), mode.as_str()]), id));
    let tasks = call
        .engine
        .store
        .get_many(&keys)
        .await?
        .iter()
        .flatten()
        .map(decode)
        .collect::<Result<Vec<Task>>>()?;
    // Once an account has changed mode, a task from before shows how it stopped but never what it made.
    let stopped = |task: &&Task| {
        task.account == scope.account.id
            && (task.result.is_none() || task.status == TaskStatus::Failed)
    };
    let task =
        tasks.iter().find(|task| task.mode == call.mode()).or_else(|| tasks.iter().find(stopped));
    let task = task.ok_or_else(TaskRef::not_found)?;

    let wants = |member| call.input.get(member).and_then(Node::as_bool) == Some(true);
    let request = task.redacted_request();
    let mut answer = summary(id, task, &request);
    answer["protocol"] = task.protocol().into();
    if let Some(message) = &task.message {
        answer["message"] = message.as_str().into();
    }
    if let Some(percentage) = task.percentage {
        answer["progress"] = json!({ "percentage": percentage });
    }
    if let Some(result) = &task.result {
        if task.status == TaskStatus::Failed {
            answer["error"] = result["adcp_error"].clone();
        }
        if wants("include_result") {
            answer["result"] = result.clone();
        }
    }
    if wants("include_history") && task.mode == call.mode() {
        let asked = json!({ "timestamp": stamp(task.created), "type": "request", "data": request });
        let answered = task.result.as_ref().map(|result| json!({ "timestamp": stamp(task.updated), "type": "response", "data": result }));
        answer["history"] = [asked].into_iter().chain(answered).collect();
    }
    Ok(answer)
}

async fn force_completion(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "task_id")?;
    let result = params
        .get("result")
        .ok_or_else(|| Refusal::invalid_params("`params.result` must be the task's result"))?
        .to_value();
    let task: Task =
        call.of_caller(KIND).get(id).await?.ok_or_else(|| Refusal::not_found("task"))?;
    let previous = task.status.as_str();
    match &task.result {
        None => {
            call.engine
                .end_task(
                    &TaskRef { scope: call.scope().of_caller(), id: id.to_owned() },
                    Ending::Json(result),
                )
                .await?
        }
        Some(ended)
            if result
                .as_object()
                .into_iter()
                .flatten()
                .all(|(name, value)| ended[name] == *value) => {}
        Some(_) => return Err(Refusal::invalid_transition(previous, "completed")),
    }
    Ok(json!({ "previous_state": previous, "current_state": "completed" }))
}
