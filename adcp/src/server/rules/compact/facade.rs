//! The same proposals, for buyers of `get_products` and `create_media_buy`.

use serde_json::{Value, json};

use super::acceptance::{self, AT};
use super::plan::{self, Plan};
use super::planner::{Proposals, Wishes, divide, least};
use super::{buying, feed, mapping};
use crate::server::Call;
use crate::server::rules::values::{Object, number, typed};
use crate::server::rules::{Flow, Next};
use crate::types::json::Node;
use crate::types::tools::{CreateMediaBuy, GetProducts};
use crate::types::{
    CreateMediaBuyRequest, CreateMediaBuySuccess, ErrorCode, GetProductsRequest,
    GetProductsResponse, Proposal, Wire,
};
use crate::{Error, Result};

fn budgets(plan: &Plan) -> Vec<f64> {
    plan.terms()
        .list("purchases")
        .iter()
        .map(|purchase| purchase.amount("budget").unwrap_or_default())
        .collect()
}

/// A proposal in the form that `get_products` has.
fn shown(plan: &Plan, settings: &Proposals) -> Result<Proposal> {
    let (purchases, total) = (plan.terms().list("purchases"), &plan.terms()["total_budget"]);
    let (budgets, mut floor) = (budgets(plan), settings.minimum);
    let sum: f64 = budgets.iter().sum();
    let mut proposal = plan.proposal.only(&[
        "proposal_id",
        "name",
        "description",
        "brief_alignment",
        "proposal_status",
        "expires_at",
        "insertion_order",
    ]);
    for (purchase, budget) in purchases.iter().zip(budgets) {
        let mut allocation = purchase.only(&["product_id", "pricing_option_id"]);
        allocation.set("allocation_percentage", number(100.0 * budget / sum));
        proposal.append("allocations", allocation);
        floor = floor.max(least(purchase) * sum / budget);
    }
    let range = if plan.scalable {
        json!({ "min": number(floor.ceil().min(sum.max(floor))) })
    } else {
        json!({ "min": total["amount"], "max": total["amount"] })
    };
    proposal.set(
        "total_budget_guidance",
        json!({ "recommended": total["amount"], "currency": total["currency"] }),
    );
    proposal["total_budget_guidance"].patch(&range);
    proposal.fill(&plan.terms().only(&["frequency_cap"]));
    typed(&proposal)
}

/// Refuses a refinement of proposals before the handler runs.
pub(super) async fn check_refinements(
    request: GetProductsRequest,
    next: Next<'_, GetProducts>,
) -> Result<Flow<GetProducts>> {
    if request.refine.is_some() {
        let asked = next.call.input.to_value();
        let finalizes = |entry: &Value| entry["action"] == "finalize";
        let other = asked.list("refine").iter().position(|entry| !finalizes(entry));
        if let Some(index) = other.filter(|_| asked.list("refine").iter().any(finalizes)) {
            return Err(Error::invalid(
                format!("/refine/{index}"),
                "a request that finalizes a proposal can do nothing else",
            ));
        }
        let named = plan::named(&asked, "refine");
        plan::check_distinct(&named)?;
        plan::load(next.call, &named)
            .await?
            .iter()
            .zip(&named)
            .try_for_each(|(plan, (_, at))| plan.check_open(at))?;
    }
    next.run(request).await
}

/// Adds drafts to the first page of an answer to a brief, and the named proposals to a refinement.
pub(super) async fn propose(
    mut answer: GetProductsResponse,
    call: Call<'_>,
) -> Result<GetProductsResponse> {
    if feed::is_own(call) {
        return Ok(answer);
    }
    let (settings, request) = (Proposals::of(call)?, call.input.to_value());
    let first = !request["pagination"].has("cursor") && !call.scope().caller.is_anonymous();
    let plans = match request.word("buying_mode") {
        "refine" => refine(call, &request, &mut answer).await?,
        // An answer that is cut down to some fields lacks the terms that a draft must fix.
        "brief" if first && !request.has("fields") => {
            let wishes = Wishes {
                brand: mapping::brand(&request),
                filters: &request["filters"],
                targeting: &request["targeting_overlay"],
                frequency_cap: &request["media_buy_frequency_cap"],
            };
            let mut plans = wishes.drafts(settings, &answer.to_value())?;
            for plan in &mut plans {
                plan.scalable = true;
                call.stage(plan.write(call)?);
            }
            plans
        }
        _ => Vec::new(),
    };
    answer.proposals = (!plans.is_empty())
        .then(|| plans.iter().map(|plan| shown(plan, settings)).collect())
        .transpose()?;
    Ok(answer)
}

/// Finalizes or repeats the proposals that a refinement names, and says so in its answer.
async fn refine(
    call: Call<'_>,
    request: &Value,
    answer: &mut GetProductsResponse,
) -> Result<Vec<Plan>> {
    let (entries, named) = (request.list("refine"), plan::named(request, "refine"));
    let mut plans = plan::load(call, &named).await?;
    if let Some(index) = plans.iter().position(Plan::has_buy) {
        return Err(plan::invalid_state(
            &named[index].1,
            "this proposal changes a buy; use refine_proposals",
        ));
    }
    if entries.iter().any(|entry| entry["action"] == "finalize") {
        if let Some(index) = plan::first_stale(call, &plans).await? {
            return Err(plan::unavailable(&named[index].1));
        }
        let hold = Proposals::of(call)?.hold;
        // Here a proposal keeps its id, and finalizing it again does not lengthen its hold.
        let commit = |plans: &mut Vec<Plan>| {
            for (plan, (_, at)) in
                plans.iter_mut().zip(&named).filter(|(plan, _)| plan.status() != "committed")
            {
                plan.check_draft(at)?;
                plan.commit(hold);
            }
            Ok(())
        };
        plans = plan::change(call, &named, commit).await?;
    }
    for (entry, applied) in entries.iter().zip(answer.refinement_applied.iter_mut().flatten()) {
        if entry.has("proposal_id") {
            let mut outcome = entry.only(&["scope", "proposal_id"]);
            outcome.patch(&match entry.has("ask") && entry["action"] != "finalize" {
                true => json!({ "status": "unable", "notes": "This seller does not act on free text. The proposal is as it was." }),
                false => json!({ "status": "applied" }),
            });
            *applied = typed(&outcome)?;
        }
    }
    let wanted = entries
        .iter()
        .filter(|entry| entry.has("proposal_id"))
        .map(|entry| entry["action"] != "omit");
    Ok(plans.into_iter().zip(wanted).filter_map(|(plan, wanted)| wanted.then_some(plan)).collect())
}

/// The proposal's purchases at the request's total and on its flight.
fn scaled(plan: &Plan, request: &Value) -> Vec<Value> {
    let mut purchases: Vec<_> = plan
        .terms()
        .list("purchases")
        .iter()
        .map(|purchase| purchase.except(&["start_time", "end_time"]))
        .collect();
    divide(
        &mut purchases,
        &budgets(plan),
        request["total_budget"].amount("amount").unwrap_or_default(),
    );
    purchases
}

/// Turns a `create_media_buy` of a proposal into one of packages.
pub(super) async fn execute(
    request: CreateMediaBuyRequest,
    next: Next<'_, CreateMediaBuy>,
) -> Result<Flow<CreateMediaBuy>> {
    if request.proposal_id.is_none() {
        return next.run(request).await;
    }
    let (call, mut order) = (next.call, request.to_value());
    let plan = acceptance::executable(call).await?;
    let (terms, total) = (plan.terms(), &order["total_budget"]);
    if plan.has_buy() {
        return Err(plan::invalid_state(AT, "this proposal changes a buy; use accept_proposal"));
    } else if order.has("packages") || total.is_null() {
        return Err(Error::invalid(
            AT,
            "a proposal is bought with total_budget, and without packages",
        ));
    } else if total["currency"] != terms["total_budget"]["currency"] {
        let message =
            format!("the proposal is priced in {}", terms["total_budget"].word("currency"));
        return Err(Error::new(ErrorCode::ValidationError, message).at("/total_budget/currency"));
    }
    let minimum = Proposals::of(call)?.minimum;
    if !plan.scalable {
        acceptance::check_same(&order, &plan, &["total_budget", "start_time", "end_time"])?;
    } else if total.amount("amount") < Some(minimum) {
        return Err(Error::new(
            ErrorCode::BudgetTooLow,
            format!("a proposal needs a budget of at least {minimum}"),
        )
        .at("/total_budget/amount"));
    }
    if terms.has("frequency_cap") {
        acceptance::check_same(&order, &plan, &["frequency_cap"])?;
    }
    order.set("packages", acceptance::packages(&scaled(&plan, &order)));
    order.fill(&terms.only(&["frequency_cap"]));
    let order = mapping::request_of::<CreateMediaBuy>(
        call,
        &order.except(&["proposal_id", "opportunity"]),
    )?;
    acceptance::once(call, next.run(order)).await
}

pub(super) async fn executed(
    mut made: CreateMediaBuySuccess,
    call: Call<'_>,
) -> Result<CreateMediaBuySuccess> {
    let Some(id) = call.input.get("proposal_id").and_then(Node::as_str) else { return Ok(made) };
    let (mut plan, answer) = (acceptance::load(call).await?, made.to_value());
    if plan.scalable {
        let mut request = call.input.to_value();
        request.fill(&plan.terms().only(&["frequency_cap"]));
        plan.set_terms(buying::terms(&request, scaled(&plan, &request), &answer)?)?;
    }
    plan.bind(&answer);
    plan.accept(call, &made.media_buy_id)?;
    made.proposal_id = Some(id.into());
    Ok(made)
}
