//! Three recording upstreams, and a buyer that speaks plain MCP and A2A.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use adcp::prelude::*;
use adcp::server::{Limits, Spawned};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::seller::{Books, Seller};

/// A request that an upstream received.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub target: String,
    pub headers: reqwest::header::HeaderMap,
    pub body: String,
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

/// A server that keeps every request.
#[derive(Clone)]
pub struct Recorder {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Recorder {
    pub async fn start(
        answer: impl Fn(&Seen) -> Response + Clone + Send + Sync + 'static,
    ) -> Recorder {
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let log = seen.clone();
        let record = async move |request: Request| {
            let (head, body) = request.into_parts();
            let body =
                String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap().to_vec())
                    .unwrap();
            let seen = Seen {
                method: head.method.to_string(),
                target: head.uri.to_string(),
                headers: head.headers,
                body,
            };
            log.lock().push(seen.clone());
            answer(&seen)
        };
        Recorder { url: adcp_tests::net::serve(|_| Router::new().fallback(record)).await, seen }
    }

    /// An ad server whose order ids begin with `name`.
    pub async fn ad_server(name: &'static str, approving: &Arc<AtomicBool>) -> Recorder {
        let (orders, approving) = (Arc::new(AtomicUsize::new(0)), approving.clone());
        Recorder::start(move |seen| {
            let new = || format!("{name}-{}", orders.fetch_add(1, Ordering::Relaxed));
            let id = seen.target.rsplit_once("/orders/").map_or_else(new, |(_, id)| id.to_owned());
            Json(json!({ "id": id, "approved": approving.load(Ordering::Relaxed) })).into_response()
        })
        .await
    }

    /// The requests since this was last asked.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock())
    }
}

pub struct World {
    pub books: Books,
    /// In the order of [`Mode::ALL`].
    pub upstreams: [Recorder; 3],
    /// Whether the upstreams approve orders.
    pub approving: Arc<AtomicBool>,
}

impl World {
    /// Callers named `live`, `sandbox` and `mock`, each at home in that mode and with an account in every mode.
    pub async fn new() -> World {
        let (books, approving) = (Books::default(), Arc::new(AtomicBool::new(true)));
        for caller in Mode::ALL.map(Mode::as_str) {
            books.set(caller, "home", caller);
            for mode in Mode::ALL.map(Mode::as_str) {
                books.set(caller, &format!("acct-{mode}"), mode);
                books.set(caller, &format!("{mode}.example"), mode);
            }
        }
        let upstreams = Mode::ALL.map(|mode| Recorder::ad_server(mode.as_str(), &approving));
        let upstreams = futures_util::future::join_all(upstreams).await.try_into().ok().unwrap();
        World { books, upstreams, approving }
    }

    pub fn upstream(&self, mode: Mode) -> &Recorder {
        &self.upstreams[mode as usize]
    }

    /// A server with no upstream.
    pub fn bare(&self) -> Server<Seller> {
        Server::new(Seller::new(&self.books), keys()).limits(Limits::default().without_rates())
    }

    /// A server with all three, whose tokens are `MODE-token` and then `suffix`.
    pub fn server_with(&self, suffix: &str) -> Server<Seller> {
        self.bare()
            .live(&self.upstreams[0].url, Live::secret(format!("live-token{suffix}")))
            .sandbox(&self.upstreams[1].url, Sandbox::secret(format!("sandbox-token{suffix}")))
            .mock(&self.upstreams[2].url, Mock::secret(format!("mock-token{suffix}")))
    }

    pub fn server(&self) -> Server<Seller> {
        self.server_with("")
    }

    /// How many requests each upstream has had since this was last asked.
    pub fn traffic(&self) -> [usize; 3] {
        self.upstreams.each_ref().map(|upstream| upstream.take().len())
    }
}

/// Each caller's key is its name.
pub fn keys() -> ApiKeys {
    ["live", "sandbox", "mock", "stranger"]
        .into_iter()
        .fold(ApiKeys::new(), |keys, name| keys.key(name, Caller::new(name)))
}

/// The method that calls a tool over MCP, A2A 1.0 and A2A 0.3, and where each puts the AdCP answer.
pub const WAYS: [(&str, &str); 3] = [
    ("tools/call", "/result/structuredContent"),
    ("SendMessage", "/result/task/artifacts/0/parts/0/data"),
    ("message/send", "/result/artifacts/0/parts/0/data"),
];

#[derive(Clone)]
pub struct Buyer {
    http: reqwest::Client,
    origin: String,
    key: Option<&'static str>,
    calls: Arc<AtomicUsize>,
}

impl Buyer {
    pub fn of(agent: &Spawned, key: impl Into<Option<&'static str>>) -> Buyer {
        Buyer {
            http: adcp_tests::net::http(),
            origin: agent.base_url(),
            key: key.into(),
            calls: Arc::default(),
        }
    }

    /// The whole HTTP answer to a JSON-RPC request, but for its date.
    pub async fn rpc(&self, method: &str, params: Value) -> (u16, String, Value) {
        let path = if method.starts_with("tools/") { "mcp" } else { "a2a" };
        let request = self
            .http
            .post(format!("{}/{path}", self.origin))
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let mut response = self
            .key
            .iter()
            .fold(request, |request, key| request.bearer_auth(key))
            .send()
            .await
            .unwrap();
        response.headers_mut().remove("date");
        (
            response.status().as_u16(),
            format!("{:?}", response.headers()),
            response.json().await.unwrap(),
        )
    }

    /// Like [`rpc`](Self::rpc), for a call of `tool` by one of [`WAYS`].
    pub async fn invoke(&self, way: &str, tool: &str, input: &Value) -> (u16, String, Value) {
        let parts = [json!({ "data": { "skill": tool, "input": input } })];
        let params = match way {
            "tools/call" => json!({ "name": tool, "arguments": input }),
            _ => json!({ "message": { "messageId": "m", "parts": parts } }),
        };
        self.rpc(way, params).await
    }

    /// The AdCP answer. Calls take the transports in turn, so every test crosses them too.
    pub async fn call(&self, tool: &str, input: Value) -> Value {
        let (way, place) = WAYS[self.calls.fetch_add(1, Ordering::Relaxed) % WAYS.len()];
        let (.., answer) = self.invoke(way, tool, &input).await;
        answer.pointer(place).unwrap_or_else(|| panic!("{answer}")).clone()
    }

    pub async fn products(&self, account: Option<Value>, brief: &str) -> Value {
        let mut request = json!({ "buying_mode": "brief", "brief": brief });
        account.into_iter().for_each(|account| request["account"] = account);
        self.call("get_products", request).await
    }

    /// Polls a task until it has ended.
    pub async fn wait(&self, submitted: &Value) -> Value {
        assert_eq!(submitted["status"], "submitted", "{submitted}");
        for _ in 0..3000 {
            let task = self
                .call(
                    "get_task_status",
                    json!({ "task_id": submitted["task_id"], "include_result": true }),
                )
                .await;
            if task["status"] != "submitted" {
                return task;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("the task never ended");
    }
}

pub fn by_id(mode: Mode) -> Value {
    json!({ "account_id": format!("acct-{mode}") })
}

pub fn by_brand(mode: Mode) -> Value {
    json!({ "brand": { "domain": format!("{mode}.example") }, "operator": "agency.example" })
}

pub fn buy(account: Value, budget: f64) -> Value {
    json!({
        "idempotency_key": format!("key-{:032x}", fastrand::u128(..)),
        "account": account,
        "brand": { "domain": "brand.example" },
        "start_time": "2099-01-01T00:00:00Z",
        "end_time": "2099-02-01T00:00:00Z",
        "packages": [{ "product_id": "display", "pricing_option_id": "cpm", "budget": budget }],
    })
}

pub fn code(answer: &Value) -> &str {
    answer["adcp_error"]["code"].as_str().unwrap_or("no error")
}

/// Why a server refuses to start.
pub async fn refusal<P: Platform>(server: Server<P>) -> String {
    server.spawn().await.err().expect("the server started").to_string()
}
