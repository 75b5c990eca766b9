//! The creative that is shown is the one that runs.

use super::Trouble::*;
use super::*;

/// Two buys, each with two packages that run version 1 of `hero`.
async fn two_buys() -> World {
    let world = World::new().await;
    world.sync(banner("hero", 1)).await;
    world.book(running("hero")).await;
    world.book(running("hero")).await;
    world
}

/// What each line of each order that is no longer a draft runs.
fn all_running(world: &World) -> Vec<Vec<String>> {
    let orders = world.ads.orders().into_iter().filter(|order| order.status == "active");
    orders.flat_map(|order| order.lines).map(|line| world.ads.running(&line)).collect()
}

#[tokio::test]
async fn a_new_version_reaches_every_buy_through_a_fault_and_with_no_retry() {
    let world = two_buys().await;
    world.ads.next("link", [Pass, Pass, LoseRequest]);
    assert_eq!(failure(&world.sync(banner("hero", 2)).await), UNFINISHED);
    world.settled().await;
    assert_eq!(all_running(&world), vec![vec![url_of("hero", 2)]; 4]);
    assert_eq!(
        (world.library().await, world.ads.count("create_version")),
        (vec![json!(url_of("hero", 2))], 2)
    );
}

#[tokio::test]
async fn a_buy_that_refuses_a_new_version_keeps_the_old_one_and_is_reported() {
    let world = two_buys().await;
    world.ads.next("link", [Pass, Refuse]);
    let errors = world.sync(banner("hero", 2)).await["creatives"][0]["assignment_errors"].take();
    assert_eq!(Vec::from_iter(errors.as_object().unwrap().keys()), ["line-0-0", "line-0-1"]);
    assert_eq!(all_running(&world), [1, 1, 2, 2].map(|version| [url_of("hero", version)]));
    assert_eq!(
        world.read(0).await["packages"][0]["creative_approvals"][0]["approval_status"],
        "pending_review"
    );

    assert_eq!(world.sync(banner("hero", 2)).await["creatives"][0]["action"], "unchanged");
    assert_eq!(all_running(&world), vec![vec![url_of("hero", 2)]; 4]);
    world.settled().await;
}

#[tokio::test]
async fn a_failed_buy_leaves_the_library_as_it_was() {
    let world = two_buys().await;
    world.ads.next("create_order", [Refuse]);
    let request = order("buy", 1, json!({ "creatives": [banner("hero", 2), banner("extra", 1)] }));
    assert_eq!(failure(&world.buyer.create(&request).await), ("INVALID_REQUEST", "correctable"));
    assert_eq!(world.library().await, [json!(url_of("hero", 1))]);
    assert_eq!(all_running(&world), vec![vec![url_of("hero", 1)]; 4]);
    assert_eq!(
        code(&world.buyer.create(&order("buy", 1, running("extra"))).await),
        "CREATIVE_NOT_FOUND"
    );
    assert_eq!(world.sync(banner("extra", 1)).await["creatives"][0]["action"], "created");
    world.settled().await;
}

#[tokio::test]
async fn an_inline_version_reaches_the_other_buys_or_is_reported() {
    let world = two_buys().await;
    world.ads.next("link", [Pass, Refuse]);
    let booked =
        world.buyer.create(&order("buy", 1, json!({ "creatives": [banner("hero", 2)] }))).await;
    let unmade = &booked["ext"]["adcp_rust"]["creative_updates"];
    assert_eq!(
        (&unmade[1]["package_id"], &unmade[1]["error"]["code"]),
        (&json!("line-0-1"), &json!("INVALID_REQUEST")),
        "{booked}"
    );
    assert_eq!(all_running(&world), [1, 1, 2, 2, 2].map(|version| [url_of("hero", version)]));
}

#[tokio::test]
async fn a_version_that_comes_while_a_buy_waits_is_the_one_that_it_runs() {
    let world = World::new().await;
    world.sync(banner("hero", 1)).await;
    let request = with(&order("buy", 1, running("hero")), json!({ "po_number": "needs approval" }));
    let submitted = world.buyer.create(&request).await;
    world.sync(banner("hero", 2)).await;
    world.ads.books.lock().orders[0].status = "active".into();
    world.buyer.sees(&submitted, "completed").await;
    assert_eq!(all_running(&world), [[url_of("hero", 2)]]);
    world.settled().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn syncs_and_bookings_that_race_end_with_one_version_everywhere() {
    let world = two_buys().await;
    world.ads.books.lock().latency = 2;
    for round in 1..6 {
        let [one, other] =
            [2 * round, 2 * round + 1].map(|version| world.sync(banner("hero", version)));
        let request = order("buy", 1, running("hero"));
        tokio::join!(one, other, world.buyer.create(&request));
        world.settled().await;
        let shown = world.library().await.remove(0);
        assert!(
            all_running(&world).iter().all(|own| json!(own) == json!([shown])),
            "{shown}: {:?}",
            all_running(&world)
        );
    }
}
