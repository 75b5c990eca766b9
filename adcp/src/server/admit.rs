//! What every transport does with an HTTP request before its own work: origin, caller, rate and body.

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body as _;
use serde_json::{Value, json};

use super::{Engine, observe};
use crate::Error;
use crate::platform::Caller;
use crate::types::json::Node;
use crate::types::{ErrorCode, Wire};

/// A request that may go on to a transport.
pub(super) struct Admitted {
    pub caller: Caller,
    pub head: Parts,
    pub body: Bytes,
}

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
        rejection.data = Some(json!({ "adcp_error": error.to_value() }));
        rejection.header = error.retry_delay().map(|delay| (RETRY_AFTER, delay.as_secs().into()));
        rejection
    }

    pub fn needs_credentials() -> Box<Rejection> {
        Rejection::unauthorized(
            &Error::new(ErrorCode::AuthMissing, "this request needs credentials"),
            "Bearer realm=\"adcp\"",
        )
    }

    fn unauthorized(error: &Error, challenge: &'static str) -> Box<Rejection> {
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

impl Engine {
    /// Establishes the caller, and counts the request against its rate.
    pub(super) async fn identify(&self, head: &Parts) -> Result<Caller, Box<Rejection>> {
        if !self.trusts_origin(head) {
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                -32600,
                "pages of that origin may not call this agent",
            ));
        }
        let caller = match self.bounded(self.auth.caller(head)).await.flatten() {
            Ok(caller) => caller.unwrap_or_default(),
            Err(error) if error.is_transient() => {
                return Err(Rejection::of(StatusCode::SERVICE_UNAVAILABLE, -32027, &error));
            }
            Err(error) => {
                return Err(Rejection::unauthorized(
                    &error,
                    "Bearer realm=\"adcp\", error=\"invalid_token\"",
                ));
            }
        };
        self.rates
            .request(caller.name())
            .map_err(|error| Rejection::of(StatusCode::TOO_MANY_REQUESTS, -32029, &error))?;
        Ok(caller)
    }

    /// Identifies the caller and reads the body, within that caller's limits.
    pub(super) async fn admit(
        &self,
        request: axum::extract::Request,
    ) -> Result<Admitted, Box<Rejection>> {
        let (head, body) = request.into_parts();
        let caller = self.identify(&head).await?;
        let limit = if caller.is_anonymous() {
            self.limits.anonymous_body_bytes.min(self.limits.body_bytes)
        } else {
            self.limits.body_bytes
        };
        let refuse = |status, why: String| {
            Rejection::of(status, -32600, &Error::new(ErrorCode::InvalidRequest, why))
        };
        let too_long = || match caller.is_anonymous() {
            true => Rejection::needs_credentials(),
            false => refuse(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body is over the limit of {limit} bytes"),
            ),
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_long());
        }
        match tokio::time::timeout(self.limits.body_timeout, Limited::new(body, limit).collect())
            .await
        {
            Ok(Ok(body)) => Ok(Admitted { caller, head, body: body.to_bytes() }),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_long()),
            Ok(Err(_)) => Err(refuse(StatusCode::BAD_REQUEST, "the body was cut short".into())),
            Err(_) => {
                Err(refuse(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive".into()))
            }
        }
    }

    /// A browser's request must come from the agent's own public origin, or from loopback to loopback.
    /// The `Host` header alone would not do, since a rebound name matches it.
    fn trusts_origin(&self, head: &Parts) -> bool {
        let Some(origin) = head.headers.get(ORIGIN) else { return true };
        let parse = |text: &str| url::Url::parse(text).ok();
        let Some(origin) = origin.to_str().ok().and_then(parse) else { return false };
        let host = head
            .headers
            .get(HOST)
            .and_then(|host| parse(&format!("http://{}", host.to_str().ok()?)));
        let local = |url: &url::Url| crate::wire::http::is_loopback(url);
        self.public_url
            .as_deref()
            .and_then(parse)
            .is_some_and(|public| public.origin() == origin.origin())
            || (local(&origin) && host.as_ref().is_some_and(local))
    }
}
