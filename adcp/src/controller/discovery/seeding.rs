//! The scenarios `seed_product` and `seed_pricing_option`.

use serde_json::{Value, json};

use super::fixtures::{self, Fixture};
use crate::controller::fixtures::{Seeds, conforms, fixture};
use crate::controller::json::{Object, typed};
use crate::controller::{Refusal, forced_response, text};
use crate::domain::formats;
use crate::server::Call;
use crate::types::Wire;
use crate::types::json::Node;

pub(super) async fn product(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let (id, given) = (text(params, "product_id")?, fixture(params)?);
    let (seeds, products) = (Seeds::of(call, "product"), fixtures::products(call));
    let again = seeds.repeats(id, &given).await?;
    let (product, unpriced) = match products.get(id).await?.filter(|_| again) {
        Some(existing) => (existing.product, existing.unpriced),
        None => {
            let agent = crate::controller::creatives::format_agent(call).await?;
            (completed(id, &given, &agent), !given.has("pricing_options"))
        }
    };
    conforms(&product, "core/product.json")?;
    crate::controller::runs::note(call).await?;
    let (order, is_first) = fixtures::join_newest(call).await?;
    if is_first {
        // A new set is a new test, which must not get a response that was forced for the last.
        forced_response::forget(call).await?;
    }
    products.put(id, &Fixture { product, unpriced, order }).await?;
    seeds.record(id, &given, again).await
}

pub(super) async fn pricing_option(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let (product, id) = (text(params, "product_id")?, text(params, "pricing_option_id")?);
    let given = fixture(params)?;
    let (seeds, products) = (Seeds::of(call, "pricing_option"), fixtures::products(call));
    let orphan = || Refusal::invalid_params("seed the product before its pricing options");
    let mut parent = products.get(product).await?.ok_or_else(orphan)?;
    let name = json!([product, id]).to_string();
    let again = seeds.repeats(&name, &given).await?;

    let mut option = priced(&given);
    option.set("pricing_option_id", id);
    conforms(&option, "core/pricing-option.json")?;
    if std::mem::take(&mut parent.unpriced) {
        parent.product.unset("pricing_options");
    }
    let options = parent.product.list_mut("pricing_options");
    match options.iter_mut().find(|own| own["pricing_option_id"] == id) {
        Some(existing) => *existing = option,
        None => parent.product.append("pricing_options", option),
    }
    products.put(product, &parent).await?;
    seeds.record(&name, &given, again).await
}

fn priced(given: &Value) -> Value {
    let mut option = given.except(&["rate"]);
    option.fill(&json!({ "pricing_option_id": "default", "pricing_model": "cpm", "currency": "USD", "fixed_price": given["rate"] }));
    option
}

/// A whole product from a fixture, which states only what its test needs.
fn completed(id: &str, given: &Value, format_agent: &str) -> Value {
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
        *option = priced(option);
    }
    for channel in product.list_mut("channels").iter_mut().filter(|channel| *channel == "video") {
        *channel = "olv".into();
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
