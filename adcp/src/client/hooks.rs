//! What joins a client to a webhook receiver: the registration, and waking those who wait.

use std::{collections::HashMap, sync::Arc};

use adcp_types::json::Value;
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;
use url::Url;

use super::SavedTask;
use crate::Result;
#[cfg(feature = "receiver")]
use crate::store::Key;
use crate::wire::digest::short_digest;

/// A receiver's address, and the tasks that are being awaited.
pub(super) struct Hooks {
    pub(super) url: Url,
    /// The `authentication` block that selects a legacy scheme.
    pub(super) authentication: Option<Value>,
    /// The one sender that has that block's secret.
    pub(super) sender: Option<String>,
    #[cfg(feature = "receiver")]
    pub(super) store: crate::store::Store,
    pub(super) waiting: Mutex<HashMap<String, watch::Sender<()>>>,
}

impl Hooks {
    /// A request's `push_notification_config`. It is the same for the same idempotency key,
    /// because the agent refuses a key whose request has changed.
    pub(super) fn registration(&self, agent: &Url, key: Option<&str>) -> Value {
        let operation = match key {
            Some(key) => {
                let named = format!("{} {key}", agent.origin().ascii_serialization());
                short_digest(named.as_bytes(), 16)
            }
            None => uuid::Uuid::new_v4().simple().to_string(),
        };
        let mut config = json!({ "url": self.url.as_str(), field!(PushNotificationConfig.operation_id): operation });
        if let Some(authentication) = &self.authentication {
            config["authentication"] = authentication.clone();
        }
        config
    }

    /// Where the webhook that ended a task is kept. Only the task's own seller has the secret, or else knows the operation's id.
    #[cfg(feature = "receiver")]
    pub(super) fn ending_key(&self, operation: Option<&str>, task_id: &str) -> Option<Key> {
        Some(Key::new("webhook-task-result", self.sender.as_deref().or(operation)?, task_id))
    }

    /// The authentic webhook that ended `task`, if one has reached any node.
    #[cfg(feature = "receiver")]
    pub(super) async fn ending(&self, task: &SavedTask) -> Result<Option<Bytes>> {
        let Some(key) = self.ending_key(task.operation_id.as_deref(), &task.task_id) else {
            return Ok(None);
        };
        Ok(self.store.get(&key).await?.map(|record| record.value))
    }

    #[cfg(not(feature = "receiver"))]
    pub(super) async fn ending(&self, _: &SavedTask) -> Result<Option<Bytes>> {
        Ok(None)
    }

    /// Starts to listen for news of a task.
    pub(super) fn bell(self: &Arc<Self>, task_id: &str) -> Bell {
        let rings = self.waiting.lock().entry(task_id.to_owned()).or_default().subscribe();
        Bell { hooks: self.clone(), task_id: task_id.to_owned(), rings: Some(rings) }
    }
}

/// One waiter's place in [`Hooks`].
pub(super) struct Bell {
    hooks: Arc<Hooks>,
    task_id: String,
    rings: Option<watch::Receiver<()>>,
}

impl Bell {
    /// Waits for news that has come since the last call.
    pub(super) async fn rung(&mut self) {
        if let Some(rings) = &mut self.rings {
            // The sender lives as long as any of its receivers.
            let _ = rings.changed().await;
        }
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        let mut waiting = self.hooks.waiting.lock();
        self.rings = None;
        if waiting.get(&self.task_id).is_some_and(|sender| sender.receiver_count() == 0) {
            waiting.remove(&self.task_id);
        }
    }
}
