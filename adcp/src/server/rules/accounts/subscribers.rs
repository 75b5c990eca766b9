//! An account's `notification_configs`: checking them, proving their endpoints and notifying them.

use std::collections::HashSet;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Registered;
use crate::mode::Mode;
use crate::schema::Issue;
use crate::server::Call;
use crate::server::webhooks::{Notification, enqueue};
use crate::store::Write;
use crate::types::{DateTime, ErrorCode, NotificationConfigEventType as Event};
use crate::wire::canonical_url;
use crate::wire::destination::Refusal;
use crate::{Error, Result};

/// One entry of `notification_configs`, as the buyer sent it and with `active` filled in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Subscriber(Value);

impl Subscriber {
    pub fn text(&self, member: &str) -> &str {
        self.0[member].as_str().unwrap_or_default()
    }

    fn events(&self) -> impl Iterator<Item = &str> {
        self.0["event_types"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn authentication(&self) -> Option<Value> {
        self.0.get("authentication").cloned()
    }

    pub fn is_active(&self) -> bool {
        self.0["active"] == true
    }

    /// Without its credential.
    pub fn view(&self) -> Value {
        let mut view = self.0.clone();
        if let Some(block) = view.get_mut("authentication").and_then(Value::as_object_mut) {
            block.remove("credentials");
        }
        view
    }

    /// Whether the proof that made `self` active holds for `other` too.
    fn proves(&self, other: &Subscriber) -> bool {
        let same = |member| self.0[member] == other.0[member];
        self.is_active()
            && same("subscriber_id")
            && same("authentication")
            && canonical_url::same(self.text("url"), other.text("url"))
            && self.events().collect::<HashSet<_>>() == other.events().collect()
    }
}

/// Whether a fault that the schema found is only an event type that an account cannot subscribe
/// to. The spec makes that a failure of the one account, not of the request.
pub(crate) fn is_unsubscribable_event(issue: &Issue) -> bool {
    let path: Vec<&str> = issue.pointer.split('/').collect();
    issue.keyword == "enum"
        && matches!(path[..], ["", "accounts", _, "notification_configs", _, "event_types", _])
}

/// Whether an account may subscribe to `event`.
pub(super) fn is_of_accounts(call: Call<'_>, event: &str) -> bool {
    let watches = call.engine.registry.capability("/account/notifications/supported");
    !matches!(Event::from(event), Event::Unrecognized(_))
        && (event != super::status::CHANGED || watches == Some(&Value::Bool(true)))
}

/// Checks the subscribers of the entry at the pointer `entry`. This contacts nobody.
pub(super) fn read(
    call: Call<'_>,
    configs: &[Value],
    entry: &str,
    offered: impl Fn(&str) -> bool,
) -> Result<Vec<Subscriber>> {
    let mut ids = HashSet::new();
    let check = |(index, config): (usize, &Value)| {
        let mut subscriber = Subscriber(config.clone());
        subscriber.0["active"] = (config["active"] != false).into();
        let at = format!("{entry}/notification_configs/{index}");
        // The field of these two is relative to the entry, whose own result holds the error.
        let field = format!("notification_configs[{index}]");
        if !ids.insert(subscriber.text("subscriber_id").to_owned()) {
            let error = Error::invalid(at + "/subscriber_id", "an earlier subscriber has this id");
            return Err(error.field(field + ".subscriber_id"));
        }
        if let Some(place) = subscriber.events().position(|event| !offered(event)) {
            let message = "this event type cannot be subscribed to here";
            let error = Error::invalid(format!("{at}/event_types/{place}"), message);
            return Err(error.field(format!("{field}.event_types[{place}]")));
        }
        let (outbox, url) = (&call.engine.outbox, subscriber.text("url"));
        outbox.check(call.mode(), url, None).map_err(|error| error.at(format!("{at}/url")))?;
        (outbox.check(call.mode(), url, config.get("authentication")))
            .map_err(|error| error.at(at + "/authentication"))?;
        Ok(subscriber)
    };
    configs.iter().enumerate().map(check).collect()
}

/// Has each active subscriber that is new or changed prove that it controls its endpoint.
/// `subject` is the member of the challenge that says what is subscribed to.
pub(super) async fn prove(
    call: Call<'_>,
    known: &[Subscriber],
    wanted: &[Subscriber],
    subject: (&str, &str),
    entry: &str,
) -> Result<()> {
    let proven = |new: &Subscriber| known.iter().any(|old| old.proves(new));
    let unproven = wanted.iter().enumerate().filter(|(_, new)| new.is_active() && !proven(new));
    try_join_all(unproven.map(async |(index, subscriber)| {
        challenge(call, subject, subscriber, call.engine.agent_url()?).await.map_err(|cause| {
            Error::new(ErrorCode::ValidationError, "the endpoint did not echo the challenge")
                .at(format!("{entry}/notification_configs/{index}/url"))
                .cause(cause)
        })
    }))
    .await
    .map(drop)
}

async fn challenge(
    call: Call<'_>,
    (member, subject): (&str, &str),
    subscriber: &Subscriber,
    agent: String,
) -> Result<(), Refusal> {
    let secret = [uuid::Uuid::new_v4(), uuid::Uuid::new_v4()].map(|id| id.simple().to_string());
    let (secret, legacy) = (secret.concat(), &subscriber.0["authentication"]);
    let delivery_auth = match legacy["credentials"].as_str() {
        None => json!({ "mode": "rfc9421" }),
        Some(credential) => {
            let digest = ring::digest::digest(&ring::digest::SHA256, credential.as_bytes());
            json!({ "mode": legacy["schemes"][0], "credential_fingerprint": hex::encode(digest) })
        }
    };
    let body = json!({
        "type": "webhook.challenge",
        "challenge": secret,
        member: subject,
        "subscriber_id": subscriber.0["subscriber_id"],
        "seller_agent_url": agent,
        "delivery_auth": delivery_auth,
        "event_types": subscriber.0["event_types"],
    });
    let answer = match call.engine.outbox.ask(call.mode(), subscriber.text("url"), &body).await {
        // Mock mode accepts such an address, and never sends to it either.
        Err(Refusal::NotContacted) => return Ok(()),
        answer => answer?,
    };
    let echo: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    match (echo.get("challenge"), echo.get("token")) {
        (Some(echo), None) | (None, Some(echo))
            if answer.status.is_success() && *echo == secret =>
        {
            Ok(())
        }
        // Mock mode reaches only loopback and the hosts that the adopter listed, which is proof enough.
        (None, None) if answer.status.is_success() && call.mode() == Mode::Mock => Ok(()),
        _ => Err(Refusal::Failed(format!("it answered {} with no right echo", answer.status))),
    }
}

impl Registered {
    fn subscribed<'a>(&'a self, event: &'a str) -> impl Iterator<Item = &'a Subscriber> {
        let all = self.subscribers.iter().flatten();
        all.filter(move |one| one.is_active() && one.events().any(|wanted| wanted == event))
    }

    pub(super) fn is_subscribed(&self, event: &str) -> bool {
        self.subscribed(event).next().is_some()
    }

    pub(super) fn notifications(&self, mode: Mode, event: &str, members: &Value) -> Vec<Write> {
        self.notices(mode, event, members).into_iter().map(enqueue).collect()
    }

    fn notices(&self, mode: Mode, event: &str, members: &Value) -> Vec<Notification> {
        let common = json!({
            "notification_id": uuid::Uuid::new_v4().to_string(),
            "notification_type": event,
            "fired_at": DateTime::now(),
            "account_id": self.id(),
        });
        let notify = |subscriber: &Subscriber| {
            let parts = [&common, members].into_iter().filter_map(Value::as_object);
            let mut body: serde_json::Map<_, _> = parts.flat_map(Clone::clone).collect();
            body.insert("subscriber_id".into(), subscriber.0["subscriber_id"].clone());
            let authentication = subscriber.0.get("authentication").cloned();
            Notification { mode, url: subscriber.text("url").into(), authentication, body }
        };
        self.subscribed(event).map(notify).collect()
    }
}

/// The writes that tell each active subscriber to `event` of something that the account's
/// [holder](crate::platform::Ctx::holder) has, and that record each attempt in `log`.
///
/// The payload is `members` with the ids, the type and the time added.
#[cfg(feature = "media-buy")]
pub(crate) async fn logged_notifications(
    call: Call<'_>,
    event: &str,
    members: &Value,
    log: &str,
) -> Result<Vec<Write>> {
    let accounts = if call.scope().pool.is_some() {
        Registered::table(call).all().await?
    } else {
        Vec::from_iter(Registered::of(call).await?)
    };
    let notices = accounts.iter().flat_map(|account| account.notices(call.mode(), event, members));
    let writes = notices.map(|notice| crate::server::webhooks::enqueue_with(notice, Some(log)));
    Ok(writes.flat_map(|(queued, logged)| [Some(queued), logged]).flatten().collect())
}
