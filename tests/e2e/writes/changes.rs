//! One change at a time for each buy, and a pause or a cancellation ahead of it.

use super::Trouble::*;
use super::*;

async fn booked() -> World {
    let world = World::new().await;
    world.book(json!({})).await;
    world
}

fn upstream_budgets(world: &World) -> Vec<f64> {
    world.ads.orders()[0].lines.iter().map(|line| line.budget).collect()
}

/// Leaves a change of both budgets half made, with the ad server failing.
async fn interrupt(world: &World, more: Value) -> Value {
    world.ads.next("set_budget", [Pass]);
    world.ads.fail("set_budget", LoseRequest);
    let request = update(0, with(&budgets(0, 5000), more));
    assert_eq!(failure(&world.buyer.call("update_media_buy", &request).await), UNFINISHED);
    assert_eq!(upstream_budgets(world), [5000.0, 4000.0]);
    request
}

#[tokio::test]
async fn an_interrupted_change_keeps_others_out_but_not_a_pause() {
    let world = booked().await;
    let request = interrupt(&world, json!({})).await;
    assert_eq!(code(&world.update(0, budgets(0, 6000)).await), "CONFLICT");
    assert_eq!(world.update(0, json!({ "paused": true })).await["media_buy_status"], "paused");
    let held = world.held().await.remove(0);
    assert_eq!(
        (held.media_buy_id.unwrap(), held.brand.unwrap()),
        ("buy-0".into(), "brand.example".into())
    );

    world.ads.mend();
    world.settled().await;
    assert_eq!(upstream_budgets(&world), [5000.0; 2]);
    assert_eq!(world.buyer.call("update_media_buy", &request).await["replayed"], true);
    let shown = world.read(0).await;
    assert_eq!((&shown["status"], &shown["total_budget"]), (&json!("paused"), &json!(10000)));
}

#[tokio::test]
async fn a_cancellation_voids_an_interrupted_change() {
    let world = booked().await;
    let request = interrupt(&world, json!({})).await;
    assert_eq!(world.update(0, json!({ "canceled": true })).await["media_buy_status"], "canceled");
    world.settled().await;
    assert_eq!(upstream_budgets(&world), [5000.0, 4000.0], "nothing more is written to it");
    assert_eq!(code(&world.buyer.call("update_media_buy", &request).await), "INVALID_STATE");
}

#[tokio::test]
async fn an_interrupted_change_never_ends_a_later_pause() {
    let world = booked().await;
    world.update(0, json!({ "paused": true })).await;
    interrupt(&world, json!({ "paused": false })).await;
    assert_eq!(world.update(0, json!({ "paused": true })).await["media_buy_status"], "paused");
    world.ads.mend();
    world.settled().await;
    assert_eq!(
        (&*world.ads.orders()[0].status, upstream_budgets(&world)),
        ("paused", vec![4000.0; 2])
    );
}

#[tokio::test]
async fn a_lost_cancellation_is_finished_with_no_retry_and_then_replayed() {
    for trouble in [LoseRequest, LoseResponse] {
        let world = booked().await;
        world.ads.next("set_status", [trouble]);
        let request = update(0, json!({ "canceled": true }));
        assert_eq!(failure(&world.buyer.call("update_media_buy", &request).await), UNFINISHED);
        world.settled().await;
        assert_eq!(
            world.buyer.call("update_media_buy", &request).await["media_buy_status"],
            "canceled"
        );
        assert_eq!(world.read(0).await["cancellation"]["canceled_by"], "buyer");
    }
}

#[tokio::test]
async fn a_refused_change_leaves_the_buy_as_it_was() {
    let world = booked().await;
    world.ads.next("set_budget", [Pass, Refuse]);
    assert_eq!(
        failure(&world.update(0, budgets(0, 5000)).await),
        ("INVALID_REQUEST", "correctable")
    );
    assert_eq!(
        (upstream_budgets(&world), &world.read(0).await["revision"]),
        (vec![4000.0; 2], &json!(1))
    );
    world.settled().await;
}

#[tokio::test]
async fn a_change_that_the_ad_server_ignores_is_no_success() {
    let world = booked().await;
    world.ads.next("set_status", [Ignore]);
    let response = world.update(0, json!({ "paused": true })).await;
    assert_eq!(
        (code(&response), &response["adcp_error"]["field"]),
        ("INVALID_STATE", &json!("paused"))
    );
    assert_eq!(world.read(0).await["status"], "active");
    world.settled().await;
}
