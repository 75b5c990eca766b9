//! A commitment under a campaign plan: the check, the request and the report of its outcome.

use std::borrow::Borrow;

use serde_json::{Value, json};

use super::answer::{is_auth_failure, quote, unusable};
use super::send::bare_origin;
use super::{Client, Done};
use crate::types::tools::{CheckGovernance, ReportPlanOutcome};
use crate::types::{
    CheckGovernanceCondition, CheckGovernanceRequest, CheckGovernanceRequestProposedCommitment,
    CheckGovernanceResponse, ErrorCode, GovernanceDecision, OutcomeType, PlanId, PurchaseType,
    Recovery, ReportPlanOutcomeRequest, ReportPlanOutcomeRequestSellerResponse,
    ReportedOutcomeError, Tool, Wire,
};
use crate::wire::digest::sha256_hex;
use crate::{Error, Money, Result};

/// How often a request is adjusted and checked again. The spec has an agent give up after as many.
const ADJUSTMENTS: usize = 3;

/// A campaign plan that a governance agent holds, as its buyer uses it.
#[derive(Clone)]
pub struct GovernedPlan {
    agent: Client,
    id: PlanId,
    caller: String,
}

/// A commitment that was approved and made.
#[non_exhaustive]
pub struct Governed<T: Tool> {
    /// The seller's response.
    pub response: Done<T>,
    /// The conditions that the request was changed to meet.
    pub conditions: Vec<CheckGovernanceCondition>,
    /// The approval, with its `check_id`, its `governance_context` and any findings.
    pub approval: CheckGovernanceResponse,
    /// The governance agent's response to the report. The commitment stands even if this is an error.
    pub report: Result<Done<ReportPlanOutcome>>,
}

impl GovernedPlan {
    /// The plan `id` at the governance `agent`, which knows this buyer by the URL `caller`.
    pub fn new(agent: Client, id: impl Into<PlanId>, caller: impl Into<String>) -> GovernedPlan {
        GovernedPlan { agent, id: id.into(), caller: caller.into() }
    }

    /// Has a request approved, sends it to `seller` with the approval, waits for its end and reports that.
    ///
    /// `amount` is the most that the request commits; for a change, it is the increase. A condition that gives a value
    /// is applied to the request. A denial, or any other condition, is `GOVERNANCE_DENIED`, and the seller is sent nothing.
    /// A refusal by the seller is reported, which frees the amount. An unknown outcome is not: retry with the same request.
    pub async fn commit<T: Tool>(
        &self,
        seller: &Client,
        request: impl Borrow<T::Request>,
        amount: Money,
    ) -> Result<Governed<T>> {
        let check = self.intent::<T>(seller, request.borrow(), amount).await?;
        self.carry_out(seller, check).await
    }

    /// The check that [`commit`](Self::commit) begins with. To add to it, such as the `proposal` that
    /// `accept_proposal` needs, change it and give it to [`carry_out`](Self::carry_out).
    pub async fn intent<T: Tool>(
        &self,
        seller: &Client,
        request: &T::Request,
        amount: Money,
    ) -> Result<CheckGovernanceRequest> {
        // The approval is bound to every field, so it must see those that the client adds.
        let mut payload: Value = serde_json::from_slice(&seller.as_sent::<T>(request).await?)?;
        if let Some(fields) = payload.as_object_mut() {
            fields.remove(field!(CheckGovernanceRequest.governance_context));
        }
        let ceiling =
            CheckGovernanceRequestProposedCommitment::new(amount.to_f64(), amount.currency());
        Ok(CheckGovernanceRequest::new(self.caller.as_str())
            .plan_id(self.id.clone())
            .target_agent(bare_origin(seller.url()))
            .purchase_type(purchase_type(T::INFO.name))
            .proposed_commitment(ceiling)
            .tool(T::INFO.name)
            .payload(payload))
    }

    /// Does what [`commit`](Self::commit) does, from an [intent](Self::intent) for the same tool and seller.
    pub async fn carry_out<T: Tool>(
        &self,
        seller: &Client,
        mut check: CheckGovernanceRequest,
    ) -> Result<Governed<T>> {
        let (approval, conditions) = self.approve(&mut check).await?;
        let token = approval.governance_context.clone();
        let token =
            token.ok_or_else(|| unusable("the approval has no governance_context".into()))?;
        let Some(Value::Object(mut payload)) = check.payload else {
            return Err(Error::invalid(
                pointer!(CheckGovernanceRequest.payload),
                "it is no request",
            ));
        };
        payload.insert(
            field!(CheckGovernanceRequest.governance_context).into(),
            token.as_str().into(),
        );
        let sent =
            async { seller.typed::<T>(serde_json::to_vec(&payload)?, None).await?.wait().await };

        let report = |outcome: OutcomeType| {
            let mut report = ReportPlanOutcomeRequest::new(self.id.clone(), outcome)
                .check_id(&approval.check_id)
                .governance_context(&token);
            report.purchase_type.clone_from(&check.purchase_type);
            // A repeat of the whole call is then a repeat of its report.
            let named = format!("{} {}", approval.check_id, report.outcome.as_str());
            report.idempotency_key = sha256_hex(named.as_bytes());
            report
        };
        match Box::pin(sent).await {
            Ok(response) => {
                let made = seller_response(&response.json());
                let report =
                    self.report(report(OutcomeType::Completed).seller_response(made)).await;
                Ok(Governed { response, conditions, approval, report })
            }
            Err(error) if is_refusal(&error) => {
                let refusal = ReportedOutcomeError::new().code(error.code().as_str());
                if let Err(error) = self.report(report(OutcomeType::Failed).error(refusal)).await {
                    tracing::warn!(%error, "a seller's refusal was not reported to the governance agent");
                }
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    /// The approval of `check`, which is adjusted to the conditions that come with it.
    async fn approve(
        &self,
        check: &mut CheckGovernanceRequest,
    ) -> Result<(CheckGovernanceResponse, Vec<CheckGovernanceCondition>)> {
        let (mut met, mut rounds) = (Vec::new(), 0);
        loop {
            let response = self.agent.call::<CheckGovernance>(&*check).await?.wait().await?;
            let response = response.into_inner();
            let conditions = response.conditions.as_deref().unwrap_or_default();
            let adjusted = match response.verdict {
                Some(GovernanceDecision::Approved) => return Ok((response, met)),
                Some(GovernanceDecision::Conditions) if rounds < ADJUSTMENTS => {
                    adjusted(check, conditions)
                }
                _ => None,
            };
            *check = adjusted.ok_or_else(|| denied(&response))?;
            check.consultation_context.clone_from(&response.consultation_context);
            met.extend_from_slice(conditions);
            rounds += 1;
        }
    }

    async fn report(&self, report: ReportPlanOutcomeRequest) -> Result<Done<ReportPlanOutcome>> {
        self.agent.call::<ReportPlanOutcome>(report).await?.wait().await
    }
}

fn purchase_type(tool: &str) -> PurchaseType {
    match tool {
        "acquire_rights" | "update_rights" => PurchaseType::RightsLicense,
        "activate_signal" => PurchaseType::SignalActivation,
        "build_creative" => PurchaseType::CreativeServices,
        _ => PurchaseType::MediaBuy,
    }
}

/// The check with each condition's value in its place, if each has one and a place in the request or its amount.
fn adjusted(
    check: &CheckGovernanceRequest,
    conditions: &[CheckGovernanceCondition],
) -> Option<CheckGovernanceRequest> {
    const ADJUSTABLE: [&str; 2] = [
        field!(CheckGovernanceRequest.payload),
        field!(CheckGovernanceRequest.proposed_commitment),
    ];
    const DEEPEST: usize = 32;
    let mut whole = check.to_value();
    for condition in conditions {
        let path: Vec<&str> =
            condition.field.split(['.', '[', ']']).filter(|part| !part.is_empty()).collect();
        if !(2..=DEEPEST).contains(&path.len()) || !ADJUSTABLE.contains(&path[0]) {
            return None;
        }
        *path.into_iter().try_fold(&mut whole, child)? = condition.required_value.clone()?;
    }
    CheckGovernanceRequest::from_value(&whole).ok().filter(|adjusted| adjusted != check)
}

/// An item of a list, or a field of an object, which is added if it is missing.
fn child<'a>(parent: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    if parent.is_null() && name.parse::<usize>().is_err() {
        *parent = json!({});
    }
    match parent {
        Value::Array(items) => items.get_mut(name.parse::<usize>().ok()?),
        Value::Object(fields) => Some(fields.entry(name).or_insert(Value::Null)),
        _ => None,
    }
}

fn denied(response: &CheckGovernanceResponse) -> Error {
    let message = format!("the governance agent refused: {}", quote(&response.explanation));
    Error::new(ErrorCode::GovernanceDenied, message).details(response.to_value())
}

/// Whether an error shows that the seller has committed nothing.
fn is_refusal(error: &Error) -> bool {
    match error.code().as_str() {
        "TASK_REJECTED" | "TASK_CANCELED" => true,
        // These may come from asking after a task that goes on.
        "INPUT_REQUIRED" | "REFERENCE_NOT_FOUND" => false,
        _ => !is_auth_failure(error) && error.recovery_kind() == Recovery::Correctable,
    }
}

/// What the governance agent is told of a seller's response, whichever tool gave it.
fn seller_response(response: &Value) -> ReportPlanOutcomeRequestSellerResponse {
    let mut made = ReportPlanOutcomeRequestSellerResponse::new();
    let id = ["media_buy_id", "rights_id"].into_iter().find_map(|name| response[name].as_str());
    made.seller_reference = id.map(str::to_owned);
    let planned = response.get(field!(CheckGovernanceRequest.planned_delivery));
    made.planned_delivery = planned.and_then(|own| Wire::from_value(own).ok()).map(Box::new);
    made
}

#[cfg(test)]
mod tests {
    use super::*;

    fn payload_under(field: &str, value: Option<Value>) -> Option<Value> {
        let check = CheckGovernanceRequest::new("https://buyer.example")
            .payload(json!({ "packages": [{ "budget": 9 }] }));
        let mut condition = CheckGovernanceCondition::new(field, "a reason");
        condition.required_value = value;
        adjusted(&check, &[condition])?.payload
    }

    #[test]
    fn a_condition_is_applied_only_with_a_value_and_a_place_in_the_request() {
        let cut = json!({ "packages": [{ "budget": 5 }] });
        assert_eq!(payload_under("payload.packages[0].budget", Some(5.into())), Some(cut));
        let added = json!({ "packages": [{ "budget": 9 }], "ext": { "a": 5 } });
        assert_eq!(payload_under("payload.ext.a", Some(5.into())), Some(added));
        assert_eq!(payload_under("payload.packages[0].budget", None), None);
        assert_eq!(payload_under("payload.packages[0].budget", Some(9.into())), None);
        for field in
            ["payload.packages[1].budget", "payload.none[0]", "target_agent", "payload", ""]
        {
            assert_eq!(payload_under(field, Some("https://other.example".into())), None, "{field}");
        }
    }
}
