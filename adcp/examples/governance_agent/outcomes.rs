//! `report_plan_outcome`. The ledger keeps its own amounts, and a report that differs is a finding.

use adcp::governance::new_id;
use adcp::prelude::*;
use serde_json::{Value, json};

use crate::ledger::{Ledger, no_action};
use crate::rules::finding;
use crate::{Governor, audit, conflict, execution, invalid};

use ReportPlanOutcomeDeliveryPeriodState as Period;
use ReportPlanOutcomeDeliveryReconciliationStatus as Reconciliation;
use ReportPlanOutcomeState as State;

pub async fn report(
    agent: &Governor,
    req: &ReportPlanOutcomeRequest,
    cx: &Ctx<Governor>,
) -> Result<ReportPlanOutcomeResponse> {
    let mut ledger = Ledger::owned(cx, &req.plan_id).await?;
    let claims = agent.issuer.read(req.governance_context.as_deref().unwrap_or_default())?;
    let purchase_type = req.purchase_type.clone().unwrap_or(PurchaseType::MediaBuy);
    if req.check_id.as_ref() != Some(&claims.check_id) {
        return Err(no_action());
    } else if ledger.action(&claims.sub)?.purchase_type != purchase_type {
        return Err(invalid("/purchase_type", "it is not that of the approval"));
    }
    let (ledger, mut response) = match (&req.outcome, req.delivery.as_deref()) {
        (OutcomeType::Delivery, Some(seen)) => {
            let statement = execution::statements(cx).get(&claims.check_id).await?;
            let statement =
                statement.ok_or_else(|| invalid("/check_id", "it is no delivery check"))?;
            Ledger::change(cx, &req.plan_id, |own| observe(own, &claims.sub, seen, &statement))
                .await?
        }
        _ => {
            let is_manager = cx.account().is_manager;
            Ledger::change(cx, &req.plan_id, |own| settle(own, &claims.sub, req, is_manager))
                .await?
        }
    };
    if req.outcome == OutcomeType::Failed && ledger.actions[&claims.sub].has_failed() {
        // Its amount is free again, so its token must buy nothing.
        cx.revoke_approval(&ledger.actions[&claims.sub].intent).await?;
    }
    let has_findings = response.get("findings").is_some();
    response["outcome_state"] = json!(if has_findings { State::Findings } else { State::Accepted });
    response["plan_summary"] = json!({
        "total_committed": ledger.major(ledger.committed()),
        "budget_remaining": ledger.major(ledger.remaining()?),
    });
    let entry = json!({
        "type": GetPlanAuditLogsPlanEntryType::Outcome,
        "outcome": req.outcome,
        "outcome_id": response["outcome_id"],
        "committed_budget": response["committed_budget"],
        "findings": response["findings"],
        "delivery": req.delivery,
        "error": req.error,
        "governance_context": req.governance_context,
    });
    audit::enter(cx, &req.plan_id, entry).await?;
    Ok(Wire::from_value(&response)?)
}

/// Ends an action, once. The outcome's id is the action's.
fn settle(
    ledger: &mut Ledger,
    id: &str,
    req: &ReportPlanOutcomeRequest,
    is_manager: bool,
) -> Result<Value> {
    let made = req.seller_response.as_deref();
    let currency = &ledger.plan.budget.currency;
    let at = "/seller_response/committed_budget";
    let reported = made.and_then(|own| own.committed_budget);
    let reported = reported.map(|amount| ledger.minor(amount, currency, at)).transpose()?;

    let action = ledger.action(id)?;
    if req.outcome == OutcomeType::Failed && action.is_executed && !is_manager {
        let why = "The seller was approved to book this, so it stays committed until a manager reports that it failed.";
        let (amount, findings) =
            (action.amount, [finding("budget_authority", EscalationSeverity::Warning, why)]);
        return Ok(
            json!({ "outcome_id": new_id(), "committed_budget": ledger.major(amount), "findings": findings }),
        );
    }
    let outcome = (req.outcome.clone(), req.idempotency_key.clone());
    if *action.outcome.get_or_insert_with(|| outcome.clone()) != outcome {
        return Err(conflict("this action's outcome has been reported"));
    }
    action.seller_reference = made.and_then(|own| own.seller_reference.clone());
    let committed = action.committed();
    let mut response = json!({ "outcome_id": id, "committed_budget": ledger.major(committed) });
    if reported.is_some_and(|reported| reported != committed) {
        let why = "The reported amount is not the approved one, which stays committed.";
        response["findings"] =
            json!([finding("budget_authority", EscalationSeverity::Warning, why)]);
    }
    Ok(response)
}

/// Compares what the buyer has seen with the seller's statement.
fn observe(
    ledger: &mut Ledger,
    id: &str,
    seen: &ReportPlanOutcomeRequestDelivery,
    stated: &CheckGovernanceDeliveryStatement,
) -> Result<Value> {
    let (own, theirs) = (&seen.reporting_period, &stated.reporting_period);
    let is_comparable = seen.currency == stated.currency
        && own.start.timestamp().ok() == theirs.start.timestamp().ok()
        && own.end.timestamp().ok() == theirs.end.timestamp().ok();
    let agrees = is_comparable && seen.cumulative_spend == stated.cumulative_spend;
    let is_copy = seen.source == ReportPlanOutcomeRequestDeliverySource::SellerStatementCopy;
    let is_same_statement = seen.seller_statement_id.as_ref() == Some(&stated.statement_id)
        && seen.seller_statement_digest.as_ref() == Some(&stated.statement_digest);
    if is_copy && is_same_statement && !agrees {
        return Err(invalid("/delivery", "the figures are not those that the digest covers"));
    }
    let is_disputed = !is_comparable || (is_copy && !is_same_statement);
    let spend =
        is_comparable.then(|| ledger.minor(seen.cumulative_spend, &seen.currency, "/delivery"));

    let (delivery, period) = (&mut ledger.action(id)?.delivery, &stated.statement_id);
    if delivery.closed.contains(period) {
        return Err(conflict("this period is closed"));
    }
    delivery.observed_spend = spend.transpose()?.unwrap_or(delivery.observed_spend);
    let is_closed = seen.period_closed == Some(true);
    delivery.disputed.remove(period);
    if is_closed {
        delivery.closed.insert(period.clone());
    } else if is_disputed {
        delivery.disputed.insert(period.clone());
    }
    let status = match (is_disputed, agrees) {
        (false, true) => Reconciliation::Consistent,
        _ if is_closed => Reconciliation::ClosedUnresolved,
        (true, _) => Reconciliation::Disputed,
        (false, false) => Reconciliation::MeasurementVariance,
    };
    let mut response = json!({
        "outcome_id": new_id(),
        "delivery_reconciliation_status": status,
        "delivery_period_state": if is_closed { Period::Closed } else { Period::Open },
    });
    if is_disputed || !agrees {
        let why = "The buyer's record is not the seller's statement.";
        response["findings"] =
            json!([finding("delivery_evidence", EscalationSeverity::Warning, why)]);
    }
    Ok(response)
}
