//! `seed_measurement_catalog`.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::json::Object;
use super::{Controller, Refusal};
use crate::server::Registry;
use crate::types::json::Node;

pub(super) fn install(registry: &Registry, controller: &mut Controller) {
    let claim = pointer!(GetAdcpCapabilitiesResponse.media_buy.vendor_metric_optimization);
    if registry.capability(claim).is_some_and(Value::is_object) {
        controller.scenario("seed_measurement_catalog", |params, _| {
            Box::pin(async move { seed(params) })
        });
    }
}

/// The SDK reads no vendor's catalog for a live account, so a seeded one is checked and has no effect.
fn seed(params: Node<'_>) -> Result<Value, Refusal> {
    let (given, mut seen) = (params.to_value(), HashSet::new());
    if !given.list("metrics").iter().all(|metric| seen.insert(metric.word("metric_id"))) {
        return Err(Refusal::invalid_params("`params.metrics` has a metric_id twice"));
    }
    Ok(
        json!({ "message": "The catalog is accepted. The SDK checks no goal against a vendor's catalog." }),
    )
}
