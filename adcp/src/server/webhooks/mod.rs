//! The webhook outbox.
//!
//! A notification is committed with the change that it reports, and stays in the store until its
//! receiver has taken it. Any node may deliver it, under a lease.

pub(crate) mod abandoned;
pub(crate) mod activity;
mod challenge;
mod delivery;
mod keys;
mod settings;
mod worker;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::Notify;

use self::keys::Keys;
pub use self::settings::WebhookSettings;
use crate::mode::Mode;
use crate::store::{Key, Store, Write, now};
use crate::types::{ErrorCode, GetAdcpCapabilitiesWebhookSigning};
use crate::wire::canonical_url::CanonicalUrl;
use crate::wire::destination::Destinations;
use crate::wire::signing::{Legacy, Profile};
use crate::{Error, Result};

pub(crate) const KIND: &str = "webhook";

/// An event to tell a buyer of.
pub(crate) struct Notification {
    /// The account's mode, which picks the signing key and the destination rules.
    pub mode: Mode,
    pub url: String,
    /// The buyer's `authentication` block, which selects a legacy scheme.
    pub authentication: Option<Value>,
    /// The payload. It is given an `idempotency_key` unless it has one.
    pub body: Map<String, Value>,
}

/// A notification as it is stored.
#[derive(Serialize, Deserialize)]
struct StoredWebhook {
    mode: Mode,
    url: String,
    authentication: Option<Value>,
    /// Serialised once, so that every attempt sends the same bytes.
    body: String,
    idempotency_key: String,
    /// When it was first tried, which starts the retry horizon.
    first_attempt: Option<i64>,
    attempts: u32,
    /// The scope of its [`activity`] log, and when it was queued.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    log: Option<(String, i64)>,
}

impl StoredWebhook {
    fn put(&self, key: Key, due: i64) -> Write {
        Write::put(key, serde_json::to_vec(self).expect("an entry is plain JSON")).due(due)
    }

    /// What logs show of the URL, whose path and query may hold a secret.
    fn origin(&self) -> String {
        CanonicalUrl::parse(&self.url).map(|url| url.origin().to_owned()).unwrap_or_default()
    }
}

/// The write that queues a notification. Commit it with the change, then call [`Outbox::wake`].
pub(crate) fn enqueue(notification: Notification) -> Write {
    enqueue_with(notification, None).0
}

/// Like [`enqueue`]. With a `log`, also the write that starts the record of its attempts there.
pub(crate) fn enqueue_with(
    notification: Notification,
    log: Option<&str>,
) -> (Write, Option<Write>) {
    let queued = now();
    let Notification { mode, url, authentication, mut body } = notification;
    let id = uuid::Uuid::new_v4().to_string();
    let idempotency_key =
        body.entry(field!(McpWebhookPayload.idempotency_key)).or_insert_with(|| id.clone().into());
    let entry = StoredWebhook {
        mode,
        url,
        authentication: authentication.filter(|block| !block.is_null()),
        idempotency_key: idempotency_key.as_str().unwrap_or_default().to_owned(),
        body: Value::Object(body).to_string(),
        first_attempt: None,
        attempts: 0,
        log: log.map(|scope| (scope.to_owned(), queued)),
    };
    (
        entry.put(worker::key(&entry, queued, &id), queued),
        activity::record(&entry, activity::Attempt::Queued),
    )
}

/// Delivers what is queued in a store.
pub(crate) struct Outbox {
    store: Store,
    keys: Keys,
    destinations: Destinations,
    /// In milliseconds.
    horizon: i64,
    queued: Notify,
}

impl Outbox {
    /// Checks the settings, and loads or makes the signing keys.
    pub(crate) async fn start(store: Store, settings: WebhookSettings) -> Result<Arc<Outbox>> {
        let horizon = settings.horizon()?;
        let destinations = settings.destinations()?;
        let keys = Keys::load(&store, settings).await?;
        Ok(Arc::new(Outbox { store, keys, destinations, horizon, queued: Notify::new() }))
    }

    /// Whether to accept a buyer's registration. It is at the pointer `at` of its request.
    pub(crate) fn check(
        &self,
        mode: Mode,
        url: &str,
        authentication: Option<&Value>,
        at: &str,
    ) -> Result<()> {
        let refuse = |part: &str, why: &dyn std::fmt::Display| {
            Error::new(
                ErrorCode::InvalidRequest,
                format!("The webhook's `{part}` is refused: {why}."),
            )
            .at(format!("{at}/{part}"))
        };
        let url = self.destinations.check(mode, url).map_err(|why| refuse("url", &why))?;
        if let Some(block) = authentication.filter(|block| !block.is_null()) {
            let scheme = Legacy::from_block(block).map_err(|why| refuse("authentication", &why))?;
            tracing::warn!(%mode, host = url.host_str(), ?scheme, "a webhook chose a legacy scheme");
        }
        Ok(())
    }

    /// The rules for every address that a buyer supplies.
    pub(crate) fn destinations(&self) -> &Destinations {
        &self.destinations
    }

    /// Says that a notification has been committed.
    pub(crate) fn wake(&self) {
        self.queued.notify_one();
    }

    /// The key set to publish.
    pub(crate) fn jwks(&self) -> Value {
        json!(self.keys.published)
    }

    /// The `webhook_signing` capability block.
    pub(crate) fn capabilities(&self, mode: Mode) -> GetAdcpCapabilitiesWebhookSigning {
        let algorithm = self.keys.signer(mode).public_key().algorithm();
        GetAdcpCapabilitiesWebhookSigning::new(true)
            .profile(Profile::Webhook.tag())
            .algorithms(algorithm.map(|algorithm| algorithm.as_str()))
            .legacy_hmac_fallback(true)
            .delivery_retry_horizon_seconds(self.horizon / 1000)
    }
}
