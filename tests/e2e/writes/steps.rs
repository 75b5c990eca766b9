//! A booking of several writes is finished or undone, and never doubled.

use adcp::server::Verdict;

use super::Trouble::*;
use super::*;

/// The status and the count of line items of each order.
fn shapes(world: &World) -> Vec<(String, usize)> {
    world.ads.orders().into_iter().map(|order| (order.status, order.lines.len())).collect()
}

#[tokio::test]
async fn a_lost_response_is_found_and_the_buyer_never_hears_of_it() {
    let world = World::new().await;
    world.ads.next("create_order", [LoseResponse]);
    world.ads.next("create_line", [Pass, LoseResponse]);
    world.book(json!({})).await;
    assert_eq!(shapes(&world), [("active".into(), 2)]);
    world.settled().await;
}

#[tokio::test]
async fn a_half_made_order_is_finished_though_its_buyer_never_retries() {
    for trouble in [LoseRequest, LandLate] {
        let world = World::new().await;
        world.ads.next("create_line", [Pass, trouble]);
        let request = order("buy", 3, json!({}));
        assert_eq!(failure(&world.buyer.create(&request).await), UNFINISHED);
        world.settled().await;
        assert_eq!(shapes(&world), [("active".into(), 3)], "{trouble:?}");
        assert_eq!(world.read(0).await["packages"][2]["pricing_option_id"], "cpm");
        let again = world.buyer.create(&request).await;
        assert_eq!((&again["media_buy_id"], &again["replayed"]), (&json!("buy-0"), &json!(true)));
    }
}

#[tokio::test]
async fn a_request_that_wrote_nothing_is_not_booked_behind_its_buyers_back() {
    let world = World::new().await;
    world.ads.next("create_order", [LoseRequest]);
    let request = order("buy", 1, json!({}));
    assert_eq!(failure(&world.buyer.create(&request).await), UNFINISHED);
    world.settled().await;
    assert_eq!(shapes(&world), []);
    assert_eq!(world.buyer.create(&request).await["media_buy_id"], "buy-0");
}

#[tokio::test]
async fn a_second_attempt_is_not_checked_against_the_clock_again() {
    let world = World::new().await;
    world.ads.fail("create_line", LoseRequest);
    let end = jiff::Timestamp::now() + Duration::from_secs(2);
    let request = with(&order("buy", 1, json!({})), json!({ "end_time": end }));
    assert_eq!(failure(&world.buyer.create(&request).await), UNFINISHED);
    until("the flight's end", || async { (jiff::Timestamp::now() > end).then_some(()) }).await;
    world.ads.mend();
    world.settled().await;
    assert_eq!(world.buyer.create(&request).await["media_buy_id"], "buy-0");
}

#[tokio::test]
async fn a_refusal_is_correctable_only_once_the_steps_before_it_are_undone() {
    let world = World::new().await;
    world.sync(banner("hero", 1)).await;
    world.ads.next("create_line", [Pass, Refuse]);
    world.ads.fail("unlink", LoseRequest);
    let request = order("buy", 2, running("hero"));
    assert_eq!(failure(&world.buyer.create(&request).await), UNFINISHED);
    assert_eq!(shapes(&world), [("draft".into(), 1)], "the latest kind of step is undone first");

    let held = world.held().await.remove(0);
    let steps: Vec<_> =
        held.steps.iter().map(|step| format!("{} {}", step.name, step.state)).collect();
    assert_eq!(
        steps,
        ["read done", "order done", "line 0 done", "link 0 to 0 done", "line 1 refused"]
    );
    let about = (held.brand.as_deref(), held.budget.map(|budget| budget.to_string()));
    assert_eq!(about, (Some("brand.example"), Some("8000.00 USD".to_owned())));

    world.ads.mend();
    world.settled().await;
    assert_eq!(shapes(&world), [("archived".into(), 1)]);
    assert!(world.ads.orders()[0].lines[0].creatives.is_empty());

    world.ads.next("create_line", [Refuse]);
    assert_eq!(failure(&world.buyer.create(&request).await), ("INVALID_REQUEST", "correctable"));
    assert_eq!(shapes(&world)[1], ("archived".into(), 0));
}

#[tokio::test]
async fn what_cannot_be_undone_waits_for_an_operator_and_keeps_its_first_time() {
    let world = World::new().await;
    world.ads.next("create_line", [Refuse]);
    world.ads.fail("set_status", Refuse);
    let request = order("buy", 1, json!({}));
    assert_eq!(failure(&world.buyer.create(&request).await), UNFINISHED);
    let first = world.held().await.remove(0);
    assert!(first.needs_operator && first.reason.as_ref().unwrap().contains("422"), "{first:?}");
    assert_eq!(world.buyer.create(&request).await["adcp_error"]["recovery"], "transient");
    assert_eq!(world.held().await[0].began, first.began);

    Claims::new(world.store.clone()).settle(&first.id, Verdict::NotDone).await.unwrap();
    world.settled().await;
}

#[tokio::test]
async fn past_the_time_limit_the_buyer_gets_a_task_and_no_write_is_repeated() {
    let world = World::limited(|limits| limits.handler_timeout = Duration::from_secs(2)).await;
    world.ads.books.lock().latency = 40;
    let submitted = world.buyer.create(&order("buy", 100, json!({}))).await;
    let task = world.buyer.sees(&submitted, "completed").await;
    assert_eq!(task["result"]["packages"].as_array().unwrap().len(), 100);
    assert_eq!(
        (shapes(&world), world.ads.count("create_line")),
        (vec![("active".into(), 100)], 100)
    );
    world.settled().await;
}

#[tokio::test]
async fn a_task_that_cannot_go_on_is_listed_and_an_operator_can_end_it() {
    let world = World::limited(|limits| limits.handler_timeout = Duration::from_secs(2)).await;
    world.ads.books.lock().latency = 40;
    world.ads.fail("set_status", Refuse);
    let submitted = world.buyer.create(&order("buy", 50, json!({}))).await;
    let held = until("a held task", || async { world.held().await.pop() }).await;
    assert_eq!(json!(held.task_id), submitted["task_id"]);
    Claims::new(world.store.clone()).settle(&held.id, Verdict::NotDone).await.unwrap();
    world.buyer.sees(&submitted, "failed").await;
    world.settled().await;
}

#[tokio::test]
async fn a_job_that_fails_has_its_request_and_undoes_the_steps_of_its_handler() {
    let world = World::new().await;
    let request = with(&order("Spring", 2, json!({})), json!({ "po_number": "needs approval" }));
    let submitted = world.buyer.create(&request).await;
    world.ads.books.lock().orders[0].status = "declined".into();
    let task = world.buyer.sees(&submitted, "failed").await;
    assert_eq!(task["result"]["adcp_error"]["message"], "Spring was declined");
    assert_eq!(shapes(&world), [("archived".into(), 2)]);
    world.settled().await;
}

#[tokio::test]
async fn a_proposal_whose_booking_was_undone_can_be_accepted_again() {
    let world = World::new().await;
    let ask = keyed(json!({ "brief": "News", "brand": { "domain": "brand.example" } }));
    let draft = &world.buyer.call("request_proposals", &ask).await["proposals"][0];
    let mut finalize = keyed(
        json!({ "refinements": [{ "proposal_id": draft["proposal_id"], "action": "finalize" }] }),
    );
    finalize.as_object_mut().unwrap().remove("account");
    let held = &world.buyer.call("refine_proposals", &finalize).await["results"][0]["proposal"];
    let accept = async || {
        let request = json!({ "proposal_id": held["proposal_id"], "proposal_terms_digest": held["terms_digest"] });
        world.buyer.call("accept_proposal", &keyed(request)).await
    };
    world.ads.next("create_line", [Refuse, LoseRequest]);
    assert_eq!(failure(&accept().await), ("INVALID_REQUEST", "correctable"));
    assert_eq!(failure(&accept().await), UNFINISHED);
    world.settled().await;
    assert_eq!(code(&accept().await), "INVALID_STATE");
    assert_eq!(shapes(&world), [("archived".into(), 0), ("active".into(), 2)]);
}

#[tokio::test]
async fn a_node_that_read_a_claim_before_it_was_given_up_cannot_replace_the_next() {
    let (world, request) = (World::new().await, order("buy", 1, json!({})));
    world.ads.next("create_order", [LoseRequest]);
    assert_eq!(failure(&world.buyer.create(&request).await), UNFINISHED);
    let stale = world.store.due("idempotency", i64::MAX, 1).await.unwrap().remove(0);
    world.settled().await;
    assert_eq!(world.buyer.create(&request).await["status"], "completed");
    // Versions that began again would be back at the stale one's by now.
    assert!(world.store.get(&stale.key).await.unwrap().unwrap().version > stale.version + 2);
}
