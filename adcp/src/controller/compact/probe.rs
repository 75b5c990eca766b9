//! Prepares a seeded product for the compact tools, and ends a proposal's hold.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::controller::{Refusal, discovery, text};
use crate::domain::proposals::{Plan, invalid_state};
use crate::server::Call;
use crate::services::compact::plans;
use crate::types::json::Node;
use crate::types::{MediaBuyAvailableActionId as Action, ProductAllowedAction, ProposalId};

pub(super) async fn run(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    match text(params, "operation")? {
        "expire_proposal" => expire(&text(params, "proposal_id")?.into(), call).await,
        _ => prepare(params, call).await,
    }
}

/// Makes a seeded product offer what the protocol asks of a prepared one: a budget that the buyer can lower.
pub(super) async fn prepare(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "product_id")?;
    // A list of actions rules out all others, so it has those that a product without one allows.
    let actions = [
        Action::DecreaseBudget,
        Action::Pause,
        Action::Resume,
        Action::Cancel,
        Action::UpdateName,
        Action::UpdateBudget,
        Action::UpdateDates,
        Action::UpdatePackages,
        Action::SyncCreatives,
    ];
    let allowed = actions.map(|action| ProductAllowedAction::new(action, ["self_serve"]));
    let offered = json!({ field!(Product.allowed_actions): allowed });
    if !discovery::prepare(call, id, &offered).await? {
        return Err(Refusal::not_found("seeded product"));
    }
    Ok(json!({ "simulated": { "prepared": true, "product_id": id } }))
}

/// Moves a hold's end into the past, so that the live rules find it expired.
async fn expire(id: &ProposalId, call: Call<'_>) -> Result<Value, Refusal> {
    let at = "/params/proposal_id";
    let mut end = None;
    let lapse = |plans: &mut Vec<Plan>| {
        for plan in plans {
            if !plan.is_committed() || plan.declined.is_some() || plan.is_used() {
                return Err(invalid_state(at, "the proposal has no hold that could lapse"));
            }
            end = plan.expires_at();
            plan.proposal.expires_at =
                Some((Timestamp::now() - SignedDuration::from_secs(1)).into());
        }
        Ok(())
    };
    let lapsed = plans::change(call, &[(id, at.to_owned())], lapse).await?;
    for draft in lapsed.iter().filter_map(|plan| plan.proposal.parent_proposal_id.as_ref()) {
        let free = |plans: &mut Vec<Plan>| {
            for plan in plans {
                plan.held_until.take_if(|until| Some(*until) == end);
            }
            Ok(())
        };
        plans::change(call, &[(draft, at.to_owned())], free).await?;
    }
    let after = end.and_then(|end| end.checked_add(SignedDuration::from_millis(1)).ok());
    Ok(
        json!({ "simulated": { "expiry_processed": true, "proposal_id": id, "target_time": after } }),
    )
}
