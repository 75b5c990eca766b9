//! Reporting webhooks, as the seller sends them and as a buyer's receiver takes them.

use adcp::client::{Arrival, Event, Receiver};
use adcp::wire::signing::Legacy;
use axum::{Extension, Router, routing::post};

use super::*;

fn kinds(reports: &[Value]) -> Vec<&str> {
    reports.iter().map(|own| own["notification_type"].as_str().unwrap()).collect()
}

async fn subscribed(product: &str) -> World {
    let world = World::new().await;
    world.book(with(&order(product, "USD", &[3000.0]), reports_to(&world.ads.hook, "daily"))).await;
    world
}

#[tokio::test]
async fn what_a_product_does_not_offer_is_refused_before_any_write() {
    let world = World::new().await;
    let daily = reports_to(&world.ads.hook, "daily");
    let mut two_zones = order("ranges", "USD", &[100.0, 100.0]);
    two_zones["packages"][1]["product_id"] = "tokyo".into();
    let (mut unknown_metric, mut elsewhere) = (daily.clone(), daily.clone());
    unknown_metric["reporting_webhook"]["requested_metrics"] = json!(["spend", "grps"]);
    elsewhere["reporting_webhook"]["url"] = format!("{}/hook", world.ads.url).into();
    let one = |product| order(product, "USD", &[100.0]);
    for (order, webhook, code, field) in [
        (
            one("ranges"),
            reports_to(&world.ads.hook, "hourly"),
            "UNSUPPORTED_FEATURE",
            "reporting_webhook.reporting_frequency",
        ),
        (one("polled"), daily.clone(), "UNSUPPORTED_FEATURE", "reporting_webhook"),
        (two_zones, daily, "UNSUPPORTED_FEATURE", "reporting_webhook"),
        (
            one("ranges"),
            unknown_metric,
            "UNSUPPORTED_FEATURE",
            "reporting_webhook.requested_metrics[1]",
        ),
        (one("ranges"), elsewhere, "INVALID_REQUEST", "reporting_webhook.url"),
    ] {
        assert_eq!(refusal(&world.buyer.create(&with(&order, webhook)).await), (code, field));
    }
    assert_eq!(world.ads.books.lock().buys.len(), 0);
}

#[tokio::test]
async fn each_day_is_reported_in_the_products_zone_once_its_figures_are_ready() {
    let world = subscribed("ranges").await;
    world.at(49);
    let reports = world.reports(2).await;
    for (day, report) in (0..).zip(&reports) {
        let period = &report["reporting_period"];
        assert_eq!(
            (instant(&period["start"]), instant(&period["end"])),
            (hour(24 * day), hour(24 * day + 24))
        );
        assert_eq!(
            (&period["timezone"], &report["currency"]),
            (&json!("America/New_York"), &json!("USD"))
        );
        assert_eq!(report["media_buy_deliveries"][0]["totals"]["impressions"], day + 1);
    }
    assert_eq!(instant(&reports[1]["next_expected_at"]), hour(73));
}

#[tokio::test]
async fn a_lifetime_total_is_never_passed_off_as_one_days() {
    let world = subscribed("lifetime").await;
    world.ads.deliver(0, 0, json!({ "impressions": 900, "spend": 9 }));
    world.at(49);
    let report = world.reports(2).await.remove(1);
    let period = &report["reporting_period"];
    assert!(
        instant(&period["start"]) == hour(0) && instant(&period["end"]) >= hour(49),
        "{period}"
    );
    assert_eq!(report["media_buy_deliveries"][0]["totals"]["spend"], 9);
}

#[tokio::test]
async fn a_late_report_is_announced_once_and_then_sent() {
    let world = subscribed("ranges").await;
    world.ads.books.lock().is_down = true;
    world.at(26);
    let row = world.reports(1).await[0]["media_buy_deliveries"][0].take();
    assert_eq!((&row["status"], &row["totals"]), (&json!("reporting_delayed"), &json!({})));
    world.at(27);
    tokio::time::sleep(Duration::from_millis(1500)).await;
    world.ads.books.lock().is_down = false;
    assert_eq!(kinds(&world.reports(2).await), ["delayed", "scheduled"]);
}

#[tokio::test]
async fn a_webhook_that_comes_with_an_update_gets_no_earlier_day_and_a_cancellation_ends_it() {
    let world = World::new().await;
    world.book(order("ranges", "USD", &[3000.0])).await;
    world.at(60);
    let mut webhook = reports_to(&world.ads.hook, "daily");
    webhook["reporting_webhook"]["requested_metrics"] = json!(["impressions"]);
    webhook["reporting_webhook"]["token"] = "the-buyers-own-token".into();
    assert_eq!(code(&world.update(0, webhook).await), "");
    world.at(80);
    assert_eq!(world.update(0, json!({ "canceled": true })).await["media_buy_status"], "canceled");
    world.at(200);
    let reports = world.reports(2).await;
    assert_eq!(kinds(&reports), ["scheduled", "final"]);
    assert_eq!(instant(&reports[0]["reporting_period"]["start"]), hour(48));
    let last = &reports[1]["media_buy_deliveries"][0];
    assert_eq!(
        (&last["status"], last["totals"].get("clicks"), reports[1].get("next_expected_at")),
        (&json!("canceled"), None, None)
    );
    assert!(world.ads.books.lock().hooks.iter().all(|own| own.1.contains("the-buyers-own-token")));
}

#[tokio::test]
async fn provisional_figures_are_followed_by_the_final_ones() {
    let world = subscribed("lifetime").await;
    world.ads.deliver(0, 0, json!({ "spend": 100, "is_final": false }));
    world.at(721);
    assert_eq!(kinds(&world.reports(31).await)[29..], ["scheduled", "final"]);
    assert_eq!(world.shown(0, "/statement/is_final").await, false);
    world.ads.deliver(0, 0, json!({ "spend": 90, "is_final": true, "finalized_at": hour(730) }));
    world.at(750);
    assert_eq!(kinds(&world.reports(32).await)[31..], ["adjusted"]);
    let statement = world.shown(0, "/statement").await;
    assert_eq!(
        (&statement["is_final"], &statement["amount_due"]["amount"]),
        (&json!(true), &json!(90))
    );
}

#[tokio::test]
async fn a_receiver_tells_gaps_late_reports_and_repeats_apart() {
    let world = subscribed("ranges").await;
    world.at(97);
    world.reports(4).await;
    let bodies = world
        .ads
        .books
        .lock()
        .hooks
        .iter()
        .map(|own| serde_json::from_str(&own.1).unwrap())
        .collect::<Vec<Value>>();

    let arrivals = Arc::<Mutex<Vec<Arrival>>>::default();
    let seen = arrivals.clone();
    let handler = post(async move |Extension(event): Extension<Event>| {
        seen.lock().extend(event.delivery.unwrap().arrivals.into_values())
    });
    let layer =
        |origin: &str| Receiver::hmac(format!("{origin}/hook"), SECRET, Store::memory()).unwrap();
    let url = serve(|origin| Router::new().route("/hook", handler.route_layer(layer(origin))))
        .await
        + "/hook";
    for (number, has_new_key) in [(1, false), (4, false), (4, false), (2, false), (2, true)] {
        let mut body =
            bodies.iter().find(|own| own["result"]["sequence_number"] == number).unwrap().clone();
        if has_new_key {
            body["idempotency_key"] = "another-key-for-one-report".into();
        }
        let (body, mut headers) = (body.to_string(), Default::default());
        Legacy::hmac(SECRET).unwrap().sign(&mut headers, body.as_bytes());
        let sent = adcp_tests::net::http().post(&url).headers(headers).body(body).send().await;
        assert!(sent.unwrap().status().is_success());
    }
    assert_eq!(
        *arrivals.lock(),
        [Arrival::Next, Arrival::AfterGap(2..4), Arrival::Late, Arrival::Repeat]
    );
}

#[tokio::test]
async fn a_day_with_no_row_holds_up_no_other_and_an_extension_goes_on_with_the_numbers() {
    let world = subscribed("ranges").await;
    world.ads.books.lock().empty_day = Some("2099-03-02");
    world.at(721);
    let reports = world.reports(31).await;
    assert_eq!(
        (instant(&reports[1]["reporting_period"]["start"]), kinds(&reports)[30]),
        (hour(0), "final")
    );
    assert_eq!(code(&world.update(0, json!({ "end_time": hour(743) })).await), "");
    world.at(745);
    let reports = world.reports(33).await;
    assert_eq!(
        (&kinds(&reports)[31..], &reports[32]["sequence_number"]),
        (&["scheduled", "final"][..], &json!(33))
    );
}
