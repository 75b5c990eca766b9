//! Executes a committed proposal once: as a new buy, or as a change to one.

use serde_json::{Value, json};

use super::buying;
use super::mapping::{self, ENVELOPE, Places};
use super::plan::{self, Named, Plan};
use crate::platform::Step;
use crate::server::Call;
use crate::server::rules::Flow;
use crate::server::rules::sales::Ledger;
use crate::server::rules::values::Object;
use crate::types::json::Node;
use crate::types::tools::{AcceptProposal, CreateMediaBuy, UpdateMediaBuy};
use crate::types::{
    AcceptProposalSuccess, CreateMediaBuySuccess, ErrorCode, Tool, UpdateMediaBuySuccess, Wire,
};
use crate::upstream::Effect;
use crate::{Error, Result};

pub(super) const AT: &str = "/proposal_id";

/// The buyer wrote no packages, so a fault in one is the proposal's.
pub(super) const PLACES: Places = &[("/packages", "/proposal_id/purchases")];

fn text<'a>(call: Call<'a>, member: &str) -> Option<&'a str> {
    call.input.get(member).and_then(Node::as_str)
}

fn named(call: Call<'_>) -> [Named<'_>; 1] {
    [(text(call, "proposal_id").unwrap_or_default(), AT.to_owned())]
}

/// The proposal that the request names.
pub(super) async fn load(call: Call<'_>) -> Result<Plan> {
    Ok(plan::load(call, &named(call)).await?.remove(0))
}

/// Refuses a proposal that this request may not execute. Its own earlier try does not count.
fn check(call: Call<'_>, plan: &Plan) -> Result<()> {
    if plan.status() == "committed"
        && plan.taken_by.is_some()
        && plan.taken_by.as_deref() == text(call, "idempotency_key")
    {
        return Ok(());
    }
    plan.check_open(AT)?;
    if plan.status() != "committed" {
        return Err(Error::new(ErrorCode::ProposalNotCommitted, "the proposal is a draft")
            .at(AT)
            .suggestion("finalize it first"));
    }
    Ok(())
}

/// The proposal that the request names, if it can be executed on its terms.
pub(super) async fn executable(call: Call<'_>) -> Result<Plan> {
    let plan = load(call).await?;
    check(call, &plan)?;
    // After a try of its own the order may exist, whatever has become of the offer.
    if plan.taken_by.is_none()
        && plan::first_stale(call, std::slice::from_ref(&plan)).await?.is_some()
    {
        return Err(plan::unavailable(AT));
    }
    Ok(plan)
}

/// Runs `execute` with the proposal taken. It is given back only if surely nothing was booked.
pub(super) async fn once<T: Tool>(
    call: Call<'_>,
    execute: impl Future<Output = Result<Flow<T>>>,
) -> Result<Flow<T>> {
    let take = |plans: &mut Vec<Plan>| {
        check(call, &plans[0])?;
        plans[0].taken_by = text(call, "idempotency_key").map(str::to_owned);
        Ok(())
    };
    plan::change(call, &named(call), take).await?;
    let flow = execute.await.map_err(|error| mapping::relocated(error, PLACES));
    let unbooked = match (&flow, call.scope().trail.effect()) {
        (Ok(flow), _) => matches!(flow, Flow::Waiting(Step::NeedsInput(_))),
        (Err(_), Effect::None) => true,
        (Err(error), Effect::Written) => error.cause_text().is_none() && !error.is_transient(),
        (Err(_), Effect::Unknown) => false,
    };
    if unbooked && let Err(error) = release(call).await {
        tracing::warn!(%error, "a proposal stays taken, so only the same request can execute it");
    }
    flow
}

/// Gives back the proposal that the request took, if it names one.
pub(super) async fn release(call: Call<'_>) -> Result<()> {
    let give_back = |plans: &mut Vec<Plan>| {
        plans[0].taken_by.take_if(|key| Some(key.as_str()) == text(call, "idempotency_key"));
        Ok(())
    };
    if text(call, "proposal_id").is_some() {
        plan::change(call, &named(call), give_back).await?;
    }
    Ok(())
}

/// The packages that book a proposal's purchases. Dates and product terms are inherited.
pub(super) fn packages(purchases: &[Value]) -> Vec<Value> {
    purchases
        .iter()
        .map(|purchase| {
            purchase.only(&["product_id", "pricing_option_id", "budget", "targeting_overlay"])
        })
        .collect()
}

/// Refuses a request whose `members` differ from those of the proposal's terms.
pub(super) fn check_same(request: &Value, plan: &Plan, members: &[&str]) -> Result<()> {
    for member in members.iter().filter(|member| request.has(member)) {
        let same_instant =
            request.instant(member).is_some_and(|at| Some(at) == plan.terms().instant(member));
        if !same_instant
            && mapping::digest_of(&request[member])? != mapping::digest_of(&plan.terms()[member])?
        {
            let error = Error::new(
                ErrorCode::ValidationError,
                format!("the proposal fixes {member} at {}", plan.terms()[member]),
            );
            return Err(error
                .at(format!("/{member}"))
                .suggestion("refine the proposal to change its terms"));
        }
    }
    Ok(())
}

pub(super) async fn accept(call: Call<'_>) -> Result<Flow<AcceptProposal>> {
    let (request, plan) = (call.input.to_value(), executable(call).await?);
    if request["proposal_terms_digest"] != plan.proposal["terms_digest"] {
        return Err(Error::new(
            ErrorCode::Conflict,
            "this is not the digest of the proposal's terms",
        )
        .at("/proposal_terms_digest"));
    }
    check_same(&request, &plan, &["total_budget"])?;
    let (terms, mut order) = (plan.terms(), request.only(&ENVELOPE));
    order.fill(&request.only(&["name", "daily_budget_cap", "budget_cap_timezone"]));
    if plan.has_buy() {
        mapping::refuse(&request, "", &["purchase_order_ref"])?;
        order.fill(&amendment(call, &plan).await?);
        let update = mapping::request_of::<UpdateMediaBuy>(call, &order)?;
        return once(call, call.delegate::<UpdateMediaBuy, AcceptProposal>(update)).await;
    }
    order.fill(&terms.only(&["brand", "start_time", "end_time", "total_budget", "frequency_cap"]));
    order.patch(&json!({
        "packages": packages(terms.list("purchases")),
        "po_number": request["purchase_order_ref"],
        "io_acceptance": request["io_acceptance"],
    }));
    let create = mapping::request_of::<CreateMediaBuy>(call, &order)?;
    once(call, call.delegate::<CreateMediaBuy, AcceptProposal>(create)).await
}

/// The update that brings a buy to the proposal's terms.
async fn amendment(call: Call<'_>, plan: &Plan) -> Result<Value> {
    let (id, terms) = (plan.proposal.word("media_buy_id"), plan.terms());
    let buy = Ledger::of(call)
        .get(id)
        .await?
        .ok_or_else(|| plan::invalid_state(AT, "the proposal's buy is gone"))?;
    let mut update =
        json!({ "media_buy_id": id, "revision": plan.proposal["base_media_buy_revision"] });
    let packages = buy.packages_by_id();
    for (purchase, id) in terms.list("purchases").iter().zip(&plan.packages) {
        let Some(package) = packages.get(id.as_str()) else { continue };
        let mut change = json!({});
        if purchase.amount("budget") != package.amount("budget") {
            change.set("budget", purchase["budget"].clone());
        }
        if package.has("end_time") && purchase.instant("end_time") != package.instant("end_time") {
            change.set("end_time", purchase["end_time"].clone());
        }
        if change.entries().next().is_some() {
            change.set("package_id", id.as_str());
            update.append("packages", change);
        }
    }
    if buy.row.has("frequency_cap") && !terms.has("frequency_cap") {
        update["frequency_cap"] = Value::Null;
    }
    if terms.instant("end_time") != buy.row.instant("end_time") || !update.has("packages") {
        update.set("end_time", terms["end_time"].clone());
    }
    Ok(update)
}

pub(super) async fn booked(
    made: CreateMediaBuySuccess,
    call: Call<'_>,
) -> Result<AcceptProposalSuccess> {
    let (mut plan, made) = (load(call).await?, made.to_value());
    plan.bind(&made);
    buying::commitment(call, plan, &made)
}

pub(super) async fn amended(
    changed: UpdateMediaBuySuccess,
    call: Call<'_>,
) -> Result<AcceptProposalSuccess> {
    buying::commitment(call, load(call).await?, &changed.to_value())
}
