//! The criteria that `list_products` and `request_proposals` take differently.

use serde_json::json;

use crate::seller::{World, account};

#[tokio::test]
async fn an_outcome_target_changes_no_listing_and_is_refused_for_proposals() {
    let world = World::new().await;
    let target = json!({"goal": {"kind": "metric", "metric": "clicks"}, "volume": 250});
    let mut request = json!({"account": account(), "criteria": {"outcome_target": target}});
    let plain = world.ok("list_products", json!({"account": account()})).await;
    assert_eq!(world.ok("list_products", request.clone()).await["products"], plain["products"]);
    request["brief"] = json!("Sports");
    assert_eq!(
        world.refusal("request_proposals", request).await,
        "UNSUPPORTED_FEATURE criteria.outcome_target"
    );
}
