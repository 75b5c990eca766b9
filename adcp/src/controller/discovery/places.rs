//! A fixture's `ext.adcp_compliance.geo_place_cases`: the inventory and the floor price of single places.

use serde_json::{Value, json};

use super::fixtures;
use crate::controller::json::{Object, typed};
use crate::server::Call;
use crate::types::{ErrorCode, GeoPlaceArea, PricingOption, Product, Targeting, Wire};
use crate::{Error, Result};

fn cases(product: &Product) -> &[Value] {
    product.ext.as_ref().map_or(&[], |ext| ext["adcp_compliance"].list("geo_place_cases"))
}

/// For each place that some targeting includes, the product's case for it.
fn cases_for<'p>(product: &'p Product, targeting: &Targeting) -> Vec<Option<&'p Value>> {
    let case = |area: &GeoPlaceArea, value: &String| {
        let place = area.to_value();
        cases(product).iter().find(|case| {
            case["value"] == *value
                && ["country", "system", "place_type"].iter().all(|key| case[key] == place[key])
        })
    };
    let areas = targeting.geo_places.iter().flatten();
    areas.flat_map(|area| area.values.iter().map(move |value| case(area, value))).collect()
}

fn has_no_inventory(cases: &[Option<&Value>]) -> bool {
    let is_empty = |case: &Value| case["outcome"] == ErrorCode::ProductUnavailable.as_str();
    !cases.is_empty() && cases.iter().all(|case| case.is_some_and(is_empty))
}

/// An auction at a place's floor. It has an id of its own, since the product keeps its usual floor too.
fn priced(option: &PricingOption, case: &Value) -> Option<PricingOption> {
    let mut option = option.to_value();
    if !(option.has("floor_price") && case.has("floor_price")) {
        return None;
    }
    let id = format!("{}-{}", option.word("pricing_option_id"), case.word("value"));
    option.patch(&json!({ "pricing_option_id": id, "floor_price": case["floor_price"] }));
    typed(&option).ok()
}

/// A product as it is offered for some targeting, unless it has no inventory in any of its places.
pub(super) fn offered(mut product: Product, targeting: Option<&Targeting>) -> Option<Product> {
    let cases = targeting.map(|own| cases_for(&product, own)).unwrap_or_default();
    if has_no_inventory(&cases) {
        return None;
    }
    let [Some(case)] = cases[..] else { return Some(product) };
    let case = case.clone();
    for option in &mut product.pricing_options {
        if let Some(local) = priced(option, &case) {
            *option = local;
        }
    }
    if let Some((forecast, mid)) =
        product.forecast.as_mut().zip(case.amount("forecast_impressions_mid"))
    {
        let point = typed(&json!({ "metrics": { "impressions": { "mid": mid } } }));
        forecast.points = point.into_iter().collect();
    }
    Some(product)
}

/// Adds the prices of places that `purchases` name.
pub(super) fn add_prices(product: &mut Product, purchases: &[Value]) {
    let options = &product.pricing_options;
    let all =
        cases(product).iter().flat_map(|case| options.iter().filter_map(|own| priced(own, case)));
    let is_named = |option: &PricingOption| {
        let id = option.pricing_option_id().map_or("", |id| id.as_str());
        purchases.iter().any(|own| own["pricing_option_id"] == id)
    };
    let named: Vec<_> = all.filter(is_named).collect();
    product.pricing_options.extend(named);
}

/// Refuses the package at `at` if its seeded product has no inventory in any of its places.
pub(super) async fn check(
    call: Call<'_>,
    product: &str,
    targeting: &Targeting,
    at: &str,
) -> Result<()> {
    if targeting.geo_places.is_none() {
        return Ok(());
    }
    let seeded = fixtures::seeded(call, &[product]).await?;
    if !seeded.iter().any(|own| has_no_inventory(&cases_for(own, targeting))) {
        return Ok(());
    }
    call.touched_overlay();
    Err(Error::new(ErrorCode::ProductUnavailable, "the product has no inventory in these places")
        .at(format!("{at}{}", pointer!(PackageRequest.targeting_overlay.geo_places))))
}
