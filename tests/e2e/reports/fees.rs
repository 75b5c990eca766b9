//! Cancellation fees, when the report that they need is not there.

use super::*;

async fn running(is_slow: bool) -> World {
    let world = World::start(is_slow).await;
    world.book(order("ranges", "USD", &[1000.0])).await;
    world.ads.deliver(0, 0, json!({ "spend": 200 }));
    world.at(10);
    world
}

#[tokio::test]
async fn a_report_that_hangs_or_fails_delays_only_the_fee() {
    for hangs in [false, true] {
        let world = running(false).await;
        let set = |is_broken| {
            let mut books = world.ads.books.lock();
            (books.is_down, books.hangs) = (is_broken, is_broken && hangs);
        };
        set(true);
        let canceled = world.update(0, json!({ "canceled": true })).await;
        let charge = &canceled["ext"]["adcp_rust"]["cancellation"];
        assert_eq!(
            (&canceled["media_buy_status"], &charge["notice_met"], charge.get("fee")),
            (&json!("canceled"), &json!(false), None)
        );
        set(false);
        world.at(11);
        assert_eq!(world.shown(0, "/cancellations/0/fee/amount").await, 300);
    }
}

#[tokio::test]
async fn a_fee_is_never_worked_out_from_a_reading_that_began_before_the_cancellation() {
    let world = running(true).await;
    world.ads.books.lock().finished_jobs = 1;
    assert_eq!(code(&world.delivery(&[0], json!({})).await), "");
    world.ads.deliver(0, 0, json!({ "spend": 600 }));
    let canceled = world.update(0, json!({ "canceled": true })).await;
    assert_eq!(canceled["ext"]["adcp_rust"]["cancellation"].get("fee"), None);
    world.ads.books.lock().finished_jobs = 9;
    assert_eq!(world.shown(0, "/cancellations/0/fee/amount").await, 150);
}

#[tokio::test]
async fn cutting_the_budget_first_does_not_dodge_the_fee() {
    let world = running(false).await;
    assert_eq!(
        code(
            &world.update(0, json!({ "packages": [{ "package_id": "0-0", "budget": 200 }] })).await
        ),
        ""
    );
    let canceled = world.update(0, json!({ "canceled": true })).await;
    assert_eq!(canceled["ext"]["adcp_rust"]["cancellation"]["fee"]["amount"], 300);
}
