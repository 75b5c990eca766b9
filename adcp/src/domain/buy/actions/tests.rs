use serde_json::{Value, json};

use super::*;
use crate::domain::fields::Classed;
use crate::domain::offer::Offer;
use crate::domain::targeting::tests::product;
use crate::types::{Product, Wire};

fn now() -> Timestamp {
    "2030-01-10T00:00:00Z".parse().unwrap()
}

fn cap(count: i64, days: i64) -> Value {
    json!({ "max_impressions": count, "per": "devices", "window": { "interval": days, "unit": "days" } })
}

/// An active buy through January, with a capped package of 500 dollars for each product.
fn buy(products: &[Value]) -> BuyRecord {
    let targeting = json!({ "frequency_cap": cap(3, 1), "age_restriction": { "min": 18 } });
    let package = |index| json!({ "package_id": format!("p{index}"), "budget": 500, "targeting_overlay": targeting });
    let row = json!({
        "media_buy_id": "b", "status": "active", "currency": "USD", "revision": 1,
        "total_budget": 500 * products.len(), "confirmed_at": "2030-01-01T00:00:00Z",
        "start_time": "2030-01-01T00:00:00Z", "end_time": "2030-02-01T00:00:00Z", "frequency_cap": cap(9, 1),
        "packages": (0..products.len()).map(package).collect::<Vec<_>>(),
    });
    let mut buy = BuyRecord::adopted(&serde_json::from_value(row).unwrap(), &now().into()).unwrap();
    buy.offers = products.iter().map(|own| Offer::new(product(own.clone()).into())).collect();
    buy.packages.iter_mut().enumerate().for_each(|(index, own)| own.offer = Some(index));
    buy
}

/// The code and the field of the refusal, or nothing.
fn verdict(buy: &BuyRecord, mut change: Value) -> String {
    (change["account"], change["media_buy_id"]) = (json!({ "account_id": "a" }), json!("b"));
    change["idempotency_key"] = json!("0123456789abcdef");
    let Err(error) = check_at(buy, &serde_json::from_value(change).unwrap(), now()) else {
        return String::new();
    };
    format!("{} {}", error.code(), error.field_path().unwrap_or_default()).trim().to_owned()
}

fn supported() -> Supported {
    let mut fields = Fields::basics(UpdateMediaBuyRequest::TABLE);
    for pointer in ["/packages/targeting_overlay/frequency_cap", "/frequency_cap"] {
        fields.declare((Handling::Applies, pointer)).unwrap();
    }
    fields.declare((Handling::ByHand, "/canceled")).unwrap();
    Supported::of(&fields, false)
}

fn allowing(action: &str, constraints: Value) -> Value {
    json!({ "allowed_actions": [{ "action": action, "modes": ["self_serve"], "constraints": constraints }] })
}

fn retargeting(package: &str, targeting: Value) -> Value {
    json!({ "packages": [{ "package_id": package, "targeting_overlay": targeting }] })
}

#[test]
fn a_cap_changes_only_in_the_fields_that_its_product_leaves_open() {
    let open = |fields: Value| {
        let limits = json!({ "mutable_fields": fields });
        json!({
            "overlay_support": { "frequency_cap_support": limits },
            "media_buy_support": { "frequency_cap": true, "frequency_cap_constraints": limits },
        })
    };
    let (fixed, counted) = (open(json!([])), open(json!(["max_impressions"])));
    let mixed = buy(&[fixed.clone(), counted.clone()]);
    let at = "packages[0].targeting_overlay.frequency_cap";
    for (package, new, expected) in [
        ("p0", cap(3, 1), String::new()),
        ("p0", cap(4, 1), format!("ACTION_NOT_ALLOWED {at}")),
        ("p0", Value::Null, format!("ACTION_NOT_ALLOWED {at}")),
        ("p1", cap(4, 1), String::new()),
        ("p1", cap(4, 7), format!("UNSUPPORTED_FEATURE {at}.window")),
        ("p1", Value::Null, format!("UNSUPPORTED_FEATURE {at}.per")),
    ] {
        assert_eq!(
            verdict(&mixed, retargeting(package, json!({ "frequency_cap": new }))),
            expected
        );
    }
    let (whole, open) = (|new| json!({ "frequency_cap": new }), buy(&[counted]));
    assert_eq!(verdict(&mixed, whole(cap(8, 1))), "ACTION_NOT_ALLOWED frequency_cap");
    assert_eq!(verdict(&open, whole(cap(8, 1))), "");
    assert_eq!(verdict(&open, whole(cap(9, 2))), "UNSUPPORTED_FEATURE frequency_cap.window");

    let listed = |buy: &BuyRecord, action: Action| {
        let mut all = supported().on(buy, now()).available.into_iter();
        all.find(|own| own.action == action).map(|own| json!(own.applicable_package_ids))
    };
    assert_eq!(listed(&mixed, UpdateFrequencyCaps), Some(json!(["p1"])));
    assert_eq!(listed(&open, UpdateFrequencyCaps), Some(Value::Null));
    assert_eq!(listed(&buy(&[fixed]), UpdateFrequencyCaps), None);
    assert_eq!(listed(&mixed, UpdateMediaBuyFrequencyCap), None);
}

#[test]
fn new_targeting_may_not_contradict_what_the_package_keeps() {
    let teens = json!({ "age": { "max": 17, "include_unknown": false } });
    let buy = buy(&[json!({})]);
    assert_eq!(
        verdict(&buy, retargeting("p0", json!({ "demographics": teens }))),
        "INVALID_REQUEST packages[0].targeting_overlay.demographics.age"
    );
    let lifted = json!({ "demographics": teens, "age_restriction": null });
    assert_eq!(verdict(&buy, retargeting("p0", lifted)), "");
}

#[test]
fn each_kind_of_bound_is_kept_to_its_edge() {
    let usd = |amount: f64| json!({ "amount": amount, "currency": "USD" });
    let total = |amount| json!({ "total_budget": usd(amount) });
    let budgets = |one: f64, other: f64| json!({ "packages": [{ "package_id": "p0", "budget": one }, { "package_id": "p1", "budget": other }] });
    let end = |day: &str| json!({ "end_time": format!("2030-{day}T00:00:00Z") });
    let own_end = |day: &str| json!({ "packages": [{ "package_id": "p1", "end_time": end(day)["end_time"] }] });
    let days = json!({ "interval": 3, "unit": "days" });
    let added = |count| json!({ "new_packages": vec![json!({ "product_id": "news", "pricing_option_id": "cpm" }); count] });
    for (action, kind, name, limit, within, beyond, field) in [
        (
            "decrease_budget",
            "budget",
            "max_delta_percent",
            json!(33.3),
            total(667.0),
            total(666.99),
            "total_budget.amount",
        ),
        (
            "update_budget",
            "budget",
            "max_delta_amount",
            usd(50.0),
            budgets(525.0, 525.0),
            budgets(525.0, 525.01),
            "packages",
        ),
        (
            "reallocate_budget",
            "budget",
            "max_delta_percent",
            json!(10),
            budgets(400.0, 600.0),
            budgets(399.0, 601.0),
            "packages",
        ),
        (
            "decrease_budget",
            "budget",
            "min_result_amount",
            usd(800.0),
            budgets(300.0, 500.0),
            budgets(299.0, 500.0),
            "packages",
        ),
        (
            "increase_budget",
            "budget",
            "max_result_amount",
            usd(1200.0),
            total(1200.0),
            total(1201.0),
            "total_budget.amount",
        ),
        (
            "extend_flight",
            "flight",
            "max_change",
            days.clone(),
            end("02-04"),
            end("02-05"),
            "end_time",
        ),
        (
            "shorten_flight",
            "flight",
            "minimum_notice",
            days.clone(),
            own_end("01-13"),
            own_end("01-12"),
            "packages",
        ),
        (
            "update_dates",
            "flight",
            "latest_result",
            json!("2030-03-01T00:00:00Z"),
            end("03-01"),
            end("03-02"),
            "end_time",
        ),
        (
            "add_packages",
            "package_count",
            "max_result_count",
            json!(3),
            added(1),
            added(2),
            "new_packages",
        ),
        (
            "pause",
            "effective_timing",
            "earliest_effective_at",
            json!("2030-01-11T00:00:00Z"),
            json!({}),
            json!({ "paused": true }),
            "paused",
        ),
    ] {
        let buy = buy(&[allowing(action, json!({ "kind": kind, name: limit })), json!({})]);
        assert_eq!(verdict(&buy, within), "", "{name}");
        assert_eq!(verdict(&buy, beyond), format!("REQUOTE_REQUIRED {field}"), "{name}");
    }
}

#[test]
fn a_shared_total_is_bounded_whatever_else_the_update_does() {
    let mut buy =
        buy(&[allowing("update_budget", json!({ "kind": "budget", "max_delta_percent": 10 }))]);
    let shared = json!({ "mode": "seller_optimized", "optimization_goals": [] });
    buy.state.budget_allocation = Some(Box::new(serde_json::from_value(shared).unwrap()));
    let change = json!({
        "total_budget": { "amount": 900, "currency": "USD" },
        "packages": [{ "package_id": "p0", "budget": 499 }],
    });
    assert_eq!(verdict(&buy, change), "REQUOTE_REQUIRED total_budget.amount");
}

#[test]
fn change_terms_state_every_right_exactly_or_are_left_out() {
    let terms = |products: &[Value]| {
        let products: Vec<Product> = products.iter().cloned().map(product).collect();
        let terms = supported().change_terms(&products.iter().collect::<Vec<_>>(), "USD");
        terms.map(|all| all.iter().map(Wire::to_value).collect::<Vec<_>>())
    };
    let percent = |most| json!({ "kind": "budget", "max_delta_percent": most });
    let entry = |action| json!({ "action": action, "modes": ["self_serve"] });
    let wide = json!({ "allowed_actions": (["update_budget", "cancel", "pause", "update_pacing"].map(entry)) });
    let narrow = json!({ "allowed_actions": [
        entry("cancel"), entry("update_pacing"),
        { "action": "decrease_budget", "modes": ["self_serve"], "allowed_statuses": ["active", "completed"], "constraints": percent(5) },
    ] });
    // The handler cannot change pacing, and its staff do the canceling.
    assert_eq!(
        terms(&[wide.clone(), narrow.clone(), json!({})]).unwrap(),
        [
            json!({ "term_id": "change_cancel", "action": "cancel", "service_mode": "seller_managed" }),
            json!({ "term_id": "change_decrease_budget", "action": "decrease_budget", "service_mode": "self_serve", "allowed_statuses": ["active"], "constraints": percent(5) }),
        ]
    );
    let cut = json!({ "total_budget": { "amount": 960, "currency": "USD" } });
    assert_eq!(verdict(&buy(&[wide, narrow.clone()]), cut), "");

    let euros = json!({ "kind": "budget", "max_delta_amount": { "amount": 5, "currency": "EUR" } });
    let notice =
        json!({ "kind": "effective_timing", "minimum_notice": { "interval": 2, "unit": "hours" } });
    for products in [
        vec![json!({})],
        vec![json!({ "allowed_actions": [entry("pause")] })],
        vec![narrow, allowing("decrease_budget", percent(6))],
        vec![allowing("decrease_budget", euros)],
        vec![allowing("pause", notice)],
        vec![allowing("pause", percent(5))],
        vec![
            json!({ "allowed_actions": [entry("pause"), { "action": "cancel", "modes": ["requires_approval"] }] }),
        ],
    ] {
        assert_eq!(terms(&products), None, "{products:?}");
    }
}

fn granting(actions: Value) -> Value {
    let mut actions = actions;
    actions.as_array_mut().unwrap().iter_mut().for_each(|own| own["modes"] = json!(["self_serve"]));
    json!({ "allowed_actions": actions })
}

#[test]
fn a_bound_on_the_total_leaves_out_a_package_that_the_same_change_cancels() {
    let usd = |amount| json!({ "amount": amount, "currency": "USD" });
    let product = granting(json!([
        { "action": "remove_packages" },
        { "action": "decrease_budget", "constraints": { "kind": "budget", "min_result_amount": usd(750) } },
        { "action": "increase_budget", "constraints": { "kind": "budget", "max_result_amount": usd(1200) } },
    ]));
    let buy = buy(&[product.clone(), product]);
    for (budget, expected) in [(300, "REQUOTE_REQUIRED packages"), (800, "")] {
        let packages = json!([{ "package_id": "p0", "canceled": true }, { "package_id": "p1", "budget": budget }]);
        assert_eq!(verdict(&buy, json!({ "packages": packages })), expected);
    }
}

#[test]
fn stopping_and_resuming_follow_their_own_rights() {
    let closed =
        json!({ "kind": "effective_timing", "latest_effective_at": "2030-01-09T00:00:00Z" });
    let mut buy = buy(&[granting(json!([
        { "action": "pause" }, { "action": "remove_packages" },
        { "action": "resume", "allowed_statuses": ["paused"] },
        { "action": "cancel", "constraints": closed },
    ]))]);
    assert_eq!(verdict(&buy, json!({ "paused": true, "daily_budget_cap": null })), "");
    let emptying = json!({ "packages": [{ "package_id": "p0", "canceled": true }] });
    assert_eq!(verdict(&buy, emptying), "REQUOTE_REQUIRED canceled");
    assert!(supported().on(&buy, now()).available.iter().all(|own| own.action != Cancel));

    buy.state.status = crate::types::MediaBuyStatus::PendingCreatives;
    assert_eq!(verdict(&buy, json!({ "paused": false })), "ACTION_NOT_ALLOWED");
    buy.paused = true;
    assert_eq!(verdict(&buy, json!({ "paused": false })), "");
}
