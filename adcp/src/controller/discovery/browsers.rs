//! A fixture's `browser_inventory`, which no schema has: the browsers that it lacks, and the platforms of each.

use serde_json::Value;

use super::fixtures;
use crate::controller::json::Object;
use crate::server::Call;
use crate::types::{
    BrowserFamily, ErrorCode, GetProductsRequest, Product, Targeting,
    TargetingOverlaySupportBrowserSupport as BrowserSupport,
};
use crate::{Error, Result};

pub(super) const INVENTORY: &str = "browser_inventory";

/// The browsers that some targeting asks for and does not exclude.
fn wanted(targeting: &Targeting) -> Vec<&BrowserFamily> {
    let excluded = targeting.browser_exclude.as_deref().unwrap_or_default();
    targeting.browser.iter().flatten().filter(|family| !excluded.contains(family)).collect()
}

/// A fixture as a product that does not support those of the request's browsers in which it has no inventory.
pub(super) fn offered(fixture: &Value, request: &GetProductsRequest) -> Result<Product> {
    let mut product = fixtures::product(fixture)?;
    let wanted = request.targeting_overlay.as_deref().map(wanted).unwrap_or_default();
    let absent = fixture[INVENTORY].list("unavailable_families");
    let support = product.overlay_support.as_mut().and_then(|own| own.browser.as_deref_mut());
    if let Some(BrowserSupport::Details(own)) = support {
        own.families
            .retain(|it| !wanted.contains(&it) || absent.iter().all(|own| own != it.as_str()));
    }
    Ok(product)
}

/// Refuses the package at `at` if the browsers of its seeded product run on none of its platforms.
pub(super) async fn check(
    call: Call<'_>,
    product: &str,
    targeting: &Targeting,
    at: &str,
) -> Result<()> {
    let (wanted, Some(platforms)) = (wanted(targeting), &targeting.device_platform) else {
        return Ok(());
    };
    let Some(fixture) = fixtures::products(call).get(product).await? else { return Ok(()) };
    let runs = |browser: &&BrowserFamily| {
        let on = fixture.product[INVENTORY]["platform_compatibility"].list(browser.as_str());
        on.is_empty() || platforms.iter().any(|one| on.iter().any(|own| own == one.as_str()))
    };
    if wanted.is_empty() || wanted.iter().any(runs) {
        return Ok(());
    }
    call.touched_overlay();
    let message = "the product has none of these browsers on these platforms";
    Err(Error::new(ErrorCode::UnsupportedFeature, message)
        .at(format!("{at}/targeting_overlay/browser")))
}
