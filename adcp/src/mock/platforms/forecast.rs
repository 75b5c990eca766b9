//! Forecasts and availability of guaranteed inventory.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::dice::Dice;
use super::{FORECAST_TIME, flight_seed, targeting_seed};
use crate::mock::answer::{Outcome, ensure, ok};
use crate::mock::call::Call;
use crate::mock::js::{self, Members};
use crate::mock::required::need_filled;

/// The share of impressions that reach someone new.
const REACH: f64 = 0.42;
/// The impressions of a product that states none.
const STOCK: f64 = 1e7;
/// Each price tier, and its multiple of the product's price.
const TIERS: [(&str, f64); 3] = [("open", 1.0), ("preferred", 1.15), ("premium", 1.4)];

/// The impressions on offer: a share of the product's stock, fixed by the targeting and dates.
fn supply(product: &Value, plan: &Value) -> f64 {
    let seed = format!(
        r#"{{"dates":{},"product_id":{},"targeting":{}}}"#,
        flight_seed(&plan["flight_dates"]),
        product["product_id"],
        targeting_seed(&plan["targeting"]),
    );
    let stock = product["availability"].number("available_impressions").unwrap_or(STOCK);
    (stock * Dice::new(&seed).factor(0.35, 6000)).floor()
}

fn band(mid: f64, (low, high): (f64, f64)) -> Value {
    let [low, mid, high] = [mid * low, mid, mid * high].map(|n| n.floor().max(0.0));
    json!({ "low": low, "mid": mid, "high": high })
}

fn audience(impressions: f64, spread: (f64, f64), frequency_spread: (f64, f64)) -> Value {
    let reach = (impressions * REACH).floor();
    json!({
        "impressions": band(impressions, spread),
        "reach": band(reach, spread),
        "frequency": band(impressions / reach.max(1.0), frequency_spread),
    })
}

/// All that is on offer, then what half, all, and half again of the budget buy.
pub(super) fn forecast(product: &Value, plan: &Value) -> Value {
    let (supply, cpm) = (supply(product, plan), product["pricing"].amount("cpm"));
    let cost = supply / 1e3 * cpm;
    let mut everything = audience(supply, (0.85, 1.1), (0.95, 1.05));
    everything["spend"] = band(cost, (0.95, 1.05));
    let mut points = vec![json!({ "label": "available inventory", "metrics": everything })];
    let budget = plan.number("budget");
    points.extend([0.5, 1.0, 1.5].map(|share| {
        let spend = budget.unwrap_or(cost * 0.5) * share;
        let bought = (spend / cpm * 1e3).floor().min(supply);
        json!({ "budget": js::round(spend), "metrics": audience(bought, (0.9, 1.05), (0.97, 1.03)) })
    }));
    let (unit, method) =
        if budget.is_some() { ("spend", "modeled") } else { ("availability", "guaranteed") };
    json!({
        "points": points,
        "forecast_range_unit": unit,
        "method": method,
        "currency": product["pricing"]["currency"],
        "generated_at": FORECAST_TIME,
    })
}

/// Whether several plans fit together. Each takes its impressions from those after it.
pub(super) fn availability(call: &mut Call) -> Outcome {
    let body = call.body()?;
    ensure(!body.list("items").is_empty(), "Send items as an array with at least one item.")?;
    ensure(body["dry_run"] != false, "This route reserves nothing: create an order to reserve.")?;
    let mut taken = HashMap::<&str, f64>::new();
    let (mut items, mut conflicts) = (Vec::new(), Vec::new());
    for plan in body.list("items") {
        let id = need_filled(plan, "product_id")?;
        let Some(product) = call.entry("product", id) else {
            items.push(
                json!({ "product_id": id, "available": false, "reason": "product_not_found" }),
            );
            conflicts.push(json!({ "product_id": id, "reason": "product_not_found" }));
            continue;
        };
        let (cpm, currency) = (product["pricing"].amount("cpm"), &product["pricing"]["currency"]);
        let taken = taken.entry(id).or_default();
        let left = (supply(product, plan) - *taken).max(0.0);
        let wanted = (plan.amount("budget") / cpm * 1e3).floor();
        *taken += wanted;
        if wanted > left {
            let reason = format!("This item needs {wanted} impressions, and {left} are left.");
            conflicts.push(json!({ "product_id": id, "reason": reason }));
        }
        let tiers = TIERS.map(|(tier, multiple)| {
            json!({ "tier": tier, "cpm": js::cents(cpm * multiple), "currency": currency })
        });
        let budgeted = plan["budget"].is_number();
        items.push(js::defined(json!({
            "product_id": id,
            "available": wanted <= left,
            "forecast": forecast(product, plan),
            "tier_pricing": tiers,
            "required_impressions": budgeted.then_some(wanted),
            "remaining_after_prior_items": budgeted.then_some(left),
        })));
    }
    let fits = conflicts.is_empty();
    ok(js::defined(
        json!({ "available": fits, "items": items, "conflicts": (!fits).then_some(conflicts) }),
    ))
}
