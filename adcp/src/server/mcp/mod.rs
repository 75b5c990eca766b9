//! MCP over streamable HTTP, with no sessions: each POST has one JSON answer.

mod revision;

use std::sync::{Arc, OnceLock};

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::{Value, json};

use self::revision::Revision;
use super::Engine;
use super::admit::{Admitted, Rejection, json_response};
use super::envelope::{self, Ending, Sealed};
use super::pipeline::Unserved;
use crate::Error;
use crate::mode::Mode;
use crate::schema::Schemas;
use crate::types::Wire;
use crate::types::json::{self, Doc, ErrorKind, Kind, Node, ParseError};
use crate::wire::Version;

/// The levels of JSON-RPC around a tool's arguments.
const FRAMING: usize = 2;

pub(super) struct Mcp {
    engine: Arc<Engine>,
    /// The `tools` array for ordinary callers, and for those that see the controller.
    listings: [OnceLock<Vec<u8>>; 2],
}

impl Mcp {
    pub fn new(engine: Arc<Engine>) -> Mcp {
        Mcp { engine, listings: Default::default() }
    }

    pub async fn serve(self: Arc<Self>, request: Request) -> Response {
        let request = match self.engine.admit(request).await {
            Ok(request) => request,
            Err(rejection) => return rejection.respond(None),
        };
        let limits = json::Limits {
            depth: self.engine.limits.json.depth + FRAMING,
            ..self.engine.limits.json
        };
        let doc = match Doc::parse_with(&request.body, &limits) {
            Ok(doc) => doc,
            Err(error) => return unreadable(&request, &error),
        };
        let id = doc.root().get("id").filter(|id| matches!(id.kind(), Kind::String | Kind::Number));
        self.answer(&request, doc.root(), id)
            .await
            .unwrap_or_else(|rejection| rejection.respond(id))
    }

    async fn answer(
        &self,
        request: &Admitted,
        message: Node<'_>,
        id: Option<Node<'_>>,
    ) -> Result<Response, Box<Rejection>> {
        let malformed = || {
            Rejection::new(
                StatusCode::BAD_REQUEST,
                -32600,
                "the body must be one JSON-RPC 2.0 request",
            )
        };
        let method = message.get("method").and_then(Node::as_str);
        let method = method
            .filter(|_| message.get("jsonrpc").and_then(Node::as_str) == Some("2.0"))
            .ok_or_else(malformed)?;
        let Some(id) = id else {
            return if method.starts_with("notifications/") {
                Ok(StatusCode::ACCEPTED.into_response())
            } else {
                Err(malformed())
            };
        };
        let param = |name: &str| message.get("params")?.get(name);
        let revision = Revision::of(&request.head.headers, method, message.get("params"))?;
        let about = || json!({ "name": self.engine.name, "version": env!("CARGO_PKG_VERSION") });
        let result = match method {
            "tools/call" => {
                let unknown = || Rejection::new(StatusCode::OK, -32601, "no such tool");
                let name = param("name").and_then(Node::as_str).ok_or_else(|| {
                    Rejection::new(StatusCode::OK, -32602, "`params.name` must name a tool")
                })?;
                let none = Doc::parse(b"{}").map_err(|_| malformed())?;
                let arguments = param("arguments")
                    .filter(|arguments| !arguments.is_null())
                    .unwrap_or(none.root());
                return match self.engine.dispatch(&request.caller, name, arguments).await {
                    Ok(answer) => Ok(tool_result(id.raw(), revision, &answer)),
                    Err(Unserved::UnknownTool) => Err(unknown()),
                    Err(Unserved::NeedsCredentials) => Err(Rejection::needs_credentials()),
                };
            }
            "tools/list" => {
                let tester =
                    self.engine.home_mode(&request.caller).await.is_some_and(Mode::is_test);
                let tools = self.listings[usize::from(tester)].get_or_init(|| self.listing(tester));
                return Ok(respond(id.raw(), tools.len(), |out| {
                    out.extend_from_slice(revision.list_members().as_bytes());
                    out.extend_from_slice(b"\"tools\":");
                    out.extend_from_slice(tools);
                }));
            }
            "initialize" => json!({
                "protocolVersion": revision::agree(param("protocolVersion").and_then(Node::as_str)),
                "capabilities": { "tools": {} },
                "serverInfo": about(),
            }),
            "server/discover" => json!({
                "resultType": "complete",
                "supportedVersions": revision::SUPPORTED,
                "capabilities": { "tools": {} },
                "serverInfo": about(),
                "_meta": { "io.modelcontextprotocol/serverInfo": about() },
                "ttlMs": 0,
                "cacheScope": "private",
            }),
            "ping" if revision == Revision::Handshake => json!({}),
            _ => {
                return Err(Rejection::new(
                    revision.unknown_method_status(),
                    -32601,
                    "no such method",
                ));
            }
        };
        Ok(json_response(
            json!({ "jsonrpc": "2.0", "id": id.to_value(), "result": result }).to_vec(),
        ))
    }

    fn listing(&self, tester: bool) -> Vec<u8> {
        let describe = |tool: &'static crate::types::ToolInfo| {
            json!({
                "name": tool.name,
                "description": tool.summary,
                "inputSchema": Schemas::pinned().input_schema(tool),
                "annotations": { "readOnlyHint": !tool.mutating },
            })
        };
        self.engine.tools(tester).map(describe).collect::<Value>().to_vec()
    }
}

/// A JSON-RPC result whose members `write` gives, in about `size` bytes.
fn respond(id: &str, size: usize, write: impl FnOnce(&mut Vec<u8>)) -> Response {
    let mut out = Vec::with_capacity(size + id.len() + 192);
    for part in ["{\"jsonrpc\":\"2.0\",\"id\":", id, ",\"result\":{"] {
        out.extend_from_slice(part.as_bytes());
    }
    write(&mut out);
    out.extend_from_slice(b"}}");
    json_response(out)
}

/// An answer as structured content, and the same as text for clients that read only that.
fn tool_result(id: &str, revision: Revision, answer: &Sealed) -> Response {
    respond(id, answer.body.len() * 5 / 2, |out| {
        out.extend_from_slice(revision.result_members().as_bytes());
        if answer.ending == Ending::Failed {
            out.extend_from_slice(b"\"isError\":true,");
        }
        out.extend_from_slice(b"\"content\":[{\"type\":\"text\",\"text\":");
        json::write_str(out, str::from_utf8(&answer.body).unwrap_or_default());
        out.extend_from_slice(b"}],\"structuredContent\":");
        out.extend_from_slice(&answer.body);
    })
}

/// Refuses a body that could not be parsed. Where the fault is in a tool's arguments, that is the tool's error.
fn unreadable(request: &Admitted, error: &ParseError) -> Response {
    #[derive(serde::Deserialize)]
    struct Identified<'a> {
        #[serde(borrow)]
        id: &'a serde_json::value::RawValue,
    }
    let is_json = !matches!(error.kind(), ErrorKind::Syntax | ErrorKind::Utf8);
    let inside = error.pointer().strip_prefix("/params/arguments").filter(|_| is_json);
    let refusal = Error::invalid(inside.unwrap_or_default(), error.to_string());
    let identified =
        inside.and_then(|_| serde_json::from_slice::<Identified<'_>>(&request.body).ok());
    match identified.filter(|message| message.id.get().len() <= 256) {
        Some(_) if request.caller.is_anonymous() => Rejection::needs_credentials().respond(None),
        Some(message) => {
            let revision = Revision::of_headers(&request.head.headers);
            tool_result(
                message.id.get(),
                revision,
                &envelope::failure(&refusal, Version::current()),
            )
        }
        None => {
            Rejection::of(StatusCode::BAD_REQUEST, if is_json { -32600 } else { -32700 }, &refusal)
                .respond(None)
        }
    }
}
