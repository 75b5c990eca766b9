//! `sales-guaranteed`: a publisher's ad server. An order delivers once its approval task is done.

use serde_json::{Value, json};

use super::{forecast, inventory, proposals};
use crate::mock::answer::{Outcome, missing, ok};
use crate::mock::call::{Call, Receipt};
use crate::mock::js::{self, Members};
use crate::mock::required::{need_items, need_number, need_text, need_texts};
use crate::mock::route::{Dialect, Platform, Tenancy};
use crate::mock::state::{Record, new_id};

pub(in crate::mock) static PLATFORM: Platform = Platform {
    name: "sales-guaranteed",
    fixture: include_str!("../fixtures/sales-guaranteed.json"),
    tenancy: Tenancy::NETWORKS,
    dialect: Dialect::PLAIN,
    counted: &["order", "creative", "task", "proposal"],
    folders: &[("/v1/orders/", "order"), ("/v1/proposals/", "proposal")],
    open: &[],
    routes: &[
        ("GET /v1/inventory", inventory::ad_units),
        ("GET /v1/products", products),
        ("POST /v1/forecast", |call| inventory::forecast(call, forecast::forecast)),
        ("POST /v1/availability", forecast::availability),
        ("GET /v1/creatives", |call| call.list("creative")),
        ("POST /v1/creatives", |call| call.once(create_creative)),
        ("POST /v1/proposals", |call| call.once(proposals::create)),
        ("GET /v1/proposals/{id}", |call| call.show("proposal")),
        ("POST /v1/proposals/{id}/refine", proposals::refine),
        ("POST /v1/proposals/{id}/finalize", proposals::finalize),
        ("GET /v1/orders", |call| call.list("order")),
        ("POST /v1/orders", |call| call.once(create_order)),
        ("GET /v1/orders/{id}", poll_order),
        ("GET /v1/orders/{id}/lineitems", |call| ok(json!({ "line_items": line_items(call)? }))),
        ("POST /v1/orders/{id}/lineitems", |call| call.once(create_line_item)),
        ("POST /v1/orders/{id}/lineitems/{li}/creative-attach", attach_creative),
        ("GET /v1/orders/{id}/delivery", delivery),
        ("POST /v1/orders/{id}/conversions", record_conversions),
        ("GET /v1/tasks/{id}", poll_task),
    ],
};

/// A delivering order has spent this share of its budget, at this price.
const SPENT: f64 = 0.4;
const CPM: f64 = 35.0;

fn products(call: &mut Call) -> Outcome {
    let is_day =
        |date: &str| date.split('-').map(str::len).eq([4, 2, 2]) && js::parse_date(date).is_some();
    let plan = inventory::plan(call, is_day, |budget| budget >= 0.0);
    inventory::products(call, &["delivery_type", "channel"], plan, forecast::forecast)
}

fn create_creative(call: &mut Call, body: &Value) -> Outcome {
    need_texts(body, &["name", "format_id", "advertiser_id"])?;
    let creative = js::defined(json!({
        "creative_id": new_id("cr", 16),
        "network_code": call.tenant_id(),
        "name": body["name"],
        "format_id": body["format_id"],
        "advertiser_id": body["advertiser_id"],
        "snippet": body.text("snippet"),
        "status": "active",
        "created_at": js::stamp(0),
    }));
    let compared = body.pick(&["name", "format_id", "advertiser_id", "snippet"]);
    call.create(Receipt::new("creative", body, &compared), creative)
}

fn create_order(call: &mut Call, body: &Value) -> Outcome {
    need_texts(body, &["name", "advertiser_id", "currency"])?;
    need_number(body, "budget")?;
    let terms = body.pick(&["name", "advertiser_id", "currency", "budget"]);
    let (id, task, now) = (new_id("ord", 16), new_id("task", 16), js::stamp(0));
    let order = json!({
        "order_id": id,
        "network_code": call.tenant_id(),
        "name": body["name"],
        "status": "pending_approval",
        "advertiser_id": body["advertiser_id"],
        "currency": body["currency"],
        "budget": body["budget"],
        "approval_task_id": task,
        "created_at": now,
        "updated_at": now,
    });
    let answer = call.create(Receipt::new("order", body, &terms), order)?;
    if answer.created {
        let task = json!({ "task_id": task, "order_id": id, "status": "submitted", "created_at": now, "updated_at": now });
        call.store("task", task);
    }
    Ok(answer)
}

/// Each poll moves the approval on: `submitted`, `working`, `completed`.
fn poll_task(call: &mut Call) -> Outcome {
    let task = call.record("task", call.id)?;
    match task.shown.word("status") {
        "submitted" => task.update("status", "working"),
        "working" => {
            task.update("status", "completed");
            task.update(
                "result",
                json!({ "outcome": "approved", "reviewer_note": "The order may run." }),
            );
        }
        _ => {}
    }
    ok(task.shown.clone())
}

/// An order starts to deliver when it is first read after its approval.
fn poll_order(call: &mut Call) -> Outcome {
    let task = call.record("order", call.id)?.shown.word("approval_task_id").to_owned();
    if call.record("task", &task).is_ok_and(|task| task.shown["status"] == "completed") {
        let order = call.record("order", call.id)?;
        order.shown = order.shown.without(&["approval_task_id"]);
        order.update("status", "delivering");
    }
    call.show("order")
}

fn delivers(order: &Record) -> bool {
    order.shown["status"] == "delivering"
}

fn line_items(call: &mut Call) -> Outcome<Vec<Value>> {
    let ids = call.record("order", call.id)?.notes.list("line_items").to_vec();
    let ids = ids.iter().filter_map(Value::as_str);
    ids.map(|id| Ok(call.record("line_item", id)?.shown.clone())).collect()
}

fn create_line_item(call: &mut Call, body: &Value) -> Outcome {
    let id = new_id("li", 16);
    let item = json!({
        "line_item_id": id,
        "order_id": call.id,
        "product_id": need_text(body, "product_id")?,
        "status": "pending_creatives",
        "budget": need_number(body, "budget")?,
        "ad_unit_targeting": body.texts("ad_unit_targeting"),
        "creative_ids": [],
        "created_at": js::stamp(0),
    });
    let compared = item.pick(&["order_id", "product_id", "budget", "ad_unit_targeting"]);
    let answer = call.create(Receipt::new("line_item", body, &compared), item)?;
    if answer.created {
        js::push(&mut call.record("order", call.id)?.notes["line_items"], id.into());
    }
    Ok(answer)
}

fn attach_creative(call: &mut Call) -> Outcome {
    let (body, order, id) = (call.body()?, call.id, call.inner_id);
    let status = if delivers(call.record("order", order)?) { "delivering" } else { "ready" };
    let item = &mut call.record("line_item", id)?.shown;
    if item["order_id"] != order {
        return Err(missing("line_item", id));
    }
    let creative = need_text(&body, "creative_id")?.into();
    if !item.list("creative_ids").contains(&creative) {
        js::push(&mut item["creative_ids"], creative);
    }
    item["status"] = status.into();
    ok(item.clone())
}

fn delivery(call: &mut Call) -> Outcome {
    let items = line_items(call)?;
    let order = call.record("order", call.id)?;
    let budget = order.shown.amount("budget");
    let spend = if delivers(order) { (budget * SPENT).min(budget) } else { 0.0 };
    let impressions = (spend / CPM * 1e3).floor();
    let share = |rate: f64| (impressions * rate).floor();
    let count = items.len() as f64;
    let breakdown = items.iter().map(|item| {
        json!({ "line_item_id": item["line_item_id"], "impressions": (impressions / count).floor(), "spend": spend / count })
    });
    ok(json!({
        "order_id": order.shown["order_id"],
        "currency": order.shown["currency"],
        "reporting_period": { "start": order.shown["created_at"], "end": js::stamp(0) },
        "totals": {
            "impressions": impressions,
            "clicks": share(0.0042),
            "spend": spend,
            "viewable_impressions": share(0.71),
            "video_completions": share(0.78),
            "conversions": order.notes.amount("conversions"),
        },
        "line_item_breakdown": breakdown.collect::<Value>(),
    }))
}

/// Counts each well-formed conversion, once for each `dedup_key`.
fn record_conversions(call: &mut Call) -> Outcome {
    let (body, id) = (call.body()?, call.id);
    let notes = &mut call.record("order", id)?.notes;
    let (mut new, mut repeated) = (0, 0);
    for conversion in
        need_items(&body, "conversions")?.iter().filter(|event| super::is_event(event))
    {
        let key = conversion.filled("dedup_key");
        let seen =
            key.is_some_and(|key| std::mem::replace(&mut notes["seen"][key], true.into()) == true);
        *if seen { &mut repeated } else { &mut new } += 1;
    }
    js::add(&mut notes["conversions"], new);
    ok(json!({ "order_id": id, "events_received": new, "events_deduplicated": repeated }))
}
