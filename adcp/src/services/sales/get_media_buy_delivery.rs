//! `get_media_buy_delivery` for one account: the upstream's figures as it gave them.

use std::collections::HashSet;

use jiff::Timestamp;

use super::get_media_buys::missing;
use super::ledger::Ledger;
use crate::Result;
use crate::domain::buy::{BuyRecord, delivery};
use crate::domain::offer::Offer;
use crate::domain::reports::currency::settle_currency;
use crate::domain::reports::metrics;
use crate::domain::reports::request::Span;
use crate::server::Call;
use crate::services::reports::NarrowsMetrics;
use crate::services::reports::readings::{self, Reading};
use crate::services::terms::monitor;
use crate::types::{GetMediaBuyDeliveryRequest, GetMediaBuyDeliveryResponse};

pub(super) async fn read(
    request: GetMediaBuyDeliveryRequest,
    call: Call<'_>,
) -> Result<GetMediaBuyDeliveryResponse> {
    Span::of(&request)?.check_order()?;
    Ok(reading(request, None, call).await?.report)
}

/// The response to a request, from a reading that began at `since` or later.
pub(crate) async fn reading(
    mut request: GetMediaBuyDeliveryRequest,
    since: Option<Timestamp>,
    call: Call<'_>,
) -> Result<Reading> {
    let span = Span::of(&request)?;
    let (ids, statuses) = (request.media_buy_ids.clone(), request.status_filter.clone());
    let wanted = request.requested_metrics.clone().unwrap_or_default();
    request.requested_metrics.take_if(|_| call.setting::<NarrowsMetrics>().is_some());
    let narrowed = request.requested_metrics.clone().unwrap_or_default();
    let is_whole = span.is_lifetime()
        && request.requested_metrics.is_none()
        && request.reporting_revision_id.is_none();
    let Reading { began, report: mut response } = readings::fetch(call, request, since).await?;

    let rows = &mut response.media_buy_deliveries;
    let reported = rows.len();
    // An id that is asked for twice gets one row.
    if let Some(mut wanted) = ids.as_ref().map(HashSet::<_>::from_iter) {
        rows.retain(|row| wanted.remove(&row.media_buy_id));
    }
    if response.errors.is_none() {
        response.errors = missing(ids.as_deref(), rows.iter().map(|row| &row.media_buy_id))?;
    }
    rows.retain(|row| {
        statuses
            .as_ref()
            .is_none_or(|wanted| wanted.iter().any(|own| own.as_str() == row.status.as_str()))
    });
    response.aggregated_totals.take_if(|_| rows.len() != reported);

    let known = Ledger::of(call).get_many(rows.iter().map(|row| &row.media_buy_id)).await?;
    let offers: Vec<&Offer> = known.iter().flatten().flat_map(|buy| &buy.offers).collect();
    span.check(&offers)?;
    if span.stops_short(&offers, &response.reporting_period, began) {
        response.partial_data = Some(true);
    }
    span.show(&offers, &mut response.reporting_period)?;
    let mut currencies = HashSet::new();
    for (row, buy) in rows.iter_mut().zip(&known) {
        let otherwise = response.currency.as_deref().or(buy.as_ref().and_then(BuyRecord::currency));
        currencies.insert(settle_currency(row, otherwise));
        if let Some(buy) = buy {
            delivery::price_unbilled(buy, row);
            delivery::note_missing_metrics(buy, row, &response.reporting_period, &narrowed)?;
            if is_whole && response.partial_data != Some(true) {
                monitor::check(call, buy, row, (began, &response.reporting_period)).await?;
            }
        }
        metrics::narrow(row, &wanted)?;
    }
    // One currency for the whole response, and one sum, are stated only where it is that of every buy.
    let is_mixed = currencies.len() > 1;
    if let Some(first) = currencies.into_iter().next() {
        response.currency = first.filter(|_| !is_mixed);
        response.aggregated_totals.take_if(|_| response.currency.is_none());
    }
    response
        .aggregated_totals
        .iter_mut()
        .try_for_each(|totals| metrics::narrow(&mut **totals, &wanted))?;
    Ok(Reading { began, report: response })
}
