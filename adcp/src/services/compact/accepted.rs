//! The accepted proposal that each media buy stands on, which advances as the buy's terms change.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Supplied, handover, plans};
use crate::Result;
use crate::domain::buy::{BuyRecord, status};
use crate::domain::proposals::{Hold, Plan, amendment};
use crate::server::Call;
use crate::services::sales::ledger::Ledger;
use crate::services::sales::supported_actions;
use crate::store::{Commit, Table, Write, decode};
use crate::types::{
    CreateMediaBuySuccess, MediaBuyAvailableAction, MediaBuyCommitmentPurchaseBinding,
    MediaBuyCommitmentSuccess, MediaBuyId, MediaBuyState, MediaBuyStateAvailableAction, ProposalId,
    UpdateMediaBuySuccess,
};
use crate::wire::Version;

/// Which proposal a buy stands on. The first release stored the whole proposal here.
#[derive(Serialize, Deserialize)]
struct Accepted {
    proposal_id: ProposalId,
}

fn table(call: Call<'_>) -> Table<'_, Accepted> {
    call.of_holder("accepted_proposal")
}

/// Makes `plan` the accepted proposal of the buy that was `made` from it.
pub(super) fn bind(plan: &mut Plan, made: &CreateMediaBuySuccess) {
    plan.packages = made.packages.iter().map(|package| package.package_id.clone()).collect();
    plan.accept(&made.media_buy_id, made.revision.unwrap_or(1), Timestamp::now());
}

/// The writes of an accepted plan, and of its buy's pointer to it.
fn writes(call: Call<'_>, plan: &Plan) -> Result<[Write; 2]> {
    let buy = plan.proposal.media_buy_id.as_deref().unwrap_or_default();
    let accepted = Accepted { proposal_id: plan.id().clone() };
    call.remember(field!(CanonicalProposal.proposal_id), plan.id());
    Ok([plans::write(call, plan)?, table(call).write(buy, &accepted)?])
}

/// Stores an accepted plan together with the response.
pub(super) fn stage(call: Call<'_>, plan: &Plan) -> Result<()> {
    writes(call, plan).map(|writes| writes.into_iter().for_each(|write| call.stage(write)))
}

/// Stores an accepted plan now.
pub(super) async fn store(call: Call<'_>, plan: &Plan) -> Result<()> {
    call.engine.store.commit(writes(call, plan)?.into()).await?;
    Ok(())
}

/// The proposal that the buy `id` stands on, as it was last stored.
pub(super) async fn stored(call: Call<'_>, id: &str) -> Result<Option<Plan>> {
    match table(call).get(id).await? {
        Some(Accepted { proposal_id }) => plans::table(call).get(&proposal_id).await,
        None => Ok(None),
    }
}

/// The proposal that must take the place of `plan`, if `buy` has left its terms.
fn successor(call: Call<'_>, plan: &Plan, buy: &BuyRecord) -> Result<Option<Plan>> {
    let supported = plan.terms().change_terms.as_ref().and_then(|_| supported_actions(call));
    amendment::advanced(plan, buy, supported.as_ref(), Timestamp::now())
}

/// The accepted proposal of `buy`, after advancing it to the terms that are in force.
async fn advance(call: Call<'_>, buy: &BuyRecord) -> Result<Option<Plan>> {
    loop {
        let read = call.engine.store.get(&table(call).key(buy.id())).await?;
        let Some(Accepted { proposal_id }) = read.as_ref().map(decode).transpose()? else {
            return Ok(None);
        };
        let Some(plan) = plans::table(call).get(&proposal_id).await? else { return Ok(None) };
        let Some(next) = successor(call, &plan, buy)? else {
            return Ok(Some(plan));
        };
        let [proposal, pointer] = writes(call, &next)?;
        let writes = vec![proposal, pointer.if_unchanged(read.as_ref())];
        if call.engine.store.commit(writes).await? == Commit::Done {
            return Ok(Some(next));
        }
    }
}

/// The buy that `plan` is about, unless it has ended, and its accepted proposal.
pub(super) async fn in_force(call: Call<'_>, plan: &Plan) -> Result<Option<(BuyRecord, Plan)>> {
    let Some(id) = &plan.proposal.media_buy_id else { return Ok(None) };
    let buy = Ledger::of(call).get(id).await?;
    let Some(buy) = buy.filter(|buy| !status::is_terminal(buy.status())) else { return Ok(None) };
    Ok(advance(call, &buy).await?.map(|accepted| (buy, accepted)))
}

/// Advances the accepted proposal of a buy that has just been changed.
pub(crate) async fn updated(call: Call<'_>, buy: &BuyRecord) -> Result<()> {
    // An amendment becomes the successor itself.
    let is_amendment = call.scope().handed_on.lock().get::<Hold>().is_some();
    if Supplied::of(call).is_some() && !is_amendment {
        advance(call, buy).await?;
    }
    Ok(())
}

/// Adds to each row the proposal that its buy stands on, with its actions in the compact form.
///
/// A change that the seller made in the upstream advances the proposal here.
pub(crate) async fn show_accepted(
    call: Call<'_>,
    buys: &[&BuyRecord],
    rows: &mut [MediaBuyState],
) -> Result<()> {
    if Supplied::of(call).is_none() || call.scope().version < Version::new(3, 2) {
        return Ok(());
    }
    let ids: Vec<_> = buys.iter().map(|buy| buy.id().as_str()).collect();
    let pointers = table(call).get_many(&ids).await?;
    let ids: Vec<_> = pointers.iter().flatten().map(|own| own.proposal_id.as_str()).collect();
    if ids.is_empty() {
        return Ok(());
    }
    let found = plans::table(call).get_many(&ids).await?;
    let standing = buys.iter().zip(rows).zip(&pointers).filter(|(_, own)| own.is_some());
    for (((buy, row), _), plan) in standing.zip(found) {
        let plan = match plan {
            Some(plan) if successor(call, &plan, buy)?.is_none() => Some(plan),
            _ => advance(call, buy).await?,
        };
        let Some(Plan { proposal, .. }) = plan else { continue };
        let allowed = row.available_actions.iter().flatten().filter_map(|action| match action {
            MediaBuyStateAvailableAction::MediaBuyAvailableAction(action) => Some(action),
            _ => None,
        });
        let actions = handover::actions(call, allowed, Some(&proposal.commercial_terms));
        row.available_actions = Some(actions.into_iter().map(Into::into).collect());
        row.accepted_proposal_id = Some(proposal.proposal_id.clone());
        row.accepted_proposal_terms_digest = Some(proposal.terms_digest.clone());
        row.accepted_proposal = Some(Box::new(proposal));
    }
    Ok(())
}

/// The buyer's receipt for a buy that was `made` on `plan`.
pub(super) fn receipt(
    call: Call<'_>,
    plan: Plan,
    made: CreateMediaBuySuccess,
) -> MediaBuyCommitmentSuccess {
    let mut receipt =
        commitment(call, plan, made.media_buy_id, made.revision, made.available_actions);
    receipt.name = made.name;
    receipt.media_buy_status = made.media_buy_status;
    receipt.confirmed_at = made.confirmed_at;
    receipt.warnings = made.warnings;
    receipt.ext = made.ext;
    receipt
}

/// The buyer's receipt for a buy that was `changed` to the terms of `plan`.
pub(super) fn amendment_receipt(
    call: Call<'_>,
    plan: Plan,
    changed: UpdateMediaBuySuccess,
) -> MediaBuyCommitmentSuccess {
    let actions = changed.available_actions;
    let mut receipt = commitment(call, plan, changed.media_buy_id, changed.revision, actions);
    receipt.name = changed.name;
    receipt.media_buy_status = changed.media_buy_status;
    receipt.warnings = changed.warnings;
    receipt.ext = changed.ext;
    receipt
}

fn commitment(
    call: Call<'_>,
    plan: Plan,
    buy: MediaBuyId,
    revision: Option<i64>,
    allowed: Option<Vec<MediaBuyAvailableAction>>,
) -> MediaBuyCommitmentSuccess {
    let bound = plan.product_ids().zip(&plan.packages).zip(0_i64..);
    let bindings = bound.map(|((product, package), index)| {
        MediaBuyCommitmentPurchaseBinding::new(index, product, package)
    });
    let bindings: Vec<_> = bindings.collect();
    let actions = handover::actions(call, allowed.iter().flatten(), Some(plan.terms()));
    MediaBuyCommitmentSuccess::new(buy, revision.unwrap_or(1), plan.proposal, bindings, actions)
}
