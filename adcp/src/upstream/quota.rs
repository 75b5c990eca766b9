//! Spaces the calls to an upstream evenly, with a buyer's ahead of background work.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

use crate::types::ErrorCode;
use crate::{Error, Result};

/// The longest that a call waits for its turn.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Quota {
    interval: Duration,
    /// When the next call may go. Calls queue for it in the order that they came.
    next: Mutex<Instant>,
    /// Background calls queue here first, so that a buyer's call is never behind more than one of them.
    background: Mutex<()>,
}

impl Quota {
    /// The time between two calls, if `calls_per_second` is a usable rate.
    pub fn interval(calls_per_second: f64) -> Option<Duration> {
        Some(calls_per_second)
            .filter(|rate| (0.2..=1e6).contains(rate))
            .map(|rate| Duration::from_secs_f64(rate.recip()))
    }

    pub fn new(interval: Duration) -> Quota {
        Quota { interval, next: Mutex::new(Instant::now()), background: Mutex::new(()) }
    }

    /// Waits until a call may go.
    pub async fn wait(&self, in_background: bool) -> Result<()> {
        let turn =
            async { if in_background { self.spare_turn().await } else { self.turn().await } };
        timeout(LONGEST_WAIT, turn).await.map_err(|_| {
            Error::new(ErrorCode::RateLimited, "the seller's system is busy")
                .retry_after(5)
                .cause("a call found no place in the upstream's quota")
        })
    }

    async fn turn(&self) {
        let mut next = self.next.lock().await;
        if *next > Instant::now() {
            sleep_until(*next).await;
        }
        *next = Instant::now() + self.interval;
    }

    /// Takes a turn that no buyer's call is waiting for.
    async fn spare_turn(&self) {
        let _first = self.background.lock().await;
        loop {
            let mut next = self.next.lock().await;
            let (due, now) = (*next, Instant::now());
            if due <= now {
                *next = now + self.interval;
                return;
            }
            drop(next);
            sleep_until(due).await;
        }
    }
}
