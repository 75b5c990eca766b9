//! Holds a package to its product and price.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::catalog::{self, Offer};
use super::flight::Flight;
use super::{filters, formats, targeting, trafficking};
use crate::server::Call;
use crate::server::rules::terms;
use crate::server::rules::values::Object;
use crate::types::ErrorCode;
use crate::types::json::Node;
use crate::{Error, Result};

/// New packages that have passed their checks.
pub(super) struct Admitted {
    /// The offer of each whose product is known, with only the chosen price.
    pub offers: Vec<Option<Offer>>,
    /// Those that the handler is to see otherwise than they came, by their position.
    pub rewritten: Vec<(usize, Value)>,
}

/// Checks the new packages in the `list` of a request, and their dates against any `flight`.
pub(super) async fn admit(
    call: Call<'_>,
    request: Node<'_>,
    list: &str,
    flight: Option<Flight>,
    currency: &mut Value,
) -> Result<Admitted> {
    let packages: Vec<Node<'_>> = request.get(list).map_or(Vec::new(), |all| all.items().collect());
    let ids: Vec<&str> = packages
        .iter()
        .map(|package| package.get("product_id").and_then(Node::as_str).unwrap_or_default())
        .collect();
    let known: HashMap<String, Offer> = catalog::find(call, &ids).await?;
    let complete = catalog::is_complete(call);
    let mut admitted = Admitted { offers: Vec::with_capacity(ids.len()), rewritten: Vec::new() };
    for (index, asked) in packages.into_iter().enumerate() {
        let (at, offer) = (["/", list, "/", &index.to_string()].concat(), known.get(ids[index]));
        if offer.is_none() && complete {
            let error = Error::new(ErrorCode::ProductNotFound, "no such product");
            return Err(error
                .at(format!("{at}/product_id"))
                .suggestion("take a product_id from get_products"));
        }
        if let Some(flight) = flight {
            Flight::asked(asked).check(Flight::default(), flight, &at)?;
        }
        check_controls(call, asked, &at)?;
        // What is left to check is about the product, the terms and the creatives.
        let ruled =
            |key: &str| terms::MEMBERS.contains(&key) || trafficking::MEMBERS.contains(&key);
        if offer.is_none() && !asked.entries().any(|(key, _)| ruled(key)) {
            admitted.offers.push(None);
            continue;
        }
        let mut package = asked.to_value();
        let offer =
            offer.map(|offer| buy(offer.clone(), &mut package, &at, currency)).transpose()?;
        if offer.as_ref().is_some_and(|offer| offer.seeded) {
            call.touched_overlay();
        }
        terms::agree(call, offer.as_ref(), &mut package, &at)?;
        Box::pin(trafficking::check(call, &package, &Value::Null, offer.as_ref(), &at)).await?;
        admitted.offers.push(offer);
        admitted.rewritten.push((index, package));
    }
    Ok(admitted)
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

pub(super) fn is_seller_optimized(part: Node<'_>) -> bool {
    let mode = part.get("budget_allocation").and_then(|allocation| allocation.get("mode"));
    mode.and_then(Node::as_str) == Some("seller_optimized")
}

/// Refuses a control on spending that the agent does not declare, since a handler that overlooked it would overspend.
pub(super) fn check_controls(call: Call<'_>, part: Node<'_>, at: &str) -> Result<()> {
    let declared =
        |pointer: &str| call.engine.registry.capability(pointer).filter(|value| **value != false);
    let scope = if at.is_empty() { "media_buy" } else { "package" };
    let offered = |member: &str| match member {
        "daily_budget_cap" => declared("/media_buy/budget_capping")
            .is_some_and(|capping| capping.list("supported_scopes").iter().any(|own| own == scope)),
        "budget_cap_timezone" => {
            declared("/media_buy/budget_capping/buyer_timezone_override").is_some()
        }
        "budget_allocation" if is_seller_optimized(part) => {
            declared("/media_buy/features/seller_optimized_budget").is_some()
        }
        "bidding" => declared("/media_buy/features/bidding_policy").is_some(),
        "frequency_cap" => declared("/media_buy/aggregate_frequency_capping").is_some(),
        _ => true,
    };
    match part.entries().find(|(member, value)| !value.is_null() && !offered(member)) {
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
