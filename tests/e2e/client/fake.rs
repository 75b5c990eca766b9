//! Scripted agents, for answers that our own server would never give.

use std::sync::Arc;

use adcp::{Client, client::Protocol};
use axum::{
    Json, Router,
    body::Bytes,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub const BOTH: [Protocol; 2] = [Protocol::Mcp, Protocol::A2a];
pub const CARD: &str = "/.well-known/agent-card.json";
pub const PROFILE: &str = "https://adcontextprotocol.org/extensions/adcp/v3";

/// A request that a fake has had.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: Method,
    pub path: String,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    pub body: Value,
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.header("host"))
    }

    pub fn rpc(&self) -> &str {
        self.body["method"].as_str().unwrap_or_default()
    }

    /// The tool and its input, on either transport.
    pub fn call(&self) -> Option<(&str, &Value)> {
        let params = &self.body["params"];
        let data = &params["message"]["parts"][0]["data"];
        match data["skill"].as_str() {
            Some(skill) => Some((skill, data.get("input").unwrap_or(&data["parameters"]))),
            None => Some((params["name"].as_str()?, &params["arguments"])),
        }
    }

    pub fn message(&self, result: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.body["id"], "result": result })
    }

    pub fn result(&self, result: Value) -> Response {
        Json(self.message(result)).into_response()
    }

    pub fn error(&self, error: Value) -> Response {
        Json(json!({ "jsonrpc": "2.0", "id": self.body["id"], "error": error })).into_response()
    }

    /// Wraps an AdCP object as this request's transport does.
    pub fn answer(&self, data: Value) -> Response {
        let failed = data.get("adcp_error").is_some();
        let state = if failed { "TASK_STATE_FAILED" } else { "TASK_STATE_COMPLETED" };
        self.result(match self.rpc() {
            "tools/call" => json!({ "content": [], "structuredContent": data, "isError": failed }),
            _ => json!({ "task": {
                "id": "t", "status": { "state": state }, "artifacts": [{ "parts": [{ "data": data }] }],
            } }),
        })
    }

    /// The answer to a handshake or to a request for the card.
    pub fn greeting(&self) -> Response {
        match (&*self.path, self.rpc()) {
            (CARD, _) => Json(card(&format!("{}/a2a", self.origin()))).into_response(),
            ("/mcp", "initialize") => self.result(json!({ "protocolVersion": "2025-06-18" })),
            ("/mcp", "notifications/initialized") => StatusCode::ACCEPTED.into_response(),
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    }
}

pub fn card(endpoint: &str) -> Value {
    json!({
        "supportedInterfaces": [{ "url": endpoint, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" }],
        "capabilities": { "extensions": [{ "uri": PROFILE }] },
        "skills": [{ "id": "get_products", "name": "Products" }],
    })
}

pub fn capabilities() -> Value {
    json!({ "status": "completed", "supported_protocols": ["media_buy"], "adcp": {
        "major_versions": [3], "supported_versions": ["3.1", "3.2"],
        "idempotency": { "supported": true, "replay_ttl_seconds": 3600 },
    } })
}

pub struct Fake {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Fake {
    /// Answers every request with `script`.
    pub async fn http(script: impl FnMut(&Seen) -> Response + Send + 'static) -> Fake {
        let (seen, script) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(script)));
        let log = seen.clone();
        let handler = move |method: Method, uri: Uri, headers: HeaderMap, bytes: Bytes| async move {
            let body = serde_json::from_slice(&bytes).unwrap_or_default();
            let request = Seen { method, path: uri.path().to_owned(), headers, bytes, body };
            log.lock().push(request.clone());
            script.lock()(&request)
        };
        Fake { url: adcp_tests::net::serve(|_| Router::new().fallback(handler)).await, seen }
    }

    /// Greets on both transports, and answers every tool call with `script`.
    pub async fn calls(mut script: impl FnMut(&Seen) -> Response + Send + 'static) -> Fake {
        Fake::http(move |seen| if seen.call().is_some() { script(seen) } else { seen.greeting() })
            .await
    }

    /// An agent with these capabilities, whose other tools `script` answers.
    pub async fn agent_with(
        capabilities: Value,
        mut script: impl FnMut(&Seen) -> Response + Send + 'static,
    ) -> Fake {
        Fake::calls(move |seen| match seen.call() {
            Some(("get_adcp_capabilities", _)) => seen.answer(capabilities.clone()),
            _ => script(seen),
        })
        .await
    }

    /// An ordinary agent that gives these AdCP objects in turn, and then the last one again.
    pub async fn agent(answers: impl Into<Vec<Value>>) -> Fake {
        let mut answers = answers.into();
        Fake::agent_with(capabilities(), move |seen| {
            seen.answer(if answers.len() > 1 { answers.remove(0) } else { answers[0].clone() })
        })
        .await
    }

    pub fn client(&self, protocol: Protocol) -> Client {
        adcp_tests::buyer::client(&self.url, protocol)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }

    /// The input of each call of `tool`.
    pub fn inputs(&self, tool: &str) -> Vec<Value> {
        let seen = self.seen();
        let calls = seen.iter().filter_map(Seen::call).filter(|(name, _)| *name == tool);
        calls.map(|(_, input)| input.clone()).collect()
    }
}
