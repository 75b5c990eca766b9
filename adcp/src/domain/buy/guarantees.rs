//! A buy's guarantees against its delivery, the breaches that it keeps, and their makegoods.

use std::collections::HashSet;

use jiff::Timestamp;
use rust_decimal::prelude::ToPrimitive;

use super::budgets::impressions_for;
use super::plan::Course;
use super::{BuyRecord, PackageRecord};
use crate::domain::offer::Rates;
use crate::domain::terms::{Guarantee, Makegood, RaisedBreach, Terms};
use crate::types::{
    CanceledBy, DateTime, DeliveryType, ErrorCode, MediaBuyDelivery, MediaBuyDeliveryStatus,
    MediaBuyStatus, Pacing, PackageDelivery, PricingOption,
};
use crate::{Error, Money, Result};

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
    /// Whether the monitor has anything to check.
    pub fn has_guarantees(&self) -> bool {
        self.packages.iter().any(|own| {
            own.package.performance_standards.is_some()
                || own.package.measurement_terms.is_some()
                || self.goal(own).is_some()
        })
    }

    /// The impressions that a package of a guaranteed product is owed: its own goal, or else what its budget buys.
    pub fn goal(&self, record: &PackageRecord) -> Option<u64> {
        self.offer(record).filter(|own| own.product.delivery_type == DeliveryType::Guaranteed)?;
        record.package.impressions.map_or_else(
            || {
                let price =
                    self.price(record).filter(|own| matches!(own, PricingOption::Cpm(_)))?;
                impressions_for(self.money(record.package.budget?)?, Rates::of(price).fixed_price?)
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
        if let Some(goal) = self.goal(record).filter(|_| self.is_owed(record, status)) {
            guarantee =
                guarantee.goal(record.plan.first_goal.map_or(goal, |first| first.min(goal)));
        }
        let pacing = record.package.pacing.as_ref().or(self.state.pacing.as_ref());
        let is_even =
            record.plan.course == Course::Kept && pacing.is_none_or(|own| *own == Pacing::Even);
        Some(if is_even { guarantee } else { guarantee.uneven() })
    }

    /// Whether a package's goal is held against the seller. It is unless the buyer has kept it from running.
    fn is_owed(&self, record: &PackageRecord, status: &MediaBuyDeliveryStatus) -> bool {
        use MediaBuyDeliveryStatus::{Active, Canceled, Completed, Paused};
        let by_seller = |by: Option<&CanceledBy>| by == Some(&CanceledBy::Seller);
        let (of_buy, of_package) = (&self.state.cancellation, &record.package.cancellation);
        matches!(status, Active | Paused | Completed | Canceled)
            && record.plan.course < Course::Held
            && *self.status() != MediaBuyStatus::PendingCreatives
            && (*self.status() != MediaBuyStatus::Canceled || by_seller(of_buy.as_ref().map(|own| &own.canceled_by)))
            && (!record.is_canceled() || by_seller(of_package.as_ref().map(|own| &own.canceled_by)))
            // Staff may have made a change of the buyer's and not yet confirmed it.
            && self.waiting.is_empty()
    }

    /// A row's packages, each as final as the row is unless it says so itself, and those that it shows to have served nothing.
    pub(super) fn lines(&self, row: &MediaBuyDelivery) -> Vec<PackageDelivery> {
        let mut lines = row.by_package.clone();
        let served: Option<f64> = lines.iter().map(|own| own.impressions).sum();
        if served.is_some() && row.totals.impressions == served {
            let listed: HashSet<_> = row.by_package.iter().map(|own| &own.package_id).collect();
            let absent = self
                .packages
                .iter()
                .map(|own| &own.package.package_id)
                .filter(|id| !listed.contains(id));
            lines.extend(absent.map(|id| {
                PackageDelivery::new(id, 0.0, "cpm", 0.0, &self.state.currency).impressions(0.0)
            }));
        }
        for line in &mut lines {
            line.is_final = line.is_final.or(row.is_final);
            line.finalized_at = line.finalized_at.take().or_else(|| row.finalized_at.clone());
        }
        lines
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
        for line in &self.lines(row) {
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
        let granted = self.breaches.iter().filter_map(|own| own.makegood?.amount());
        let left =
            self.agreed().and_then(|own| own.minus(Money::sum(granted, own.currency()).ok()?).ok());
        let currency = self.state.currency.clone();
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
                } else if amount.minor() <= 0 || left.is_some_and(|left| amount > left) {
                    return refusal(
                        "a makegood must be above zero, and a buy's makegoods together no more than its budget",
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
