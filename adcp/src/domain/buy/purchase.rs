//! Holds a package to its product and price.

use jiff::Timestamp;
use serde_json::json;

use super::goals::Goals;
use crate::domain::discovery::configured::has_expired;
use crate::domain::offer::{Offer, Rates};
use crate::domain::targeting;
use crate::types::{
    BiddingPolicy, CreativeAsset, CreativeAssignment, ErrorCode, FrequencyCap, Package,
    PackageRequest, PricingOption, Product,
};
use crate::{Error, Money, Result};

/// The option that a package names, of a product that is still on offer. It settles the buy's `currency`.
pub(crate) fn price<'a>(
    offer: &'a Offer,
    asked: &PackageRequest,
    currency: &mut Option<String>,
    now: Timestamp,
    at: &str,
) -> Result<&'a PricingOption> {
    if has_expired(&offer.product, now) {
        return Err(Error::new(ErrorCode::ProductExpired, "the product's offer has expired")
            .at([at, pointer!(PackageRequest.product_id)].concat())
            .suggestion("call get_products again"));
    }
    let place = || [at, pointer!(PackageRequest.pricing_option_id)].concat();
    let price = offer.price(&asked.pricing_option_id).ok_or_else(|| {
        let options = offer.product.pricing_options.iter();
        let offered: Vec<_> = options.filter_map(PricingOption::pricing_option_id).collect();
        Error::invalid(place(), "the product has no such pricing option")
            .details(json!({ "pricing_option_ids": offered }))
    })?;
    let own = price.currency().map_or("", String::as_str);
    let buys = currency.get_or_insert_with(|| own.to_owned());
    if buys != own {
        let message = format!("this option is priced in {own}, and the buy is in {buys}");
        return Err(Error::new(ErrorCode::TermsRejected, message).at(place()));
    }
    Ok(price)
}

/// The package that a request asks for, with no id. Its targeting is what it sets itself.
pub(crate) fn package(asked: &PackageRequest) -> Package {
    let mut package = Package::new("");
    package.product_id = Some(asked.product_id.clone());
    package.pricing_option_id = Some(asked.pricing_option_id.clone());
    macro_rules! copy {
        ($($field:ident),+) => { $(package.$field.clone_from(&asked.$field);)+ };
    }
    copy!(format_ids, format_option_refs, format_kind, params, budget, min_spend_target, pacing);
    copy!(
        bid_price,
        bidding,
        impressions,
        daily_budget_cap,
        start_time,
        end_time,
        paused,
        catalogs
    );
    copy!(optimization_goals, measurement_terms, performance_standards, creative_assignments);
    copy!(agency_estimate_number, context);
    let own = asked.targeting_overlay.as_deref().map(|own| targeting::merged(None, own));
    package.targeting_overlay = own.filter(|own| !targeting::is_empty(own)).map(Box::new);
    package
}

/// The assignment that stands for an inline creative, once that is in the library.
pub(crate) fn assignment(inline: &CreativeAsset) -> CreativeAssignment {
    let mut assignment = CreativeAssignment::new(&inline.creative_id);
    assignment.weight = inline.weight;
    assignment.placement_refs.clone_from(&inline.placement_refs);
    assignment.placement_ids.clone_from(&inline.placement_ids);
    assignment
}

/// An amount in a request, which must be a whole number of the currency's minor unit.
pub(crate) fn amount(
    amount: Option<f64>,
    currency: &str,
    at: &str,
    field: &str,
) -> Result<Option<Money>> {
    let money = amount.map(|amount| Money::new(amount, currency)).transpose();
    money.map_err(|error| error.at([at, field].concat()))
}

/// Checks the amounts of a package that `sets` these fields, and gives its budget.
pub(crate) fn check_amounts(sets: &Package, currency: &str, at: &str) -> Result<Option<Money>> {
    amount(sets.daily_budget_cap, currency, at, pointer!(Package.daily_budget_cap))?;
    amount(sets.min_spend_target, currency, at, pointer!(Package.min_spend_target))?;
    amount(sets.budget, currency, at, pointer!(Package.budget))
}

/// Checks the fields that a new or changed package `sets` against its product and price.
pub(crate) fn check(
    product: &Product,
    price: &PricingOption,
    sets: &Package,
    at: &str,
) -> Result<()> {
    let least = Rates::of(price).min_spend_per_package;
    if let Some((_, least)) = sets.budget.zip(least).filter(|(budget, least)| budget < least) {
        let currency = price.currency().map_or("", String::as_str);
        let message = format!("this product needs a budget of at least {least} {currency}");
        return Err(Error::new(ErrorCode::BudgetTooLow, message)
            .at([at, pointer!(Package.budget)].concat())
            .details(json!({ field!(BudgetTooLow.minimum_budget): least, field!(BudgetTooLow.currency): currency })));
    }
    check_bid(price, sets.bid_price, sets.bidding.as_deref(), at)?;
    let goals = Goals::of_package(sets.optimization_goals.as_deref(), at);
    goals.check_metrics(product)?;
    goals.check_vendors(product)?;
    sets.targeting_overlay.as_deref().map_or(Ok(()), |own| targeting::check(product, own, at))
}

/// Checks a bid of the package or buy at `at` against the floor of an auction.
pub(crate) fn check_bid(
    price: &PricingOption,
    bid_price: Option<f64>,
    bidding: Option<&BiddingPolicy>,
    at: &str,
) -> Result<()> {
    let Rates { floor_price: Some(floor), fixed_price: None, .. } = Rates::of(price) else {
        return Ok(());
    };
    let bids = [
        (bid_price, pointer!(Package.bid_price)),
        (bidding.and_then(|own| own.bid_amount), pointer!(Package.bidding.bid_amount)),
        (bidding.and_then(|own| own.max_bid), pointer!(Package.bidding.max_bid)),
    ];
    match bids.into_iter().find(|(bid, _)| bid.is_some_and(|bid| bid < floor)) {
        Some((_, field)) => {
            let message = format!("the bid is below the floor of {floor}");
            Err(Error::new(ErrorCode::ValidationError, message).at([at, field].concat()))
        }
        None => Ok(()),
    }
}

/// Refuses a frequency cap on a whole buy, unless each of its products can share one counter.
pub(crate) fn check_shared_cap<'a>(
    cap: &FrequencyCap,
    mut offers: impl Iterator<Item = &'a Offer>,
) -> Result<()> {
    if offers.all(|offer| targeting::frequency::can_share(&offer.product, cap)) {
        return Ok(());
    }
    let message = "one of the products cannot share this frequency cap with the rest of its buy";
    Err(Error::new(ErrorCode::UnsupportedFeature, message)
        .at(pointer!(CreateMediaBuyRequest.frequency_cap)))
}
