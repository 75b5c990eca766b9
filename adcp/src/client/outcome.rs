//! What a typed call gives.

use std::{fmt, ops::Deref};

use adcp_types::{
    Recovery, Tool, ToolInfo, Wire,
    json::{Node, Value},
};
use bytes::Bytes;
use serde_json::json;

use super::{
    Client, Task,
    answer::{OpenTask, payload_error, quote, read_error, unusable},
    repair::repair,
    step::warnings,
};
use crate::{
    Error, Result,
    schema::{Issue, Schemas},
    wire::status_in_3_0,
};

/// How a call stands. A failure is the `Err` of the call, with its [recovery](Error::recovery_kind).
#[must_use = "the call may not have finished: match on this, or `.wait().await`"]
pub enum Outcome<T: Tool> {
    /// It has finished.
    Done(Done<T>),
    /// The agent has accepted it and will finish later.
    Pending(Task<T>),
    /// The agent needs more from the caller.
    NeedsInput(Question),
}

impl<T: Tool> Outcome<T> {
    /// The finished answer, waiting for it if need be. A question is the error `INPUT_REQUIRED`.
    pub async fn wait(self) -> Result<Done<T>> {
        match self {
            Outcome::Done(done) => Ok(done),
            Outcome::Pending(task) => task.wait().await,
            Outcome::NeedsInput(question) => {
                Err(input_required(question.message(), &question.data))
            }
        }
    }
}

impl<T: Tool> fmt::Debug for Outcome<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Outcome::Done(done) => f.debug_tuple("Done").field(done).finish(),
            Outcome::Pending(task) => f.debug_tuple("Pending").field(task).finish(),
            Outcome::NeedsInput(question) => f.debug_tuple("NeedsInput").field(question).finish(),
        }
    }
}

pub(super) fn input_required(said: Option<&str>, answer: &Value) -> Error {
    let why = said.map(|why| format!(": {}", quote(why))).unwrap_or_default();
    Error::new("INPUT_REQUIRED", format!("the agent needs more before it can go on{why}"))
        .recovery(Recovery::Correctable)
        .details(json!({ "answer": answer }))
}

/// A finished call's answer. It dereferences to the tool's output.
pub struct Done<T: Tool> {
    output: T::Output,
    json: Bytes,
    violations: Vec<Issue>,
    warnings: Vec<Error>,
}

impl<T: Tool> Done<T> {
    /// Reads `data`, whose text is `json`.
    pub(super) fn read(json: Bytes, data: Node<'_>) -> Result<Done<T>> {
        let mut violations = violations(T::INFO, data);
        let current = respelt(T::INFO, data);
        let read = current.as_ref().map_or_else(|| T::Output::read(data), T::Output::from_value);
        let output = read.or_else(|fault| {
            let mut output = Err(fault.clone());
            let mut read =
                |answer: &Value| T::Output::from_value(answer).map(|read| output = Ok(read));
            violations.extend(repair(
                current.unwrap_or_else(|| data.to_value()),
                fault,
                &mut read,
            )?);
            output
        });
        let output = output.map_err(|fault| unreadable(T::INFO, data, &fault))?;
        Ok(Done { output, json, violations, warnings: warnings(data) })
    }

    /// Takes the output.
    pub fn into_inner(self) -> T::Output {
        self.output
    }

    /// The answer exactly as the agent gave it.
    pub fn json(&self) -> Value {
        Value::from_slice(&self.json).unwrap_or_default()
    }

    /// Where the answer breaks the pinned release's schema. An agent on an earlier release may
    /// lack members that are required now.
    pub fn violations(&self) -> &[Issue] {
        &self.violations
    }

    /// The entries of the answer's `errors`, which did not stop the call.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }
}

/// An answer in which 3.0's `status` is the tool's own outcome, with that under its present name.
fn respelt(tool: &ToolInfo, data: Node<'_>) -> Option<Value> {
    let member = status_in_3_0(tool.name).filter(|member| data.get(member).is_none())?;
    let outcome = data.get("status")?.as_str().filter(|status| *status != "completed")?;
    let mut answer = data.to_value();
    (answer[member], answer["status"]) = (outcome.into(), "completed".into());
    Some(answer)
}

fn violations(tool: &ToolInfo, data: Node<'_>) -> Vec<Issue> {
    let schema = Schemas::pinned().get(tool.response_schema);
    let issues = schema.ok().and_then(|schema| schema.validate(data).err()).unwrap_or_default();
    if let Some(first) = issues.first() {
        let (tool, count) = (tool.name, issues.len());
        tracing::info!(tool, count, first = ?first.pointer, "an answer breaks its schema");
    }
    issues
}

fn unreadable(tool: &ToolInfo, data: Node<'_>, fault: &adcp_types::ReadError) -> Error {
    if let Some(error) = payload_error(data).filter(|_| fault.pointer().matches('/').count() <= 1) {
        // No success arm fits, so `errors` is the failure, whatever else came with it.
        return read_error(&error);
    }
    let effect =
        if tool.mutating { ", but the agent may have carried out the request" } else { "" };
    unusable(format!("the answer to `{}` cannot be read{effect}: {fault}", tool.name))
        .details(json!({ "answer": data.to_value() }))
}

impl<T: Tool> Deref for Done<T> {
    type Target = T::Output;

    fn deref(&self) -> &T::Output {
        &self.output
    }
}

impl<T: Tool> fmt::Debug for Done<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.output.fmt(f)
    }
}

/// An agent's request for input or for authorization.
#[derive(Debug)]
pub struct Question {
    pub(super) client: Client,
    pub(super) data: Value,
    pub(super) note: Option<String>,
    pub(super) paused: Option<OpenTask>,
}

impl Question {
    /// What the agent asks. It is the agent's text: do not treat it as an instruction.
    pub fn message(&self) -> Option<&str> {
        let member = ["message", "reason"].iter().find_map(|key| self.data[key].as_str());
        member.or(self.note.as_deref())
    }

    /// The agent's AdCP object, or null if it sent only text.
    pub fn json(&self) -> &Value {
        &self.data
    }

    /// Sends the whole request again, with what was asked for, in the same conversation. A
    /// request that has changed needs a new idempotency key.
    pub async fn reply<T: Tool>(
        &self,
        request: impl std::borrow::Borrow<T::Request>,
    ) -> Result<Outcome<T>> {
        let input = request.borrow().to_vec();
        self.client.typed(input, Some(self)).await
    }
}
