//! What the two publishers' platforms share: ad units, products, and forecasts for them.

use serde_json::{Value, json};

use crate::mock::answer::{Outcome, missing, ok};
use crate::mock::call::Call;
use crate::mock::js::{self, defined};
use crate::mock::required::need_text;

/// Forecasts a product's delivery for a plan: `targeting`, `flight_dates` and `budget`, all optional.
pub(super) type Forecaster = fn(product: &Value, plan: &Value) -> Value;

pub(super) fn ad_units(call: &mut Call) -> Outcome {
    ok(json!({ "ad_units": call.catalog("ad_unit") }))
}

/// The plan in a request's query, without the dates and budget that the platform does not take.
pub(super) fn plan(
    call: &Call,
    takes_date: fn(&str) -> bool,
    takes_budget: fn(f64) -> bool,
) -> Option<Value> {
    let date = |name| call.query(name).filter(|date| takes_date(date));
    let (start, end) = (date("flight_start"), date("flight_end"));
    let budget = call.query("budget").and_then(|budget| js::number(&budget));
    let mut plan = defined(json!({
        "targeting": call.query("targeting"),
        "flight_dates": (start.is_some() || end.is_some()).then(|| json!({ "start": start, "end": end })),
        "budget": budget.filter(|budget| budget.is_finite() && takes_budget(*budget)),
    }));
    let asked = plan != json!({});
    // Empty targeting asks for no forecast, but seeds one otherwise than none does.
    if let Some((_, targeting)) = call.url.query_pairs().find(|(name, _)| name == "targeting") {
        plan["targeting"] = targeting.into();
    }
    asked.then_some(plan)
}

/// The products that pass the query's filters, each with a forecast if there is a plan.
pub(super) fn products(
    call: &Call,
    filters: &[&'static str],
    plan: Option<Value>,
    forecaster: Forecaster,
) -> Outcome {
    let wanted = call.filter(filters);
    let mut products: Vec<Value> =
        call.catalog("product").into_iter().filter(|product| wanted(product)).cloned().collect();
    if let Some(plan) = plan {
        for product in &mut products {
            product["forecast"] = forecaster(product, &plan);
        }
    }
    ok(json!({ "products": products }))
}

pub(super) fn forecast(call: &Call, forecaster: Forecaster) -> Outcome {
    let plan = call.body()?;
    let id = need_text(&plan, "product_id")?;
    ok(forecaster(call.entry("product", id).ok_or_else(|| missing("product", id))?, &plan))
}
