//! Discovery: filters, pages, refinement and targeting.

use super::*;

async fn found(shop: &Shop, request: Value) -> Value {
    shop.call("get_products", with(json!({ "buying_mode": "wholesale" }), request)).await
}

#[tokio::test]
async fn filters_drop_products_and_prices_that_the_handler_returned() {
    let shop = Shop::open("non_guaranteed", "live", "demo-acme-outdoor-live-v1").await;
    let (screens, display) = ("acme_dooh_remnant_q2", "acme_display_remnant_q2");
    let legacy = json!([{ "agent_url": "https://ADS.publisher.example:443/", "id": "video_15s" }]);
    for (filters, expected) in [
        (json!({}), vec![screens, display]),
        (json!({ "channels": ["display", "ctv"] }), vec![display]),
        (json!({ "delivery_type": "guaranteed" }), vec![]),
        (json!({ "format_kinds": ["image"] }), vec![display]),
        (json!({ "format_ids": legacy }), vec![screens]),
        (json!({ "required_metrics": ["clicks", "completed_views"] }), vec![]),
        (json!({ "pricing_currencies": ["EUR"] }), vec![]),
        (json!({ "required_features": { "catalog_management": true } }), vec![]),
        (
            json!({ "required_features": { "inline_creative_management": true } }),
            vec![screens, display],
        ),
        (json!({ "standard_formats_only": false }), vec![screens, display]),
        (json!({ "budget_range": { "max": 499, "currency": "USD" } }), vec![]),
        (json!({ "budget_range": { "max": 500, "currency": "USD" } }), vec![screens, display]),
    ] {
        let answer = found(&shop, json!({ "filters": filters })).await;
        assert_eq!(each(&answer["products"], "product_id"), expected, "{filters}");
    }
    for (fixed, price) in [(true, "cpm_fixed"), (false, "cpm_auction")] {
        let answer =
            found(&shop, json!({ "filters": { "is_fixed_price": fixed }, "fields": ["name"] }))
                .await;
        assert_eq!(each(&answer["products"][0]["pricing_options"], "pricing_option_id"), [price]);
        assert!(answer["products"][0].get("channels").is_none());
    }
}

#[tokio::test]
async fn pages_cover_the_list_and_a_cursor_serves_only_its_caller_and_query() {
    let shop = Shop::mock().await;
    let first = found(&shop, json!({ "pagination": { "max_results": 2 } })).await;
    let onward = json!({ "buying_mode": "wholesale", "pagination": { "max_results": 2, "cursor": first["pagination"]["cursor"] } });
    let last = found(&shop, onward.clone()).await;
    assert_eq!(last["pagination"], json!({ "has_more": false, "total_count": 3 }));
    let paged =
        [each(&first["products"], "product_id"), each(&last["products"], "product_id")].concat();
    assert_eq!(paged, each(&found(&shop, json!({})).await["products"], "product_id"));

    for stray in [
        shop.call_as("demo-nova-motors-v1", "get_products", onward.clone()).await,
        found(&shop, with(onward.clone(), json!({ "account": account("hats.example") }))).await,
        found(&shop, with(onward, json!({ "filters": { "channels": ["ctv"] } }))).await,
        found(&shop, json!({ "pagination": { "cursor": "2" } })).await,
    ] {
        assert_eq!(refusal(&stray), ("INVALID_REQUEST", "pagination.cursor"));
    }
}

#[tokio::test]
async fn a_refinement_is_answered_entry_by_entry_and_claims_only_what_was_done() {
    let shop = Shop::live().await;
    let refine = json!([{ "scope": "product", "product_id": PRODUCT, "action": "omit" }, { "scope": "request", "ask": "cheaper" }]);
    let answer = found(&shop, json!({ "buying_mode": "refine", "refine": refine })).await;
    assert_eq!(
        each(&answer["products"], "product_id"),
        ["acme_ctv_trail_series_q2", "acme_sports_preroll_q2"]
    );
    assert_eq!(each(&answer["refinement_applied"], "status"), ["applied", "unable"]);
}

#[tokio::test]
async fn targeting_that_a_product_cannot_run_is_neither_offered_nor_booked() {
    let shop = Shop::live().await;
    let overlay = json!({ "targeting_overlay": { "browser": ["firefox"] } });
    let answer = found(&shop, overlay.clone()).await;
    assert_eq!(answer["products"], json!([]));
    assert_eq!(answer["errors"][0]["field"], "targeting_overlay.browser");
    let refused = shop.create(json!({ "packages": [package(overlay)] })).await;
    assert_eq!(refusal(&refused), ("UNSUPPORTED_FEATURE", "packages[0].targeting_overlay.browser"));
}

#[tokio::test]
async fn a_product_configured_in_discovery_carries_its_targeting_into_the_buy() {
    let shop = Shop::mock().await;
    let fixture = json!({ "overlay_support": { "geo_countries": { "max_values_per_package": 2 }, "language": true } });
    shop.control("seed_product", json!({ "product_id": "local", "fixture": fixture })).await;
    let offered =
        found(&shop, json!({ "targeting_overlay": { "geo_countries": ["NL"] } })).await["products"]
            [0]
        .take();
    assert_eq!(offered["is_custom"], true, "{offered}");
    let order = json!({ "product_id": offered["product_id"], "pricing_option_id": "default", "targeting_overlay": { "language": ["nl"] } });
    let (buy, line) = shop.book(json!({ "packages": [package(order.clone())] })).await;
    let change =
        |overlay| json!({ "packages": [{ "package_id": line, "targeting_overlay": overlay }] });
    assert_eq!(
        refusal(&shop.update(&buy, change(json!({ "geo_countries": ["NL", "BE", "LU"] }))).await).0,
        "UNSUPPORTED_FEATURE"
    );
    shop.update(&buy, change(json!({ "language": null }))).await;
    let kept = shop.read(&buy).await["packages"][0].take();
    assert_eq!(
        (&kept["product_id"], &kept["targeting_overlay"]),
        (&offered["product_id"], &json!({ "geo_countries": ["NL"] }))
    );

    let theirs = json!({ "brand": { "domain": "hats.example" }, "start_time": "asap", "end_time": "2099-06-30T00:00:00Z", "packages": [package(order)] });
    assert_eq!(
        refusal(&shop.call_as("demo-nova-motors-v1", "create_media_buy", theirs).await).0,
        "PRODUCT_NOT_FOUND"
    );
}

#[tokio::test]
async fn what_nobody_applies_is_refused_or_reported() {
    let shop = Shop::live().await;
    for (name, value) in [("countries", json!(["AQ"])), ("min_exposures", json!(1_000_000))] {
        let answer = found(&shop, json!({ "filters": { name: value } })).await;
        assert_eq!(refusal(&answer), ("UNSUPPORTED_FEATURE", &*format!("filters.{name}")));
    }
    let answer = found(&shop, json!({ "targeting_overlay": { "weather": ["rain"] } })).await;
    assert_eq!(refusal(&answer), ("UNSUPPORTED_FEATURE", "targeting_overlay.weather"));

    let list = json!({ "agent_url": "https://lists.example", "list_id": "safe" });
    let catalog = json!({ "type": "product", "catalog_id": "boots" });
    let request = json!({ "filters": { "mood": "calm" }, "property_list": list, "catalog": catalog, "brand": { "domain": "boots.example" } });
    let answer = found(&shop, request).await;
    assert_eq!(each(&answer["errors"], "field"), ["filters.mood"]);
    assert_eq!([&answer["property_list_applied"], &answer["catalog_applied"]], [false, false]);
}

#[tokio::test]
async fn the_allowances_of_storyboards_are_not_a_live_buyers() {
    let (live, mock) = (Shop::live().await, Shop::mock().await);
    let stray = json!({ "brief": "Video" });
    assert_eq!(refusal(&found(&live, stray.clone()).await), ("INVALID_REQUEST", "brief"));
    assert_eq!(each(&found(&mock, stray).await["products"], "name").len(), 3);

    let small = json!({ "packages": [package(json!({ "product_id": "acme_sports_preroll_q2", "budget": 900 }))] });
    assert_eq!(
        refusal(&live.create(small.clone()).await),
        ("BUDGET_TOO_LOW", "packages[0].budget")
    );
    assert_eq!(live.orders().await, 0);
    assert_eq!(mock.create(small).await["ext"]["adcp_overlay"], true);
}

#[tokio::test]
async fn a_seeded_product_is_on_sale_at_once_and_its_first_price_answers_to_default() {
    let shop = Shop::mock().await;
    shop.book(json!({})).await;
    let price = json!({ "pricing_option_id": "rate", "fixed_price": 7 });
    let fixture = json!({ "pricing_options": [price], "browser_inventory": { "unavailable_families": ["safari"] } });
    shop.control("seed_product", json!({ "product_id": "fresh", "fixture": fixture })).await;
    let order = package(json!({ "product_id": "fresh", "pricing_option_id": "default" }));
    shop.book(json!({ "packages": [order] })).await;

    let listed = found(&shop, json!({})).await["products"][3].take();
    assert_eq!(each(&listed["pricing_options"], "pricing_option_id"), ["rate"]);
    assert!(listed.get("browser_inventory").is_none());
}

#[tokio::test]
async fn products_that_are_seeded_in_a_row_lead_the_list_together() {
    let shop = Shop::mock().await;
    for id in ["first", "second"] {
        shop.control("seed_product", json!({ "product_id": id })).await;
    }
    let answer = found(&shop, json!({ "filters": { "pricing_currencies": ["USD"] } })).await;
    assert_eq!(each(&answer["products"], "product_id"), ["first", "second"]);
}
