//! Accountability terms: performance standards, measurement terms and the cancellation policy.
//!
//! Everything here is a pure function, for buyers and sellers alike. A seller states a [`Policy`]
//! and the server applies it.

mod breach;
mod cancellation;
mod changes;
mod charge;
pub(crate) mod extension;
mod guarantee;
pub(crate) mod makegood;
mod negotiate;
mod policy;
mod read;
mod standard;
pub(crate) mod statement;
mod trackers;

pub use breach::{Breach, Counts, Review, finalized_late, review};
pub(crate) use cancellation::check_fixed_fee;
pub use cancellation::{
    Charge, Commitment, Fee, cancellation_fee, days, fixed_fee, full_commitment, no_fee,
    percent_remaining,
};
pub use changes::{Change, adjustments};
pub(crate) use charge::Ending;
pub use charge::{CancellationCharge, PackageCharge};
pub(crate) use extension::EXTENSION;
pub use guarantee::Guarantee;
pub use makegood::{Makegood, RaisedBreach};
pub use policy::Policy;
pub use read::decimal;
pub use rust_decimal::Decimal;
pub use standard::{Vendor, meets, satisfies};
pub use statement::{Statement, StatementLine};
pub use trackers::{has_tracker_slot, missing_trackers};

use serde_json::{Map, Value};

use crate::Result;
use crate::types::json::Node;
use crate::types::{CancellationPolicy, MeasurementTerms, PerformanceStandard, Product, Wire};
use crate::wire::members;

/// The terms that a product declares, a buyer proposes or a package confirms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// The rates that delivery must keep to.
    pub performance_standards: Vec<PerformanceStandard>,
    /// Whose count is billed, and the remedies for a breach.
    pub measurement_terms: MeasurementTerms,
    /// The notice for a cancellation, and the fee without it. It is never negotiated.
    pub cancellation_policy: Option<CancellationPolicy>,
    /// The measurement windows that a product reports on.
    windows: Vec<String>,
}

impl Terms {
    /// The terms of a product, a requested or confirmed package, or a purchase, of any release.
    pub fn of(carrier: &impl Wire) -> Result<Terms> {
        read::parsed(carrier, Terms::read)?
    }

    pub(crate) fn read(carrier: Node<'_>) -> Result<Terms> {
        let windows = carrier
            .get(field!(Product.reporting_capabilities))
            .into_iter()
            .flat_map(|own| members::items(own, field!(ReportingCapabilities.measurement_windows)))
            .filter_map(|window| members::text(window, field!(MeasurementWindow.window_id)));
        Ok(Terms {
            performance_standards: read::list(carrier, field!(Product.performance_standards))?,
            measurement_terms: read::field(carrier, field!(Product.measurement_terms))?
                .unwrap_or_default(),
            cancellation_policy: read::field(carrier, field!(Product.cancellation_policy))?,
            windows: windows.map(str::to_owned).collect(),
        })
    }

    /// The terms that a product declares.
    pub(crate) fn of_product(product: &Product) -> Terms {
        let windows = product.reporting_capabilities.measurement_windows.iter().flatten();
        Terms {
            cancellation_policy: product.cancellation_policy.as_deref().cloned(),
            windows: windows.map(|window| window.window_id.clone()).collect(),
            ..Terms::negotiable(
                product.performance_standards.as_deref(),
                product.measurement_terms.as_deref(),
            )
        }
    }

    /// The two terms that a package has fields for.
    pub(crate) fn negotiable(
        standards: Option<&[PerformanceStandard]>,
        measurement: Option<&MeasurementTerms>,
    ) -> Terms {
        Terms {
            performance_standards: standards.unwrap_or_default().to_vec(),
            measurement_terms: measurement.cloned().unwrap_or_default(),
            ..Terms::default()
        }
    }

    /// Writes the negotiable terms into the fields of a product or a package, and gives the other.
    pub(crate) fn write(
        self,
        standards: &mut Option<Vec<PerformanceStandard>>,
        measurement: &mut Option<Box<MeasurementTerms>>,
    ) -> Option<CancellationPolicy> {
        *standards = Some(self.performance_standards).filter(|own| !own.is_empty());
        let is_stated = self.measurement_terms != MeasurementTerms::new();
        *measurement = is_stated.then(|| Box::new(self.measurement_terms));
        self.cancellation_policy
    }

    /// These terms, with `product`'s in place of each that is left out.
    ///
    /// The list of standards, the billing measurement and the makegood policy are each one term.
    #[must_use]
    pub fn inheriting(mut self, product: &Terms) -> Terms {
        if self.performance_standards.is_empty() {
            self.performance_standards.clone_from(&product.performance_standards);
        }
        let (own, default) = (&mut self.measurement_terms, &product.measurement_terms);
        own.billing_measurement =
            own.billing_measurement.take().or_else(|| default.billing_measurement.clone());
        own.makegood_policy =
            own.makegood_policy.take().or_else(|| default.makegood_policy.clone());
        self.cancellation_policy =
            self.cancellation_policy.or_else(|| product.cancellation_policy.clone());
        self
    }

    /// The terms as the fields of a product or a package. A term that is not stated has none.
    pub fn members(&self) -> Map<String, Value> {
        let mut members = Map::new();
        if !self.performance_standards.is_empty() {
            let standards = self.performance_standards.iter().map(Wire::to_value).collect();
            members.insert(field!(Product.performance_standards).into(), standards);
        }
        if self.measurement_terms != MeasurementTerms::new() {
            members.insert(
                field!(Product.measurement_terms).into(),
                self.measurement_terms.to_value(),
            );
        }
        if let Some(policy) = &self.cancellation_policy {
            members.insert(field!(Product.cancellation_policy).into(), policy.to_value());
        }
        members
    }
}
