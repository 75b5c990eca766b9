//! An agent whose every answer a test scripts.

use std::sync::Arc;

use adcp::Client;
use adcp::storyboard::{Report, Runner, Storyboard};
use adcp_tests::net;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing::post};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub const TOKEN: &str = "sk-live-4f9a8b7c6d5e4f3a";

/// One call of a tool.
#[derive(Clone, Debug)]
pub struct Call {
    pub tool: String,
    pub input: Value,
    pub authorization: Option<String>,
    /// The agent's own origin.
    pub origin: String,
}

pub struct Agent {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

/// An answer that is an error.
pub fn refusal(code: &str) -> Value {
    json!({ "status": "failed", "adcp_error": { "code": code, "message": "refused" } })
}

impl Agent {
    /// Serves the tools that `tools` lists. An answer with `$status` is that HTTP status, with `$challenge`.
    pub async fn new(
        tools: &str,
        answer: impl Fn(&Call) -> Value + Send + Sync + 'static,
    ) -> Agent {
        Agent::with_routes(tools, |_| Router::new(), answer).await
    }

    pub async fn with_routes(
        tools: &str,
        routes: impl FnOnce(&str) -> Router,
        answer: impl Fn(&Call) -> Value + Send + Sync + 'static,
    ) -> Agent {
        let tools: Value = tools.split_whitespace().map(|name| json!({ "name": name })).collect();
        let (calls, answer) = (Arc::<Mutex<Vec<Call>>>::default(), Arc::new(answer));
        let origin = net::serve(|origin| {
            let (calls, own) = (calls.clone(), origin.to_owned());
            let mcp = move |headers: HeaderMap, Json(message): Json<Value>| async move {
                let result = match message["method"].as_str() {
                    Some("initialize") => json!({ "protocolVersion": "2025-11-25" }),
                    Some("tools/list") => json!({ "tools": tools }),
                    Some("tools/call") => {
                        let call = Call {
                            tool: message["params"]["name"].as_str().unwrap().to_owned(),
                            input: message["params"]["arguments"].clone(),
                            authorization: headers
                                .get("authorization")
                                .map(|value| value.to_str().unwrap().to_owned()),
                            origin: own,
                        };
                        calls.lock().push(call.clone());
                        let data = answer(&call);
                        if data["$status"].is_number() {
                            return bare(&data);
                        }
                        json!({ "isError": data["adcp_error"].is_object(), "structuredContent": data })
                    }
                    _ => return StatusCode::ACCEPTED.into_response(),
                };
                Json(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
                    .into_response()
            };
            routes(origin).route("/mcp", post(mcp))
        });
        Agent { url: format!("{}/mcp", origin.await), calls }
    }

    pub fn client(&self) -> Client {
        Client::mcp(&self.url).unwrap().bearer(TOKEN)
    }

    pub fn runner(&self) -> Runner {
        Runner::new(&self.client())
    }

    pub async fn run(&self, story: &Storyboard) -> Report {
        story.run(&self.client()).await.unwrap()
    }

    /// What it was sent for a tool.
    pub fn inputs(&self, tool: &str) -> Vec<Value> {
        self.calls
            .lock()
            .iter()
            .filter(|call| call.tool == tool)
            .map(|call| call.input.clone())
            .collect()
    }
}

fn bare(data: &Value) -> Response {
    let mut response =
        StatusCode::from_u16(data["$status"].as_u64().unwrap() as u16).unwrap().into_response();
    if let Some(challenge) = data["$challenge"].as_str() {
        response.headers_mut().insert("www-authenticate", challenge.parse().unwrap());
    }
    response
}

pub fn story(yaml: &str) -> Storyboard {
    Storyboard::parse("story.yaml", &format!("id: story\n{yaml}"))
        .unwrap_or_else(|error| panic!("{error}\n{yaml}"))
}

/// A storyboard of one phase, with a step on each line.
pub fn steps(lines: &str) -> Storyboard {
    let lines = lines.lines().map(str::trim).filter(|line| !line.is_empty());
    let steps: String = lines.map(|line| format!("      - {{ {line} }}\n")).collect();
    story(&format!("phases:\n  - id: only\n    steps:\n{steps}"))
}

/// Each step's verdict, or its reason if it was skipped, with spaces between.
pub fn verdicts(report: &Report) -> String {
    let word = |step: &adcp::storyboard::StepResult| match step.skip() {
        Some(skip) => skip.reason.to_string(),
        None => format!("{:?}", step.verdict).to_lowercase(),
    };
    report.steps().map(|(_, step)| word(step)).collect::<Vec<_>>().join(" ")
}

/// Asserts the verdicts of a run, and shows the run if they differ.
#[track_caller]
pub fn assert_verdicts(report: &Report, expected: &str) {
    assert_eq!(verdicts(report), expected, "\n{report:#}");
}

pub async fn run(runner: Runner, story: &Storyboard) -> Report {
    runner.run(std::slice::from_ref(story)).await.unwrap()
}
