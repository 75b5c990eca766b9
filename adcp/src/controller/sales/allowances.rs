//! The fields that storyboards send to every seller, which the overlay holds where the adapter does not apply them.

use serde_json::Value;

use crate::Result;
use crate::controller::creatives::{add_placeholders, suit_package};
use crate::controller::json::Object;
use crate::domain::formats;
use crate::server::{Call, Registry};
use crate::services::reports::readings::SlowReports;
use crate::services::sales::ledger::Ledger;
use crate::services::sales::reported::Reported;
use crate::types::tools::{CreateMediaBuy, GetMediaBuyDelivery, UpdateMediaBuy};
use crate::types::{CreateMediaBuyRequest, Tool, UpdateMediaBuyRequest};

macro_rules! fields {
    ($type:ident: $($($field:ident).+),+) => { &[$(pointer!($type $(.$field)+)),+] };
}

const OF_CREATE: &[&str] = fields!(CreateMediaBuyRequest: start_time, pacing, invoice_recipient, reporting_webhook,
    artifact_webhook, packages.start_time, packages.end_time, packages.pacing, packages.bid_price,
    packages.impressions, packages.catalogs, packages.optimization_goals, packages.targeting_overlay,
    packages.audience_evidence_requirements, packages.audience_evidence_pins,
    packages.creative_assignments, packages.creatives);

/// The basics are among these, since the overlay makes at once what a live account waits for.
const OF_UPDATE: &[&str] = fields!(UpdateMediaBuyRequest: name, paused, canceled, start_time, end_time,
    total_budget, pacing, daily_budget_cap, invoice_recipient, reporting_webhook, packages.budget,
    packages.paused, packages.canceled, packages.start_time, packages.end_time, packages.pacing,
    packages.bid_price, packages.impressions, packages.catalogs, packages.optimization_goals,
    packages.targeting_overlay, packages.keyword_targets_add, packages.keyword_targets_remove,
    packages.negative_keywords_add, packages.negative_keywords_remove, packages.creative_assignments,
    packages.creatives);

const OF_DELIVERY: &[&str] = fields!(GetMediaBuyDeliveryRequest: start_date, end_date, requested_metrics,
    include_package_daily_breakdown);

pub(super) fn install(registry: &mut Registry) {
    registry.allow_fields::<CreateMediaBuy>(OF_CREATE);
    registry.allow_fields::<UpdateMediaBuy>(OF_UPDATE);
    registry.allow_fields::<GetMediaBuyDelivery>(OF_DELIVERY);
    // The ledger has what the overlay holds.
    registry.allow_setting(Reported::default());
    // Delivery that a storyboard simulates must show in its next read.
    if registry.setting::<SlowReports>().is_some() {
        registry.allow_setting(SlowReports(std::time::Duration::ZERO));
    }
}

pub(super) async fn create(
    mut request: CreateMediaBuyRequest,
    call: Call<'_>,
) -> Result<CreateMediaBuyRequest> {
    crate::controller::compact::rebrand(&mut request, call).await?;
    for package in request.packages.iter_mut().flatten() {
        suit_package(call, package).await?;
    }
    Ok(request)
}

pub(super) async fn update(
    mut request: UpdateMediaBuyRequest,
    call: Call<'_>,
) -> Result<UpdateMediaBuyRequest> {
    if super::purge::is_purged(call, &request.media_buy_id).await? {
        call.touched_overlay();
        let at = pointer!(UpdateMediaBuyRequest.media_buy_id);
        return Err(crate::Error::media_buy_not_found().at(at));
    }
    for package in request.new_packages.iter_mut().flatten() {
        suit_package(call, package).await?;
    }
    for update in request.packages.iter_mut().flatten() {
        if let Some(inline) = &mut update.creatives
            && let Some(buy) = Ledger::of(call).get(&request.media_buy_id).await?
            && let Some(own) = buy.package(&update.package_id)
            && let Some(offer) = buy.offer(own)
        {
            add_placeholders(call, &formats::of_package(&offer.product, &own.package), inline)?;
        }
    }
    Ok(request)
}

/// Lists in a response's `ext` the fields of its request that a live account would have had refused.
pub(super) fn warn<T: Tool>(ext: &mut Option<Value>, call: Call<'_>) {
    let held = call.engine.registry.fields::<T>().refused(call.input);
    if !held.is_empty() {
        call.touched_overlay();
        ext.get_or_insert_default().set("adcp_overlay_not_applied", held);
    }
}

/// Whether the request has targeting that the adapter does not apply.
pub(super) fn holds_targeting<T: Tool>(call: Call<'_>) -> bool {
    let held = call.engine.registry.fields::<T>().refused(call.input);
    held.iter().any(|pointer| pointer.contains(pointer!(PackageRequest.targeting_overlay)))
}
