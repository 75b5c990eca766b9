//! What one request brings to its upstream, and what it leaves behind there.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::{HeaderMap, Method};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use url::Url;

/// One request's use of an upstream, for [`Upstream::for_request`](super::Upstream::for_request).
#[derive(Clone, Default)]
pub struct Usage {
    pub(crate) headers: HeaderMap,
    pub(crate) trail: Arc<Trail>,
}

impl Usage {
    /// The headers that the resolver gave the account.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// A key that is the same for every attempt at this request, if the buyer sent one.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.trail.idempotency_key()
    }
}

/// How far a request may have changed the world. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    #[default]
    None,
    /// A write succeeded, or something that the SDK cannot watch was reached.
    Written,
    /// A write was sent, and its outcome is not known.
    Unknown,
}

/// One call to a test upstream.
#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    pub method: Method,
    pub url: Url,
    pub body: Option<Bytes>,
    pub status: Option<u16>,
    /// Unix milliseconds.
    pub at: i64,
}

/// The record of one request's upstream calls, across all its adapters.
#[derive(Default)]
pub(crate) struct Trail {
    key: OnceLock<String>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    written: bool,
    /// Writes that were sent and have had no definite answer.
    unanswered: usize,
    writes_by_route: HashMap<String, usize>,
    exchanges: Vec<Exchange>,
}

impl Trail {
    /// Sets the key that is offered to upstreams.
    pub fn offer(&self, key: String) {
        self.key.get_or_init(|| key);
    }

    pub fn idempotency_key(&self) -> Option<&str> {
        self.key.get().map(String::as_str)
    }

    /// The key of the next write. Each write of a request has its own, and a retried request repeats them.
    pub(super) fn key_for(&self, method: &Method, url: &Url) -> Option<String> {
        let route = format!("{} {method} {}", self.key.get()?, url.path());
        let nth = *self
            .state
            .lock()
            .writes_by_route
            .entry(route.clone())
            .and_modify(|n| *n += 1)
            .or_default();
        let route = digest(&SHA256, format!("{route} {nth}").as_bytes());
        Some(format!("{}-{}", self.key.get()?, hex::encode(&route.as_ref()[..6])))
    }

    pub(super) fn write_sent(&self) {
        self.state.lock().unanswered += 1;
    }

    pub(super) fn write_answered(&self, applied: bool) {
        let mut state = self.state.lock();
        state.unanswered -= 1;
        state.written |= applied;
    }

    /// Notes that the handler reached something that may write unseen.
    pub fn may_have_written(&self) {
        self.state.lock().written = true;
    }

    /// Notes that the handler may have acted, and that no answer will tell.
    pub fn outcome_lost(&self) {
        self.write_sent();
    }

    pub fn effect(&self) -> Effect {
        match &*self.state.lock() {
            State { unanswered: 1.., .. } => Effect::Unknown,
            State { written: true, .. } => Effect::Written,
            _ => Effect::None,
        }
    }

    pub fn record(&self, exchange: Exchange) {
        self.state.lock().exchanges.push(exchange);
    }

    /// The calls made to test upstreams so far. Live calls are never recorded.
    pub fn take_exchanges(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.state.lock().exchanges)
    }
}
