//! When a failed call is made again.

use std::time::Duration;

use adcp_types::{ErrorCode, Recovery};

use super::Client;
use crate::{Error, Result};

/// How transient errors are retried: with pauses that double, and never sooner than the agent's
/// `retry_after`. The default is four retries, starting at half a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    times: u32,
    first_delay: Duration,
    longest_delay: Duration,
}

impl Default for Retry {
    fn default() -> Retry {
        Retry::times(4)
    }
}

impl Retry {
    /// At most this many retries after the first attempt.
    pub const fn times(times: u32) -> Retry {
        Retry {
            times,
            first_delay: Duration::from_millis(500),
            longest_delay: Duration::from_secs(60),
        }
    }

    /// Sets the pause before the first retry.
    pub const fn first_delay(self, first_delay: Duration) -> Retry {
        Retry { first_delay, ..self }
    }

    /// Limits one pause. An error that asks for a longer one is returned instead. The default is
    /// 60 seconds.
    pub const fn longest_delay(self, longest_delay: Duration) -> Retry {
        Retry { longest_delay, ..self }
    }

    /// The pause before the next attempt, after `retried` retries, or `None` to give up.
    pub fn delay(&self, error: &Error, retried: u32) -> Option<Duration> {
        let least = error.retry_delay().unwrap_or_default();
        if !error.is_transient() || retried >= self.times || least > self.longest_delay {
            return None;
        }
        let doubled = self.first_delay.saturating_mul(2u32.saturating_pow(retried));
        let jittered = doubled.min(self.longest_delay).mul_f64(0.5 + fastrand::f64() / 2.0);
        Some(jittered.max(least))
    }

    pub(super) fn is_off(&self) -> bool {
        self.times == 0
    }
}

/// What a second copy of a request would do.
#[derive(Clone, Copy)]
pub(super) enum Repeat<'a> {
    /// Nothing, since the request changes nothing.
    Harmless,
    /// Get the first copy's answer, because the agent knows this idempotency key.
    Replayed(&'a str),
    /// Perhaps the same thing twice.
    Unsafe,
}

impl Repeat<'_> {
    /// Whether the request may be sent again after `error`.
    pub(super) fn allows(self, error: &Error) -> bool {
        !matches!(self, Repeat::Unsafe) || *error.code() == ErrorCode::RateLimited
    }

    /// Tells the caller what is safe after the last attempt has failed with `error`.
    pub(super) fn advise(self, error: Error) -> Error {
        let earlier = error.cause_text().map(|cause| format!("{cause}; ")).unwrap_or_default();
        let doubt = format!("{earlier}the agent may have carried out the request");
        match self {
            _ if !error.is_transient() || *error.code() == ErrorCode::Conflict => error,
            Repeat::Replayed(key) => {
                error.cause(format!("{doubt}, so send it again only with idempotency_key {key:?}"))
            }
            Repeat::Unsafe if !self.allows(&error) => error.recovery(Recovery::Terminal).cause(
                format!("{doubt} and would not know a repeat, so check before sending it again"),
            ),
            _ => error,
        }
    }
}

impl Client {
    /// Sets how transient errors are retried.
    pub fn retry(self, retry: Retry) -> Client {
        self.set(|settings| settings.retry = retry)
    }

    /// Runs `attempt` until it succeeds or may not be run again.
    pub(super) async fn retrying<T, F: Future<Output = Result<T>>>(
        &self,
        repeat: Repeat<'_>,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T> {
        let (mut retried, mut is_in_doubt) = (0, false);
        loop {
            let error = match attempt().await {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            let delay = self.settings.retry.delay(&error, retried);
            let Some(delay) = delay.filter(|_| repeat.allows(&error)) else {
                return Err(match repeat {
                    Repeat::Replayed(key) if is_in_doubt && !error.is_transient() => error.cause(format!(
                        "an earlier attempt may have been carried out, so send it again only with idempotency_key {key:?}"
                    )),
                    _ => repeat.advise(error),
                });
            };
            is_in_doubt |= *error.code() == ErrorCode::ServiceUnavailable;
            tracing::debug!(code = ?error.code().as_str(), ?delay, "retrying a call");
            tokio::time::sleep(delay).await;
            retried += 1;
        }
    }
}
