//! `get_media_buy_delivery`: the upstream's figures, with the agreed price and any simulated delivery.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::buy::Buy;
use super::ledger::Ledger;
use super::{reading, simulation, status};
use crate::server::rules::values::{Object, typed};
use crate::server::rules::{Flow, Next};
use crate::types::tools::GetMediaBuyDelivery;
use crate::types::{ErrorCode, GetMediaBuyDeliveryRequest, MediaBuyId, Wire};
use crate::{Error, Result};

pub(super) async fn around(
    mut request: GetMediaBuyDeliveryRequest,
    next: Next<'_, GetMediaBuyDelivery>,
) -> Result<Flow<GetMediaBuyDelivery>> {
    let (call, ledger) = (next.call, Ledger::of(next.call));
    let range = request.to_value().only(&["start_date", "end_date"]);
    let (ids, statuses) = (request.media_buy_ids.clone(), request.status_filter.clone());
    let asked: Vec<&str> = ids.iter().flatten().map(MediaBuyId::as_str).collect();
    if range.has("end_date") && range.word("start_date") >= range.word("end_date") {
        let message = "start_date must be before end_date, which is not included";
        let error = Error::new(ErrorCode::ValidationError, message).at("/start_date");
        if range["start_date"] != range["end_date"] {
            return Err(error);
        }
        // Nothing is delivered in no time, so equal dates have a true report to go with the error.
        let known = ledger.get_many(&asked).await?.into_iter().flatten().next();
        let instant = format!("{}T00:00:00.000Z", range.word("start_date"));
        return Ok(Flow::Done(typed(&json!({
            "reporting_period": { "start": instant, "end": instant },
            "currency": known.as_ref().and_then(|buy| buy.row["currency"].as_str()).unwrap_or("USD"),
            "media_buy_deliveries": [],
            "errors": [error.to_value()],
        }))?));
    }
    if range != json!({}) && ledger.get_many(&asked).await?.iter().flatten().any(is_lifetime_only) {
        let error =
            Error::new(ErrorCode::UnsupportedFeature, "these products report only lifetime totals");
        return Err(error.at(if range.has("start_date") { "/start_date" } else { "/end_date" }));
    }
    if statuses.is_some() {
        reading::widen(call, &mut request.status_filter);
    }
    let seeded = reading::take_seeded(call, &mut request.media_buy_ids).await?;
    let mut answer = match next.run(request).await? {
        Flow::Done(answer) => answer.to_value(),
        waiting => return Ok(waiting),
    };
    let wanted: HashSet<&str> = asked.into_iter().collect();
    let mut rows = answer.unlist("media_buy_deliveries");
    let reported = rows.len();
    rows.retain(|row| ids.is_none() || wanted.contains(row.word("media_buy_id")));
    let mut edited = rows.len() != reported || !seeded.is_empty();
    let empty = |buy: &Buy| json!({ "media_buy_id": buy.id(), "totals": { "impressions": 0, "spend": 0 }, "by_package": [] });
    rows.extend(seeded.iter().map(empty));
    let known = ledger
        .get_many(&rows.iter().map(|row| row.word("media_buy_id")).collect::<Vec<_>>())
        .await?;
    for (row, buy) in rows.iter_mut().zip(known) {
        let Some(buy) = buy else { continue };
        if buy.seeded
            || (buy.ahead
                && (row["status"] == buy.upstream["status"] || status::is_terminal(buy.status())))
        {
            call.touched_overlay();
            row.set("status", buy.status());
        }
        if simulation::add(call, &buy, row, &range).await? {
            edited = true;
            for (date, end) in [("start_date", "start"), ("end_date", "end")]
                .into_iter()
                .filter(|(date, _)| range.has(date))
            {
                answer["reporting_period"].set(end, format!("{}T00:00:00.000Z", range.word(date)));
            }
        }
        answer.fill(&buy.row.only(&["currency"]));
        price(&buy, row);
    }
    let warnings: Option<Vec<Value>> =
        reading::missing(ids.as_deref(), rows.iter().map(|row| row.word("media_buy_id")))?;
    answer.fill(&json!({ "errors": warnings }));
    let found = rows.len();
    rows.retain(|row| {
        statuses
            .as_ref()
            .is_none_or(|wanted| wanted.iter().any(|status| row["status"] == status.as_str()))
    });
    if edited || rows.len() != found {
        answer.unset("aggregated_totals");
    }
    answer.set("media_buy_deliveries", rows);
    Ok(Flow::Done(typed(&answer)?))
}

fn is_lifetime_only(buy: &Buy) -> bool {
    buy.offers.values().any(|offer| {
        offer.product["reporting_capabilities"]["date_range_support"] == "lifetime_only"
    })
}

/// Shows each package under the price that it was bought at, with the committed metrics that it lacks.
fn price(buy: &Buy, row: &mut Value) {
    let packages = buy.packages_by_id();
    for line in row.list_mut("by_package") {
        let id = line.word("package_id").to_owned();
        if let Some(option) = buy.offers.get(&id).map(|offer| &offer.product["pricing_options"][0])
        {
            line.patch(&option.only(&["pricing_model", "currency"]));
            if let Some(rate) = option.get("fixed_price").or(option.get("commission_rate")) {
                line.set("rate", rate.clone());
            }
        }
        let committed =
            packages.get(id.as_str()).map_or(&[][..], |package| package.list("committed_metrics"));
        let reported = |metric: &Value| match metric.word("scope") {
            "vendor" => line.list("vendor_metric_values").iter().any(|value| {
                value["metric_id"] == metric["metric_id"]
                    && value["vendor"]["domain"] == metric["vendor"]["domain"]
            }),
            _ => {
                line.has(metric.word("metric_id"))
                    || line["viewability"].has(metric.word("metric_id"))
            }
        };
        let lacking = committed.iter().filter(|metric| !reported(metric));
        let lacking: Vec<Value> = lacking
            .map(|metric| metric.only(&["scope", "vendor", "metric_id", "qualifier"]))
            .collect();
        if !committed.is_empty() {
            line.fill(&json!({ "missing_metrics": lacking }));
        }
    }
}
