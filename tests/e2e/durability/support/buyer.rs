//! A buyer that sends exactly what it is given, once.

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Buyer {
    pub url: String,
    pub bearer: String,
    pub http: reqwest::Client,
}

/// A valid buy with a new key.
pub fn buy(label: &str) -> Value {
    json!({
        "idempotency_key": format!("{:032x}", fastrand::u128(..)),
        "account": { "account_id": "main" },
        "brand": { "domain": "brand.example" },
        "start_time": "asap",
        "end_time": "2099-01-01T00:00:00Z",
        "packages": [{ "product_id": "video", "pricing_option_id": "cpm", "budget": 5000 }],
        "po_number": label,
    })
}

/// `base`, with the members of `more`.
pub fn with(base: &Value, more: Value) -> Value {
    let mut merged = base.clone();
    merged.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    merged
}

/// A buy that registers a webhook.
pub fn hooked(label: &str, url: &str) -> Value {
    with(&buy(label), json!({ "push_notification_config": { "url": url, "operation_id": "op-7" } }))
}

pub fn rpc(tool: &str, arguments: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments } })
}

/// An answer's error code, or "" if it has none.
pub fn code(answer: &Value) -> &str {
    answer["adcp_error"]["code"].as_str().unwrap_or_default()
}

/// `answer` as a replay gives it.
pub fn replayed(answer: &Value) -> Value {
    with(answer, json!({ "replayed": true }))
}

impl Buyer {
    pub fn new(url: impl Into<String>, bearer: &str) -> Buyer {
        let http = adcp_tests::net::http();
        Buyer { url: url.into(), bearer: bearer.to_owned(), http }
    }

    pub fn post(&self, body: impl Into<reqwest::Body>) -> reqwest::RequestBuilder {
        let request =
            self.http.post(&self.url).header("content-type", "application/json").body(body);
        if self.bearer.is_empty() { request } else { request.bearer_auth(&self.bearer) }
    }

    /// The whole JSON-RPC answer, or none if the connection failed.
    pub async fn send(&self, tool: &str, arguments: &Value) -> Option<Value> {
        self.post(rpc(tool, arguments).to_string()).send().await.ok()?.json().await.ok()
    }

    pub async fn call(&self, tool: &str, arguments: &Value) -> Value {
        let answer = self.send(tool, arguments).await.expect("the seller answers");
        answer.pointer("/result/structuredContent").unwrap_or_else(|| panic!("{answer}")).clone()
    }

    pub async fn create(&self, request: &Value) -> Value {
        self.call("create_media_buy", request).await
    }

    /// Polls the task of a `submitted` answer once.
    pub async fn poll(&self, submitted: &Value) -> Value {
        assert_eq!(submitted["status"], "submitted", "{submitted}");
        self.call(
            "get_task_status",
            &json!({ "task_id": submitted["task_id"], "include_result": true }),
        )
        .await
    }

    /// Polls it until it has `status`.
    pub async fn sees(&self, submitted: &Value, status: &str) -> Value {
        super::until(status, || async {
            Some(self.poll(submitted).await).filter(|task| task["status"] == status)
        })
        .await
    }

    /// Sends a buy until the answer is not `IDEMPOTENCY_IN_FLIGHT`.
    pub async fn insist(&self, request: &Value) -> Value {
        let settled = |answer: &Value| code(answer) != "IDEMPOTENCY_IN_FLIGHT";
        super::until("a settled claim", || async {
            Some(self.create(request).await).filter(settled)
        })
        .await
    }

    /// A document that the agent publishes.
    pub async fn get(&self, path: &str) -> reqwest::Response {
        self.http.get(self.url.replace("/mcp", path)).send().await.unwrap()
    }
}
