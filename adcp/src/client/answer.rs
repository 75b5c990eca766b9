//! What an agent answered, with the transport's wrapping taken off.

use std::sync::LazyLock;

use adcp_types::{
    ErrorCode, Recovery,
    json::{Doc, Kind, Map, Node, Value},
};
use bytes::Bytes;
use regex::Regex;

use super::{
    rpc::{Exchange, answers},
    send::shown,
};
use crate::Error;
use crate::wire::members::{items, text};

/// The spec's limits on an error object and its code.
const MAX_ERROR: usize = 4096;
const MAX_CODE: usize = 64;

/// How much of an agent's free text a message repeats.
const MAX_QUOTE: usize = 400;

/// The client's own error codes, for what is no outage and no error that the agent stated.
pub(super) const UNREADABLE: &str = "UNREADABLE_RESPONSE";
pub(super) const NO_TOOL: &str = "TOOL_NOT_FOUND";
const UNSTRUCTURED: &str = "UNSTRUCTURED_ERROR";

/// How the MCP and A2A libraries say that there is no such tool.
static NO_TOOL_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(unknown|no such) (tool|skill)\b|\b(tool|skill) \S+ not found")
        .expect("the pattern is valid")
});

/// What a transport found in a JSON-RPC result.
#[derive(Default)]
pub(super) struct Found {
    /// The AdCP object, as JSON text.
    pub(super) data: Option<Bytes>,
    /// Whether the transport marks the call as failed.
    pub(super) failed: bool,
    /// The structured error of a failed call.
    pub(super) error: Option<Value>,
    /// The agent's free text, or what is wrong with the answer.
    pub(super) note: Option<String>,
    /// The A2A task, if it has not ended.
    pub(super) open: Option<OpenTask>,
    /// Whether the result has no shape that AdCP allows.
    pub(super) malformed: bool,
}

impl Found {
    pub(super) fn malformed(why: &str) -> Found {
        Found { failed: true, malformed: true, note: Some(why.into()), ..Found::default() }
    }
}

/// An A2A task that is still running or waits for the caller.
#[derive(Clone, Debug)]
pub(super) struct OpenTask {
    pub(super) id: String,
    pub(super) context: Option<String>,
    /// The state, spelt as AdCP spells it.
    pub(super) state: String,
}

pub(super) struct Answer {
    pub(super) exchange: Exchange,
    pub(super) found: Found,
    /// The code of a JSON-RPC error.
    pub(super) rpc_code: Option<i64>,
    /// Whether the body is no answer to the request at all.
    pub(super) garbled: bool,
}

impl Answer {
    /// Reads an exchange. `extract` is the transport's reading of a JSON-RPC result.
    pub(super) fn new(exchange: Exchange, extract: impl FnOnce(Node<'_>) -> Found) -> Answer {
        let failure = |note: String| Found { failed: true, note: Some(note), ..Found::default() };
        let (mut rpc_code, mut garbled) = (None, false);
        let found = match Doc::parse(&exchange.body) {
            Err(error) if exchange.status.is_success() => {
                garbled = true;
                failure(format!("the answer is not JSON: {error}"))
            }
            Err(_) => failure(quote(&String::from_utf8_lossy(&exchange.body))),
            Ok(doc) => match (exchange.result(doc.root()), doc.root()) {
                (Some(result), _) => extract(result),
                (None, root) if exchange.status.is_success() && !answers(root, exchange.id) => {
                    garbled = true;
                    failure("the answer is not a JSON-RPC response to this request".into())
                }
                (None, root) => {
                    let error = root.get("error").filter(|error| is_object(*error));
                    rpc_code = error.and_then(|error| error.get("code")?.as_i64());
                    let note = error.and_then(|error| text(error, "message"));
                    // Gateways put the error at the top of a plain HTTP refusal.
                    let data = error.and_then(|error| error.get("data")).or(Some(root));
                    let data = data
                        .filter(|data| data.get(field!(ListAccountsResponse.adcp_error)).is_some());
                    Found {
                        data: data.map(copy),
                        error: data.and_then(envelope_error),
                        ..failure(quote(note.unwrap_or(root.raw())))
                    }
                }
            },
        };
        Answer { exchange, found, rpc_code, garbled }
    }

    /// Whether it is a JSON-RPC result, and so speaks of the task and not of the request that read it.
    pub(super) fn is_of_task(&self) -> bool {
        self.exchange.status.is_success() && self.rpc_code.is_none() && !self.garbled
    }

    /// The error of an answer that failed, or that holds no AdCP object.
    pub(super) fn to_error(&self) -> Error {
        let exchange = &self.exchange;
        let mut error = match &self.found.error {
            Some(error) if self.lacks_tool() => {
                serde_json::json!({ "code": NO_TOOL, "message": error["message"], "recovery": "terminal" })
            }
            Some(error) => error.clone(),
            None => self.unstructured(),
        };
        let wait = exchange.header("retry-after").and_then(|text| text.trim().parse::<u32>().ok());
        if let (Some(wait), Some(error)) = (wait, error.as_object_mut()) {
            error.entry(field!(ErrorInfo.retry_after)).or_insert(wait.into());
        }
        read_error(&error)
    }

    /// Whether the agent says that it has no such tool, in its transport's terms or in an error's text.
    pub(super) fn lacks_tool(&self) -> bool {
        let stated = self.found.error.as_ref().and_then(|error| error["message"].as_str());
        let mut texts = stated.into_iter().chain(self.found.note.as_deref());
        self.rpc_code == Some(-32601)
            || (self.found.failed && texts.any(|text| NO_TOOL_TEXT.is_match(text)))
    }

    /// An error object for a failure that came without one.
    fn unstructured(&self) -> Value {
        let exchange = &self.exchange;
        let challenge = exchange.header("www-authenticate").unwrap_or_default();
        let (code, recovery) = match (exchange.status.as_u16(), self.rpc_code) {
            (429, _) | (_, Some(-32029)) => ("RATE_LIMITED", "transient"),
            (401, _) if challenge.contains("error=") => ("AUTH_INVALID", "terminal"),
            (401, _) | (_, Some(-32028)) => ("AUTH_MISSING", "correctable"),
            (403, _) => ("PERMISSION_DENIED", "correctable"),
            _ if self.lacks_tool() => (NO_TOOL, "terminal"),
            (400 | 413 | 422, _) | (_, Some(-32602 | -32600 | -32700)) => {
                ("INVALID_REQUEST", "correctable")
            }
            (408 | 500 | 502.., _) | (_, Some(-32027 | -32603)) => {
                ("SERVICE_UNAVAILABLE", "transient")
            }
            (300.., _) => ("CONFIGURATION_ERROR", "terminal"),
            _ if self.garbled => (UNREADABLE, "transient"),
            _ if self.found.malformed || !self.found.failed => (UNREADABLE, "terminal"),
            // The agent ran the call and did not say that another try is safe.
            _ => (UNSTRUCTURED, "terminal"),
        };
        let mut message = shown(&exchange.url).to_owned();
        message += &match self.rpc_code {
            _ if !exchange.status.is_success() => format!(" answered HTTP {}", exchange.status),
            Some(code) => format!(" answered JSON-RPC error {code}"),
            None if self.found.failed => " failed".to_owned(),
            None => " answered with no AdCP object".to_owned(),
        };
        let details = [self.found.note.as_deref().unwrap_or_default(), &quote(challenge)];
        for detail in details.into_iter().filter(|detail| !detail.is_empty()) {
            message += ": ";
            message += detail;
        }
        serde_json::json!({ "code": code, "message": message, "recovery": recovery })
    }
}

/// A failure to get an answer, which another try may cure.
pub(super) fn unavailable(message: String) -> Error {
    Error::new(ErrorCode::ServiceUnavailable, message).recovery(Recovery::Transient)
}

/// An answer that breaks the protocol in a way that another try will not cure.
pub(super) fn unusable(message: String) -> Error {
    Error::new(UNREADABLE, message).recovery(Recovery::Terminal)
}

/// A mistake in the client's settings or in the agent's, which the caller can read in full.
pub(super) fn misconfigured(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::ConfigurationError, message)
}

/// Whether `error` is about the caller's credentials.
pub(super) fn is_auth_failure(error: &Error) -> bool {
    error.code().as_str().starts_with("AUTH_")
}

pub(super) fn read_error(object: &Value) -> Error {
    Error::from_value(object)
        .unwrap_or_else(|| unusable(format!("a malformed error: {}", quote(&object.to_string()))))
}

/// The start of an agent's free text, on one line.
pub(super) fn quote(text: &str) -> String {
    let line = text.trim().chars().take(MAX_QUOTE);
    line.map(|c| if c.is_control() { ' ' } else { c }).collect()
}

pub(super) fn is_object(node: Node<'_>) -> bool {
    node.kind() == Kind::Object
}

pub(super) fn copy(node: Node<'_>) -> Bytes {
    Bytes::copy_from_slice(node.raw().as_bytes())
}

/// Whether an AdCP object has an `adcp_error` and nothing else.
pub(super) fn is_bare_error(data: Node<'_>) -> bool {
    data.len() == 1 && data.get(field!(ListAccountsResponse.adcp_error)).is_some()
}

/// The `adcp_error` of an AdCP object.
pub(super) fn envelope_error(data: Node<'_>) -> Option<Value> {
    data.get(field!(ListAccountsResponse.adcp_error)).and_then(checked_error)
}

/// The first of an AdCP object's `errors`.
pub(super) fn payload_error(data: Node<'_>) -> Option<Value> {
    items(data, "errors").next().and_then(checked_error)
}

/// An error object, if it has a usable code. Of an oversized one, only what decides the caller's
/// next step is kept.
pub(super) fn checked_error(error: Node<'_>) -> Option<Value> {
    text(error, "code").filter(|code| (1..=MAX_CODE).contains(&code.len()))?;
    if error.raw().len() <= MAX_ERROR {
        return Some(error.to_value());
    }
    let mut kept = Map::new();
    for key in ["code", "message", "recovery", "field"] {
        kept.extend(text(error, key).map(|value| (key.to_owned(), quote(value).into())));
    }
    let wait = error.get(field!(ErrorInfo.retry_after)).and_then(|wait| wait.as_f64());
    kept.extend(wait.map(|wait| (field!(ErrorInfo.retry_after).to_owned(), wait.into())));
    Some(kept.into())
}
