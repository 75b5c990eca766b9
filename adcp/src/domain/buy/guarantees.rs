//! A buy's guarantees against its delivery, the breaches that it keeps, and their makegoods.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};

use super::{BuyRecord, PackageRecord};
use crate::domain::offer::Rates;
use crate::domain::terms::{Guarantee, Makegood, RaisedBreach, Terms, decimal};
use crate::types::{
    DateTime, DeliveryType, ErrorCode, MediaBuyDelivery, MediaBuyDeliveryStatus, MediaBuyStatus,
    Pacing, PricingOption, UpdateMediaBuyRequest,
};
use crate::{Error, Result};

/// How late in the flight the creatives may come before the goal is no longer held against the seller.
const CREATIVE_GRACE: SignedDuration = SignedDuration::from_hours(24);

/// Whether a buy has run as it was booked. Each state excuses more than the one before.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Plan {
    #[default]
    Kept,
    /// Its budgets, goals or dates were changed in flight, so there is no even pace to keep.
    Changed,
    /// The buyer paused it in flight or was late with creatives, so its goal is not held against the seller.
    Interrupted,
}

impl Plan {
    pub fn is_kept(&self) -> bool {
        *self == Plan::Kept
    }
}

impl PackageRecord {
    pub fn terms(&self) -> Terms {
        let mut terms = Terms::negotiable(
            self.package.performance_standards.as_deref(),
            self.package.measurement_terms.as_deref(),
        );
        terms.cancellation_policy.clone_from(&self.cancellation_policy);
        terms
    }
}

impl BuyRecord {
    fn has_begun(&self, now: Timestamp) -> bool {
        self.dates().start.is_none_or(|start| start <= now)
    }

    /// Notes what a buyer's change does to the plan, before it is entered.
    pub fn note_change(&mut self, change: &UpdateMediaBuyRequest, now: Timestamp) {
        let mut packages = change.packages.iter().flatten();
        let plan = if change.paused.is_some() || packages.clone().any(|own| own.paused.is_some()) {
            Plan::Interrupted
        } else if change.end_time.is_some()
            || change.total_budget.is_some()
            || packages.any(|own| {
                !own.budget.is_absent() || own.end_time.is_some() || own.impressions.is_some()
            })
        {
            Plan::Changed
        } else {
            return;
        };
        if self.has_begun(now) {
            self.plan = self.plan.max(plan);
        }
    }

    pub(super) fn note_status(&mut self, status: &MediaBuyStatus, now: &DateTime) {
        let waited = *self.status() == MediaBuyStatus::PendingCreatives && status != self.status();
        let since = now.timestamp().ok().and_then(|now| now.checked_sub(CREATIVE_GRACE).ok());
        if waited && since.is_some_and(|since| self.has_begun(since)) {
            self.plan = Plan::Interrupted;
        }
    }

    /// Whether the monitor has anything to check.
    pub fn has_guarantees(&self) -> bool {
        self.packages.iter().any(|own| {
            own.package.performance_standards.is_some()
                || own.package.measurement_terms.is_some()
                || self.goal(own).is_some()
        })
    }

    /// The impressions that a package of a guaranteed product is owed: its own goal, or else what its budget buys.
    fn goal(&self, record: &PackageRecord) -> Option<u64> {
        self.offer(record).filter(|own| own.product.delivery_type == DeliveryType::Guaranteed)?;
        record.package.impressions.map_or_else(
            || {
                let price =
                    self.price(record).filter(|own| matches!(own, PricingOption::Cpm(_)))?;
                let cpm = decimal(Rates::of(price).fixed_price?).ok()?;
                let budget = self.money(record.package.budget?)?.amount();
                (budget * Decimal::ONE_THOUSAND).checked_div(cpm)?.floor().to_u64()
            },
            |goal| goal.to_u64(),
        )
    }

    /// What a package is promised, given the state that the buy is reported in.
    pub(super) fn guarantee(
        &self,
        record: &PackageRecord,
        status: &MediaBuyDeliveryStatus,
    ) -> Option<Guarantee> {
        let mut flight = record.dates().or(self.dates()).flight()?;
        flight.end = self.ended_at().map_or(flight.end, |end| end.min(flight.end));
        // Nothing was owed before the buy was confirmed.
        let confirmed = self.state.confirmed_at.value().and_then(|at| at.timestamp().ok());
        flight.start =
            confirmed.filter(|at| *at < flight.end).map_or(flight.start, |at| at.max(flight.start));
        let terms = record.terms();
        let billed = terms
            .measurement_terms
            .billing_measurement
            .as_ref()
            .and_then(|own| own.measurement_window.as_ref());
        let windows = self
            .offer(record)
            .and_then(|own| own.product.reporting_capabilities.measurement_windows.as_ref());
        let window = windows.into_iter().flatten().find(|own| Some(&own.window_id) == billed);
        let days = window.and_then(|own| u16::try_from(own.duration_days).ok()).unwrap_or(0);

        let mut guarantee = Guarantee::new(terms, flight.start..flight.end).window_days(days);
        let is_held =
            self.paused || record.package.paused == Some(true) || self.plan == Plan::Interrupted;
        let is_owed =
            matches!(status, MediaBuyDeliveryStatus::Active | MediaBuyDeliveryStatus::Completed)
                && *self.status() != MediaBuyStatus::Canceled
                && !record.is_canceled()
                && !is_held;
        if let Some(goal) = self.goal(record).filter(|_| is_owed) {
            guarantee = guarantee.goal(goal);
        }
        let pacing = record.package.pacing.as_ref().or(self.state.pacing.as_ref());
        let is_even = self.plan.is_kept() && pacing.is_none_or(|own| *own == Pacing::Even);
        Some(if is_even { guarantee } else { guarantee.uneven() })
    }

    /// The breaches that a lifetime reading shows and that have not been raised yet. It is complete up to `as_of`.
    pub fn new_breaches(
        &self,
        row: &MediaBuyDelivery,
        as_of: Timestamp,
        now: Timestamp,
    ) -> Vec<RaisedBreach> {
        let mut raised: HashSet<String> =
            self.breaches.iter().map(|own| own.breach_id.clone()).collect();
        let (places, mut found) = (self.places(), Vec::new());
        for line in &row.by_package {
            let record = places.get(&line.package_id).map(|at| &self.packages[*at]);
            let Some(guarantee) = record.and_then(|own| self.guarantee(own, &row.status)) else {
                continue;
            };
            let review = guarantee.review(line, as_of);
            for missed in review.breaches {
                let breach_id = format!("{}:{}", line.package_id, missed.term());
                if raised.insert(breach_id.clone()) {
                    found.push(RaisedBreach {
                        breach_id,
                        package_id: line.package_id.clone(),
                        raised_at: now,
                        shortfall: missed.shortfall(),
                        missed,
                        available_remedies: review.remedies.clone(),
                        makegood: None,
                    });
                }
            }
        }
        found
    }

    /// Records a makegood for one of the buy's breaches. Granting the same one again changes nothing.
    pub fn grant(&mut self, breach_id: &str, makegood: Makegood, now: &DateTime) -> Result<()> {
        let refusal = |message: &str| Err(Error::new(ErrorCode::ValidationError, message));
        let (currency, budget) = (self.state.currency.clone(), self.agreed());
        let breach = self.breaches.iter_mut().find(|own| own.breach_id == breach_id);
        let breach =
            breach.ok_or_else(|| Error::new(ErrorCode::ReferenceNotFound, "no such breach"))?;
        let allowed = &breach.available_remedies;
        match makegood {
            _ if breach.makegood == Some(makegood) => return Ok(()),
            _ if breach.makegood.is_some() => {
                return Err(Error::new(
                    ErrorCode::InvalidState,
                    "this breach has another makegood already",
                ));
            }
            _ if !allowed.is_empty() && !allowed.contains(&makegood.remedy()) => {
                let names = Vec::from_iter(allowed.iter().map(|own| own.as_str())).join(", ");
                return refusal(&format!("the terms allow only these remedies: {names}"));
            }
            Makegood::AdditionalDelivery { impressions: 0 } => {
                return refusal("a makegood has at least one impression");
            }
            Makegood::Credit { amount } | Makegood::InvoiceAdjustment { amount } => {
                if amount.currency() != currency {
                    return refusal(&format!(
                        "a makegood must be in the buy's currency, {currency}"
                    ));
                } else if amount.minor() <= 0 || budget.is_some_and(|budget| amount > budget) {
                    return refusal(
                        "a makegood must be above zero, and no more than the buy's budget",
                    );
                }
            }
            Makegood::AdditionalDelivery { .. } => {}
        }
        breach.makegood = Some(makegood);
        self.revise("seller", "makegood_granted", now);
        Ok(())
    }
}
