//! How much an agent accepts, and the counters that enforce its rates.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;

use crate::types::{ErrorCode, json};
use crate::upstream::HttpLimits;
use crate::{Error, Result};

/// An agent's limits. Start from [`Limits::default`] and set the fields to change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The longest request body: 32 MiB.
    pub body_bytes: usize,
    /// The longest request body without credentials: 256 KiB.
    pub anonymous_body_bytes: usize,
    /// A request's deepest nesting, 64, and the most values in it, a million.
    pub json: json::Limits,
    /// Each caller's requests a second: 2,000. Anonymous callers count as one.
    pub requests_per_second: u32,
    /// New idempotency keys a second, for each caller and account, on tools that change something: 60.
    pub writes_per_second: u32,
    /// The same on tools where a key is optional: 300.
    pub keyed_reads_per_second: u32,
    /// The time for a request's headers, which is also how long a connection may be idle: 75 seconds.
    pub header_timeout: Duration,
    /// The time for a request's body: 60 seconds.
    pub body_timeout: Duration,
    /// The time for a handler, a job or a resolver: 60 seconds.
    pub handler_timeout: Duration,
    /// How long an answer is replayed: a day. The protocol allows an hour to a week.
    pub replay_window: Duration,
    /// Open connections: 10,000. More wait.
    pub connections: usize,
    /// Jobs that one node resumes at once: 64.
    pub jobs: usize,
    /// The limits of each upstream call.
    pub upstream: HttpLimits,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            body_bytes: 32 << 20,
            anonymous_body_bytes: 256 << 10,
            json: json::Limits::default(),
            requests_per_second: 2_000,
            writes_per_second: 60,
            keyed_reads_per_second: 300,
            header_timeout: Duration::from_secs(75),
            body_timeout: Duration::from_secs(60),
            handler_timeout: Duration::from_secs(60),
            replay_window: Duration::from_secs(86_400),
            connections: 10_000,
            jobs: 64,
            upstream: HttpLimits::default(),
        }
    }
}

impl Limits {
    /// These limits with no cap on any rate.
    pub fn without_rates(self) -> Limits {
        Limits {
            requests_per_second: u32::MAX,
            writes_per_second: u32::MAX,
            keyed_reads_per_second: u32::MAX,
            ..self
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let refuse = |field: &str, why: &str| Err(Error::config(format!("limits.{field} {why}")));
        if !(3_600..=604_800).contains(&self.replay_window.as_secs()) {
            return refuse("replay_window", "must be from an hour to a week");
        }
        if self.handler_timeout.is_zero() || self.handler_timeout > Duration::from_secs(1_800) {
            return refuse("handler_timeout", "must be above zero and at most 30 minutes");
        }
        if self.jobs == 0
            || [self.requests_per_second, self.writes_per_second, self.keyed_reads_per_second]
                .contains(&0)
        {
            return refuse("jobs", "and each rate must be above zero");
        }
        Ok(())
    }

    pub(super) fn replay_millis(&self) -> i64 {
        self.replay_window.as_secs().cast_signed() * 1000
    }

    /// How long a claim or a job's lease is taken to be in use: a handler's time, and half as much for the store.
    pub(super) fn in_flight_millis(&self) -> i64 {
        (self.handler_timeout.as_secs_f64() * 1500.0).ceil() as i64
    }
}

/// How many callers, or accounts, are counted at once. The idlest is forgotten first.
const COUNTED: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();

/// How many seconds' worth of a rate may come at once.
const BURST_SECONDS: f64 = 50.0;

/// A token bucket for each name.
struct Buckets {
    per_second: f64,
    levels: Mutex<LruCache<String, (f64, Instant)>>,
}

impl Buckets {
    fn new(per_second: u32) -> Buckets {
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
            return Err(Error::new(ErrorCode::RateLimited, "too many requests").retry_after(1));
        }
        *level -= 1.0;
        Ok(())
    }
}

pub(crate) struct Rates {
    requests: Buckets,
    writes: Buckets,
    keyed_reads: Buckets,
}

impl Rates {
    pub fn new(limits: &Limits) -> Rates {
        let [requests, writes, keyed_reads] =
            [limits.requests_per_second, limits.writes_per_second, limits.keyed_reads_per_second]
                .map(Buckets::new);
        Rates { requests, writes, keyed_reads }
    }

    /// Counts one of a caller's requests.
    pub fn request(&self, caller: &str) -> Result<()> {
        self.requests.take(caller, 10.0)
    }

    /// Counts a new idempotency key in `scope`.
    pub fn insert(&self, scope: &str, read: bool) -> Result<()> {
        if read { &self.keyed_reads } else { &self.writes }.take(scope, BURST_SECONDS)
    }
}
