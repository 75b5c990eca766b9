//! Proposals: a draft split of a budget over guaranteed products, refined and then committed.

use serde_json::{Value, json};

use crate::mock::answer::{Answer, Outcome, ensure, error, ok};
use crate::mock::call::Call;
use crate::mock::js::{self, Members};
use crate::mock::state::new_id;

const SHARE: &str = "allocation_percentage";
/// How many products a proposal has when the request names none.
const DEFAULT_PRODUCTS: usize = 3;

pub(super) fn create(call: &mut Call, body: &Value) -> Outcome {
    let mut products = call.catalog("product");
    products.retain(|product| product["delivery_type"] == "guaranteed");
    match body.list("product_ids") {
        [] => products.truncate(DEFAULT_PRODUCTS),
        named => {
            products.retain(|product| named.contains(&product["product_id"]));
            ensure(!products.is_empty(), "None of product_ids is a guaranteed product here.")?;
        }
    }
    if products.is_empty() {
        return Err(error(400, "no_inventory", "This network sells nothing guaranteed."));
    }
    let allocations = products.iter().enumerate().map(|(at, product)| {
        let share = 100 / products.len() + if at == 0 { 100 % products.len() } else { 0 };
        json!({ "product_id": product["product_id"], SHARE: share, "indicative_cpm": product["pricing"]["cpm"] })
    });
    let (budget, now) = (&body["total_budget"], js::stamp(0));
    let proposal = js::defined(json!({
        "proposal_id": format!("prop_{}", uuid::Uuid::new_v4()),
        "network_code": call.tenant_id(),
        "status": "draft",
        "brief": body.text("brief"),
        "allocations": allocations.collect::<Value>(),
        "total_budget": budget.is_object().then(|| {
            json!({ "amount": budget.amount("amount"), "currency": budget.text("currency").unwrap_or("USD") })
        }),
        "created_at": now,
        "updated_at": now,
    }));
    Ok(Answer::created(call.store("proposal", proposal).shown.clone()))
}

/// Applies `allocation_overrides`, then an `ask` to shift toward a channel.
pub(super) fn refine(call: &mut Call) -> Outcome {
    let proposal = &call.record("proposal", call.id)?.shown;
    if proposal["status"] != "draft" {
        return Err(error(409, "invalid_state", "A committed proposal cannot be refined."));
    }
    let mut allocations = proposal.list("allocations").to_vec();
    let body = call.body()?;
    let favoured = favoured_channel(&body.word("ask").to_lowercase());
    for allocation in &mut allocations {
        let id = allocation.word("product_id");
        let overrides =
            body.list("allocation_overrides").iter().filter(|own| own["product_id"] == id);
        let chosen = overrides.filter_map(|own| own.number(SHARE)).next_back();
        let share = chosen.unwrap_or(allocation.amount(SHARE));
        let boosted =
            call.entry("product", id).is_some_and(|product| product.text("channel") == favoured);
        allocation[SHARE] = if boosted { js::round(share * 1.5) } else { share }.into();
    }
    scale_to_100(&mut allocations);
    let proposal = call.record("proposal", call.id)?;
    proposal.update("allocations", allocations);
    ok(proposal.shown.clone())
}

fn favoured_channel(ask: &str) -> Option<&'static str> {
    let words = [("ctv", "ctv"), ("video", "video"), ("preroll", "video")];
    let named = words.into_iter().find(|(word, _)| ask.contains(word));
    named.filter(|_| ask.contains("shift")).map(|(_, channel)| channel)
}

/// Makes the shares whole numbers that sum to 100. The largest takes up the rounding, and moves first.
fn scale_to_100(allocations: &mut [Value]) {
    let sum = |all: &[Value]| all.iter().map(|allocation| allocation.amount(SHARE)).sum::<f64>();
    let total = sum(allocations);
    if total == 0.0 || total == 100.0 {
        return;
    }
    for allocation in allocations.iter_mut() {
        allocation[SHARE] = (js::round(allocation.amount(SHARE) * (100.0 / total)) + 0.0).into();
    }
    let rest = 100.0 - sum(allocations);
    if rest != 0.0 {
        allocations.sort_by(|a, b| b.amount(SHARE).total_cmp(&a.amount(SHARE)));
        allocations[0][SHARE] = (allocations[0].amount(SHARE) + rest).into();
    }
}

/// Locks the prices for a day. A second call changes nothing.
pub(super) fn finalize(call: &mut Call) -> Outcome {
    let proposal = call.record("proposal", call.id)?;
    if proposal.shown["status"] == "draft" {
        for allocation in proposal.shown["allocations"].as_array_mut().into_iter().flatten() {
            allocation["locked_cpm"] = allocation["indicative_cpm"].clone();
            allocation["upstream_line_item_template_id"] = new_id("lit", 8).into();
        }
        proposal.update("status", "committed");
        proposal.update("expires_at", js::stamp(js::DAY));
    }
    ok(proposal.shown.clone())
}
