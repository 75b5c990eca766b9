//! A proposal states the changes that its products allow, and its buy is held to them.

use serde_json::{Value, json};

use crate::proposals::{acceptance, draft, finalize, held, refinement, revise};
use crate::seller::{World, account, each};

/// Has each product allow a cut of `percent`, and any later end.
fn allow_cuts(world: &World, percent: i64) {
    for product in &mut world.books.lock().products {
        product["allowed_actions"] = json!([
            {"action": "extend_flight", "modes": ["self_serve"]},
            {"action": "decrease_budget", "modes": ["self_serve"], "constraints": {"kind": "budget", "max_delta_percent": percent}},
            {"action": "update_pacing", "modes": ["self_serve"]},
        ]);
    }
}

/// A buy of 9,000 dollars that may be cut by a third, and its accepted proposal.
async fn bought() -> (World, Value) {
    let world = World::new().await;
    allow_cuts(&world, 34);
    let mut receipt = world.ok("accept_proposal", acceptance(&held(&world).await)).await;
    assert_eq!(each(&receipt["available_actions"], "change_term_id"), term_ids());
    (world, receipt["accepted_proposal"].take())
}

/// The handler cannot change pacing, so no term promises that.
fn term_ids() -> Value {
    json!(["change_extend_flight", "change_decrease_budget"])
}

async fn read(world: &World) -> Value {
    let read = json!({"account": account(), "media_buy_ids": ["buy-0"]});
    world.ok("get_media_buys", read).await["media_buys"][0].take()
}

fn cut_to(amount: i64) -> Value {
    json!({"account": account(), "media_buy_id": "buy-0", "revision": 1, "total_budget": {"amount": amount, "currency": "USD"}})
}

#[tokio::test]
async fn a_control_within_a_term_keeps_the_proposal_and_one_beyond_it_is_refused() {
    let (world, proposal) = bought().await;
    assert_eq!(each(&proposal["commercial_terms"]["change_terms"], "term_id"), term_ids());

    let refused = world.call_as("buyer", "control_media_buy", cut_to(5700)).await;
    assert_eq!(refused["adcp_error"]["details"]["change_term_id"], "change_decrease_budget");
    for tool in ["control_media_buy", "update_media_buy"] {
        assert_eq!(world.refusal(tool, cut_to(5700)).await, "REQUOTE_REQUIRED total_budget.amount");
    }
    assert!(world.books.lock().updates.is_empty());

    let controlled = world.ok("control_media_buy", cut_to(6000)).await;
    assert_eq!(each(&controlled["available_actions"], "change_term_id"), term_ids());
    let buy = read(&world).await;
    assert_eq!((&buy["total_budget"], &buy["accepted_proposal"]), (&json!(6000), &proposal));
    assert_eq!(buy["available_actions"], controlled["available_actions"]);

    world.books.lock().updates[0]["packages"][0]["budget"] = json!(1500);
    let successor = read(&world).await["accepted_proposal"].take();
    assert_eq!(successor["parent_proposal_id"], proposal["proposal_id"]);
    assert_eq!(successor["commercial_terms"]["total_budget"]["amount"], 5500);
}

#[tokio::test]
async fn an_amendment_undoes_no_control_and_keeps_within_the_terms() {
    let (world, proposal) = bought().await;
    let longer =
        json!({"constraints": {"flight": {"end_no_earlier_than": "2099-01-01T00:00:00Z"}}});
    let early = revise(&world, &proposal, longer.clone()).await["proposals"][0].take();
    world.ok("control_media_buy", cut_to(6000)).await;
    assert_eq!(revise(&world, &early, longer.clone()).await["reason_code"], "source_unavailable");

    let halved = json!({"constraints": {"total_budget": {"max": 3000, "currency": "USD"}}});
    let halved = revise(&world, &proposal, halved).await["proposals"][0].take();
    assert_eq!(finalize(&world, &halved).await, Value::Null);
    assert_eq!(world.books.lock().holds.len(), 1);

    let amendment =
        finalize(&world, &revise(&world, &proposal, longer).await["proposals"][0]).await;
    assert_eq!(amendment["commercial_terms"]["total_budget"]["amount"], 6000);
    world.ok("accept_proposal", acceptance(&amendment)).await;
    assert_eq!(read(&world).await["total_budget"], 6000);
}

#[tokio::test]
async fn a_draft_whose_rights_the_seller_has_withdrawn_is_not_committed() {
    let world = World::new().await;
    allow_cuts(&world, 34);
    let draft = draft(&world).await;
    allow_cuts(&world, 5);
    let refined =
        world.ok("refine_proposals", refinement(&draft, json!({"action": "finalize"}))).await;
    assert_eq!(refined["results"][0]["outcome"], "unable");
}

#[tokio::test]
async fn a_direct_purchase_states_its_terms_too() {
    let world = World::new().await;
    allow_cuts(&world, 34);
    let listed = world.ok("list_products", json!({"account": account()})).await;
    let order = json!({
        "account": account(), "feed_version": listed["feed_version"],
        "purchases": [{"product_id": "video", "pricing_option_id": "cpm", "budget": 4000}],
        "start_time": "asap", "end_time": "2099-01-01T00:00:00Z",
    });
    let receipt = world.ok("buy_products", order).await;
    let terms = &receipt["accepted_proposal"]["commercial_terms"];
    assert_eq!(each(&terms["change_terms"], "term_id"), term_ids());
}

#[tokio::test]
async fn each_term_of_a_coarse_action_is_an_available_action() {
    let world = World::new().await;
    for product in &mut world.books.lock().products {
        product["allowed_actions"] = json!([
            {"action": "update_packages", "modes": ["self_serve"]},
            {"action": "decrease_budget", "modes": ["self_serve"], "constraints": {"kind": "budget", "max_delta_percent": 5}},
        ]);
    }
    let receipt = world.ok("accept_proposal", acceptance(&held(&world).await)).await;
    let terms = each(&receipt["accepted_proposal"]["commercial_terms"]["change_terms"], "term_id");
    assert!(terms.as_array().unwrap().contains(&json!("change_remove_packages")), "{terms}");
    let available = each(&receipt["available_actions"], "change_term_id");
    assert!(
        terms.as_array().unwrap().iter().all(|term| available.as_array().unwrap().contains(term)),
        "{available}"
    );
}
