//! What the seller would run if the governance agent approves.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::domain::buy::{BuyRecord, budgets};
use crate::domain::offer::Offer;
use crate::domain::order::Order;
use crate::types::{
    Channel, CreateMediaBuyRequest, Package, PlannedDelivery, PlannedDeliveryGeo, StartTiming,
    Targeting,
};
use crate::{Error, Money, Result};

/// The planned delivery of a new media buy, and what it commits.
pub(crate) fn planned_purchase(
    request: &CreateMediaBuyRequest,
    order: &Order,
    now: Timestamp,
) -> Result<(PlannedDelivery, Money)> {
    let total = match &request.total_budget {
        Some(total) => Money::rounded(total.amount, &total.currency).ok(),
        None => sum_of_budgets(order),
    };
    let packages: Vec<&Package> = order.packages.iter().map(|own| &own.record.package).collect();
    let total = total.ok_or_else(no_total)?;
    let mut planned = planned(total, &order.offers, &packages);
    planned.start_time = Some(match &request.start_time {
        StartTiming::At(start) => start.clone(),
        _ => now.into(),
    });
    planned.end_time = Some(request.end_time.clone());
    planned.daily_budget_cap = request.daily_budget_cap;
    planned.budget_cap_timezone.clone_from(&request.budget_cap_timezone);
    planned.budget_allocation.clone_from(&request.budget_allocation);
    planned.pacing.clone_from(&request.pacing);
    planned.bidding.clone_from(&request.bidding);
    Ok((planned, total))
}

/// The planned delivery of a media buy as a change would leave it.
pub(crate) fn planned_buy(buy: &BuyRecord) -> Result<PlannedDelivery> {
    let packages: Vec<&Package> = buy.running().map(|own| &own.package).collect();
    let mut planned = planned(committed(buy)?, &buy.offers, &packages);
    let state = &buy.state;
    planned.media_buy_id = Some(buy.id().clone());
    planned.start_time.clone_from(&state.start_time);
    planned.end_time.clone_from(&state.end_time);
    planned.daily_budget_cap = state.daily_budget_cap;
    planned.budget_cap_timezone.clone_from(&state.budget_cap_timezone);
    planned.budget_allocation.clone_from(&state.budget_allocation);
    planned.pacing.clone_from(&state.pacing);
    planned.bidding.clone_from(&state.bidding);
    Ok(planned)
}

/// How much more a change commits. It is zero for one that commits less.
///
/// A package that it cancels may have spent its budget, so that pays for no raise.
pub(crate) fn added_commitment(before: &BuyRecord, after: &BuyRecord) -> Result<Money> {
    let mut added = committed(after)?.minus(committed(before)?)?;
    if !budgets::is_shared(after.state.budget_allocation.as_deref()) {
        let running = BTreeSet::from_iter(after.running().map(|own| &own.package.package_id));
        let canceled = before.running().filter(|own| !running.contains(&own.package.package_id));
        let freed = canceled.filter_map(|own| before.money(own.package.budget?));
        added = added.plus(Money::sum(freed, added.currency())?)?;
    }
    Money::of_minor(added.minor().max(0), added.currency())
}

/// The larger of a buy's total and the sum of its packages' budgets.
fn committed(buy: &BuyRecord) -> Result<Money> {
    let amounts = buy.total().into_iter().chain(buy.allocated());
    amounts.max_by_key(|amount| amount.minor()).ok_or_else(no_total)
}

fn sum_of_budgets(order: &Order) -> Option<Money> {
    let budgets: Vec<Money> = order.packages.iter().map(|own| own.budget).collect::<Option<_>>()?;
    Money::sum(budgets.iter().copied(), budgets.first()?.currency()).ok()
}

fn no_total() -> Error {
    let at = pointer!(CreateMediaBuyRequest.total_budget);
    Error::invalid(at, "a governed buy needs its total budget and currency")
}

fn planned(total: Money, offers: &[Offer], packages: &[&Package]) -> PlannedDelivery {
    let mut planned =
        PlannedDelivery::new().total_budget(total.to_f64()).currency(total.currency());
    let channels = offers.iter().flat_map(|offer| offer.product.channels.iter().flatten());
    let channels: BTreeSet<&str> = channels.map(Channel::as_str).collect();
    if !channels.is_empty() {
        planned.channels = Some(channels.into_iter().map(Channel::from).collect());
    }
    let mut geo = PlannedDeliveryGeo::new();
    geo.countries = places(packages, |targeting| targeting.geo_countries.as_deref());
    geo.regions = places(packages, |targeting| targeting.geo_regions.as_deref());
    planned.geo = (geo != PlannedDeliveryGeo::new()).then(|| Box::new(geo));
    planned
}

/// Every place of one kind that the packages target.
///
/// A package with no such targeting runs anywhere, and then no list would be true of the buy.
fn places(packages: &[&Package], of: fn(&Targeting) -> Option<&[String]>) -> Option<Vec<String>> {
    let mut all = BTreeSet::new();
    for package in packages {
        all.extend(of(package.targeting_overlay.as_deref()?).filter(|own| !own.is_empty())?);
    }
    (!all.is_empty()).then(|| all.into_iter().cloned().collect())
}
