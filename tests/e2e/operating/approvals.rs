//! A handler asks staff before it writes.

use adcp::operator::{Deed, Subject};

use super::*;

#[tokio::test]
async fn a_buy_is_booked_only_once_approved_and_on_the_terms_that_staff_saw() {
    let mut desk = Desk::open().await;
    assert_eq!(desk.call("create_media_buy", buy("Small", 500)).await["status"], "completed");
    let mut request = buy("Large", 20_000);
    request["idempotency_key"] = "the-large-buy-0001".into();
    let submitted = desk.call("create_media_buy", request.clone()).await;
    assert_eq!(desk.call("create_media_buy", request).await["task_id"], submitted["task_id"]);
    assert_eq!(desk.seller.writes(), ["Small"]);

    let approval = desk.staff.approvals().await.unwrap().remove(0);
    let Subject::Buy(asked) = &approval.subject else { panic!("{approval:?}") };
    assert_eq!((approval.reason.as_str(), approval.mode), ("Over 10,000", Mode::Live));
    assert_eq!(
        (asked.total, asked.packages[0].rate),
        (Money::new(20_000.0, "USD").ok(), Some(12.5))
    );

    desk.seller.0.lock().price_rise = 5.0;
    desk.agent = desk.seller.server().store(desk.store.clone()).spawn().await.unwrap();
    desk.staff.approve(&desk.asked().await).await.unwrap();
    let task = desk.ending(&submitted).await;
    assert_eq!(task["result"]["media_buy_id"], "order-2", "{task}");
    assert_eq!(desk.seller.writes(), ["Small", "Large"]);
    assert!(desk.staff.approvals().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_refusal_holds_even_if_the_handler_would_no_longer_ask() {
    let desk = Desk::open().await;
    let submitted = desk.call("create_media_buy", buy("Large", 20_000)).await;
    let id = desk.asked().await;
    desk.seller.0.lock().trusts_all = true;
    assert_eq!(*desk.staff.decline(&id, " ").await.unwrap_err().code(), ErrorCode::ValidationError);
    desk.staff.decline(&id, "Sold out").await.unwrap();
    let task = desk.ending(&submitted).await;
    assert_eq!(
        (&task["status"], &task["error"]["code"]),
        (&json!("failed"), &json!("POLICY_VIOLATION"))
    );
    assert!(task["error"]["message"].as_str().unwrap().ends_with("Sold out"), "{task}");
    assert!(desk.seller.writes().is_empty());
}

#[tokio::test]
async fn of_two_people_only_one_acts_and_is_recorded() {
    let desk = Desk::open().await;
    desk.call("create_media_buy", buy("Large", 20_000)).await;
    let (id, ben) = (desk.asked().await, desk.staff.named("ben"));
    let (first, second) = tokio::join!(desk.staff.approve(&id), ben.approve(&id));
    assert!(first.is_ok() != second.is_ok());
    let winner = if first.is_ok() { "ana" } else { "ben" };
    assert!(first.and(second).unwrap_err().message().contains(&format!("approved by {winner}")));
    let actions = desk.staff.actions(Mode::Live, None, 10).await.unwrap();
    assert_eq!(
        Vec::from_iter(actions.iter().map(|own| (&*own.author, &own.deed))),
        [(winner, &Deed::Approved)]
    );
    assert!(desk.staff.actions(Mode::Mock, None, 10).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_buy_that_nobody_approves_fails_when_its_flight_ends() {
    let desk = Desk::open().await;
    let mut request = buy("Brief", 20_000);
    request["end_time"] = json!(jiff::Timestamp::now() + Duration::from_secs(8));
    let submitted = desk.call("create_media_buy", request).await;
    assert_eq!(desk.ending(&submitted).await["error"]["code"], "INVALID_STATE");
    assert!(desk.staff.approvals().await.unwrap().is_empty() && desk.seller.writes().is_empty());
}

#[tokio::test]
async fn only_new_and_changed_creatives_are_put_before_staff() {
    let desk = Desk::open().await;
    let sync = async |creatives: Value| {
        desk.call("sync_creatives", json!({ "creatives": creatives })).await
    };
    let submitted = sync(json!([spot("a", "First")])).await;
    assert!(desk.seller.writes().is_empty());
    desk.staff.approve(&desk.asked().await).await.unwrap();
    assert_eq!(desk.ending(&submitted).await["result"]["creatives"][0]["action"], "created");
    assert_eq!(sync(json!([spot("a", "First")])).await["status"], "completed");

    let submitted = sync(json!([spot("a", "First"), spot("b", "Second")])).await;
    assert_eq!(desk.staff.approvals().await.unwrap()[0].title(), "Second");
    desk.staff.decline(&desk.asked().await, "Too loud").await.unwrap();
    assert_eq!(desk.ending(&submitted).await["error"]["code"], "CREATIVE_REJECTED");
    assert_eq!(desk.seller.writes(), ["First", "First"]);
}

#[tokio::test]
async fn a_declined_buy_gives_back_its_inline_creatives() {
    let desk = Desk::open().await;
    let first = desk.call("sync_creatives", json!({ "creatives": [spot("a", "Old")] })).await;
    desk.staff.approve(&desk.asked().await).await.unwrap();
    desk.ending(&first).await;

    let mut request = buy("Large", 20_000);
    request["packages"][0]["creatives"] = json!([spot("a", "New")]);
    let submitted = desk.call("create_media_buy", request).await;
    desk.staff.approve(&desk.asked().await).await.unwrap();
    let id = desk.asked().await;
    assert_eq!(desk.staff.approvals().await.unwrap()[0].title(), "Large");
    desk.staff.decline(&id, "Sold out").await.unwrap();
    assert_eq!(desk.ending(&submitted).await["error"]["code"], "POLICY_VIOLATION");
    assert_eq!(desk.seller.writes(), ["Old", "New", "Old"]);
}
