//! `force_audience_status`, and what a forced status does to the buys that target the audience.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Result;
use crate::controller::fixtures::transition;
use crate::controller::{Refusal, table, text};
use crate::domain::buy::audiences::Suspension;
use crate::server::Call;
use crate::services::sales::ledger::Ledger;
use crate::services::syncs::register;
use crate::store::Table;
use crate::types::json::Node;
use crate::types::{
    AudienceStatus, DateTime, GetMediaBuysResponse, Impairment, ImpairmentReasonCode,
    ImpairmentResourceType, MediaBuyHealth, SyncAudiencesSuccess, SyncedAudience,
    SyncedAudienceAction,
};

/// Why and when each audience was last forced into suspension.
fn suspensions(call: Call<'_>) -> Table<'_, Suspension> {
    table(call, "forced_audience_suspension")
}

fn forced_statuses(call: Call<'_>) -> Table<'_, AudienceStatus> {
    table(call, "forced_audience_status")
}

pub(super) async fn force(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "audience_id")?;
    let status = AudienceStatus::from(text(params, "status")?);
    if matches!(status, AudienceStatus::Unrecognized(_)) {
        return Err(Refusal::invalid_params("`params.status` is no status of an audience"));
    }
    let record = register::table::<SyncedAudience>(call).get(id).await?;
    let record = record.ok_or_else(|| Refusal::not_found("audience"))?;
    let before = forced_statuses(call).get(id).await?.or(record.row.status);
    // An impairment keeps its id for as long as it is open.
    if status == AudienceStatus::Suspended
        && (before.as_ref() != Some(&status) || suspensions(call).get(id).await?.is_none())
    {
        let reason = text(params, "reason").ok().map(ImpairmentReasonCode::from);
        let reason = reason.filter(|code| !matches!(code, ImpairmentReasonCode::Unrecognized(_)));
        let reason = reason.unwrap_or(ImpairmentReasonCode::SellerRemoved);
        suspensions(call).put(id, &Suspension { since: DateTime::now(), reason }).await?;
    }
    forced_statuses(call).put(id, &status).await?;
    Ok(transition(before.as_ref().map_or("", AudienceStatus::as_str), status.as_str()))
}

pub(super) async fn show_forced(
    mut synced: SyncAudiencesSuccess,
    call: Call<'_>,
) -> Result<SyncAudiencesSuccess> {
    let forced = forced_statuses(call);
    let statuses = forced.get_many(synced.audiences.iter().map(|row| &row.audience_id)).await?;
    for (row, status) in synced.audiences.iter_mut().zip(statuses) {
        let Some(status) = status else { continue };
        if row.action == SyncedAudienceAction::Deleted {
            forced.delete(&row.audience_id).await?;
        } else if row.status.is_some() {
            row.status = Some(status);
            call.touched_overlay();
        }
    }
    Ok(synced)
}

/// Has each buy's health follow the forced statuses of the audiences that it uses.
pub(super) async fn impair(
    mut listed: GetMediaBuysResponse,
    call: Call<'_>,
) -> Result<GetMediaBuysResponse> {
    let rows = &mut listed.media_buys;
    let buys = Ledger::of(call).get_many(rows.iter().map(|row| &row.media_buy_id)).await?;
    for (row, buy) in rows.iter_mut().zip(buys) {
        let Some(buy) = buy else { continue };
        let (mut forced, mut suspended) = (Vec::new(), BTreeMap::new());
        for id in buy.audiences().into_keys() {
            let Some(status) = forced_statuses(call).get(id).await? else { continue };
            forced.push(id);
            if status == AudienceStatus::Suspended {
                suspended.extend(suspensions(call).get(id).await?.map(|own| (id.to_owned(), own)));
            }
        }
        if forced.is_empty() {
            continue;
        }
        let is_forced = |own: &Impairment| {
            own.resource_type == ImpairmentResourceType::Audience
                && forced.contains(&own.resource_id.as_str())
        };
        let impairments = row.impairments.get_or_insert_default();
        impairments.retain(|own| !is_forced(own));
        impairments.extend(buy.audience_impairments(&suspended));
        row.health = match impairments.is_empty() {
            true => row.health.as_ref().map(|_| MediaBuyHealth::Ok),
            false => Some(MediaBuyHealth::Impaired),
        };
        call.touched_overlay();
    }
    Ok(listed)
}
