//! Decides what an answer means: done, pending, a question or an error.

use adcp_types::{
    ErrorCode, Recovery,
    json::{Doc, Kind, Node},
};
use bytes::Bytes;
use serde_json::json;

use super::answer::{
    Answer, checked_error, envelope_error, payload_error, quote, read_error, unusable,
};
use crate::wire::members::{items, text};
use crate::{Error, Result};

pub(super) const READ_STEP: &str = "get_task";

/// The tool that reads a task, its names in earlier releases, and last the one that Prebid's sales agent has instead.
pub(super) const POLL_TOOLS: [&str; 4] = ["get_task_status", "tasks_get", "tasks/get", READ_STEP];

/// The members that any answer may have, and that say nothing of success.
const ENVELOPE: [&str; 13] = [
    "status",
    "errors",
    "success",
    "message",
    "context",
    field!(ListAccountsResponse.context_id),
    "ext",
    field!(GetTaskStatusResponse.task_id),
    "timestamp",
    "replayed",
    "sandbox",
    field!(SyncAccountsRequest.adcp_version),
    field!(SyncAccountsRequest.adcp_major_version),
];

/// An answer that is no error.
pub(super) enum Step {
    Done,
    /// The id of the task to follow.
    Pending(String),
    /// The id of an A2A task to follow, whose handler has not answered.
    Open(String),
    /// The id of a buy that waits, for which the agent names no task.
    Buy(String),
    Question,
}

/// The AdCP object of an answer that the transport calls a success.
pub(super) fn succeeded(answer: &Answer) -> Result<Bytes> {
    answer.found.data.clone().filter(|_| !answer.found.failed).ok_or_else(|| answer.to_error())
}

/// Parses an AdCP object that a transport has already parsed as part of its message.
pub(super) fn parse(data: &[u8]) -> Result<Doc<'_>> {
    Doc::parse(data).map_err(|error| unusable(format!("the answer is not JSON: {error}")))
}

/// Whether `data` describes a task, whose status and error are then not those of this call.
pub(super) fn is_report(data: Node<'_>) -> bool {
    [field!(GetTaskStatusResponse.task_id), field!(GetTaskStatusResponse.task_type), "status"]
        .iter()
        .all(|key| text(data, key).is_some())
}

/// Reads the answer to a call of `tool`, whose AdCP object is `data`.
pub(super) fn of_answer(tool: &str, answer: &Answer, data: Option<Node<'_>>) -> Result<Step> {
    let found = &answer.found;
    let asks = found.open.as_ref().is_some_and(|task| task.state.ends_with("-required"));
    let rejected = |data| found.error.is_none() && text(data, "status") == Some("rejected");
    if let Some(task) = super::a2a::still_running(found).filter(|_| !found.failed) {
        return Ok(Step::Open(task.id.clone()));
    }
    match data {
        Some(data) if POLL_TOOLS.contains(&tool) && is_report(data) => Ok(Step::Done),
        _ if asks && !found.failed => Ok(Step::Question),
        Some(data) if !found.failed || rejected(data) => of_object(data),
        _ => Err(answer.to_error()),
    }
}

/// Reads an AdCP object: a direct answer, or a task's result.
pub(super) fn of_object(data: Node<'_>) -> Result<Step> {
    if let Some(error) = envelope_error(data) {
        return Err(read_error(&error));
    }
    match text(data, "status").unwrap_or_default() {
        status @ ("submitted" | "working") => {
            let id = |key| text(data, key).filter(|own| !own.is_empty()).map(str::to_owned);
            match (id(field!(GetTaskStatusResponse.task_id)), id("media_buy_id")) {
                (Some(task), _) => Ok(Step::Pending(task)),
                (None, Some(buy)) => Ok(Step::Buy(buy)),
                _ => Err(unusable(format!(
                    "the agent answered `{status}` with no `task_id` to follow"
                ))),
            }
        }
        "input-required" | "auth-required" => Ok(Step::Question),
        // Under 3.0, `status` beside one of these ids is that of the buy or of the rights.
        "canceled" if data.get("media_buy_id").is_some() => Ok(Step::Done),
        "canceled" | "rejected" | "pending_approval" if data.get("rights_id").is_some() => {
            Ok(Step::Done)
        }
        status @ ("failed" | "canceled" | "rejected") => Err(ended(status, data)),
        "error" => Err(ended("failed", data)),
        "pending" | "pending_approval"
            if let Some(task) = text(data, field!(GetTaskStatusResponse.task_id)) =>
        {
            Ok(Step::Pending(task.to_owned()))
        }
        _ if substance(data).all(|(key, _)| key.ends_with("_id")) => {
            refusal(data).map_or(Ok(Step::Done), Err)
        }
        _ => Ok(Step::Done),
    }
}

/// The members of an answer that are its tool's own.
pub(super) fn substance(data: Node<'_>) -> impl Iterator<Item = (&str, Node<'_>)> {
    data.entries().filter(|(key, value)| !ENVELOPE.contains(key) && value.kind() != Kind::Null)
}

/// The failure that an answer states, in `errors` or in `success`.
pub(super) fn refusal(data: Node<'_>) -> Option<Error> {
    let has_failed = data.get("success").and_then(Node::as_bool) == Some(false);
    let stated = payload_error(data).map(|own| read_error(&own));
    let error = stated.or_else(|| has_failed.then(|| ended("failed", data)))?;
    // An agent that names what it acted on is not asked again.
    Some(match substance(data).next().filter(|_| error.is_transient()) {
        Some(_) => {
            error.recovery(Recovery::Terminal).cause("the agent may have carried out the request")
        }
        None => error,
    })
}

/// The error of an answer or a task report whose `status` is failed, canceled or rejected.
pub(super) fn ended(status: &str, data: Node<'_>) -> Error {
    let stated = |holder| envelope_error(holder).or_else(|| payload_error(holder));
    let error = data.get("result").and_then(stated).or_else(|| stated(data));
    if let Some(error) = error.or_else(|| checked_error(data.get("error")?)) {
        return read_error(&error);
    }
    let holders = data.get("result").into_iter().chain([data]);
    let said = holders.flat_map(|holder| ["reason", "message"].map(|key| text(holder, key)));
    let why = said.flatten().next().map(|why| format!(": {}", quote(why))).unwrap_or_default();
    let code = format!("TASK_{}", status.to_ascii_uppercase());
    let recovery = if status == "rejected" { Recovery::Correctable } else { Recovery::Terminal };
    Error::new(ErrorCode::from(&*code), format!("the task ended as `{status}`{why}"))
        .recovery(recovery)
        .details(json!({ "answer": data.to_value() }))
}

/// The entries of `errors` in an answer that did not fail.
pub(super) fn warnings(data: Node<'_>) -> Vec<Error> {
    items(data, "errors").filter_map(checked_error).map(|error| read_error(&error)).collect()
}
