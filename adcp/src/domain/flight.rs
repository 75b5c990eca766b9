//! When a media buy or a package runs.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The time from a start to a later end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Flight {
    /// When delivery may begin. For a buyer's `asap`, it is when the request was checked.
    pub start: Timestamp,
    /// When delivery ends.
    pub end: Timestamp,
}
