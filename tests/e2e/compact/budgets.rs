//! A proposal's budget follows its currency and its products' minimums.

use adcp::prelude::*;
use serde_json::{Value, json};

use crate::proposals::draft;
use crate::seller::{World, account, each};

fn price_all(world: &World, field: &str, value: Value) {
    for product in &mut world.books.lock().products {
        product["pricing_options"][0][field] = value.clone();
    }
}

#[tokio::test]
async fn yen_are_divided_whole_and_have_a_minimum_of_their_own() {
    let yen = |amount| Money::new(amount, "JPY").unwrap();
    let settings = Proposals::new(9000).minimum(2000).budget(yen(900_000.0)).minimum(yen(50_000.0));
    let world = World::with(settings).await;
    price_all(&world, "currency", json!("JPY"));

    let brief = json!({"account": account(), "buying_mode": "brief", "brief": "Sports"});
    let draft = world.ok("get_products", brief).await["proposals"][0].take();
    assert_eq!(
        draft["total_budget_guidance"],
        json!({"min": 50_000, "recommended": 900_000, "currency": "JPY"})
    );
    let refine =
        json!([{"scope": "proposal", "proposal_id": draft["proposal_id"], "action": "finalize"}]);
    world
        .ok(
            "get_products",
            json!({"account": account(), "buying_mode": "refine", "refine": refine}),
        )
        .await;

    let order = |amount: f64| {
        json!({
            "account": account(), "brand": {"domain": "brand.example"}, "proposal_id": draft["proposal_id"],
            "start_time": "asap", "end_time": "2099-01-01T00:00:00Z", "total_budget": {"amount": amount, "currency": "JPY"},
        })
    };
    let refusal = |amount| world.refusal("create_media_buy", order(amount));
    assert_eq!(refusal(49_999.0).await, "BUDGET_TOO_LOW total_budget.amount");
    assert_eq!(refusal(100_000.5).await, "VALIDATION_ERROR total_budget.amount");
    world.ok("create_media_buy", order(100_001.0)).await;
    assert_eq!(each(&world.orders()[0]["packages"], "budget"), json!([50_001, 50_000]));
}

#[tokio::test]
async fn nothing_is_drafted_in_a_currency_that_has_no_budget() {
    let request = json!({"account": account(), "brief": "Sports"});
    let world = World::new().await;
    price_all(&world, "currency", json!("EUR"));
    assert_eq!(world.ok("request_proposals", request.clone()).await["outcome"], "rejected");

    let world = World::with(Proposals::from_handler()).await;
    assert_eq!(world.ok("request_proposals", request).await["outcome"], "rejected");
}

#[tokio::test]
async fn a_draft_gives_each_product_its_minimum() {
    let world = World::new().await;
    let budgets = async || each(&draft(&world).await["commercial_terms"]["purchases"], "budget");
    price_all(&world, "min_spend_per_package", json!(4000));
    assert_eq!(budgets().await, json!([4500, 4500]));

    let shares = json!([{"product_id": "video", "allocation_percentage": 80}, {"product_id": "audio", "allocation_percentage": 20}]);
    world.books.lock().proposals =
        Some(json!([{"proposal_id": "own", "name": "Mostly video", "allocations": shares}]));
    assert_eq!(budgets().await, json!([16_000, 4000]));
}
