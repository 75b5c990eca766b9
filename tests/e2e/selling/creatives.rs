//! The creative library, and assignments.

use adcp::testing::Script;

use super::*;

async fn attached(shop: &Shop) -> u64 {
    shop.mock.traffic().await.unwrap().calls("POST /v1/orders/{id}/lineitems/{li}/creative-attach")
}

#[tokio::test]
async fn a_creative_assigned_before_it_is_synced_is_placed_when_it_comes() {
    let shop = Shop::live().await;
    let (buy, _) = shop.book(json!({ "packages": [package(json!({ "creative_assignments": [{ "creative_id": "late" }] }))] })).await;
    let rehearsal =
        shop.call("sync_creatives", json!({ "creatives": [spot("late")], "dry_run": true })).await;
    assert_eq!(rehearsal["dry_run"], true);
    assert_eq!(
        (attached(&shop).await, &shop.read(&buy).await["status"]),
        (0, &json!("pending_creatives"))
    );
    for action in ["created", "unchanged"] {
        assert_eq!(
            shop.call("sync_creatives", json!({ "creatives": [spot("late")] })).await["creatives"]
                [0]["action"],
            action
        );
    }
    let now = shop.read(&buy).await;
    assert_eq!(
        (attached(&shop).await, &now["status"], &now["revision"]),
        (1, &json!("active"), &json!(1))
    );
    assert_eq!(
        now["packages"][0]["creative_approvals"],
        json!([{ "creative_id": "late", "approval_status": "approved" }])
    );
}

#[tokio::test]
async fn assignment_operations_are_all_or_nothing_and_show_in_the_library() {
    let shop = Shop::mock().await;
    let (buy, line) = shop.book_active().await;
    shop.call(
        "sync_creatives",
        json!({ "creatives": [with(spot("new"), json!({ "tags": ["fall"] })), spot("spare")] }),
    )
    .await;
    let replace = json!({ "operation": "replace", "creative_id": "new", "replaces_creative_id": "spot", "package_id": line });
    let unknown = json!({ "operation": "assign", "creative_id": "none", "package_id": line });
    let listed = async |filters| {
        let answer = shop
            .call(
                "list_creatives",
                json!({ "filters": filters, "sort": { "field": "name", "direction": "asc" } }),
            )
            .await;
        json!(each(&answer["creatives"], "creative_id"))
    };
    let refused =
        shop.call("sync_creatives", json!({ "assignment_operations": [replace, unknown] })).await;
    assert_eq!(refusal(&refused), ("CREATIVE_NOT_FOUND", "assignment_operations[1].creative_id"));
    assert_eq!(listed(json!({ "media_buy_ids": [buy] })).await, json!(["spot"]));
    let done = shop.call("sync_creatives", json!({ "assignment_operations": [replace] })).await;
    assert_eq!(done["creatives"][0]["assigned_to"], json!([line]), "{done}");
    assert_eq!(listed(json!({ "media_buy_ids": [buy] })).await, json!(["new"]));
    assert_eq!(listed(json!({ "unassigned": true })).await, json!(["spare", "spot"]));
    assert_eq!(listed(json!({ "tags": ["fall"], "name_contains": "THE N" })).await, json!(["new"]));
    shop.update(&buy, json!({ "canceled": true })).await;
    assert_eq!(listed(json!({ "unassigned": true })).await, json!(["new", "spare", "spot"]));
}

#[tokio::test]
async fn a_creative_that_the_live_upstream_takes_offline_impairs_its_buy() {
    let shop = Shop::live().await;
    let (buy, line) = shop.book_active().await;
    let request = adcp::wire::http::client()
        .no_proxy()
        .build()
        .unwrap()
        .get(format!("{}/v1/creatives", shop.mock.url()));
    let stored = request
        .bearer_auth(shop.mock.key())
        .header("x-network-code", "net_acmeoutdoor")
        .send()
        .await
        .unwrap();
    let mut stored: Value = stored.json().await.unwrap();
    stored["creatives"][0]["status"] = "paused".into();
    shop.mock.script(Script::on("GET", "/v1/creatives").status(200).body(stored)).await.unwrap();
    let impaired = shop.read(&buy).await;
    let impairment = &impaired["impairments"][0];
    assert_eq!(
        (&impaired["health"], &impairment["package_ids"]),
        (&json!("impaired"), &json!([line])),
        "{impaired}"
    );
    assert_eq!(impairment["transition"], json!({ "from": "approved", "to": "suspended" }));
    assert_eq!(shop.read(&buy).await["health"], "ok");

    // Health that cannot be told is not claimed.
    shop.mock.script(Script::on("GET", "/v1/creatives").status(403)).await.unwrap();
    assert_eq!(shop.read(&buy).await.get("health"), None);
}

#[tokio::test]
async fn provenance_that_every_product_requires_fails_only_the_creative_that_lacks_it() {
    let shop = Shop::mock().await;
    let policy = json!({ "co_branding": "none", "landing_page": "any", "templates_available": false, "provenance_required": true });
    shop.control(
        "seed_product",
        json!({ "product_id": "careful", "fixture": { "creative_policy": policy } }),
    )
    .await;
    let creatives = json!([
        spot("bare"),
        with(spot("told"), json!({ "provenance": { "digital_source_type": "digital_capture" } }))
    ]);
    let strict = shop
        .call("sync_creatives", json!({ "creatives": creatives, "validation_mode": "strict" }))
        .await;
    assert_eq!(refusal(&strict), ("PROVENANCE_REQUIRED", "creatives[0].provenance"));
    let synced = shop.call("sync_creatives", json!({ "creatives": creatives })).await;
    assert_eq!(each(&synced["creatives"], "action"), ["failed", "created"]);
    assert_eq!(shop.mock.count("creatives").await.unwrap(), 1);
}

#[tokio::test]
async fn syncs_that_assign_to_one_package_at_once_lose_no_assignment() {
    let shop = Shop::live().await;
    let (buy, line) = shop.book(json!({})).await;
    let sync = |id| json!({ "creatives": [spot(id)], "assignments": [{ "creative_id": id, "package_id": line }] });
    for synced in futures_util::future::join_all(
        ["a", "b", "c"].map(|id| shop.call("sync_creatives", sync(id))),
    )
    .await
    {
        assert_eq!(synced["creatives"][0]["assigned_to"], json!([line]), "{synced}");
    }
    assert_eq!(
        each(&shop.read(&buy).await["packages"][0]["creative_assignments"], "creative_id").len(),
        3
    );
}
