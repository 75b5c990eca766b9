//! What the storyboards need of accountability terms.

use serde_json::{Value, json};

use super::json::Object;
use super::{Refusal, text};
use crate::server::Call;
use crate::services::terms::monitor;
use crate::terms::has_tracker_slot;
use crate::types::json::Node;
use crate::types::{MeasurementTerms, Product, Shared, Wire};

/// The least variance that is offered for a vendor that a storyboard names. Storyboards expect less to be rejected.
const VARIANCE: f64 = 5.0;

/// Has a fixture with no measurement terms offer those that a purchase of it proposes.
pub(super) fn suit_fixture(fixture: &mut Product, purchases: &[Value]) {
    if fixture.measurement_terms.is_none() {
        fixture.measurement_terms = proposed_terms(fixture, purchases).map(Box::new);
    }
}

/// Has a product of the adapter's offer the measurement terms that a purchase of it proposes, and
/// spares that purchase the standards which no creative without trackers could run under. It says whether it did either.
pub(super) fn suit_own_product(product: &mut Shared<Product>, purchases: &[Value]) -> bool {
    let terms = proposed_terms(product, purchases);
    let is_own = |terms: &MeasurementTerms| {
        let named = |terms: &MeasurementTerms| {
            let billing = terms.billing_measurement.as_ref()?;
            Some((billing.vendor.clone(), billing.measurement_window.clone()))
        };
        product.measurement_terms.as_deref().and_then(named) == named(terms)
    };
    let terms = terms.filter(|terms| !is_own(terms));
    let needs_trackers = product.performance_standards.is_some()
        && purchases_of(product, purchases).next().is_some()
        && purchases_of(product, purchases).all(|own| !own.has("performance_standards"))
        && product.format_options.iter().flatten().all(has_tracker_slot);
    let is_changed = terms.is_some() || needs_trackers;
    if let Some(terms) = terms {
        product.measurement_terms = Some(Box::new(terms));
    }
    if needs_trackers {
        product.performance_standards = None;
    }
    is_changed
}

fn purchases_of<'a>(product: &'a Product, all: &'a [Value]) -> impl Iterator<Item = &'a Value> {
    all.iter().filter(|own| own["product_id"] == product.product_id.as_str())
}

/// The billing vendor, window and remedies of a purchase. A storyboard cannot know which of those a seller takes.
fn proposed_terms(product: &Product, purchases: &[Value]) -> Option<MeasurementTerms> {
    let mut terms = purchases_of(product, purchases)
        .find_map(|own| MeasurementTerms::from_value(&own["measurement_terms"]).ok())?;
    let variance = &mut terms.billing_measurement.as_mut()?.max_variance_percent;
    *variance = variance.map(|own| own.max(VARIANCE));
    Some(terms)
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
