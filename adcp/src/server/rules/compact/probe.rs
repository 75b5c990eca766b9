//! The test controller's scenarios for the compact tools.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::plan::{self, Plan};
use crate::controller::{Refusal, text};
use crate::server::Call;
use crate::server::rules::sales::Fixtures;
use crate::server::rules::values::Object;
use crate::types::json::Node;

pub(super) async fn run(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    match text(params, "operation")? {
        "expire_proposal" => expire(text(params, "proposal_id")?, call).await,
        _ => prepare(params, call).await,
    }
}

/// Makes a seeded product offer what the protocol asks of a prepared one: a budget that the buyer can lower.
pub(super) async fn prepare(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "product_id")?;
    // A list of actions rules out all others, so it has those that a product without one allows.
    let actions = [
        "decrease_budget",
        "pause",
        "resume",
        "cancel",
        "update_name",
        "update_budget",
        "update_dates",
        "update_packages",
        "sync_creatives",
    ];
    let offered = json!({ "allowed_actions": actions.map(|action| json!({ "action": action, "modes": ["self_serve"] })) });
    let fixtures = Fixtures::of(call).ok_or_else(|| Refusal::not_found("overlay"))?;
    if !fixtures.complete(id, &offered).await? {
        return Err(Refusal::not_found("seeded product"));
    }
    Ok(json!({ "simulated": { "prepared": true, "product_id": id } }))
}

async fn expire(id: &str, call: Call<'_>) -> Result<Value, Refusal> {
    let lapse = |plans: &mut Vec<Plan>| {
        let plan = &mut plans[0];
        if plan.status() != "committed" || plan.declined.is_some() || plan.taken_by.is_some() {
            return Err(plan::invalid_state(
                "/params/proposal_id",
                "the proposal has no hold that could lapse",
            ));
        }
        plan.lapsed = true;
        Ok(())
    };
    let plan =
        plan::change(call, &[(id, "/params/proposal_id".to_owned())], lapse).await?.remove(0);
    let end = plan.proposal.instant("expires_at");
    if let Some(parent) = plan.proposal["parent_proposal_id"].as_str() {
        let free = |plans: &mut Vec<Plan>| {
            plans[0].held_until.take_if(|until| Some(*until) == end);
            Ok(())
        };
        plan::change(call, &[(parent, String::new())], free).await?;
    }
    let after = end.and_then(|end| end.checked_add(SignedDuration::from_millis(1)).ok());
    Ok(
        json!({ "simulated": { "expiry_processed": true, "proposal_id": id, "target_time": after } }),
    )
}
