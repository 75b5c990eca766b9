//! Tells an account's subscribers when a creative's status changes or it is purged, and shows what was sent.

use serde_json::{Value, json};

use super::{Entry, Library};
use crate::Result;
use crate::controller::{Refusal, text};
use crate::platform::scope_of;
use crate::server::Call;
use crate::server::rules::accounts::subscribers;
use crate::server::rules::seeding::{conforms, transition};
use crate::server::rules::values::{Object, now};
use crate::server::webhooks::activity;
use crate::types::json::Node;

const DEFAULT_ACTIVITY: u64 = 50;

/// The log of one caller's webhooks about one creative.
fn log(call: Call<'_>, creative: &str) -> String {
    scope_of(&[&call.scope().of_caller(), &call.scope().holder(), creative])
}

/// The recent deliveries about a creative, for a request that asks for them.
pub(super) async fn activity(call: Call<'_>, creative: &str) -> Result<Vec<Value>> {
    let limit =
        call.input.get("webhook_activity_limit").and_then(Node::as_u64).unwrap_or(DEFAULT_ACTIVITY);
    Ok(activity::read(&call.engine.store, log(call, creative), limit as usize)
        .await?
        .iter()
        .map(crate::types::Wire::to_value)
        .collect())
}

/// Announces the entry's latest change of status, which the buyer did not make. `given` may hold its reason.
pub(super) async fn announce(call: Call<'_>, entry: &Entry, given: &Value) -> Result<()> {
    let (from, to) = (entry.previous.as_deref().unwrap_or_default(), entry.status.as_str());
    // The other transitions are the buyer's own, which the answer to its request reports.
    if !matches!(from, "processing" | "pending_review" | "approved" | "suspended")
        || !super::entry::leads(from, to)
    {
        return Ok(());
    }
    let reason = match (from, to) {
        (_, "approved") => "review_passed",
        ("processing", "rejected") => "processing_failure",
        ("pending_review", _) => "review_failure",
        (_, "pending_review") => "seller_rereview",
        (_, "archived") => "seller_archive",
        _ => "policy_revocation",
    };
    let mut event = given.only(&["reason_code", "reason_detail"]);
    event.fill(&json!({
        "creative_id": entry.id(),
        "transition": { "from": from, "to": to, "observed_at": entry.since },
        "reason_code": reason,
        "initiator": "seller",
    }));
    notify(call, "creative.status_changed", &event).await
}

async fn notify(call: Call<'_>, event: &str, members: &Value) -> Result<()> {
    let writes = subscribers::logged_notifications(
        call,
        event,
        members,
        &log(call, members.word("creative_id")),
    )
    .await?;
    if !writes.is_empty() {
        call.engine.store.commit(writes).await?;
        call.engine.outbox.wake();
    }
    Ok(())
}

/// The reason in a scenario's parameters.
pub(super) fn reason(params: Node<'_>) -> Result<Value, Refusal> {
    let given = params.to_value().only(&["reason_code", "reason_detail"]);
    given
        .get("reason_code")
        .map_or(Ok(()), |code| conforms(code, "enums/creative-event-reason-code.json"))?;
    Ok(given)
}

pub(super) async fn force_creative_purge(
    params: Node<'_>,
    call: Call<'_>,
) -> Result<Value, Refusal> {
    let (id, library) = (text(params, "creative_id")?, Library::of(call));
    let (kind, mut event) = (text(params, "purge_kind").unwrap_or("soft"), reason(params)?);
    let known =
        library.current([id].into()).await?.remove(id).filter(|entry| entry.purge.is_none());
    let mut entry = known.ok_or_else(|| Refusal::not_found("creative"))?;
    event.fill(&json!({
        "creative_id": id,
        "purge_kind": kind,
        "purged_at": now(),
        "reason_code": "retention_expired",
        "initiator": "seller",
    }));
    entry.purge = Some(
        json!({ "kind": kind, "at": event["purged_at"], "reason_code": event["reason_code"] }),
    );
    if kind == "hard" {
        entry.creative = entry.creative.only(&["creative_id"]);
    }
    library.table().put(id, &entry).await?;
    notify(call, "creative.purged", &event).await?;
    Ok(transition(&entry.status, "purged"))
}
