//! Calls whose request and answer are plain JSON.

use adcp_types::{
    Idempotency,
    json::{Doc, Node, Value},
};
use http::{HeaderMap, StatusCode};

use super::{Client, SavedTask, answer::Answer, retry::Repeat, step};
use crate::wire::members::text;
use crate::{Error, Result};

/// A tool that an agent offers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolListing {
    /// The name to call it by.
    pub name: String,
    /// The agent's description of it.
    pub description: Option<String>,
    /// The JSON Schema of its request. Agent cards have none.
    pub input_schema: Option<Value>,
}

impl ToolListing {
    pub(super) fn read(tool: Node<'_>, name_key: &str) -> Option<ToolListing> {
        Some(ToolListing {
            name: text(tool, name_key)?.to_owned(),
            description: text(tool, "description").map(str::to_owned),
            input_schema: tool.get("inputSchema").map(|schema| schema.to_value()),
        })
    }
}

/// Everything that an agent answered to one call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RawAnswer {
    /// The AdCP object, of a success or of a failure.
    pub data: Option<Value>,
    /// Whether the transport marked the call as failed: an HTTP or JSON-RPC error, `isError` on
    /// MCP, or a task that did not complete on A2A.
    pub is_error: bool,
    /// The structured error of a failed call: `adcp_error`, or else the first of `errors`.
    pub error: Option<Value>,
    /// The HTTP status.
    pub status: StatusCode,
    /// The HTTP headers.
    pub headers: HeaderMap,
    /// The whole JSON-RPC message. A body that is not JSON is here as a string.
    pub body: Value,
    /// The task to follow, or else the failure, as a typed call would read them.
    meaning: Result<Option<SavedTask>>,
}

impl RawAnswer {
    /// The error that a typed call would give for this answer.
    pub fn failure(&self) -> Option<&Error> {
        self.meaning.as_ref().err()
    }

    /// The task to give to [`Client::wait_json`], if the agent will finish later.
    pub fn task(&self) -> Option<&SavedTask> {
        self.meaning.as_ref().ok()?.as_ref()
    }
}

impl Client {
    /// Calls `tool` once with exactly `input`: nothing is added, checked or retried.
    ///
    /// Whatever the agent answers is `Ok`, refusals included. `Err` means that no answer came.
    pub async fn call_raw(&self, tool: &str, input: &Value) -> Result<RawAnswer> {
        if self.settings.credentials.signer.is_some() && self.settings.signing.is_none() {
            self.declared().await?;
        }
        let answer = self.attempt(tool, input.to_string().as_bytes(), None).await?;
        Ok(self.raw_answer(tool, input, answer))
    }

    /// Like [`call_raw`](Self::call_raw), but adds a required idempotency key that `input` lacks,
    /// and retries as a typed call does.
    pub async fn call_json(&self, tool: &str, input: &mut Value) -> Result<RawAnswer> {
        let info = adcp_types::tool(tool);
        let keyed = info.is_some_and(|info| info.idempotency == Idempotency::Required);
        if let Some(members) = input.as_object_mut().filter(|_| keyed) {
            members
                .entry(field!(SyncAccountsRequest.idempotency_key))
                .or_insert_with(|| uuid::Uuid::new_v4().to_string().into());
        }
        let (input, key) = (&*input, input[field!(SyncAccountsRequest.idempotency_key)].as_str());
        let repeat = match key.filter(|_| keyed) {
            _ if !self.settings.retry.is_off() => {
                self.repeat(&*self.declared().await?, info, key)?
            }
            Some(key) => Repeat::Replayed(key),
            None => Repeat::Harmless,
        };
        let last = parking_lot::Mutex::new(None);
        let attempt = || async {
            *last.lock() = None;
            let answer = self.call_raw(tool, input).await?;
            last.lock().insert(answer).meaning.clone()
        };
        let meaning = self.retrying(repeat, attempt).await;
        match (last.into_inner(), meaning) {
            (Some(answer), meaning) => Ok(RawAnswer { meaning, ..answer }),
            (None, meaning) => {
                Err(meaning.err().unwrap_or_else(|| Error::internal("no attempt was made")))
            }
        }
    }

    fn raw_answer(&self, tool: &str, input: &Value, answer: Answer) -> RawAnswer {
        let json = answer.found.data.clone().unwrap_or_default();
        let doc = Doc::parse(&json).ok();
        let data = doc.as_ref().map(Doc::root);
        let task = || SavedTask::new(self, tool, input.get("account").cloned());
        let meaning = step::of_answer(tool, &answer, data).map(|step| task().following(step));
        let Answer { exchange, found, .. } = answer;
        let body = Doc::parse(&exchange.body).map(|doc| doc.root().to_value());
        RawAnswer {
            data: data.map(Node::to_value),
            is_error: found.failed,
            error: found.error,
            status: exchange.status,
            headers: exchange.headers,
            body: body.unwrap_or_else(|_| String::from_utf8_lossy(&exchange.body).into()),
            meaning,
        }
    }
}
