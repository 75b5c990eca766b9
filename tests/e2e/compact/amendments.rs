//! A buy's accepted proposal follows the terms that are in force.

use serde_json::{Value, json};

use crate::proposals::{acceptance, finalize, held, revise};
use crate::seller::{World, account, each};

async fn accepted(world: &World) -> Value {
    let read = json!({"account": account(), "media_buy_ids": ["buy-0"]});
    world.ok("get_media_buys", read).await["media_buys"][0]["accepted_proposal"].take()
}

async fn update(world: &World, mut change: Value) {
    (change["account"], change["media_buy_id"]) = (account(), json!("buy-0"));
    world.ok("update_media_buy", change).await;
}

#[tokio::test]
async fn an_update_advances_the_accepted_proposal_and_no_amendment_undoes_it() {
    let world = World::new().await;
    let first = world.ok("accept_proposal", acceptance(&held(&world).await)).await;
    let first = &first["accepted_proposal"];
    let more = json!({"constraints": {"total_budget": {"min": 12_000, "currency": "USD"}}});
    let early = revise(&world, first, more.clone()).await["proposals"][0].take();

    update(&world, json!({"paused": true})).await;
    assert_eq!(accepted(&world).await, *first);

    let end = format!("{:.0}", jiff::Timestamp::now() + jiff::SignedDuration::from_hours(120));
    update(&world, json!({"end_time": end})).await;
    update(&world, json!({"paused": false})).await;
    let second = accepted(&world).await;
    assert_eq!(second["commercial_terms"]["end_time"], end);
    assert_eq!(each(&second["commercial_terms"]["purchases"], "end_time"), json!([end, end, end]));
    assert_eq!(
        [
            &second["parent_proposal_id"],
            &second["base_media_buy_revision"],
            &second["proposal_kind"]
        ],
        [&first["proposal_id"], &json!(2), &json!("media_buy_update")]
    );
    assert_ne!(second["terms_digest"], first["terms_digest"]);

    for stale in [first, &early] {
        assert_eq!(revise(&world, stale, more.clone()).await["reason_code"], "source_unavailable");
    }
    let amendment = finalize(&world, &revise(&world, &second, more).await["proposals"][0]).await;
    let amended = world.ok("accept_proposal", acceptance(&amendment)).await;
    assert_eq!(world.books.lock().updates.last().unwrap().get("end_time"), None);
    assert_eq!(amended["accepted_proposal"]["commercial_terms"]["end_time"], end);
    assert_eq!(accepted(&world).await, amended["accepted_proposal"]);
}

#[tokio::test]
async fn a_change_that_the_seller_makes_upstream_advances_it_too() {
    let world = World::new().await;
    world.ok("accept_proposal", acceptance(&held(&world).await)).await;
    let first = accepted(&world).await;
    world.books.lock().orders[0]["packages"][1]["budget"] = json!(1500);
    let second = accepted(&world).await;
    let terms = &second["commercial_terms"];
    assert_eq!(each(&terms["purchases"], "budget"), json!([3000, 1500, 3000]));
    assert_eq!(terms["total_budget"]["amount"], 7500);
    assert_eq!(second["parent_proposal_id"], first["proposal_id"]);
    assert_eq!(accepted(&world).await, second);
}
