//! The record of each decision and report, and `get_plan_audit_logs`.

use adcp::governance::{Claims, new_id};
use adcp::platform::Records;
use adcp::prelude::*;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Governor;
use crate::ledger::{Action, Ledger};

use GetPlanAuditLogsPlanEntryType as Entry;
use GetPlanAuditLogsPlanGovernedActionStatus as Status;
use GovernanceDecision as Decision;

/// A plan's entries. Their ids sort by time.
fn entries<'a>(cx: &'a Ctx<Governor>, plan_id: &str) -> Records<'a, Value> {
    cx.records(&format!("audit of {plan_id}"))
}

pub async fn enter(cx: &Ctx<Governor>, plan_id: &str, mut entry: Value) -> Result<()> {
    let id = new_id();
    (entry["id"], entry["timestamp"]) = (json!(id), json!(DateTime::now()));
    entry.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, own| !own.is_null()));
    entries(cx, plan_id).put(&id, &entry).await
}

/// The response to an approved check, without its type.
pub fn approved(claims: &Claims, token: &str, findings: Vec<Value>) -> Result<Value> {
    let expiry = Timestamp::from_second(claims.exp).map_err(Error::internal)?;
    Ok(json!({
        "check_id": claims.check_id,
        "verdict": Decision::Approved,
        "explanation": "This is within the plan.",
        "findings": findings,
        "governance_context": token,
        "expires_at": DateTime::from(expiry),
    }))
}

/// The response to a denied one.
pub fn denied(findings: Vec<Value>) -> Value {
    let reasons: Vec<_> = findings.iter().filter_map(|own| own["explanation"].as_str()).collect();
    json!({ "check_id": new_id(), "verdict": Decision::Denied, "explanation": reasons.join(" "), "findings": findings })
}

/// Enters a check, and gives its response.
pub async fn check(
    cx: &Ctx<Governor>,
    ledger: &Ledger,
    req: &CheckGovernanceRequest,
    tool: &str,
    response: &Value,
) -> Result<CheckGovernanceResponse> {
    let mut entry = json!({ "type": Entry::Check, "caller": req.caller, "tool": tool, "plan_hash": ledger.plan_hash });
    let shared = ["verdict", "check_type", "explanation", "findings", "delivery_statement"];
    for name in shared.into_iter().chain(["governance_context"]) {
        entry[name] = response[name].clone();
    }
    enter(cx, &ledger.plan.plan_id, entry).await?;
    Ok(Wire::from_value(response)?)
}

pub async fn logs(
    req: &GetPlanAuditLogsRequest,
    cx: &Ctx<Governor>,
) -> Result<GetPlanAuditLogsResponse> {
    let mut plans = Vec::new();
    for id in req.plan_ids.iter().flatten() {
        let (ledger, entries) = (Ledger::owned(cx, id).await?, entries(cx, id).all().await?);
        let count =
            |name: &str, value: &str| entries.iter().filter(|own| own[name] == value).count();
        let mut budget = ledger.totals();
        budget["authorized"] = ledger.plan.budget.total.into();
        budget["committed"] = ledger.major(ledger.committed()).into();
        budget["remaining"] = ledger.major(ledger.remaining()?).into();
        let actions: Vec<_> = ledger.actions.values().map(|own| governed(&ledger, own)).collect();
        let mut plan = json!({
            "plan_id": id,
            "plan_version": ledger.version,
            "status": GetPlanAuditLogsPlanStatus::Active,
            "budget": budget,
            "governed_actions": actions,
            "summary": {
                "checks_performed": count("type", Entry::Check.as_str()),
                "outcomes_reported": count("type", Entry::Outcome.as_str()),
                "statuses": {
                    "approved": count("verdict", Decision::Approved.as_str()),
                    "denied": count("verdict", Decision::Denied.as_str()),
                    "conditions": count("verdict", Decision::Conditions.as_str()),
                },
            },
        });
        if req.include_entries == Some(true) {
            plan["entries"] = entries.into();
        }
        plans.push(plan);
    }
    Ok(Wire::from_value(&json!({ "plans": plans }))?)
}

fn governed(ledger: &Ledger, action: &Action) -> Value {
    let mut row = json!({
        "governance_context": action.token,
        "purchase_type": action.purchase_type,
        "status": if action.has_failed() { Status::Completed } else { Status::Active },
        "committed": ledger.major(action.committed()),
        "check_count": action.checks,
    });
    if let Some(reference) = &action.seller_reference {
        row["seller_reference"] = json!(reference);
    }
    if action.delivery.last.is_some() {
        row["seller_reported_spend"] = ledger.major(action.delivery.stated_spend).into();
    }
    row
}
