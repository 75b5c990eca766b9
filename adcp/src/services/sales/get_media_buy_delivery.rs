//! `get_media_buy_delivery` for one account: the upstream's figures as it gave them.

use std::collections::HashSet;

use super::get_media_buys::missing;
use super::ledger::Ledger;
use crate::domain::buy::{BuyRecord, delivery};
use crate::domain::stored::twin;
use crate::server::Call;
use crate::types::tools::GetMediaBuyDelivery;
use crate::types::{
    ErrorCode, GetMediaBuyDeliveryRequest, GetMediaBuyDeliveryResponse, MediaBuyDelivery,
    ReportingPeriod,
};
use crate::{Error, Result};

const START: &str = pointer!(GetMediaBuyDeliveryRequest.start_date);
const END: &str = pointer!(GetMediaBuyDeliveryRequest.end_date);

pub(super) async fn read(
    request: GetMediaBuyDeliveryRequest,
    call: Call<'_>,
) -> Result<GetMediaBuyDeliveryResponse> {
    let ledger = Ledger::of(call);
    let (ids, statuses) = (request.media_buy_ids.clone(), request.status_filter.clone());
    let range =
        request.start_date.as_ref().map(|_| START).or(request.end_date.as_ref().map(|_| END));
    if let (Some(start), Some(end)) = (&request.start_date, &request.end_date)
        && start >= end
    {
        let message = "start_date must be before end_date, which is not included";
        let error = Error::new(ErrorCode::ValidationError, message).at(START);
        if start != end {
            return Err(error);
        }
        // Nothing is delivered in no time, so equal dates have a true report to go with the error.
        let instant = format!("{start}T00:00:00.000Z");
        let period = ReportingPeriod::new(&instant, &instant);
        let mut empty = GetMediaBuyDeliveryResponse::new(period, Vec::<MediaBuyDelivery>::new());
        let known = ledger.get_many(ids.iter().flatten()).await?;
        empty.currency = known.iter().flatten().find_map(BuyRecord::currency).map(str::to_owned);
        empty.errors = Some(vec![twin(&error.to_value())?]);
        return Ok(empty);
    }

    let mut response = call.adapter::<GetMediaBuyDelivery>(request).await?.done()?;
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

    let known = ledger.get_many(rows.iter().map(|row| &row.media_buy_id)).await?;
    if let Some(field) = range.filter(|_| known.iter().flatten().any(delivery::is_lifetime_only)) {
        return Err(Error::new(
            ErrorCode::UnsupportedFeature,
            "these products report only lifetime totals",
        )
        .at(field));
    }
    for (row, buy) in rows.iter_mut().zip(&known) {
        let billed =
            row.by_package.first().map(|line| &line.currency).or(response.currency.as_ref());
        let currency = billed.map(String::as_str).or(buy.as_ref().and_then(BuyRecord::currency));
        row.currency = row.currency.take().or(currency.map(str::to_owned));
        let Some(buy) = buy else { continue };
        delivery::price_unbilled(buy, row);
        delivery::note_missing_metrics(buy, row)?;
    }
    // One currency for the whole response is stated only where it is that of every buy.
    let mut currencies = rows.iter().filter_map(|row| row.currency.as_ref());
    if let Some(first) = currencies.next() {
        response.currency = currencies.all(|own| own == first).then(|| first.clone());
    }
    Ok(response)
}
