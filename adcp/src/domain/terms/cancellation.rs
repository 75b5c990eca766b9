//! Whether a cancellation came with enough notice, and what it costs.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::decimal;
use crate::types::{
    CancellationFee, CancellationFeeType as FeeType, CancellationPolicy, Duration, DurationUnit,
    Product,
};
use crate::{Error, Money, Result};

/// A notice period of whole days, each of 24 hours.
pub fn days(count: u32) -> Duration {
    Duration::new(count, DurationUnit::Days)
}

/// A fee of `rate`, from 0 to 1, of the budget that is not yet spent.
pub fn percent_remaining(rate: f64) -> CancellationFee {
    CancellationFee::new(FeeType::PercentRemaining).rate(rate)
}

/// A fee that brings what the buyer pays up to the whole budget.
pub fn full_commitment() -> CancellationFee {
    CancellationFee::new(FeeType::FullCommitment)
}

/// A fee of `amount`, for the products that are priced in its currency.
pub fn fixed_fee(amount: Money) -> Fee {
    let terms = CancellationFee::new(FeeType::FixedFee).amount(amount.to_f64());
    Fee { terms, currency: Some(amount.currency().to_owned()) }
}

/// A cancellation fee as a seller states it. A fixed one has a currency, which the wire leaves out.
#[derive(Clone, Debug, PartialEq)]
pub struct Fee {
    pub(super) terms: CancellationFee,
    pub(super) currency: Option<String>,
}

impl From<CancellationFee> for Fee {
    fn from(terms: CancellationFee) -> Fee {
        Fee { terms, currency: None }
    }
}

impl From<Fee> for CancellationFee {
    fn from(fee: Fee) -> CancellationFee {
        fee.terms
    }
}

/// No fee, even without notice.
pub fn no_fee() -> CancellationFee {
    CancellationFee::new(FeeType::None)
}

/// What a buyer committed to on a package, and how much of it has been delivered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commitment {
    /// The committed budget.
    pub budget: Money,
    /// The spend delivered by the time that the cancellation takes effect, in the same currency.
    pub spent: Money,
    /// From the flight's start to its end.
    pub flight: Range<Timestamp>,
}

/// What a cancellation costs. Amounts are rounded to the currency's minor unit, a half going up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Charge {
    /// Whether the notice was enough.
    pub notice_met: bool,
    /// What is due on top of the delivered spend.
    pub fee: Money,
    /// The delivered spend and the fee together.
    pub total: Money,
}

/// What it costs to give notice at `given` of a cancellation that takes effect at `effective`.
///
/// Notice runs until the first moment of delivery that is lost: `effective`, or the flight's start
/// if that is later. Exactly the notice period is enough. A cancellation that takes effect when the
/// flight is over loses nothing, and is free.
pub fn cancellation_fee(
    policy: &CancellationPolicy,
    commitment: &Commitment,
    given: Timestamp,
    effective: Timestamp,
) -> Result<Charge> {
    let Commitment { budget, spent, flight } = commitment;
    let notice_met = has_notice(policy, flight, given, effective)?;
    let otherwise = fee_without_notice(policy, *budget, *spent)?;
    let fee = if notice_met { Money::of_minor(0, budget.currency())? } else { otherwise };
    Ok(Charge { notice_met, fee, total: spent.plus(fee)? })
}

pub(super) fn has_notice(
    policy: &CancellationPolicy,
    flight: &Range<Timestamp>,
    given: Timestamp,
    effective: Timestamp,
) -> Result<bool> {
    check(policy)?;
    let lost_from = effective.max(given).max(flight.start);
    let period = &policy.notice_period;
    let needed = match seconds_in(&period.unit) {
        Some(unit) => SignedDuration::from_secs(period.interval.saturating_mul(unit)),
        None => flight.end.duration_since(flight.start),
    };
    Ok(lost_from >= flight.end || lost_from.duration_since(given) >= needed)
}

/// The fee under a policy that has passed [`check`].
pub(super) fn fee_without_notice(
    policy: &CancellationPolicy,
    budget: Money,
    spent: Money,
) -> Result<Money> {
    if budget.minor() < 0 || spent.minor() < 0 {
        return Err(Error::invalid(pointer!(Package.budget), "a budget or a spend is below zero"));
    }
    let currency = budget.currency();
    let nothing = Money::of_minor(0, currency)?;
    let unspent = budget.minus(spent)?;
    let unspent = if unspent > nothing { unspent } else { nothing };
    let terms = &policy.cancellation_fee;
    match terms.type_ {
        FeeType::PercentRemaining => {
            // The rate is at most 1, so the product cannot overflow.
            let rate = decimal(terms.rate.unwrap_or_default())?;
            Money::from_decimal(unspent.amount() * rate, currency)
        }
        FeeType::FullCommitment => Ok(unspent),
        FeeType::FixedFee => Money::rounded(terms.amount.unwrap_or_default(), currency),
        _ => Ok(nothing),
    }
}

/// The length of a unit. It is none for `campaign`, and for a unit of a later release.
fn seconds_in(unit: &DurationUnit) -> Option<i64> {
    match unit {
        DurationUnit::Seconds => Some(1),
        DurationUnit::Minutes => Some(60),
        DurationUnit::Hours => Some(3600),
        DurationUnit::Days => Some(86_400),
        _ => None,
    }
}

/// Refuses a policy whose cost is not defined, so that it is never taken to be free.
pub(super) fn check(policy: &CancellationPolicy) -> Result<()> {
    let period = &policy.notice_period;
    let fee = &policy.cancellation_fee;
    let (at, fault) = match fee.type_ {
        _ if period.interval < 1 => (
            pointer!(Product.cancellation_policy.notice_period.interval),
            "a notice period is 1 or more",
        ),
        _ if matches!(period.unit, DurationUnit::Unrecognized(_)) => (
            pointer!(Product.cancellation_policy.notice_period.unit),
            "the notice period's unit is not known",
        ),
        FeeType::PercentRemaining if !fee.rate.is_some_and(|rate| (0.0..=1.0).contains(&rate)) => (
            pointer!(Product.cancellation_policy.cancellation_fee.rate),
            "a percent_remaining fee needs a rate from 0 to 1",
        ),
        FeeType::FixedFee if !fee.amount.is_some_and(|amount| amount >= 0.0) => (
            pointer!(Product.cancellation_policy.cancellation_fee.amount),
            "a fixed_fee needs an amount of 0 or more",
        ),
        FeeType::PercentRemaining | FeeType::FixedFee | FeeType::FullCommitment | FeeType::None => {
            return Ok(());
        }
        _ => (
            // The field is named for a Rust keyword, so its name in Rust ends in an underscore.
            pointer!(Product.cancellation_policy.cancellation_fee.type_).trim_end_matches('_'),
            "the cancellation fee's type is not known",
        ),
    };
    Err(Error::invalid(at, fault))
}

/// The currency of all of a product's prices, if they have only one.
pub(super) fn only_currency(product: &Product) -> Option<&str> {
    let mut currencies = product.pricing_options.iter().filter_map(|option| option.currency());
    let first = currencies.next()?;
    currencies.all(|other| other.eq_ignore_ascii_case(first)).then_some(first)
}

/// Refuses a product's fixed fee unless it is an amount in the product's only currency.
///
/// The wire gives the fee no currency, so with two it would be as many yen as dollars.
pub(crate) fn check_fixed_fee(product: &Product) -> Result<()> {
    let fee = product.cancellation_policy.as_ref().map(|policy| &policy.cancellation_fee);
    let amount = fee.filter(|fee| fee.type_ == FeeType::FixedFee).and_then(|fee| fee.amount);
    let Some(amount) = amount else { return Ok(()) };
    let fault = match only_currency(product).map(|currency| Money::new(amount, currency)) {
        Some(Ok(_)) => return Ok(()),
        Some(Err(error)) => error.message().to_owned(),
        None => "it needs all of the product's prices to be in one currency".to_owned(),
    };
    Err(Error::config(format!("the fixed cancellation fee of {}: {fault}", product.product_id)))
}
