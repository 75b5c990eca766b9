//! Seeded, forced and simulated state.

use adcp::testing::Script;

use super::*;

async fn seed_all(shop: &Shop) {
    for (scenario, id) in [
        ("seed_product", "product_id"),
        ("seed_creative", "creative_id"),
        ("seed_media_buy", "media_buy_id"),
    ] {
        let seeded = shop.control(scenario, json!({ id: "fixture" })).await;
        assert_eq!(seeded["success"], true, "{seeded}");
    }
}

/// Each read, with the upstream route behind it.
fn reads() -> [(&'static str, Value, &'static str); 4] {
    [
        ("get_products", json!({ "buying_mode": "wholesale" }), "/v1/products"),
        ("list_creatives", json!({}), "/v1/creatives"),
        ("get_media_buys", json!({ "media_buy_ids": ["fixture"] }), "/v1/orders"),
        ("get_media_buy_delivery", json!({ "media_buy_ids": ["fixture"] }), "/v1/orders"),
    ]
}

#[tokio::test]
async fn fixtures_show_in_the_callers_test_accounts_and_to_nobody_else() {
    let shop = Shop::mock().await;
    seed_all(&shop).await;
    for (tool, request, _) in reads() {
        let request = with(request, json!({ "account": account("hats.example") }));
        assert!(
            shop.call(tool, request.clone()).await.to_string().contains("_id\":\"fixture\""),
            "{tool}"
        );
        let theirs = shop.call_as("demo-nova-motors-v1", tool, request).await;
        assert!(
            theirs["status"] == "completed" && !theirs.to_string().contains("\"fixture\""),
            "{theirs}"
        );
    }
    let offered = shop.call("get_products", json!({ "buying_mode": "wholesale" })).await;
    assert_eq!(each(&offered["products"], "product_id")[..2], ["fixture", PRODUCT]);
}

#[tokio::test]
async fn the_handlers_error_wins_over_a_fixture() {
    let shop = Shop::mock().await;
    seed_all(&shop).await;
    for (tool, request, route) in reads() {
        shop.mock.script(Script::on("GET", route).status(403)).await.unwrap();
        assert_eq!(shop.call(tool, request).await["status"], "failed", "{tool}");
    }
    shop.mock.script(Script::on("POST", "/v1/orders").status(403)).await.unwrap();
    let order = package(json!({ "product_id": "fixture", "pricing_option_id": "default" }));
    assert_eq!(shop.create(json!({ "packages": [order] })).await["status"], "failed");
}

#[tokio::test]
async fn a_fixture_may_be_repeated_but_not_changed_or_malformed() {
    let shop = Shop::mock().await;
    let product = |fixture| json!({ "product_id": "p", "fixture": fixture });
    shop.control("seed_product", product(json!({ "channels": ["ctv"] }))).await;
    assert_eq!(
        shop.control("seed_product", product(json!({ "channels": ["ctv"] }))).await["previous_state"],
        "existing"
    );
    let changed = shop.control("seed_product", product(json!({ "channels": ["olv"] }))).await;
    assert_eq!(
        (&changed["error"], &changed["error_detail"]),
        (&json!("INVALID_PARAMS"), &json!("this id was seeded with another channels"))
    );
    assert_eq!(
        shop.control("seed_pricing_option", json!({ "product_id": "q", "pricing_option_id": "x" }))
            .await["error"],
        "INVALID_PARAMS"
    );

    // Whatever is seeded is refused, or leaves every read valid.
    let junk = [
        json!(null),
        json!(-1),
        json!("x"),
        json!([]),
        json!([1]),
        json!([{}]),
        json!({ "id": [] }),
    ];
    let members = [
        (
            "seed_product",
            "product_id",
            &["format_ids", "pricing_options", "reporting_capabilities", "publisher_properties"][..],
        ),
        ("seed_creative", "creative_id", &["format_id", "status", "manifest", "assets"]),
        ("seed_media_buy", "media_buy_id", &["packages", "status", "budget", "flight"]),
    ];
    for (scenario, id, members) in members {
        for (index, (member, value)) in members
            .iter()
            .flat_map(|member| junk.iter().map(move |value| (*member, value)))
            .enumerate()
        {
            let seeded = shop
                .control(
                    scenario,
                    json!({ id: format!("junk{index}"), "fixture": { member: value } }),
                )
                .await;
            assert!(
                seeded["success"] == true || seeded["error"] == "INVALID_PARAMS",
                "{member} {value}: {seeded}"
            );
        }
    }
    for (tool, request, _) in reads() {
        let request = if tool == "get_products" { request } else { json!({}) };
        assert_eq!(shop.call(tool, request).await["status"], "completed", "{tool}");
    }
}

#[tokio::test]
async fn a_forced_status_follows_the_state_machine_and_shows_in_reads() {
    let shop = Shop::mock().await;
    let all = [
        "pending_creatives",
        "pending_start",
        "active",
        "paused",
        "completed",
        "rejected",
        "canceled",
    ];
    let allowed =
        ["11110 11", "01110 11", "00111 01", "00111 01", "00001 00", "00000 10", "00000 01"]
            .map(|row| row.replace(' ', ""));
    for (from, allowed) in all.into_iter().zip(allowed) {
        for (to, allowed) in all.into_iter().zip(allowed.chars()) {
            let id = json!(format!("{from}-{to}"));
            shop.control(
                "seed_media_buy",
                json!({ "media_buy_id": id, "fixture": { "status": from } }),
            )
            .await;
            let forced = shop
                .control(
                    "force_media_buy_status",
                    json!({ "media_buy_id": id, "status": to, "rejection_reason": "No" }),
                )
                .await;
            assert_eq!(forced["success"], allowed == '1', "{forced}");
            assert_eq!(shop.read(&id).await["status"], if allowed == '1' { to } else { from });
        }
    }
    let (buy, _) = shop.book_active().await;
    shop.control("force_media_buy_status", json!({ "media_buy_id": buy, "status": "completed" }))
        .await;
    assert_eq!(shop.read(&buy).await["status"], "completed");
    assert_eq!(refusal(&shop.update(&buy, json!({ "canceled": true })).await).0, "INVALID_STATE");
    let force = async |status| {
        shop.control("force_creative_status", json!({ "creative_id": "spot", "status": status }))
            .await
    };
    assert_eq!(force("processing").await["error"], "INVALID_TRANSITION");
    assert_eq!(force("suspended").await["previous_state"], "approved");
    assert_eq!(shop.call("list_creatives", json!({})).await["creatives"][0]["status"], "suspended");
}

#[tokio::test]
async fn simulated_delivery_adds_to_the_upstreams_and_its_packages_add_up() {
    let shop = Shop::mock().await;
    let (buy, _) =
        shop.book(json!({ "packages": vec![package(json!({ "budget": 1000 })); 3] })).await;
    let report = async || {
        shop.call("get_media_buy_delivery", json!({ "media_buy_ids": [buy] })).await["media_buy_deliveries"][0].take()
    };
    let sum = |report: &Value, figure| {
        each(&report["by_package"], figure).iter().map(|own| own.as_f64().unwrap()).sum::<f64>()
    };
    let before = report().await;
    for _ in 0..2 {
        let more = json!({ "media_buy_id": buy, "impressions": 500, "reported_spend": { "amount": 50, "currency": "USD" } });
        assert_eq!(shop.control("simulate_delivery", more).await["success"], true);
    }
    let after = report().await;
    assert_eq!(
        (&before["totals"]["spend"], &after["totals"]["spend"]),
        (&json!(1200), &json!(1300))
    );
    assert_eq!(sum(&after, "impressions") - sum(&before, "impressions"), 1000.0);
    assert!((sum(&after, "spend") - 1300.0).abs() < 1e-9);
    shop.control("simulate_budget_spend", json!({ "media_buy_id": buy, "spend_percentage": 95 }))
        .await;
    assert_eq!(report().await["totals"]["spend"], 2850);
    let ranged =
        json!({ "media_buy_ids": [buy], "start_date": "2099-01-01", "end_date": "2099-01-02" });
    assert_eq!(
        refusal(&shop.call("get_media_buy_delivery", ranged).await),
        ("UNSUPPORTED_FEATURE", "start_date")
    );
}
