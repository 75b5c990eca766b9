//! The entries of `notification_configs`, of an account or of the agent itself.

use std::collections::HashSet;

use crate::types::{
    AgentNotificationConfig, NotificationConfig, NotificationConfigAuthentication,
    NotificationConfigEventType, Url, WebhookChallengeDeliveryAuth as DeliveryAuth,
    WebhookChallengeDeliveryAuthMode as AuthMode,
};
use crate::wire::canonical_url;
use crate::wire::digest::sha256_hex;
use crate::{Error, Result};

/// What both kinds of subscriber have.
pub(crate) struct Subscriber<'a> {
    pub id: &'a str,
    pub url: &'a Url,
    pub events: Vec<&'a str>,
    pub authentication: Option<&'a NotificationConfigAuthentication>,
    pub active: bool,
}

impl<'a> From<&'a NotificationConfig> for Subscriber<'a> {
    fn from(config: &'a NotificationConfig) -> Self {
        Subscriber {
            id: &config.subscriber_id,
            url: &config.url,
            events: config.event_types.iter().map(|event| event.as_str()).collect(),
            authentication: config.authentication.as_deref(),
            active: config.active != Some(false),
        }
    }
}

impl<'a> From<&'a AgentNotificationConfig> for Subscriber<'a> {
    fn from(config: &'a AgentNotificationConfig) -> Self {
        Subscriber {
            id: &config.subscriber_id,
            url: &config.url,
            events: config.event_types.iter().map(|event| event.as_str()).collect(),
            authentication: config.authentication.as_deref(),
            active: config.active != Some(false),
        }
    }
}

impl Subscriber<'_> {
    /// Whether the proof that made `self` active holds for `other` too.
    pub fn proves(&self, other: &Subscriber<'_>) -> bool {
        self.active
            && self.id == other.id
            && self.authentication == other.authentication
            && canonical_url::same(self.url.as_str(), other.url.as_str())
            && self.events.iter().collect::<HashSet<_>>() == other.events.iter().collect()
    }

    /// How its notifications will be signed, as a challenge states it.
    pub fn delivery_auth(&self) -> DeliveryAuth {
        let legacy = self
            .authentication
            .and_then(|block| Some((block.schemes.first()?, block.credentials.as_ref()?)));
        let Some((scheme, credential)) = legacy else {
            return DeliveryAuth::new(AuthMode::Rfc9421);
        };
        DeliveryAuth::new(scheme.as_str()).credential_fingerprint(sha256_hex(credential.as_bytes()))
    }
}

/// Refuses a repeated id, and an event that the agent never `sends`. `entry` is the pointer of the
/// object that has the list. An error's `field` is relative to that object, whose own result holds it.
pub(crate) fn check(
    subscribers: &[Subscriber<'_>],
    sends: impl Fn(&str) -> bool,
    entry: &str,
) -> Result<()> {
    let refuse = |within: String, message: &str| {
        let relative = Error::invalid(&within, message);
        Error::invalid([entry, &within].concat(), message)
            .field(relative.field_path().unwrap_or_default())
    };
    let mut ids = HashSet::new();
    for (index, subscriber) in subscribers.iter().enumerate() {
        if !ids.insert(subscriber.id) {
            let at = pointer!(AccountToSync.notification_configs[index].subscriber_id);
            return Err(refuse(at, "an earlier subscriber has this id"));
        }
        if let Some(place) = subscriber.events.iter().position(|event| !sends(event)) {
            let at = pointer!(AccountToSync.notification_configs[index].event_types[place]);
            return Err(refuse(at, "this agent never sends this event type to such a subscriber"));
        }
    }
    Ok(())
}

/// Leaves a stored subscriber with the events that the agent `sends` today. One with none is inactive.
pub(crate) fn narrow(
    config: &mut NotificationConfig,
    sends: impl Fn(&NotificationConfigEventType) -> bool,
) {
    if config.event_types.iter().any(&sends) {
        let count = config.event_types.len();
        config.event_types.retain(sends);
        if config.event_types.len() < count {
            config.product_payload_view = None;
        }
    } else {
        config.active = Some(false);
    }
}
