//! What the storyboards need of accountability terms.

use serde_json::{Value, json};

use super::{Refusal, text};
use crate::server::Call;
use crate::services::terms::monitor;
use crate::types::json::Node;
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

/// Acts as the seller's staff do for a breach. `params` has `media_buy_id`, `breach_id` and `makegood`.
pub(super) async fn grant_makegood(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let given = params.to_value()["makegood"].take();
    let makegood = serde_json::from_value(given.clone())
        .map_err(|fault| Refusal::invalid_params(format!("`params.makegood`: {fault}")))?;
    let scope = call.scope().holder_scope(&[]);
    monitor::grant(
        &call.engine.store,
        (&scope, text(params, "media_buy_id")?, text(params, "breach_id")?),
        makegood,
        &[],
    )
    .await?;
    Ok(json!({ "simulated": { "makegood": given } }))
}
