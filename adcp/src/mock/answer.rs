//! What a route answers.

use std::fmt::Display;

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::js;

/// A route's answer. An error is an answer too, so `?` ends a route early.
pub(super) type Outcome<T = Answer> = Result<T, Answer>;

#[derive(Clone)]
pub(super) struct Answer {
    pub status: u16,
    pub body: Value,
    /// Whether the body is a page, held as a JSON string.
    html: bool,
    /// Whether the call made something, so that its `idempotency_key` replays this answer.
    pub created: bool,
}

impl Answer {
    pub(super) fn new(status: u16, body: Value) -> Answer {
        Answer { status, body, html: false, created: false }
    }

    pub(super) fn created(body: Value) -> Answer {
        Answer { created: true, ..Answer::new(201, body) }
    }

    pub(super) fn page(status: u16, html: String) -> Answer {
        Answer { html: true, ..Answer::new(status, html.into()) }
    }

    pub(super) fn status(self, status: u16) -> Answer {
        Answer { status, ..self }
    }

    /// Adds a member to the body, which is an object.
    pub(super) fn with(mut self, key: &str, value: impl Into<Value>) -> Answer {
        self.body[key] = value.into();
        self
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let (kind, text) = match self.body {
            Value::String(page) if self.html => ("text/html", page),
            body => ("application/json; charset=utf-8", js::stringify(&body)),
        };
        (status, [(CONTENT_TYPE, kind)], text).into_response()
    }
}

pub(super) fn ok(body: Value) -> Outcome {
    Ok(Answer::new(200, body))
}

pub(super) fn error(status: u16, code: &str, message: impl Display) -> Answer {
    Answer::new(status, json!({ "code": code, "message": message.to_string() }))
}

pub(super) fn invalid(message: impl Display) -> Answer {
    error(400, "invalid_request", message)
}

pub(super) fn missing(kind: &str, id: &str) -> Answer {
    error(404, &format!("{kind}_not_found"), format!("There is no {kind} {id:?}."))
}

pub(super) fn no_route(method: &str, path: &str) -> Answer {
    error(404, "not_found", format!("Nothing answers {method} {path}."))
}

/// Refuses the request as invalid unless `holds`.
pub(super) fn ensure(holds: bool, message: &str) -> Outcome<()> {
    if holds { Ok(()) } else { Err(invalid(message)) }
}
