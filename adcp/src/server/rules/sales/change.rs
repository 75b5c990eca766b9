//! What an update means: precedence, budgets, and its effect on a buy.

use std::collections::HashMap;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde_json::{Value, json};

use super::buy::{Buy, TERMS, positions};
use super::targeting;
use crate::server::rules::values::{Object, now, number};
use crate::server::updates::NO_CHANGE;
use crate::types::ErrorCode;
use crate::{Error, Result};

/// Removes what a cancellation overrides, and gives the warnings that say so.
pub(super) fn give_cancellation_precedence(change: &mut Value) -> Vec<Value> {
    let buy = change["media_buy_id"].clone();
    let strip = |part: &mut Value| {
        let spared = [&NO_CHANGE[..], &["canceled"]].concat();
        let ignored: Vec<String> =
            part.except(&spared).entries().map(|(key, _)| key.clone()).collect();
        (part.has("canceled") && !ignored.is_empty()).then(|| {
            *part = part.only(&spared);
            let kind = if part.has("package_id") { "package" } else { "media_buy" };
            let mut resource = json!({ "resource_type": kind, "media_buy_id": buy });
            resource.fill(&part.only(&["package_id"]));
            json!({
                "code": "fields_ignored_due_to_precedence",
                "message": "A cancellation overrides the other fields.",
                "affected_resource": resource,
                "details": { "ignored_fields": ignored },
            })
        })
    };
    strip(change)
        .into_iter()
        .chain(change.list_mut("packages").iter_mut().filter_map(strip))
        .collect()
}

/// Makes the total and the packages' budgets agree, so that the handler gets both.
pub(super) fn settle_budgets(buy: &Buy, change: &mut Value) -> Result<()> {
    let refuse =
        |at: &str, message: String| Err(Error::new(ErrorCode::ValidationError, message).at(at));
    let (asked, currency) = (change["total_budget"].amount("amount"), &buy.row["currency"]);
    if asked.is_some() && !currency.is_null() && change["total_budget"]["currency"] != *currency {
        return refuse("/total_budget/currency", format!("the buy is in {currency}"));
    }
    if change.get("budget_allocation").unwrap_or(&buy.row["budget_allocation"])["mode"]
        == "seller_optimized"
    {
        return Ok(());
    }
    if let Some(index) =
        change.list("packages").iter().position(|update| update.get("budget") == Some(&Value::Null))
    {
        return refuse(
            &format!("/packages/{index}/budget"),
            "each package of a buy with fixed allocation needs a budget".into(),
        );
    }
    let running: Vec<&Value> =
        buy.packages().iter().filter(|package| package["canceled"] != true).collect();
    if let Some(total) = asked.filter(|_| !change.has("packages") && !change.has("new_packages")) {
        let budgets: Vec<f64> =
            running.iter().map(|package| package.amount("budget").unwrap_or_default()).collect();
        let Some(shares) = apportion(total, &budgets, currency.as_str().unwrap_or_default()) else {
            return refuse(
                "/total_budget/amount",
                "the packages' budgets cannot be scaled to this total".into(),
            );
        };
        let updates = running.iter().zip(shares).map(|(package, share)| json!({ "package_id": package["package_id"], "budget": number(share) }));
        change.set("packages", updates.collect::<Vec<_>>());
        return Ok(());
    }
    let updates: HashMap<&str, &Value> =
        change.list("packages").iter().map(|update| (update.word("package_id"), update)).collect();
    let budget = |package: &&Value| match updates.get(package.word("package_id")) {
        Some(update) if update.has("canceled") => None,
        update => update.and_then(|update| update.amount("budget")).or(package.amount("budget")),
    };
    let added = change.list("new_packages").iter().filter_map(|package| package.amount("budget"));
    let sum = number(running.iter().filter_map(budget).chain(added).sum());
    if sum.is_null() || asked.is_some_and(|total| number(total) != sum) {
        return refuse(
            "/total_budget/amount",
            format!("the packages' budgets would add up to {sum}"),
        );
    }
    if sum != buy.allocated() && !currency.is_null() {
        change.set("total_budget", json!({ "amount": sum, "currency": currency }));
    }
    Ok(())
}

/// Splits `total` in proportion to `weights`, in whole minor units that add up to it exactly.
fn apportion(total: f64, weights: &[f64], currency: &str) -> Option<Vec<f64>> {
    let decimal = |amount: &f64| Decimal::try_from(*amount).ok();
    let (total, weights) =
        (decimal(&total)?, weights.iter().map(decimal).collect::<Option<Vec<_>>>()?);
    let whole = weights.iter().try_fold(Decimal::ZERO, |sum, weight| sum.checked_add(*weight))?;
    let places = crate::Money::decimal_places(currency).max(total.normalize().scale());
    let (mut weighed, mut given) = (Decimal::ZERO, Decimal::ZERO);
    let share = |weight: &Decimal| {
        weighed += weight;
        let due = weighed.checked_div(whole)?.checked_mul(total)?.round_dp(places);
        (due - std::mem::replace(&mut given, due)).to_f64()
    };
    weights.iter().map(share).collect::<Option<Vec<_>>>().filter(|shares| !shares.is_empty())
}

/// The dates of `change` that differ from those of the buy or package.
pub(super) fn moved_dates(was: &Value, change: &Value) -> Value {
    let mut dates = change.only(&["start_time", "end_time"]);
    if dates["start_time"] == "asap" {
        dates.set("start_time", now());
    }
    for key in ["start_time", "end_time"] {
        if dates.instant(key) == was.instant(key) {
            dates.unset(key);
        }
    }
    dates
}

/// The members of an update that the ledger takes in.
pub(super) fn kept(change: &Value) -> Value {
    let others = ["canceled", "cancellation_reason", "total_budget", "packages", "new_packages"];
    change.only(&[&TERMS[..], &others].concat())
}

/// What the buy's history calls a change.
pub(super) fn name(change: &Value) -> &'static str {
    let sets = |key: &str| change.get(key).is_some();
    match change["paused"].as_bool() {
        _ if sets("canceled") => "canceled",
        Some(true) => "paused",
        Some(false) => "resumed",
        None if sets("total_budget") || sets("daily_budget_cap") => "updated_budget",
        None if sets("start_time") || sets("end_time") => "updated_dates",
        None if sets("packages") || sets("new_packages") => "updated_packages",
        None => "updated",
    }
}

fn cancellation(change: &Value) -> Value {
    let mut record = json!({ "canceled_at": now(), "canceled_by": "buyer" });
    record.set("reason", change["cancellation_reason"].clone());
    record
}

pub(super) fn apply_to_package(package: &mut Value, update: &Value) {
    let indirect = [
        "targeting_overlay",
        "keyword_targets_add",
        "keyword_targets_remove",
        "negative_keywords_add",
        "negative_keywords_remove",
        "creatives",
        "cancellation_reason",
    ];
    package.patch(&update.except(&indirect));
    for (replacing, replaced) in [("bidding", "bid_price"), ("bid_price", "bidding")] {
        if update.has(replacing) {
            package.unset(replaced);
        }
    }
    let mut overlay = package.unset("targeting_overlay").unwrap_or_default();
    overlay.patch(&update["targeting_overlay"]);
    targeting::edit_keywords(&mut overlay, update);
    package.set("targeting_overlay", overlay);
    if update.has("canceled") {
        package.set("cancellation", cancellation(update));
    }
}

/// Applies a change that the handler has made. Its `status` follows only where no upstream can be asked for one.
pub(crate) fn apply(buy: &mut Buy, change: &Value, status: bool) {
    let dates = moved_dates(&buy.row, change);
    buy.row.patch(&change.only(&TERMS).except(&["start_time", "end_time"]));
    buy.row.patch(&dates);
    if let Some(total) = change["total_budget"].get("amount") {
        buy.row.set("total_budget", total.clone());
    }
    let places = positions(buy.packages());
    for update in change.list("packages") {
        let id = update.word("package_id");
        let Some(package) = places.get(id).map(|at| &mut buy.row["packages"][*at]) else {
            continue;
        };
        apply_to_package(package, update);
        if let Some(offer) = buy.offers.get(id).filter(|_| update.has("targeting_overlay")) {
            let resolution = targeting::resolution(
                &offer.product,
                &package["targeting_overlay"]["demographics"],
            );
            package.set("targeting_resolution", resolution);
        }
    }
    if change.has("canceled") {
        buy.row.set("cancellation", cancellation(change));
    }
    let assigns = change.list("packages").iter().any(|update| update.has("creative_assignments"));
    match (buy.status(), change["paused"].as_bool()) {
        (now, _) if !status || super::status::is_terminal(now) => {}
        _ if change.has("canceled") => buy.enter("canceled", "buyer"),
        ("active", Some(true)) => buy.enter("paused", "buyer"),
        ("paused", Some(false)) => buy.enter("active", "buyer"),
        ("pending_creatives", _) if buy.ahead && assigns && buy.assignments().next().is_some() => {
            let waits = buy.row.instant("start_time") > Some(jiff::Timestamp::now());
            let running = if buy.row["paused"] == true { "paused" } else { "active" };
            buy.enter(if waits { "pending_start" } else { running }, "buyer");
        }
        _ => {}
    }
}
