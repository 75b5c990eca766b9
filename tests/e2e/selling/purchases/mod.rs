//! Goals, commitments, shared budgets, and the things outside a buy that it names.

mod seller;

use seller::{CONFIRMED, Optimizer, package, vendor_metric};
use serde_json::{Value, json};

use super::{account, each, refusal, with};

#[track_caller]
fn accepted(response: Value) -> Value {
    assert_eq!(response["status"], "completed", "{response}");
    response
}

fn vendor_goal(id: &str, more: Value) -> Value {
    let goal = with(with(vendor_metric(id), json!({ "kind": "vendor_metric" })), more);
    json!({ "optimization_goals": [goal] })
}

fn commitment(id: &str) -> Value {
    json!({ "committed_metrics": [with(vendor_metric(id), json!({ "scope": "vendor" }))] })
}

fn allocation() -> Value {
    json!({ "mode": "seller_optimized", "optimization_goals": [{ "kind": "metric", "metric": "clicks" }] })
}

fn total(amount: u32) -> Value {
    json!({ "total_budget": { "amount": amount, "currency": "USD" } })
}

fn shared() -> Value {
    with(total(1000), json!({ "budget_allocation": allocation() }))
}

#[tokio::test]
async fn a_vendors_goal_must_be_supported_reported_and_committed_to() {
    let seller = Optimizer::start(json!({})).await;
    let target = |kind: &str| json!({ "target": { "kind": kind, "value": 2 } });
    for (id, more, committed, field) in [
        ("glances", json!({}), "glances", "optimization_goals[0].metric_id"),
        ("dwell", target("cost_per"), "dwell", "optimization_goals[0].target.kind"),
        ("dwell", json!({}), "glances", "committed_metrics"),
        ("recall", json!({}), "recall", "committed_metrics"),
    ] {
        let refused = seller.order(with(vendor_goal(id, more), commitment(committed))).await;
        assert_eq!(refusal(&refused), ("TERMS_REJECTED", &*format!("packages[0].{field}")));
    }
    assert_eq!(seller.writes(), 0);

    let goal = vendor_goal("dwell", target("threshold_rate"));
    accepted(seller.order(json!({})).await);
    assert_eq!(
        refusal(&seller.change(goal.clone()).await),
        ("TERMS_REJECTED", "packages[0].optimization_goals[0].metric_id")
    );
    accepted(seller.order(with(goal, commitment("dwell"))).await);
    accepted(seller.change(vendor_goal("dwell", json!({}))).await);
}

#[tokio::test]
async fn an_event_goal_needs_a_source_of_the_account_and_a_value_to_aim_at() {
    let seller = Optimizer::start(json!({})).await;
    let goal = |source: &str, more: Value| {
        let sources = json!([{ "event_source_id": source, "event_type": "purchase" }]);
        json!({ "optimization_goals": [with(json!({ "kind": "event", "event_sources": sources }), more)] })
    };
    let at = |field: &str| format!("packages[0].optimization_goals[0].event_sources[0].{field}");
    let valued = goal("till", json!({ "target": { "kind": "maximize_value" } }));
    assert_eq!(refusal(&seller.order(valued).await), ("INVALID_REQUEST", &*at("value_field")));
    let unknown = seller.order(goal("tag", json!({}))).await;
    assert_eq!(refusal(&unknown), ("INVALID_REQUEST", &*at("event_source_id")));
    assert_eq!(seller.writes(), 0);

    // The upstream has this one, which was never synced.
    accepted(seller.order(goal("till", json!({}))).await);
    assert_eq!(refusal(&seller.change(goal("tag", json!({}))).await), refusal(&unknown));
    let sources = json!({ "event_sources": [{ "event_source_id": "tag" }] });
    accepted(seller.call("sync_event_sources", sources).await);
    accepted(seller.change(goal("tag", json!({}))).await);
}

#[tokio::test]
async fn a_signal_must_be_the_products_own_or_else_the_agents() {
    let seller = Optimizer::start(json!({})).await;
    let targeting = |id: &str| {
        let signal = json!({ "signal_ref": { "scope": "product", "signal_id": id }, "value_type": "binary", "value": true });
        let groups =
            json!({ "operator": "all", "groups": [{ "operator": "any", "signals": [signal] }] });
        json!({ "targeting_overlay": { "signal_targeting_groups": groups } })
    };
    let at =
        "packages[0].targeting_overlay.signal_targeting_groups.groups[0].signals[0].signal_ref";
    for (product, offered, other) in [("local", "hikers", "campers"), ("run", "campers", "hikers")]
    {
        let order = |id| seller.order(with(targeting(id), json!({ "product_id": product })));
        assert_eq!(refusal(&order(other).await), ("INVALID_REQUEST", at));
        accepted(order(offered).await);
        assert_eq!(refusal(&seller.change(targeting(other)).await), ("INVALID_REQUEST", at));
    }
}

#[tokio::test]
async fn commitments_are_hidden_until_the_buy_is_confirmed_and_then_have_its_time() {
    let seller = Optimizer::start(json!({})).await;
    let since = |package: &Value| package["committed_metrics"][0]["committed_at"].clone();
    assert_eq!(since(&seller.order(commitment("dwell")).await["packages"][0]), CONFIRMED);

    seller.books.lock().confirmed_at = None;
    let provisional = accepted(seller.order(commitment("dwell")).await);
    assert_eq!(provisional["packages"][0].get("committed_metrics"), None);
    assert_eq!(seller.read().await["packages"][0].get("committed_metrics"), None);

    let later = "2026-03-02T08:00:00Z";
    seller.books.lock().confirmed_at = Some(later);
    let added = package(&with(commitment("dwell"), json!({ "budget": 50 })));
    accepted(seller.update(json!({ "new_packages": [added] })).await);
    let buy = seller.read().await;
    assert_eq!((&buy["confirmed_at"], since(&buy["packages"][0])), (&json!(later), json!(later)));
    assert!(since(&buy["packages"][1]).as_str().unwrap() > later);
}

#[tokio::test]
async fn a_claimed_contract_covers_every_package_and_is_audited_from_its_date() {
    let seller = Optimizer::start(json!({ "committed_metrics_supported": true })).await;
    let made = accepted(seller.order(json!({})).await);
    assert_eq!(
        each(&made["packages"][0]["committed_metrics"], "metric_id"),
        ["impressions", "clicks"]
    );
    let (later, clicks) =
        ("2026-04-01T00:00:00Z", json!([{ "scope": "standard", "metric_id": "clicks" }]));
    for (end, request, missing) in [
        (later, json!({}), clicks),
        (CONFIRMED, json!({}), json!([])),
        (later, json!({ "requested_metrics": ["spend"] }), json!([])),
    ] {
        seller.books.lock().report_end = end;
        let request = with(json!({ "media_buy_ids": ["buy"] }), request);
        let report = seller.call("get_media_buy_delivery", request).await;
        let line = &report["media_buy_deliveries"][0]["by_package"][0];
        assert_eq!(line["missing_metrics"], missing, "{report}");
    }
}

#[tokio::test]
async fn a_package_of_a_shared_budget_sets_only_what_is_claimed() {
    let seller = Optimizer::start(json!({})).await;
    let both = json!({ "budget": 10, "min_spend_target": 20 });
    for (fields, field) in
        [(both, "packages[0].budget"), (json!({ "pacing": "asap" }), "packages[0].pacing")]
    {
        let refused = seller.create(&[fields], shared()).await;
        assert_eq!(refusal(&refused), ("UNSUPPORTED_FEATURE", field));
    }
    assert_eq!(seller.writes(), 0);

    // A switch must clear the budgets that the packages had.
    accepted(seller.order(json!({})).await);
    assert_eq!(
        refusal(&seller.update(shared()).await),
        ("UNSUPPORTED_FEATURE", "budget_allocation")
    );
    let cleared = json!({ "packages": [{ "package_id": "0", "budget": null, "pacing": "even" }] });
    accepted(seller.update(with(shared(), cleared)).await);
    let capped = seller.change(json!({ "budget": 5 })).await;
    assert_eq!(refusal(&capped), ("UNSUPPORTED_FEATURE", "packages[0].budget"));

    let added = json!({ "budget_allocation": allocation(), "new_packages": [package(&json!({}))] });
    accepted(seller.update(added).await);
    assert_eq!(seller.books.lock().writes.last().unwrap().1, [1000.0]);
}

#[tokio::test]
async fn minimums_fit_their_caps_and_the_total() {
    let seller = Optimizer::start(json!({ "seller_optimized_package_budgets": true })).await;
    let least = |amount: u32| json!({ "min_spend_target": amount });
    let capped = |amount| with(least(amount), json!({ "budget": 500 }));
    for (packages, field) in [
        ([capped(501), json!({})], "packages[0].min_spend_target"),
        ([capped(500), least(501)], "packages[1].min_spend_target"),
    ] {
        assert_eq!(refusal(&seller.create(&packages, shared()).await), ("INVALID_REQUEST", field));
    }
    accepted(seller.create(&[capped(400), least(600)], shared()).await);
    for (refused, field) in [
        (seller.change(least(401)).await, "packages[0].min_spend_target"),
        (seller.change(json!({ "budget": 399 })).await, "packages[0].budget"),
        (seller.update(total(999)).await, "total_budget.amount"),
        (
            seller.update(json!({ "budget_allocation": { "mode": "fixed" } })).await,
            "budget_allocation",
        ),
    ] {
        assert_eq!(refusal(&refused), ("INVALID_REQUEST", field));
    }
    assert_eq!(seller.writes(), 1);
}

#[tokio::test]
async fn a_place_is_pinned_to_the_current_version_of_its_catalog() {
    let seller = Optimizer::start(json!({})).await;
    let places = |more: Value| {
        let city =
            json!({ "country": "PT", "system": "geonames", "place_type": "city", "values": ["7"] });
        json!({ "targeting_overlay": { "geo_places": [with(city, more)] } })
    };
    let versions = async || {
        let shown = seller.read().await;
        let sent = seller.books.lock().writes.last().unwrap().0.clone();
        [shown, sent].map(|own| {
            own["packages"][0]["targeting_overlay"]["geo_places"][0]["system_version"].clone()
        })
    };
    accepted(seller.order(with(places(json!({})), json!({ "product_id": "local" }))).await);
    assert_eq!(versions().await, ["b", "b"]);
    for (more, version) in [(json!({ "system_version": "a" }), "a"), (json!({}), "b")] {
        accepted(seller.change(places(more)).await);
        assert_eq!(versions().await, [version, version]);
    }
}

#[tokio::test]
async fn a_buy_is_impaired_while_the_upstream_has_its_audience_suspended() {
    let seller = Optimizer::start(json!({})).await;
    accepted(
        seller.order(json!({ "targeting_overlay": { "audience_include": ["members"] } })).await,
    );
    let read = async |status| {
        seller.books.lock().audience = status;
        seller.read().await
    };
    assert_eq!(read(Some("ready")).await["health"], "ok");
    let impaired = read(Some("suspended")).await;
    let own = &impaired["impairments"][0];
    assert_eq!(
        json!([
            impaired["health"],
            own["resource_id"],
            own["package_ids"],
            own["transition"]["to"]
        ]),
        json!(["impaired", "members", ["0"], "suspended"])
    );
    for status in [Some("suspended"), None] {
        assert_eq!(read(status).await["impairments"], impaired["impairments"]);
    }
    assert_eq!(read(Some("ready")).await["impairments"], json!([]));
}

#[tokio::test]
async fn only_an_accepted_governance_agent_is_bound() {
    let seller = Optimizer::start(json!({})).await;
    let bind = async |url: &str| {
        let authentication = json!({ "schemes": ["Bearer"], "credentials": "secret-".repeat(5) });
        let agents = json!([{ "url": url, "authentication": authentication }]);
        let entry = json!({ "account": account("boots.example"), "governance_agents": agents });
        seller.call("sync_governance", json!({ "accounts": [entry] })).await["accounts"][0].take()
    };
    assert_eq!(bind("https://RULES.example:443/mcp").await["status"], "synced");
    let refused = bind("https://rules.example/mcp?key=hidden").await;
    let error = &refused["errors"][0];
    assert_eq!(error["code"], "GOVERNANCE_AGENT_NOT_ACCEPTED", "{refused}");
    assert_eq!(error["details"]["attempted_agent_origin"], "https://rules.example");
    assert!(!refused.to_string().contains("hidden"));
}

#[tokio::test]
async fn places_that_contradict_a_discoverys_targeting_are_refused() {
    let seller = Optimizer::start(json!({})).await;
    let city =
        json!([{ "country": "PT", "system": "geonames", "place_type": "city", "values": ["7"] }]);
    let discover = |targeting: Value| {
        let request = json!({ "buying_mode": "wholesale", "targeting_overlay": targeting });
        seller.call("get_products", request)
    };
    let both = discover(json!({ "geo_places": city, "geo_places_exclude": city })).await;
    assert_eq!(refusal(&both).0, "INVALID_REQUEST");

    let found = accepted(discover(json!({ "geo_places": city })).await);
    let package = json!({
        "product_id": found["products"][0]["product_id"],
        "targeting_overlay": { "geo_places_exclude": city },
    });
    assert_eq!(refusal(&seller.order(package).await).0, "INVALID_REQUEST");
    assert_eq!(seller.writes(), 0);
}
