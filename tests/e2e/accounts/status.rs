//! What each status allows, and the controller's account scenarios.

use adcp_tests::shop::{account, call};
use serde_json::{Value, json};

use crate::{buy, entry, list, start, sync, with};

#[tokio::test]
async fn the_status_gates_each_kind_of_tool() {
    let (shop, agent) = start().await;
    let account = account("a.example");
    let requests = |id: &Value| {
        [
            ("get_products", json!({ "buying_mode": "wholesale" })),
            ("create_media_buy", buy(&account)),
            (
                "update_media_buy",
                json!({ "media_buy_id": id, "new_packages": buy(&account)["packages"] }),
            ),
            ("update_media_buy", json!({ "media_buy_id": id, "end_time": "2098-01-01T00:00:00Z" })),
            ("update_media_buy", json!({ "media_buy_id": id, "paused": true })),
            ("get_media_buy_delivery", json!({ "media_buy_ids": [id] })),
            ("list_accounts", json!({})),
        ]
    };
    shop.0.lock().spend = Some(0.0);
    for (status, code, allowed) in [
        ("active", "", [true; 7]),
        (
            "payment_required",
            "ACCOUNT_PAYMENT_REQUIRED",
            [true, false, false, true, true, true, true],
        ),
        ("suspended", "ACCOUNT_SUSPENDED", [false, false, false, false, true, true, true]),
        (
            "pending_approval",
            "ACCOUNT_SETUP_REQUIRED",
            [false, false, false, false, false, false, true],
        ),
        ("closed", "ACCOUNT_NOT_FOUND", [false, false, false, false, true, true, true]),
    ] {
        shop.0.lock().statuses.clear();
        let made = call(&agent, "live", "create_media_buy", buy(&account)).await;
        shop.0.lock().statuses.insert("a.example".into(), status);
        for ((tool, request), allowed) in requests(&made["media_buy_id"]).iter().zip(allowed) {
            let handled = shop.0.lock().calls.len();
            let answer =
                call(&agent, "live", tool, with(request.clone(), json!({ "account": account })))
                    .await;
            let expected = if allowed { Value::Null } else { code.into() };
            assert_eq!(answer["adcp_error"]["code"], expected, "{status} {tool}: {answer}");
            assert!(allowed || shop.0.lock().calls.len() == handled);
        }
        assert_eq!(list(&agent, "live", json!({})).await[0]["status"], status);
    }
}

#[tokio::test]
async fn a_seeded_account_is_listed_used_and_forced_along_its_lifecycle() {
    let (_, agent) = start().await;
    let named = json!({ "account_id": "seeded" });
    let control = async |scenario: &str, params: Value| {
        let account = with(named.clone(), json!({ "sandbox": true }));
        let request = json!({ "account": account, "scenario": scenario, "params": with(named.clone(), params) });
        call(&agent, "mock", "comply_test_controller", request).await
    };
    let fixture = with(entry("a.example"), json!({ "status": "pending_approval" }));
    for _ in 0..2 {
        assert_eq!(control("seed_account", json!({ "fixture": fixture })).await["success"], true);
    }
    assert_eq!(
        control("seed_account", json!({ "fixture": entry("a.example") })).await["error"],
        "INVALID_PARAMS"
    );
    assert_eq!(
        list(&agent, "mock", json!({ "status": "pending_approval" })).await[0]["account_id"],
        "seeded"
    );
    assert_eq!(list(&agent, "live", json!({ "sandbox": true })).await.len(), 0);

    for (status, moves, refusal) in [
        ("suspended", false, json!("ACCOUNT_SETUP_REQUIRED")),
        ("active", true, json!(null)),
        ("suspended", true, json!("ACCOUNT_SUSPENDED")),
        ("suspended", true, json!("ACCOUNT_SUSPENDED")),
        ("closed", true, json!("ACCOUNT_NOT_FOUND")),
        ("active", false, json!("ACCOUNT_NOT_FOUND")),
    ] {
        let forced = control("force_account_status", json!({ "status": status })).await;
        assert_eq!(
            (&forced["success"], forced["error"] == "INVALID_TRANSITION"),
            (&json!(moves), !moves),
            "{forced}"
        );
        assert_eq!(
            call(&agent, "mock", "create_media_buy", buy(&named)).await["adcp_error"]["code"],
            refusal
        );
    }
}

#[tokio::test]
async fn a_live_account_cannot_be_forced_or_seeded_over() {
    let (_, agent) = start().await;
    let id = sync(&agent, "mock", entry("always-live.example")).await["account_id"].clone();
    for (scenario, error) in
        [("force_account_status", "NOT_FOUND"), ("seed_account", "INVALID_PARAMS")]
    {
        let params = json!({ "account_id": id, "status": "suspended", "fixture": { "status": "suspended" } });
        let request =
            json!({ "account": { "sandbox": true }, "scenario": scenario, "params": params });
        assert_eq!(call(&agent, "mock", "comply_test_controller", request).await["error"], error);
    }
    assert_eq!(
        list(&agent, "mock", json!({ "account": { "account_id": id } })).await[0]["status"],
        "active"
    );
}
