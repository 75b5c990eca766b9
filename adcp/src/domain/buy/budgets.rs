//! Keeps a buy's total and its packages' budgets in agreement.

use std::collections::HashMap;

use jiff::Timestamp;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::upstream::is_rounding;
use super::{BuyRecord, PackageRecord, purchase};
use crate::domain::terms::decimal;
use crate::types::{
    BudgetAllocation, ErrorCode, MediaBuyDelivery, Nullable, PackageUpdate, TotalBudget,
    UpdateMediaBuyRequest,
};
use crate::{Error, Money, Result};

const TOTAL: &str = pointer!(CreateMediaBuyRequest.total_budget.amount);

/// Whether the packages draw on one budget, so that theirs are only caps.
pub(crate) fn is_shared(allocation: Option<&BudgetAllocation>) -> bool {
    matches!(allocation, Some(BudgetAllocation::SellerOptimized(_)))
}

/// The total that a request states.
pub(crate) fn stated(total: Option<&TotalBudget>) -> Result<Option<Money>> {
    total.map_or(Ok(None), |total| purchase::amount(Some(total.amount), &total.currency, "", TOTAL))
}

/// The total of a buy with a fixed allocation: the sum of its `budgets`, which a `stated` total must equal.
pub(crate) fn total(
    stated: Option<Money>,
    budgets: impl IntoIterator<Item = Money>,
    currency: &str,
) -> Result<Money> {
    let sum = Money::sum(budgets, currency)
        .map_err(|error| error.at(pointer!(CreateMediaBuyRequest.packages)))?;
    if stated.is_some_and(|stated| stated != sum) {
        return Err(refusal(
            TOTAL,
            format!("the total must equal the packages' budgets, which add up to {sum}"),
        ));
    }
    Ok(sum)
}

pub(crate) fn on_wire(total: Money) -> Box<TotalBudget> {
    Box::new(TotalBudget::new(total, total.currency()))
}

/// Makes a change's total and its packages' budgets agree, so that the handler gets both.
pub(crate) fn settle(
    buy: &BuyRecord,
    change: &mut UpdateMediaBuyRequest,
    now: Timestamp,
) -> Result<()> {
    let stated = stated(change.total_budget.as_deref())?;
    let Some(currency) = buy.currency() else { return Ok(()) };
    if stated.is_some_and(|total| total.currency() != currency) {
        let at = pointer!(UpdateMediaBuyRequest.total_budget.currency);
        return Err(refusal(at, format!("the buy is in {currency}")));
    }
    if is_shared(change.budget_allocation.as_deref().or(buy.state.budget_allocation.as_deref())) {
        return Ok(());
    }
    if let Some(total) =
        stated.filter(|_| change.packages.is_none() && change.new_packages.is_none())
    {
        change.packages = Some(scaled(buy, total, now)?);
        return Ok(());
    }
    let mut budgets: HashMap<&str, Option<Money>> = buy
        .running()
        .map(|own| {
            (own.package.package_id.as_str(), own.package.budget.and_then(|own| buy.money(own)))
        })
        .collect();
    for (index, update) in change.packages.iter().flatten().enumerate() {
        let at = pointer!(UpdateMediaBuyRequest.packages[index].budget);
        match update.budget {
            _ if update.canceled.is_some() => _ = budgets.remove(update.package_id.as_str()),
            Nullable::Value(budget) => {
                budgets
                    .insert(&update.package_id, purchase::amount(Some(budget), currency, &at, "")?);
            }
            Nullable::Null => {
                return Err(refusal(
                    &at,
                    "each package of a buy with a fixed allocation needs a budget",
                ));
            }
            Nullable::Absent => {}
        }
    }
    let mut budgets: Vec<Money> = budgets.into_values().flatten().collect();
    for (index, package) in change.new_packages.iter().flatten().enumerate() {
        let at = pointer!(UpdateMediaBuyRequest.new_packages[index].budget);
        budgets.extend(purchase::amount(package.budget, currency, &at, "")?);
    }
    let sum = total(stated, budgets, currency)?;
    if Some(sum) != buy.allocated() {
        // What the upstream's total has beyond its packages stays, unless the buyer states a total.
        let apart = buy.total().zip(buy.allocated()).filter(|(total, allocated)| {
            stated.is_none() && total > allocated && !is_rounding(*total, *allocated)
        });
        let total =
            apart.map_or(Ok(sum), |(total, allocated)| sum.plus(total.minus(allocated)?))?;
        change.total_budget = Some(on_wire(total));
    }
    Ok(())
}

/// The updates that share a new total among the packages, in proportion to their budgets. One that has ended keeps its own.
fn scaled(buy: &BuyRecord, total: Money, now: Timestamp) -> Result<Vec<PackageUpdate>> {
    let budget = |own: &PackageRecord| buy.money(own.package.budget?);
    let (mut ended, mut open): (Vec<_>, Vec<_>) =
        buy.running().partition(|own| own.dates().end.is_some_and(|end| end <= now));
    if open.is_empty() {
        std::mem::swap(&mut ended, &mut open);
    }
    let rest = total.minus(Money::sum(ended.into_iter().filter_map(budget), total.currency())?)?;
    let weights = Vec::from_iter(open.iter().map(|own| budget(own).map_or(0, Money::minor)));
    let shares = rest.split(&weights).filter(|_| rest.minor() >= 0);
    let shares = shares
        .ok_or_else(|| refusal(TOTAL, "the packages' budgets cannot be scaled to this total"))?;
    let updates = open.into_iter().zip(shares);
    Ok(updates
        .map(|(own, share)| PackageUpdate::new(&own.package.package_id).budget(share))
        .collect())
}

/// A budget that a change lowers.
pub(crate) struct Cut<'a> {
    /// The place and the update of its package, or none for the buy's total.
    package: Option<(usize, &'a PackageUpdate)>,
    to: Money,
}

/// The budgets that a change lowers. A total that falls because a package is canceled is not among them.
pub(crate) fn cuts<'a>(buy: &BuyRecord, change: &'a UpdateMediaBuyRequest) -> Vec<Cut<'a>> {
    let lowered = |to: Option<f64>, from: Option<f64>| {
        buy.money(to.filter(|to| from.is_none_or(|from| *to < from))?)
    };
    let (places, mut cuts) = (buy.places(), Vec::new());
    let updates = change.packages.as_deref().unwrap_or_default();
    if updates.iter().all(|update| update.canceled.is_none()) {
        let total = change.total_budget.as_ref().map(|total| total.amount);
        cuts.extend(
            lowered(total, Some(buy.state.total_budget)).map(|to| Cut { package: None, to }),
        );
    }
    for (index, update) in updates.iter().enumerate() {
        let from = places.get(&update.package_id).and_then(|at| buy.packages[*at].package.budget);
        let to = lowered(update.budget.value().copied(), from);
        cuts.extend(to.map(|to| Cut { package: Some((index, update)), to }));
    }
    cuts
}

/// Refuses a cut to less than has been spent.
pub(crate) fn check_spend(cuts: &[Cut<'_>], delivery: &MediaBuyDelivery) -> Result<()> {
    let lines = delivery.by_package.iter();
    let spends: HashMap<_, _> = lines.map(|line| (&line.package_id, line.spend)).collect();
    for Cut { package, to } in cuts {
        let (spent, at) = match package {
            Some((index, update)) => (
                spends.get(&update.package_id).copied(),
                pointer!(UpdateMediaBuyRequest.packages[index].budget),
            ),
            None => (delivery.totals.spend, TOTAL.to_owned()),
        };
        let spent = spent.and_then(|spent| Money::rounded(spent, to.currency()).ok());
        if let Some(spent) = spent.filter(|spent| spent > to) {
            let message = format!("{spent} is already spent, so the budget cannot be {to}");
            return Err(Error::new(ErrorCode::BudgetTooLow, message).at(at));
        }
    }
    Ok(())
}

fn refusal(at: &str, message: impl Into<String>) -> Error {
    Error::new(ErrorCode::ValidationError, message).at(at)
}

/// The whole impressions that a budget buys at a price for each thousand.
pub(crate) fn impressions_for(budget: Money, cpm: f64) -> Option<u64> {
    (budget.amount() * Decimal::ONE_THOUSAND).checked_div(decimal(cpm).ok()?)?.floor().to_u64()
}
