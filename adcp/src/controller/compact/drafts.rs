//! Drafts a prepared product for the total that its brief states, whatever the seller's usual budget and minimum are.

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

/// The amount that follows the code of a currency in a brief, as in "EUR 2,500".
fn stated_total(brief: &str, currency: &str) -> Option<f64> {
    let mut words = brief.split_whitespace().skip_while(|word| *word != currency);
    words.nth(1)?.trim_end_matches('.').replace(',', "").parse().ok()
}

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
    let stated = stated_total(&request.brief, &total.currency);
    let Some(Ok(total)) = stated.map(|amount| Money::new(amount, &total.currency)) else {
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
    let settings = &Proposals::new(total);
    let drafter = Drafter { request: &query, settings, products: &products, now: Timestamp::now() };
    if let Some(mut draft) = drafter.own()?.into_iter().next() {
        let supported = supported_actions(call);
        change_terms::state(&mut draft, products.iter().map(|own| &**own), supported.as_ref())?;
        draft.proposal.opportunity_id = request.opportunity.map(|own| own.opportunity_id);
        plans::stage_draft(call, &draft)?;
        call.touched_overlay();
        proposed.proposals = vec![draft.proposal];
    }
    Ok(response)
}
