//! A buyer's check of a request that it means to send. An approval reserves its amount.

use adcp::governance::{Claims, Phase, new_id, payload_hash};
use adcp::prelude::*;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::audit;
use crate::ledger::{Action, Delivery, Ledger};
use crate::rules::{self, Reach};
use crate::{Governor, forbidden, invalid};

/// Where a request says that its buyer has read the policies that are prose, which no program can check.
const ACKNOWLEDGED: &str = "governance_policy_acknowledgements";

struct Intent<'a> {
    tool: &'a str,
    seller: &'a str,
    payload: &'a Value,
    payload_hash: String,
    amount: i64,
    is_reviewed: bool,
}

enum Verdict {
    Denied(Vec<Value>),
    Conditions(Value),
    Approved(Box<Action>),
}

pub async fn check(
    agent: &Governor,
    req: &CheckGovernanceRequest,
    cx: &Ctx<Governor>,
) -> Result<CheckGovernanceResponse> {
    let (Some(plan_id), Some(tool), Some(seller), Some(payload)) =
        (&req.plan_id, &req.tool, &req.target_agent, &req.payload)
    else {
        return Err(invalid("/tool", "an intent has a plan_id, a target_agent and a payload"));
    };
    let ledger = Ledger::owned(cx, plan_id).await?;
    let is_reviewed = req.ext.as_ref().is_some_and(|ext| ext["human_approval"].is_object());
    if is_reviewed && !cx.account().is_manager {
        return Err(forbidden("only a manager may approve").at("/ext/human_approval"));
    }
    let purchase_type = req.purchase_type.clone().unwrap_or(PurchaseType::MediaBuy);
    let consultation = payload_hash(&json!([req.caller, plan_id, tool, purchase_type, seller]))?;
    if req.consultation_context.as_ref().is_some_and(|sent| *sent != consultation) {
        return Err(invalid("/consultation_context", "it is of another check"));
    }
    if let Some(proposal) = &req.proposal {
        let digest = format!("sha256:{}", payload_hash(&proposal.commercial_terms.to_value())?);
        if proposal.terms_digest != digest || payload["proposal_terms_digest"] != digest {
            return Err(invalid("/proposal", "its terms are not those that the request accepts"));
        }
    }
    let intent = Intent {
        tool,
        seller: seller.as_str(),
        payload,
        payload_hash: payload_hash(payload)?,
        amount: amount(&ledger, req, payload)?,
        is_reviewed,
    };

    let verdict = match settled_without_reserving(&ledger, &intent)? {
        Some(verdict) => verdict,
        None => {
            let action = sign(agent, &ledger, &intent, req.caller.as_str(), purchase_type).await?;
            Ledger::index(cx).put(&action.intent.sub, plan_id).await?;
            // Another check may have taken the budget meanwhile, so it is judged again within the write.
            let reserve = |ledger: &mut Ledger| {
                if ledger.plan_hash != action.intent.plan_hash {
                    return Err(Error::new(
                        ErrorCode::ServiceUnavailable,
                        "the plan has just changed",
                    ));
                }
                Ok(settled_without_reserving(ledger, &intent)?.unwrap_or_else(|| {
                    ledger.actions.insert(action.intent.sub.clone(), action.clone());
                    Verdict::Approved(Box::new(action.clone()))
                }))
            };
            Ledger::change(cx, plan_id, reserve).await?.1
        }
    };

    let mut response = match verdict {
        Verdict::Denied(findings) => audit::denied(findings),
        Verdict::Approved(action) => audit::approved(&action.intent, &action.token, Vec::new())?,
        Verdict::Conditions(conditions) => json!({
            "check_id": new_id(),
            "verdict": GovernanceDecision::Conditions,
            "explanation": "The request must acknowledge the plan's policies.",
            "conditions": conditions,
            "consultation_context": consultation,
        }),
    };
    (response["check_type"], response["plan_id"]) =
        (json!(CheckGovernanceCheckType::Intent), json!(plan_id));
    audit::check(cx, &ledger, req, tool, &response).await
}

/// The most that the request commits. What a new buy itself states counts, even if the buyer proposes less.
fn amount(ledger: &Ledger, req: &CheckGovernanceRequest, payload: &Value) -> Result<i64> {
    let mut amounts = Vec::new();
    if let Some(own) = &req.proposed_commitment {
        amounts.push(ledger.minor(own.amount, &own.currency, "/proposed_commitment")?);
    }
    if [CreateMediaBuy::INFO, BuyProducts::INFO]
        .iter()
        .any(|own| req.tool.as_deref() == Some(own.name))
    {
        let total = &payload["total_budget"];
        let currency = total["currency"].as_str().unwrap_or(&ledger.plan.budget.currency);
        let budgets = packages(payload).filter_map(|own| own["budget"].as_f64());
        for stated in [total["amount"].as_f64(), budgets.reduce(|sum, own| sum + own)] {
            amounts.extend(stated.map(|own| ledger.minor(own, currency, "/payload")).transpose()?);
        }
    }
    let new_buy = req.proposal.as_ref().filter(|own| own.media_buy_id.is_none());
    if let Some(total) = new_buy.and_then(|own| own.commercial_terms.total_budget.as_ref()) {
        amounts.push(ledger.minor(total.amount, &total.currency, "/proposal")?);
    }
    amounts.into_iter().max().ok_or_else(|| invalid("/proposed_commitment", "the amount is needed"))
}

/// The verdict, unless it is a new approval.
fn settled_without_reserving(ledger: &Ledger, intent: &Intent<'_>) -> Result<Option<Verdict>> {
    // A repeat of a check gets the same approval while that lasts, so a retry reserves nothing more.
    let is_repeat = |own: &&Action| {
        let (claims, ceiling) = (&own.intent, own.intent.authorized_commitment.as_ref());
        claims.authorized_payload_hash.as_ref() == Some(&intent.payload_hash)
            && claims.authorized_task.as_deref() == Some(intent.tool)
            && claims.aud == intent.seller
            && ceiling.is_some_and(|own| own.amount == ledger.major(intent.amount))
            && claims.exp > Timestamp::now().as_second()
            && !own.has_failed()
    };
    if let Some(earlier) = ledger.actions.values().find(is_repeat) {
        return Ok(Some(Verdict::Approved(Box::new(earlier.clone()))));
    }

    let (plan, payload) = (&ledger.plan, intent.payload);
    let mut findings = rules::reach(plan, intent.seller, &reach(payload));
    let brands = [&payload["brand"]["domain"], &payload["account"]["brand"]["domain"]];
    if brands.into_iter().filter_map(Value::as_str).any(|brand| brand != plan.brand.domain) {
        findings.push(rules::breach("brand_compliance", "The request is for another brand."));
    }
    findings.extend(rules::budget(ledger, intent.seller, intent.amount)?);
    if findings.is_empty() && !intent.is_reviewed {
        findings.extend(rules::review(ledger, intent.amount)?);
    }
    if !findings.is_empty() {
        return Ok(Some(Verdict::Denied(findings)));
    }

    let policies = plan.custom_policies.iter().flatten();
    let binding: Vec<_> =
        policies.filter(|own| own.enforcement == PolicyEnforcement::Must).collect();
    let is_acknowledged =
        |own: &&PolicyEntry| items(&payload["ext"][ACKNOWLEDGED]).any(|id| *id == own.policy_id);
    if intent.is_reviewed || binding.iter().all(is_acknowledged) {
        return Ok(None);
    }
    Ok(Some(Verdict::Conditions(json!([{
        "field": format!("payload.ext.{ACKNOWLEDGED}"),
        "required_value": binding.iter().map(|own| &own.policy_id).collect::<Vec<_>>(),
        "reason": binding.iter().map(|own| own.policy.as_str()).collect::<Vec<_>>().join(" "),
    }]))))
}

fn reach(payload: &Value) -> Reach<'_> {
    let countries = packages(payload).flat_map(|own| {
        ["geo_countries", "geo_regions"]
            .into_iter()
            .flat_map(|kind| items(&own["targeting_overlay"][kind]))
    });
    let countries = countries.chain(items(&payload["campaign"]["countries"]));
    let times = [&payload["start_time"], &payload["end_time"]].into_iter();
    Reach {
        countries: countries.filter_map(Value::as_str).collect(),
        times: times.filter_map(|time| time.as_str()?.parse().ok()).collect(),
        ..Reach::default()
    }
}

fn packages(payload: &Value) -> impl Iterator<Item = &Value> {
    ["packages", "new_packages", "purchases"].into_iter().flat_map(|list| items(&payload[list]))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

async fn sign(
    agent: &Governor,
    ledger: &Ledger,
    intent: &Intent<'_>,
    caller: &str,
    purchase_type: PurchaseType,
) -> Result<Action> {
    let ceiling = Money::of_minor(intent.amount, &ledger.plan.budget.currency)?;
    let claims = Claims {
        sub: new_id(),
        plan_hash: ledger.plan_hash.clone(),
        aud: intent.seller.to_owned(),
        caller: caller.to_owned(),
        check_id: new_id(),
        authorized_commitment: Some(ceiling.into()),
        authorized_task: Some(intent.tool.to_owned()),
        authorized_payload_hash: Some(intent.payload_hash.clone()),
        ..agent.issuer.claims(Phase::Intent)
    };
    let claims = claims.decided(&json!([]))?;
    Ok(Action {
        token: agent.issuer.sign(&claims).await?,
        intent: claims,
        purchase_type,
        amount: intent.amount,
        is_reviewed: intent.is_reviewed,
        checks: 1,
        is_executed: false,
        outcome: None,
        seller_reference: None,
        media_buy_id: None,
        delivery: Delivery::default(),
        adjustments: Default::default(),
    })
}
