//! Work with no buyer present: contexts, timers, lanes and quotas.

use std::time::Duration;

use adcp::prelude::*;

use super::Trouble::*;
use super::*;

#[tokio::test]
async fn a_timer_fires_once_on_another_node_through_a_lost_response() {
    let world = World::new().await;
    world.book(json!({})).await;
    world.book(json!({})).await;
    let cx = world.agent.contexts().open::<Seller>(&Caller::new("a"), None).await.unwrap();
    assert_eq!(cx.mode(), Mode::Live);
    let soon = jiff::Timestamp::now() + Duration::from_secs(2);
    cx.set_timer("first", soon, Curfew(1)).await.unwrap();
    cx.set_timer("first", soon, Curfew(0)).await.unwrap();
    cx.set_timer("second", soon, Curfew(1)).await.unwrap();
    cx.cancel_timer::<Curfew>("second").await.unwrap();

    let World { ads, store, agent, .. } = world;
    agent.shutdown().await;
    let before = ads.count("set_status");
    ads.next("set_status", [LoseResponse]);
    ads.next("get_orders", [Refuse]);
    let node = || Seller::default().server(Mode::Live, &ads.url).store(store.clone()).spawn();
    let _nodes = (node().await.unwrap(), node().await.unwrap());
    until("the timer's end", || async {
        store.due("timer", i64::MAX, 9).await.unwrap().is_empty().then_some(())
    })
    .await;
    assert_eq!(
        Vec::from_iter(ads.orders().into_iter().map(|own| own.status)),
        ["paused", "active"]
    );
    assert_eq!(ads.count("set_status"), before + 1);
}

#[tokio::test]
async fn a_context_is_in_its_accounts_mode_and_has_no_other_upstream() {
    let world = World::new().await;
    let refusal =
        world.agent.contexts().open::<Seller>(&Caller::new("qa"), None).await.err().unwrap();
    assert!(refusal.to_string().contains("upstream.sandbox is not set"), "{refusal}");
}

#[tokio::test]
async fn stalled_sandbox_jobs_leave_room_for_a_live_one() {
    let (live, sandbox, mut limits) =
        (AdServer::start().await, AdServer::start().await, Limits::default());
    (limits.jobs, limits.handler_timeout, limits.upstream.timeout) =
        (2, Duration::from_secs(900), Duration::from_secs(900));
    let server = Seller::default()
        .server(Mode::Live, &live.url)
        .sandbox(&sandbox.url, Sandbox::secret("other"));
    let agent = server.limits(limits).spawn().await.unwrap();
    let request = || with(&order("buy", 1, json!({})), json!({ "po_number": "needs approval" }));
    for _ in 0..9 {
        assert_eq!(Buyer::new(agent.url(), "qa").create(&request()).await["status"], "submitted");
    }
    sandbox.books.lock().latency = 900_000;
    let before = sandbox.count("get_orders");
    until("two stalled jobs", || async {
        (sandbox.count("get_orders") >= before + 2).then_some(())
    })
    .await;

    let buyer = Buyer::new(agent.url(), "a");
    let submitted = buyer.create(&request()).await;
    live.books.lock().orders[0].status = "active".into();
    buyer.sees(&submitted, "completed").await;
    assert_eq!(sandbox.count("get_orders"), before + 2);
}

#[tokio::test]
async fn a_quota_spaces_the_calls_and_a_buyer_goes_ahead_of_background_work() {
    let ads = AdServer::start().await;
    let agent = Seller::default()
        .server(Mode::Live, &ads.url)
        .quota(Mode::Live, 10.0)
        .spawn()
        .await
        .unwrap();
    let cx = agent.contexts().open::<Seller>(&Caller::new("a"), None).await.unwrap();
    let began = std::time::Instant::now();
    let sweep = futures_util::future::try_join_all((0..40).map(|_| Ads(&cx).orders(None)));
    let buyer = Buyer::new(agent.url(), "a");
    let request = order("buy", 2, json!({}));
    let (swept, booked) = tokio::join!(sweep, buyer.create(&request));
    assert_eq!((swept.unwrap().len(), &booked["status"]), (40, &json!("completed")));

    let calls = ads.books.lock().calls.clone();
    assert_eq!(
        calls.last().unwrap(),
        "get_orders",
        "the booking ended before the sweep that began first"
    );
    assert!(began.elapsed() >= Duration::from_millis(100) * (calls.len() as u32 - 1));
}

#[tokio::test]
async fn a_quota_that_cannot_be_kept_stops_the_start() {
    for rate in [0.0, -1.0, f64::NAN] {
        let server =
            Seller::default().server(Mode::Live, "https://ads.example").quota(Mode::Live, rate);
        let refusal = server.spawn().await.err().unwrap().to_string();
        assert!(refusal.contains("upstream.live.calls_per_second"), "{refusal}");
    }
}
