//! `request_proposals`, `refine_proposals` and `decline_proposals`.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::plan::{self, Named, Plan};
use super::planner::{Proposals, Wishes};
use super::{feed, mapping, revision};
use crate::server::Call;
use crate::server::rules::Flow;
use crate::server::rules::sales::{Ledger, status};
use crate::server::rules::values::{Object, typed};
use crate::types::Wire;
use crate::types::tools::{DeclineProposals, RefineProposals, RequestProposals};
use crate::{Error, Result};

pub(super) async fn request(call: Call<'_>) -> Result<Flow<RequestProposals>> {
    let request = call.input.to_value();
    let criteria = &request["criteria"];
    // Named products are wanted whether or not the brief would find them.
    let brief = (!criteria.has("product_ids")).then(|| request.word("brief"));
    let feed::Found { products, rest: mut found } = feed::select(call, criteria, brief).await?;
    found.set("products", Value::from_iter(products.iter().map(Wire::to_value)));
    let wishes = Wishes {
        brand: mapping::brand(&request),
        filters: &criteria["offer_filters"],
        targeting: &criteria["targeting_overlay"],
        frequency_cap: &criteria["media_buy_frequency_cap"],
    };
    let mut plans = wishes.drafts(Proposals::of(call)?, &found)?;
    if plans.is_empty() {
        let reason = found["reason"]
            .as_str()
            .unwrap_or("No product at a fixed price meets these criteria and this budget.");
        return typed(&json!({ "outcome": "rejected", "reason": reason })).map(Flow::Done);
    }
    for plan in &mut plans {
        plan.proposal.set("opportunity_id", request["opportunity"]["opportunity_id"].clone());
        call.stage(plan.write(call)?);
    }
    let mut answer = json!({
        "outcome": "proposed",
        "proposals": plans.iter().map(|plan| &plan.proposal).collect::<Vec<_>>(),
        "products": used(&plans, found.list("products"))?,
    });
    answer.fill(&found.only(&["targeting_resolution"]));
    typed(&answer).map(Flow::Done)
}

/// Those of `products` that `plans` buy, in the compact form.
fn used<'v>(plans: &[Plan], products: impl IntoIterator<Item = &'v Value>) -> Result<Vec<Value>> {
    let ids: HashSet<&str> = plans.iter().flat_map(Plan::product_ids).collect();
    let mut products: Vec<_> =
        products.into_iter().filter(|product| ids.contains(product.word("product_id"))).collect();
    products.sort_by_key(|product| product.word("product_id"));
    feed::canonical(products, &[])
}

fn unable(code: &str, reason: &str) -> Value {
    json!({ "outcome": "unable", "reason_code": code, "reason": reason })
}

pub(super) async fn refine(call: Call<'_>) -> Result<Flow<RefineProposals>> {
    let request = call.input.to_value();
    let (entries, named) = (request.list("refinements"), plan::named(&request, "refinements"));
    plan::check_distinct(&named)?;
    for (index, entry) in entries.iter().enumerate() {
        revision::check(entry, &format!("/refinements/{index}"))?;
    }
    let sources = plan::load(call, &named).await?;
    let added = entries
        .iter()
        .flat_map(|entry| entry["product_changes"].entries())
        .map(|(id, _)| id.as_str());
    let ids: Vec<&str> = sources.iter().flat_map(Plan::product_ids).chain(added).collect();
    let products = feed::current(call, &ids).await?;

    let (mut results, mut made) = (Vec::new(), Vec::new());
    if entries.iter().any(|entry| entry["action"] == "finalize") {
        (results, made) = finalize(call, &named, &sources).await?;
    } else {
        for ((entry, source), (_, at)) in entries.iter().zip(&sources).zip(&named) {
            if source.status() != "accepted" {
                source.check_open(at)?;
            }
            let buy = match source.proposal["media_buy_id"].as_str() {
                Some(id) => {
                    Ledger::of(call).get(id).await?.filter(|buy| !status::is_terminal(buy.status()))
                }
                None => None,
            };
            results.push(if entry["change_kind"] == "cancellation" {
                unable("commercially_declined", "This seller negotiates no cancellation. Cancel with control_media_buy, under the products' policy.")
            } else if source.has_buy() && (buy.is_none() || !super::can_control(&call.engine.registry)) {
                unable("source_unavailable", "The proposal's buy cannot be changed.")
            } else if !source.terms().has("brand") {
                unable("source_unavailable", "The proposal was made for no brand. Use request_proposals.")
            } else {
                let (drafts, mut result) = revision::revise(Proposals::of(call)?, source, entry, &products)?;
 for mut draft in drafts {
 if let Some(buy) = &buy {
 draft.proposal.patch(&json!({ "proposal_kind": "media_buy_update", "base_media_buy_revision": buy.revision() }));
 }
 call.stage(draft.write(call)?);
 result.append("proposals", draft.proposal.clone());
 made.push(draft);
 }
                result
            });
        }
    }
    results
        .iter_mut()
        .zip(&named)
        .for_each(|(result, (id, _))| result.set("source_proposal_id", *id));
    typed(&json!({ "results": results, "products": used(&made, products.values())? }))
        .map(Flow::Done)
}

/// Commits a successor of every one of the drafts, or of none.
async fn finalize(
    call: Call<'_>,
    named: &[Named<'_>],
    sources: &[Plan],
) -> Result<(Vec<Value>, Vec<Plan>)> {
    sources.iter().zip(named).try_for_each(|(source, (_, at))| source.check_draft(at))?;
    let unbranded = sources.iter().position(|source| !source.terms().has("brand"));
    if let Some(failed) = unbranded.or(plan::first_stale(call, sources).await?) {
        let result = |index| match index == failed {
            true => unable(
                "hold_unavailable",
                "The proposal names no brand, or a product is no longer offered on its terms.",
            ),
            false => {
                unable("batch_aborted", "Another proposal of this request could not be finalized.")
            }
        };
        return Ok(((0..sources.len()).map(result).collect(), Vec::new()));
    }
    let hold = Proposals::of(call)?.hold;
    let mut plans = plan::change(call, named, |plans| {
        for (index, (_, at)) in named.iter().enumerate() {
            let draft = &mut plans[index];
            draft.check_draft(at)?;
            let mut held = draft.successor(draft.terms().clone(), draft.offers.clone())?;
            held.commit(hold);
            draft.held_until = held.proposal.instant("expires_at");
            plans.push(held);
        }
        Ok(())
    })
    .await?;
    let held = plans.split_off(named.len());
    Ok((
        held.iter()
            .map(|plan| json!({ "outcome": "finalized", "proposal": plan.proposal }))
            .collect(),
        held,
    ))
}

pub(super) async fn decline(call: Call<'_>) -> Result<Flow<DeclineProposals>> {
    let request = call.input.to_value();
    let named = plan::named(&request, "declines");
    plan::check_distinct(&named)?;
    let (mut known, mut reasons) = (Vec::new(), Vec::new());
    for (entry, name) in request.list("declines").iter().zip(&named) {
        let Some(plan) = plan::find(call, name.0).await? else { continue };
        if request.has("opportunity")
            && plan.proposal["opportunity_id"] != request["opportunity"]["opportunity_id"]
        {
            return Err(Error::invalid(&name.1, "the proposal belongs to another opportunity"));
        }
        known.push(name.clone());
        reasons.push(entry);
    }
    let plans = plan::change(call, &known, |plans| {
        let unused =
            |(plan, _): &(&mut Plan, _)| plan.taken_by.is_none() && plan.status() != "accepted";
        for (plan, reason) in plans.iter_mut().zip(&reasons).filter(unused) {
            plan.declined.get_or_insert_with(|| (*reason).clone());
        }
        Ok(())
    })
    .await?;
    let declined: HashSet<_> =
        plans.iter().filter(|plan| plan.declined.is_some()).map(Plan::id).collect();
    let results = named.iter().map(|(id, _)| match declined.contains(id) {
        true => json!({ "proposal_id": id, "outcome": "declined" }),
        false => json!({ "proposal_id": id, "outcome": "unable", "reason": "There is no such proposal, or it has been executed." }),
    });
    typed(&json!({ "results": results.collect::<Vec<_>>() })).map(Flow::Done)
}
