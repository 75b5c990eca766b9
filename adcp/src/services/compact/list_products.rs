//! `list_products`, as a wholesale `get_products`.

use super::feed;
use crate::Result;
use crate::domain::proposals::{mapping, routes};
use crate::server::Call;
use crate::services::paging::Pager;
use crate::types::{
    GetProductsIncompleteItem, ListProductsCacheScope, ListProductsIncompleteItem,
    ListProductsIncompleteItemScope, ListProductsOutcome, ListProductsRequest,
    ListProductsResponse, PaginationRequest, ProductDiscoveryCriteria, ProductField,
};

/// How many products a page has if the buyer does not say.
const PAGE: i64 = 25;

pub(super) async fn serve(
    request: ListProductsRequest,
    call: Call<'_>,
) -> Result<ListProductsResponse> {
    let mut paging = PaginationRequest::new().max_results(request.max_results.unwrap_or(PAGE));
    paging.cursor.clone_from(&request.cursor);
    let pager = Pager::start(call, Some(&mut paging)).map_err(|error| {
        routes::relocated(error, |_| Some(pointer!(ListProductsRequest.cursor).to_owned()))
    })?;

    let criteria = request.criteria.map_or_else(ProductDiscoveryCriteria::new, |own| *own);
    let query =
        mapping::discovery(&criteria, request.account.as_deref(), request.brand.as_deref(), None)?;
    let found = feed::select(call, query, criteria.product_ids.as_deref()).await?;
    let mut products = found.products.unwrap_or_default();
    let (feed_version, pricing_version) = feed::publish(call, &products).await?;

    let fields = request.fields.unwrap_or_default();
    let unchanged = request.if_feed_version.as_ref() == Some(&feed_version)
        && request.if_pricing_version.is_none_or(|known| known == pricing_version)
        && !fields.contains(&ProductField::Forecast)
        && request.cursor.is_none();
    let response = ListProductsResponse::new()
        .feed_version(feed_version)
        .pricing_version(pricing_version)
        .cache_scope(ListProductsCacheScope::Account);
    if unchanged {
        return Ok(response.outcome(ListProductsOutcome::Unchanged));
    }

    let page = pager.cut(&mut products, |product| product.product_id.as_str(), None);
    let listed = feed::compact(&products, &fields)?;
    let mut response = response.outcome(ListProductsOutcome::Listed).products(listed);
    response.next_cursor = page.cursor;
    let missing: Vec<_> = found.incomplete.into_iter().flatten().filter_map(incomplete).collect();
    response.incomplete = Some(missing).filter(|missing| !missing.is_empty());
    Ok(response)
}

/// What the handler could not finish, unless that is no part of a listing.
fn incomplete(item: GetProductsIncompleteItem) -> Option<ListProductsIncompleteItem> {
    let scope = ListProductsIncompleteItemScope::from(item.scope.as_str());
    let known = !matches!(scope, ListProductsIncompleteItemScope::Unrecognized(_));
    let mut listed = ListProductsIncompleteItem::new(scope, item.description);
    listed.estimated_wait = item.estimated_wait;
    known.then_some(listed)
}
