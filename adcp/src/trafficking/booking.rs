//! What is stored of a buy: which line items are its packages, and what the ad server cannot hold.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{LineItem, Listing, Plan, Reported};
use crate::domain::buy::budgets::impressions_for;
use crate::types::ErrorCode;
use crate::{Error, Flight, Money, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Booking<I> {
    pub id: String,
    pub booked_at: Timestamp,
    pub flight: Flight,
    /// Whether the buyer has paused the whole buy. An ad server knows only which line items are paused.
    pub paused: bool,
    pub packages: Vec<Booked<I>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Booked<I> {
    pub line: LineItem<I>,
    /// Whether the buyer has paused this package itself.
    pub paused: bool,
    /// Whether staff had already paused its line item when the buyer last did.
    pub is_paused_by_staff: bool,
    pub canceled_at: Option<Timestamp>,
    /// Whether it has a start of its own. If not, it follows the buy's.
    pub has_start: bool,
    pub has_end: bool,
    /// The version of each creative that the line item has.
    pub versions: BTreeMap<String, String>,
}

impl<I: Clone> Booking<I> {
    pub fn lines(&self) -> impl Iterator<Item = &LineItem<I>> {
        self.packages.iter().map(|own| &own.line)
    }

    /// The sum of the budgets of the packages that are not canceled.
    pub fn total(&self) -> Result<Money> {
        let currency = self.lines().next().map_or("", |line| line.budget.currency());
        Money::sum(
            self.packages.iter().filter(|own| own.canceled_at.is_none()).map(|own| own.line.budget),
            currency,
        )
    }

    /// The total, and what the canceled packages have spent. One whose spend is not `reported` counts whole once it has begun.
    pub fn exposure(&self, reported: &[Reported]) -> Result<Money> {
        let mut sum = self.total()?;
        for own in &self.packages {
            let Some(canceled_at) = own.canceled_at else { continue };
            let held = reported.iter().find(|held| held.id == own.line.id);
            sum = sum.plus(match held.and_then(|held| held.delivered) {
                Some(figures) => Money::rounded(figures.spend, sum.currency())?,
                None if own.line.plan.flight.start < canceled_at => own.line.budget,
                None => continue,
            })?;
        }
        Ok(sum)
    }

    pub fn is_canceled(&self) -> bool {
        self.packages.iter().all(|own| own.canceled_at.is_some())
    }

    /// Makes the change that turns `from` into `to`. A pause or a cancellation may run beside another
    /// change, so each leaves alone what it does not change.
    pub fn follow(&mut self, from: &Self, to: &Self, only_stops: bool) {
        fn take<T: PartialEq + Copy>(own: T, from: T, to: T) -> T {
            if from == to { own } else { to }
        }
        self.paused = take(self.paused, from.paused, to.paused);
        self.flight = take(self.flight, from.flight, to.flight);
        for ((own, from), to) in self.packages.iter_mut().zip(&from.packages).zip(&to.packages) {
            let paused = take(own.paused, from.paused, to.paused);
            let canceled_at = take(own.canceled_at, from.canceled_at, to.canceled_at);
            let by_staff =
                take(own.is_paused_by_staff, from.is_paused_by_staff, to.is_paused_by_staff);
            if !only_stops {
                own.clone_from(to);
            }
            (own.paused, own.canceled_at, own.line.paused) =
                (paused, canceled_at, paused || self.paused);
            own.is_paused_by_staff = by_staff;
        }
    }
}

impl<I: Clone> LineItem<I> {
    /// The line item at `index` in the order that has the reference `order`, before either is made. It has no name yet.
    pub(super) fn draft(
        order: &str,
        index: usize,
        listing: &Listing<I>,
        budget: Money,
        plan: Plan,
    ) -> Self {
        LineItem {
            id: 0,
            order: String::new(),
            advertiser: 0,
            reference: format!("{order}-{}", index + 1),
            name: String::new(),
            inventory: listing.inventory().clone(),
            formats: listing.formats().to_vec(),
            guaranteed: listing.guaranteed,
            budget,
            plan,
            paused: false,
            ads: BTreeMap::new(),
            removed_ads: BTreeMap::new(),
        }
    }
}

/// Whether the ad server has brought an end forward by more than rounding to whole days can.
pub(super) fn is_cut_short(asked: Timestamp, fitted: Timestamp) -> bool {
    asked.duration_since(fitted).as_hours() > 24
}

/// Whether two times differ by more than an ad server's rounding.
pub(super) fn is_another_time(one: Timestamp, other: Timestamp) -> bool {
    one.duration_since(other).abs().as_mins() > 5
}

/// The whole impressions that a budget buys. `at` is the package's pointer.
pub(super) fn goal(budget: Money, cpm: f64, at: &str) -> Result<u64> {
    let goal = impressions_for(budget, cpm);
    // An ad server takes a goal of 0 for no limit at all.
    goal.filter(|goal| *goal > 0).ok_or_else(|| {
        let error = Error::new(ErrorCode::BudgetTooLow, "the budget does not buy one impression");
        error.at([at, pointer!(PackageRequest.budget)].concat())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_never_costs_more_than_its_budget() {
        let buys = |amount, cpm| goal(Money::new(amount, "USD").unwrap(), cpm, "").ok();
        assert_eq!(buys(1000.0, 12.5), Some(80_000));
        assert_eq!(buys(1.1, 1.1), Some(1000));
        assert_eq!(buys(100.0, 7.0), Some(14_285));
        assert_eq!([buys(0.01, 20.0), buys(0.0, 20.0), buys(5.0, 0.0)], [None; 3]);
    }
}
