//! A pause or a cancellation stays in force, whatever becomes of the change that it went ahead of.

use super::Trouble::*;
use super::*;

async fn paused() -> World {
    let world = World::new().await;
    world.book(json!({})).await;
    world.update(0, json!({ "paused": true })).await;
    world
}

fn upstream(world: &World) -> (String, Vec<f64>) {
    let order = world.ads.orders().remove(0);
    (order.status, order.lines.iter().map(|line| line.budget).collect())
}

async fn needs_operator(world: &World) -> Held {
    until("an operator's call", || async {
        world.held().await.pop().filter(|own| own.needs_operator)
    })
    .await
}

#[tokio::test]
async fn a_running_change_stops_before_it_ends_the_pause() {
    let world = paused().await;
    world.ads.next("set_budget", [Stall]);
    let resume = world.update(0, with(&budgets(0, 5000), json!({ "paused": false })));
    let pause = async {
        until("the first write", || async { (world.ads.count("set_budget") == 1).then_some(()) })
            .await;
        let response = world.update(0, json!({ "paused": true })).await;
        world.ads.mend();
        (response, world.ads.count("set_status"))
    };
    let (resumed, (paused, writes)) = tokio::join!(resume, pause);
    assert_eq!((failure(&resumed), &paused["media_buy_status"]), (UNFINISHED, &json!("paused")));
    world.settled().await;
    assert_eq!(
        (upstream(&world), world.ads.count("set_status")),
        (("paused".into(), vec![4000.0; 2]), writes)
    );
}

#[tokio::test]
async fn a_lost_resume_is_not_sent_again_in_order_to_be_undone() {
    let world = paused().await;
    world.ads.books.lock().lost_status = Some("active");
    assert_eq!(failure(&world.update(0, json!({ "paused": false })).await), UNFINISHED);
    assert_eq!(world.update(0, json!({ "paused": true })).await["media_buy_status"], "paused");
    world.ads.books.lock().lost_status = None;
    world.settled().await;
    // The booking, two pauses and the undo.
    assert_eq!(world.ads.books.lock().statuses, ["active", "paused", "paused", "paused"]);
}

#[tokio::test]
async fn an_undo_that_would_end_a_later_pause_is_left_to_an_operator() {
    let world = World::new().await;
    world.book(json!({})).await;
    world.ads.next("set_budget", [Pass]);
    world.ads.fail("set_budget", LoseRequest);
    world.update(0, with(&budgets(0, 5000), json!({ "paused": true }))).await;
    assert_eq!(world.update(0, json!({ "paused": true })).await["media_buy_status"], "paused");
    world.ads.fail("set_budget", Refuse);
    assert!(needs_operator(&world).await.reason.unwrap().contains("a later change"));

    // Half of it stands, so a later change does not take it off the list.
    world.ads.mend();
    until("a later change", || async {
        code(&world.update(0, budgets(0, 6000)).await).is_empty().then_some(())
    })
    .await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(
        (upstream(&world), world.held().await.len()),
        (("paused".into(), vec![6000.0; 2]), 1)
    );
}

#[tokio::test]
async fn a_cancellation_that_is_turned_away_for_now_is_sent_again_by_the_sdk() {
    let world = paused().await;
    world.ads.next("set_status", [Throttle]);
    assert_eq!(code(&world.update(0, json!({ "canceled": true })).await), "RATE_LIMITED");
    world.settled().await;
    assert_eq!(upstream(&world).0, "canceled");
}

#[tokio::test]
async fn a_change_is_undone_whole_if_one_write_is_ignored_or_is_lost_and_then_refused() {
    for troubles in [&[Pass, Ignore][..], &[Pass, LoseResponse, Refuse]] {
        let world = paused().await;
        world.ads.next("set_budget", troubles.iter().copied());
        assert_ne!(code(&world.update(0, budgets(0, 5000)).await), "");
        world.settled().await;
        assert_eq!(upstream(&world).1, [4000.0; 2], "{troubles:?}");
    }
}
