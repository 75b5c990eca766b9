//! `sales-non-guaranteed`: an auction platform. Orders are confirmed at once and paced by the clock.

use serde_json::{Value, json};

use super::inventory;
use crate::mock::answer::{Answer, Outcome, error, invalid, ok};
use crate::mock::call::{Call, Receipt};
use crate::mock::js::{self, Members, cents};
use crate::mock::required::{need_choice, need_filled, need_number};
use crate::mock::route::{Dialect, Platform, Tenancy};
use crate::mock::state::new_id;

pub(in crate::mock) static PLATFORM: Platform = Platform {
    name: "sales-non-guaranteed",
    fixture: include_str!("../fixtures/sales-non-guaranteed.json"),
    tenancy: Tenancy::NETWORKS,
    dialect: Dialect { not_json: "invalid_request", trims: true, ..Dialect::PLAIN },
    counted: &["order", "creative"],
    folders: &[("/v1/orders/", "order")],
    open: &[],
    routes: &[
        ("GET /v1/inventory", inventory::ad_units),
        ("GET /v1/products", products),
        ("POST /v1/forecast", |call| inventory::forecast(call, forecast)),
        ("GET /v1/creatives", |call| call.list("creative")),
        ("POST /v1/creatives", |call| create(call, "creative", new_creative)),
        ("GET /v1/orders", |call| call.list("order")),
        ("POST /v1/orders", |call| create(call, "order", new_order)),
        ("GET /v1/orders/{id}", |call| call.show("order")),
        ("PATCH /v1/orders/{id}", update_order),
        ("GET /v1/orders/{id}/lineitems", |call| {
            ok(call.record("order", call.id)?.shown.pick(&["line_items"]))
        }),
        ("POST /v1/orders/{id}/lineitems", |call| call.once(add_line_item)),
        ("GET /v1/orders/{id}/delivery", delivery),
    ],
};

const STATUSES: &[&str] = &["confirmed", "delivering", "completed", "canceled", "rejected"];

fn products(call: &mut Call) -> Outcome {
    let plan = inventory::plan(call, |_| true, |budget| budget > 0.0);
    inventory::products(call, &["channel"], plan, forecast)
}

fn click_rate(product: &Value) -> f64 {
    if product["channel"] == "video" { 0.005 } else { 0.001 }
}

/// What a budget buys. The price climbs from the floor toward twice the floor as the budget grows.
fn forecast(product: &Value, plan: &Value) -> Value {
    let pricing = &product["pricing"];
    let (floor, target) = (pricing.amount("min_cpm"), pricing.amount("target_cpm"));
    let band = |[low, mid, high]: [f64; 3]| json!({ "low": low, "mid": mid, "high": high });
    let point = |budget: f64| {
        let cpm = floor + floor * (budget / (budget + target * 1e3));
        let impressions =
            [0.85, 1.0, 1.15].map(|factor| ((budget / cpm * 1e3).floor() * factor).floor());
        let clicks = impressions.map(|shown| (shown * click_rate(product)).floor());
        let metrics = json!({ "impressions": band(impressions), "clicks": band(clicks), "spend": band([budget; 3]) });
        json!({ "budget": budget, "metrics": metrics })
    };
    let budget = plan.number("budget");
    let budgets =
        budget.filter(|budget| *budget > 0.0).map_or(vec![1e3, 1e4, 1e5], |budget| vec![budget]);
    let warning = budget.and_then(|budget| unmet_minimum(product, budget)).map(|least| {
        json!({ "required": least, "reason": format!("This product needs a budget of {least} to win auctions.") })
    });
    js::defined(json!({
        "product_id": product["product_id"],
        "forecast_range_unit": "spend",
        "method": "modeled",
        "currency": pricing["currency"],
        "points": budgets.into_iter().map(point).collect::<Value>(),
        "min_budget_warning": warning,
    }))
}

fn unmet_minimum(product: &Value, budget: f64) -> Option<f64> {
    product["pricing"].number("min_spend").filter(|least| budget < *least)
}

/// This platform compares a repeated `client_request_id` by the whole body, before it checks the body.
/// As in the official mock, a conflict spoils the id: the first body then makes a second record.
fn create(
    call: &mut Call,
    kind: &'static str,
    new: fn(&Call, &Value) -> Outcome<Value>,
) -> Outcome {
    call.once(|call, body| {
        let receipt = Receipt::new(kind, body, body);
        if let Some(earlier) = call.earlier(&receipt) {
            receipt.matches(earlier).inspect_err(|_| earlier.notes["spoiled"] = true.into())?;
            if earlier.notes["spoiled"] != true {
                return Ok(Answer::new(200, earlier.shown.clone()).with("replayed", true));
            }
        }
        let record = new(call, body)?;
        Ok(call.insert(receipt, record))
    })
}

fn new_creative(call: &Call, body: &Value) -> Outcome<Value> {
    Ok(js::defined(json!({
        "creative_id": new_id("cr", 8),
        "network_code": call.tenant_id(),
        "name": body.text("name").unwrap_or("Untitled Creative"),
        "format_id": need_filled(body, "format_id")?,
        "advertiser_id": need_filled(body, "advertiser_id")?,
        "snippet": body.text("snippet"),
        "status": "active",
        "body_fingerprint": js::fingerprint(body),
        "created_at": js::stamp(0),
    })))
}

fn new_order(call: &Call, body: &Value) -> Outcome<Value> {
    let (advertiser, budget) = (need_filled(body, "advertiser_id")?, need_number(body, "budget")?);
    if budget <= 0.0 {
        return Err(invalid("Send a budget above zero.").with("field", "budget"));
    }
    let (id, now) = (new_id("ord", 8), js::stamp(0));
    let items = body.list("line_items").iter();
    let items = items.map(|item| new_line_item(call, &id, item, "line_items[].budget"));
    let items = items.collect::<Outcome<Value>>()?;
    Ok(js::defined(json!({
        "order_id": id,
        "name": body.text("name").unwrap_or("Untitled Order"),
        "status": "confirmed",
        "advertiser_id": advertiser,
        "currency": body.text("currency").unwrap_or("USD"),
        "budget": budget,
        "pacing": pacing(body),
        "flight_start": body.text("flight_start"),
        "flight_end": body.text("flight_end"),
        "line_items": items,
        "created_at": now,
        "updated_at": now,
    })))
}

fn pacing(body: &Value) -> &str {
    body.text("pacing").filter(|pacing| ["asap", "front_loaded"].contains(pacing)).unwrap_or("even")
}

/// An unknown product is accepted. A known one must get its minimum spend.
fn new_line_item(call: &Call, order: &str, item: &Value, budget_field: &str) -> Outcome<Value> {
    let (id, budget) = (need_filled(item, "product_id")?, item.amount("budget"));
    if let Some(least) =
        call.entry("product", id).and_then(|product| unmet_minimum(product, budget))
    {
        let message = format!("{id} needs a budget of at least {least}, not {budget}.");
        return Err(error(400, "budget_too_low", message).with("field", budget_field));
    }
    Ok(json!({
        "line_item_id": new_id("li", 8),
        "order_id": order,
        "product_id": id,
        "status": "ready",
        "budget": budget,
        "ad_unit_targeting": item.texts("ad_unit_ids"),
        "creative_ids": item.texts("creative_ids"),
        "body_fingerprint": js::fingerprint(item),
        "created_at": js::stamp(0),
    }))
}

fn add_line_item(call: &mut Call, body: &Value) -> Outcome {
    let item = new_line_item(call, call.id, body, "budget")?;
    let order = call.record("order", call.id)?;
    js::push(&mut order.shown["line_items"], item.clone());
    order.touch();
    Ok(Answer::created(item))
}

fn update_order(call: &mut Call) -> Outcome {
    let body = call.body()?;
    let order = call.record("order", call.id)?;
    if body["status"].is_string() {
        order.update("status", need_choice(&body, "status", STATUSES, "invalid_request")?);
    }
    if body.amount("budget") > 0.0 {
        order.update("budget", body.amount("budget"));
    }
    if body["pacing"].is_string() {
        order.update("pacing", pacing(&body));
    }
    order.touch();
    ok(order.shown.clone())
}

/// The share of its budget that an order has spent by now. With no usable flight, it is halfway.
fn progress(order: &Value) -> f64 {
    let [start, end] = ["flight_start", "flight_end"].map(|key| js::parse_date(order.word(key)));
    let elapsed = match start.zip(end) {
        Some((start, end)) if start < end => (js::now() - start) as f64 / (end - start) as f64,
        _ => 0.5,
    };
    let elapsed = elapsed.clamp(0.0, 1.0);
    match order.word("pacing") {
        "asap" => (elapsed * 3.0).min(1.0),
        "front_loaded" => elapsed.sqrt(),
        _ => elapsed,
    }
}

fn delivery(call: &mut Call) -> Outcome {
    let order = call.record("order", call.id)?.shown.clone();
    let progress = progress(&order);
    let (mut lines, mut spent) = (Vec::new(), 0.0);
    for item in order.list("line_items") {
        let Some(product) = call.anyones("product", item.word("product_id")) else { continue };
        let (spend, cpm) =
            (item.amount("budget") * progress, product["pricing"].amount("target_cpm"));
        let impressions = (spend / cpm * 1e3).floor().max(0.0);
        spent += spend;
        lines.push(json!({
            "line_item_id": item["line_item_id"],
            "product_id": item["product_id"],
            "impressions": impressions,
            "clicks": (impressions * click_rate(product)).floor(),
            "spend": cents(spend),
            "currency": order["currency"],
            "effective_cpm": cents(cpm),
            "pacing_pct": cents(progress * 100.0),
        }));
    }
    let total = |key| lines.iter().map(|line| line.amount(key)).sum::<f64>();
    ok(json!({
        "order_id": order["order_id"],
        "currency": order["currency"],
        "pacing": order["pacing"],
        "reporting_period": js::defined(json!({ "start": order["flight_start"], "end": order["flight_end"] })),
        "totals": {
            "impressions": total("impressions"),
            "clicks": total("clicks"),
            "spend": cents(spent),
            "budget_remaining": cents((order.amount("budget") - spent).max(0.0)),
        },
        "line_items": lines,
    }))
}
