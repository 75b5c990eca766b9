//! MCP over streamable HTTP, with no sessions: each POST has one JSON answer.

mod revision;
mod tool_list;

use std::sync::{Arc, OnceLock};

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::StatusCode;
use serde_json::json;

use self::revision::Revision;
use super::Engine;
use super::admit::Admitted;
use super::envelope::{Ending, Sealed};
use super::rejection::{Rejection, json_response};
use super::rpc::{self, respond};
use crate::mode::Mode;
use crate::types::Wire;
use crate::types::json::{self, Kind, Node};

/// The levels of JSON-RPC around a tool's arguments.
const FRAMING: usize = 2;

/// The spec's limit on a text item that is read as JSON.
const LONGEST_TEXT: usize = 1 << 20;
const TOO_LONG: &str = "The call succeeded, and its whole answer is in structuredContent. \
    To get a list as text too, ask for fewer items with pagination.max_results.";

/// The most messages in a batch.
const LONGEST_BATCH: usize = 20;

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
        super::long_request::run(request.weight, std::pin::pin!(self.respond(request))).await
    }

    async fn respond(&self, request: Admitted) -> Response {
        let doc = match rpc::parse(&self.engine, &request.body, FRAMING) {
            Ok(doc) => doc,
            Err(error) => {
                let inside = error.pointer().strip_prefix("/params/arguments");
                return rpc::unreadable(&request, &error, inside, |id, _, failure| {
                    tool_result(id, Revision::of_headers(&request.head.headers), failure, true)
                });
            }
        };
        if doc.root().kind() == Kind::Array {
            let answered = Box::pin(self.answer_batch(&request, doc.root())).await;
            return answered.unwrap_or_else(|rejection| rejection.respond(None));
        }
        let id = rpc::id(doc.root());
        self.answer(&request, doc.root(), id)
            .await
            .unwrap_or_else(|rejection| rejection.respond(id))
    }

    /// Answers each message in turn. A signature is checked for one operation, so an agent that verifies them takes no batch.
    async fn answer_batch(
        &self,
        request: &Admitted,
        batch: Node<'_>,
    ) -> Result<Response, Box<Rejection>> {
        let is_taken =
            revision::has_batches(&request.head.headers) && self.engine.signatures.is_none();
        if !is_taken || batch.items().next().is_none() {
            return Err(rpc::malformed());
        } else if batch.len() > LONGEST_BATCH {
            let message = format!("a batch has at most {LONGEST_BATCH} messages");
            return Err(Rejection::new(StatusCode::BAD_REQUEST, -32600, message));
        }
        let mut replies = Vec::new();
        for (index, message) in batch.items().enumerate() {
            let id = rpc::id(message);
            let counted = if index == 0 { Ok(()) } else { self.engine.count(&request.caller) };
            let reply = match counted {
                Ok(()) => self.answer(request, message, id).await,
                Err(rejection) => Err(rejection),
            };
            let reply = reply.unwrap_or_else(|rejection| rejection.respond(id)).into_body();
            let reply = axum::body::to_bytes(reply, usize::MAX).await.unwrap_or_default();
            replies.extend(Some(reply).filter(|own| !own.is_empty()));
        }
        Ok(match replies.is_empty() {
            true => StatusCode::ACCEPTED.into_response(),
            false => json_response([b"[", &replies.join(&b","[..])[..], b"]"].concat()),
        })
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
                let answer =
                    rpc::dispatch(&self.engine, request, (name, -32602), param("arguments"));
                let answer = answer.await?;
                let repeated = answer.body.len() <= LONGEST_TEXT
                    || answer.ending != Ending::Answered
                    || revision == Revision::Textual;
                return Ok(tool_result(id.raw(), revision, answer, repeated));
            }
            "tools/list" => {
                let home = self.engine.home_mode(&request.caller).await;
                let tester = home.is_some_and(Mode::is_test);
                let wrapped =
                    home.is_some_and(|mode| self.engine.pool(&request.caller, mode).is_some());
                let tools = self.listings[usize::from(tester)][usize::from(wrapped)]
                    .get_or_init(|| tool_list::list(&self.engine, tester, wrapped).into());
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
