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

#[tokio::test]
async fn figures_that_are_partial_provisional_or_behind_settle_nothing() {
    let behind = json!({ "reporting_period": { "start": START, "end": hour(5) } });
    let faults = [
        (Some(json!({ "partial_data": true })), None),
        (Some(behind), None),
        (None, Some(json!({ "is_final": false }))),
    ];
    for fault in faults {
        let world = running(false).await;
        let set = |(of_report, of_row)| {
            let mut books = world.ads.books.lock();
            (books.of_report, books.of_row) = (of_report, of_row);
        };
        set(fault.clone());
        let canceled = world.update(0, json!({ "canceled": true })).await;
        assert_eq!(canceled["ext"]["adcp_rust"]["cancellation"].get("fee"), None, "{fault:?}");
        world.at(12);
        tokio::time::sleep(Duration::from_millis(1500)).await;
        assert_ne!(world.ext(0).await["adcp_rust"]["statement"]["is_final"], true, "{fault:?}");
        world.ads.deliver(0, 0, json!({ "spend": 600 }));
        set((None, None));
        world.at(60);
        let is_final = |own: &Value| own["is_final"] == true;
        let statement = until("the statement", || async {
            Some(world.shown(0, "/statement").await).filter(is_final)
        })
        .await;
        assert_eq!(statement["amount_due"]["amount"], 750, "{fault:?}");
    }
}

#[tokio::test]
async fn spend_that_is_counted_late_is_not_also_paid_as_a_fee() {
    let world = running(false).await;
    world.update(0, json!({ "canceled": true })).await;
    world.ads.deliver(0, 0, json!({ "spend": 600 }));
    world.at(12);
    let statement = world.shown(0, "/statement").await;
    assert_eq!(
        ["fees", "fee_rebate", "amount_due"].map(|name| &statement[name]["amount"]),
        [300, 150, 750]
    );
}

#[tokio::test]
async fn putting_the_flight_off_first_does_not_dodge_the_fee() {
    let world = World::new().await;
    world.book(order("ranges", "USD", &[1000.0])).await;
    world.at(-48);
    assert_eq!(code(&world.update(0, json!({ "start_time": hour(600) })).await), "");
    let canceled = world.update(0, json!({ "canceled": true })).await;
    assert_eq!(canceled["ext"]["adcp_rust"]["cancellation"]["fee"]["amount"], 375);
}
