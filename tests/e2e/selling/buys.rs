//! Booking and changing buys.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn a_large_buy_is_deferred_and_followed_to_its_delivery() {
    let mut shop = Shop::live().await;
    let order =
        package(json!({ "budget": 250000, "creatives": [spot("spot")], "context": { "line": 7 } }));
    let submitted = shop.create(json!({ "packages": [order], "context": { "order": "a" } })).await;
    assert!(submitted.get("media_buy_id").is_none());
    let task = shop.ending(&submitted).await;
    let booked = &task["result"];
    assert_eq!(
        (&task["status"], &booked["media_buy_status"]),
        (&json!("completed"), &json!("active")),
        "{task}"
    );

    // What the ad server cannot hold is still there after a restart.
    shop.agent.restart();
    let buy = shop.read(&booked["media_buy_id"]).await;
    assert_eq!(
        (&buy["context"], &buy["packages"][0]["context"]),
        (&json!({ "order": "a" }), &json!({ "line": 7 }))
    );
    assert_eq!((&buy["end_time"], &buy["revision"]), (&json!("2099-06-30T00:00:00Z"), &json!(1)));
    assert_eq!(buy["confirmed_at"], booked["confirmed_at"]);
    let report = shop
        .call("get_media_buy_delivery", json!({ "media_buy_ids": [buy["media_buy_id"]] }))
        .await;
    let line = &report["media_buy_deliveries"][0]["by_package"][0];
    // The mock bills a CPM of 35 for a product that it lists at 28, and the buyer is told what was billed.
    assert_eq!((&line["spend"], &line["rate"]), (&json!(100000), &json!(35)), "{report}");
    assert_eq!(shop.orders().await, 1);
}

#[tokio::test]
async fn a_bad_order_is_refused_with_its_place_before_the_upstream_is_written() {
    let shop = Shop::live().await;
    let second = |members| json!({ "packages": [package(json!({ "creatives": [spot("spot")] })), package(members)] });
    let banner = json!({ "creative_id": "banner", "name": "A banner", "format_kind": "image", "assets": {} });
    for (request, expected) in [
        (second(json!({ "product_id": "other" })), ("PRODUCT_NOT_FOUND", "packages[1].product_id")),
        (
            second(json!({ "pricing_option_id": "default" })),
            ("INVALID_REQUEST", "packages[1].pricing_option_id"),
        ),
        (
            second(json!({ "end_time": "2099-07-01T00:00:00Z" })),
            ("UNSUPPORTED_FEATURE", "packages[1].end_time"),
        ),
        (
            second(json!({ "format_kind": "image" })),
            ("UNSUPPORTED_FEATURE", "packages[1].format_kind"),
        ),
        (
            second(json!({ "creatives": [banner] })),
            ("CREATIVE_REJECTED", "packages[1].creatives[0]"),
        ),
        (
            second(json!({ "daily_budget_cap": 5 })),
            ("UNSUPPORTED_FEATURE", "packages[1].daily_budget_cap"),
        ),
        (second(json!({ "budget": 14999.99 })), ("BUDGET_TOO_LOW", "packages[1].budget")),
        (
            second(json!({ "start_time": "2099-01-01T00:00:00Z" })),
            ("UNSUPPORTED_FEATURE", "packages[1].start_time"),
        ),
        (
            json!({ "invoice_recipient": { "legal_name": "Other Ltd" } }),
            ("UNSUPPORTED_FEATURE", "invoice_recipient"),
        ),
        (
            json!({ "total_budget": { "amount": 20001, "currency": "USD" } }),
            ("VALIDATION_ERROR", "total_budget.amount"),
        ),
        (json!({ "start_time": "2020-01-01T00:00:00Z" }), ("INVALID_REQUEST", "start_time")),
        // Its orders deliver as soon as they are approved.
        (json!({ "start_time": "2099-01-01T00:00:00Z" }), ("UNSUPPORTED_FEATURE", "start_time")),
        (json!({ "start_time": "2099-06-30T00:00:00Z" }), ("INVALID_REQUEST", "end_time")),
        (
            json!({ "total_budget": { "amount": 20000, "currency": "EUR" } }),
            ("TERMS_REJECTED", "packages[0].pricing_option_id"),
        ),
        (
            json!({ "total_budget": { "amount": 19999, "currency": "USD" } }),
            ("VALIDATION_ERROR", "total_budget.amount"),
        ),
    ] {
        assert_eq!(refusal(&shop.create(request).await), expected);
    }
    assert_eq!((shop.orders().await, shop.mock.count("creatives").await.unwrap()), (0, 0));
}

#[tokio::test]
async fn an_auction_holds_a_package_to_its_minimum_takes_no_bid_and_cancels_upstream() {
    let shop = Shop::open("non_guaranteed", "live", "demo-acme-outdoor-live-v1").await;
    let order = |fields| {
        let line = json!({ "product_id": "acme_dooh_remnant_q2", "pricing_option_id": "cpm_auction", "budget": 500 });
        json!({ "packages": [with(line, fields)] })
    };
    assert_eq!(
        refusal(&shop.create(order(json!({ "budget": 499.99 }))).await),
        ("BUDGET_TOO_LOW", "packages[0].budget")
    );
    assert_eq!(
        refusal(&shop.create(order(json!({ "bid_price": 6.5 }))).await),
        ("UNSUPPORTED_FEATURE", "packages[0].bid_price")
    );
    assert_eq!(shop.orders().await, 0);
    let (buy, _) = shop.book(order(json!({}))).await;
    let canceled = shop
        .update(&buy, json!({ "canceled": true, "cancellation_reason": "Over", "paused": true }))
        .await;
    assert_eq!(canceled["media_buy_status"], "canceled", "{canceled}");
    assert_eq!(each(&canceled["warnings"], "code"), ["fields_ignored_due_to_precedence"]);
    assert_eq!(shop.mock.traffic().await.unwrap().calls("PATCH /v1/orders/{id}"), 1);
    let cancellation = shop.read(&buy).await["cancellation"].take();
    assert_eq!(
        (&cancellation["canceled_by"], &cancellation["reason"]),
        (&json!("buyer"), &json!("Over"))
    );
    assert_eq!(refusal(&shop.update(&buy, json!({ "canceled": true })).await).0, "NOT_CANCELLABLE");
    assert_eq!(refusal(&shop.update(&buy, json!({ "paused": false })).await).0, "INVALID_STATE");
}

#[tokio::test]
async fn of_many_changes_to_one_revision_exactly_one_is_made() {
    let shop = Shop::mock().await;
    let (buy, line) = shop.book_active().await;
    let change =
        |budget| json!({ "revision": 1, "packages": [{ "package_id": line, "budget": budget }] });
    let answers = join_all((1..=8).map(|n| shop.update(&buy, change(20000 + n)))).await;
    let (made, refused): (Vec<_>, Vec<_>) =
        answers.iter().partition(|answer| answer["status"] == "completed");
    assert_eq!(made.len(), 1, "{answers:?}");
    assert!(refused.iter().all(|answer| refusal(answer).0 == "CONFLICT"));
    let now = shop.read(&buy).await;
    assert_eq!((&now["revision"], &now["total_budget"]), (&json!(2), &made[0]["total_budget"]));
    assert_eq!(each(&now["history"], "action"), ["updated_budget", "created"]);
}

#[tokio::test]
async fn a_new_total_is_shared_in_whole_cents_that_add_up() {
    let (shop, mut random) = (Shop::mock().await, fastrand::Rng::with_seed(7));
    let packages: Vec<_> =
        [70000, 70000, 70000, 22234].map(|budget| package(json!({ "budget": budget }))).into();
    let booked = shop.ending(&shop.create(json!({ "packages": packages })).await).await;
    let buy = booked["result"]["media_buy_id"].clone();
    for _ in 0..20 {
        let cents = random.u64(30_000_000..90_000_000);
        let changed = shop
            .update(
                &buy,
                json!({ "total_budget": { "amount": cents as f64 / 100.0, "currency": "USD" } }),
            )
            .await;
        let shares: Vec<f64> = each(&changed["affected_packages"], "budget")
            .iter()
            .map(|share| share.as_f64().unwrap() * 100.0)
            .collect();
        assert!(shares.iter().all(|share| (share - share.round()).abs() < 1e-6), "{changed}");
        assert_eq!(shares.iter().map(|share| share.round() as u64).sum::<u64>(), cents);
        assert!((shares[3] / cents as f64 - 22234.0 / 232234.0).abs() < 1e-4, "{changed}");
    }
}

#[tokio::test]
async fn a_live_accounts_buys_and_creatives_are_missing_for_the_callers_other_accounts() {
    let shop = Shop::live().await;
    let (buy, line) = shop.book_active().await;
    let other = |request| with(json!({ "account": account("hats.example") }), request);
    assert_eq!(shop.call("get_media_buys", other(json!({}))).await["media_buys"], json!([]));
    assert_eq!(shop.call("list_creatives", other(json!({}))).await["creatives"], json!([]));
    assert_eq!(
        refusal(&shop.update(&buy, other(json!({ "paused": true }))).await).0,
        "MEDIA_BUY_NOT_FOUND"
    );
    let assign = json!({ "creatives": [spot("theirs")], "validation_mode": "lenient", "assignments": [{ "creative_id": "theirs", "package_id": line }] });
    let synced = shop.call("sync_creatives", other(assign)).await;
    assert_eq!(
        synced["creatives"][0]["assignment_errors"][line.as_str().unwrap()],
        "PACKAGE_NOT_FOUND: no such package"
    );
    assert_eq!(
        each(&shop.call("get_media_buys", json!({})).await["media_buys"], "media_buy_id"),
        [&buy]
    );
}

#[tokio::test]
async fn an_auction_order_for_asap_has_no_start_that_a_retry_would_change() {
    let shop = Shop::open("non_guaranteed", "live", "demo-acme-outdoor-live-v1").await;
    let line = json!({ "product_id": "acme_dooh_remnant_q2", "pricing_option_id": "cpm_auction", "budget": 500 });
    let (buy, _) = shop.book(json!({ "packages": [line] })).await;
    let url = format!("{}/v1/orders/{}", shop.mock.url(), buy.as_str().unwrap());
    let http = adcp_tests::net::http();
    let read =
        http.get(url).bearer_auth(shop.mock.key()).header("X-Network-Code", "net_acmeoutdoor");
    let order: Value = read.send().await.unwrap().json().await.unwrap();
    assert_eq!((&order["order_id"], &order["flight_start"]), (&buy, &Value::Null), "{order}");
}

#[tokio::test]
async fn a_buy_that_is_named_twice_is_reported_once() {
    let shop = Shop::live().await;
    let (buy, _) = shop.book_active().await;
    for (tool, list) in
        [("get_media_buys", "media_buys"), ("get_media_buy_delivery", "media_buy_deliveries")]
    {
        let response = shop.call(tool, json!({ "media_buy_ids": [buy, buy] })).await;
        assert_eq!(each(&response[list], "media_buy_id"), [&buy]);
    }
}

#[tokio::test]
async fn a_creative_that_comes_while_its_order_waits_is_attached() {
    let shop = Shop::live().await;
    let order =
        package(json!({ "budget": 250000, "creative_assignments": [{ "creative_id": "late" }] }));
    let submitted = shop.create(json!({ "packages": [order] })).await;
    shop.call("sync_creatives", json!({ "creatives": [spot("late")] })).await;
    let buy = shop.read(&shop.ending(&submitted).await["result"]["media_buy_id"]).await;
    assert_eq!(buy["status"], "active", "{buy}");
    assert_eq!(each(&buy["packages"][0]["creative_approvals"], "approval_status"), ["approved"]);
}
