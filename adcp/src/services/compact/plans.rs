//! The store of proposals, and of the planning cycles that they belong to.

use std::collections::HashSet;

use crate::domain::proposals::Plan;
use crate::server::Call;
use crate::store::{Commit, Table, Write, decode};
use crate::types::{
    ErrorCode, OpportunityContext, OpportunityContextCloseReason, OpportunityContextStatus,
    ProposalId,
};
use crate::{Error, Result};

/// The id of a proposal, and where the request names it.
pub(crate) type Named<'r> = (&'r ProposalId, String);

pub(crate) fn table(call: Call<'_>) -> Table<'_, Plan> {
    call.of_holder("proposal")
}

pub(super) fn write(call: Call<'_>, plan: &Plan) -> Result<Write> {
    let write = table(call).write(plan.id(), plan)?;
    Ok(match plan.forgotten_at() {
        Some(end) => write.expires(end.as_millisecond()),
        None => write,
    })
}

/// Stores a draft together with the response. Its id is forgotten when it is.
pub(crate) fn stage_draft(call: Call<'_>, draft: &Plan) -> Result<()> {
    let write = write(call, draft)?;
    if let Some(expires) = write.expires.filter(|_| !call.scope().caller.is_anonymous()) {
        call.remember_until(field!(CanonicalProposal.proposal_id), draft.id(), expires);
    }
    call.stage(write);
    Ok(())
}

pub(super) fn not_found(at: &str) -> Error {
    Error::new(ErrorCode::ProposalNotFound, "no such proposal").at(at)
}

/// Refuses a proposal that is named twice.
pub(super) fn check_distinct(named: &[Named<'_>]) -> Result<()> {
    let mut seen = HashSet::new();
    let repeated = named.iter().find(|(id, _)| !seen.insert(*id));
    repeated.map_or(Ok(()), |(_, at)| Err(Error::invalid(at, "this proposal is named twice")))
}

pub(super) async fn load(call: Call<'_>, named: &[Named<'_>]) -> Result<Vec<Plan>> {
    let ids: Vec<_> = named.iter().map(|(id, _)| id.as_str()).collect();
    let found = table(call).get_many(&ids).await?;
    found.into_iter().zip(named).map(|(plan, (_, at))| plan.ok_or_else(|| not_found(at))).collect()
}

/// The proposal that a request executes.
pub(super) async fn executed(call: Call<'_>, id: &str) -> Result<Plan> {
    let found = table(call).get(id).await?;
    found.ok_or_else(|| not_found(pointer!(AcceptProposalRequest.proposal_id)))
}

/// Changes the `named` proposals and adds any that `change` pushes, all or none, and gives them all.
/// `change` runs again if another writer came first.
pub(crate) async fn change(
    call: Call<'_>,
    named: &[Named<'_>],
    mut change: impl FnMut(&mut Vec<Plan>) -> Result<()>,
) -> Result<Vec<Plan>> {
    let keys: Vec<_> = named.iter().map(|(id, _)| table(call).key(id)).collect();
    loop {
        let read = call.engine.store.get_many(&keys).await?;
        let plans = read.iter().zip(named);
        let plans =
            plans.map(|(record, (_, at))| decode(record.as_ref().ok_or_else(|| not_found(at))?));
        let mut plans = plans.collect::<Result<Vec<Plan>>>()?;
        change(&mut plans)?;
        let writes = plans.iter().enumerate().map(|(index, plan)| {
            Ok(write(call, plan)?.if_unchanged(read.get(index).and_then(Option::as_ref)))
        });
        let writes = writes.collect::<Result<Vec<_>>>()?;
        if call.engine.store.commit(writes).await? == Commit::Done {
            return Ok(plans);
        }
    }
}

/// Refuses a request about `plan` that names another planning cycle than its own.
pub(super) fn check_opportunity(
    plan: &Plan,
    named: Option<&OpportunityContext>,
    at: &str,
) -> Result<()> {
    match (&plan.proposal.opportunity_id, named) {
        (Some(own), Some(named)) if *own != named.opportunity_id => {
            Err(Error::invalid(at, "the proposal belongs to another opportunity"))
        }
        _ => Ok(()),
    }
}

/// Records what a buyer says of a planning cycle. One that states no status leaves that as it was.
pub(super) async fn record_opportunity(call: Call<'_>, said: &OpportunityContext) -> Result<()> {
    let table: Table<'_, OpportunityContext> = call.of_holder("opportunity");
    let mut next = said.clone();
    if next.status.is_none()
        && let Some(known) = table.get(&said.opportunity_id).await?
    {
        (next.status, next.close_reason) = (known.status, known.close_reason);
    }
    call.stage(table.write(&said.opportunity_id, &next)?);
    Ok(())
}

/// Records that a purchase has ended a planning cycle.
pub(super) async fn close_opportunity(call: Call<'_>, said: OpportunityContext) -> Result<()> {
    let closed = said.status(OpportunityContextStatus::Closed);
    let closed = closed.close_reason(OpportunityContextCloseReason::AcceptedWithSeller);
    record_opportunity(call, &closed).await
}
