//! What `get_products` does for proposals: offers drafts for a brief, and refines the named ones.

use jiff::Timestamp;

use super::finalize::{self, Finalized};
use super::plans::{self, Named};
use crate::domain::proposals::drafting::{self, Drafter};
use crate::domain::proposals::{Plan, change_terms, invalid_state, scalable};
use crate::server::Call;
use crate::services::sales::supported_actions;
use crate::types::{
    AppliedRefinementProposal, AppliedRefinementProposalStatus as Status, BuyingMode,
    GetProductsRequest, GetProductsResponse, Refinement, RefinementProposal,
    RefinementProposalAction as Action,
};
use crate::{Error, Result};

/// The entries of a refinement that are about proposals, each with its place.
fn entries(request: &GetProductsRequest) -> Vec<(usize, &RefinementProposal)> {
    let entries = request.refine.iter().flatten().enumerate();
    let about_proposals = entries.filter_map(|(index, entry)| match entry {
        Refinement::Proposal(entry) => Some((index, entry)),
        _ => None,
    });
    about_proposals.collect()
}

fn named<'r>(entries: &[(usize, &'r RefinementProposal)]) -> Vec<Named<'r>> {
    let place = |index: &usize| {
        pointer!(GetProductsRequest.refine[index]) + pointer!(RefinementProposal.proposal_id)
    };
    entries.iter().map(|(index, entry)| (&entry.proposal_id, place(index))).collect()
}

fn finalizes(entry: &RefinementProposal) -> bool {
    entry.action == Some(Action::Finalize)
}

/// Refuses a refinement of proposals before the handler runs.
pub(crate) async fn check_refinements(request: &GetProductsRequest, call: Call<'_>) -> Result<()> {
    let entries = entries(request);
    if entries.is_empty() || super::settings(call).is_none() {
        return Ok(());
    }
    let mut all = request.refine.iter().flatten();
    let other = all.position(|entry| !matches!(entry, Refinement::Proposal(own) if finalizes(own)));
    if let Some(index) = other.filter(|_| entries.iter().any(|(_, entry)| finalizes(entry))) {
        let message = "a request that finalizes a proposal can do nothing else";
        return Err(Error::invalid(pointer!(GetProductsRequest.refine[index]), message));
    }
    let named = named(&entries);
    plans::check_distinct(&named)?;
    for (plan, (_, at)) in plans::load(call, &named).await?.iter().zip(&named) {
        plan.check_open(at, Timestamp::now())?;
        if plan.has_buy() {
            return Err(invalid_state(at, "this proposal changes a buy; use refine_proposals"));
        }
    }
    Ok(())
}

/// Adds drafts to the first page of the response to a brief, and the named proposals to a refinement.
pub(crate) async fn propose(
    request: &GetProductsRequest,
    response: &mut GetProductsResponse,
    call: Call<'_>,
) -> Result<()> {
    let Some(settings) = super::settings(call) else { return Ok(()) };
    let first_page = request.pagination.as_ref().is_none_or(|page| page.cursor.is_none());
    // A response that is cut down to some fields lacks the terms that a draft fixes.
    let whole = first_page && request.fields.is_none() && !call.scope().caller.is_anonymous();
    let plans = match request.buying_mode {
        BuyingMode::Refine => refine(request, response, call).await?,
        BuyingMode::Brief if whole => {
            let mut drafts = drafts(call, request, response)?;
            for draft in &mut drafts {
                draft.scalable = true;
                plans::stage_draft(call, draft)?;
            }
            drafts
        }
        _ => Vec::new(),
    };
    let shown = plans.iter().map(|plan| scalable::shown(plan, settings));
    response.proposals = Some(shown.collect::<Result<Vec<_>>>()?).filter(|all| !all.is_empty());
    Ok(())
}

/// The drafts for a response of `get_products`: the handler's own, or else the SDK's.
pub(super) fn drafts(
    call: Call<'_>,
    request: &GetProductsRequest,
    response: &GetProductsResponse,
) -> Result<Vec<Plan>> {
    let settings = super::required_settings(call)?;
    let products = response.products.as_deref().unwrap_or_default();
    let drafter = Drafter { request, settings, products, now: Timestamp::now() };
    let adopt = |proposal| {
        drafter.adopt(proposal).unwrap_or_else(|error| {
            let fault = error.for_staff();
            tracing::error!("a proposal of get_products is left out: {fault}");
            None
        })
    };
    let mut drafts = match &response.proposals {
        Some(own) => own.iter().filter_map(adopt).collect(),
        None => drafter.own()?,
    };
    let supported = supported_actions(call);
    for draft in &mut drafts {
        change_terms::state(draft, products.iter().map(|own| &**own), supported.as_ref())?;
    }
    Ok(drafts)
}

/// Finalizes or repeats the proposals that a refinement names, and says so in its response.
async fn refine(
    request: &GetProductsRequest,
    response: &mut GetProductsResponse,
    call: Call<'_>,
) -> Result<Vec<Plan>> {
    let entries = entries(request);
    let named = named(&entries);
    let mut plans = plans::load(call, &named).await?;
    let mut refusals = vec![None; plans.len()];
    if entries.iter().any(|(_, entry)| finalizes(entry)) {
        // Finalizing a proposal again does not lengthen its hold.
        let open: Vec<_> = (0..plans.len()).filter(|at| !plans[*at].is_committed()).collect();
        let names: Vec<_> = open.iter().map(|at| named[*at].clone()).collect();
        let drafts = open.iter().map(|at| branded(plans[*at].clone(), request));
        let drafts = drafts.collect::<Result<Vec<_>>>()?;
        match finalize::in_place(call, &names, &drafts).await? {
            Finalized::All(held) => open.iter().zip(held).for_each(|(at, own)| plans[*at] = own),
            Finalized::Unable(failed, reason) => {
                for (place, at) in open.iter().enumerate() {
                    refusals[*at] = Some(if place == failed { reason } else { finalize::ABORTED });
                }
            }
        }
    }

    let applied = response.refinement_applied.as_deref_mut().unwrap_or_default();
    for ((index, entry), refusal) in entries.iter().zip(refusals) {
        let unread = entry.ask.as_ref().filter(|_| !finalizes(entry));
        let unread =
            unread.map(|_| "This seller does not act on free text. The proposal is as it was.");
        let outcome = match refusal.or(unread) {
            Some(why) => {
                AppliedRefinementProposal::new(&entry.proposal_id, Status::Unable).notes(why)
            }
            None => AppliedRefinementProposal::new(&entry.proposal_id, Status::Applied),
        };
        if let Some(slot) = applied.get_mut(*index) {
            *slot = outcome.into();
        }
    }
    let mut wanted = entries.iter().map(|(_, entry)| entry.action != Some(Action::Omit));
    plans.retain(|_| wanted.next().unwrap_or_default());
    Ok(plans)
}

/// A draft that was made for no brand is held for the one that the request names.
fn branded(mut draft: Plan, request: &GetProductsRequest) -> Result<Plan> {
    if let Some(brand) = drafting::brand_of(request)?.filter(|_| draft.brand().is_none()) {
        let mut terms = draft.terms().clone();
        terms.brand = brand;
        draft.set_terms(terms)?;
    }
    Ok(draft)
}
