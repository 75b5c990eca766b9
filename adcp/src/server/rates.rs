//! The counters that enforce an agent's rates, and its budgets for bodies.

use std::num::NonZeroUsize;
use std::time::Instant;

use lru::LruCache;
use parking_lot::Mutex;

use super::Limits;
use super::budget::Budget;
use crate::types::ErrorCode;
use crate::{Error, Result};

/// How many callers, or accounts, are counted at once. The idlest is forgotten first.
const COUNTED: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();

/// How many seconds' worth of a rate may come at once.
const BURST_SECONDS: f64 = 50.0;

#[cfg(feature = "media-buy")]
const HOUR: f64 = 3600.0;

/// A token bucket for each name.
struct Buckets {
    per_second: f64,
    levels: Mutex<LruCache<String, (f64, Instant)>>,
}

impl Buckets {
    fn new(per_second: impl Into<f64>) -> Buckets {
        Buckets { per_second: per_second.into(), levels: Mutex::new(LruCache::sparse(COUNTED)) }
    }

    fn take(&self, name: &str, burst_seconds: f64) -> Result<()> {
        let (full, now) = (self.per_second * burst_seconds, Instant::now());
        let mut levels = self.levels.lock();
        let (level, at) = levels.get_or_insert_mut_ref(name, || (full, now));
        *level =
            full.min(*level + now.saturating_duration_since(*at).as_secs_f64() * self.per_second);
        *at = now;
        if *level < 1.0 {
            let wait = self.per_second.recip().ceil() as u32;
            return Err(Error::new(ErrorCode::RateLimited, "too many requests").retry_after(wait));
        }
        *level -= 1.0;
        Ok(())
    }
}

pub(crate) struct Rates {
    requests: Buckets,
    writes: Buckets,
    keyed_reads: Buckets,
    #[cfg(feature = "media-buy")]
    verifications: Buckets,
    pub(super) budget: Budget,
}

impl Rates {
    pub fn new(limits: &Limits) -> Rates {
        let [requests, writes, keyed_reads] =
            [limits.requests_per_second, limits.writes_per_second, limits.keyed_reads_per_second]
                .map(Buckets::new);
        Rates {
            requests,
            writes,
            keyed_reads,
            #[cfg(feature = "media-buy")]
            verifications: Buckets::new(f64::from(limits.verifications_per_hour) / HOUR),
            budget: Budget::new(limits),
        }
    }

    /// Counts one of a caller's requests.
    pub fn request(&self, caller: &str) -> Result<()> {
        self.requests.take(caller, 10.0)
    }

    /// Counts an evaluation by a verifier in `scope`. An hour's worth may come at once.
    #[cfg(feature = "media-buy")]
    pub fn verification(&self, scope: &str) -> Result<()> {
        self.verifications.take(scope, HOUR)
    }

    /// Counts a new idempotency key in `scope`.
    pub fn insert(&self, scope: &str, read: bool) -> Result<()> {
        if read { &self.keyed_reads } else { &self.writes }.take(scope, BURST_SECONDS)
    }
}
