//! The recent calls to test upstreams, for `query_upstream_traffic`. Each node keeps its own, in memory.

use std::collections::VecDeque;
use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Refusal;
use crate::platform::Scope;
use crate::server::Call;
use crate::types::json::Node;
use crate::upstream::Exchange;

const CALLERS: NonZeroUsize = NonZeroUsize::new(64).unwrap();
const CALLS_EACH: usize = 256;
const BODY_BYTES: usize = 64 << 10;

/// Parts of the member names whose values are never shown.
const SECRET_NAMES: [&str; 7] =
    ["authorization", "credential", "token", "api_key", "apikey", "password", "secret"];

pub(crate) struct Traffic(Mutex<LruCache<String, VecDeque<Exchange>>>);

impl Default for Traffic {
    fn default() -> Traffic {
        Traffic(Mutex::new(LruCache::sparse(CALLERS)))
    }
}

impl Traffic {
    /// Keeps the calls that a request has made to a test upstream.
    pub fn record(&self, scope: &Scope) {
        for mut exchange in scope.trail.take_exchanges() {
            exchange.body.take_if(|body| body.len() > BODY_BYTES);
            let mut callers = self.0.lock();
            let calls = callers.get_or_insert_mut(scope.of_caller(), VecDeque::new);
            if calls.len() == CALLS_EACH {
                calls.pop_front();
            }
            calls.push_back(exchange);
        }
    }
}

pub(super) fn query(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let since = params
        .get("since_timestamp")
        .and_then(Node::as_str)
        .map(str::parse::<jiff::Timestamp>)
        .transpose();
    let since = since
        .map_err(|_| Refusal::invalid_params("`params.since_timestamp` must be a date-time"))?
        .unwrap_or_default();
    let limit = params.get("limit").and_then(Node::as_u64).unwrap_or(100) as usize;
    let calls =
        call.engine.traffic.0.lock().get(&call.scope().of_caller()).cloned().unwrap_or_default();
    let calls: Vec<_> =
        calls.iter().filter(|exchange| exchange.at >= since.as_millisecond()).collect();
    Ok(json!({
        "recorded_calls": calls.iter().take(limit).map(|exchange| describe(exchange)).collect::<Vec<_>>(),
        "total_count": calls.len(),
        "truncated": calls.len() > limit,
        "since_timestamp": since,
    }))
}

fn describe(exchange: &Exchange) -> Value {
    let mut url = exchange.url.clone();
    url.set_query(None);
    let mut payload = exchange
        .body
        .as_ref()
        .and_then(|body| serde_json::from_slice(body).ok())
        .unwrap_or_else(|| json!({}));
    redact(&mut payload);
    let mut described = json!({
        "method": exchange.method.as_str(),
        "endpoint": format!("{} {url}", exchange.method),
        "url": url.as_str(),
        "host": url.host_str(),
        "path": url.path(),
        "content_type": "application/json",
        "attestation_mode": "raw",
        "payload_length": payload.to_string().len(),
        "payload": payload,
        "timestamp": jiff::Timestamp::from_millisecond(exchange.at).unwrap_or_default(),
    });
    if let Some(status) = exchange.status {
        described["status_code"] = status.into();
    }
    described
}

fn redact(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(redact),
        Value::Object(members) => {
            for (name, member) in members {
                let name = name.to_ascii_lowercase();
                if SECRET_NAMES.iter().any(|secret| name.contains(secret)) {
                    *member = "[redacted]".into();
                }
                redact(member);
            }
        }
        _ => {}
    }
}
