//! JSON-RPC 2.0, which both transports are framed in.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::StatusCode;
use http::header::CONTENT_LENGTH;

use super::Engine;
use super::admit::Admitted;
use super::envelope::{self, Sealed};
use super::pipeline::Unserved;
use super::rejection::{Rejection, json_response};
use crate::Error;
use crate::types::json::{self, Doc, ErrorKind, Kind, Node, ParseError};
use crate::wire::Version;

/// Longer JSON is sent from where it lies, between the parts of its frame.
const LONGEST_COPIED: usize = 32 << 10;

/// Parses a body that has `framing` levels of JSON around a tool's request.
pub(super) fn parse<'a>(
    engine: &Engine,
    body: &'a [u8],
    framing: usize,
) -> Result<Doc<'a>, ParseError> {
    let limits = engine.limits.json;
    Doc::parse_with(body, &json::Limits { depth: limits.depth + framing, ..limits })
}

pub(super) fn id(message: Node<'_>) -> Option<Node<'_>> {
    message.get("id").filter(|id| matches!(id.kind(), Kind::String | Kind::Number))
}

pub(super) fn method(message: Node<'_>) -> Result<&str, Box<Rejection>> {
    let method = message.get("method").and_then(Node::as_str);
    method
        .filter(|_| message.get("jsonrpc").and_then(Node::as_str) == Some("2.0"))
        .ok_or_else(malformed)
}

pub(super) fn malformed() -> Box<Rejection> {
    Rejection::new(StatusCode::BAD_REQUEST, -32600, "the body must be one JSON-RPC 2.0 request")
}

/// Runs a tool, or refuses an unknown one with the transport's `code`. A request that gives no input has an empty one.
pub(super) async fn dispatch(
    engine: &Engine,
    request: &Admitted,
    (tool, code): (&str, i32),
    input: Option<Node<'_>>,
) -> Result<Sealed, Box<Rejection>> {
    let none = Doc::parse(b"{}").map_err(|_| malformed())?;
    let input = input.filter(|input| !input.is_null()).unwrap_or(none.root());
    let completed = super::compat::before_version_3(tool, input);
    let completed = completed.as_deref().and_then(|own| Doc::parse(own).ok());
    let input = completed.as_ref().map_or(input, Doc::root);
    crate::upstream::trace::within(
        &request.head.headers,
        engine.dispatch(&request.caller, tool, input),
    )
    .await
    .map_err(|unserved| match unserved {
        Unserved::UnknownTool => Rejection::new(StatusCode::OK, code, "no such tool"),
        Unserved::NeedsCredentials => Rejection::needs_credentials(),
    })
}

/// A result whose members are what `before` writes, in about `size` bytes, then `json`, then `after`.
pub(super) fn respond(
    id: &str,
    size: usize,
    before: impl FnOnce(&mut Vec<u8>),
    json: Bytes,
    after: &[&str],
) -> Response {
    let is_long = json.len() > LONGEST_COPIED;
    let mut out = Vec::with_capacity(size + id.len() + 192 + if is_long { 0 } else { json.len() });
    for part in ["{\"jsonrpc\":\"2.0\",\"id\":", id, ",\"result\":{"] {
        out.extend_from_slice(part.as_bytes());
    }
    before(&mut out);
    let start = out.len();
    out.extend_from_slice(if is_long { &[] } else { &json });
    after.iter().chain(&["}}"]).for_each(|part| out.extend_from_slice(part.as_bytes()));
    if !is_long {
        return json_response(out);
    }
    let (length, out) = (out.len() + json.len(), Bytes::from(out));
    let parts = [out.slice(..start), json, out.slice(start..)].map(Ok::<_, Infallible>);
    let mut response = json_response(Body::from_stream(futures_util::stream::iter(parts)));
    response.headers_mut().insert(CONTENT_LENGTH, length.into());
    response
}

/// Refuses a body that could not be parsed. A fault at the pointer `inside` a tool's request is the tool's
/// error, which `frame` gives as the answer to an id and a method.
pub(super) fn unreadable(
    request: &Admitted,
    error: &ParseError,
    inside: Option<&str>,
    frame: impl FnOnce(&str, &str, Sealed) -> Response,
) -> Response {
    #[derive(serde::Deserialize)]
    struct Identified<'a> {
        #[serde(borrow)]
        id: &'a serde_json::value::RawValue,
        method: String,
    }
    let is_json = !matches!(error.kind(), ErrorKind::Syntax | ErrorKind::Utf8);
    let inside = inside.filter(|_| is_json);
    let refusal = Error::invalid(inside.unwrap_or_default(), error.to_string());
    // Finding the id takes a second pass, which would make the refusal of a long body slow.
    let short = inside.filter(|_| request.body.len() <= 4 << 20);
    let identified =
        short.and_then(|_| serde_json::from_slice::<Identified<'_>>(&request.body).ok());
    match identified.filter(|message| message.id.get().len() <= 256) {
        Some(_) if request.caller.is_anonymous() => Rejection::needs_credentials().respond(None),
        Some(message) => frame(
            message.id.get(),
            &message.method,
            envelope::failure(&refusal, Version::current()),
        ),
        None => {
            Rejection::of(StatusCode::BAD_REQUEST, if is_json { -32600 } else { -32700 }, &refusal)
                .respond(None)
        }
    }
}
