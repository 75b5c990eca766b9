//! Answers the SDK's own lookups with seeded products too, on the terms that storyboards buy them on.

use std::sync::Arc;

use serde_json::Value;

use super::{fixtures, places};
use crate::Result;
use crate::controller::json::{Object, typed};
use crate::controller::terms;
use crate::domain::offer::Rates;
use crate::platform::wanted::Lookup;
use crate::server::{Call, Flow};
use crate::services::discovery::{catalog, stored_products};
use crate::types::tools::GetProducts;
use crate::types::{DeliveryType, GetProductsRequest, GetProductsResponse, Product, Shared, Wire};

/// The id that a storyboard gives a fixture's first price.
const FIRST_PRICE: &str = "default";

/// It returns no more than is wanted, so the SDK keeps no index, and a new fixture counts at once.
pub(super) async fn handler(
    request: GetProductsRequest,
    lookup: Arc<Lookup>,
    call: Call<'_>,
) -> Result<Flow<GetProducts>> {
    let is_first = request.pagination.is_none();
    let ids: Vec<&str> = lookup.ids.iter().map(|id| id.as_str()).collect();
    let seeded = if is_first { fixtures::seeded(call, &ids).await? } else { Vec::new() };
    let may_refuse = !seeded.is_empty() && !catalog::is_complete(&call.engine.registry);
    let mut response = match call.bare_adapter::<GetProducts>(request).await {
        Ok(Flow::Done(response)) => response,
        Ok(Flow::Waiting(_)) if may_refuse => GetProductsResponse::new(),
        Err(error) if may_refuse && catalog::is_refusal(&error) => GetProductsResponse::new(),
        other => return other,
    };

    let mut products = response.products.take().unwrap_or_default();
    if !products.is_empty() {
        lookup.heed();
    } else if may_refuse && !lookup.was_heeded() {
        // The adapter answers only briefs, and what it has listed is on sale beside the fixtures.
        products.extend(
            stored_products::listed(call, &lookup.ids).await?.into_values().map(|own| own.product),
        );
    }
    products.retain(|own| {
        ids.contains(&own.product_id.as_str())
            && seeded.iter().all(|it| it.product_id != own.product_id)
    });

    // A compact purchase compares its product with the one that was listed, so it gets no waiver.
    let mut purchases = items(call, &["packages", "new_packages"]);
    let is_scripted = call.scope().runs_storyboards && fixtures::has_any(call).await?;
    for product in &mut products {
        waive_minimum(product, &purchases, call)?;
        if is_scripted && terms::suit_own_product(product, &purchases) {
            call.touched_overlay();
        }
    }
    purchases.extend(items(call, &["purchases"]));
    for mut product in seeded {
        name_first_price(&mut product, &purchases)?;
        places::add_prices(&mut product, &purchases);
        terms::suit_fixture(&mut product, &purchases);
        products.push(product.into());
        call.touched_overlay();
    }
    response.products = Some(products);
    Ok(Flow::Done(response))
}

/// The items of these lists of the buyer's request.
fn items(call: Call<'_>, lists: &[&str]) -> Vec<Value> {
    lists
        .iter()
        .filter_map(|name| call.input.get(name))
        .flat_map(|list| list.items())
        .map(|own| own.to_value())
        .collect()
}

/// Storyboards book less than a guaranteed product's minimum.
fn waive_minimum(product: &mut Shared<Product>, purchases: &[Value], call: Call<'_>) -> Result<()> {
    let is_missed = |least: f64| purchases.iter().any(|own| own.amount("budget") < Some(least));
    let mut minimums =
        product.pricing_options.iter().filter_map(|own| Rates::of(own).min_spend_per_package);
    if product.delivery_type == DeliveryType::Guaranteed && minimums.any(is_missed) {
        for option in &mut product.pricing_options {
            *option = typed(&option.to_value().except(&["min_spend_per_package"]))?;
        }
        call.touched_overlay();
    }
    Ok(())
}

fn name_first_price(product: &mut Product, purchases: &[Value]) -> Result<()> {
    let options = &mut product.pricing_options;
    if purchases.iter().any(|own| own["pricing_option_id"] == FIRST_PRICE)
        && options.iter().all(|own| own.pricing_option_id().is_none_or(|id| id != FIRST_PRICE))
        && let Some(mut first) = options.first().map(Wire::to_value)
    {
        first.set("pricing_option_id", FIRST_PRICE);
        options.push(typed(&first)?);
    }
    Ok(())
}
