//! Subscribers' endpoints: checking their addresses, having them proved, and notifying them.

use futures_util::future::try_join_all;
use serde_json::Value;

use super::Registered;
use crate::domain::accounts::subscribers::{self, Subscriber};
use crate::mode::Mode;
use crate::schema::Issue;
use crate::server::Call;
use crate::server::webhooks::Notification;
#[cfg(feature = "media-buy")]
use crate::store::Write;
use crate::types::{
    AccountId, DateTime, ErrorCode, NotificationConfigEventType as Event, WebhookChallengeResponse,
    Wire,
};
use crate::wire::destination::Refusal;
use crate::{Error, Result};

/// The fields that every notification about an account begins with.
pub(crate) struct Envelope {
    pub idempotency_key: String,
    /// The same for each subscriber to one event.
    pub notification_id: String,
    pub fired_at: DateTime,
    pub subscriber_id: String,
    pub account_id: AccountId,
}

/// Whether a fault that the schema found is only an event type that an account cannot subscribe
/// to. The spec makes that a failure of the one account, not of the request.
pub(super) fn is_unknown_event(issue: &Issue) -> bool {
    let events = pointer!(SyncAccountsRequest.accounts.notification_configs.event_types);
    let names = issue.pointer.split('/').filter(|step| step.parse::<usize>().is_err());
    issue.keyword == "enum" && names.eq(events.split('/'))
}

/// Checks the subscribers of the object at the pointer `entry`. This contacts nobody.
pub(super) fn check(
    call: Call<'_>,
    wanted: &[Subscriber<'_>],
    sends: impl Fn(&str) -> bool,
    entry: &str,
) -> Result<()> {
    subscribers::check(wanted, sends, entry)?;
    let outbox = &call.engine.outbox;
    for (index, subscriber) in wanted.iter().enumerate() {
        let at = [entry, &pointer!(AccountToSync.notification_configs[index])].concat();
        let authentication = subscriber.authentication.map(Wire::to_value);
        outbox.check(call.mode(), subscriber.url.as_str(), authentication.as_ref(), &at)?;
    }
    Ok(())
}

fn url_at(entry: &str, index: usize) -> String {
    [entry, &pointer!(AccountToSync.notification_configs[index].url)].concat()
}

/// Has each active subscriber that is new or changed prove that it controls its endpoint.
/// `challenge` makes the message from a secret and the agent's URL.
pub(super) async fn prove<W: Wire>(
    call: Call<'_>,
    known: &[Subscriber<'_>],
    wanted: &[Subscriber<'_>],
    challenge: impl Fn(&Subscriber<'_>, &str, String) -> W,
    entry: &str,
) -> Result<()> {
    let mut proofs = Vec::new();
    for (index, subscriber) in wanted.iter().enumerate() {
        if !subscriber.active || known.iter().any(|old| old.proves(subscriber)) {
            continue;
        }
        let secret = [(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat();
        let body = challenge(subscriber, &secret, call.engine.agent_url()?).to_value();
        proofs.push(async move {
            ask(call, subscriber.url.as_str(), &body, &secret).await.map_err(|cause| {
                Error::new(ErrorCode::ValidationError, "the endpoint did not echo the challenge")
                    .at(url_at(entry, index))
                    .cause(cause)
            })
        });
    }
    try_join_all(proofs).await.map(drop)
}

async fn ask(call: Call<'_>, url: &str, body: &Value, secret: &str) -> Result<(), Refusal> {
    let answer = match call.engine.outbox.ask(call.mode(), url, body).await {
        // Mock mode accepts such an address, and never sends to it either.
        Err(Refusal::NotContacted) => return Ok(()),
        answer => answer?,
    };
    let echo = WebhookChallengeResponse::from_slice(&answer.body);
    let proved = match echo.map_or((None, None), |echo| (echo.challenge, echo.token)) {
        (Some(echo), None) | (None, Some(echo)) => echo == secret,
        // Mock mode reaches only loopback and the hosts that the adopter listed, which is proof enough.
        (None, None) => call.mode() == Mode::Mock,
        (Some(_), Some(_)) => false,
    };
    if proved && answer.status.is_success() {
        return Ok(());
    }
    Err(Refusal::Failed(format!("it answered {} with no right echo", answer.status)))
}

/// A message for one subscriber.
pub(super) fn notification(mode: Mode, to: &Subscriber<'_>, body: &impl Wire) -> Notification {
    Notification {
        mode,
        url: to.url.to_string(),
        authentication: to.authentication.map(Wire::to_value),
        body: body.to_value().as_object_mut().map(std::mem::take).unwrap_or_default(),
    }
}

impl Registered {
    /// The active subscribers to `event`.
    pub(super) fn subscribed<'a>(
        &'a self,
        event: &'a Event,
    ) -> impl Iterator<Item = Subscriber<'a>> {
        let wanting =
            self.subscribers.iter().flatten().filter(|one| one.event_types.contains(event));
        wanting.map(Subscriber::from).filter(|subscriber| subscriber.active)
    }

    pub(super) fn notifications<W: Wire>(
        &self,
        mode: Mode,
        event: &Event,
        body: impl Fn(Envelope) -> W,
    ) -> Vec<Notification> {
        let notification_id = uuid::Uuid::new_v4().to_string();
        let fired_at = DateTime::now();
        let notify = |subscriber: Subscriber<'_>| {
            let envelope = Envelope {
                idempotency_key: uuid::Uuid::new_v4().to_string(),
                notification_id: notification_id.clone(),
                fired_at: fired_at.clone(),
                subscriber_id: subscriber.id.to_owned(),
                account_id: self.settings.account_id.clone(),
            };
            notification(mode, &subscriber, &body(envelope))
        };
        self.subscribed(event).map(notify).collect()
    }

    /// The writes that tell each active subscriber to `event`, and that record each attempt in `log`.
    #[cfg(feature = "media-buy")]
    pub fn logged_notifications<W: Wire>(
        &self,
        mode: Mode,
        event: Event,
        log: &str,
        body: impl Fn(Envelope) -> W,
    ) -> Vec<Write> {
        let queue = |notification| {
            let (queued, logged) = crate::server::webhooks::enqueue_with(notification, Some(log));
            std::iter::once(queued).chain(logged)
        };
        self.notifications(mode, &event, body).into_iter().flat_map(queue).collect()
    }
}

/// [`Registered::logged_notifications`] for the call's account. Commit them, then wake the outbox.
#[cfg(feature = "media-buy")]
pub(crate) async fn logged_notifications<W: Wire>(
    call: Call<'_>,
    event: Event,
    log: &str,
    body: impl Fn(Envelope) -> W,
) -> Result<Vec<Write>> {
    let Some(account) = Registered::of(call).await? else { return Ok(Vec::new()) };
    Ok(account.logged_notifications(call.mode(), event, log, body))
}
