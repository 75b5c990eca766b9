//! A proposal is committed only on a hold, and then keeps its price and its brand.

use adcp::prelude::*;
use adcp::store::Store;
use serde_json::{Value, json};

use crate::proposals::{acceptance, draft, finalize, held, refinement};
use crate::seller::{World, account, each};

/// A `create_media_buy` of a proposal, on its own terms.
fn order(proposal: &Value) -> Value {
    let terms = &proposal["commercial_terms"];
    json!({
        "account": account(), "proposal_id": proposal["proposal_id"], "brand": terms["brand"],
        "start_time": terms["start_time"], "end_time": terms["end_time"], "total_budget": terms["total_budget"],
    })
}

async fn try_to_finalize(world: &World, drafts: &[&Value]) -> Value {
    let entry = |draft: &&Value| json!({"proposal_id": draft["proposal_id"], "action": "finalize"});
    let request = json!({"refinements": drafts.iter().map(entry).collect::<Value>()});
    each(&world.ok("refine_proposals", request).await["results"], "reason_code")
}

#[tokio::test]
async fn a_held_proposal_is_booked_at_its_price_though_the_rate_card_has_changed() {
    let world = World::new().await;
    let held = held(&world).await;
    let asked = world.books.lock().holds[0].clone();
    assert_eq!(asked.brand.unwrap().domain, "brand.example");
    assert_eq!(asked.total.to_string(), "9000.00 USD");
    let lines = asked.lines.iter().map(|line| format!("{} {}", line.product_id, line.budget));
    assert!(lines.eq(["video 3000.00 USD", "display 3000.00 USD", "audio 3000.00 USD"]));

    // The ad server holds for two hours, which is less than the SDK's default.
    let end: jiff::Timestamp = held["expires_at"].as_str().unwrap().parse().unwrap();
    assert!(end <= jiff::Timestamp::now() + jiff::SignedDuration::from_hours(2));

    world.reprice(0);
    world.books.lock().products.pop();
    world.ok("list_products", json!({})).await;
    world.ok("accept_proposal", acceptance(&held)).await;
    assert_eq!(world.books.lock().booked_at, [(Some("hold-0".to_owned()), vec![Some(12.5); 3])]);
}

#[tokio::test]
async fn a_proposal_is_bought_only_for_its_own_brand_and_order() {
    let world = World::new().await;
    let request = order(&held(&world).await);
    let with = |field: &str, value: Value| {
        let mut request = request.clone();
        request[field] = value;
        world.refusal("create_media_buy", request)
    };
    assert_eq!(with("brand", json!({"domain": "casino.example"})).await, "VALIDATION_ERROR brand");
    let sister = json!({"domain": "brand.example", "brand_id": "casino"});
    assert_eq!(with("brand", sister).await, "VALIDATION_ERROR brand");
    assert_eq!(with("end_time", json!("2099-01-01T00:00:00Z")).await, "VALIDATION_ERROR end_time");
    let signed = json!({"io_id": "other", "accepted_at": DateTime::now(), "signatory": "Sam"});
    assert_eq!(with("io_acceptance", signed).await, "VALIDATION_ERROR io_acceptance.io_id");
    assert!(world.orders().is_empty());
    world.ok("create_media_buy", request).await;
}

#[tokio::test]
async fn what_the_ad_server_does_not_hold_at_its_price_stays_a_draft() {
    let world = World::new().await;
    let (first, second) = (draft(&world).await, draft(&world).await);

    world.books.lock().markup = 1.0;
    assert_eq!(try_to_finalize(&world, &[&first]).await, json!(["hold_unavailable"]));
    assert_eq!(world.books.lock().released, ["hold-0"]);

    world.books.lock().markup = 0.0;
    world.books.lock().holds_left = Some(1);
    let reasons = try_to_finalize(&world, &[&first, &second]).await;
    assert_eq!(reasons, json!(["batch_aborted", "hold_unavailable"]));
    assert_eq!(world.books.lock().released, ["hold-0", "hold-1"]);

    world.books.lock().holds_left = None;
    assert_eq!(finalize(&world, &first).await["proposal_status"], "committed");
    world.reprice(0);
    assert_eq!(try_to_finalize(&world, &[&second]).await, json!(["hold_unavailable"]));
    assert_eq!(world.books.lock().holds.len(), 3);
}

#[tokio::test]
async fn finalizing_at_once_from_many_requests_leaves_one_hold() {
    let world = World::new().await;
    let request = refinement(&draft(&world).await, json!({"action": "finalize"}));
    let attempts = (0..6).map(|_| world.refusal("refine_proposals", request.clone()));
    let outcomes = futures_util::future::join_all(attempts).await;
    assert_eq!(outcomes.iter().filter(|own| own.is_empty()).count(), 1, "{outcomes:?}");
    let books = world.books.lock();
    assert_eq!(books.holds.len(), books.released.len() + 1);
}

/// A seller that does not implement `Holds`.
struct Unreserved(Value);

#[adcp::platform]
impl Platform for Unreserved {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new(who.name(), Mode::Live, ()))
    }
}

#[adcp::platform]
impl Sales for Unreserved {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        done(GetProductsResponse::from_value(
            &json!({"products": self.0, "cache_scope": "account"}),
        )?)
    }

    async fn create_media_buy(
        &self,
        _: CreateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        Err(Error::internal("nothing was to be booked"))
    }
}

#[tokio::test]
async fn a_seller_that_cannot_hold_commits_nothing_and_says_so() {
    let capabilities = async |world: &World| {
        world.ok("get_adcp_capabilities", json!({})).await["media_buy"].take()
    };
    assert_eq!(capabilities(&World::new().await).await["supports_proposals"], true);

    let world = World::of(
        |books| Unreserved(books.lock().products.clone().into()),
        Proposals::new(9000),
        Store::memory(),
    )
    .await;
    let declared = capabilities(&world).await;
    assert_eq!(declared["supports_proposals"], false);
    assert!(!declared["lifecycle_tools"].as_array().unwrap().contains(&json!("accept_proposal")));

    let draft = draft(&world).await;
    assert_eq!(try_to_finalize(&world, &[&draft]).await, json!(["hold_unavailable"]));
    let refine =
        json!([{"scope": "proposal", "proposal_id": draft["proposal_id"], "action": "finalize"}]);
    let request = json!({"account": account(), "buying_mode": "refine", "refine": refine});
    let refined = world.ok("get_products", request).await;
    assert_eq!(refined["refinement_applied"][0]["status"], "unable");
    assert_eq!(refined["proposals"][0]["proposal_status"], "draft");
    assert_eq!(
        world.refusal("create_media_buy", order(&draft)).await,
        "PROPOSAL_NOT_COMMITTED proposal_id"
    );
}
