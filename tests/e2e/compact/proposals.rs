//! Proposals, through the compact tools and through `get_products`.

use std::time::Duration;

use adcp::server::Proposals;
use adcp::store::Store;
use adcp::types::Wire;
use adcp::types::json::Doc;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::seller::{Booking, Seller, World, account, each};

pub async fn draft(world: &World) -> Value {
    world.ok("request_proposals", json!({"account": account(), "brief": "Sports"})).await["proposals"][0].take()
}

pub fn refinement(proposal: &Value, mut entry: Value) -> Value {
    entry["proposal_id"] = proposal["proposal_id"].clone();
    json!({"refinements": [entry]})
}

pub async fn revise(world: &World, proposal: &Value, mut entry: Value) -> Value {
    entry["action"] = json!("revise");
    world.ok("refine_proposals", refinement(proposal, entry)).await["results"][0].take()
}

pub async fn finalize(world: &World, draft: &Value) -> Value {
    world.ok("refine_proposals", refinement(draft, json!({"action": "finalize"}))).await["results"]
        [0]["proposal"]
        .take()
}

pub async fn held(world: &World) -> Value {
    finalize(world, &draft(world).await).await
}

pub fn acceptance(proposal: &Value) -> Value {
    json!({"account": account(), "proposal_id": proposal["proposal_id"], "proposal_terms_digest": proposal["terms_digest"]})
}

#[tokio::test]
async fn a_revised_proposal_is_booked_on_its_terms() {
    let world = World::new().await;
    let changes = json!({
        "constraints": {"total_budget": {"max": 5000.01, "currency": "USD"}, "flight": {"end_no_earlier_than": "2099-01-01T00:00:00Z"}},
        "product_changes": {"display": "omit"},
    });
    let revised = revise(&world, &draft(&world).await, changes).await;
    assert_eq!(revised["outcome"], "revised");
    assert_eq!(
        world.refusal("accept_proposal", acceptance(&revised["proposals"][0])).await,
        "PROPOSAL_NOT_COMMITTED proposal_id"
    );

    let held = finalize(&world, &revised["proposals"][0]).await;
    let mut canonical = Vec::new();
    adcp::wire::jcs::write(
        Doc::parse(&Wire::to_vec(&held["commercial_terms"])).unwrap().root(),
        &mut canonical,
        &[],
    );
    let digest =
        BASE64_URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, &canonical));
    assert_eq!(held["terms_digest"], format!("sha256:{digest}"));

    let accepted = world.ok("accept_proposal", acceptance(&held)).await;
    assert_eq!(accepted["accepted_proposal"]["commercial_terms"], held["commercial_terms"]);
    let order = &world.orders()[0];
    assert_eq!(each(&order["packages"], "product_id"), json!(["video", "audio"]));
    assert_eq!(each(&order["packages"], "budget"), json!([2500.01, 2500]));
    assert_eq!(
        (&order["end_time"], order.get("proposal_id")),
        (&json!("2099-01-01T00:00:00Z"), None)
    );
}

#[tokio::test]
async fn what_cannot_be_met_is_said() {
    let world = World::new().await;
    let draft = draft(&world).await;
    let tight = json!({"constraints": {"total_budget": {"max": 100, "currency": "USD"}}, "product_changes": {"print": "include"}});
    let result = revise(&world, &draft, tight).await;
    assert_eq!(
        (&result["outcome"], &result["unsatisfied_constraints"]),
        (&json!("partial"), &json!(["total_budget"]))
    );
    assert_eq!(result["unsatisfied_product_changes"], json!({"print": "include"}));
    assert_eq!(
        revise(&world, &draft, json!({"ask": "Cheaper"})).await["reason_code"],
        "uninterpreted"
    );
    let mixes = revise(
        &world,
        &draft,
        json!({"alternatives": {"count": 3}, "product_changes": {"video": "include"}}),
    )
    .await;
    let products = |mix: &Value| each(&mix["commercial_terms"]["purchases"], "product_id");
    let mixes: Value = mixes["proposals"].as_array().unwrap().iter().map(products).collect();
    assert_eq!(
        mixes,
        json!([["video", "display", "audio"], ["video", "display"], ["video", "audio"]])
    );
    let volume =
        refinement(&draft, json!({"action": "revise", "constraints": {"impressions": {"min": 5}}}));
    assert_eq!(
        world.refusal("refine_proposals", volume).await,
        "UNSUPPORTED_FEATURE refinements[0].constraints.impressions"
    );
}

#[tokio::test]
async fn a_proposal_is_booked_once_however_many_accept_it() {
    let world = World::new().await;
    let held = held(&world).await;
    let mut outcomes =
        join_all((0..8).map(|_| world.refusal("accept_proposal", acceptance(&held)))).await;
    outcomes.sort();
    outcomes.dedup();
    assert_eq!(outcomes, ["", "INVALID_STATE proposal_id"]);
    assert_eq!(world.orders().len(), 1);
}

#[tokio::test]
async fn a_refusal_gives_the_proposal_back_and_a_lost_answer_does_not() {
    let world = World::new().await;
    let request = acceptance(&held(&world).await);
    let book = |booking| world.books.lock().booking = booking;
    book(Booking::Refused);
    assert_eq!(
        world.refusal("accept_proposal", request.clone()).await,
        "PRODUCT_UNAVAILABLE proposal_id"
    );
    book(Booking::RefusedLater);
    assert_eq!(
        world.ended(&world.ok("accept_proposal", request.clone()).await).await["status"],
        "failed"
    );
    book(Booking::Crashes);
    assert_ne!(world.refusal("accept_proposal", request.clone()).await, "");
    book(Booking::AtOnce);
    assert_eq!(world.refusal("accept_proposal", request).await, "INVALID_STATE proposal_id");
    assert_eq!(world.orders().len(), 2);
}

#[tokio::test]
async fn only_its_buyer_can_execute_a_live_proposal_at_its_price() {
    let world = World::new().await;
    let first = held(&world).await;
    let foreign = world.call_as("other", "accept_proposal", acceptance(&first)).await;
    assert_eq!(foreign["adcp_error"]["code"], "PROPOSAL_NOT_FOUND");
    let mut wrong = acceptance(&first);
    wrong["total_budget"] = json!({"amount": 50_000, "currency": "USD"});
    assert_eq!(
        world.refusal("accept_proposal", wrong.clone()).await,
        "VALIDATION_ERROR total_budget"
    );
    wrong["proposal_terms_digest"] = json!(format!("sha256:{}", "A".repeat(43)));
    assert_eq!(world.refusal("accept_proposal", wrong).await, "CONFLICT proposal_terms_digest");

    let declines = json!({"declines": [{"proposal_id": first["proposal_id"], "reason": "budget_changed"}, {"proposal_id": "none", "reason": "budget_changed"}]});
    assert_eq!(
        each(&world.ok("decline_proposals", declines).await["results"], "outcome"),
        json!(["declined", "unable"])
    );
    assert_eq!(
        world.refusal("accept_proposal", acceptance(&first)).await,
        "INVALID_STATE proposal_id"
    );
    assert_eq!(world.books.lock().released, ["hold-0"]);
    assert!(world.orders().is_empty());
}

#[tokio::test]
async fn a_hold_is_made_once_and_ends() {
    let world = World::new().await;
    let source = draft(&world).await;
    finalize(&world, &source).await;
    let again = refinement(&source, json!({"action": "finalize"}));
    assert_eq!(
        world.refusal("refine_proposals", again).await,
        "INVALID_STATE refinements[0].proposal_id"
    );

    let world = World::with(Proposals::new(9000).hold(Duration::ZERO)).await;
    assert_eq!(
        world.refusal("accept_proposal", acceptance(&held(&world).await)).await,
        "PROPOSAL_EXPIRED proposal_id"
    );
}

#[tokio::test]
async fn an_amendment_becomes_an_update() {
    let world = World::new().await;
    let accepted = world.ok("accept_proposal", acceptance(&held(&world).await)).await;
    let more = json!({"change_kind": "amendment", "constraints": {"total_budget": {"min": 12_000, "currency": "USD"}}});
    let amendment = async || {
        finalize(
            &world,
            &revise(&world, &accepted["accepted_proposal"], more.clone()).await["proposals"][0],
        )
        .await
    };
    let (first, second) = (amendment().await, amendment().await);
    let amended = world.ok("accept_proposal", acceptance(&first)).await;
    assert_eq!(
        (&amended["media_buy_id"], &amended["accepted_proposal"]["proposal_kind"]),
        (&json!("buy-0"), &json!("media_buy_update"))
    );
    assert_eq!(
        each(&world.books.lock().updates[0]["packages"], "budget"),
        json!([4000, 4000, 4000])
    );
    assert!(world.refusal("accept_proposal", acceptance(&second)).await.starts_with("CONFLICT"));
    assert_eq!((world.orders().len(), world.books.lock().updates.len()), (1, 1));
}

#[tokio::test]
async fn the_handler_s_own_proposal_is_scaled_for_a_buyer_of_3_1() {
    let world = World::new().await;
    let allocations = json!([{"product_id": "video", "allocation_percentage": 75}, {"product_id": "display", "allocation_percentage": 25}]);
    world.books.lock().proposals =
        Some(json!([{"proposal_id": "own", "name": "Mostly video", "allocations": allocations}]));
    let ask = |mut request: Value| {
        (request["account"], request["adcp_version"]) = (account(), json!("3.1"));
        request
    };
    let draft = world
        .ok("get_products", ask(json!({"buying_mode": "brief", "brief": "Sports"})))
        .await["proposals"][0]
        .take();
    assert_eq!(
        (&draft["name"], each(&draft["allocations"], "allocation_percentage")),
        (&json!("Mostly video"), json!([75, 25]))
    );

    let create = ask(json!({
        "brand": {"domain": "brand.example"}, "proposal_id": draft["proposal_id"], "start_time": "asap",
        "end_time": "2099-01-01T00:00:00Z", "total_budget": {"amount": 8000, "currency": "USD"},
    }));
    assert_eq!(
        world.refusal("create_media_buy", create.clone()).await,
        "PROPOSAL_NOT_COMMITTED proposal_id"
    );
    let refine =
        json!([{"scope": "proposal", "proposal_id": draft["proposal_id"], "action": "finalize"}]);
    let finalized =
        world.ok("get_products", ask(json!({"buying_mode": "refine", "refine": refine}))).await;
    assert_eq!(
        (
            &finalized["proposals"][0]["proposal_status"],
            &finalized["refinement_applied"][0]["status"]
        ),
        (&json!("committed"), &json!("applied"))
    );
    let mut beyond_the_hold = create.clone();
    beyond_the_hold["total_budget"]["amount"] = 9000.01.into();
    assert_eq!(
        world.refusal("create_media_buy", beyond_the_hold).await,
        "VALIDATION_ERROR total_budget.amount"
    );
    assert_eq!(
        world.ok("create_media_buy", create.clone()).await["proposal_id"],
        draft["proposal_id"]
    );
    assert_eq!(each(&world.orders()[0]["packages"], "budget"), json!([6000, 2000]));
    assert_eq!(world.refusal("create_media_buy", create).await, "INVALID_STATE proposal_id");
}

#[tokio::test]
async fn a_draft_leaves_nothing_for_ever_unless_it_is_bought() {
    let store = Store::memory();
    let world = World::of(Seller, Proposals::new(9000), store.clone()).await;
    let lasting = async || {
        let owners = store.list("owner", "buyer", None, 100).await.unwrap().into_iter();
        let owners = owners.filter(|own| own.key.id.starts_with("proposal_id:"));
        let (lasting, passing): (Vec<_>, Vec<_>) = owners.partition(|own| own.expires.is_none());
        assert!(!passing.is_empty());
        Vec::from_iter(lasting.into_iter().map(|own| own.key.id))
    };
    let brief = json!({"account": account(), "buying_mode": "brief", "brief": "Sports"});
    let id = world.ok("get_products", brief).await["proposals"][0]["proposal_id"].take();
    revise(&world, &draft(&world).await, json!({"product_changes": {"display": "omit"}})).await;
    assert_eq!(lasting().await, [""; 0]);

    // This names no account, so the id alone leads to it.
    let refine = json!([{"scope": "proposal", "proposal_id": id, "action": "finalize"}]);
    world.ok("get_products", json!({"buying_mode": "refine", "refine": refine})).await;
    let create = json!({
        "account": account(), "brand": {"domain": "brand.example"}, "proposal_id": id, "start_time": "asap",
        "end_time": "2099-01-01T00:00:00Z", "total_budget": {"amount": 9000, "currency": "USD"},
    });
    world.ok("create_media_buy", create).await;
    assert_eq!(lasting().await, [format!("proposal_id:{}", id.as_str().unwrap())]);
}

#[tokio::test]
async fn a_latest_start_does_not_put_off_a_draft_that_was_to_start_at_once() {
    let (world, now) = (World::new().await, jiff::Timestamp::now());
    let days = |count: i64| now + jiff::SignedDuration::from_hours(24 * count);
    let bound = json!({"constraints": {"flight": {"start_no_later_than": days(29)}}});
    let revised = revise(&world, &draft(&world).await, bound).await;
    let start = revised["proposals"][0]["commercial_terms"]["start_time"].as_str().unwrap();
    assert!((now..days(2)).contains(&start.parse().unwrap()), "{revised}");
}
