//! What one request leaves behind at its upstreams.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::Method;
use parking_lot::Mutex;
use url::Url;

use super::{Effect, Tally};
use crate::Result;
use crate::wire::digest::short_digest;

/// One call to a test upstream.
#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    pub method: Method,
    pub url: Url,
    pub body: Option<Bytes>,
    pub status: Option<u16>,
    /// Unix milliseconds.
    pub at: i64,
    /// Whether it may change something.
    pub writes: bool,
}

/// The record of one request's upstream calls, across all its adapters.
#[derive(Default)]
pub(crate) struct Trail {
    key: OnceLock<String>,
    /// The writes that no handler's or step's own tally has taken.
    rest: OnceLock<Arc<Tally>>,
    /// Whether no buyer waits for this work.
    in_background: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    writes_by_route: HashMap<String, usize>,
    exchanges: Vec<Exchange>,
    contacts: usize,
}

impl Trail {
    /// Sets the key that is offered to upstreams.
    pub fn offer(&self, key: String) {
        self.key.get_or_init(|| key);
    }

    pub fn idempotency_key(&self) -> Option<&str> {
        self.key.get().map(String::as_str)
    }

    /// Has this work's calls give way to those of waiting buyers.
    pub fn put_in_background(&self) {
        self.in_background.store(true, Ordering::Relaxed);
    }

    pub fn is_in_background(&self) -> bool {
        self.in_background.load(Ordering::Relaxed)
    }

    pub(super) fn tally(&self) -> Arc<Tally> {
        Tally::current().unwrap_or_else(|| self.rest.get_or_init(Arc::default).clone())
    }

    /// The key of the next write. Each write of a request has its own, and a retried request repeats them.
    pub(super) fn key_for(&self, method: &Method, url: &Url) -> Option<String> {
        let key = self.key.get()?;
        let route = format!("{key}{} {method} {}", self.tally().name, url.path());
        let mut state = self.state.lock();
        let nth = *state.writes_by_route.entry(route.clone()).and_modify(|n| *n += 1).or_default();
        Some(format!("{key}-{}", short_digest(format!("{route} {nth}").as_bytes(), 6)))
    }

    /// Notes that the handler reached something that may write unseen.
    pub fn may_have_written(&self) {
        self.state.lock().contacts += 1;
        self.tally().count(|counts| counts.unwatched = true);
    }

    /// Notes a write to the SDK's own store, or refuses one that belongs in a step.
    pub fn writes_record(&self) -> Result<()> {
        let tally = self.tally();
        tally.check_write().map(|()| tally.count(|counts| counts.applied += 1))
    }

    /// Notes that something may have acted, and that no answer will tell.
    pub fn outcome_lost(&self) {
        self.tally().count(|counts| counts.unanswered += 1);
    }

    /// The effect of the writes that were made outside any handler's tally.
    pub fn effect(&self) -> Effect {
        self.rest.get().map_or(Effect::None, |rest| rest.effect())
    }

    pub fn record(&self, exchange: Exchange) {
        let mut state = self.state.lock();
        state.contacts += 1;
        state.exchanges.push(exchange);
    }

    /// How often the request has called a test upstream, or reached a client whose calls are not seen.
    pub fn contacts(&self) -> usize {
        self.state.lock().contacts
    }

    /// The calls made to test upstreams so far. Live calls are never recorded.
    pub fn take_exchanges(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.state.lock().exchanges)
    }
}
