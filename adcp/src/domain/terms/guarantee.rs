//! All that a package is promised, held against a reading of its lifetime delivery.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::breach::time_to_finalize;
use super::{Breach, Counts, Review, Terms, Vendor, decimal, finalized_late, read, review};
use crate::types::json::Node;
use crate::types::{PerformanceStandardMetric, PricingModel, VendorMetricValue, Wire};
use crate::wire::members;

/// The fewest impressions on which a rate or a variance is judged before the flight has ended.
const SAMPLE: f64 = 1000.0;
/// A package is behind when it has served less than this share of an even delivery.
const PACE: f64 = 0.9;
/// Pacing is judged once this much of the flight has run.
const WARM_UP: SignedDuration = SignedDuration::from_hours(48);

/// A package's terms, flight and goal. The seller's monitor and a buyer make the same [review](Self::review) with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Guarantee {
    terms: Terms,
    flight: Range<Timestamp>,
    goal: Option<u64>,
    is_even: bool,
    window: SignedDuration,
}

/// What a package's row says, beside its rates.
#[derive(Default)]
struct Figures {
    impressions: Option<f64>,
    /// The impressions whose viewability could be measured.
    measurable: Option<f64>,
    counts: Option<Counts>,
    is_final: Option<bool>,
    finalized_at: Option<Timestamp>,
}

impl Guarantee {
    /// A package with these terms that runs for `flight`, and has no goal.
    pub fn new(terms: Terms, flight: Range<Timestamp>) -> Guarantee {
        Guarantee { terms, flight, goal: None, is_even: true, window: SignedDuration::ZERO }
    }

    /// Says that this many impressions are guaranteed, evenly over the flight.
    #[must_use]
    pub fn goal(self, impressions: u64) -> Guarantee {
        Guarantee { goal: Some(impressions), ..self }
    }

    /// Says that delivery need not be even, so that the goal is judged only at the flight's end.
    #[must_use]
    pub fn uneven(self) -> Guarantee {
        Guarantee { is_even: false, ..self }
    }

    /// Says that the billed measurement window closes this many days after the flight.
    #[must_use]
    pub fn window_days(self, days: u16) -> Guarantee {
        Guarantee { window: SignedDuration::from_hours(24 * i64::from(days)), ..self }
    }

    /// Checks the standards, the billing variance, late finalization, and the goal.
    ///
    /// `row` is the package's lifetime delivery, from a response or a webhook, and is complete up to `as_of`.
    /// The billing vendor's count is its entry in `vendor_metric_values` for the billed metric.
    pub fn review(&self, row: &impl Wire, as_of: Timestamp) -> Review {
        let figures = read::parsed(row, |row| self.figures(row)).unwrap_or_default();
        let has_ended = as_of >= self.flight.end;
        let mut found = review(&self.terms, row, figures.counts);
        let is_too_few =
            |count: Option<f64>| !has_ended && count.is_some_and(|count| count < SAMPLE);
        let is_early = |breach: &mut Breach| {
            let is_of_views = matches!(breach, Breach::Standard { agreed, .. } if agreed.metric == PerformanceStandardMetric::Viewability);
            is_too_few(figures.impressions) || (is_of_views && is_too_few(figures.measurable))
        };
        for early in found.breaches.extract_if(.., is_early) {
            if let Breach::Standard { agreed, .. } = early {
                found.unmeasured.push(agreed);
            }
        }
        found.breaches.extend(self.lateness(&figures, as_of));
        found.breaches.extend(self.shortfall(&figures, as_of));
        found.offer_remedies(&self.terms);
        found
    }

    fn figures(&self, row: Node<'_>) -> Figures {
        let published = members::text(row, field!(PackageDelivery.finalized_at));
        Figures {
            impressions: row.get(field!(PackageDelivery.impressions)).and_then(Node::as_f64),
            measurable: row.get(field!(PackageDelivery.viewability)).and_then(|own| {
                own.get(field!(DeliveryMetricsViewability.measurable_impressions))?.as_f64()
            }),
            counts: self.counts(row),
            is_final: row.get(field!(PackageDelivery.is_final)).and_then(Node::as_bool),
            finalized_at: published.and_then(|at| at.parse().ok()),
        }
    }

    fn counts(&self, row: Node<'_>) -> Option<Counts> {
        let billing = self.terms.measurement_terms.billing_measurement.as_ref()?;
        let window = members::text(row, field!(PackageDelivery.measurement_window));
        if billing.measurement_window.as_deref().is_some_and(|billed| Some(billed) != window) {
            return None;
        }
        let metric = match members::text(row, field!(PackageDelivery.pricing_model))
            .map(PricingModel::from)
        {
            None | Some(PricingModel::Cpm) => field!(PackageDelivery.impressions),
            Some(PricingModel::Cpc) => field!(PackageDelivery.clicks),
            Some(PricingModel::Cpcv) => field!(PackageDelivery.completed_views),
            Some(PricingModel::Cpv) => field!(PackageDelivery.views),
            Some(_) => return None,
        };
        let theirs = members::items(row, field!(PackageDelivery.vendor_metric_values))
            .filter_map(|value| VendorMetricValue::read(value).ok())
            .find(|own| {
                own.metric_id == metric
                    && Vendor::from(&own.vendor) == Vendor::from(&billing.vendor)
            })?;
        let count = |number| -> Option<Decimal> { decimal(number).ok() };
        Some(Counts { vendor: count(theirs.value)?, other: count(row.get(metric)?.as_f64()?)? })
    }

    /// A seller that never says whether its figures are final is not late with them.
    fn lateness(&self, figures: &Figures, as_of: Timestamp) -> Option<Breach> {
        let allowed = time_to_finalize(&self.terms)?;
        let closed = self.flight.end.checked_add(self.window).ok()?;
        let published = if figures.is_final? { figures.finalized_at? } else { as_of };
        let deadline = closed.checked_add(allowed).ok()?;
        finalized_late(&self.terms, closed, published)
            .then_some(Breach::LateFinalization { deadline })
    }

    fn shortfall(&self, figures: &Figures, as_of: Timestamp) -> Option<Breach> {
        let (goal, delivered) = (self.goal?, figures.impressions?.to_u64()?);
        if as_of >= self.flight.end {
            let is_short = delivered < goal && figures.is_final != Some(false);
            return is_short.then_some(Breach::Underdelivery { goal, delivered });
        }
        let run = as_of.duration_since(self.flight.start);
        let expected = (goal as f64
            * run.div_duration_f64(self.flight.end.duration_since(self.flight.start)))
        .round() as u64;
        let is_behind =
            self.is_even && run >= WARM_UP && (delivered as f64) < expected as f64 * PACE;
        is_behind.then_some(Breach::Pacing { expected, delivered })
    }
}
