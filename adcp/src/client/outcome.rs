//! What a typed call gives.

use std::{fmt, ops::Deref};

use adcp_types::{
    Gap, Recovery, Tool, ToolInfo, Wire,
    json::{Doc, Node, Value},
};
use bytes::Bytes;
use serde_json::json;

use super::{
    Client, Task,
    answer::{OpenTask, quote, unusable},
    step::{parse, refusal, substance, warnings},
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
    /// Reads `data`, whose text is `json`, and holds it to the `schemas` of its release if it has any.
    pub(super) fn read(json: Bytes, data: Node<'_>, schemas: Option<&Schemas>) -> Result<Done<T>> {
        let mut violations = schemas.map(|own| violations(own, T::INFO, data)).unwrap_or_default();
        let respelt = respelt(T::INFO, data).map(|own| own.to_vec());
        let respelt = respelt.as_deref().map(parse).transpose()?;
        let current = respelt.as_ref().map_or(data, Doc::root);
        let output = T::Output::read(current).or_else(|fault| {
            let is_at_top = fault.pointer().matches('/').count() <= 1;
            let read = T::Output::read_tolerantly(current);
            let has_result = |(key, value): (&str, Node<'_>)| {
                key.ends_with("_id") || value.items().next().is_some()
            };
            let is_result = read.is_ok() && substance(data).any(has_result);
            if let Some(error) = refusal(data).filter(|_| is_at_top && !is_result) {
                return Err(error);
            }
            let (output, gaps) = read.map_err(|fault| unreadable(T::INFO, data, &fault))?;
            violations.extend(gaps.into_iter().map(issue));
            Ok(output)
        })?;
        if !violations.is_empty()
            && let Some((_, list)) = OFFERS.iter().find(|own| own.0 == T::INFO.name)
            && [list, "unchanged"].map(|key| output.to_value().get(key).is_none()) == [true; 2]
        {
            let gap = violations
                .iter()
                .find(|own| own.keyword == "unstated" && own.pointer[1..] == **list);
            let fault = gap.map_or_else(|| format!("it has no `{list}`"), ToString::to_string);
            return Err(refusal(data).unwrap_or_else(|| unreadable(T::INFO, data, &fault)));
        }
        Ok(Done { output, json, violations, warnings: warnings(data) })
    }

    /// Holds the answer as it came to the schema of the compact `tool` that gave it.
    #[cfg(feature = "media-buy")]
    pub(super) fn given_by(
        mut self,
        tool: &ToolInfo,
        data: Node<'_>,
        schemas: &Schemas,
    ) -> Done<T> {
        self.violations.splice(..0, violations(schemas, tool, data));
        self
    }

    /// The answer as it came, but with the typed answer's `pagination`, which a compact tool spells differently.
    pub(super) fn paging(&self) -> Value {
        let mut answer = self.json();
        if answer.get("pagination").is_none()
            && let Some(pagination) = self.output.to_value().get_mut("pagination")
        {
            answer["pagination"] = pagination.take();
        }
        answer
    }

    /// Takes the output.
    pub fn into_inner(self) -> T::Output {
        self.output
    }

    /// The answer exactly as the agent gave it.
    pub fn json(&self) -> Value {
        Value::from_slice(&self.json).unwrap_or_default()
    }

    /// Where the answer breaks the schema of its release, and what the typed answer lacks: a row
    /// with the keyword `unreadable` is left out, and a field with `unstated` has no value.
    pub fn violations(&self) -> &[Issue] {
        &self.violations
    }

    /// The entries of the answer's `errors`, which did not stop the call.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }
}

/// The tools whose main list is optional in their type. An answer without it does not say that nothing is on offer.
const OFFERS: [(&str, &str); 3] =
    [("get_products", "products"), ("list_products", "products"), ("get_signals", "signals")];

/// An answer in which 3.0's `status` is the tool's own outcome, with that under its present name.
fn respelt(tool: &ToolInfo, data: Node<'_>) -> Option<Value> {
    let member = status_in_3_0(tool.name).filter(|member| data.get(member).is_none())?;
    let outcome = data.get("status")?.as_str().filter(|status| *status != "completed")?;
    let mut answer = data.to_value();
    (answer[member], answer["status"]) = (outcome.into(), "completed".into());
    Some(answer)
}

fn issue(gap: Gap) -> Issue {
    match gap.is_item {
        true => Issue::new(gap.pointer, "unreadable", format!("is left out: {}", gap.fault)),
        false => Issue::new(gap.pointer, "unstated", format!("has no value: {}", gap.fault)),
    }
}

fn violations(schemas: &Schemas, tool: &ToolInfo, data: Node<'_>) -> Vec<Issue> {
    let schema = schemas.get(tool.response_schema);
    let issues = schema.ok().and_then(|schema| schema.validate(data).err()).unwrap_or_default();
    if let Some(first) = issues.first() {
        let (tool, count) = (tool.name, issues.len());
        tracing::info!(tool, count, first = ?first.pointer, "an answer breaks its schema");
    }
    issues
}

fn unreadable(tool: &ToolInfo, data: Node<'_>, fault: &dyn fmt::Display) -> Error {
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
        self.client.typed(super::typed::tidy::<T>(request.borrow()), Some(self)).await
    }
}
