//! Breaches and makegoods.

use adcp::Money;
use adcp::terms::{Makegood, RaisedBreach, Statement};

use super::*;

fn viewable(rate: f64, vendor: Option<&str>) -> Value {
    let mut viewability = json!({ "viewable_rate": rate, "standard": "mrc" });
    vendor.into_iter().for_each(|domain| viewability["vendor"] = json!({ "domain": domain }));
    json!({ "impressions": 300_000, "spend": 3000, "viewability": viewability })
}

/// A buy whose goal is 300,000 impressions.
async fn running(figures: Value) -> World {
    let world = World::new().await;
    world.book(order("ranges", "USD", &[3000.0])).await;
    world.ads.deliver(0, 0, figures);
    world
}

async fn breaches(world: &World) -> Vec<String> {
    RaisedBreach::of(Some(&world.ext(0).await)).into_iter().map(|own| own.breach_id).collect()
}

#[tokio::test]
async fn a_breach_is_raised_once_with_no_buyer_present_and_its_makegood_is_on_the_statement() {
    let world = running(viewable(0.55, Some("verifier.example"))).await;
    world.at(25);
    until("the handler", || async { (!world.seller.notices.lock().is_empty()).then_some(()) })
        .await;
    world.delivery(&[0], json!({})).await;
    let [notice] = &world.operator.breaches().await.unwrap()[..] else { panic!("one breach") };
    assert_eq!((notice.breach.shortfall, notice.breach.available_remedies.len()), (Some(0.15), 2));

    let adjustment = |amount, currency| Makegood::InvoiceAdjustment {
        amount: Money::new(amount, currency).unwrap(),
    };
    let unfit = [
        Makegood::AdditionalDelivery { impressions: 9 },
        adjustment(450.0, "JPY"),
        adjustment(0.0, "USD"),
        adjustment(3000.01, "USD"),
    ];
    for makegood in unfit {
        assert!(world.operator.grant(&notice.id, makegood).await.is_err(), "{makegood:?}");
    }
    world.operator.grant(&notice.id, adjustment(450.0, "USD")).await.unwrap();
    assert!(world.operator.grant(&notice.id, adjustment(1.0, "USD")).await.is_err());

    world.at(800);
    world.shown(0, "/statement").await;
    let ext = world.ext(0).await;
    assert_eq!(RaisedBreach::of(Some(&ext))[0].makegood, Some(adjustment(450.0, "USD")));
    assert_eq!(Statement::of(Some(&ext)).unwrap().amount_due, Money::new(2550.0, "USD").ok());
    assert!(world.operator.breaches().await.unwrap().is_empty());
    assert_eq!(world.seller.notices.lock().len(), 1);
}

#[tokio::test]
async fn a_rate_that_names_no_vendor_is_neither_met_nor_missed() {
    for rate in [0.1, 0.9] {
        let world = running(viewable(rate, None)).await;
        world.at(800);
        assert_eq!(
            world.shown(0, "/statement/packages/0/unmeasured/0/metric").await,
            "viewability"
        );
        assert_eq!(breaches(&world).await, [""; 0]);
    }
}

#[tokio::test]
async fn pacing_and_the_goal_are_held_against_the_seller_unless_the_buyer_paused() {
    for (pauses, raised) in [(false, &["0-0:pacing", "0-0:goal"][..]), (true, &[])] {
        let world = running(json!({ "impressions": 50_000, "spend": 500 })).await;
        world.at(100);
        world.delivery(&[0], json!({})).await;
        assert_eq!(breaches(&world).await, [""; 0]);
        for paused in [true, false].into_iter().filter(|_| pauses) {
            assert_eq!(code(&world.update(0, json!({ "paused": paused })).await), "");
        }
        world.at(240);
        world.delivery(&[0], json!({})).await;
        world.at(800);
        world.shown(0, "/statement").await;
        assert_eq!(breaches(&world).await, raised);
    }
}

#[tokio::test]
async fn variance_and_late_finalization_are_breaches() {
    let world = World::new().await;
    let mut request = order("ranges", "USD", &[3000.0]);
    let billing = json!({ "vendor": { "domain": "counter.example" }, "max_variance_percent": 10, "finalization_deadline_hours": 48 });
    request["packages"][0]["measurement_terms"] = json!({ "billing_measurement": billing });
    world.book(request).await;
    let count = json!([{ "vendor": { "domain": "counter.example" }, "metric_id": "impressions", "value": 240_000 }]);
    world.ads.deliver(
        0,
        0,
        json!({ "impressions": 300_000, "vendor_metric_values": count, "is_final": false }),
    );
    world.at(721);
    assert_eq!(
        world.shown(0, "/breaches/0/missed").await,
        json!({ "term": "variance", "allowed": 10.0, "percent": 20.0 })
    );
    assert_eq!(breaches(&world).await.len(), 1);
    world.at(800);
    assert_eq!(instant(&world.shown(0, "/breaches/1/missed/deadline").await), hour(719 + 48));
}

#[tokio::test]
async fn only_what_the_buyer_did_to_a_package_excuses_it() {
    let package = |fields| json!({ "packages": [with(&json!({ "package_id": "0-0" }), fields)] });
    let cases = [
        (json!({ "paused": false }), &["0-1:goal"][..], 100_000),
        (package(json!({ "paused": true })), &["0-1:goal"], 0),
        (package(json!({ "budget": 90_000 })), &["0-1:goal"], 100_000),
        (json!({ "end_time": hour(11) }), &[], 0),
    ];
    for (change, raised, served) in cases {
        let world = World::new().await;
        world.book(order("ranges", "USD", &[1000.0, 1000.0])).await;
        world.ads.deliver(0, 0, json!({ "impressions": served }));
        world.ads.deliver(0, 1, json!({ "is_unlisted": true }));
        world.at(10);
        world.update(0, change.clone()).await;
        world.at(800);
        world.shown(0, "/statement").await;
        assert_eq!(breaches(&world).await, raised, "{change}");
    }
}

#[tokio::test]
async fn the_sellers_own_pause_is_no_excuse_and_its_longer_flight_is_no_breach() {
    for (field, value, raised) in
        [("status", json!("paused"), &["0-0:pacing"][..]), ("end_time", json!(hour(2000)), &[])]
    {
        let world = running(json!({ "impressions": 40_000 })).await;
        world.ads.books.lock().buys[0][field] = value;
        world.at(240);
        world.delivery(&[0], json!({})).await;
        assert_eq!(breaches(&world).await, raised);
    }
}
