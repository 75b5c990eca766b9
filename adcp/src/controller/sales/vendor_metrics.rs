//! The vendor metrics of `simulate_delivery`: each package's values, and those that cannot be measured yet.

use serde_json::{Value, json};

use super::simulation;
use crate::Result;
use crate::controller::Refusal;
use crate::controller::json::Object;
use crate::domain::buy::BuyRecord;
use crate::server::Call;
use crate::types::{GetMediaBuyDeliveryResponse, MissingMetric, Wire};

pub(super) const VALUES: &str = "vendor_metric_values_by_package";
const DEFERRED: &str = "not_yet_measurable_vendor_metrics_by_package";
const DEFERRED_IN_ALL: &str = "not_yet_measurable_vendor_metrics";

/// The values and the deferrals in a scenario's `params`, each under the id of its package.
pub(super) fn by_package(params: &Value, buy: &BuyRecord) -> Result<Value, Refusal> {
    let mut named = json!({ VALUES: {}, DEFERRED: {} });
    for own in &buy.packages {
        named[DEFERRED].set(&own.package.package_id, params[DEFERRED_IN_ALL].clone());
    }
    for member in [VALUES, DEFERRED] {
        for (key, metrics) in params[member].entries() {
            if buy.packages.iter().all(|own| own.package.package_id != *key) {
                let why = format!("`params.{member}` names a package that the buy lacks");
                return Err(Refusal::invalid_params(why));
            }
            named[member].set(key, metrics.clone());
        }
    }
    Ok(named)
}

/// Adds them to the `latest` simulation. A deferral lasts until another measurement `window` is simulated.
pub(super) fn keep(latest: &mut Value, named: &Value, window: &Value) {
    if !window.is_null() && latest["measurement_window"] != *window {
        latest.unset(DEFERRED);
    }
    for (member, by_package) in named.entries() {
        latest[member].patch(by_package);
    }
}

/// A metric that cannot be measured yet is not missing.
pub(super) async fn excuse_deferred(
    mut report: GetMediaBuyDeliveryResponse,
    call: Call<'_>,
) -> Result<GetMediaBuyDeliveryResponse> {
    let rows = &mut report.media_buy_deliveries;
    let all = simulation::table(call).get_many(rows.iter().map(|row| &row.media_buy_id)).await?;
    for (row, simulated) in rows.iter_mut().zip(all) {
        let Some(simulated) = simulated else { continue };
        for line in &mut row.by_package {
            let deferred = simulated.latest[DEFERRED].list(&line.package_id);
            if let Some(missing) = &mut line.missing_metrics {
                missing.retain(|metric| !deferred.iter().any(|own| is_same(own, metric)));
            }
        }
    }
    Ok(report)
}

fn is_same(deferred: &Value, missing: &MissingMetric) -> bool {
    let identity = |metric: &Value| {
        (metric["vendor"].only(&["domain", "brand_id"]), metric.only(&["metric_id", "qualifier"]))
    };
    identity(deferred) == identity(&missing.to_value())
}
