//! What the storyboards need of accountability terms.

use serde_json::Value;

use crate::types::{BillingMeasurement, MeasurementTerms, Product, Wire};

/// Has a fixture with no measurement terms offer the billing vendor that a purchase of it proposes.
///
/// A storyboard cannot know which vendors a seller takes. Its other terms are negotiated as usual.
pub(super) fn offer_billing_vendor(fixture: &mut Product, purchases: &[Value]) {
    let id = fixture.product_id.as_str();
    let proposed = purchases.iter().filter(|own| own["product_id"] == id).find_map(|own| {
        BillingMeasurement::from_value(&own["measurement_terms"]["billing_measurement"]).ok()
    });
    if let Some(proposed) = proposed {
        let terms =
            MeasurementTerms::new().billing_measurement(BillingMeasurement::new(proposed.vendor));
        fixture.measurement_terms.get_or_insert(Box::new(terms));
    }
}
