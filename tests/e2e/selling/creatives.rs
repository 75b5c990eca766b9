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
    // One read of a buy lists the creatives twice: for its lines, and for its health.
    shop.mock
        .script(Script::on("GET", "/v1/creatives").status(200).body(stored.clone()).times(2))
        .await
        .unwrap();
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
    let (sound, refused) = (Script::on("GET", "/v1/creatives"), Script::on("GET", "/v1/creatives"));
    shop.mock.script(sound.status(200).body(stored)).await.unwrap();
    shop.mock.script(refused.status(403)).await.unwrap();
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

/// A video that names its format by kind alone.
fn film(id: &str, seconds: u32) -> Value {
    let mut film = spot(id);
    film.as_object_mut().unwrap().remove("format_option_ref");
    film["assets"]["video_main"]["duration_ms"] = (seconds * 1000).into();
    film
}

async fn stored(shop: &Shop) -> Vec<Value> {
    let client = adcp_tests::net::http();
    let request = client.get(format!("{}/v1/creatives", shop.mock.url()));
    let request = request.bearer_auth(shop.mock.key()).header("x-network-code", "net_acmeoutdoor");
    let body: Value = request.send().await.unwrap().json().await.unwrap();
    body["creatives"].as_array().unwrap().clone()
}

#[tokio::test]
async fn a_strict_sync_with_one_bad_creative_or_assignment_stores_nothing() {
    let shop = Shop::live().await;
    let sound =
        json!({ "creative_id": "bad", "name": "Bad", "format_kind": "audio_hosted", "assets": {} });
    let both = json!({ "creatives": [spot("good"), sound] });
    for mode in [json!({}), json!({ "validation_mode": "strict" })] {
        let refused = shop.call("sync_creatives", with(both.clone(), mode)).await;
        assert_eq!(refusal(&refused), ("FORMAT_NOT_SUPPORTED", "creatives[1]"));
    }
    let alone = shop.call("sync_creatives", json!({ "creatives": [sound] })).await;
    assert_eq!(refusal(&alone), ("FORMAT_NOT_SUPPORTED", "creatives[0]"));
    let nowhere = json!([{ "creative_id": "good", "package_id": "none" }]);
    let lost = json!({ "creatives": [spot("good")], "assignments": nowhere });
    let refused = shop.call("sync_creatives", lost).await;
    assert_eq!(refusal(&refused), ("PACKAGE_NOT_FOUND", "assignments[0].package_id"));
    assert_eq!(stored(&shop).await.len(), 0);

    let lenient = with(both, json!({ "validation_mode": "lenient" }));
    let synced = shop.call("sync_creatives", lenient).await;
    assert_eq!(each(&synced["creatives"], "action"), ["created", "failed"]);
    assert_eq!(stored(&shop).await.len(), 1);
}

#[tokio::test]
async fn a_creative_must_fit_its_package_inline_when_assigned_and_in_each_new_version() {
    let shop = Shop::live().await;
    let only_30s = json!({ "format_option_refs": [spot("")["format_option_ref"]] });
    let inline = |creative| json!({ "packages": [package(with(only_30s.clone(), json!({ "creatives": [creative] })))] });
    let at = "packages[0].creatives[0].assets.video_main";
    assert_eq!(refusal(&shop.create(inline(film("long", 60))).await), ("VALIDATION_ERROR", at));
    let empty = with(spot("empty"), json!({ "assets": {} }));
    assert_eq!(refusal(&shop.create(inline(empty)).await), ("VALIDATION_ERROR", at));
    assert_eq!((shop.orders().await, stored(&shop).await.len()), (0, 0));

    let (buy, line) = shop.book(inline(film("right", 30))).await;
    shop.call("sync_creatives", json!({ "creatives": [film("short", 15)] })).await;
    assert_eq!(each(&json!(stored(&shop).await), "format_id"), ["video_30s", "video_15s"]);

    let assign = json!({ "assignments": [{ "creative_id": "short", "package_id": line }] });
    let refused = shop.call("sync_creatives", assign).await;
    assert_eq!(refusal(&refused), ("VALIDATION_ERROR", "assignments[0].creative_id"));
    let swap =
        json!([{ "package_id": line, "creative_assignments": [{ "creative_id": "short" }] }]);
    assert_eq!(
        refusal(&shop.update(&buy, json!({ "packages": swap })).await),
        ("VALIDATION_ERROR", "packages[0].creative_assignments[0].creative_id")
    );
    let recut = shop.call("sync_creatives", json!({ "creatives": [film("right", 15)] })).await;
    assert_eq!(refusal(&recut), ("VALIDATION_ERROR", "creatives[0].assets.video_main"));
    assert_eq!((attached(&shop).await, stored(&shop).await.len()), (1, 2));
}

#[tokio::test]
async fn an_assignment_that_would_not_be_carried_out_is_refused() {
    let shop = Shop::live().await;
    let (buy, line) = shop.book_active().await;
    shop.call("sync_creatives", json!({ "creatives": [spot("new")] })).await;
    let operation = |more| {
        with(json!({ "operation": "assign", "creative_id": "new", "package_id": line }), more)
    };
    let replace = json!({ "operation": "replace", "replaces_creative_id": "sopt" });
    for (more, code, field) in [
        (replace, "VALIDATION_ERROR", "replaces_creative_id"),
        (json!({ "weight": 80 }), "UNSUPPORTED_FEATURE", "weight"),
        (json!({ "weight": 0 }), "UNSUPPORTED_FEATURE", "weight"),
        (json!({ "placement_ids": ["top"] }), "UNSUPPORTED_FEATURE", "placement_ids"),
    ] {
        let request = json!({ "assignment_operations": [operation(more)] });
        let refused = shop.call("sync_creatives", request).await;
        assert_eq!(refusal(&refused), (code, &*format!("assignment_operations[0].{field}")));
    }
    assert_eq!(attached(&shop).await, 1);

    let equal = ["spot", "new"].map(|id| operation(json!({ "creative_id": id, "weight": 50 })));
    let synced = shop.call("sync_creatives", json!({ "assignment_operations": equal })).await;
    assert_eq!(each(&synced["creatives"], "assigned_to"), [&json!([line]); 2], "{synced}");
    assert_eq!(
        shop.read(&buy).await["packages"][0]["creative_assignments"],
        json!([{ "creative_id": "spot" }, { "creative_id": "new" }])
    );
}

#[tokio::test]
async fn an_assignment_that_the_upstream_fails_is_not_shown_as_made() {
    let shop = Shop::live().await;
    let (buy, line) = shop.book_active().await;
    shop.mock.script(Script::matching("POST", "/creative-attach$").status(400)).await.unwrap();
    let assignments = json!([{ "creative_id": "new", "package_id": line }]);
    let request = json!({ "creatives": [spot("new")], "assignments": assignments });
    let row = shop.call("sync_creatives", request).await["creatives"][0].take();
    assert_eq!((&row["action"], row.get("assigned_to")), (&json!("created"), None), "{row}");
    assert!(row["assignment_errors"][line.as_str().unwrap()].is_string(), "{row}");
    let now = shop.read(&buy).await;
    assert_eq!(each(&now["packages"][0]["creative_assignments"], "creative_id"), ["spot"]);
}

#[tokio::test]
async fn what_nobody_applies_is_refused_and_the_rest_of_a_listing_is_carried_out() {
    let shop = Shop::live().await;
    let approved = with(spot("a"), json!({ "status": "approved" }));
    for (tool, request, field) in [
        (
            "sync_creatives",
            json!({ "creatives": [spot("a")], "delete_missing": true }),
            "delete_missing",
        ),
        ("sync_creatives", json!({ "creatives": [approved] }), "creatives[0].status"),
        ("list_creatives", json!({ "filters": { "has_served": true } }), "filters.has_served"),
        ("list_creatives", json!({ "include_pricing": true }), "include_pricing"),
        ("list_creative_formats", json!({ "property_id": "home" }), "property_id"),
    ] {
        assert_eq!(refusal(&shop.call(tool, request).await), ("UNSUPPORTED_FEATURE", field));
    }
    assert_eq!(stored(&shop).await.len(), 0);

    let line = package(json!({ "creatives": [spot("spot")] }));
    shop.book(json!({ "packages": [line] })).await;
    shop.book(json!({ "packages": [line] })).await;
    let asked = json!({ "assignment_limit": 1, "include_snapshot": true, "fields": ["assignments", "snapshot"] });
    let row = shop.call("list_creatives", asked).await["creatives"][0].take();
    let assignments = &row["assignments"];
    assert_eq!(each(&assignments["assigned_packages"], "package_id").len(), 1, "{row}");
    assert_eq!(assignments["assignment_count"], 2);
    assert_eq!(assignments["assignments_truncated"], true);
    assert_eq!(row["snapshot_unavailable_reason"], "SNAPSHOT_UNSUPPORTED");
    assert_eq!(row.get("assets"), None);

    let accessible = shop.call("list_creative_formats", json!({ "wcag_level": "AA" })).await;
    assert_eq!(accessible["formats"], json!([]));
}

#[tokio::test]
async fn only_a_test_account_has_a_stub_completed_and_a_lenient_default() {
    let stub =
        json!({ "creatives": [with(spot("stub"), json!({ "assets": {} })), film("odd", 7)] });
    let synced = Shop::mock().await.call("sync_creatives", stub.clone()).await;
    assert_eq!(each(&synced["creatives"], "action"), ["created", "failed"]);
    let refused = Shop::live().await.call("sync_creatives", stub).await;
    assert_eq!(refusal(&refused), ("FORMAT_NOT_SUPPORTED", "creatives[0]"));
}

#[tokio::test]
async fn a_forced_status_and_a_purge_stand_until_the_creative_is_synced_again() {
    let shop = Shop::mock().await;
    let sync = || shop.call("sync_creatives", json!({ "creatives": [spot("spot")] }));
    let listed = async |request| shop.call("list_creatives", request).await["creatives"].take();
    sync().await;
    let forced = json!({ "creative_id": "spot", "status": "suspended" });
    assert_eq!(shop.control("force_creative_status", forced).await["previous_state"], "approved");
    let suspended = listed(json!({ "filters": { "statuses": ["suspended"] } })).await;
    assert_eq!(each(&suspended, "creative_id"), ["spot"]);

    shop.control("force_creative_purge", json!({ "creative_id": "spot" })).await;
    assert_eq!(listed(json!({})).await, json!([]));
    assert_eq!(listed(json!({ "include_purged": true })).await[0]["purge"]["kind"], "soft");
    sync().await;
    assert_eq!(each(&listed(json!({})).await, "status"), ["approved"]);
}
