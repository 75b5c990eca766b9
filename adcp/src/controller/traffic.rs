//! The recent calls to test upstreams, for `query_upstream_traffic`. Each node keeps its own, in memory.

use std::collections::{HashSet, VecDeque};
use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Refusal;
use crate::platform::Scope;
use crate::server::Call;
use crate::types::json::{Doc, Node};
use crate::types::secrets;
use crate::upstream::Exchange;
use crate::wire::digest::sha256_hex;
use crate::wire::glob::fits;
use crate::wire::jcs;

const CALLERS: NonZeroUsize = NonZeroUsize::new(64).unwrap();
const CALLS_EACH: usize = 256;
const BODY_BYTES: usize = 64 << 10;

pub(crate) struct Traffic(Mutex<LruCache<String, Calls>>);

/// One caller's latest calls, and the number of all that it has made.
#[derive(Default)]
struct Calls {
    latest: VecDeque<Exchange>,
    count: u64,
}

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
            let calls = callers.get_or_insert_mut(scope.of_caller(), Calls::default);
            if calls.latest.len() == CALLS_EACH {
                calls.latest.pop_front();
            }
            calls.latest.push_back(exchange);
            calls.count += 1;
        }
    }

    /// The caller's writes that came after its first `count` calls, and the number of its calls by now.
    pub fn writes_after(&self, call: Call<'_>, count: u64) -> (Vec<Exchange>, u64) {
        let mut callers = self.0.lock();
        let Some(calls) = callers.get(&call.scope().of_caller()) else { return (Vec::new(), 0) };
        let earlier = (calls.latest.len() as u64).saturating_sub(calls.count.saturating_sub(count));
        let later = calls.latest.iter().skip(earlier as usize);
        (later.filter(|own| own.writes).cloned().collect(), calls.count)
    }

    /// Answers `query_upstream_traffic`.
    pub fn query(&self, params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
        let since = params
            .get("since_timestamp")
            .and_then(Node::as_str)
            .map(str::parse::<jiff::Timestamp>)
            .transpose();
        let since = since
            .map_err(|_| Refusal::invalid_params("`params.since_timestamp` must be a date-time"))?
            .unwrap_or_default();
        let limit = params.get("limit").and_then(Node::as_u64).unwrap_or(100) as usize;
        let calls = self.0.lock().get(&call.scope().of_caller()).map(|own| own.latest.clone());
        let calls = calls.unwrap_or_default();
        let pattern = params.get("endpoint_pattern").and_then(Node::as_str).unwrap_or("*");
        let wanted = |exchange: &&Exchange| {
            exchange.at >= since.as_millisecond() && fits(pattern, &endpoint(exchange).1)
        };
        let calls: Vec<_> = calls.iter().filter(wanted).collect();
        let mut recorded: Vec<Value> =
            calls.iter().take(limit).map(|exchange| describe(exchange)).collect();
        if params.get("attestation_mode").and_then(Node::as_str) == Some("digest") {
            let asked = params.get("identifier_value_digests").into_iter().flat_map(Node::items);
            let asked: Vec<&str> = asked.filter_map(Node::as_str).collect();
            recorded.iter_mut().try_for_each(|described| attest(described, &asked))?;
        }
        Ok(json!({
            "recorded_calls": recorded,
            "total_count": calls.len(),
            "truncated": calls.len() > limit,
            "since_timestamp": since,
        }))
    }
}

/// A call's URL, without a query that may hold a secret, and the same after its method.
fn endpoint(exchange: &Exchange) -> (url::Url, String) {
    let mut url = exchange.url.clone();
    url.set_query(None);
    let endpoint = format!("{} {url}", exchange.method);
    (url, endpoint)
}

/// Replaces a call's payload with its digest, and says which of the `asked` digests are of strings in it.
fn attest(described: &mut Value, asked: &[&str]) -> crate::Result<()> {
    let payload =
        described.as_object_mut().and_then(|call| call.shift_remove("payload")).unwrap_or_default();
    let (text, mut canonical) = (payload.to_string(), Vec::new());
    jcs::write(
        Doc::parse(text.as_bytes()).map_err(crate::Error::internal)?.root(),
        &mut canonical,
        &[],
    );
    let (mut strings, mut unread) = (HashSet::new(), vec![&payload]);
    while let Some(value) = unread.pop() {
        match value {
            Value::String(text) => drop(strings.insert(sha256_hex(text.as_bytes()))),
            Value::Array(items) => unread.extend(items),
            Value::Object(members) => unread.extend(members.values()),
            _ => {}
        }
    }
    let proof = |digest: &&str| json!({ "identifier_value_sha256": digest, "found": strings.contains(*digest) });
    described["identifier_match_proofs"] = asked.iter().map(proof).collect();
    described["attestation_mode"] = "digest".into();
    described["payload_digest_sha256"] = sha256_hex(&canonical).into();
    described["payload_length"] = canonical.len().into();
    Ok(())
}

fn describe(exchange: &Exchange) -> Value {
    let (url, endpoint) = endpoint(exchange);
    let mut payload = exchange
        .body
        .as_ref()
        .and_then(|body| serde_json::from_slice(body).ok())
        .unwrap_or_else(|| json!({}));
    secrets::mask(&mut payload);
    let mut described = json!({
        "method": exchange.method.as_str(),
        "endpoint": endpoint,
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
