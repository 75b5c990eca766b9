//! `request_proposals`: drafts from the products that answer a brief.

use std::collections::HashSet;

use super::{feed, offering, plans};
use crate::Result;
use crate::domain::proposals::{Plan, mapping, purchase};
use crate::server::Call;
use crate::types::{
    CanonicalProduct, Product, ProductDiscoveryCriteria, RequestProposalsIncompleteItem,
    RequestProposalsProposed, RequestProposalsRejected, RequestProposalsRequest,
    RequestProposalsResponse, Shared,
};

pub(super) async fn serve(
    request: RequestProposalsRequest,
    call: Call<'_>,
) -> Result<RequestProposalsResponse> {
    let account = request.account.as_deref();
    let brand = purchase::brand_of(request.brand.as_deref(), account)?;
    let criteria = request.criteria.map_or_else(ProductDiscoveryCriteria::new, |own| *own);
    let named = criteria.product_ids.as_deref();
    let query = mapping::discovery(&criteria, account, Some(&brand), Some(&request.brief))?;
    let mut found = feed::select(call, query.clone(), named).await?;
    if let Some(named) = named {
        // Named products are wanted whether or not the brief finds them, on the brief's targeting.
        let ranked = found.products.get_or_insert_default();
        let configured = found.targeting_resolution.is_some();
        if ranked.len() < named.len() && !configured {
            let wholesale = mapping::discovery(&criteria, account, Some(&brand), None)?;
            found = feed::select(call, wholesale, Some(named)).await?;
        }
        let wanted = |own: &crate::types::ProductAllocation| named.contains(&own.product_id);
        if let Some(proposals) = &mut found.proposals {
            proposals.retain(|proposal| proposal.allocations.iter().all(wanted));
        }
        found.proposals.take_if(|proposals| proposals.is_empty());
    }

    let mut drafts = offering::drafts(call, &query, &found)?;
    if let Some(opportunity) = &request.opportunity {
        plans::record_opportunity(call, opportunity).await?;
    }
    if drafts.is_empty() {
        let usual = "No product at a fixed price meets these criteria and this budget.";
        return Ok(RequestProposalsRejected::new(found.reason.as_deref().unwrap_or(usual)).into());
    }
    for draft in &mut drafts {
        let opportunity = request.opportunity.as_ref();
        draft.proposal.opportunity_id = opportunity.map(|own| own.opportunity_id.clone());
        plans::stage_draft(call, draft)?;
    }

    let products = used(&drafts, found.products.iter().flatten())?;
    let proposals = drafts.into_iter().map(|draft| draft.proposal);
    let mut response = RequestProposalsProposed::new(proposals, products);
    response.targeting_resolution = found.targeting_resolution;
    response.errors = found.errors.filter(|errors| !errors.is_empty());
    let missing = found.incomplete.into_iter().flatten().map(|item| {
        let mut missing = RequestProposalsIncompleteItem::new(item.scope, item.description);
        missing.estimated_wait = item.estimated_wait;
        missing
    });
    response.incomplete = Some(missing.collect::<Vec<_>>()).filter(|all| !all.is_empty());
    Ok(response.into())
}

/// Those of `products` that `plans` buy, each once, in the compact form.
pub(super) fn used<'p>(
    plans: &[Plan],
    products: impl IntoIterator<Item = &'p Shared<Product>>,
) -> Result<Vec<CanonicalProduct>> {
    let mut ids: HashSet<_> = plans.iter().flat_map(Plan::product_ids).collect();
    let mut products: Vec<_> =
        products.into_iter().filter(|product| ids.remove(&product.product_id)).collect();
    products.sort_by_key(|product| product.product_id.as_str());
    feed::compact(products, &[])
}
