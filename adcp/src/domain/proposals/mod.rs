//! Proposals, and the crossing between the compact tools and the tools that serve them.

/// Clones fields that two wire types share: `carry!(from => to: name, pacing)`.
macro_rules! carry {
    ($from:expr => $to:ident: $($field:ident),+) => {
        $($to.$field.clone_from(&$from.$field);)+
    };
}

pub(crate) mod actions;
pub(crate) mod amendment;
pub(crate) mod budget;
pub(crate) mod change_terms;
pub(crate) mod digest;
pub(crate) mod drafting;
mod hold;
pub(crate) mod mapping;
mod plan;
mod policy;
pub(crate) mod purchase;
pub(crate) mod revision;
pub(crate) mod routes;
pub(crate) mod scalable;
#[cfg(test)]
mod tests;
mod v1;

use jiff::{SignedDuration, Timestamp};

pub use self::hold::{Hold, HoldLine, HoldRequest};
pub(crate) use self::plan::{Plan, invalid_state};
pub use self::policy::{Amount, Proposals};
use crate::types::{DateTime, StartTiming};

fn instant(time: &DateTime) -> Option<Timestamp> {
    time.timestamp().ok()
}

/// The instant of a start, unless it is `asap`.
fn start_of(start: &StartTiming) -> Option<Timestamp> {
    match start {
        StartTiming::At(time) => instant(time),
        _ => None,
    }
}

fn later(from: Timestamp, by: SignedDuration) -> Timestamp {
    from.saturating_add(by).unwrap_or(Timestamp::MAX)
}

/// An instant as the wire has it, cut down to the second.
fn to_second(time: Timestamp) -> DateTime {
    format!("{time:.0}").into()
}
