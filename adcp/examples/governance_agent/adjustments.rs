//! `report_plan_adjustment`. A seller reports one, and it counts only once the plan's owner accepts it.

use adcp::governance::payload_hash;
use adcp::prelude::*;
use serde_json::json;

use crate::ledger::{Adjustment, AdjustmentType, Ledger};
use crate::{Governor, audit, conflict, invalid};

use ReportPlanAdjustmentState as State;

pub async fn report(
    req: &ReportPlanAdjustmentRequest,
    cx: &Ctx<Governor>,
) -> Result<ReportPlanAdjustmentResponse> {
    let apply = |ledger: &mut Ledger| match req.action {
        ReportPlanAdjustmentRequestAction::Review => review(ledger, req, cx),
        _ => enter(ledger, req, cx),
    };
    let changed = Ledger::change(cx, &req.plan_id, apply).await;
    // A seller is not told which plans exist.
    let hide =
        |error: Error| if *error.code() == ErrorCode::PlanNotFound { not_found() } else { error };
    let (ledger, (id, own)) = changed.map_err(hide)?;

    let restores = own.state == State::Verified && ledger.restores(&own.kind);
    let restored = ledger.major(if restores { own.amount } else { 0 });
    let amount =
        json!({ "amount": ledger.major(own.amount), "currency": ledger.plan.budget.currency });
    let entry = json!({
        "type": GetPlanAuditLogsPlanEntryType::Adjustment,
        "outcome_id": req.outcome_id,
        "seller_adjustment_id": req.seller_adjustment_id,
        "adjustment_type": own.kind,
        "adjustment_state": own.state,
        "amount": amount,
        "headroom_restored": restored,
        "reason": req.reason,
        "evidence": req.evidence,
    });
    audit::enter(cx, &req.plan_id, entry).await?;
    let mut summary = ledger.totals();
    summary["budget_remaining"] = ledger.major(ledger.remaining()?).into();
    Ok(Wire::from_value(&json!({
        "adjustment_id": id,
        "adjustment_state": own.state,
        "adjustment_type": own.kind,
        "amount": amount,
        "headroom_restored": restored,
        "plan_summary": summary,
    }))?)
}

fn enter(
    ledger: &mut Ledger,
    req: &ReportPlanAdjustmentRequest,
    cx: &Ctx<Governor>,
) -> Result<(String, Adjustment)> {
    let (Some(outcome_id), Some(kind), Some(amount)) =
        (&req.outcome_id, &req.adjustment_type, &req.amount)
    else {
        return Err(invalid("/action", "a report has an outcome, a type and an amount"));
    };
    let found = ledger.actions.get(outcome_id).filter(|own| {
        cx.account().is(&own.intent.aud)
            && matches!(own.outcome, Some((OutcomeType::Completed, _)))
            && own.seller_reference == req.seller_reference
    });
    let action = found.ok_or_else(not_found)?;
    let id = payload_hash(&json!([action.intent.aud, req.seller_adjustment_id]))?;
    if let Some(earlier) = ledger.actions.values().find_map(|own| own.adjustments.get(&id)) {
        let is_repeat = earlier.keys.contains(&req.idempotency_key);
        return is_repeat.then(|| (id, earlier.clone())).ok_or_else(|| conflict("its id is taken"));
    }
    let amount = ledger.minor(amount.amount, &amount.currency, "/amount")?;
    let standing = action.adjustments.values().filter(|own| own.state != State::Disputed);
    if standing.map(|own| own.amount).sum::<i64>() + amount > action.amount {
        return Err(invalid("/amount", "the adjustments would exceed the commitment"));
    }
    let keys = vec![req.idempotency_key.clone()];
    let adjustment = Adjustment { kind: kind.clone(), amount, state: State::Reported, keys };
    ledger.action(outcome_id)?.adjustments.insert(id.clone(), adjustment.clone());
    Ok((id, adjustment))
}

fn review(
    ledger: &mut Ledger,
    req: &ReportPlanAdjustmentRequest,
    cx: &Ctx<Governor>,
) -> Result<(String, Adjustment)> {
    let id = req.adjustment_id.clone().unwrap_or_default();
    let mut actions = ledger.actions.values_mut().filter(|_| cx.account().is(&ledger.owner));
    let action = actions.find(|own| own.adjustments.contains_key(&id)).ok_or_else(not_found)?;
    let mut own = action.adjustments[&id].clone();
    if own.state != State::Reported {
        let is_repeat = own.keys.contains(&req.idempotency_key);
        return is_repeat.then_some((id, own)).ok_or_else(|| conflict("it has been reviewed"));
    }
    own.state = State::Disputed;
    if req.decision == Some(ReportPlanAdjustmentRequestDecision::Accept) {
        let delivery = &action.delivery;
        let undelivered = action.obligation() - delivery.stated_spend.max(delivery.observed_spend);
        if !delivery.disputed.is_empty() {
            return Err(conflict("the buy's delivery is in dispute"));
        } else if own.kind == AdjustmentType::Decommitment
            && (delivery.last.is_none() || own.amount > undelivered)
        {
            let why = "only what the seller has stated to be undelivered can be decommitted";
            return Err(invalid("/adjustment_id", why));
        }
        own.state = State::Verified;
    }
    own.keys.push(req.idempotency_key.clone());
    action.adjustments.insert(id.clone(), own.clone());
    Ok((id, own))
}

fn not_found() -> Error {
    Error::new(ErrorCode::ReferenceNotFound, "no such outcome or adjustment")
}
