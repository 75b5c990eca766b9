//! Which terms a package's delivery missed, and the makegoods for that.

use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};

use super::standard::{Measure, Vendor, satisfies};
use super::{Terms, decimal, read};
use crate::types::json::Node;
use crate::types::{
    BrandRef, DeliveryMetricsViewability, MakegoodRemedy, PerformanceStandard,
    PerformanceStandardMetric as Metric, VendorMetricValue, ViewabilityStandard, Wire,
};
use crate::wire::members;

/// The two counts of the billed metric, for one period and measurement window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    /// The billing vendor's.
    pub vendor: Decimal,
    /// The other party's.
    pub other: Decimal,
}

/// A term that was missed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Breach {
    /// A rate was under its floor or over its ceiling.
    Standard {
        /// What was agreed.
        agreed: PerformanceStandard,
        /// What was measured.
        rate: f64,
    },
    /// The two counts differ by too much.
    Variance {
        /// The agreed `max_variance_percent`.
        allowed: f64,
        /// The difference, as a percentage of the larger count.
        percent: f64,
    },
    /// The figures were not final by the agreed deadline.
    LateFinalization {
        /// When they were due.
        deadline: Timestamp,
    },
    /// A package in flight is well behind an even delivery of its guaranteed goal.
    Pacing {
        /// The impressions that even delivery would have served by now.
        expected: u64,
        /// Those that were served.
        delivered: u64,
    },
    /// The flight ended short of its guaranteed goal.
    Underdelivery {
        /// The impressions that were guaranteed.
        goal: u64,
        /// Those that were served.
        delivered: u64,
    },
}

impl Breach {
    /// By how much the term was missed: in its rate, in points of variance, or in impressions. Lateness has none.
    pub fn shortfall(&self) -> Option<f64> {
        let between =
            |one, other| (decimal(one).ok()? - decimal(other).ok()?).abs().to_string().parse().ok();
        match self {
            Breach::Standard { agreed, rate } => between(agreed.threshold, *rate),
            Breach::Variance { allowed, percent } => between(*allowed, *percent),
            Breach::LateFinalization { .. } => None,
            Breach::Pacing { expected: due, delivered }
            | Breach::Underdelivery { goal: due, delivered } => {
                Some(due.saturating_sub(*delivered) as f64)
            }
        }
    }

    /// Tells the term from the package's others, whatever was measured.
    pub(crate) fn term(&self) -> String {
        match self {
            Breach::Standard { agreed, .. } => {
                let Measure { metric, vendor, basis } = Measure::of(agreed);
                [Some(metric), basis, Some(&vendor.to_string())]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(":")
            }
            Breach::Variance { .. } => "variance".into(),
            Breach::LateFinalization { .. } => "finalization".into(),
            Breach::Pacing { .. } => "pacing".into(),
            Breach::Underdelivery { .. } => "goal".into(),
        }
    }
}

/// How delivery compares with the agreed terms.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Review {
    /// The terms that were missed.
    pub breaches: Vec<Breach>,
    /// The standards for which the report has no rate. These were neither met nor missed.
    pub unmeasured: Vec<PerformanceStandard>,
    /// The makegoods that the terms allow, the preferred one first. There are none without a breach.
    pub remedies: Vec<MakegoodRemedy>,
}

impl Review {
    /// Sets the remedies to those that the `agreed` terms allow for the breaches.
    pub(super) fn offer_remedies(&mut self, agreed: &Terms) {
        let policy = agreed.measurement_terms.makegood_policy.as_ref();
        let policy = policy.filter(|_| !self.breaches.is_empty());
        self.remedies = policy.map(|own| own.available_remedies.clone()).unwrap_or_default();
    }
}

/// Compares a package's row of a delivery report with its agreed terms, and with `counts` checks
/// the billing variance too.
///
/// A rate is the agreed vendor's entry in `vendor_metric_values` whose id is the metric. Failing
/// that, it is the row's `viewability` if that names the vendor, or its completion rate if its
/// `measurement_source` is the vendor's domain. A rate of another vendor, of no vendor, or under
/// another viewability standard is never used.
pub fn review(agreed: &Terms, delivery: &impl Wire, counts: Option<Counts>) -> Review {
    let rates = read::parsed(delivery, Rates::read).unwrap_or_default();
    let mut review = Review::default();
    for standard in &agreed.performance_standards {
        match rates.of(standard) {
            Some(rate) if satisfies(rate, standard) => {}
            Some(rate) => review.breaches.push(Breach::Standard { agreed: standard.clone(), rate }),
            None => review.unmeasured.push(standard.clone()),
        }
    }
    let terms = &agreed.measurement_terms;
    let allowed = terms.billing_measurement.as_ref().and_then(|own| own.max_variance_percent);
    review.breaches.extend(allowed.zip(counts).and_then(|(allowed, both)| variance(allowed, both)));
    review.offer_remedies(agreed);
    review
}

/// Whether final numbers published at `published` miss the agreed deadline, which is a breach too.
///
/// `closed` is the close of the measurement window, or with none, the end of the reporting period.
pub fn finalized_late(agreed: &Terms, closed: Timestamp, published: Timestamp) -> bool {
    time_to_finalize(agreed).is_some_and(|allowed| published.duration_since(closed) > allowed)
}

/// How long after the close the final numbers are due, if that was agreed.
pub(super) fn time_to_finalize(agreed: &Terms) -> Option<SignedDuration> {
    let billing = agreed.measurement_terms.billing_measurement.as_ref()?;
    Some(SignedDuration::from_secs(billing.finalization_deadline_hours?.saturating_mul(3600)))
}

fn variance(allowed: f64, counts: Counts) -> Option<Breach> {
    let [vendor, other] = [counts.vendor, counts.other].map(|count| count.max(Decimal::ZERO));
    let share = (vendor - other).abs().checked_div(vendor.max(other))?;
    let percent = share * Decimal::ONE_HUNDRED;
    (percent > decimal(allowed).ok()?)
        .then(|| Breach::Variance { allowed, percent: percent.to_f64().unwrap_or(100.0) })
}

/// The rates in a row of a delivery report. One that cannot be read is no measurement.
#[derive(Default)]
struct Rates {
    attested: Vec<VendorMetricValue>,
    viewability: Option<DeliveryMetricsViewability>,
    completion: Option<f64>,
    source: Option<Vendor>,
}

impl Rates {
    fn read(row: Node<'_>) -> Rates {
        let number = |name| row.get(name).and_then(Node::as_f64);
        let attested = members::items(row, field!(PackageDelivery.vendor_metric_values));
        Rates {
            attested: attested.filter_map(|value| Wire::read(value).ok()).collect(),
            viewability: read::field(row, field!(PackageDelivery.viewability)).unwrap_or_default(),
            source: members::text(row, field!(PackageDelivery.measurement_source))
                .map(Vendor::from),
            completion: rate(
                number(field!(PackageDelivery.completion_rate)),
                number(field!(PackageDelivery.completed_views)),
                number(field!(PackageDelivery.impressions)),
            ),
        }
    }

    fn of(&self, standard: &PerformanceStandard) -> Option<f64> {
        let measure = Measure::of(standard);
        let by_vendor = |vendor: &BrandRef| Vendor::from(vendor) == measure.vendor;
        let on_basis = |basis: Option<&ViewabilityStandard>| {
            basis.is_none_or(|basis| Some(basis.as_str()) == measure.basis)
        };
        let attested = self.attested.iter().find(|value| {
            let basis = value.qualifier.as_ref().and_then(|own| own.viewability_standard.as_ref());
            value.metric_id == measure.metric
                && by_vendor(&value.vendor)
                && (measure.basis.is_none() || on_basis(basis))
        });
        let found = match (attested, &standard.metric) {
            (Some(value), _) if value.unit.as_deref() == Some("percent") => {
                // In decimal, so that 57 percent is 0.57 and not a little less.
                let share = decimal(value.value).ok()? / Decimal::ONE_HUNDRED;
                share.to_string().parse().ok()
            }
            (Some(value), _) => Some(value.value),
            (None, Metric::Viewability) => {
                let seen = self.viewability.as_ref()?;
                rate(seen.viewable_rate, seen.viewable_impressions, seen.measurable_impressions)
                    .filter(|_| seen.vendor.as_deref().is_some_and(by_vendor))
                    .filter(|_| on_basis(seen.standard.as_ref()))
            }
            (None, Metric::CompletionRate) => {
                self.completion.filter(|_| self.source.as_ref() == Some(&measure.vendor))
            }
            _ => None,
        };
        found.filter(|rate| (0.0..=1.0).contains(rate))
    }
}

/// The stated rate, or else `part` over `whole`. Nothing has a rate if the whole is zero.
fn rate(stated: Option<f64>, part: Option<f64>, whole: Option<f64>) -> Option<f64> {
    stated.or_else(|| Some(part? / whole?)).filter(|_| whole != Some(0.0))
}
