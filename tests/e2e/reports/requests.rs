//! Delivery requests, and reports that are jobs.

use super::*;

#[tokio::test]
async fn days_are_those_of_one_reporting_zone() {
    let world = World::new().await;
    for product in ["ranges", "tokyo", "lifetime"] {
        world.book(order(product, "USD", &[100.0])).await;
    }
    let range = json!({ "start_date": "2099-03-08", "end_date": "2099-03-09" });
    let period = world.delivery(&[0], range.clone()).await["reporting_period"].take();
    assert_eq!((instant(&period["start"]), instant(&period["end"])), (hour(168), hour(191)));
    assert_eq!(
        refusal(&world.delivery(&[0, 1], range.clone()).await),
        ("VALIDATION_ERROR", "start_date")
    );
    let no_day = json!({ "start_date": "2099-03-08", "end_date": "2099-03-08" });
    assert_eq!(refusal(&world.delivery(&[0], no_day).await), ("VALIDATION_ERROR", "start_date"));
    assert_eq!(refusal(&world.delivery(&[2], range).await), ("UNSUPPORTED_FEATURE", "start_date"));
    assert_eq!(
        refusal(&world.delivery(&[0], json!({ "end_date": "2099-02-30" })).await),
        ("VALIDATION_ERROR", "end_date")
    );
    assert_eq!(
        code(&world.delivery(&[0], json!({ "time_granularity": "daily" })).await),
        "UNSUPPORTED_GRANULARITY"
    );
    assert_eq!(world.delivery(&[0, 1], json!({})).await["reporting_period"].get("timezone"), None);
}

#[tokio::test]
async fn each_buy_keeps_its_currency_and_only_the_requested_metrics() {
    let world = World::new().await;
    for currency in ["USD", "JPY"] {
        world.book(order("ranges", currency, &[100.0])).await;
    }
    let report = world.delivery(&[0, 1], json!({ "requested_metrics": ["impressions"] })).await;
    let rows = &report["media_buy_deliveries"];
    assert_eq!((report.get("currency"), &rows[1]["currency"]), (None, &json!("JPY")));
    assert_eq!(rows[0]["totals"], json!({ "impressions": 0, "spend": 0 }));
}

#[tokio::test]
async fn buyers_who_poll_share_one_job_and_then_its_reading() {
    let world = World::start(true).await;
    world.book(order("ranges", "USD", &[100.0])).await;
    let polls =
        futures_util::future::join_all((0..8).map(|_| world.delivery(&[0], json!({})))).await;
    assert!(polls.iter().all(|own| code(own) == "SERVICE_UNAVAILABLE"), "{polls:?}");
    world.ads.deliver(0, 0, json!({ "spend": 5 }));
    world.ads.books.lock().finished_jobs = 1;
    let spend = async || {
        world.delivery(&[0], json!({})).await["media_buy_deliveries"][0]["totals"]["spend"].as_f64()
    };
    assert_eq!(until("the reading", spend).await, 5.0);
    world.ads.deliver(0, 0, json!({ "spend": 8 }));
    assert_eq!((spend().await, world.ads.books.lock().jobs), (Some(5.0), 1));

    // An old reading is given with its time while the next is made.
    world.at(1);
    let old = world.delivery(&[0], json!({})).await;
    assert!(instant(&old["ext"]["adcp_rust"]["read_at"]) < hour(0));
    assert_eq!((spend().await, world.ads.books.lock().jobs), (Some(5.0), 2));
    world.ads.books.lock().finished_jobs = 2;
    until("the next reading", || async { spend().await.filter(|own| *own == 8.0) }).await;
}

#[tokio::test]
async fn a_scheduled_report_waits_for_its_job() {
    let world = World::start(true).await;
    world
        .book(with(&order("lifetime", "USD", &[100.0]), reports_to(&world.ads.hook, "daily")))
        .await;
    world.at(25);
    until("a job", || async { (world.ads.books.lock().jobs == 1).then_some(()) }).await;
    world.ads.books.lock().finished_jobs = 1;
    assert_eq!(world.reports(1).await[0]["notification_type"], "scheduled");
    assert_eq!(world.ads.books.lock().jobs, 1);
}
