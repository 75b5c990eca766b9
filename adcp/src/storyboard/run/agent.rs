//! What the runner knows of an agent, and what it sees in an answer.

use std::collections::HashSet;
use std::sync::OnceLock;

use http::HeaderMap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use url::Url;

use crate::Result;
use crate::client::{Client, Protocol, RawAnswer};
use crate::storyboard::bundle::{minor_line, on_the_wire};
use crate::storyboard::value::{Path, items};

pub(crate) const CONTROLLER: &str = "comply_test_controller";
const CAPABILITIES: &str = "get_adcp_capabilities";

pub(crate) struct Agent {
    /// It speaks the newest MCP revision that the agent has, as the official runner does: an agent
    /// may refuse a bad request differently under each.
    pub client: Client,
    pub protocol: Protocol,
    pub endpoint: Url,
    pub tools: Vec<String>,
    /// `null` if it gave none.
    pub capabilities: Value,
    /// The scenarios that its controller lists.
    pub scenarios: Option<Vec<String>>,
    /// The accounts that it has shown to be test accounts.
    pub test_accounts: Mutex<HashSet<String>>,
    /// `client` with the bundle's test key, once a step has needed it.
    pub signing_client: OnceLock<Client>,
    major: u64,
    /// None for 3.0, which has no `adcp_version`.
    version: Option<String>,
}

impl Agent {
    pub async fn discover(client: &Client, version: &str, account: &Value) -> Result<Agent> {
        let client = client.with_newest_mcp();
        let tools = client.tools().await?.into_iter().map(|tool| tool.name).collect();
        let (protocol, endpoint) = client.endpoint().await?;
        let mut agent = Agent {
            client,
            protocol,
            endpoint,
            tools,
            capabilities: Value::Null,
            scenarios: None,
            test_accounts: Mutex::default(),
            signing_client: OnceLock::new(),
            major: minor_line(version).0,
            version: (minor_line(version) > (3, 0)).then(|| on_the_wire(version)),
        };
        if agent.has(CAPABILITIES) {
            let mut seen = agent.ask(CAPABILITIES, json!({})).await?;
            if !seen.ok && seen.code() != Some("VERSION_UNSUPPORTED") {
                // An agent of 3.0 may refuse a member that it does not know.
                let pinned = agent.version.take();
                seen = agent.ask(CAPABILITIES, json!({})).await?;
                agent.version = pinned.filter(|_| !seen.ok);
            }
            agent.capabilities = if seen.ok { seen.data } else { Value::Null };
        }
        if agent.has(CONTROLLER) {
            let listed = agent
                .ask(CONTROLLER, json!({ "account": account, "scenario": "list_scenarios" }))
                .await?;
            agent.scenarios = match &listed.data["scenarios"] {
                Value::Array(names) => {
                    Some(names.iter().filter_map(Value::as_str).map(str::to_owned).collect())
                }
                Value::Object(named) => Some(named.keys().cloned().collect()),
                _ => None,
            };
        }
        Ok(agent)
    }

    pub fn has(&self, tool: &str) -> bool {
        self.tools.iter().any(|own| own == tool)
    }

    pub fn has_scenario(&self, scenario: &str) -> Option<bool> {
        Some(self.scenarios.as_ref()?.iter().any(|own| own == scenario))
    }

    /// Adds the version members that a request lacks.
    pub fn stamp(&self, request: &mut Value) {
        let Some(members) = request.as_object_mut() else { return };
        members.entry("adcp_major_version").or_insert(self.major.into());
        if let Some(version) = &self.version {
            members.entry("adcp_version").or_insert(version.as_str().into());
        }
    }

    /// A call of the runner's own.
    pub async fn ask(&self, tool: &str, mut request: Value) -> Result<Seen> {
        self.stamp(&mut request);
        Ok(Seen::answer(tool, self.client.call_raw(tool, &request).await?))
    }
}

/// What a step observed: an agent's answer, or what a probe found.
#[derive(Debug, Default)]
pub(crate) struct Seen {
    /// Whether it is a success.
    pub ok: bool,
    /// What paths are resolved in.
    pub data: Value,
    /// The structured error of a failure.
    pub error: Value,
    pub status: Option<u16>,
    pub headers: HeaderMap,
    /// The whole JSON-RPC message.
    pub body: Value,
    /// The other answers of a parallel dispatch.
    pub others: Vec<Seen>,
}

/// The members that say nothing of whether a call worked.
const ENVELOPE: &str = "status errors message context context_id ext adcp_version adcp_major_version \
    task_id timestamp replayed sandbox governance_context cache_scope";

impl Seen {
    pub fn found(data: Value) -> Seen {
        Seen { ok: true, data, ..Seen::default() }
    }

    pub fn answer(tool: &str, answer: RawAnswer) -> Seen {
        let RawAnswer { data, is_error, error, status, headers, body, .. } = answer;
        let ok = !is_error && data.as_ref().is_some_and(|data| !is_failure(tool, data));
        // A refusal by the transport has no AdCP object; its own error stands in.
        let data = data.unwrap_or_else(|| {
            let said = ["error", "result.content[0].text"]
                .iter()
                .find_map(|path| Path(path).present(&body));
            json!({ "error": said.unwrap_or(&body) })
        });
        let stated =
            [&data["adcp_error"], &data["errors"][0]].into_iter().find(|error| error.is_object());
        let error = error.or(stated.cloned()).filter(|_| !ok).unwrap_or_default();
        Seen { ok, data, error, status: Some(status.as_u16()), headers, body, others: Vec::new() }
    }

    pub fn code(&self) -> Option<&str> {
        let data = &self.data;
        let first = data["errors"][0]["code"].as_str().filter(|_| !self.ok);
        let others = [
            &self.error["code"],
            &data["adcp_error"]["code"],
            &data["error_code"],
            &data["code"],
            &data["error"]["code"],
        ];
        let of_controller = data["error"].as_str().filter(|_| data["success"] == false);
        first.or_else(|| others.into_iter().find_map(Value::as_str)).or(of_controller)
    }

    /// One line on a failure.
    pub fn complaint(&self) -> String {
        let data = &self.data;
        let said = [
            &self.error["message"],
            &data["error_detail"],
            &data["error"]["message"],
            &data["error"],
            &data["message"],
        ];
        let said = said
            .into_iter()
            .find_map(Value::as_str)
            .map_or_else(|| data.to_string(), str::to_owned);
        match (self.code(), self.status) {
            (Some(code), _) => format!("{code}: {said}"),
            (None, Some(status @ 300..)) => format!("HTTP {status}: {said}"),
            (None, _) => said,
        }
    }

    /// The `WWW-Authenticate` header, or an empty text.
    pub fn challenge(&self) -> &str {
        self.headers
            .get("www-authenticate")
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }

    /// Whether it is an HTTP refusal whose challenge has this error code.
    pub fn is_challenge_of(&self, code: &str) -> bool {
        self.status == Some(401) && self.challenge().contains(&format!("error=\"{code}\""))
    }

    /// The wait that an error asks for.
    pub fn retry_after(&self) -> Option<f64> {
        self.error["retry_after"].as_f64().filter(|seconds| *seconds >= 0.0)
    }
}

/// The status of an answer whose task has not ended.
pub(crate) fn open_status(answer: &Value) -> Option<&str> {
    answer["status"]
        .as_str()
        .filter(|status| ["submitted", "working", "input-required"].contains(status))
}

/// Whether an object that the transport did not mark reports a failure. Errors beside a result are warnings.
fn is_failure(tool: &str, data: &Value) -> bool {
    let is_envelope = |key: &String| ENVELOPE.split(' ').any(|known| known == key);
    let has_result = data.as_object().is_some_and(|members| !members.keys().all(is_envelope));
    let complains = !items(&data["errors"]).is_empty();
    match data["status"].as_str() {
        Some("failed") => true,
        // A seller may decline a brief, which is an answer.
        Some("rejected") => tool != "get_products" || complains || data["adcp_error"].is_object(),
        _ if data["adcp_error"]["code"].is_string() || data["success"] == false => true,
        Some("submitted") => false,
        _ => complains && !has_result,
    }
}
