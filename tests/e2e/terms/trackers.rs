//! Whose trackers a creative carries, and which formats can carry any.

use adcp::terms::{Policy, Vendor, has_tracker_slot, missing_trackers};
use adcp::types::{Product, Wire};
use adcp_tests::buyer::product;
use adcp_tests::shop::{Shop, account, call};
use serde_json::{Value, json};

use crate::{declared, policy, standard, terms};

fn carries(asset: Value) -> bool {
    missing_trackers(&terms(declared()), &json!({ "assets": { "slot": asset } })).is_empty()
}

fn pixel(url: &str) -> Value {
    json!({ "asset_type": "url", "url_type": "tracker_pixel", "url": url })
}

#[test]
fn hosts_match_by_label() {
    for url in [
        "https://verifier.example/p",
        "https://CDN.Verifier.Example.:8443/p?cb={CACHEBUSTER}&u=${URL}",
        "http://a.b.verifier.example",
    ] {
        assert!(carries(pixel(url)), "{url}");
    }
    for url in [
        "https://notverifier.example/p",
        "https://verifier.example.other.example/p",
        "https://verifier.example@other.example/p",
        "https://other.example/verifier.example?u=https://verifier.example",
        "https://other.example\\.verifier.example/",
        "ftp://verifier.example/p",
        "verifier.example",
        "",
    ] {
        assert!(!carries(pixel(url)), "{url}");
    }
}

#[test]
fn only_an_asset_that_measures_counts() {
    let url = "https://verifier.example/t";
    assert!(carries(json!({ "asset_type": "url", "url_type": "tracker_script", "url": url })));
    assert!(carries(json!({ "asset_type": "pixel_tracker", "event": "impression", "url": url })));
    assert!(carries(json!([pixel("https://other.example"), pixel(url)])));
    assert!(!carries(json!({ "asset_type": "url", "url_type": "clickthrough", "url": url })));
    assert!(!carries(json!({ "asset_type": "pixel_tracker", "event": "click", "url": url })));
    let vast = |event| json!({ "asset_type": "vast_tracker", "vast_event": event, "url": url });
    assert!(carries(vast("start")) && !carries(vast("clickTracking")));
    assert!(!carries(json!({ "asset_type": "image", "url": url })));
}

#[test]
fn every_vendor_is_needed_and_may_have_other_domains() {
    let standards =
        [("viewability", "a.example"), ("ivt", "b.example"), ("brand_safety", "b.example")];
    let agreed = terms(
        json!({ "performance_standards": standards.map(|(metric, vendor)| standard(metric, 0.5, vendor)) }),
    );
    let creative = json!({ "assets": { "a": pixel("https://a.example"), "b": pixel("https://t.b-cdn.example") } });
    assert_eq!(missing_trackers(&agreed, &creative), [Vendor::from("b.example")]);
    assert_eq!(
        Policy::new()
            .tracker_domain("b.example", "b-cdn.example")
            .missing_trackers(&agreed, &creative),
        []
    );
}

#[test]
fn tracker_slots_are_found_in_both_kinds_of_format() {
    let role =
        |role| json!({ "asset_type": "url", "asset_id": "u", "requirements": { "role": role } });
    let slots = |slots: Value| json!({ "format_kind": "image", "params": { "slots": slots } });
    for (format, has) in [
        (json!({ "assets": [role("impression_tracker")] }), true),
        (
            json!({ "assets": [{ "item_type": "repeatable_group", "assets": [role("third_party_tracker")] }] }),
            true,
        ),
        (
            json!({ "assets": [role("clickthrough"), role("click_tracker"), { "asset_type": "video" }] }),
            false,
        ),
        (slots(json!([{ "asset_group_id": "verification", "asset_type": "pixel_tracker" }])), true),
        (
            slots(json!([{ "asset_group_id": "click_tracker", "asset_type": "pixel_tracker" }])),
            false,
        ),
        (json!({ "format_kind": "native_in_feed", "params": {} }), true),
        (json!({ "format_kind": "native_in_feed", "params": { "slots": [] } }), false),
        (json!({ "format_kind": "video_hosted", "params": {} }), false),
    ] {
        assert_eq!(has_tracker_slot(&format), has, "{format}");
    }
}

#[tokio::test]
async fn the_format_of_the_packages_own_product_decides_whether_a_tracker_is_needed() {
    let id = json!({ "agent_url": "https://formats.example", "id": "spot" });
    let offer = |name, slots: Value| {
        let mut product = product(name);
        product["format_ids"] = json!([id]);
        product["format_options"] = json!([{ "format_kind": "video_hosted", "params": { "slots": slots }, "v1_format_ref": [id] }]);
        policy().declare(Product::from_value(&product).unwrap()).to_value()
    };
    let slot = json!({ "asset_group_id": "impression_tracker", "asset_type": "pixel_tracker" });
    let shop = Shop::default();
    shop.0.lock().products = vec![offer("bare", json!([])), offer("tracked", json!([slot]))];
    shop.0.lock().formats = vec![json!({ "format_id": id, "name": "Spot" })];
    let agent = shop.server().terms(policy()).spawn().await.unwrap();
    for (product, code) in [("tracked", json!("CREATIVE_REJECTED")), ("bare", Value::Null)] {
        let creative =
            json!({ "creative_id": product, "name": "Spot", "format_id": id, "assets": {} });
        let request = json!({
            "account": account("a.example"), "brand": { "domain": "a.example" },
            "start_time": "asap", "end_time": "2099-06-01T00:00:00Z",
            "packages": [{ "product_id": product, "pricing_option_id": "cpm", "budget": 1000, "creatives": [creative] }],
        });
        let response = call(&agent, "live", "create_media_buy", request).await;
        assert_eq!(response["adcp_error"]["code"], code, "{response}");
    }
    assert_eq!(shop.calls("create_media_buy").len(), 1);
}
