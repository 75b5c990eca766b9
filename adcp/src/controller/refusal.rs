//! Why the controller says no.

use serde_json::{Value, json};

use crate::Error;
use crate::types::json::Node;

/// A scenario's failure, in the controller's own form.
#[derive(Debug)]
pub(crate) struct Refusal(Value);

impl Refusal {
    pub fn new(code: &'static str, detail: impl Into<String>) -> Refusal {
        Refusal(json!({ "success": false, "error": code, "error_detail": detail.into() }))
    }

    pub fn invalid_params(detail: impl Into<String>) -> Refusal {
        Refusal::new("INVALID_PARAMS", detail)
    }

    pub fn not_found(what: &str) -> Refusal {
        Refusal::new("NOT_FOUND", format!("no such {what}")).in_state(Value::Null)
    }

    pub fn invalid_transition(from: &str, to: &str) -> Refusal {
        Refusal::new("INVALID_TRANSITION", format!("there is no transition from {from} to {to}"))
            .in_state(from)
    }

    /// Adds the entity's present state.
    pub fn in_state(mut self, state: impl Into<Value>) -> Refusal {
        self.0["current_state"] = state.into();
        self
    }

    pub(super) fn is_not_found(&self) -> bool {
        self.0["error"] == "NOT_FOUND"
    }

    /// Sorts an answer that an adopter's handler gave.
    pub(super) fn or_members(answer: Value) -> Result<Value, Refusal> {
        if answer["success"] == true { Ok(answer) } else { Err(Refusal(answer)) }
    }

    pub(super) fn members(self) -> Value {
        self.0
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        let code = match error.code().as_str() {
            code if code.ends_with("NOT_FOUND") => "NOT_FOUND",
            "INVALID_STATE" => "INVALID_STATE",
            "INVALID_REQUEST" | "VALIDATION_ERROR" => "INVALID_PARAMS",
            _ => "INTERNAL_ERROR",
        };
        crate::server::observe::log_cause(&error);
        Refusal::new(code, error.message())
    }
}

/// The string parameter `name`, which the scenario requires.
pub(crate) fn text<'a>(params: Node<'a>, name: &str) -> Result<&'a str, Refusal> {
    params
        .get(name)
        .and_then(Node::as_str)
        .ok_or_else(|| Refusal::invalid_params(format!("`params.{name}` must be a string")))
}
