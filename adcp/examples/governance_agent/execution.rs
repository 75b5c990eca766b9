//! A seller's checks: of what it is about to book or change, and of what it has delivered.

use adcp::governance::{Claims, Phase, Rejection, new_id, statement_digest};
use adcp::platform::Records;
use adcp::prelude::*;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::audit;
use crate::ledger::{Action, Ledger, no_action};
use crate::rules::{self, Reach, breach};
use crate::{Governor, conflict, invalid};

use CheckGovernanceRequestDeliveryMetricsPacing as Pace;

/// The seller's statement in each approved delivery check, by the check's id.
pub fn statements(cx: &Ctx<Governor>) -> Records<'_, CheckGovernanceDeliveryStatement> {
    cx.records("statement")
}

pub async fn check(
    agent: &Governor,
    req: &CheckGovernanceRequest,
    cx: &Ctx<Governor>,
) -> Result<CheckGovernanceResponse> {
    let (Some(token), Some(planned)) = (&req.governance_context, req.planned_delivery.as_deref())
    else {
        return Err(invalid("/tool", "a check has a tool and its payload, or a planned delivery"));
    };
    let sent = agent.issuer.read(token)?;
    if sent.exp < Timestamp::now().as_second() {
        return Err(Rejection::Expired.into());
    }
    let plan_id = Ledger::index(cx).get(&sent.sub).await?;
    let is_its_own = |id: &PlanId| {
        sent.aud == req.caller.as_str() && req.plan_id.as_ref().is_none_or(|named| named == id)
    };
    let plan_id = plan_id.filter(is_its_own).ok_or_else(no_action)?;
    let phase = match req.phase {
        Some(GovernancePhase::Modification) => Phase::Modification,
        Some(GovernancePhase::Delivery) => Phase::Delivery,
        _ => Phase::Purchase,
    };
    let statement = (phase == Phase::Delivery).then(|| statement(req, planned)).transpose()?;

    let judge = |ledger: &mut Ledger| {
        ledger.action(&sent.sub)?.checks += 1;
        match &statement {
            Some(statement) => delivery(ledger, &sent.sub, req, statement),
            None => commitment(ledger, &sent.sub, phase, req, planned),
        }
    };
    let (mut ledger, findings) = Ledger::change(cx, &plan_id, judge).await?;
    let action = ledger.action(&sent.sub)?.clone();

    let mut response =
        if findings.iter().any(|own| own["severity"] == EscalationSeverity::Critical.as_str()) {
            audit::denied(findings)
        } else {
            let ceiling = Money::of_minor(action.amount, &ledger.plan.budget.currency)?;
            let claims = Claims {
                sub: sent.sub,
                plan_hash: ledger.plan_hash.clone(),
                aud: sent.aud.clone(),
                caller: sent.aud,
                check_id: new_id(),
                media_buy_id: planned.media_buy_id.as_deref().map(str::to_owned),
                authorized_commitment: (phase != Phase::Delivery).then(|| ceiling.into()),
                ..agent.issuer.claims(phase)
            };
            let claims = claims.decided(&json!(findings))?;
            if let Some(statement) = &statement {
                statements(cx).put(&claims.check_id, statement).await?;
            }
            let mut response =
                audit::approved(&claims, &agent.issuer.sign(&claims).await?, findings)?;
            let wait = SignedDuration::from_secs(agent.settings.check_every_seconds.into());
            response["next_check"] = json!(DateTime::from(Timestamp::now() + wait));
            response
        };
    response["check_type"] = json!(CheckGovernanceCheckType::Execution);
    if let Some(statement) = statement {
        response["delivery_statement"] = statement.to_value();
    }
    let tool = action.intent.authorized_task.unwrap_or_default();
    audit::check(cx, &ledger, req, &tool, &response).await
}

/// Judges a purchase or a change. The first that is approved narrows the reservation to the seller's own figure.
fn commitment(
    ledger: &mut Ledger,
    id: &str,
    phase: Phase,
    req: &CheckGovernanceRequest,
    planned: &PlannedDelivery,
) -> Result<Vec<Value>> {
    let (stated, at, tools) = match phase {
        Phase::Purchase => (
            planned.total_budget.zip(planned.currency.as_deref()),
            "/planned_delivery/total_budget",
            [CreateMediaBuy::INFO, BuyProducts::INFO, AcceptProposal::INFO],
        ),
        _ => (
            req.execution_commitment.as_ref().map(|own| (own.amount, own.currency.as_str())),
            "/execution_commitment",
            [UpdateMediaBuy::INFO, ControlMediaBuy::INFO, AcceptProposal::INFO],
        ),
    };
    let (amount, currency) = stated.ok_or_else(|| invalid(at, "the amount is needed"))?;
    let amount = ledger.minor(amount, currency, at)?;
    let countries =
        planned.geo.iter().flat_map(|geo| geo.countries.iter().chain(&geo.regions).flatten());
    let times = planned.start_time.iter().chain(&planned.end_time);
    let reach = Reach {
        countries: countries.map(String::as_str).collect(),
        channels: planned.channels.iter().flatten().map(Channel::as_str).collect(),
        times: times.filter_map(|time| time.timestamp().ok()).collect(),
    };
    let mut findings = rules::reach(&ledger.plan, req.caller.as_str(), &reach);
    // A seller reads these findings, so they give none of the plan's figures.
    if amount > 0 && ledger.remaining()? < 0 {
        findings.push(breach("budget_authority", "The plan has been cut since it approved this."));
    }

    let action = ledger.action(id)?;
    let is_for_tool =
        |tool: &&ToolInfo| action.intent.authorized_task.as_deref() == Some(tool.name);
    if action.outcome.is_some() || !tools.iter().any(is_for_tool) {
        findings
            .push(breach("budget_authority", "The approval is settled, or is for another task."));
    } else if amount > action.amount {
        findings.push(breach("budget_authority", "This is more than the buyer was approved for."));
    }
    if findings.is_empty() && !action.is_executed {
        (action.amount, action.is_executed) = (amount, true);
        action.media_buy_id = planned.media_buy_id.as_deref().map(str::to_owned);
    }
    Ok(findings)
}

/// The seller's statement as it is kept, if its digest is right.
fn statement(
    req: &CheckGovernanceRequest,
    planned: &PlannedDelivery,
) -> Result<CheckGovernanceDeliveryStatement> {
    let incomplete = || invalid("/delivery_metrics", "a whole statement of one buy is needed");
    let (metrics, buy) = req
        .delivery_metrics
        .as_deref()
        .zip(planned.media_buy_id.as_deref())
        .ok_or_else(incomplete)?;
    if metrics.statement_digest != Some(statement_digest(buy, &metrics.to_value())?) {
        return Err(invalid("/delivery_metrics/statement_digest", "it is not this statement's"));
    }
    let statement = json!({
        "statement_id": metrics.statement_id,
        "statement_digest": metrics.statement_digest,
        "sequence": metrics.sequence,
        "issued_at": metrics.issued_at,
        "seller_reference": buy,
        "reporting_period": metrics.reporting_period,
        "cumulative_spend": metrics.cumulative_spend,
        "currency": metrics.currency,
        "canonical_payload": { "seller_reference": buy, "delivery_metrics": metrics },
    });
    Wire::from_value(&statement).map_err(|_| incomplete())
}

/// Records a statement, and judges the delivery that it shows.
fn delivery(
    ledger: &mut Ledger,
    id: &str,
    req: &CheckGovernanceRequest,
    statement: &CheckGovernanceDeliveryStatement,
) -> Result<Vec<Value>> {
    let at = "/delivery_metrics/cumulative_spend";
    let spend = ledger.minor(statement.cumulative_spend, &statement.currency, at)?;
    let (action, buy) = (ledger.action(id)?, &statement.seller_reference);
    let own = (statement.sequence, statement.statement_digest.clone());
    if action.delivery.last.as_ref().is_some_and(|last| *last != own && last.0 >= own.0) {
        return Err(conflict("a statement's sequence must be above the last one's"));
    } else if action.media_buy_id.get_or_insert_with(|| buy.clone()) != buy {
        return Err(no_action());
    }
    (action.delivery.last, action.delivery.stated_spend) = (Some(own), spend);
    let has_failed = action.has_failed();

    let metrics = req.delivery_metrics.as_deref();
    let reach = Reach {
        countries: delivered(metrics.and_then(|own| own.geo_distribution.as_ref())),
        channels: delivered(metrics.and_then(|own| own.channel_distribution.as_ref())),
        ..Reach::default()
    };
    let mut findings = rules::reach(&ledger.plan, req.caller.as_str(), &reach);
    // A buy's budget is that of its purchase and of each change.
    let is_of_buy = |own: &Action| {
        own.intent.aud == req.caller.as_str()
            && own.media_buy_id.as_ref().or(own.seller_reference.as_ref()) == Some(buy)
    };
    if has_failed {
        findings
            .push(breach("budget_authority", "The buyer has reported that this was not booked."));
    } else if spend > ledger.sum(|own| if is_of_buy(own) { own.obligation() } else { 0 }) {
        findings.push(breach("budget_authority", "The buy has spent more than was approved."));
    }
    let pacing = metrics.and_then(|own| own.pacing.as_ref());
    if let Some(pacing @ (Pace::Ahead | Pace::Behind)) = pacing {
        findings.push(rules::finding(
            "delivery_pacing",
            EscalationSeverity::Warning,
            format!("Delivery is {}.", pacing.as_str()),
        ));
    }
    Ok(findings)
}

/// The countries or channels that have had a share of the delivery.
fn delivered(shares: Option<&std::collections::BTreeMap<String, f64>>) -> Vec<&str> {
    let shares = shares.into_iter().flatten();
    shares.filter(|(_, share)| **share > 0.0).map(|(name, _)| name.as_str()).collect()
}
