//! `seed_creative`, `force_creative_status` and `force_creative_purge`.

use serde_json::{Value, json};

use super::{Forced, Overlaid, Purge, format_agent, overlaid};
use crate::Result;
use crate::controller::fixtures::{Seeds, conforms, fixture, transition};
use crate::controller::json::{Object, typed};
use crate::controller::{Refusal, text};
use crate::domain::creatives::{Content, CreativeRecord, can_transition, listing};
use crate::server::{Call, Flow};
use crate::services::accounts::Registered;
use crate::services::accounts::subscribers::Envelope;
use crate::services::creatives::library::Library;
use crate::services::creatives::lifecycle;
use crate::types::json::Node;
use crate::types::tools::SyncCreatives;
use crate::types::{
    AccountRef, CanonicalFormatKind, CreativeEventReasonCode, CreativePurgedWebhook,
    CreativePurgedWebhookInitiator, CreativePurgedWebhookPurgeKind, CreativeStatus, CreativeToSync,
    DateTime, ListedCreative, ListedCreativePurge, ListedCreativePurgeKind,
    NotificationConfigEventType, SyncCreativesRequest, Wire,
};

const ID: &str = field!(ListedCreative.creative_id);
const STATUS: &str = field!(ListedCreative.status);
const REJECTION: &str = field!(PackageCreativeApproval.rejection_reason);
const DETAIL: &str = field!(CreativePurgedWebhook.reason_detail);

pub(super) async fn seed(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, ID)?;
    let given = fixture(params)?;
    let seeds = Seeds::of(call, "creative");
    let again = seeds.repeats(id, &given).await?;
    let creative = completed(id, &given, call).await?;
    let status = given.get(STATUS).cloned().unwrap_or(json!(CreativeStatus::Approved));
    conforms(&status, "enums/creative-status.json")?;
    let status: CreativeStatus = typed(&status)?;

    let upstream = upload(call, &creative).await?;
    let now = DateTime::now();
    let mut record = CreativeRecord::new(Content::Synced(Box::new(creative)), status.clone(), &now);
    record.reason = given[REJECTION].as_str().map(str::to_owned);
    let mut row = ListedCreative::new(id, id, status.clone(), &now, &now);
    row.concept_id = given[field!(ListedCreative.concept_id)].as_str().map(str::to_owned);
    listing::complete(&mut row, &record);
    let forced = Some(Forced { status, upstream });
    overlaid(call).put(id, &Overlaid { seeded: Some(row), forced, purge: None }).await?;
    Library::of(call).table().put(id, &record).await?;
    seeds.record(id, &given, again).await
}

/// A whole creative from a fixture, which states only what its test needs.
async fn completed(id: &str, given: &Value, call: Call<'_>) -> Result<CreativeToSync, Refusal> {
    const FORMAT_ID: &str = field!(CreativeToSync.format_id);
    const KIND: &str = field!(CreativeToSync.format_kind);
    const ASSETS: &str = field!(CreativeToSync.assets);
    const AGENT: &str = field!(FormatId.agent_url);
    let mut creative = json!({ ID: id });
    creative.fill(&given.except(&[STATUS, "manifest", field!(ListedCreative.account)]));
    let option = field!(CreativeToSync.format_option_ref);
    creative.fill(&given["manifest"].only(&[FORMAT_ID, KIND, option, ASSETS]));
    if !creative.has(FORMAT_ID) {
        creative.fill(&json!({ KIND: CanonicalFormatKind::Image }));
    } else if creative[FORMAT_ID].is_object() && !creative[FORMAT_ID].has(AGENT) {
        creative[FORMAT_ID].set(AGENT, format_agent(call).await?);
    }
    creative.fill(&json!({ field!(CreativeToSync.name): id, ASSETS: {} }));
    conforms(&creative, "core/creative-asset.json")?;
    Ok(crate::domain::twin::twin(&creative)?)
}

/// Gives the upstream the creative, if it will take it, and says what status it has there.
async fn upload(call: Call<'_>, creative: &CreativeToSync) -> Result<Option<CreativeStatus>> {
    if !call.handles::<SyncCreatives>() {
        return Ok(None);
    }
    let own = || typed(&json!({ field!(AccountInfo.account_id): call.scope().account.id }));
    let account: AccountRef = call.named_account().map_or_else(own, Ok)?;
    let request = SyncCreativesRequest::new(account).creatives([creative.clone()]);
    Ok(match call.bare_adapter::<SyncCreatives>(request).await? {
        Flow::Done(response) => response.creatives.into_iter().next().and_then(|row| row.status),
        Flow::Waiting(_) => None,
    })
}

/// The creative as it is now, and what the controller has done to it.
async fn find(call: Call<'_>, id: &str) -> Result<(CreativeRecord, Overlaid), Refusal> {
    let state = overlaid(call).get(id).await?.unwrap_or_default();
    let record = Library::of(call).current([id]).await?.remove(id);
    let record = record.filter(|_| state.purge.is_none());
    Ok((record.ok_or_else(|| Refusal::not_found("creative"))?, state))
}

fn reason_code(params: Node<'_>) -> Result<Option<CreativeEventReasonCode>, Refusal> {
    let Some(code) = params.get(field!(CreativePurgedWebhook.reason_code)) else { return Ok(None) };
    conforms(&code.to_value(), "enums/creative-event-reason-code.json")?;
    Ok(code.as_str().map(Into::into))
}

pub(super) async fn force_status(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, ID)?;
    let to = CreativeStatus::from(text(params, STATUS)?);
    let (mut record, mut state) = find(call, id).await?;
    let code = reason_code(params)?;
    let from = record.status.clone();
    if from == to {
        return Ok(transition(from.as_str(), to.as_str()));
    } else if !can_transition(&from, &to) {
        return Err(Refusal::invalid_transition(from.as_str(), to.as_str()));
    }

    let standing = state.forced.take().filter(|forced| forced.status == from);
    let upstream = standing.map_or(Some(from.clone()), |forced| forced.upstream);
    state.forced = Some(Forced { status: to.clone(), upstream });
    overlaid(call).put(id, &state).await?;
    let detail = text(params, DETAIL).ok();
    Library::of(call).enter(&mut record, &to, text(params, REJECTION).ok().or(detail)).await?;

    if let Some(webhook) = lifecycle::status_changed(&record) {
        let with_reason = |envelope| {
            let mut webhook = webhook(envelope);
            webhook.reason_code = code.clone().unwrap_or(webhook.reason_code);
            webhook.reason_detail = detail.map(str::to_owned);
            webhook
        };
        notify(call, NotificationConfigEventType::CreativeStatusChanged, id, with_reason).await?;
    }
    Ok(transition(from.as_str(), to.as_str()))
}

pub(super) async fn force_purge(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    use CreativePurgedWebhookPurgeKind as Kind;
    let id = text(params, ID)?;
    let kind =
        text(params, field!(CreativePurgedWebhook.purge_kind)).map_or(Kind::Soft, Kind::from);
    let code = reason_code(params)?.unwrap_or(CreativeEventReasonCode::RetentionExpired);
    let (record, mut state) = find(call, id).await?;
    let now = DateTime::now();
    state.purge = Some(match kind {
        Kind::Soft => {
            Purge::Soft(ListedCreativePurge::new(ListedCreativePurgeKind::Soft, &now, code.clone()))
        }
        Kind::Hard => Purge::Hard,
        _ => return Err(Refusal::invalid_params("a purge is soft or hard")),
    });
    overlaid(call).put(id, &state).await?;

    let webhook = |envelope: Envelope| {
        let mut webhook = CreativePurgedWebhook::new(
            envelope.idempotency_key,
            envelope.notification_id,
            envelope.fired_at,
            envelope.subscriber_id,
            envelope.account_id,
            id,
            kind.clone(),
            &now,
            code.clone(),
            CreativePurgedWebhookInitiator::Seller,
        );
        webhook.reason_detail = text(params, DETAIL).ok().map(str::to_owned);
        webhook
    };
    notify(call, NotificationConfigEventType::CreativePurged, id, webhook).await?;
    Ok(transition(record.status.as_str(), "purged"))
}

/// Tells the subscribers of all of the caller's test accounts, which share their creatives.
async fn notify<W: Wire>(
    call: Call<'_>,
    event: NotificationConfigEventType,
    creative: &str,
    webhook: impl Fn(Envelope) -> W,
) -> Result<()> {
    let log = call.scope().log_scope(creative);
    let mut writes = Vec::new();
    for account in Registered::table(call).all().await? {
        writes.extend(account.logged_notifications(call.mode(), event.clone(), &log, &webhook));
    }
    lifecycle::send(call, writes).await
}
