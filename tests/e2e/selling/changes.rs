//! Changes to a live buy, by its buyer and by its ad server.

use super::ad_server::AdServer;
use super::*;

#[tokio::test]
async fn a_change_that_cannot_be_true_is_refused_and_makes_no_revision() {
    let ads = AdServer::start().await;
    ads.book(&[json!({ "budget": 100, "end_time": "2098-01-01T00:00:00Z" })]).await;
    let of_package = |fields| json!({ "packages": [with(json!({ "package_id": "0" }), fields)] });
    for (change, expected) in [
        (json!({ "start_time": "2090-01-01T00:00:00Z" }), ("INVALID_STATE", "start_time")),
        (json!({ "end_time": "2097-01-01T00:00:00Z" }), ("INVALID_REQUEST", "end_time")),
        (json!({ "active": false }), ("INVALID_REQUEST", "")),
        (of_package(json!({ "active": false })), ("INVALID_REQUEST", "")),
        (of_package(json!({ "bid_price": 9 })), ("UNSUPPORTED_FEATURE", "packages[0].bid_price")),
        (
            of_package(json!({ "targeting_overlay": { "language": ["fr"] } })),
            ("UNSUPPORTED_FEATURE", "packages[0].targeting_overlay.language"),
        ),
    ] {
        assert_eq!(refusal(&ads.update(change).await), expected);
    }
    assert_eq!((ads.writes().len(), &ads.read(json!({})).await["revision"]), (1, &json!(1)));
    let sooner = json!({ "end_time": "2097-01-01T00:00:00Z" });
    assert_eq!(ads.update(with(of_package(sooner.clone()), sooner)).await["revision"], 2);
}

#[tokio::test]
async fn targeting_is_patched_by_a_3_2_buyer_and_replaced_by_a_3_1_buyer() {
    for (version, sent, shown) in [
        (
            "3.2",
            json!({ "device_type": ["mobile"] }),
            json!({ "geo_countries": ["US"], "device_type": ["mobile"] }),
        ),
        (
            "3.1",
            json!({ "geo_countries": null, "device_type": ["mobile"] }),
            json!({ "device_type": ["mobile"] }),
        ),
    ] {
        let ads = AdServer::start().await;
        ads.book(&[json!({ "budget": 100, "targeting_overlay": { "geo_countries": ["US"] } })])
            .await;
        let update =
            json!({ "package_id": "0", "targeting_overlay": { "device_type": ["mobile"] } });
        ads.update(json!({ "adcp_version": version, "packages": [update] })).await;
        assert_eq!(ads.writes()[1]["packages"][0]["targeting_overlay"], sent);
        assert_eq!(ads.read(json!({})).await["packages"][0]["targeting_overlay"], shown);
    }
}

#[tokio::test]
async fn a_package_that_the_ad_server_has_dropped_is_not_shown_or_changed() {
    let ads = AdServer::start().await;
    ads.book(&[json!({ "budget": 100 }), json!({ "budget": 200 })]).await;
    ads.books.lock().rows[0]["packages"].as_array_mut().unwrap().pop();
    let buy = ads.read(json!({})).await;
    assert_eq!(each(&buy["packages"], "package_id"), ["0"]);
    assert_eq!(buy["revision"], 2);
    let pause = json!({ "packages": [{ "package_id": "1", "paused": true }] });
    assert_eq!(refusal(&ads.update(pause).await).0, "PACKAGE_NOT_FOUND");
}

#[tokio::test]
async fn a_pause_that_the_ad_server_did_not_make_is_not_confirmed() {
    let ads = AdServer::start().await;
    ads.book(&[json!({ "budget": 100 })]).await;
    assert_eq!(refusal(&ads.update(json!({ "paused": true })).await), ("INVALID_STATE", "paused"));
}

#[tokio::test]
async fn a_snapshot_that_the_seller_cannot_give_has_its_reason() {
    let ads = AdServer::start().await;
    ads.book(&[json!({ "budget": 100 })]).await;
    let buy = ads.read(json!({ "include_snapshot": true })).await;
    assert_eq!(buy["packages"][0]["snapshot_unavailable_reason"], "SNAPSHOT_UNSUPPORTED");
}
