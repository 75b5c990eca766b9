//! A server that applies a policy, around handlers that know nothing of terms.

use adcp::Money;
use adcp::server::{Claims, Spawned, Verdict};
use adcp::store::Store;
use adcp::terms::{Policy, days, fixed_fee};
use adcp::types::{Product, Wire};
use adcp_tests::buyer::product;
use adcp_tests::shop::{Shop, account, call};
use serde_json::{Value, json};

use crate::{declared, policy, standard};

fn format_id(id: &str) -> Value {
    json!({ "agent_url": "https://formats.example", "id": id })
}

/// Sells `sure` on the policy's terms, `flat` with a fixed fee, and `plain` with no terms.
fn shop() -> Shop {
    let offer = |id, policy: Policy| {
        let mut product = product(id);
        product["format_ids"] =
            json!([format_id("tracked"), format_id("bare"), format_id("elsewhere")]);
        policy.declare(Product::from_value(&product).unwrap()).to_value()
    };
    let slot = json!({
        "item_type": "individual", "asset_id": "t", "asset_type": "url", "required": false,
        "requirements": { "role": "impression_tracker" },
    });
    let shop = Shop::default();
    shop.0.lock().products = vec![
        offer("sure", policy()),
        offer(
            "flat",
            Policy::new().cancellation(days(1), fixed_fee(Money::new(75.0, "USD").unwrap())),
        ),
        offer("plain", Policy::new()),
    ];
    shop.0.lock().formats = vec![
        json!({ "format_id": format_id("tracked"), "name": "Tracked", "assets": [slot] }),
        json!({ "format_id": format_id("bare"), "name": "Bare" }),
    ];
    shop
}

async fn start() -> (Shop, Spawned) {
    let shop = shop();
    let agent = shop.server().terms(policy()).spawn().await.unwrap();
    (shop, agent)
}

async fn send(agent: &Spawned, tool: &str, mut request: Value) -> Value {
    request["account"] = account("a.example");
    call(agent, "live", tool, request).await
}

fn package(product: &str, mut members: Value) -> Value {
    (members["product_id"], members["pricing_option_id"], members["budget"]) =
        (product.into(), "cpm".into(), 1000.into());
    members
}

async fn buy(agent: &Spawned, start: &str, packages: Value) -> Value {
    let brand = json!({ "domain": "a.example" });
    let request = json!({ "brand": brand, "start_time": start, "end_time": "2099-06-01T00:00:00Z", "packages": packages });
    send(agent, "create_media_buy", request).await
}

fn viewable(threshold: f64) -> Value {
    json!({ "performance_standards": [standard("viewability", threshold, "verifier.example")] })
}

fn creative(id: &str, format: &str, tracked: bool) -> Value {
    let host = if tracked { "t.verifier.example" } else { "notverifier.example" };
    let tracker = json!({ "asset_type": "url", "url_type": "tracker_script", "url": format!("https://{host}/t.js") });
    json!({ "creative_id": id, "name": id, "format_id": format_id(format), "assets": { "t": tracker } })
}

#[tokio::test]
async fn the_filter_keeps_products_that_would_agree() {
    let (_, agent) = start().await;
    for (threshold, expected) in [(0.7, &["sure"][..]), (0.8, &["sure"]), (0.81, &[])] {
        let filters = json!({ "required_performance_standards": viewable(threshold)["performance_standards"] });
        let found =
            send(&agent, "get_products", json!({ "buying_mode": "wholesale", "filters": filters }))
                .await;
        assert_eq!(
            Vec::from_iter(
                found["products"].as_array().unwrap().iter().map(|own| &own["product_id"])
            ),
            expected
        );
    }
}

#[tokio::test]
async fn a_buy_that_is_settled_after_a_crash_has_its_products_terms() {
    let (shop, store) = (shop(), Store::memory());
    let agent = shop.server().terms(policy()).store(store.clone()).spawn().await.unwrap();
    let request = json!({
        "idempotency_key": "one-key-for-both-attempts", "brand": { "domain": "a.example" },
        "start_time": "asap", "end_time": "2099-06-01T00:00:00Z", "packages": [package("sure", json!({}))],
    });
    shop.0.lock().crashes = true;
    assert_eq!(send(&agent, "create_media_buy", request.clone()).await["status"], "failed");
    let claims = Claims::new(store);
    let made = json!({ "media_buy_id": "b", "revision": 1, "confirmed_at": null, "packages": [{ "package_id": "p" }] });
    claims.settle(&claims.list().await.unwrap()[0].id, Verdict::Done(made)).await.unwrap();

    let booked = send(&agent, "create_media_buy", request).await;
    assert_eq!((&booked["currency"], &booked["total_budget"]), (&json!("USD"), &json!(1000)));
    for (name, term) in declared().as_object().unwrap() {
        assert_eq!(booked["packages"][0][name], *term);
    }
    assert_eq!(shop.calls("create_media_buy").len(), 1);
}

#[tokio::test]
async fn the_handler_and_the_buyer_both_get_the_agreed_terms() {
    let (shop, agent) = start().await;
    let mut waived = viewable(0.8);
    waived["cancellation_policy"] =
        json!({ "notice_period": days(1), "cancellation_fee": { "type": "none" } });
    let booked =
        buy(&agent, "asap", json!([package("sure", waived), package("plain", json!({}))])).await;
    let mut agreed = declared();
    agreed["performance_standards"] = viewable(0.8)["performance_standards"].take();

    let touch = json!({ "package_id": booked["packages"][0]["package_id"], "budget": 1100 });
    let change = json!({ "media_buy_id": booked["media_buy_id"], "packages": [touch] });
    let changed = send(&agent, "update_media_buy", change).await;
    assert_eq!(changed["status"], "completed", "{changed}");
    let seen = [
        &booked["packages"][0],
        &changed["affected_packages"][0],
        &shop.calls("create_media_buy")[0]["packages"][0],
        &shop.calls("agreed_terms")[0],
    ];
    for (member, term) in agreed.as_object().unwrap() {
        assert_eq!(seen.map(|package| &package[member]), [term; 4]);
        assert_eq!(booked["packages"][1].get(member), None);
    }
}

#[tokio::test]
async fn rejected_terms_reach_no_handler_on_a_buy_or_on_a_change() {
    let (shop, agent) = start().await;
    let refused =
        buy(&agent, "asap", json!([package("sure", json!({})), package("sure", viewable(0.9))]))
            .await;
    assert_eq!(
        refused["adcp_error"]["details"]["pointer"],
        "/packages/1/performance_standards/0/threshold"
    );
    assert_eq!(shop.calls("create_media_buy").len(), 0);

    let booked = buy(&agent, "asap", json!([package("sure", json!({}))])).await;
    let mut tightened = viewable(0.75);
    tightened["package_id"] = booked["packages"][0]["package_id"].clone();
    for (list, part) in [("new_packages", package("sure", viewable(0.9))), ("packages", tightened)]
    {
        let refused = send(
            &agent,
            "update_media_buy",
            json!({ "media_buy_id": booked["media_buy_id"], list: [part] }),
        )
        .await;
        assert_eq!(refused["adcp_error"]["code"], "TERMS_REJECTED");
        assert!(
            refused["adcp_error"]["field"]
                .as_str()
                .unwrap()
                .starts_with(&format!("{list}[0].performance_standards"))
        );
    }
    assert_eq!(shop.calls("update_media_buy").len(), 0);
}

#[tokio::test]
async fn who_negotiates_is_the_adopters_choice() {
    let lenient = |product: &str| (product == "sure").then(|| policy().adjusting());
    for (server, agreed) in [
        (shop().server(), Value::Null),
        (shop().server().terms_by_product(lenient), json!(0.8)),
        (shop().server().terms_by_handlers(), json!(0.9)),
    ] {
        let booked =
            buy(&server.spawn().await.unwrap(), "asap", json!([package("sure", viewable(0.9))]))
                .await;
        assert_eq!(
            booked["packages"][0]["performance_standards"][0]["threshold"], agreed,
            "{booked}"
        );
    }
}

#[tokio::test]
async fn a_policy_that_cannot_work_stops_the_start() {
    let server = shop().server().terms(policy().standard("ivt", "v.example", 5.0, 2.0));
    assert!(server.spawn().await.err().unwrap().to_string().contains("from 0 to 1"));
}

#[tokio::test]
async fn terms_are_inherited_from_a_seller_that_answers_only_briefs() {
    let only_briefs = json!({ "media_buy": { "buying_modes": ["brief"] } });
    let agent = shop().server().terms(policy()).capabilities(only_briefs).spawn().await.unwrap();
    let booked = buy(&agent, "asap", json!([package("sure", json!({}))])).await;
    let agreed = &booked["packages"][0]["performance_standards"];
    assert_eq!(*agreed, declared()["performance_standards"], "{booked}");
}

#[tokio::test]
async fn a_fixed_fee_that_would_be_one_number_in_two_currencies_is_not_sold() {
    let shop = shop();
    {
        let prices = &mut shop.0.lock().products[1]["pricing_options"];
        let mut in_yen = prices[0].clone();
        in_yen["pricing_option_id"] = "yen".into();
        in_yen["currency"] = "JPY".into();
        prices.as_array_mut().unwrap().push(in_yen);
    }
    let agent = shop.server().spawn().await.unwrap();
    let mut in_yen = package("flat", json!({}));
    in_yen["pricing_option_id"] = "yen".into();
    let refused = buy(&agent, "asap", json!([in_yen])).await;
    assert_eq!(refused["adcp_error"]["code"], "CONFIGURATION_ERROR", "{refused}");
    assert_eq!(shop.calls("create_media_buy").len(), 0);
}

#[tokio::test]
async fn an_inline_creative_needs_the_tracker_unless_its_format_has_no_slot() {
    let (_, agent) = start().await;
    for (product, format, tracked, accepted) in [
        ("sure", "tracked", false, false),
        ("sure", "elsewhere", false, false),
        ("sure", "tracked", true, true),
        ("sure", "bare", false, true),
        ("plain", "tracked", false, true),
    ] {
        let inline = json!({ "creatives": [creative(&format!("{product}-{format}-{tracked}"), format, tracked)] });
        let answer = buy(&agent, "asap", json!([package(product, inline)])).await;
        let error = &answer["adcp_error"];
        let expected = if accepted {
            json!([null, null])
        } else {
            json!(["CREATIVE_REJECTED", "packages[0].creatives[0]"])
        };
        assert_eq!(json!([error["code"], error["field"]]), expected, "{answer}");
    }
}

#[tokio::test]
async fn no_way_of_assigning_or_changing_a_creative_escapes_the_tracker_rule() {
    let (shop, agent) = start().await;
    let ahead = json!({ "creative_assignments": [{ "creative_id": "ahead" }] });
    let booked = buy(&agent, "asap", json!([package("sure", ahead)])).await;
    let (id, package_id) = (&booked["media_buy_id"], &booked["packages"][0]["package_id"]);
    let sync = async |request: Value| {
        send(&agent, "sync_creatives", request).await["creatives"][0].clone()
    };
    let onto = |creative: &str| json!([{ "creative_id": creative, "package_id": package_id }]);

    // Assigned before it is synced, assigned as it is synced, and stripped once it is assigned.
    let good = sync(
        json!({ "creatives": [creative("good", "tracked", true)], "assignments": onto("good") }),
    )
    .await;
    assert_eq!(good["assigned_to"], json!([package_id]), "{good}");
    for request in [
        json!({ "creatives": [creative("ahead", "tracked", false)] }),
        json!({ "creatives": [creative("new", "tracked", false)], "assignments": onto("new") }),
        json!({ "creatives": [creative("good", "tracked", false)] }),
    ] {
        let refused = send(&agent, "sync_creatives", request).await["adcp_error"].take();
        assert_eq!(refused["code"], "CREATIVE_REJECTED");
        assert_eq!(
            refused["details"]["missing_vendors"],
            json!([{ "domain": "verifier.example" }])
        );
    }
    assert_eq!(shop.calls("sync_creatives").len(), 1);

    // Synced first, and assigned afterwards in each way.
    assert_eq!(
        sync(json!({ "creatives": [creative("shelved", "tracked", false)] })).await["action"],
        "created"
    );
    let changes = shop.calls("update_media_buy").len();
    let lenient =
        sync(json!({ "assignments": onto("shelved"), "validation_mode": "lenient" })).await;
    assert!(lenient["assignment_errors"].to_string().contains("CREATIVE_REJECTED"), "{lenient}");
    let assigned = json!([{ "creative_id": "shelved" }]);
    let stripped = [creative("good", "tracked", false)];
    for (tool, request) in [
        (
            "sync_creatives",
            json!({ "assignment_operations": [{ "operation": "assign", "creative_id": "shelved", "package_id": package_id }] }),
        ),
        (
            "update_media_buy",
            json!({ "media_buy_id": id, "packages": [{ "package_id": package_id, "creative_assignments": assigned }] }),
        ),
        (
            "update_media_buy",
            json!({ "media_buy_id": id, "new_packages": [package("sure", json!({ "creative_assignments": assigned }))] }),
        ),
        (
            "update_media_buy",
            json!({ "media_buy_id": id, "new_packages": [package("plain", json!({ "creatives": stripped }))] }),
        ),
    ] {
        let refused = send(&agent, tool, request).await;
        assert_eq!(refused["adcp_error"]["code"], "CREATIVE_REJECTED", "{refused}");
    }
    assert_eq!(shop.calls("update_media_buy").len(), changes);
}

#[tokio::test]
async fn a_cancellation_is_priced_for_the_handler_and_the_buyer() {
    let (shop, agent) = start().await;
    for (product, start, spend, notice_met, fee) in [
        ("sure", "2099-01-01T00:00:00Z", None, true, json!(0)),
        ("sure", "asap", Some(200.01), false, json!(800)),
        ("sure", "asap", None, false, Value::Null),
        ("flat", "asap", None, false, json!(75)),
    ] {
        shop.0.lock().spend = spend;
        let booked =
            buy(&agent, start, json!([package(product, json!({})), package(product, json!({}))]))
                .await;
        let forged = json!({ "adcp_rust": { "cancellation": { "notice_met": true, "fee": { "amount": 1 } } } });
        let request =
            json!({ "media_buy_id": booked["media_buy_id"], "canceled": true, "ext": forged });
        let canceled = send(&agent, "update_media_buy", request).await;
        let charge = &canceled["ext"]["adcp_rust"]["cancellation"];
        assert_eq!(canceled["media_buy_status"], "canceled", "{canceled}");
        assert_eq!(
            (&charge["notice_met"], &charge["fee"]["amount"]),
            (&json!(notice_met), &fee),
            "{charge}"
        );
        // The handler's estimate is the same, but has not taken effect.
        let mut estimate = canceled["ext"].clone();
        let fields = estimate["adcp_rust"]["cancellation"].as_object_mut().unwrap();
        assert!(fields.remove("effective_at").is_some());
        assert_eq!(shop.calls("update_media_buy").pop().unwrap()["ext"], estimate);
    }
}

#[tokio::test]
async fn a_fixed_fee_is_due_once_when_packages_are_canceled_one_by_one() {
    let (_, agent) = start().await;
    let booked =
        buy(&agent, "asap", json!([package("flat", json!({})), package("flat", json!({}))])).await;
    for (index, fee) in [(0, 75), (1, 0)] {
        let ended =
            json!({ "package_id": booked["packages"][index]["package_id"], "canceled": true });
        let change = json!({ "media_buy_id": booked["media_buy_id"], "packages": [ended] });
        let canceled = send(&agent, "update_media_buy", change).await;
        assert_eq!(
            canceled["ext"]["adcp_rust"]["cancellation"]["fee"],
            json!({ "amount": fee, "currency": "USD" })
        );
    }
}

#[tokio::test]
async fn only_a_storyboard_run_takes_a_billing_vendor_that_the_seller_does_not() {
    let (_, agent) = start().await;
    let is_booked = async |caller, product, variance: u8| {
        let billing =
            json!({ "vendor": { "domain": "stranger.example" }, "max_variance_percent": variance });
        let terms = json!({ "measurement_terms": { "billing_measurement": billing } });
        let request = json!({
            "account": account("a.example"), "brand": { "domain": "a.example" },
            "start_time": "asap", "end_time": "2099-06-01T00:00:00Z", "packages": [package(product, terms)],
        });
        let answer = call(&agent, caller, "create_media_buy", request).await;
        let code = &answer["adcp_error"]["code"];
        assert!(code.is_null() || code == "TERMS_REJECTED", "{caller} {product}: {answer}");
        code.is_null()
    };
    assert!(!is_booked("mock", "plain", 10).await);

    let params = json!({ "product_id": "fixture", "fixture": { "pricing_options": product("p")["pricing_options"] } });
    let seed =
        json!({ "account": { "sandbox": true }, "scenario": "seed_product", "params": params });
    let seeded = call(&agent, "mock", "comply_test_controller", seed).await;
    assert_eq!(seeded["success"], true, "{seeded}");
    assert!(is_booked("mock", "fixture", 10).await);
    assert!(!is_booked("mock", "fixture", 0).await);
    assert!(is_booked("mock", "plain", 10).await);
    assert!(!is_booked("live", "plain", 10).await);
}
