//! The scenarios `seed_product` and `seed_pricing_option`.

use serde_json::{Value, json};

use super::defaults::{completed, priced};
use super::fixtures::{self, Fixture};
use super::invalid;
use crate::controller::fixtures::{Seeds, conforms, fixture};
use crate::controller::json::Object;
use crate::controller::{Refusal, forced_response, text};
use crate::server::Call;
use crate::types::json::Node;

pub(super) async fn product(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let (id, given) = (text(params, "product_id")?, fixture(params)?);
    let (seeds, products) = (Seeds::of(call, "product"), fixtures::products(call));
    let existing = products.get(id).await?;
    // Two storyboards may give one id to different products, so only one set must agree with itself.
    let is_open = match &existing {
        Some(existing) => fixtures::is_in_open_set(call, existing).await?,
        None => false,
    };
    let again = seeds.repeats_or_replaces(id, &given, is_open).await?;
    let mut seeded = match existing.filter(|_| again) {
        Some(existing) => existing,
        None => {
            let agent = crate::controller::creatives::format_agent(call).await?;
            let product = completed(id, &given, &agent, &call.engine.registry);
            Fixture { product, unpriced: !given.has("pricing_options"), ..Fixture::default() }
        }
    };
    if let Err(refusal) = conforms(&seeded.product, "core/product.json") {
        if !invalid::may_be_seeded(&seeded.product, &call.engine.registry) {
            return Err(refusal);
        }
        seeded.is_invalid = true;
    }
    if !is_open {
        seeded.prices_of_set.clear();
    }
    crate::controller::runs::note(call).await?;
    let (order, is_first) = fixtures::join_newest(call).await?;
    if is_first {
        // A new set is a new test, which must not get a response that was forced for the last.
        forced_response::forget(call).await?;
    }
    seeded.order = order;
    products.put(id, &seeded).await?;
    let mut answer = seeds.record(id, &given, again).await?;
    if seeded.is_invalid {
        answer.set("message", invalid::WARNING);
    }
    Ok(answer)
}

pub(super) async fn pricing_option(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let (product, id) = (text(params, "product_id")?, text(params, "pricing_option_id")?);
    let given = fixture(params)?;
    let (seeds, products) = (Seeds::of(call, "pricing_option"), fixtures::products(call));
    let orphan = || Refusal::invalid_params("seed the product before its pricing options");
    let mut parent = products.get(product).await?.ok_or_else(orphan)?;
    let name = json!([product, id]).to_string();
    let is_of_set = parent.prices_of_set.iter().any(|own| own == id);
    let is_fixed = is_of_set && fixtures::is_in_open_set(call, &parent).await?;
    let again = seeds.repeats_or_replaces(&name, &given, is_fixed).await?;
    parent.prices_of_set.extend((!is_of_set).then(|| id.to_owned()));

    let mut option = priced(&given, &parent.product);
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
