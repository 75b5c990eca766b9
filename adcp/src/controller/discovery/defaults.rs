//! Makes a whole product or pricing option from a fixture, which states only what its test needs.

use serde_json::{Value, json};

use crate::controller::json::{Object, typed};
use crate::domain::formats;
use crate::server::Registry;
use crate::types::Wire;

/// The channels that storyboards name and the schema lacks, each with the nearest that it has.
const CHANNELS: [(&str, &str); 3] =
    [("video", "olv"), ("audio", "streaming_audio"), ("native", "display")];

/// The thresholds of a completed view that a seeded product can optimize for, in seconds.
const VIEW_DURATIONS: [u32; 4] = [2, 6, 15, 30];

/// A pricing option of `product`. A guaranteed product has no auction, so a floor is its fixed price.
pub(super) fn priced(given: &Value, product: &Value) -> Value {
    let mut option = given.except(&["rate"]);
    if product["delivery_type"] == "guaranteed"
        && !(given.has("fixed_price") || given.has("rate"))
        && let Some(floor) = option.unset("floor_price")
    {
        option.set("fixed_price", floor);
    }
    option.fill(&json!({ "pricing_option_id": "default", "pricing_model": "cpm", "currency": "USD", "fixed_price": given["rate"] }));
    option
}

pub(super) fn completed(id: &str, given: &Value, format_agent: &str, registry: &Registry) -> Value {
    let mut product = json!({ "product_id": id });
    product.fill(given);
    let formatless = !given.has("format_ids") && !given.has("format_options");
    product.fill(&json!({
        "name": id,
        "description": "A product that was seeded for a test.",
        "publisher_properties": [{ "publisher_domain": "publisher.example" }],
        "delivery_type": "non_guaranteed",
        "format_ids": formatless.then(|| json!([{ "id": "display_300x250" }])),
        "pricing_options": [{ "fixed_price": 10 }],
        "reporting_capabilities": {},
        "metric_optimization": metric_optimization(registry),
        "forecast": { "method": "estimate", "currency": "USD", "points": [{ "metrics": { "impressions": { "mid": 1_000_000 } } }] },
    }));
    product["reporting_capabilities"].fill(&json!({
        "available_reporting_frequencies": ["daily"],
        "expected_delay_minutes": 0,
        "timezone": "UTC",
        "supports_webhooks": true,
        "available_metrics": ["impressions", "spend", "clicks", "completed_views"],
        "date_range_support": "date_range",
    }));
    for property in product.list_mut("publisher_properties") {
        property.fill(&json!({ "selection_type": "all" }));
    }
    for option in product.list_mut("pricing_options") {
        *option = priced(option, given);
    }
    if product["channels"].is_array() {
        product.set("channels", channels(product.list("channels")));
    }
    for option in product.list_mut("format_options") {
        if option["format_kind"] == "native" {
            option.set("format_kind", "native_in_feed");
        }
        option.fill(&json!({ "params": {} }));
    }
    for format in product.list_mut("format_ids") {
        format.fill(&json!({ "agent_url": format_agent }));
    }
    let option = |format: &Value| {
        let mut option = formats::standard(&typed(format).ok()?)?.to_value();
        option.patch(&json!({ "format_option_id": format["id"], "v1_format_ref": [format] }));
        Some(option)
    };
    let options: Option<Vec<Value>> = product.list("format_ids").iter().map(option).collect();
    product.fill(&json!({ "format_options": options }));
    product
}

/// The product's channels by the schema's names, each once.
fn channels(given: &[Value]) -> Vec<Value> {
    let mut channels = Vec::new();
    for channel in given {
        let known = CHANNELS.iter().find(|(name, _)| channel == name);
        let channel = known.map_or_else(|| channel.clone(), |(_, nearest)| (*nearest).into());
        if !channels.contains(&channel) {
            channels.push(channel);
        }
    }
    channels
}

/// A product's `metric_optimization` for all the metrics that the agent declares, if it declares any.
fn metric_optimization(registry: &Registry) -> Option<Value> {
    let claim = pointer!(GetAdcpCapabilitiesResponse.media_buy.supported_optimization_metrics);
    let metrics = registry.capability(claim)?.as_array()?;
    let has = |metric: &str| metrics.iter().any(|own| own == metric);
    let mut able = json!({});
    able.patch(&json!({
        "supported_metrics": metrics,
        "supported_targets": ["cost_per", "threshold_rate"],
        "supported_view_durations": has("completed_views").then_some(VIEW_DURATIONS),
        "supported_reach_units": has("reach").then_some(["individuals", "households", "devices"]),
        "supported_viewability_standards": has("viewable_rate").then_some(["mrc", "groupm"]),
    }));
    Some(able)
}
