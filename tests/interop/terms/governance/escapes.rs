//! What a buying agent might try, to spend beyond its plan.

use adcp::governance::new_id;
use adcp_tests::shop::{account, call};
use serde_json::{Value, json};

use super::world::*;

const CREATE: &str = "create_media_buy";
const UPDATE: &str = "update_media_buy";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`ways_around_a_plan` runs it"]
async fn none_frees_money_or_leaves_the_plan() {
    let World { seller, governor, .. } = &World::start(3600).await;
    let url = &seller.url();
    governor.plan("p", 2000, json!({ "countries": ["US"] })).await;

    for (name, value) in [("currency", "USD"), ("operator", "another.example")] {
        let mut request = order(100);
        request["account"][name] = value.into();
        assert_eq!(ending(&call(seller, "live", CREATE, request).await), "PERMISSION_DENIED");
    }
    let mut abroad = order(100);
    abroad["packages"][0]["targeting_overlay"] = json!({ "geo_regions": ["FR-44"] });
    let foreign = json!({ "account": account("another.example"), "media_buy_id": "m" });
    for (tool, request) in [(CREATE, abroad), (UPDATE, foreign)] {
        assert_eq!(governor.check("p", url, tool, &request, 100).await["verdict"], "denied");
    }

    let mut two = order(1000);
    two["packages"] = Value::Array(vec![two["packages"][0].clone(); 2]);
    let approved = governor.approved("p", url, CREATE, &two, 2000).await;
    let booked = call(seller, "live", CREATE, approved.clone()).await;
    assert_eq!(ending(&booked), "completed", "{booked}");
    let report = governor.withdraw(BUYING, "p", &approved["governance_context"]).await;
    assert_eq!(report["plan_summary"]["total_committed"], 2000, "{report}");

    let id = |index: usize| &booked["packages"][index]["package_id"];
    let moved = json!({
        "idempotency_key": new_id(), "account": account(BRAND), "media_buy_id": booked["media_buy_id"],
        "packages": [{ "package_id": id(0), "canceled": true }, { "package_id": id(1), "budget": 2000 }],
    });
    let moved = governor.approved("p", url, UPDATE, &moved, 0).await;
    assert_eq!(ending(&call(seller, "live", UPDATE, moved).await), "PERMISSION_DENIED");
}
