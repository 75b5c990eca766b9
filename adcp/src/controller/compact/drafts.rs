//! Drafts a prepared product for a known total, whatever the seller's usual budget and minimum are.

use jiff::Timestamp;

use crate::controller::discovery;
use crate::domain::proposals::drafting::Drafter;
use crate::domain::proposals::{Proposals, change_terms, mapping, purchase};
use crate::server::Call;
use crate::services::compact::plans;
use crate::services::discovery::select;
use crate::services::sales::supported_actions;
use crate::types::tools::RequestProposals;
use crate::types::{ProductDiscoveryCriteria, RequestProposalsResponse};
use crate::{Money, Result};

/// A storyboard states this total only in its brief's prose, and later lowers it by a share.
const TOTAL: f64 = 1000.0;

/// Replaces the drafts for a request whose only criterion is one prepared product.
pub(super) async fn resize(
    mut response: RequestProposalsResponse,
    call: Call<'_>,
) -> Result<RequestProposalsResponse> {
    let request = call.request::<RequestProposals>()?;
    let (RequestProposalsResponse::Proposed(proposed), Some(criteria)) =
        (&mut response, request.criteria.as_deref())
    else {
        return Ok(response);
    };
    let Some([id]) = criteria.product_ids.as_deref() else { return Ok(response) };
    let usual = proposed.proposals.first();
    let Some(total) = usual.and_then(|own| own.commercial_terms.total_budget.as_ref()) else {
        return Ok(response);
    };
    if *criteria != ProductDiscoveryCriteria::new().product_ids([id.clone()])
        || !discovery::is_prepared(call, id).await?
    {
        return Ok(response);
    }

    let account = request.account.as_deref();
    let brand = purchase::brand_of(request.brand.as_deref(), account)?;
    let query = mapping::discovery(criteria, account, Some(&brand), None)?;
    let mut products = select(call, query.clone()).await?.products.unwrap_or_default();
    products.retain(|product| product.product_id == *id);
    let settings = &Proposals::new(Money::new(TOTAL, &total.currency)?);
    let drafter = Drafter { request: &query, settings, products: &products, now: Timestamp::now() };
    if let Some(mut draft) = drafter.own()?.into_iter().next() {
        let supported = supported_actions(call);
        change_terms::state(&mut draft, products.iter().map(|own| &**own), supported.as_ref())?;
        draft.proposal.opportunity_id = request.opportunity.map(|own| own.opportunity_id);
        call.stage(plans::table(call).write(draft.id(), &draft)?);
        call.remember(field!(CanonicalProposal.proposal_id), draft.id());
        call.touched_overlay();
        proposed.proposals = vec![draft.proposal];
    }
    Ok(response)
}
