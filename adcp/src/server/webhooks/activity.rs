//! The log of delivery attempts that a buyer reads as `webhook_activity`.

use super::StoredWebhook;
use crate::server::tasks::stamp;
use crate::store::{Key, Write, now};
use crate::types::json::Doc;
use crate::types::{Nullable, WebhookActivityRecord, WebhookActivityRecordStatus as Status, Wire};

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
pub(super) fn record(entry: &StoredWebhook, attempt: Attempt) -> Option<Write> {
    let (scope, queued) = entry.log.as_ref()?;
    let body = Doc::parse_written(entry.body.as_bytes()).ok()?;
    let text = |name| Some(body.root().get(name)?.as_str()?.to_owned());
    let (number, ended) = (entry.attempts.max(1), now());
    let mut record = WebhookActivityRecord::new(
        &entry.idempotency_key,
        stamp(*queued),
        text(field!(WebhookActivityRecord.notification_type))?,
        i64::from(number),
        Status::Pending,
        // A path or a query may hold a secret.
        entry.origin(),
    );
    record.notification_id = text(field!(WebhookActivityRecord.notification_id));
    record.subscriber_id = text(field!(WebhookActivityRecord.subscriber_id));
    record.payload_size_bytes = entry.body.len().try_into().ok();
    record.completed_at = Nullable::Null;
    record.http_status_code = Nullable::Null;
    record.response_time_ms = Nullable::Null;
    record.error_message = Nullable::Null;
    if let Attempt::Made { began, status } = attempt {
        let (outcome, why) = match status {
            Some(200..300) => (Status::Success, None),
            Some(status) => (Status::Failed, Some(format!("HTTP {status}"))),
            None => (Status::ConnectionError, Some("no answer was received".to_owned())),
        };
        record.status = outcome;
        record.error_message = why.into();
        record.fired_at = stamp(began);
        record.completed_at = Nullable::Value(stamp(ended));
        record.http_status_code = status.map(i64::from).into();
        record.response_time_ms = status.map(|_| (ended - began).max(0)).into();
    }
    // Ids sort newest first.
    let id =
        format!("{:019}:{}:{:010}", i64::MAX - queued, entry.idempotency_key, u32::MAX - number);
    Some(Write::put(Key::new(KIND, scope.clone(), id), record.to_vec()).expires(ended + RETENTION))
}

/// Up to `limit` records of the log `scope`, newest first.
#[cfg(feature = "media-buy")]
pub(crate) async fn read(
    store: &crate::store::Store,
    scope: String,
    limit: usize,
) -> crate::Result<Vec<WebhookActivityRecord>> {
    let records = store.list(KIND, &scope, None, limit).await?;
    records.iter().map(|record| Ok(Wire::from_slice(&record.value)?)).collect()
}
