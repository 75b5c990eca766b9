//! `refine_proposals`: revises proposals into new drafts, or finalizes drafts into holds.

use jiff::Timestamp;

use super::finalize::{self, Finalized};
use super::plans::{self, Named};
use super::{Supplied, accepted, request_proposals};
use crate::Result;
use crate::domain::offer::Offer;
use crate::domain::proposals::revision::{self, Reviser, unable};
use crate::domain::proposals::{Plan, amendment, change_terms};
use crate::platform::Step;
use crate::server::{Call, Service};
use crate::services::discovery::catalog;
use crate::services::sales::supported_actions;
use crate::types::tools::RefineProposals;
use crate::types::{
    CanonicalProposalKind, ProductId, ProposalRefinement, ProposalRefinementAction,
    ProposalRefinementChangeKind, ProposalRefinementReason as Reason, RefineProposalsRequest,
    RefineProposalsResult, RefineProposalsResultOutcome, RefineProposalsSuccess,
};

pub(super) struct Refine;

impl Service for Refine {
    type Tool = RefineProposals;
    type Prepared = ();
    type Outcome = RefineProposalsSuccess;
    const CHECKS_FIELDS: bool = true;

    async fn prepare(request: &mut RefineProposalsRequest, call: Call<'_>) -> Result<()> {
        // The protocol has its own refusal for a dimension, so that comes first.
        for (index, entry) in request.refinements.iter().enumerate() {
            revision::validate(entry, index)?;
        }
        call.check_fields::<RefineProposals>(request)
    }

    async fn execute(request: RefineProposalsRequest, (): &(), call: Call<'_>) -> Result<Step> {
        let entries = &request.refinements;
        let place = |index: usize| pointer!(RefineProposalsRequest.refinements[index].proposal_id);
        let named = entries.iter().enumerate().map(|(at, own)| (&own.proposal_id, place(at)));
        let named: Vec<_> = named.collect();
        plans::check_distinct(&named)?;
        let sources = plans::load(call, &named).await?;

        let finalizes =
            |entry: &ProposalRefinement| entry.action == Some(ProposalRefinementAction::Finalize);
        let response = match entries.iter().any(finalizes) {
            true => commit(call, &named, &sources).await?,
            false => revise(call, entries, &named, &sources).await?,
        };
        Ok(Step::done(response))
    }

    async fn finish(
        (): (),
        response: RefineProposalsSuccess,
        _: Call<'_>,
    ) -> Result<RefineProposalsSuccess> {
        Ok(response)
    }
}

/// Commits a successor of every one of the drafts, or of none.
async fn commit(
    call: Call<'_>,
    named: &[Named<'_>],
    sources: &[Plan],
) -> Result<RefineProposalsSuccess> {
    let unbranded = sources.iter().position(|source| source.brand().is_none());
    let finalized = match unbranded {
        Some(index) => Finalized::Unable(index, UNBRANDED),
        None => finalize::as_successors(call, named, sources).await?,
    };
    let (results, held): (Vec<_>, _) = match finalized {
        Finalized::All(held) => {
            let results = sources.iter().zip(&held).map(|(source, held)| {
                RefineProposalsResult::new(source.id(), RefineProposalsResultOutcome::Finalized)
                    .proposal(held.proposal.clone())
            });
            (results.collect(), held)
        }
        Finalized::Unable(failed, reason) => {
            let results = sources.iter().enumerate().map(|(index, source)| match index == failed {
                true => unable(source, Reason::HoldUnavailable, reason),
                false => unable(source, Reason::BatchAborted, finalize::ABORTED),
            });
            (results.collect(), Vec::new())
        }
    };
    let products = held.iter().flat_map(|plan| &plan.held_offers).map(|own: &Offer| &own.product);
    Ok(RefineProposalsSuccess::new(results, request_proposals::used(&held, products)?))
}

const UNBRANDED: &str = "The proposal was made for no brand. Use request_proposals.";

async fn revise(
    call: Call<'_>,
    entries: &[ProposalRefinement],
    named: &[Named<'_>],
    sources: &[Plan],
) -> Result<RefineProposalsSuccess> {
    let now = Timestamp::now();
    for (source, (_, at)) in sources.iter().zip(named).filter(|(own, _)| !own.is_accepted()) {
        source.check_open(at, now)?;
    }
    let changes = entries.iter().filter_map(|entry| entry.product_changes.as_ref());
    let added: Vec<_> = changes.flat_map(|all| all.keys().map(ProductId::from)).collect();
    let ids: Vec<_> = sources.iter().flat_map(Plan::product_ids).chain(&added).collect();
    let offers = catalog::find(call, &ids).await?;

    let settings = super::required_settings(call)?;
    let supported = supported_actions(call);
    let (mut results, mut made) = (Vec::new(), Vec::new());
    for (entry, source) in entries.iter().zip(sources) {
        let base = match base_of(call, entry, source).await? {
            Ok(base) => base,
            Err(result) => {
                results.push(*result);
                continue;
            }
        };
        let start = pointer!(CreateMediaBuyRequest.start_time);
        let can_schedule = call.fields::<crate::tools::CreateMediaBuy>().accepts(start);
        let source = match &base {
            Some((accepted, _)) if source.is_accepted() => accepted,
            _ => source,
        };
        let reviser = Reviser { settings, source, offers: &offers, can_schedule, now };
        let (mut drafts, result) = reviser.revise(entry)?;
        if drafts.is_empty() {
            results.push(result);
            continue;
        }
        for draft in &mut drafts {
            if let Some((accepted, revision)) = &base {
                draft.proposal.proposal_kind = CanonicalProposalKind::MediaBuyUpdate;
                draft.proposal.base_media_buy_revision = Some(*revision);
                draft.amends = Some(accepted.id().clone());
            } else {
                let products = offers.values().map(|own| &*own.product);
                change_terms::state(draft, products, supported.as_ref())?;
            }
            plans::stage_draft(call, draft)?;
        }
        results.push(result.proposals(drafts.iter().map(|draft| draft.proposal.clone())));
        made.extend(drafts);
    }
    let products = request_proposals::used(&made, offers.values().map(|own| &own.product))?;
    Ok(RefineProposalsSuccess::new(results, products))
}

/// The accepted proposal, with the terms in force, and the revision that a revision of `source`
/// would amend, if it has a buy. The inner error is the result for a source that cannot be revised.
async fn base_of(
    call: Call<'_>,
    entry: &ProposalRefinement,
    source: &Plan,
) -> Result<Result<Option<(Plan, i64)>, Box<RefineProposalsResult>>> {
    let refuse = |code, reason: &str| Ok(Err(Box::new(unable(source, code, reason))));
    if entry.change_kind == Some(ProposalRefinementChangeKind::Cancellation) {
        let reason = "This seller negotiates no cancellation. Cancel with control_media_buy, \
            under the products' policy.";
        return refuse(Reason::CommerciallyDeclined, reason);
    } else if source.brand().is_none() {
        return refuse(Reason::SourceUnavailable, UNBRANDED);
    } else if !source.has_buy() {
        return Ok(Ok(None));
    }
    let controlled = Supplied::of(call).is_some_and(|own| own.control);
    let Some((buy, accepted)) = accepted::in_force(call, source).await?.filter(|_| controlled)
    else {
        return refuse(Reason::SourceUnavailable, "The proposal's buy cannot be changed.");
    };
    // Terms that are no longer in force would undo whatever has replaced them.
    let is_current = match &source.amends {
        _ if source.is_accepted() => source.id() == accepted.id(),
        // Under change terms a buy can change and keep its proposal, so only the revision tells.
        Some(amended) if accepted.terms().change_terms.is_none() => amended == accepted.id(),
        _ => source.proposal.base_media_buy_revision == Some(buy.revision()),
    };
    if !is_current {
        let reason = format!("The buy's terms have changed. Refine {} instead.", accepted.id());
        return refuse(Reason::SourceUnavailable, &reason);
    }
    Ok(Ok(Some((amendment::as_controlled(accepted, &buy)?, buy.revision()))))
}
