//! The checks of a change against the buy's products, its reporting webhook and its spend.

use jiff::Timestamp;

use super::checked_change::{NEW_PACKAGES, PACKAGES};
use super::references;
use crate::domain::buy::goals::Goals;
use crate::domain::buy::{BuyRecord, budgets, change, purchase, status};
use crate::domain::order::Order;
use crate::domain::reports::Subscription;
use crate::server::Call;
use crate::services::creatives::trafficking::{self, Placing};
use crate::services::reports::{self, readings, watch};
use crate::types::tools::GetMediaBuyDelivery;
use crate::types::{
    DateTime, ErrorCode, GetMediaBuyDeliveryRequest, Package, UpdateMediaBuyRequest,
};
use crate::{Error, Result};

/// How old a kept reading of the spend may be, for a cut to be held against it while a new one is not ready.
const SPEND_AGE: jiff::SignedDuration = jiff::SignedDuration::from_hours(1);

/// Checks the buy's own daily cap, bid, goals and frequency cap against all of its products.
pub(super) fn check_controls(
    request: &UpdateMediaBuyRequest,
    buy: &BuyRecord,
    added: &Order,
) -> Result<()> {
    if let Some(currency) = buy.currency() {
        let cap = request.daily_budget_cap.value().copied();
        purchase::amount(cap, currency, "", pointer!(UpdateMediaBuyRequest.daily_budget_cap))?;
    }
    for price in
        buy.running().filter(|own| own.package.bidding.is_none()).filter_map(|own| buy.price(own))
    {
        purchase::check_bid(price, None, request.bidding.value().map(Box::as_ref), "")?;
    }
    let goals = Goals::of_allocation(request.budget_allocation.as_deref());
    for (own, offer) in buy.running().filter_map(|own| Some((own, buy.offer(own)?))) {
        goals.check_vendors(&offer.product)?;
        own.check_covers(&goals)?;
    }
    if let Some(cap) = request.frequency_cap.value() {
        purchase::check_shared_cap(
            cap,
            buy.running().filter_map(|own| buy.offer(own)).chain(&added.offers),
        )?;
    } else if request.frequency_cap.is_absent()
        && let Some(cap) = &buy.state.frequency_cap
    {
        purchase::check_shared_cap(cap, added.offers.iter())?;
    }
    Ok(())
}

/// Holds what each update sets to the product and price that its package was bought at.
pub(super) async fn check_packages(
    request: &UpdateMediaBuyRequest,
    buy: &BuyRecord,
    call: Call<'_>,
) -> Result<()> {
    let (places, now) = (buy.places(), DateTime::now());
    for (index, update) in request.packages.iter().flatten().enumerate() {
        let Some(was) = places.get(&update.package_id).map(|at| &buy.packages[*at]) else {
            continue;
        };
        let (at, mut sets) = (&format!("{PACKAGES}/{index}"), Package::new(""));
        change::apply_to_package(&mut sets, update, &now);
        if let Some(currency) = buy.currency() {
            purchase::check_amounts(&sets, currency, at)?;
        }
        let offer = buy.offer(was);
        if let Some((offer, price)) = offer.zip(buy.price(was)) {
            purchase::check(&offer.product, price, &sets, at)?;
            was.check_covers(&Goals::of_package(sets.optimization_goals.as_deref(), at))?;
            references::check_signals(call, &offer.product, &sets, at).await?;
        }
        if update.creatives.is_some() || update.creative_assignments.is_some() {
            let placing = Placing {
                offer,
                package: &was.package,
                inline: update.creatives.as_deref().unwrap_or_default(),
                assigned: update.creative_assignments.as_deref().unwrap_or_default(),
                already: was.package.creative_assignments.as_deref().unwrap_or_default(),
            };
            Box::pin(trafficking::check(call, placing, at)).await?;
        }
    }
    Ok(())
}

/// Holds the buy's reporting webhook to its products, if either is new.
pub(super) async fn check_reports(
    new: Option<&Subscription>,
    buy: &BuyRecord,
    added: &Order,
    call: Call<'_>,
) -> Result<()> {
    let offers = buy.offers.iter().chain(&added.offers);
    if new.is_some() || added.offers.is_empty() {
        return reports::check(call, new, offers);
    }
    let earlier = watch::get(call, buy.id()).await?.and_then(|watch| watch.subscription);
    reports::check(call, earlier.as_ref(), offers).map_err(|error| error.at(NEW_PACKAGES))
}

/// Refuses to cut a budget below its spend. If that cannot be read, a cut goes ahead unless it would lower a cancellation fee.
pub(super) async fn check_spend(
    request: &UpdateMediaBuyRequest,
    buy: &BuyRecord,
    call: Call<'_>,
) -> Result<()> {
    let cuts = budgets::cuts(buy, request);
    let has_begun = !status::is_pending(buy.status())
        || buy.dates().start.is_none_or(|start| start <= Timestamp::now());
    if cuts.is_empty() || !has_begun || !call.handles::<GetMediaBuyDelivery>() {
        return Ok(());
    }
    let mut asked = GetMediaBuyDeliveryRequest::new().media_buy_ids([buy.id()]);
    asked.account = call.named_account().map(Box::new);
    let now = reports::now(call.engine);
    let mut reading = readings::fetch(call, asked.clone(), Some(now)).await;
    if reading.is_err() && call.setting::<readings::SlowReports>().is_some() {
        reading = readings::fetch(call, asked, now.checked_sub(SPEND_AGE).ok()).await;
    }
    match reading {
        Ok(readings::Reading { report, .. }) => {
            let mut own =
                report.media_buy_deliveries.iter().filter(|own| own.media_buy_id == *buy.id());
            own.try_for_each(|delivery| budgets::check_spend(&cuts, delivery))
        }
        Err(error) if buy.running().any(|own| own.cancellation_policy.is_some()) => {
            let message = "the buy's spend cannot be read just now, so its budget cannot be cut; it can be paused";
            Err(Error::new(ErrorCode::ServiceUnavailable, message).cause(error))
        }
        Err(error) => {
            tracing::warn!(%error, "a budget is cut with its spend unknown");
            Ok(())
        }
    }
}
