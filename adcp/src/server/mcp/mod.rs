//! MCP over streamable HTTP, with no sessions: each POST has one JSON answer.

mod revision;

use std::sync::{Arc, OnceLock};

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::StatusCode;
use serde_json::{Value, json};

use self::revision::Revision;
use super::Engine;
use super::admit::{Admitted, Rejection, json_response};
use super::envelope::{Ending, Sealed};
use super::rpc::{self, respond};
use crate::mode::Mode;
use crate::schema::Schemas;
use crate::types::json::{self, Node};
use crate::types::{Idempotency, Wire, tool};

/// The levels of JSON-RPC around a tool's arguments.
const FRAMING: usize = 2;

/// The bytes of `tools/list` that input schemas may take, together and each.
const ALL_INPUT_SCHEMAS: usize = 88_000;
const ONE_INPUT_SCHEMA: usize = 6_000;

/// A longer answer to a read is not repeated as text, which would double it on the wire and in a model's context.
const LONGEST_TEXT: usize = 16 << 10;
const TOO_LONG: &str = "The call succeeded, and its whole answer is in structuredContent. \
    To get a list as text too, ask for fewer items with pagination.max_results.";

pub(super) struct Mcp {
    engine: Arc<Engine>,
    /// The `tools` array, by whether the caller sees the controller and whether its wrappers apply.
    listings: [[OnceLock<Bytes>; 2]; 2],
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
        let doc = match rpc::parse(&self.engine, &request.body, FRAMING) {
            Ok(doc) => doc,
            Err(error) => {
                let inside = error.pointer().strip_prefix("/params/arguments");
                return rpc::unreadable(&request, &error, inside, |id, _, failure| {
                    tool_result(id, Revision::of_headers(&request.head.headers), failure, true)
                });
            }
        };
        let id = rpc::id(doc.root());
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
        let method = rpc::method(message)?;
        let Some(id) = id else {
            return if method.starts_with("notifications/") {
                Ok(StatusCode::ACCEPTED.into_response())
            } else {
                Err(rpc::malformed())
            };
        };
        let param = |name: &str| message.get("params")?.get(name);
        let revision = Revision::of(&request.head.headers, method, message.get("params"))?;
        let about = || json!({ "name": self.engine.name, "version": env!("CARGO_PKG_VERSION") });
        let result = match method {
            "tools/call" => {
                let name = param("name").and_then(Node::as_str).ok_or_else(|| {
                    Rejection::new(StatusCode::OK, -32602, "`params.name` must name a tool")
                })?;
                let answer = rpc::dispatch(&self.engine, request, name, param("arguments")).await?;
                let repeated = answer.body.len() <= LONGEST_TEXT
                    || answer.ending != Ending::Answered
                    || revision == Revision::Textual
                    || tool(name).is_none_or(|tool| tool.idempotency == Idempotency::Required);
                return Ok(tool_result(id.raw(), revision, answer, repeated));
            }
            "tools/list" => {
                let home = self.engine.home_mode(&request.caller).await;
                let tester = home.is_some_and(Mode::is_test);
                let wrapped =
                    home.is_some_and(|mode| self.engine.pool(&request.caller, mode).is_some());
                let tools = self.listings[usize::from(tester)][usize::from(wrapped)]
                    .get_or_init(|| self.listing(tester, wrapped).into());
                let before = |out: &mut Vec<u8>| {
                    out.extend_from_slice(revision.list_members().as_bytes());
                    out.extend_from_slice(b"\"tools\":");
                };
                return Ok(respond(id.raw(), 0, before, tools.clone(), &[]));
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
            "ping" if revision != Revision::PerRequest => json!({}),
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

    fn listing(&self, tester: bool, wrapped: bool) -> Vec<u8> {
        // The count is the same for every caller, so that no schema's size tells of the controller.
        let share = (ALL_INPUT_SCHEMAS / self.engine.tools(true).count()).min(ONE_INPUT_SCHEMA);
        let describe = |tool: &'static crate::types::ToolInfo| {
            let attached = &self.engine.registry.tools[tool.index];
            let wider = attached.wrappers.fields.as_ref().filter(|_| wrapped);
            let refused = |pointer: &str| wider.unwrap_or(&attached.fields).refuses(pointer);
            let mut input = Schemas::pinned().input_schema_without(tool, share, &refused);
            if wrapped && tool.name == "list_creatives" {
                // The overlay reads it. Clients drop a member that the schema does not name.
                input["properties"]["creative_ids"] = json!({
                    "type": "array", "items": { "type": "string" }, "deprecated": true,
                    "description": "Use filters.creative_ids.",
                });
            }
            json!({
                "name": tool.name,
                "description": tool.summary,
                "inputSchema": input,
                "annotations": { "readOnlyHint": !tool.mutating },
            })
        };
        self.engine.tools(tester).map(describe).collect::<Value>().to_vec()
    }
}

/// An answer as structured content, and if `repeated`, as text for hosts that show a model only that.
fn tool_result(id: &str, revision: Revision, answer: Sealed, repeated: bool) -> Response {
    let body = Bytes::from(answer.body);
    let text = if repeated { str::from_utf8(&body).unwrap_or_default() } else { TOO_LONG };
    let before = |out: &mut Vec<u8>| {
        out.extend_from_slice(revision.result_members().as_bytes());
        if answer.ending == Ending::Failed {
            out.extend_from_slice(b"\"isError\":true,");
        }
        out.extend_from_slice(b"\"content\":[{\"type\":\"text\",\"text\":");
        json::write_json_str(out, text);
        out.extend_from_slice(b"}],\"structuredContent\":");
    };
    respond(id, text.len() * 3 / 2, before, body.clone(), &[])
}
