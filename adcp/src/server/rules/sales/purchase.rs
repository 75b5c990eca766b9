//! Holds a package to its product and price, and a flight to the calendar.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::catalog::{self, Offer};
use super::{filters, formats, targeting};
use crate::server::Call;
use crate::server::rules::terms;
use crate::server::rules::values::Object;
use crate::types::ErrorCode;
use crate::{Error, Result};

/// How far in the past a start may be, for a buyer whose clock is behind.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

/// Checks new packages, which are at `at` in the request, and rewrites each for the handler.
/// Gives the offer of each whose product is known, with only the chosen price.
pub(super) async fn resolve(
    call: Call<'_>,
    packages: &mut [Value],
    at: &str,
    currency: &mut Value,
) -> Result<Vec<Option<Offer>>> {
    let ids: Vec<&str> = packages.iter().map(|package| package.word("product_id")).collect();
    let known: HashMap<String, Offer> = catalog::find(call, &ids).await?;
    let mut offers = Vec::with_capacity(packages.len());
    for (index, package) in packages.iter_mut().enumerate() {
        let at = format!("{at}/{index}");
        let offer = match known.get(package.word("product_id")) {
            Some(offer) => Some(buy(offer.clone(), package, &at, currency)?),
            None if !catalog::is_complete(call) => None,
            None => {
                let error = Error::new(ErrorCode::ProductNotFound, "no such product");
                return Err(error
                    .at(format!("{at}/product_id"))
                    .suggestion("take a product_id from get_products"));
            }
        };
        if offer.as_ref().is_some_and(|offer| offer.seeded) {
            call.touched_overlay();
        }
        terms::agree(call, offer.as_ref(), package, &at)?;
        offers.push(offer);
    }
    Ok(offers)
}

fn buy(mut offer: Offer, package: &mut Value, at: &str, currency: &mut Value) -> Result<Offer> {
    if offer.product.instant("expires_at").is_some_and(|end| end < Timestamp::now()) {
        let error = Error::new(ErrorCode::ProductExpired, "the product's offer has expired");
        return Err(error.at(format!("{at}/product_id")).suggestion("call get_products again"));
    }
    let (options, id) =
        (offer.product.unlist("pricing_options"), package.word("pricing_option_id"));
    // A fixture's price is a handle, and `default` names its first.
    let chosen = options
        .iter()
        .find(|option| option["pricing_option_id"] == id)
        .or(options.first().filter(|_| offer.seeded && id == "default"));
    let price = chosen.ok_or_else(|| {
        let offered: Vec<_> = options.iter().map(|option| &option["pricing_option_id"]).collect();
        let error = Error::invalid(
            format!("{at}/pricing_option_id"),
            "the product has no such pricing option",
        );
        error.details(json!({ "pricing_option_ids": offered }))
    })?;
    if currency.is_null() {
        *currency = price["currency"].clone();
    } else if *currency != price["currency"] {
        let message =
            format!("this option is priced in {}, and the buy is in {currency}", price["currency"]);
        return Err(
            Error::new(ErrorCode::ValidationError, message).at(format!("{at}/pricing_option_id"))
        );
    }
    offer.product.patch(&json!({ "pricing_options": [price], "forecast": null, "product_card": null, "product_card_detailed": null }));
    formats::check_selectors(&offer.product, package, at)?;
    check_commitments(&offer.product, package, at)?;
    let mut overlay = offer.targeting.clone();
    overlay.patch(&package["targeting_overlay"]);
    check_terms(&offer, package, &overlay, at)?;
    package.set("targeting_overlay", overlay);
    if let Some(base) = &offer.base {
        package.set("product_id", base.as_str());
    }
    Ok(offer)
}

/// Checks what a new or changed package sets. `overlay` is the targeting that would result.
pub(super) fn check_terms(offer: &Offer, package: &Value, overlay: &Value, at: &str) -> Result<()> {
    let price = &offer.product["pricing_options"][0];
    let below = |asked: Option<f64>, least: &str| {
        asked
            .zip(price.amount(least))
            .filter(|(asked, least)| asked < least)
            .map(|(_, least)| least)
    };
    if let Some(least) = below(package.amount("budget"), "min_spend_per_package") {
        let error = Error::new(
            ErrorCode::BudgetTooLow,
            format!("this product needs a budget of at least {least} {}", price.word("currency")),
        );
        return Err(error
            .at(format!("{at}/budget"))
            .details(json!({ "minimum_budget": least, "currency": price["currency"] })));
    }
    for place in ["/bid_price", "/bidding/bid_amount", "/bidding/max_bid"] {
        let bid =
            package.pointer(place).and_then(Value::as_f64).filter(|_| !price.has("fixed_price"));
        if let Some(floor) = below(bid, "floor_price") {
            return Err(Error::new(
                ErrorCode::ValidationError,
                format!("the bid is below the floor of {floor}"),
            )
            .at(format!("{at}{place}")));
        }
    }
    check_goals(&offer.product["metric_optimization"], package, at)?;
    targeting::check(&offer.product, overlay, &package["targeting_overlay"], at)
}

fn check_goals(able: &Value, package: &Value, at: &str) -> Result<()> {
    let goals = package
        .list("optimization_goals")
        .iter()
        .enumerate()
        .filter(|(_, goal)| goal["kind"] == "metric");
    for (index, goal) in goals {
        let limits = [
            ("metric", "supported_metrics"),
            ("reach_unit", "supported_reach_units"),
            ("view_duration_seconds", "supported_view_durations"),
        ];
        let unmet = |(member, list): &(&str, &str)| {
            goal.has(member) && able.has(list) && !able.list(list).contains(&goal[member])
        };
        if let Some((member, list)) = limits.into_iter().find(unmet) {
            let error = Error::invalid(
                format!("{at}/optimization_goals/{index}/{member}"),
                "the product cannot optimize for this",
            );
            return Err(error.details(able.only(&[list])));
        }
    }
    Ok(())
}

fn check_commitments(product: &Value, package: &Value, at: &str) -> Result<()> {
    let reporting = &product["reporting_capabilities"];
    let reported = |metric: &Value| match metric.word("scope") {
        "vendor" => filters::reports(reporting, metric),
        _ => reporting.list("available_metrics").contains(&metric["metric_id"]),
    };
    match package.list("committed_metrics").iter().position(|metric| !reported(metric)) {
        Some(index) => {
            Err(Error::new(ErrorCode::TermsRejected, "the product does not report this metric")
                .at(format!("{at}/committed_metrics/{index}"))
                .details(reporting.only(&["available_metrics", "vendor_metrics"])))
        }
        None => Ok(()),
    }
}

/// Checks the dates that `change` sets on a buy or package whose flight is then `flight`, within the buy's `outer`.
pub(super) fn check_flight(change: &Value, flight: &Value, outer: &Value, at: &str) -> Result<()> {
    let now = Timestamp::now();
    let [start, end] =
        ["start_time", "end_time"].map(|key| flight.instant(key).or(outer.instant(key)));
    let (moves_start, moves_end) = (change.has("start_time"), change.has("end_time"));
    let ordered = |first: Option<Timestamp>, second: Option<Timestamp>| {
        first.zip(second).is_none_or(|(first, second)| first <= second)
    };
    let (member, fault) = if (moves_start || moves_end)
        && start.zip(end).is_some_and(|(start, end)| start >= end)
    {
        (if moves_end { "end_time" } else { "start_time" }, "the flight must end after it starts")
    } else if moves_start && !ordered(Some(now - SKEW), start) {
        ("start_time", "the start is in the past; to start now, use \"asap\"")
    } else if moves_end && !ordered(Some(now), end) {
        ("end_time", "the end is in the past")
    } else if moves_start && !ordered(outer.instant("start_time").map(|start| start - SKEW), start)
    {
        ("start_time", "the package starts before its buy")
    } else if moves_end && !ordered(end, outer.instant("end_time")) {
        ("end_time", "the package ends after its buy")
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("{at}/{member}"), fault))
}

/// Refuses a control on spending that the agent does not declare, since a handler that overlooked it would overspend.
pub(super) fn check_controls(call: Call<'_>, part: &Value, at: &str) -> Result<()> {
    let declared =
        |pointer: &str| call.engine.rules.capability(pointer).filter(|value| **value != false);
    let scopes = declared("/media_buy/budget_capping")
        .map_or(&[][..], |capping| capping.list("supported_scopes"));
    let scope = if at.is_empty() { "media_buy" } else { "package" };
    let optimized = part["budget_allocation"]["mode"] == "seller_optimized";
    let offered = [
        ("daily_budget_cap", scopes.iter().any(|own| own == scope)),
        (
            "budget_cap_timezone",
            declared("/media_buy/budget_capping/buyer_timezone_override").is_some(),
        ),
        (
            "budget_allocation",
            !optimized || declared("/media_buy/features/seller_optimized_budget").is_some(),
        ),
        ("bidding", declared("/media_buy/features/bidding_policy").is_some()),
        ("frequency_cap", declared("/media_buy/aggregate_frequency_capping").is_some()),
    ];
    match offered.into_iter().find(|(member, offered)| part.has(member) && !offered) {
        Some((member, _)) => Err(Error::new(
            ErrorCode::UnsupportedFeature,
            format!("this seller does not offer {member}"),
        )
        .at(format!("{at}/{member}"))),
        None => Ok(()),
    }
}

/// Checks that a package's assignments make one rotation.
pub(super) fn check_rotation(package: &Value, at: &str) -> Result<()> {
    let assignments = package.list("creative_assignments");
    let mode =
        |assignment: &Value| assignment["rotation_mode"].as_str().unwrap_or("weighted").to_owned();
    let mut taken = HashSet::new();
    for (index, assignment) in assignments.iter().enumerate() {
        let position = assignment["sequence_position"].as_i64();
        let (member, fault) = if mode(assignment) != mode(&assignments[0]) {
            ("rotation_mode", "all of a package's assignments must have one rotation mode")
        } else if position.is_some() && !taken.insert((assignment.word("group_id"), position)) {
            ("sequence_position", "another assignment of this group has this position")
        } else {
            continue;
        };
        return Err(Error::new(ErrorCode::ValidationError, fault)
            .at(format!("{at}/creative_assignments/{index}/{member}")));
    }
    Ok(())
}

/// A requested package as the ledger keeps it, under the product id that the buyer knows.
pub(super) fn kept(asked: &Value, offer: Option<&Offer>, at: &Value) -> Value {
    let mut package = asked.except(&[
        "creatives",
        "audience_evidence_requirements",
        "audience_evidence_pins",
        "adcp_version",
        "adcp_major_version",
    ]);
    for metric in package.list_mut("committed_metrics") {
        metric.set("committed_at", at.clone());
    }
    if at.is_null() {
        package.unset("committed_metrics");
    }
    let mut overlay = Value::Null;
    overlay.patch(&asked["targeting_overlay"]);
    if let Some(offer) = offer {
        package.set("product_id", offer.id());
        package.set("targeting_resolution", targeting::resolution(&offer.product, &overlay));
    }
    package.set("targeting_overlay", overlay);
    package
}
