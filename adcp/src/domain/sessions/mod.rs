//! Sponsored Intelligence sessions: their state, how long they are kept, and what each side agreed to.

pub(crate) mod capabilities;
pub(crate) mod consent;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::types::{
    MediaBuyId, SiCapabilitiesComponentsStandardItem, SiSessionStatus,
    SiTerminateSessionRequestReason as Reason, SiTerminateSessionResponse,
};

pub(crate) const DAY: i64 = 86_400_000;

/// How long a session may be idle, if its handler does not say.
const DEFAULT_IDLE: i64 = 30 * DAY;

/// One session, as it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub status: SiSessionStatus,
    /// The response to the request that ended it, which a repeat gets again.
    pub ending: Option<SiTerminateSessionResponse>,
    /// The inactivity timeout that the host was told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl_seconds: Option<i64>,
    /// The standard components that the host can show, if it listed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub components: Option<Vec<SiCapabilitiesComponentsStandardItem>>,
    /// The media buy that led to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_buy_id: Option<MediaBuyId>,
    /// Where the host began it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<String>,
    /// Why the host ended it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

impl Session {
    pub fn new(status: SiSessionStatus) -> Session {
        Session {
            status,
            ending: None,
            ttl_seconds: None,
            components: None,
            media_buy_id: None,
            placement: None,
            cause: None,
        }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.status, SiSessionStatus::Complete | SiSessionStatus::Terminated)
    }

    /// Takes the status that the handler reported, unless the session has ended meanwhile.
    pub fn follow(&mut self, status: &SiSessionStatus) {
        if !self.is_over() {
            self.status = status.clone();
        }
    }

    /// Ends it. The first ending stands.
    pub fn end(&mut self, reason: &Reason, ending: &SiTerminateSessionResponse) {
        let by_reason = match reason {
            Reason::HandoffTransaction | Reason::HandoffComplete => SiSessionStatus::Complete,
            _ => SiSessionStatus::Terminated,
        };
        self.follow(ending.session_status.as_ref().unwrap_or(&by_reason));
        self.ending.get_or_insert_with(|| ending.clone());
    }

    /// The response to each request to end it, once it has an ending.
    pub fn termination(self) -> Option<SiTerminateSessionResponse> {
        Some(self.ending?.session_status(self.status))
    }

    /// When its record expires, after activity at `now`. Times are in Unix milliseconds.
    ///
    /// The record outlasts the timeout by one to two days, so that the upstream decides when the
    /// session is over, and so that most messages leave the `current` expiry as it is.
    pub fn expiry(&self, current: Option<i64>, now: i64) -> i64 {
        let idle = self.ttl_seconds.map_or(DEFAULT_IDLE, |ttl| ttl.max(0).saturating_mul(1000));
        let least = now.saturating_add(idle).saturating_add(DAY);
        current.filter(|current| *current >= least).unwrap_or(least.saturating_add(DAY))
    }
}
