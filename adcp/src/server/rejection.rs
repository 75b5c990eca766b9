//! The JSON-RPC error for a request that is refused before it reaches a tool.

use super::observe;
use crate::Error;
use crate::types::json::Node;
use crate::types::{ErrorCode, Wire};
use axum::body::Body;
use axum::response::Response;
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};

/// A JSON-RPC error, for what is refused before any tool is reached.
pub(super) struct Rejection {
    pub status: StatusCode,
    pub code: i32,
    pub message: String,
    pub data: Option<Value>,
    pub header: Option<(http::HeaderName, HeaderValue)>,
}

impl Rejection {
    pub fn new(status: StatusCode, code: i32, message: impl Into<String>) -> Box<Rejection> {
        Box::new(Rejection { status, code, message: message.into(), data: None, header: None })
    }

    /// A rejection that carries an AdCP error as its data.
    pub fn of(status: StatusCode, code: i32, error: &Error) -> Box<Rejection> {
        observe::log_cause(error);
        let mut rejection = Rejection::new(status, code, error.message());
        rejection.data = Some(json!({ field!(ListAccountsResponse.adcp_error): error.to_value() }));
        rejection.header = error.retry_delay().map(|delay| (RETRY_AFTER, delay.as_secs().into()));
        rejection
    }

    pub fn needs_credentials() -> Box<Rejection> {
        Rejection::unauthorized(
            &Error::new(ErrorCode::AuthMissing, "this request needs credentials"),
            "Bearer realm=\"adcp\"",
        )
    }

    pub fn unauthorized(error: &Error, challenge: &'static str) -> Box<Rejection> {
        let mut rejection = Rejection::of(StatusCode::UNAUTHORIZED, -32028, error);
        rejection.header = Some((WWW_AUTHENTICATE, HeaderValue::from_static(challenge)));
        rejection
    }

    /// The HTTP answer to the request whose JSON-RPC id is `id`.
    pub fn respond(self, id: Option<Node<'_>>) -> Response {
        let mut error = json!({ "code": self.code, "message": self.message });
        if let Some(data) = self.data {
            error["data"] = data;
        }
        let mut response = json_response(
            json!({ "jsonrpc": "2.0", "id": id.map(Node::to_value), "error": error }).to_vec(),
        );
        *response.status_mut() = self.status;
        response.headers_mut().extend(self.header);
        response
    }
}

pub(super) fn json_response(body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
