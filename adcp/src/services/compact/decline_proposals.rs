//! `decline_proposals`: ends proposals for good, and lets their holds go.

use std::collections::HashSet;

use super::{finalize, plans};
use crate::domain::proposals::Plan;
use crate::server::Call;
use crate::types::{
    DeclineProposalsRequest, DeclineProposalsResult, DeclineProposalsResultOutcome as Outcome,
    DeclineProposalsSuccess,
};
use crate::{Error, Result};

pub(super) async fn serve(
    request: DeclineProposalsRequest,
    call: Call<'_>,
) -> Result<DeclineProposalsSuccess> {
    let place = |index: usize| pointer!(DeclineProposalsRequest.declines[index].proposal_id);
    let named = request.declines.iter().enumerate().map(|(at, own)| (&own.proposal_id, place(at)));
    let named: Vec<_> = named.collect();
    plans::check_distinct(&named)?;

    let ids: Vec<_> = named.iter().map(|(id, _)| id.as_str()).collect();
    let found = plans::table(call).get_many(&ids).await?;
    let opportunity = request.opportunity.as_deref();
    let (mut known, mut reasons) = (Vec::new(), Vec::new());
    for ((decline, name), plan) in request.declines.iter().zip(&named).zip(found) {
        let Some(plan) = plan else { continue };
        let own = plan.proposal.opportunity_id.as_ref();
        if opportunity.is_some_and(|named| Some(&named.opportunity_id) != own) {
            return Err(Error::invalid(&name.1, "the proposal belongs to another opportunity"));
        }
        known.push(name.clone());
        reasons.push(decline);
    }

    let mut freed = Vec::new();
    let decline = |plans: &mut Vec<Plan>| {
        freed.clear();
        for (plan, reason) in plans.iter_mut().zip(&reasons).filter(|(plan, _)| !plan.is_used()) {
            plan.declined.get_or_insert_with(|| (*reason).clone());
            freed.extend(plan.hold.take());
        }
        Ok(())
    };
    let plans = plans::change(call, &known, decline).await?;
    for hold in &freed {
        finalize::release(call, hold).await;
    }

    let declined = plans.iter().filter(|plan| plan.declined.is_some());
    let declined: HashSet<_> = declined.map(Plan::id).collect();
    if let Some(opportunity) = opportunity.filter(|_| declined.len() == named.len()) {
        plans::record_opportunity(call, opportunity).await?;
    }
    Ok(DeclineProposalsSuccess::new(named.iter().map(|(id, _)| {
        match declined.contains(id) {
            true => DeclineProposalsResult::new(*id, Outcome::Declined),
            false => DeclineProposalsResult::new(*id, Outcome::Unable)
                .reason("There is no such proposal, or it has been executed."),
        }
    })))
}
