//! What the overlay adds to the handlers' lists of buys and to their delivery.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::held::Held;
use super::{purge, scenarios, simulated_rows};
use crate::controller::json::{Object, number, typed};
use crate::controller::upstream_only;
use crate::domain::buy::{BuyRecord, status};
use crate::domain::offer::Rates;
use crate::server::{Call, Flow};
use crate::services::sales::ledger::Ledger;
use crate::types::tools::{GetMediaBuyDelivery, GetMediaBuys};
use crate::types::{
    GetMediaBuyDeliveryRequest, GetMediaBuysRequest, GetMediaBuysResponse, MediaBuyId,
    MediaBuyState, PackageState, PaginationRequest, PricingOption, Wire,
};
use crate::{Error, Result};

/// Takes the seeded buys out of the ids that the handler is asked for, and gives them.
/// If those were all, the handler is asked for its whole list, so that it is still put to the test.
async fn take_seeded(call: Call<'_>, ids: &mut Option<Vec<MediaBuyId>>) -> Result<Vec<BuyRecord>> {
    let mut seeded = scenarios::seeded_ids(call).await?;
    if let Some(asked) = ids.as_mut().filter(|_| !seeded.is_empty()) {
        let wanted: HashSet<String> = asked.iter().map(ToString::to_string).collect();
        asked.retain(|id| !seeded.contains(id.as_str()));
        seeded.retain(|id| wanted.contains(id));
        ids.take_if(|asked| asked.is_empty());
    }
    Ok(Ledger::of(call).get_many(&seeded).await?.into_iter().flatten().collect())
}

/// The little that an upstream would report of a seeded buy. The ledger has the rest.
fn row_of(seeded: &BuyRecord) -> MediaBuyState {
    let packages = seeded.packages.iter().map(|own| PackageState::new(&own.package.package_id));
    let (state, status) = (&seeded.state, seeded.status().clone());
    MediaBuyState::new(seeded.id(), status, &state.currency, state.total_budget, None, 1, packages)
}

/// One buy as its upstream reports it, or would if it were not seeded.
pub(super) async fn upstream_row(call: Call<'_>, id: &str) -> Result<Option<MediaBuyState>> {
    if purge::is_purged(call, id).await? {
        return Ok(None);
    }
    if scenarios::is_seeded(call, id).await? || !call.handles::<GetMediaBuys>() {
        return Ok(Ledger::of(call).get(id).await?.as_ref().map(row_of));
    }
    Ok(upstream_only::rows_of(call, vec![id.into()]).await?.into_iter().next())
}

/// Every page of the handler's list, so that the SDK can page it together with the seeded buys.
async fn whole_list(
    mut request: GetMediaBuysRequest,
    call: Call<'_>,
) -> Result<GetMediaBuysResponse> {
    let (mut rows, mut cursors) = (Vec::new(), HashSet::new());
    request.pagination = Some(Box::new(PaginationRequest::new().max_results(100)));
    loop {
        let mut page = call.bare_adapter::<GetMediaBuys>(request.clone()).await?.done()?;
        rows.append(&mut page.media_buys);
        match page.pagination.take().filter(|own| own.has_more).and_then(|own| own.cursor) {
            Some(cursor) if cursors.insert(cursor.clone()) => {
                request.pagination.get_or_insert_default().cursor = Some(cursor);
            }
            Some(_) => return Err(Error::internal("get_media_buys gave the same cursor twice")),
            None => {
                page.media_buys = rows;
                return Ok(page);
            }
        }
    }
}

pub(super) async fn buys(
    mut request: GetMediaBuysRequest,
    call: Call<'_>,
) -> Result<Flow<GetMediaBuys>> {
    // A held status may differ from the upstream's, so the handler must not filter by it.
    request.status_filter = Some(status::ALL.into());
    let seeded = take_seeded(call, &mut request.media_buy_ids).await?;
    let mut response = whole_list(request, call).await?;
    let rows = &mut response.media_buys;
    if !seeded.is_empty() {
        call.touched_overlay();
        let ids: HashSet<&MediaBuyId> = seeded.iter().map(BuyRecord::id).collect();
        rows.retain(|row| !ids.contains(&row.media_buy_id));
        rows.extend(seeded.iter().map(row_of));
    }
    purge::hide(call, rows, |row| row.media_buy_id.as_str()).await?;
    let held = Held::table(call).get_many(rows.iter().map(|row| &row.media_buy_id)).await?;
    for (row, held) in rows.iter_mut().zip(held) {
        // A test upstream has neither the assignments that are held here nor the statuses that are forced.
        row.packages.iter_mut().for_each(|package| package.creative_approvals = None);
        if let Some(held) = held {
            call.touched_overlay();
            *row = held.shown(row)?;
        }
    }
    Ok(Flow::Done(response))
}

pub(super) async fn delivery(
    mut request: GetMediaBuyDeliveryRequest,
    call: Call<'_>,
) -> Result<Flow<GetMediaBuyDelivery>> {
    let range = request.to_value().only(&["start_date", "end_date"]);
    request.status_filter = request.status_filter.map(|_| status::ALL.into());
    let seeded = take_seeded(call, &mut request.media_buy_ids).await?;
    let mut response = match call.bare_adapter::<GetMediaBuyDelivery>(request).await? {
        Flow::Done(response) => response.to_value(),
        waiting => return Ok(waiting),
    };
    let mut rows = response.unlist("media_buy_deliveries");
    let empty = |buy: &BuyRecord| {
        json!({
            "media_buy_id": buy.id(), "status": buy.status(), "totals": { "impressions": 0, "spend": 0 }, "by_package": [],
        })
    };
    rows.extend(seeded.iter().map(empty));
    let has_hidden = purge::hide(call, &mut rows, |row| row.word("media_buy_id")).await?;
    let ids: Vec<String> = rows.iter().map(|row| row.word("media_buy_id").to_owned()).collect();
    let (known, held) =
        (Ledger::of(call).get_many(&ids).await?, Held::table(call).get_many(&ids).await?);
    let mut edited = has_hidden || !seeded.is_empty();
    for ((row, buy), held) in rows.iter_mut().zip(known).zip(held) {
        if let Some(held) = held {
            row.set("status", held.status(&row.word("status").into()).as_str());
            edited = true;
        }
        let Some(buy) = buy else { continue };
        let prices = prices_of_fixtures(call, &buy).await?;
        drop_uncharged_spend(row, &prices);
        if simulated_rows::add(call, &buy, row, &range).await? {
            edited = true;
            for (date, end) in [("start_date", "start"), ("end_date", "end")] {
                if range.has(date) {
                    response["reporting_period"]
                        .set(end, format!("{}T00:00:00.000Z", range.word(date)));
                }
            }
        }
        show_prices(row, &prices);
        edited |= !prices.is_empty();
    }
    if edited {
        call.touched_overlay();
        response.unset("aggregated_totals");
    }
    response.set("media_buy_deliveries", rows);
    Ok(Flow::Done(typed(&response)?))
}

/// The price of each package of a seeded product, which no upstream knows, by the package's id.
type Prices<'b> = HashMap<&'b str, &'b PricingOption>;

async fn prices_of_fixtures<'b>(call: Call<'_>, buy: &'b BuyRecord) -> Result<Prices<'b>> {
    let ids: Vec<&str> = buy.offers.iter().map(|offer| offer.adapter_id().as_str()).collect();
    let seeded = crate::controller::discovery::seeded(call, &ids).await?;
    let priced = buy.packages.iter().filter_map(|own| {
        let id = buy.offer(own)?.adapter_id();
        let price = buy.price(own).filter(|_| seeded.iter().any(|it| it.product_id == *id))?;
        Some((own.package.package_id.as_str(), price))
    });
    Ok(priced.collect())
}

/// A revenue share costs only its commission, whatever the upstream charges for the product that stands in for it.
fn drop_uncharged_spend(row: &mut Value, prices: &Prices<'_>) {
    const OF_SPEND: [&str; 5] =
        ["daily_breakdown", "effective_rate", "cost_per_click", "cost_per_acquisition", "roas"];
    let mut dropped = 0.0;
    for line in row.list_mut("by_package") {
        if let Some(price @ PricingOption::RevenueShare(_)) = prices.get(line.word("package_id"))
            && price.pricing_model() != Some(line.word("pricing_model"))
        {
            dropped += line.amount("spend").unwrap_or_default();
            *line = line.except(&OF_SPEND);
            line.set("spend", 0);
        }
    }
    if dropped > 0.0 {
        let left = row["totals"].amount("spend").unwrap_or_default() - dropped;
        *row = row.except(&OF_SPEND);
        row["totals"] = row["totals"].except(&OF_SPEND);
        row["totals"].set("spend", number(left.max(0.0)));
    }
}

fn show_prices(row: &mut Value, prices: &Prices<'_>) {
    for line in row.list_mut("by_package") {
        let Some(&price) = prices.get(line.word("package_id")) else { continue };
        line.patch(&price.to_value().only(&["pricing_model", "currency"]));
        let rate = match price {
            PricingOption::RevenueShare(share) => Some(share.commission_rate),
            _ => Rates::of(price).fixed_price,
        };
        rate.into_iter().for_each(|rate| line.set("rate", rate));
    }
}
