//! The log of delivery attempts that a buyer reads as `webhook_activity`.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Entry;
use crate::Result;
use crate::store::{Key, Store, Table, Write, now};

const KIND: &str = "webhook_activity";
const RETENTION: i64 = 30 * 86_400_000;

/// What became of an attempt.
pub(super) enum Attempt {
    Queued,
    /// It began at this time, and got this HTTP status or none.
    Made {
        began: i64,
        status: Option<u16>,
    },
}

/// The write that logs an entry's attempt, if the entry has a log. The first attempt replaces its queued record.
pub(super) fn record(entry: &Entry, attempt: Attempt) -> Option<Write> {
    let (scope, queued) = entry.log.as_ref()?;
    let body: Value = serde_json::from_str(&entry.body).ok()?;
    let time = |at| Timestamp::from_millisecond(at).unwrap_or_default();
    let (number, ended) = (entry.attempts.max(1), now());
    let mut record = json!({
        "idempotency_key": entry.idempotency_key,
        "notification_id": body["notification_id"],
        "notification_type": body["notification_type"],
        "subscriber_id": body["subscriber_id"],
        // A path or a query may hold a secret.
        "url": entry.origin(),
        "attempt": number,
        "payload_size_bytes": entry.body.len(),
        "status": "pending",
        "fired_at": time(*queued),
        "completed_at": null,
        "http_status_code": null,
        "response_time_ms": null,
        "error_message": null,
    });
    if let Attempt::Made { began, status } = attempt {
        let (outcome, why) = match status {
            Some(200..300) => ("success", None),
            Some(status) => ("failed", Some(format!("HTTP {status}"))),
            None => ("connection_error", Some("no answer was received".to_owned())),
        };
        record["status"] = outcome.into();
        record["error_message"] = why.into();
        record["fired_at"] = json!(time(began));
        record["completed_at"] = json!(time(ended));
        record["http_status_code"] = status.into();
        record["response_time_ms"] = status.map(|_| (ended - began).max(0)).into();
    }
    // Ids sort newest first.
    let id =
        format!("{:019}:{}:{:010}", i64::MAX - queued, entry.idempotency_key, u32::MAX - number);
    Some(
        Write::put(Key::new(KIND, scope.clone(), id), record.to_string())
            .expires(ended + RETENTION),
    )
}

/// Up to `limit` records of the log `scope`, newest first.
#[cfg(feature = "media-buy")]
pub(crate) async fn read(store: &Store, scope: String, limit: usize) -> Result<Vec<Value>> {
    let records = Table::<Value>::new(store, KIND, scope).page(None, limit).await?;
    Ok(records.into_iter().map(|(_, record)| record).collect())
}
