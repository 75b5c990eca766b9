//! Adds the seeded products to a list that the adapter gives.

use std::collections::HashSet;

use serde_json::Value;

use super::coverage::Coverage;
use super::{browsers, fixtures, places};
use crate::Result;
use crate::controller::forced_response;
use crate::controller::json::Object;
use crate::domain::targeting;
use crate::server::{Call, Flow};
use crate::services::discovery;
use crate::types::tools::{ComplyTestController, CreateMediaBuy, GetProducts, SyncCreatives};
use crate::types::{
    BuyingMode, CacheScope, GetProductsRequest, GetProductsResponse, Product, Shared, Tool,
};

pub(super) async fn handler(
    mut request: GetProductsRequest,
    call: Call<'_>,
) -> Result<Flow<GetProducts>> {
    // A scenario reads the adapter's formats between two seeds, which must not close their set.
    if call.tool.index == ComplyTestController::INFO.index {
        return call.bare_adapter::<GetProducts>(request).await;
    }
    let mut coverage = Coverage::take(&mut request, call).await?;
    let flow = call.bare_adapter::<GetProducts>(request.clone()).await?;
    if call.tool.index == GetProducts::INFO.index
        && request.buying_mode != BuyingMode::Wholesale
        && let Some(forced) = forced_response::forced(call).await?
    {
        return Ok(forced);
    }
    let Flow::Done(mut response) = flow else { return Ok(flow) };

    if let Some(warning) = coverage.warning.take() {
        response.errors.get_or_insert_default().push(warning);
    }
    if coverage.is_of_fixtures {
        (response.products, response.pagination) = (Some(Vec::new()), None);
    }
    add_seeded(&request, &coverage, &mut response, call).await?;
    Ok(Flow::Done(response))
}

async fn add_seeded(
    request: &GetProductsRequest,
    coverage: &Coverage,
    response: &mut GetProductsResponse,
    call: Call<'_>,
) -> Result<()> {
    let Some(own) = &mut response.products else { return Ok(()) };
    let shelves = fixtures::shelves(call).await?;
    let all = shelves.leading.iter().chain(&shelves.earlier).chain(&shelves.retired);
    let replaced: HashSet<&str> = all.map(|fixture| fixture.word("product_id")).collect();
    own.retain(|product| !replaced.contains(product.product_id.as_str()));
    own.retain(|product| may_run(product, request, call));
    // The adapter's later pages have its own products alone.
    if request.pagination.as_ref().is_some_and(|page| page.cursor.is_some()) {
        return Ok(());
    }

    let offered = |shelf: &[Value]| -> Result<Vec<Shared<Product>>> {
        let mut products = Vec::new();
        for fixture in shelf.iter().filter(|fixture| coverage.admits(fixture)) {
            let product = browsers::offered(fixture, request)?;
            let product = places::offered(product, request.targeting_overlay.as_deref());
            products.extend(product.filter(|own| may_run(own, request, call)).map(Shared::from));
        }
        Ok(products)
    };
    let mut listed = offered(&shelves.leading)?;
    // A test that filters expects the exact answer that its own fixtures give, and one that syncs a
    // creative expects their policies alone.
    let is_sync = call.tool.index == SyncCreatives::INFO.index;
    if (is_sync || request.filters.is_some()) && discovery::has_match(call, request, &listed) {
        response.pagination = None;
    } else if is_sync {
        return Ok(());
    } else {
        listed.append(own);
        listed.extend(offered(&shelves.earlier)?);
        if request.buying_mode == BuyingMode::Wholesale {
            listed.extend(offered(&shelves.retired)?);
        }
    }

    let seeded = listed.iter().filter(|product| replaced.contains(product.product_id.as_str()));
    if discovery::has_match(call, request, &seeded.cloned().collect::<Vec<_>>()) {
        response.cache_scope = Some(CacheScope::Account);
        call.touched_overlay();
    }
    response.products = Some(listed);
    Ok(())
}

/// The overlay takes any targeting in a purchase. That does not make a product which states no
/// `overlay_support` run more than the adapter itself declares.
fn may_run(product: &Product, request: &GetProductsRequest, call: Call<'_>) -> bool {
    let Some(asked) = &request.targeting_overlay else { return true };
    let registry = &call.engine.registry;
    let is_declared = |name| {
        let overlay = pointer!(CreateMediaBuyRequest.packages.targeting_overlay);
        registry.fields::<CreateMediaBuy>().accepts(&format!("{overlay}/{name}"))
    };
    product.overlay_support.is_some()
        || registry.fields::<GetProducts>().declares(pointer!(GetProductsRequest.targeting_overlay))
        || targeting::names(asked).all(is_declared)
        || targeting::is_inherent(product, asked)
}
