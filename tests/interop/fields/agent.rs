//! A running agent, as its buyers, its staff and its upstream see it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use adcp::store::Store;
use adcp_tests::{net, programs};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::recorder::Recorder;

/// How many callers an agent is configured with. Each request that is accepted uses one up.
const CALLERS: usize = 1500;

/// The live callers, as the lines of a configuration. Each one's name is also its bearer.
pub fn callers(tenant: &str) -> String {
    let caller = |name| {
        format!(
            "\n[[caller]]\nname = \"{name}\"\ntoken = \"{name}\"\ntenant = \"{tenant}\"\nmode = \"live\"\n"
        )
    };
    (0..CALLERS).map(caller_name).map(caller).collect()
}

fn caller_name(number: usize) -> String {
    format!("live-caller-{number:05}")
}

pub struct Agent {
    pub name: &'static str,
    pub upstream: Recorder,
    url: String,
    store: String,
    http: reqwest::Client,
    callers_used: AtomicUsize,
    tickets_seen: Mutex<BTreeSet<String>>,
}

impl Agent {
    pub fn new(name: &'static str, url: String, store: &Path, upstream: Recorder) -> Agent {
        Agent {
            name,
            upstream,
            url,
            store: format!("sqlite:{}", store.display()),
            http: net::http(),
            callers_used: AtomicUsize::new(0),
            tickets_seen: Mutex::default(),
        }
    }

    /// A caller that has sent nothing yet.
    pub fn new_caller(&self) -> String {
        let number = self.callers_used.fetch_add(1, Ordering::Relaxed);
        assert!(number < CALLERS, "the sweep needs more callers");
        caller_name(number)
    }

    async fn rpc(&self, caller: &str, method: &str, params: Value) -> Value {
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let sent = self.http.post(&self.url).bearer_auth(caller).json(&body).send().await;
        sent.expect("the agent responds").json().await.expect("the response is JSON")
    }

    /// The tools that a live caller is offered.
    pub async fn tools(&self) -> Vec<String> {
        let listed = self.rpc(&self.new_caller(), "tools/list", json!({})).await;
        let tools = listed["result"]["tools"].as_array().unwrap_or_else(|| panic!("{listed}"));
        tools.iter().filter_map(|tool| tool["name"].as_str().map(str::to_owned)).collect()
    }

    pub async fn call(&self, caller: &str, tool: &str, request: &Value) -> Value {
        let params = json!({ "name": tool, "arguments": request });
        let mut response = self.rpc(caller, "tools/call", params).await;
        let content = response.pointer_mut("/result/structuredContent").map(Value::take);
        content.unwrap_or_else(|| panic!("{tool} has no AdCP response: {response}"))
    }

    /// The tickets that the seller's staff have been given since the last call.
    pub fn new_tickets(&self) -> Vec<Value> {
        let mut command = std::process::Command::new(programs::binary("adcp"));
        let listed = command.args(["work", "--store", &self.store, "list"]).output().unwrap();
        assert!(listed.status.success(), "{listed:?}");
        let tickets = serde_json::Deserializer::from_slice(&listed.stdout).into_iter::<Value>();
        let mut seen = self.tickets_seen.lock();
        tickets.map(Result::unwrap).filter(|own| seen.insert(own["ticket"].to_string())).collect()
    }

    /// All stored records of one kind.
    pub async fn records(&self, kind: &'static str) -> BTreeSet<String> {
        let store = Store::open(&self.store).await.unwrap();
        let scopes = store.scopes(None, 100_000).await.unwrap().expect("SQLite lists its scopes");
        let mut found = BTreeSet::new();
        for (_, scope) in scopes.iter().filter(|(own, _)| own == kind) {
            let records = store.list(kind, scope, None, 100).await.unwrap();
            // The scope comes along, so that equal records of two callers are both there.
            found.extend(records.iter().map(|own| {
                let value: Value = serde_json::from_slice(&own.value).unwrap();
                json!([scope, value]).to_string()
            }));
        }
        found
    }
}
