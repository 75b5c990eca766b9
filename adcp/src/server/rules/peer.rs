//! One call to another agent, such as a buyer's governance agent, over MCP and under the destination rules.

use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use serde_json::{Value, json};

use crate::server::Call;
use crate::server::rules::values::Object;
use crate::wire::destination::{Answer, Destinations, Refusal};

/// The spec's limit on a governance check. It covers every attempt.
const PATIENCE: Duration = Duration::from_secs(10);
const BEFORE_RETRY: Duration = Duration::from_millis(200);
const MAX_ANSWER: usize = 1 << 20;
const REVISION: &str = "2025-06-18";

/// An agent that the server calls.
pub(super) struct Peer<'a> {
    pub destinations: &'a Destinations,
    pub url: &'a str,
    /// Adds the credentials for a body to its headers.
    pub authorize: &'a (dyn Fn(&mut HeaderMap, &[u8]) + Sync),
}

struct Link<'a> {
    call: Call<'a>,
    peer: &'a Peer<'a>,
    session: HeaderMap,
}

impl Peer<'_> {
    /// The agent's answer, or its `adcp_error`. A failed exchange is tried once more.
    pub async fn call(
        &self,
        call: Call<'_>,
        tool: &str,
        request: &Value,
    ) -> Result<Value, Refusal> {
        let attempt = || Link { call, peer: self, session: HeaderMap::new() }.ask(tool, request);
        let attempts = async {
            match attempt().await {
                Err(Refusal::Failed(_)) => {
                    tokio::time::sleep(BEFORE_RETRY).await;
                    attempt().await
                }
                outcome => outcome,
            }
        };
        tokio::time::timeout(PATIENCE, attempts)
            .await
            .unwrap_or_else(|_| Err(failed("it timed out")))
    }
}

fn failed(why: impl ToString) -> Refusal {
    Refusal::Failed(why.to_string())
}

impl Link<'_> {
    async fn ask(mut self, tool: &str, request: &Value) -> Result<Value, Refusal> {
        let client = json!({ "name": self.call.engine.name, "version": env!("CARGO_PKG_VERSION") });
        let hello =
            json!({ "protocolVersion": REVISION, "capabilities": {}, "clientInfo": client });
        let opened = self.post(json!({ "id": 1, "method": "initialize", "params": hello })).await?;
        // An agent that has no handshake is called all the same.
        if let Some(revision) =
            result(&opened, 1).ok().and_then(|own| own.word("protocolVersion").parse().ok())
        {
            self.session.insert("mcp-protocol-version", revision);
            if let Some(id) = opened.headers.get("mcp-session-id") {
                self.session.insert("mcp-session-id", id.clone());
            }
            self.post(json!({ "method": "notifications/initialized" })).await?;
        }
        let params = json!({ "name": tool, "arguments": request });
        let result = result(
            &self.post(json!({ "id": 2, "method": "tools/call", "params": params })).await?,
            2,
        )?;

        let mut texts = result
            .list("content")
            .iter()
            .filter_map(|item| serde_json::from_str(item.word("text")).ok());
        let answer =
            result.get("structuredContent").cloned().or_else(|| texts.find(Value::is_object));
        let answer = answer.ok_or_else(|| failed("its result has no AdCP answer"))?;
        Ok(if result["isError"] == true { answer.only(&["adcp_error"]) } else { answer })
    }

    async fn post(&self, mut message: Value) -> Result<Answer, Refusal> {
        let (destinations, mode) = (self.peer.destinations, self.call.mode());
        message["jsonrpc"] = "2.0".into();
        let body = message.to_string();
        let mut request =
            reqwest::Request::new(Method::POST, destinations.check(mode, self.peer.url)?);
        let headers = request.headers_mut();
        headers.clone_from(&self.session);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        (self.peer.authorize)(headers, body.as_bytes());
        *request.body_mut() = Some(body.into());
        destinations.send(mode, request, MAX_ANSWER).await
    }
}

/// The result of the request `id`, from a JSON body or an event stream.
fn result(answer: &Answer, id: u32) -> Result<Value, Refusal> {
    let body = String::from_utf8_lossy(&answer.body).replace("\r\n", "\n");
    let data = |event: &str| {
        event.lines().filter_map(|line| line.strip_prefix("data:")).collect::<Vec<_>>().join("\n")
    };
    let texts = std::iter::once(body.clone()).chain(body.split("\n\n").map(data));
    let mut messages = texts.filter_map(|text| serde_json::from_str::<Value>(&text).ok());
    let reply = messages.find(|message| message["id"] == id && message.has("result"));
    let result =
        reply.filter(|_| answer.status.is_success()).and_then(|mut reply| reply.unset("result"));
    result.ok_or_else(|| failed(format!("it answered {} with no result", answer.status)))
}
