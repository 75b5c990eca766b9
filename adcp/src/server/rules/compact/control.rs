//! `control_media_buy`, as an `update_media_buy`, and which compact tool does each action.

use serde_json::{Value, json};

use super::mapping;
use crate::Result;
use crate::server::Call;
use crate::server::rules::sales::ROLLUPS;
use crate::server::rules::values::Object;
use crate::server::rules::{Flow, Rules};
use crate::types::tools::{ControlMediaBuy, UpdateMediaBuy};
use crate::types::{ControlMediaBuySuccess, UpdateMediaBuySuccess, Wire, tool};

pub(super) async fn control(call: Call<'_>) -> Result<Flow<ControlMediaBuy>> {
    let request = call.input.to_value();
    for (index, package) in request.list("packages").iter().enumerate() {
        mapping::refuse(package, &format!("/packages/{index}"), &["catalog_ids"])?;
    }
    let update = mapping::request_of::<UpdateMediaBuy>(call, &request)?;
    call.delegate::<UpdateMediaBuy, ControlMediaBuy>(update).await
}

pub(super) fn controlled(
    changed: &UpdateMediaBuySuccess,
    rules: &Rules,
) -> Result<ControlMediaBuySuccess> {
    let changed = changed.to_value();
    let affected: Vec<_> =
        changed.list("affected_packages").iter().map(|package| &package["package_id"]).collect();
    let mut answer = changed.only(&[
        "media_buy_id",
        "revision",
        "media_buy_status",
        "implementation_date",
        "warnings",
    ]);
    answer.fill(&json!({ "status": "completed", "affected_package_ids": affected, "available_actions": actions(&changed, rules) }));
    mapping::output::<ControlMediaBuy>(&answer)
}

/// The compact tool that does an action. No such tool shortens a flight or adds a package.
fn task(action: &str) -> Option<&'static str> {
    match action {
        "replace_creative" | "update_creative_assignments" | "remove_creative" => {
            Some("sync_creatives")
        }
        "extend_flight" => Some("refine_proposals"),
        "shorten_flight" | "update_flight_dates" | "add_packages" => None,
        _ => Some("control_media_buy"),
    }
}

/// The actions in an answer to a create or an update, each with the tool that does it.
pub(super) fn actions(answer: &Value, rules: &Rules) -> Vec<Value> {
    let entries = match answer["available_actions"].as_array() {
        Some(entries) => entries.clone(),
        None => answer
            .list("valid_actions")
            .iter()
            .map(|action| json!({ "action": action, "mode": "self_serve" }))
            .collect(),
    };
    let mut actions: Vec<Value> = Vec::new();
    for entry in &entries {
        let own = [entry.word("action")];
        let fine =
            ROLLUPS.iter().find(|(coarse, _)| *coarse == own[0]).map_or(&own[..], |(_, fine)| fine);
        for action in fine {
            let task =
                task(action).filter(|task| tool(task).is_some_and(|tool| rules.offers(tool)));
            if task.is_some() && actions.iter().all(|known| known["action"] != *action) {
                let mut routed = json!({ "task": task, "action": action });
                routed.fill(entry);
                actions.push(routed);
            }
        }
    }
    actions
}
