//! `get_products`: the handler gives all that might match, and the SDK does the rest.

use std::collections::HashSet;

use super::catalog::{self, next_cursor};
use super::query::Query;
use super::selection::{self, Selection};
use super::validity;
use crate::domain::derived::Derived;
use crate::domain::discovery::shown;
use crate::domain::formats;
use crate::domain::targeting::requirements;
use crate::server::{Call, Service};
use crate::services::compact::hooks;
use crate::services::paging::Pager;
use crate::types::json::Node;
use crate::types::tools::GetProducts;
use crate::types::{
    BuyingMode, ErrorCode, ErrorInfo, ErrorInfoSource, GetProductsRequest, GetProductsResponse,
    PaginationRequest, Product, ProductFilters, Recovery, Shared, Targeting,
    TargetingOverlayRequirements, Wire,
};
use crate::wire::Version;
use crate::{Error, Result};

pub(super) struct Discovery;

impl Service for Discovery {
    type Tool = GetProducts;
    type Prepared = Query;
    type Outcome = GetProductsResponse;

    async fn prepare(request: &mut GetProductsRequest, call: Call<'_>) -> Result<Query> {
        refuse_unknown_targeting(call)?;
        if let Some(wanted) = &request.required_overlay_support {
            requirements::check_regions(
                wanted,
                pointer!(GetProductsRequest.required_overlay_support),
            )?;
        }
        hooks::check_refinements(request, call).await?;
        let query = Query::of(request, call).await?;
        Pager::start(call, request.pagination.as_deref_mut())?;
        Ok(query)
    }

    async fn finish(
        mut query: Query,
        mut response: GetProductsResponse,
        call: Call<'_>,
    ) -> Result<GetProductsResponse> {
        // A response that is rejected or unchanged has no products.
        let Some(products) = &response.products else { return Ok(response) };
        let pager = Pager::resume(call)?.whole_unless_asked();
        let is_cut = pager.continues_handler() || next_cursor(&response).is_some();
        catalog::saw(call, products, !is_cut && is_whole(&query.request, &response));

        let selection = Selection::make(&mut query, &mut response, call)?;
        hooks::propose(&query.request, &mut response, call).await?;

        let mut products = response.products.take().unwrap_or_default();
        let ids = selection::proposed(&response);
        let mut kept: Vec<_> =
            products.iter().filter(|own| ids.contains(&own.product_id)).cloned().collect();
        let paged = response.pagination.take().map(|own| *own);
        let page = pager.cut(&mut products, |product| product.product_id.as_str(), paged);
        response.pagination =
            (page.has_more || query.request.pagination.is_some()).then(|| Box::new(page));
        kept.extend_from_slice(&products);
        selection.keep(&kept, call).await?;

        warn(&products, &mut response, call);
        present(&mut products, &query.request, call);
        response.products = Some(products);
        Ok(response)
    }

    async fn recover(call: Call<'_>) -> Result<Query> {
        Ok(Query::plain(call.request::<GetProducts>()?))
    }
}

/// All the products that answer a request, for a tool that is built on `get_products`. The handler must answer at once.
pub(crate) async fn select(
    call: Call<'_>,
    mut request: GetProductsRequest,
) -> Result<GetProductsResponse> {
    call.check_fields::<GetProducts>(&request)?;
    let mut query = Query::of(&mut request, call).await?;
    let mut response = call.adapter::<GetProducts>(request.clone()).await?.done()?;
    let Some(mut products) = response.products.take() else { return Ok(response) };

    let (mut next, mut cursors) = (next_cursor(&response), HashSet::new());
    while let Some(cursor) = next.filter(|cursor| cursors.insert(cursor.clone())) {
        request.pagination = Some(Box::new(PaginationRequest::new().cursor(cursor)));
        let page = call.adapter::<GetProducts>(request.clone()).await?.done()?;
        next = next_cursor(&page);
        products.extend(page.products.into_iter().flatten());
    }
    catalog::saw(call, &products, is_whole(&query.request, &response));
    for invalid in products.extract_if(.., |own| !validity::is_valid(own)) {
        response.errors.get_or_insert_default().push(validity::left_out(&invalid.product_id));
    }
    (response.products, response.pagination) = (Some(products), None);

    let selection = Selection::make(&mut query, &mut response, call)?;
    selection.keep(response.products.as_deref().unwrap_or_default(), call).await?;
    Ok(response)
}

/// Whether the handler had no reason to leave a product out, or to change one.
fn is_whole(request: &GetProductsRequest, response: &GetProductsResponse) -> bool {
    let mut plain = GetProductsRequest::new(BuyingMode::Wholesale);
    macro_rules! incidental {
        ($($name:ident)*) => {$(plain.$name.clone_from(&request.$name);)*};
    }
    if request.buying_mode != BuyingMode::Wholesale || response.incomplete.is_some() {
        return false;
    }
    incidental!(account brand pagination idempotency_key context adcp_version adcp_major_version);
    plain == *request
}

/// The names in an object of the request that the schema does not define, other than `ext`.
macro_rules! undefined {
    ($call:ident, $name:ident: $type:ident) => {{
        let node: Option<Node<'_>> = $call.input.get(field!(GetProductsRequest.$name));
        let names = node.and_then(|node| $type::read(node).ok()).map(|own| own.extra);
        let names = names.iter().flat_map(|extra| extra.keys());
        names.filter(|name| *name != field!(GetProductsRequest.ext)).cloned().collect::<Vec<_>>()
    }};
}

/// A product would otherwise be offered as if it ran targeting that nobody has read.
fn refuse_unknown_targeting(call: Call<'_>) -> Result<()> {
    let unknown = [
        (
            pointer!(GetProductsRequest.targeting_overlay),
            undefined!(call, targeting_overlay: Targeting),
        ),
        (
            pointer!(GetProductsRequest.required_overlay_support),
            undefined!(call, required_overlay_support: TargetingOverlayRequirements),
        ),
    ];
    let Some((place, name)) =
        unknown.iter().find_map(|(place, names)| Some((place, names.first()?)))
    else {
        return Ok(());
    };
    let mut place = (*place).to_owned();
    crate::types::json::push_pointer(&mut place, name);
    Err(Error::new(ErrorCode::UnsupportedFeature, "this agent knows no such targeting").at(place))
}

/// Reports the filters that the schema does not define, and the products whose two lists of formats differ.
fn warn(products: &[Shared<Product>], response: &mut GetProductsResponse, call: Call<'_>) {
    let unknown = undefined!(call, filters: ProductFilters).into_iter().map(|name| {
        let message = "this agent knows no such filter, so it has not applied it";
        let place = format!("{}.{name:.64}", field!(GetProductsRequest.filters));
        ErrorInfo::new(ErrorCode::UnsupportedFeature, message).field(place)
    });
    let divergent = products.iter().enumerate().filter(|(_, product)| formats::diverges(product));
    let divergent = divergent.map(|(index, product)| {
        let (list, options) =
            (field!(GetProductsResponse.products), field!(Product.format_options));
        let details = [(field!(Product.product_id), product.product_id.as_str())];
        let message = "format_ids and format_options name different formats";
        ErrorInfo::new(ErrorCode::FormatDeclarationDivergent, message)
            .field(format!("{list}[{index}].{options}"))
            .details(serde_json::Value::from_iter(details))
    });
    for warning in unknown.chain(divergent) {
        let warning = warning.recovery(Recovery::Correctable).source(ErrorInfoSource::Producer);
        response.errors.get_or_insert_default().push(warning);
    }
}

/// Leaves the fields that the buyer asked for, and that its release has.
fn present(products: &mut [Shared<Product>], request: &GetProductsRequest, call: Call<'_>) {
    let asked = request.fields.clone().map(|own| (own, request.required_overlay_support.is_some()));
    for product in products {
        if let Some(asked @ (fields, needs_support)) = &asked {
            let project = || shown::project(product, fields, *needs_support).into();
            *product = Derived::with(product, |own| own.projected.get(asked, project));
        }
        let is_too_new =
            product.overlay_support.is_some() || product.targeting_resolution.is_some();
        if is_too_new && call.scope().version < Version::new(3, 2) {
            (product.overlay_support, product.targeting_resolution) = (None, None);
        }
    }
}
