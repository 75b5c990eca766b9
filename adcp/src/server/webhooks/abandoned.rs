//! The notifications that were given up on, which an operator may queue again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{StoredWebhook, worker};
use crate::Result;
use crate::mode::Mode;
use crate::store::{Key, Record, Write, decode, now};

pub(crate) const KIND: &str = "abandoned_webhook";

/// How long one is kept, in milliseconds. It has the receiver's credentials.
const KEPT: i64 = 30 * 86_400_000;

#[derive(Serialize, Deserialize)]
struct Stored<E> {
    mode: Mode,
    entry: E,
    reason: String,
    at: Timestamp,
}

/// A webhook that its receiver never took.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AbandonedWebhook {
    /// What to retry or dismiss it by.
    pub id: String,
    /// When it was given up on.
    pub abandoned_at: Timestamp,
    /// The mode of its account.
    pub mode: Mode,
    /// The receiver's origin. The rest of its URL may hold a secret.
    pub origin: String,
    /// What it reports: a task's tool, or a type of notification.
    pub event: Option<String>,
    /// The task that it reports on.
    pub task_id: Option<String>,
    /// How often it was tried.
    pub attempts: u32,
    /// Why the last attempt failed.
    pub reason: String,
}

/// The write that keeps an entry for an operator.
pub(super) fn keep(entry: &StoredWebhook, reason: String) -> Write {
    let stored = Stored { mode: entry.mode, entry, reason, at: Timestamp::now() };
    let key = Key::new(KIND, "", format!("webhook_{:016x}", fastrand::u64(..)));
    let value = serde_json::to_vec(&stored).expect("an entry is plain JSON");
    Write::put(key, value).due(now()).expires(now() + KEPT)
}

impl AbandonedWebhook {
    pub(crate) fn of(record: &Record) -> Result<AbandonedWebhook> {
        let Stored::<StoredWebhook> { mode, entry, reason, at } = decode(record)?;
        let body: serde_json::Value = serde_json::from_str(&entry.body)?;
        let text = |name: &str| Some(body[name].as_str()?.to_owned());
        Ok(AbandonedWebhook {
            id: record.key.id.clone(),
            abandoned_at: at,
            mode,
            origin: entry.origin(),
            event: text(field!(WebhookActivityRecord.notification_type))
                .or_else(|| text(field!(McpWebhookPayload.task_type))),
            task_id: text(field!(McpWebhookPayload.task_id)),
            attempts: entry.attempts,
            reason,
        })
    }

    /// The write that queues a stored one again, with the same bytes and a new horizon.
    pub(crate) fn requeue(record: &Record) -> Result<Write> {
        let mut entry = decode::<Stored<StoredWebhook>>(record)?.entry;
        entry.first_attempt = None;
        Ok(entry.put(worker::key(&entry, now(), &record.key.id), now()))
    }
}
