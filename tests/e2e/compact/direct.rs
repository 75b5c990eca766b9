//! `list_products`, `buy_products` and `control_media_buy`.

use adcp::types::json::Doc;
use adcp::wire::jcs;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::seller::{Booking, World, account, each};

async fn order(world: &World) -> Value {
    let listed = world.ok("list_products", json!({"account": account()})).await;
    json!({
        "account": account(), "feed_version": listed["feed_version"], "pricing_version": listed["pricing_version"],
        "purchases": [{"product_id": "audio", "pricing_option_id": "cpm", "budget": 5000}],
        "start_time": "asap", "end_time": "2099-01-01T00:00:00Z", "purchase_order_ref": "po-7",
    })
}

#[tokio::test]
async fn the_feed_spans_the_handler_s_pages_and_knows_when_it_is_unchanged() {
    let world = World::new().await;
    let first = world.ok("list_products", json!({"max_results": 2})).await;
    let second =
        world.ok("list_products", json!({"max_results": 2, "cursor": first["next_cursor"]})).await;
    assert_eq!(each(&first["products"], "product_id"), json!(["video", "display"]));
    assert_eq!(
        (each(&second["products"], "product_id"), second.get("next_cursor")),
        (json!(["audio"]), None)
    );
    assert_eq!(first["feed_version"], second["feed_version"]);

    let again = json!({"if_feed_version": first["feed_version"]});
    assert_eq!(world.ok("list_products", again.clone()).await["outcome"], "unchanged");
    world.reprice(2);
    assert_eq!(world.ok("list_products", again).await["outcome"], "listed");
    assert_eq!(
        world.refusal("list_products", json!({"cursor": "made-up"})).await,
        "INVALID_REQUEST cursor"
    );
}

/// Stored feeds and proposals hold these digests, so no release may compute them otherwise.
#[tokio::test]
async fn a_feeds_versions_are_the_digests_of_its_canonical_json() {
    let world = World::new().await;
    world.books.lock().products[0]["creative_policy"] =
        json!({"co_branding": "none", "landing_page": "any", "templates_available": false});
    let digest = |value: &Value| {
        let (text, mut canonical) = (value.to_string(), Vec::new());
        jcs::write(Doc::parse(text.as_bytes()).unwrap().root(), &mut canonical, &[]);
        format!("sha256:{}", BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, &canonical)))
    };
    let (products, mut offers) = (world.books.lock().products.clone(), json!({}));
    for product in &products {
        let binding = ["delivery_type", "creative_policy"].into_iter();
        let terms: Value =
            binding.filter_map(|key| Some((key, product.get(key)?.clone()))).collect();
        for price in product["pricing_options"].as_array().unwrap() {
            let ids = [&product["product_id"], &price["pricing_option_id"]]
                .map(|id| id.as_str().unwrap());
            offers[ids[0]][ids[1]] = digest(&json!([terms, price])).into();
        }
    }
    for _ in 0..2 {
        let listed = world.ok("list_products", json!({})).await;
        assert_eq!(listed["feed_version"], digest(&json!(products)));
        assert_eq!(listed["pricing_version"], digest(&offers));
    }
}

#[tokio::test]
async fn terms_that_the_compact_product_lacks_are_still_shown() {
    let world = World::new().await;
    let policy = json!({"notice_period": {"interval": 30, "unit": "days"}, "cancellation_fee": {"type": "full_commitment"}});
    world.books.lock().products[0]["cancellation_policy"] = policy.clone();
    let asked = json!({"criteria": {"product_ids": ["video"]}, "fields": ["name"]});
    let listed = world.ok("list_products", asked).await;
    assert_eq!(each(&listed["products"], "product_id"), json!(["video"]));
    assert_eq!(listed["products"][0]["ext"]["adcp_product"]["cancellation_policy"], policy);
}

#[tokio::test]
async fn a_purchase_reaches_the_handler_as_a_package_and_can_be_controlled() {
    let world = World::new().await;
    let bought = world.ok("buy_products", order(&world).await).await;
    let seen = &world.orders()[0];
    assert_eq!(
        seen["packages"],
        json!([{"product_id": "audio", "pricing_option_id": "cpm", "budget": 5000}])
    );
    assert_eq!(
        (&seen["brand"]["domain"], &seen["po_number"]),
        (&json!("brand.example"), &json!("po-7"))
    );
    assert_eq!(
        bought["purchase_bindings"],
        json!([{"purchase_index": 0, "product_id": "audio", "package_id": "pkg-0-0"}])
    );
    let terms = &bought["accepted_proposal"]["commercial_terms"];
    assert_eq!(
        (&terms["purchases"][0]["pricing"]["fixed_price"], &terms["total_budget"]["amount"]),
        (&json!(12.5), &json!(5000))
    );
    let pause = json!({"task": "control_media_buy", "action": "pause", "mode": "self_serve"});
    assert!(bought["available_actions"].as_array().unwrap().contains(&pause));
    let cancel = json!({"task": "control_media_buy", "action": "cancel", "mode": "seller_managed"});
    assert!(bought["available_actions"].as_array().unwrap().contains(&cancel));

    let control =
        json!({"account": account(), "media_buy_id": "buy-0", "revision": 1, "paused": true});
    let paused = world.ok("control_media_buy", control.clone()).await;
    assert_eq!((&paused["revision"], &paused["media_buy_status"]), (&json!(2), &json!("paused")));
    assert_eq!(world.refusal("control_media_buy", control).await, "CONFLICT revision");
    let read =
        world.ok("get_media_buys", json!({"account": account(), "media_buy_ids": ["buy-0"]})).await;
    assert_eq!(read["media_buys"][0]["accepted_proposal"], bought["accepted_proposal"]);
}

#[tokio::test]
async fn only_the_listed_price_is_bought() {
    let world = World::new().await;
    let mut request = order(&world).await;
    world.reprice(0);
    world.ok("buy_products", request.clone()).await;
    world.reprice(2);
    assert_eq!(
        world.refusal("buy_products", request.clone()).await,
        "PRODUCT_EXPIRED purchases[0].product_id"
    );
    request["feed_version"] = json!("made-up");
    assert_eq!(world.refusal("buy_products", request).await, "PRODUCT_EXPIRED feed_version");
    assert_eq!(world.orders().len(), 1);
}

#[tokio::test]
async fn what_would_be_lost_or_is_refused_is_named_in_the_buyer_s_terms() {
    let world = World::new().await;
    let request = order(&world).await;
    let with = |member: &str, value: Value| {
        let mut request = request.clone();
        request["purchases"][0][member] = value;
        request
    };
    assert_eq!(
        world.refusal("buy_products", with("catalog_ids", json!(["c1"]))).await,
        "UNSUPPORTED_FEATURE purchases[0].catalog_ids"
    );
    assert_eq!(
        world.refusal("buy_products", with("budget", json!(5))).await,
        "BUDGET_TOO_LOW purchases[0].budget"
    );
    assert_eq!(
        world
            .refusal("buy_products", with("targeting_overlay", json!({"geo_countries": ["US"]})))
            .await,
        "UNSUPPORTED_FEATURE purchases[0].targeting_overlay.geo_countries"
    );
    let control = json!({
        "account": account(), "media_buy_id": "buy-0", "revision": 1,
        "packages": [{"package_id": "pkg-0-0", "catalog_ids": ["c1"]}],
    });
    assert_eq!(
        world.refusal("control_media_buy", control).await,
        "UNSUPPORTED_FEATURE packages[0].catalog_ids"
    );
    let horizon = json!({"start_time": "2098-01-01T00:00:00Z", "end_time": "2098-02-01T00:00:00Z"});
    let criteria = json!({"criteria": {"offer_filters": {"availability_horizon": horizon}}});
    assert_eq!(
        world.refusal("list_products", criteria).await,
        "UNSUPPORTED_FEATURE criteria.offer_filters.availability_horizon"
    );
    world.books.lock().booking = Booking::Refused;
    assert_eq!(
        world.refusal("buy_products", request).await,
        "PRODUCT_UNAVAILABLE purchases[0].product_id"
    );
    assert_eq!(world.orders(), [(); 0].map(|()| Value::Null));
}

#[tokio::test]
async fn a_deferred_purchase_ends_with_the_compact_answer() {
    let world = World::new().await;
    world.books.lock().booking = Booking::Later;
    let task = world.ended(&world.ok("buy_products", order(&world).await).await).await;
    assert_eq!(task["task_type"], "buy_products");
    assert_eq!(
        task["result"]["accepted_proposal"]["commercial_terms"]["purchases"][0]["pricing"]["fixed_price"],
        12.5
    );
}
