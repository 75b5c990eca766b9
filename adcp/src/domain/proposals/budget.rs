//! Divides a total among purchases, in the minor unit of its currency.

use std::ops::RangeInclusive;

use crate::domain::Money;
use crate::types::{CommercialTerms, ErrorCode, ProductPurchase};
use crate::{Error, Result};

/// A purchase's budget.
pub(crate) fn of(purchase: &ProductPurchase) -> Option<Money> {
    Money::rounded(purchase.budget?, &purchase.pricing.as_ref()?.currency).ok()
}

pub(crate) fn total_of(terms: &CommercialTerms) -> Option<Money> {
    let total = terms.total_budget.as_ref()?;
    Money::rounded(total.amount, &total.currency).ok()
}

/// The fewest minor units that are at least `amount`.
fn at_least(amount: f64, currency: &str) -> i64 {
    let near = Money::rounded(amount, currency);
    near.map_or(i64::MAX, |near| near.minor() + i64::from(near.to_f64() < amount))
}

/// A buyer's bounds, in minor units.
pub(crate) fn range(min: Option<f64>, max: Option<f64>, currency: &str) -> RangeInclusive<i64> {
    let at_most = |amount: f64| {
        let near = Money::rounded(amount, currency);
        near.map_or(i64::MAX, |near| near.minor() - i64::from(near.to_f64() > amount))
    };
    min.map_or(0, |min| at_least(min, currency))..=max.map_or(i64::MAX, at_most)
}

/// The least that a purchase may spend, in minor units. It is never zero.
pub(crate) fn least(purchase: &ProductPurchase) -> i64 {
    let price = purchase.pricing.as_ref();
    let minimum = price.and_then(|own| Some(at_least(own.min_spend_per_package?, &own.currency)));
    minimum.unwrap_or_default().max(1)
}

/// The least that `purchases` may spend together.
pub(crate) fn least_of_all(purchases: &[ProductPurchase]) -> i64 {
    purchases.iter().map(least).fold(0, i64::saturating_add)
}

/// The least total that gives each purchase its minimum, when it is divided by `weights`.
pub(crate) fn least_by_weight(purchases: &[ProductPurchase], weights: &[i64]) -> i64 {
    let whole: i128 = weights.iter().copied().map(i128::from).sum();
    let needed = purchases.iter().zip(weights).map(|(purchase, weight)| {
        let weight = i128::from(*weight).max(1);
        i128::from(least(purchase)).saturating_mul(whole).saturating_add(weight - 1) / weight
    });
    needed.max().map_or(0, |needed| i64::try_from(needed).unwrap_or(i64::MAX))
}

/// The purchases' budgets as weights, if each has one.
pub(crate) fn weights(purchases: &[ProductPurchase]) -> Option<Vec<i64>> {
    let minor = |purchase| of(purchase).map(Money::minor).filter(|minor| *minor > 0);
    purchases.iter().map(minor).collect()
}

/// Sets the budgets to `total` in the proportions of `weights`, if that gives each its minimum.
pub(crate) fn divide(purchases: &mut [ProductPurchase], weights: &[i64], total: Money) -> bool {
    let enough = |shares: &Vec<Money>| {
        purchases.iter().zip(shares).all(|(purchase, share)| share.minor() >= least(purchase))
    };
    let Some(shares) = total.split(weights).filter(enough) else { return false };
    for (purchase, share) in purchases.iter_mut().zip(shares) {
        purchase.budget = Some(share.to_f64());
    }
    true
}

/// Gives each purchase its minimum, and an equal part of the rest of `total`.
pub(crate) fn spread(purchases: &mut [ProductPurchase], total: Money) -> Result<()> {
    let spare = total.minus(Money::of_minor(least_of_all(purchases), total.currency())?)?;
    let shares = spare.split(&vec![1; purchases.len()]).filter(|_| spare.minor() >= 0);
    let shares = shares
        .ok_or_else(|| Error::new(ErrorCode::BudgetTooLow, "the products need a larger budget"))?;
    for (purchase, share) in purchases.iter_mut().zip(shares) {
        let minimum = Money::of_minor(least(purchase), total.currency())?;
        purchase.budget = Some(minimum.plus(share)?.to_f64());
    }
    Ok(())
}
