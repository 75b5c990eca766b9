//! Holds the dates of a buy or a package to the calendar, and to each other.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::server::rules::values::{Object, instant};
use crate::types::json::Node;
use crate::{Error, Result};

/// How far in the past a start may be, for a buyer whose clock is behind.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

/// The dates that a buy, a package or a change to either states.
#[derive(Clone, Copy, Default)]
pub(super) struct Flight {
    start: Option<Timestamp>,
    end: Option<Timestamp>,
}

impl Flight {
    pub fn of(part: &Value) -> Flight {
        Flight { start: part.instant("start_time"), end: part.instant("end_time") }
    }

    /// The dates in a request, where `asap` is the present.
    pub fn asked(part: Node<'_>) -> Flight {
        let [start, end] = ["start_time", "end_time"].map(|key| match part.get(key)?.as_str()? {
            "asap" => Some(Timestamp::now()),
            text => instant(text),
        });
        Flight { start, end }
    }

    /// These dates, and those of `other` in place of any that are missing.
    pub fn or(self, other: Flight) -> Flight {
        Flight { start: self.start.or(other.start), end: self.end.or(other.end) }
    }

    /// Checks these dates as a change to a flight that `was` so, within its buy's `outer` one.
    pub fn check(self, was: Flight, outer: Flight, at: &str) -> Result<()> {
        if self.start.is_none() && self.end.is_none() {
            return Ok(());
        }
        let (now, Flight { start, end }) = (Timestamp::now(), self.or(was).or(outer));
        let after = |first: Option<Timestamp>, second: Option<Timestamp>| {
            first.zip(second).is_some_and(|(first, second)| first > second)
        };
        let early = |limit: Timestamp| limit.checked_sub(SKEW).ok();
        let (member, fault) = if start.zip(end).is_some_and(|(start, end)| start >= end) {
            let moved = if self.end.is_some() { "end_time" } else { "start_time" };
            (moved, "the flight must end after it starts")
        } else if after(early(now), self.start) {
            ("start_time", "the start is in the past; to start now, use \"asap\"")
        } else if after(Some(now), self.end) {
            ("end_time", "the end is in the past")
        } else if after(outer.start.and_then(early), self.start) {
            ("start_time", "the package starts before its buy")
        } else if after(self.end, outer.end) {
            ("end_time", "the package ends after its buy")
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("{at}/{member}"), fault))
    }
}
