//! Whether a cancellation came with enough notice, and what it costs.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;

use super::money::{decimal, out_of_range, rounded};
use crate::types::{
    CancellationFee, CancellationFeeType as FeeType, CancellationPolicy, Duration, DurationUnit,
};
use crate::{Error, Result};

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

/// A fee of `amount`, in the buy's currency.
pub fn fixed_fee(amount: f64) -> CancellationFee {
    CancellationFee::new(FeeType::FixedFee).amount(amount)
}

/// No fee, even without notice.
pub fn no_fee() -> CancellationFee {
    CancellationFee::new(FeeType::None)
}

/// What a buyer committed to on a package, and how much of it has been delivered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commitment {
    /// The committed budget.
    pub budget: Decimal,
    /// The spend delivered by the time that the cancellation takes effect.
    pub spent: Decimal,
    /// The ISO 4217 code of both.
    pub currency: String,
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
    pub fee: Decimal,
    /// The delivered spend and the fee together.
    pub total: Decimal,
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
    check(policy)?;
    let Commitment { budget, spent, currency, flight } = commitment;
    if *budget < Decimal::ZERO || *spent < Decimal::ZERO {
        return Err(Error::invalid("/budget", "a budget or a spend is below zero"));
    }
    let lost_from = effective.max(given).max(flight.start);
    let period = &policy.notice_period;
    let needed = match seconds_in(&period.unit) {
        Some(unit) => SignedDuration::from_secs(period.interval.saturating_mul(unit)),
        None => flight.end.duration_since(flight.start),
    };
    let notice_met = lost_from >= flight.end || lost_from.duration_since(given) >= needed;

    let remaining = (budget - spent).max(Decimal::ZERO);
    let (terms, spent) = (&policy.cancellation_fee, rounded(*spent, currency));
    let fee = match terms.type_ {
        _ if notice_met => Decimal::ZERO,
        FeeType::PercentRemaining => {
            let rate = decimal(terms.rate.unwrap_or_default())?;
            remaining.checked_mul(rate).ok_or_else(out_of_range)?
        }
        FeeType::FullCommitment => (rounded(*budget, currency) - spent).max(Decimal::ZERO),
        FeeType::FixedFee => decimal(terms.amount.unwrap_or_default())?,
        _ => Decimal::ZERO,
    };
    let fee = rounded(fee, currency);
    Ok(Charge { notice_met, fee, total: spent.checked_add(fee).ok_or_else(out_of_range)? })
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
    let (period, fee) = (&policy.notice_period, &policy.cancellation_fee);
    let (member, fault) = match fee.type_ {
        _ if period.interval < 1 => ("notice_period/interval", "a notice period is 1 or more"),
        _ if matches!(period.unit, DurationUnit::Unrecognized(_)) => {
            ("notice_period/unit", "the notice period's unit is not known")
        }
        FeeType::PercentRemaining if !fee.rate.is_some_and(|rate| (0.0..=1.0).contains(&rate)) => {
            ("cancellation_fee/rate", "a percent_remaining fee needs a rate from 0 to 1")
        }
        FeeType::FixedFee if !fee.amount.is_some_and(|amount| amount >= 0.0) => {
            ("cancellation_fee/amount", "a fixed_fee needs an amount of 0 or more")
        }
        FeeType::PercentRemaining | FeeType::FixedFee | FeeType::FullCommitment | FeeType::None => {
            return Ok(());
        }
        _ => ("cancellation_fee/type", "the cancellation fee's type is not known"),
    };
    Err(Error::invalid(format!("/cancellation_policy/{member}"), fault))
}
