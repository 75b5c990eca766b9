//! When a media buy or a package runs.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::types::DateTime;

/// The time from a start to a later end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Flight {
    /// When delivery may begin. For a buyer's `asap`, it is when the request was checked, so a retry has a later one.
    pub start: Timestamp,
    /// When delivery ends.
    pub end: Timestamp,
}

impl Flight {
    /// A flight as an upstream reports it.
    pub fn new(start: Timestamp, end: Timestamp) -> Flight {
        Flight { start, end }
    }
}

/// How far in the past a start may be, for a buyer whose clock is behind.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

/// The dates that a buy, a package or a change to either states. Either may be missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Dates {
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
}

/// Which of two dates is at fault, and why.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum DateFault {
    Start(&'static str),
    End(&'static str),
}

impl Dates {
    pub fn of(start: Option<&DateTime>, end: Option<&DateTime>) -> Dates {
        let instant = |time: Option<&DateTime>| time?.timestamp().ok();
        Dates { start: instant(start), end: instant(end) }
    }

    /// These dates, and those of `other` in place of any that are missing.
    pub fn or(self, other: Dates) -> Dates {
        Dates { start: self.start.or(other.start), end: self.end.or(other.end) }
    }

    /// Those of these dates that differ from `was`.
    pub fn moved_from(self, was: Dates) -> Dates {
        Dates {
            start: self.start.filter(|_| self.start != was.start),
            end: self.end.filter(|_| self.end != was.end),
        }
    }

    pub fn flight(self) -> Option<Flight> {
        Some(Flight { start: self.start?, end: self.end? })
    }

    /// Checks these dates as a change to a flight that `was` so, within its buy's `outer` dates.
    pub fn check(self, was: Dates, outer: Dates, now: Timestamp) -> Result<(), DateFault> {
        if self == Dates::default() {
            return Ok(());
        }
        let Dates { start, end } = self.or(was).or(outer);
        let after = |first: Option<Timestamp>, second: Option<Timestamp>| {
            first.zip(second).is_some_and(|(first, second)| first > second)
        };
        let early = |limit: Timestamp| limit.checked_sub(SKEW).ok();
        if start.zip(end).is_some_and(|(start, end)| start >= end) {
            let fault = if self.end.is_some() { DateFault::End } else { DateFault::Start };
            Err(fault("the flight must end after it starts"))
        } else if after(early(now), self.start) {
            Err(DateFault::Start("the start is in the past; to start now, use \"asap\""))
        } else if after(Some(now), self.end) {
            Err(DateFault::End("the end is in the past"))
        } else if after(outer.start.and_then(early), self.start) {
            Err(DateFault::Start("the package starts before its buy"))
        } else if after(self.end, outer.end) {
            Err(DateFault::End("the package ends after its buy"))
        } else {
            Ok(())
        }
    }
}

#[cfg(feature = "media-buy")]
impl DateFault {
    /// The refusal of the buy or package at the pointer `at`.
    pub fn at(self, at: &str) -> crate::Error {
        let (field, why) = match self {
            DateFault::Start(why) => (pointer!(PackageRequest.start_time), why),
            DateFault::End(why) => (pointer!(PackageRequest.end_time), why),
        };
        crate::Error::invalid([at, field].concat(), why)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: i64) -> Timestamp {
        Timestamp::from_second(number * 86_400).unwrap()
    }

    #[test]
    fn a_start_a_little_in_the_past_passes() {
        let from = |minutes| Dates {
            start: Some(day(10) - SignedDuration::from_mins(minutes)),
            end: Some(day(20)),
        };
        assert_eq!(from(4).check(Dates::default(), Dates::default(), day(10)), Ok(()));
        assert!(from(6).check(Dates::default(), Dates::default(), day(10)).is_err());
    }

    #[test]
    fn a_package_passes_exactly_when_it_lies_within_its_buy() {
        let mut random = fastrand::Rng::with_seed(3);
        let buy = Dates { start: Some(day(10)), end: Some(day(20)) };
        for _ in 0..2000 {
            let [start, end] = [(); 2].map(|()| random.bool().then(|| random.i64(5..25)));
            let own = Dates { start: start.map(day), end: end.map(day) };
            let (start, end) = (start.unwrap_or(10), end.unwrap_or(20));
            let within = 10 <= start && start < end && end <= 20;
            assert_eq!(own.check(Dates::default(), buy, day(1)).is_ok(), within, "{own:?}");
        }
    }
}
