//! Which fields of an update may commit more than the governance agent has approved.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::domain::buy::{BuyRecord, PackageRecord};
use crate::domain::flight::Dates;
use crate::types::{PackageUpdate, StartTiming, UpdateMediaBuyRequest, Wire};

/// The fields that never commit more, whatever their values.
const HARMLESS: [&str; 19] = [
    field!(UpdateMediaBuyRequest.adcp_version),
    field!(UpdateMediaBuyRequest.adcp_major_version),
    field!(UpdateMediaBuyRequest.idempotency_key),
    field!(UpdateMediaBuyRequest.context),
    field!(ListAccountsResponse.context_id),
    field!(UpdateMediaBuyRequest.ext),
    field!(UpdateMediaBuyRequest.governance_context),
    field!(UpdateMediaBuyRequest.push_notification_config),
    field!(UpdateMediaBuyRequest.reporting_webhook),
    field!(UpdateMediaBuyRequest.account),
    field!(UpdateMediaBuyRequest.media_buy_id),
    field!(UpdateMediaBuyRequest.revision),
    field!(UpdateMediaBuyRequest.name),
    field!(UpdateMediaBuyRequest.canceled),
    field!(UpdateMediaBuyRequest.cancellation_reason),
    // Each package's update is judged by itself.
    field!(UpdateMediaBuyRequest.packages),
    field!(PackageUpdate.package_id),
    field!(PackageUpdate.creatives),
    field!(PackageUpdate.creative_assignments),
];

/// The names of the fields of `change` that may commit more.
///
/// A field counts unless it is known to be harmless, so one that a later release adds does.
pub(crate) fn commits_more(buy: &BuyRecord, change: &UpdateMediaBuyRequest) -> BTreeSet<String> {
    let mut raised = raised_fields(change, &buy.state, &buy_lessens(buy, change));
    let places = buy.places();
    for update in change.packages.iter().flatten() {
        let unknown = PackageRecord::new(crate::types::Package::new(update.package_id.clone()));
        let was = places.get(&update.package_id).map_or(&unknown, |place| &buy.packages[*place]);
        raised.extend(raised_fields(update, &was.package, &package_lessens(buy, was, update)));
    }
    raised
}

/// Whether a change does no more than pause or cancel, which needs no record of the buy to tell.
pub(crate) fn only_stops(change: &impl Wire) -> bool {
    fn stops(change: &Value) -> bool {
        change.as_object().into_iter().flatten().all(|(name, value)| match name.as_str() {
            name if name == field!(UpdateMediaBuyRequest.paused) => *value == true,
            name if name == field!(UpdateMediaBuyRequest.packages) => {
                value.as_array().into_iter().flatten().all(stops)
            }
            name => HARMLESS.contains(&name),
        })
    }
    stops(&change.to_value())
}

/// A field whose direction matters, and whether its new value commits no more.
type Lessens = (&'static str, bool);

fn raised_fields(change: &impl Wire, was: &impl Wire, lessens: &[Lessens]) -> BTreeSet<String> {
    let was = was.to_value();
    let is_harmless = |name: &str, new: &Value| match lessens.iter().find(|own| own.0 == name) {
        Some((_, lessens)) => *lessens,
        None => HARMLESS.contains(&name) || was[name] == *new,
    };
    let change = change.to_value();
    let fields = change.as_object().into_iter().flatten();
    fields.filter(|(name, new)| !is_harmless(name, new)).map(|(name, _)| name.clone()).collect()
}

fn buy_lessens(buy: &BuyRecord, change: &UpdateMediaBuyRequest) -> [Lessens; 5] {
    let start = match change.start_time.as_deref() {
        Some(StartTiming::At(start)) => Some(start),
        _ => None,
    };
    let dates = Dates::of(start, change.end_time.as_ref());
    let total = change.total_budget.as_ref().map(|total| total.amount);
    let cap = change.daily_budget_cap.value().copied();
    [
        (field!(UpdateMediaBuyRequest.paused), change.paused == Some(true) || !buy.is_paused()),
        (field!(UpdateMediaBuyRequest.total_budget), lowers(total, Some(buy.state.total_budget))),
        (field!(UpdateMediaBuyRequest.daily_budget_cap), lowers(cap, buy.state.daily_budget_cap)),
        (field!(UpdateMediaBuyRequest.start_time), in_order(buy.dates().start, dates.start)),
        (field!(UpdateMediaBuyRequest.end_time), in_order(dates.end, buy.dates().end)),
    ]
}

fn package_lessens(buy: &BuyRecord, was: &PackageRecord, change: &PackageUpdate) -> [Lessens; 7] {
    let dates = Dates::of(change.start_time.as_ref(), change.end_time.as_ref());
    let flight = was.dates().or(buy.dates());
    let was = &was.package;
    let cap = change.daily_budget_cap.value().copied();
    [
        (field!(PackageUpdate.paused), change.paused == Some(true) || was.paused != Some(true)),
        (field!(PackageUpdate.budget), lowers(change.budget.value().copied(), was.budget)),
        (field!(PackageUpdate.daily_budget_cap), lowers(cap, was.daily_budget_cap)),
        (field!(PackageUpdate.bid_price), in_order(change.bid_price, was.bid_price)),
        (field!(PackageUpdate.impressions), in_order(change.impressions, was.impressions)),
        (field!(PackageUpdate.start_time), in_order(flight.start, dates.start)),
        (field!(PackageUpdate.end_time), in_order(dates.end, flight.end)),
    ]
}

/// Whether a limit is set where there was none, or is not raised. To clear one raises it.
fn lowers(new: Option<f64>, old: Option<f64>) -> bool {
    new.is_some_and(|new| old.is_none_or(|old| new <= old))
}

/// Whether both are known, and the first is not above the second.
fn in_order<T: PartialOrd>(first: Option<T>, second: Option<T>) -> bool {
    first.zip(second).is_some_and(|(first, second)| first <= second)
}
