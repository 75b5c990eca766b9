//! Remembers nonces, so that a signed message is accepted once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::future::ready;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{BoxFuture, Failure};

/// Where a [`Verifier`](super::Verifier) keeps nonces. `key` names one agent's key, and times are
/// Unix seconds. A store that cannot answer fails with [`Failure::StoreUnavailable`].
pub trait NonceStore: Send + Sync + 'static {
    /// Fails with [`Failure::RateAbuse`] if the key has reached its cap of live nonces.
    fn check_room<'a>(&'a self, key: &'a str, now: i64) -> BoxFuture<'a, Result<(), Failure>>;

    /// Atomically records a nonce through the second `until`. Fails with [`Failure::Replayed`] if it
    /// is there, and with [`Failure::RateAbuse`] at the cap: never drop a live nonce to make room.
    fn spend<'a>(
        &'a self,
        key: &'a str,
        nonce: &'a str,
        until: i64,
        now: i64,
    ) -> BoxFuture<'a, Result<(), Failure>>;
}

/// Nonces in this process's memory. Clones share them.
#[derive(Clone, Debug)]
pub struct MemoryNonces {
    cap: usize,
    live: Arc<Mutex<Live>>,
}

type Fingerprint = [u8; 16];

#[derive(Debug, Default)]
struct Live {
    by_key: HashMap<Arc<str>, HashSet<Fingerprint>>,
    by_expiry: BTreeMap<i64, Vec<(Arc<str>, Fingerprint)>>,
}

impl MemoryNonces {
    /// A store that holds at most `cap` live nonces for each key.
    pub fn new(cap: usize) -> Self {
        Self { cap, live: Arc::default() }
    }

    fn room(&self, live: &mut Live, key: &str, now: i64) -> Result<(), Failure> {
        while let Some(second) = live.by_expiry.first_entry().filter(|second| *second.key() < now) {
            for (key, nonce) in second.remove() {
                if live.by_key.get_mut(&key).is_some_and(|set| set.remove(&nonce) && set.is_empty())
                {
                    live.by_key.remove(&key);
                }
            }
        }
        if live.by_key.get(key).map_or(0, HashSet::len) >= self.cap {
            tracing::error!(?key, cap = self.cap, "a signing key has reached its cap of nonces");
            return Err(Failure::RateAbuse);
        }
        Ok(())
    }

    fn record(&self, key: &str, nonce: &str, until: i64, now: i64) -> Result<(), Failure> {
        let mut fingerprint = Fingerprint::default();
        fingerprint.copy_from_slice(&super::base::digest(nonce.as_bytes()).as_ref()[..16]);
        let mut live = self.live.lock();
        self.room(&mut live, key, now)?;
        let key = live.by_key.get_key_value(key).map_or_else(|| key.into(), |(key, _)| key.clone());
        if !live.by_key.entry(key.clone()).or_default().insert(fingerprint) {
            return Err(Failure::Replayed);
        }
        live.by_expiry.entry(until).or_default().push((key, fingerprint));
        Ok(())
    }
}

impl NonceStore for MemoryNonces {
    fn check_room<'a>(&'a self, key: &'a str, now: i64) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(ready(self.room(&mut self.live.lock(), key, now)))
    }

    fn spend<'a>(
        &'a self,
        key: &'a str,
        nonce: &'a str,
        until: i64,
        now: i64,
    ) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(ready(self.record(key, nonce, until, now)))
    }
}
