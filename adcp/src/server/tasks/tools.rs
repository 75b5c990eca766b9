//! What buyers see of their tasks: `get_task_status`, `list_tasks`, and the controller's way to end one.

use serde_json::{Value, json};

use super::record::{KIND, Task, stamp};
use super::{Ending, PUSH};
use crate::mode::Mode;
use crate::platform::{TaskRef, scope_of};
use crate::server::Call;
use crate::server::controller::{Refusal, text};
use crate::server::rules::{Flow, Rules};
use crate::store::{Key, decode};
use crate::types::json::Node;
use crate::types::tools::{GetTaskStatus, ListTasks};
use crate::types::{TaskStatus, Wire};
use crate::{Error, Result};

pub(in crate::server) fn install(rules: &mut Rules) {
    rules.supply::<GetTaskStatus>(|_, call| {
        Box::pin(async move { Ok(Flow::Done(Wire::from_value(&status(call).await?)?)) })
    });
    rules.supply::<ListTasks>(|_, call| {
        Box::pin(async move { Ok(Flow::Done(Wire::from_value(&list(call).await?)?)) })
    });
    rules
        .scenario("force_task_completion", |params, call| Box::pin(force_completion(params, call)));
}

/// The members that a poll and a listing share.
fn summary(id: &str, task: &Task, request: &Value) -> Value {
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
    let stopped =
        |task: &&Task| task.account == scope.account.id && task.status != TaskStatus::Completed;
    let task =
        tasks.iter().find(|task| task.mode == call.mode()).or_else(|| tasks.iter().find(stopped));
    let task = task.ok_or_else(TaskRef::not_found)?;

    let wants = |member| call.input.get(member).and_then(Node::as_bool) == Some(true);
    let mut request = task.request();
    let mut answer = summary(id, task, &request);
    answer["protocol"] = task.protocol().into();
    if let Some(message) = &task.message {
        answer["message"] = message.as_str().into();
    }
    if let Some(percentage) = task.percentage {
        answer["progress"] = json!({ "percentage": percentage });
    }
    match &task.result {
        Some(failure) if task.status == TaskStatus::Failed => {
            answer["error"] = failure["adcp_error"].clone()
        }
        Some(result) if wants("include_result") => answer["result"] = result.clone(),
        _ => {}
    }
    if wants("include_history") && task.mode == call.mode() {
        redact(&mut request);
        let asked = json!({ "timestamp": stamp(task.created), "type": "request", "data": request });
        let answered = task.result.as_ref().map(|result| json!({ "timestamp": stamp(task.updated), "type": "response", "data": result }));
        answer["history"] = [asked].into_iter().chain(answered).collect();
    }
    Ok(answer)
}

/// Removes what a request may hold that is never shown again: credentials, and bank details.
fn redact(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(redact),
        Value::Object(members) => {
            members.retain(|name, _| {
                !["authentication", "token", "bank", "governance_context"].contains(&name.as_str())
            });
            members.values_mut().for_each(redact);
        }
        _ => {}
    }
}

/// Whether a listed task passes one filter.
fn passes(row: &Value, context: &Value, filter: &str, wanted: Node<'_>) -> bool {
    let among = |member: &str| {
        wanted
            .items()
            .chain([wanted])
            .any(|item| item.as_str().is_some_and(|text| row[member] == text))
    };
    let order = |member: &str| {
        let time = |text: Option<&str>| text?.parse::<jiff::Timestamp>().ok();
        time(row[member].as_str()).cmp(&time(wanted.as_str()))
    };
    match filter {
        "protocol" | "protocols" => among("domain"),
        "status" | "statuses" => among("status"),
        "task_type" | "task_types" => among("task_type"),
        "task_ids" => among("task_id"),
        "created_after" => order("created_at").is_gt(),
        "created_before" => order("created_at").is_lt(),
        "updated_after" => order("updated_at").is_gt(),
        "updated_before" => order("updated_at").is_lt(),
        "has_webhook" => wanted.as_bool() == row["has_webhook"].as_bool(),
        "context_contains" => context.to_string().contains(wanted.as_str().unwrap_or_default()),
        _ => true,
    }
}

async fn list(call: Call<'_>) -> Result<Value> {
    let member = |outer: &str, inner: &str| call.input.get(outer)?.get(inner);
    let field = member("sort", "field").and_then(Node::as_str).unwrap_or("created_at");
    let direction = member("sort", "direction").and_then(Node::as_str).unwrap_or("desc");
    let filters: Vec<_> = call.input.get("filters").into_iter().flat_map(Node::entries).collect();
    let only = call.input.get("account").map(|_| &call.scope().account.id);

    let (table, mut rows, mut after) = (call.of_caller::<Task>(KIND), Vec::new(), None);
    loop {
        let page = table.page(after.as_deref(), 200).await?;
        for (id, task) in
            page.iter().filter(|(_, task)| only.is_none_or(|account| *account == task.account))
        {
            let request = task.request();
            let mut row = summary(id, task, &request);
            row["domain"] = task.protocol().into();
            if filters
                .iter()
                .all(|(filter, wanted)| passes(&row, &request["context"], filter, *wanted))
            {
                let (text, time) = match field {
                    "created_at" => ("", task.created),
                    "updated_at" => ("", task.updated),
                    "protocol" => (task.protocol(), task.created),
                    other => (row[other].as_str().unwrap_or_default(), task.created),
                };
                rows.push(((text.to_owned(), time, id.clone()), row));
            }
        }
        after = page.into_iter().nth(199).map(|(id, _)| id);
        if after.is_none() {
            break;
        }
    }
    rows.sort_by(|a, b| if direction == "asc" { a.0.cmp(&b.0) } else { b.0.cmp(&a.0) });

    // A cursor is the id of a task in this caller's own listing, so it means nothing to another.
    let start = match member("pagination", "cursor").and_then(Node::as_str) {
        Some(cursor) => rows.iter().position(|((.., id), _)| id == cursor).map(|index| index + 1),
        None => Some(0),
    };
    let start = start.ok_or_else(|| {
        Error::invalid("/pagination/cursor", "this cursor is not one of this listing")
    })?;
    let size = member("pagination", "max_results").and_then(Node::as_u64).unwrap_or(50) as usize;
    let page: Vec<&Value> = rows[start..].iter().take(size).map(|(_, row)| row).collect();
    let mut pagination = json!({ "has_more": false, "total_count": rows.len() });
    if let Some(last) = page.last().filter(|_| start + page.len() < rows.len()) {
        (pagination["has_more"], pagination["cursor"]) = (true.into(), last["task_id"].clone());
    }
    let summary = json!({
        "total_matching": rows.len(),
        "returned": page.len(),
        "filters_applied": filters.iter().map(|(filter, _)| *filter).collect::<Vec<_>>(),
        "sort_applied": { "field": field, "direction": direction },
    });
    Ok(json!({ "query_summary": summary, "tasks": page, "pagination": pagination }))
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
