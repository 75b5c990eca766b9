//! Accountability terms: performance standards, measurement terms and the cancellation policy.
//!
//! Everything here is a pure function, for buyers and sellers alike. A seller states a [`Policy`]
//! and the server applies it.

mod breach;
mod cancellation;
mod changes;
mod money;
mod negotiate;
mod policy;
mod standard;
mod trackers;

pub use breach::{Breach, Counts, Review, finalized_late, review};
pub use cancellation::{
    Charge, Commitment, cancellation_fee, days, fixed_fee, full_commitment, no_fee,
    percent_remaining,
};
pub use changes::{Change, adjustments};
pub use money::{decimal, minor_units};
pub use policy::Policy;
pub use rust_decimal::Decimal;
pub use standard::{Vendor, meets, satisfies};
pub use trackers::{has_tracker_slot, missing_trackers};

use serde_json::{Map, Value};

use crate::types::{CancellationPolicy, MeasurementTerms, PerformanceStandard, Wire};
use crate::{Error, Result};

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
        Terms::read(&carrier.to_value())
    }

    pub(crate) fn read(carrier: &Value) -> Result<Terms> {
        fn typed<T: Wire>(value: &Value, at: impl FnOnce() -> String) -> Result<T> {
            T::from_value(value)
                .map_err(|fault| Error::invalid(at() + fault.pointer(), fault.message()))
        }
        fn member<T: Wire>(carrier: &Value, name: &str) -> Result<Option<T>> {
            let value = carrier.get(name).filter(|value| !value.is_null());
            value.map(|value| typed(value, || format!("/{name}"))).transpose()
        }
        let standards = items(&carrier["performance_standards"]).iter().enumerate();
        let windows = items(&carrier["reporting_capabilities"]["measurement_windows"]).iter();
        Ok(Terms {
            performance_standards: standards
                .map(|(index, one)| typed(one, || format!("/performance_standards/{index}")))
                .collect::<Result<_>>()?,
            measurement_terms: member(carrier, "measurement_terms")?.unwrap_or_default(),
            cancellation_policy: member(carrier, "cancellation_policy")?,
            windows: windows.filter_map(|one| Some(one["window_id"].as_str()?.into())).collect(),
        })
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

    /// The terms as members of a product or a package. A term that is not stated has none.
    pub fn members(&self) -> Map<String, Value> {
        let mut members = Map::new();
        if !self.performance_standards.is_empty() {
            let standards = self.performance_standards.iter().map(Wire::to_value).collect();
            members.insert("performance_standards".into(), standards);
        }
        if self.measurement_terms != MeasurementTerms::new() {
            members.insert("measurement_terms".into(), self.measurement_terms.to_value());
        }
        if let Some(policy) = &self.cancellation_policy {
            members.insert("cancellation_policy".into(), policy.to_value());
        }
        members
    }
}

/// The items of an array, and none of anything else.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
