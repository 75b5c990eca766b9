//! One attempt at one notification: lease, sign, send, and record the outcome.

use std::sync::Arc;
use std::time::Duration;

use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::activity::{self, Attempt};
use super::{Outbox, StoredWebhook, abandoned};
use crate::mode::Mode;
use crate::store::{Commit, Record, StoreError, Write, now};
use crate::wire::destination::Refusal;
use crate::wire::http::read_capped;
use crate::wire::signing::{Legacy, Profile, sign};

/// How long to leave a store that has failed.
pub(super) const PAUSE: Duration = Duration::from_secs(1);
const SIGN_TIMEOUT: Duration = Duration::from_secs(4);
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// The milliseconds for which other nodes leave an attempt alone: more than both timeouts.
const LEASE: i64 = 15_000;
/// How long an attempt may go on once the server is stopping.
const GRACE: Duration = Duration::from_secs(2);
/// The longest wait between two attempts, in milliseconds.
const MAX_DELAY: i64 = 3_600_000;

/// Why an attempt did not deliver.
enum Miss {
    /// Another may succeed, after at least this many milliseconds.
    Retry(String, i64),
    /// No other would.
    Final(String),
    /// The mode's rules accept the address without contacting it.
    NotContacted,
}

impl From<Refusal> for Miss {
    fn from(refusal: Refusal) -> Miss {
        match refusal {
            Refusal::NotContacted => Miss::NotContacted,
            Refusal::Malformed(_) | Refusal::NotHttps => Miss::Final(refusal.to_string()),
            // A name that resolves to a reserved address today may be corrected within the horizon.
            _ => Miss::retry(refusal),
        }
    }
}

impl Miss {
    fn retry(why: impl ToString) -> Miss {
        Miss::Retry(why.to_string(), 0)
    }
}

impl Outbox {
    /// Signs a POST with the mode's key. The error says why that failed.
    pub(super) async fn sign(
        &self,
        mode: Mode,
        url: &str,
        headers: &mut HeaderMap,
        body: &[u8],
    ) -> Result<(), String> {
        let signing = sign(self.keys.signer(mode), Profile::Webhook, "POST", url, headers, body);
        let signed = timeout(SIGN_TIMEOUT, signing).await.map_err(|_| "the signer timed out")?;
        signed.map_err(|why| format!("the signer failed: {why}"))
    }

    pub(super) async fn attempt(self: Arc<Self>, record: Record, stop: CancellationToken) {
        if let Err(error) = self.lease_and_send(record, stop).await {
            tracing::error!(%error, "the webhook outbox cannot write to the store");
            sleep(PAUSE).await;
        }
    }

    async fn lease_and_send(
        &self,
        record: Record,
        stop: CancellationToken,
    ) -> Result<(), StoreError> {
        let Record { key, version, value, .. } = record;
        let began = now();
        let Ok(mut entry) = serde_json::from_slice::<StoredWebhook>(&value) else {
            tracing::error!(id = key.id, "a stored webhook cannot be read, and is set aside");
            let aside = Write::put(key, value).if_version(version).due(began + MAX_DELAY);
            return self.store.commit(vec![aside]).await.map(drop);
        };
        let end = entry.first_attempt.get_or_insert(began).saturating_add(self.horizon);
        entry.attempts = entry.attempts.saturating_add(1);
        let lease = entry.put(key.clone(), began + LEASE).if_version(version);
        if self.store.commit(vec![lease]).await? == Commit::Conflict {
            return Ok(());
        }

        let mut status = None;
        let outcome = if began >= end {
            Err(Miss::Final("the retry horizon has passed".into()))
        } else {
            let stopped = async {
                stop.cancelled().await;
                sleep(GRACE).await;
            };
            tokio::select! {
                outcome = self.send(&entry, &mut status) => outcome,
                () = stopped => Err(Miss::retry("the server is stopping")),
            }
        };
        let logged = activity::record(&entry, Attempt::Made { began, status });
        let mut writes = match next(&entry, outcome, end) {
            Next::Retry(due) => vec![entry.put(key, due).if_version(version + 1)],
            Next::Nothing => vec![Write::delete(key)],
            Next::Abandon(why) => {
                vec![Write::delete(key).if_version(version + 1), abandoned::keep(&entry, why)]
            }
        };
        writes.extend(logged);
        self.store.commit(writes).await.map(drop)
    }

    async fn send(&self, entry: &StoredWebhook, status: &mut Option<u16>) -> Result<(), Miss> {
        let url = self
            .destinations
            .check(entry.mode, &entry.url)
            .map_err(|why| Miss::Final(why.to_string()))?;
        let mut request = reqwest::Request::new(Method::POST, url.clone());
        let (headers, body) = (request.headers_mut(), entry.body.as_bytes());
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some(block) = &entry.authentication {
            Legacy::from_block(block)
                .map_err(|why| Miss::Final(why.to_string()))?
                .sign(headers, body);
        } else {
            self.sign(entry.mode, url.as_str(), headers, body).await.map_err(Miss::retry)?;
        }
        *request.body_mut() = Some(entry.body.clone().into());
        *request.timeout_mut() = Some(SEND_TIMEOUT);

        let response = self.destinations.open(entry.mode, request).await?;
        *status = Some(response.status().as_u16());
        let outcome = judge(&response);
        // Reading a short answer to its end lets the connection be used again.
        let _ = timeout(Duration::from_millis(100), read_capped(response, 4096)).await;
        outcome
    }
}

/// The spec ends the retries on 409, and on a 401 that names a failed check of the webhook.
fn judge(response: &reqwest::Response) -> Result<(), Miss> {
    let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
    let failed_check = header(WWW_AUTHENTICATE)
        .filter(|challenge| {
            challenge.get(..9).is_some_and(|scheme| scheme.eq_ignore_ascii_case("signature"))
        })
        .and_then(|challenge| challenge.split_once("error=\"webhook_"))
        .map(|(_, code)| code.chars().take_while(|c| c.is_ascii_lowercase() || *c == '_').take(64));
    let why = format!("the receiver answered {}", response.status().as_u16());
    match (response.status(), failed_check) {
        (status, _) if status.is_success() => Ok(()),
        (StatusCode::CONFLICT, _) => Err(Miss::Final(why)),
        (StatusCode::UNAUTHORIZED, Some(code)) => {
            Err(Miss::Final(format!("{why}, webhook_{}", String::from_iter(code))))
        }
        _ => {
            let asked = header(RETRY_AFTER).and_then(|seconds| seconds.parse::<u32>().ok());
            Err(Miss::Retry(why, i64::from(asked.unwrap_or(0)) * 1000))
        }
    }
}

/// What follows an attempt.
enum Next {
    Nothing,
    Retry(i64),
    Abandon(String),
}

/// Logs an attempt's outcome. It is tried again only before `end`.
fn next(entry: &StoredWebhook, outcome: Result<(), Miss>, end: i64) -> Next {
    let (mode, origin, attempt) = (entry.mode.as_str(), entry.origin(), entry.attempts);
    let key = &entry.idempotency_key;
    let count = |outcome: &'static str| {
        metrics::counter!("adcp_webhook_attempts_total", "mode" => mode, "outcome" => outcome)
            .increment(1);
    };
    let why = match outcome {
        Ok(()) => {
            count("delivered");
            tracing::debug!(mode, origin, key, attempt, "webhook delivered");
            return Next::Nothing;
        }
        Err(Miss::NotContacted) => {
            count("not_contacted");
            return Next::Nothing;
        }
        Err(Miss::Retry(why, asked)) => {
            let backoff = 1000 << attempt.saturating_sub(1).min(12);
            let due = now() + jittered(backoff).max(asked).min(MAX_DELAY);
            if due < end {
                count("retried");
                tracing::warn!(mode, origin, key, attempt, "webhook will be retried: {why}");
                return Next::Retry(due);
            }
            format!("{why}, and the retry horizon is reached")
        }
        Err(Miss::Final(why)) => why,
    };
    count("abandoned");
    tracing::error!(mode, origin, key, attempt, "webhook abandoned: {why}");
    Next::Abandon(why)
}

/// From half of `delay` to all of it, so that what failed together is not retried together.
pub(super) fn jittered(delay: i64) -> i64 {
    fastrand::i64(delay / 2..=delay)
}
