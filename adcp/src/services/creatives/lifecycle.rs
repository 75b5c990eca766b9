//! Tells an account's subscribers when the seller changes a creative's status.

use crate::Result;
use crate::domain::creatives::{CreativeRecord, usual_reason};
use crate::server::Call;
use crate::services::accounts::subscribers::{self, Envelope};
use crate::store::Write;
use crate::types::{
    CreativeStatusChangedWebhook, CreativeStatusChangedWebhookInitiator,
    CreativeStatusChangedWebhookTransition, NotificationConfigEventType,
};

/// Makes the webhook about a record's latest change of status. It is none if that change was the buyer's own.
pub(crate) fn status_changed(
    record: &CreativeRecord,
) -> Option<impl Fn(Envelope) -> CreativeStatusChangedWebhook> {
    let from = record.previous.as_ref()?;
    let reason = usual_reason(from, &record.status)?;
    Some(move |envelope: Envelope| {
        CreativeStatusChangedWebhook::new(
            envelope.idempotency_key,
            envelope.notification_id,
            envelope.fired_at,
            envelope.subscriber_id,
            envelope.account_id,
            record.creative.id(),
            CreativeStatusChangedWebhookTransition::new(
                from.as_str(),
                record.status.clone(),
                &record.since,
            ),
            reason.clone(),
            CreativeStatusChangedWebhookInitiator::Seller,
        )
    })
}

pub(super) async fn announce(call: Call<'_>, record: &CreativeRecord) -> Result<()> {
    let Some(webhook) = status_changed(record) else { return Ok(()) };
    let event = NotificationConfigEventType::CreativeStatusChanged;
    let log = call.scope().log_scope(record.creative.id());
    send(call, subscribers::logged_notifications(call, event, &log, webhook).await?).await
}

/// Sends webhooks whatever becomes of the call, since the change that they report is already stored.
pub(crate) async fn send(call: Call<'_>, webhooks: Vec<Write>) -> Result<()> {
    if !webhooks.is_empty() {
        call.engine.store.commit(webhooks).await?;
        call.engine.outbox.wake();
    }
    Ok(())
}
