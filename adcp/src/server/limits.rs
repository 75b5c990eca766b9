//! How much an agent accepts.

use std::time::Duration;

use super::budget;
use crate::types::json::{self, Kind, Node};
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
    /// The weight of all bodies of over 256 KiB that are in progress: 96 MiB. A body weighs its length, or 64 bytes for
    /// each of its values if that is more.
    pub buffered_bytes: usize,
    /// The weight of one caller's shorter bodies that are in progress: 32 MiB. Anonymous callers count as one.
    pub caller_bytes: usize,
    /// The most items in one array of a request: 100,000.
    pub array_items: usize,
    /// A request's deepest nesting, 64, and the most values in it, a million.
    pub json: json::Limits,
    /// Each caller's requests a second: 2,000. Anonymous callers count as one.
    pub requests_per_second: u32,
    /// New idempotency keys a second, for each caller and account, on tools that change something: 60.
    pub writes_per_second: u32,
    /// The same on tools where a key is optional: 300.
    pub keyed_reads_per_second: u32,
    /// Evaluations that a provenance verifier is asked for in an hour, for each caller and mode: 1,000.
    pub verifications_per_hour: u32,
    /// The time for a request's headers, which is also how long a connection may be idle: 75 seconds.
    pub header_timeout: Duration,
    /// The time for a request's body: 60 seconds.
    pub body_timeout: Duration,
    /// The time for a handler, a job or a resolver: 60 seconds.
    pub handler_timeout: Duration,
    /// How long after a handler has ended its unanswered write may still land at the upstream: 25 seconds.
    /// Until then, nobody may declare that the request had no effect.
    pub late_writes: Duration,
    /// How long an answer is replayed: a day. The protocol allows an hour to a week.
    pub replay_window: Duration,
    /// Open connections: 10,000. More wait.
    pub connections: usize,
    /// Jobs that one node resumes at once in each mode: 64. A caller that has none running may always start one.
    pub jobs: usize,
    /// The limits of each upstream call.
    pub upstream: HttpLimits,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            body_bytes: 32 << 20,
            anonymous_body_bytes: 256 << 10,
            buffered_bytes: 96 << 20,
            caller_bytes: 32 << 20,
            array_items: 100_000,
            json: json::Limits::default(),
            requests_per_second: 2_000,
            writes_per_second: 60,
            keyed_reads_per_second: 300,
            verifications_per_hour: 1_000,
            header_timeout: Duration::from_secs(75),
            body_timeout: Duration::from_secs(60),
            handler_timeout: Duration::from_secs(60),
            late_writes: Duration::from_secs(25),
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
            verifications_per_hour: u32::MAX,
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
        if self.late_writes > Duration::from_secs(1_800) {
            return refuse("late_writes", "must be at most 30 minutes");
        }
        if self.buffered_bytes < self.body_bytes {
            return refuse("buffered_bytes", "must be at least body_bytes");
        }
        if self.caller_bytes < budget::ORDINARY {
            return refuse("caller_bytes", "must be at least 256 KiB");
        }
        // A stored task holds its request, and is read back by a parser that stops at 128 levels.
        if self.json.depth > 100 {
            return refuse("json.depth", "must be at most 100");
        }
        if self.jobs == 0
            || [
                self.requests_per_second,
                self.writes_per_second,
                self.keyed_reads_per_second,
                self.verifications_per_hour,
            ]
            .contains(&0)
        {
            return refuse("jobs", "and each rate must be above zero");
        }
        Ok(())
    }

    pub(super) fn replay_millis(&self) -> i64 {
        self.replay_window.as_secs().cast_signed() * 1000
    }

    pub(super) fn late_write_millis(&self) -> i64 {
        self.late_writes.as_millis() as i64
    }

    /// How long after it was claimed a request may still be changing the upstream.
    pub(crate) fn in_flight_millis(&self) -> i64 {
        self.handler_timeout.as_millis() as i64 + self.late_write_millis()
    }

    /// Refuses a request that has too long an array.
    pub(super) fn check_arrays(&self, input: Node<'_>) -> Result<()> {
        let Some(path) = long_array(input, self.array_items) else { return Ok(()) };
        let mut pointer = String::new();
        path.iter().rev().for_each(|member| json::push_pointer(&mut pointer, member));
        Err(Error::invalid(
            pointer,
            format!("an array is over the limit of {} items", self.array_items),
        ))
    }
}

/// The path, from the inside out, of an array with more than `most` items.
fn long_array(node: Node<'_>, most: usize) -> Option<Vec<String>> {
    let within = |inner, name: &dyn ToString| {
        let mut path = long_array(inner, most)?;
        path.push(name.to_string());
        Some(path)
    };
    match node.kind() {
        // Each item takes two bytes at least, so an ordinary request is never walked.
        _ if node.raw().len() / 2 <= most => None,
        Kind::Array if node.len() > most => Some(Vec::new()),
        Kind::Array => node.items().enumerate().find_map(|(index, item)| within(item, &index)),
        Kind::Object => node.entries().find_map(|(name, value)| within(value, &name)),
        _ => None,
    }
}
