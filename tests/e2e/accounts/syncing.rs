//! Provisioning, settings, listing, and the tools that name several accounts.

use std::collections::BTreeSet;

use adcp::mode::Mode;
use adcp_tests::shop::{Shop, account, call};
use serde_json::{Value, json};

use crate::{buy, entry, list, start, sync, with};

#[tokio::test]
async fn an_account_is_created_once_and_belongs_to_its_caller() {
    let (_, agent) = start().await;
    let bank = json!({ "account_holder": "A", "iban": "DE89370400440532013000" });
    let asked =
        with(entry("a.example"), json!({ "billing_entity": { "legal_name": "A", "bank": bank } }));
    let created = sync(&agent, "live", asked.clone()).await;
    assert_eq!((&created["action"], &created["revision"]), (&json!("created"), &json!(1)));
    assert_eq!(created["billing_entity"], json!({ "legal_name": "A" }));
    assert_eq!(sync(&agent, "live", asked).await["action"], "unchanged");

    let by_id = json!({ "account": { "account_id": created["account_id"] } });
    let change = with(by_id.clone(), json!({ "payment_terms": "net_15", "revision": 1 }));
    assert_eq!(sync(&agent, "live", change.clone()).await["revision"], 2);
    assert_eq!(sync(&agent, "live", change.clone()).await["errors"][0]["code"], "CONFLICT");
    let listed = list(&agent, "live", by_id.clone()).await;
    assert_eq!(
        (&listed[0]["payment_terms"], &listed[0]["brand"]["domain"]),
        (&json!("net_15"), &json!("a.example"))
    );
    assert!(!listed[0].to_string().contains("DE89"));

    assert_eq!(sync(&agent, "other", change).await["errors"][0]["code"], "ACCOUNT_NOT_FOUND");
    assert_eq!(
        call(&agent, "other", "list_accounts", by_id).await["adcp_error"]["code"],
        "ACCOUNT_NOT_FOUND"
    );
    assert_eq!(list(&agent, "other", json!({})).await, [] as [Value; 0]);
}

#[tokio::test]
async fn each_refusal_fails_its_own_entry_and_stores_nothing() {
    let billing = json!({ "account": { "supported_billing": ["operator", "agent"] } });
    let agent = Shop::default().server().capabilities(billing).spawn().await.unwrap();
    let cases = [
        (json!({ "billing": "advertiser" }), "BILLING_NOT_SUPPORTED", "accounts[0].billing"),
        (json!({ "billing": "agent" }), "BILLING_NOT_PERMITTED_FOR_AGENT", "accounts[1].billing"),
        (
            json!({ "payment_terms": "net_90" }),
            "PAYMENT_TERMS_NOT_SUPPORTED",
            "accounts[2].payment_terms",
        ),
        (json!({ "timezone": "Asia/Tokyo" }), "INVALID_REQUEST", "accounts[3].timezone"),
        (
            json!({ "brand": { "domain": "always-live.example" }, "sandbox": true }),
            "ACCOUNT_NOT_FOUND",
            "accounts[4]",
        ),
    ];
    let entries = cases
        .iter()
        .map(|(more, ..)| with(entry("a.example"), more.clone()))
        .chain([entry("b.example")]);
    let answer = call(
        &agent,
        "passthrough",
        "sync_accounts",
        json!({ "accounts": Vec::from_iter(entries) }),
    )
    .await;
    for (index, (_, code, field)) in cases.iter().enumerate() {
        let (row, error) = (&answer["accounts"][index], &answer["accounts"][index]["errors"][0]);
        assert_eq!(
            [&row["action"], &row["status"], &error["code"], &error["field"]],
            ["failed", "rejected", code, field]
        );
    }
    let details = json!({ "rejected_billing": "agent", "suggested_billing": "operator" });
    assert_eq!(answer["accounts"][1]["errors"][0]["details"], details);
    assert_eq!(list(&agent, "passthrough", json!({})).await.len(), 1);
    assert_eq!(
        sync(&agent, "live", with(entry("a.example"), json!({ "billing": "agent" }))).await["billing"],
        "agent"
    );
}

#[tokio::test]
async fn the_platform_opens_a_new_account_but_not_in_a_dry_run() {
    let (shop, agent) = start().await;
    let rehearsal = json!({ "accounts": [entry("a.new"), entry("b.example")], "dry_run": true });
    let preview = call(&agent, "live", "sync_accounts", rehearsal).await;
    assert_eq!(
        [&preview["accounts"][0]["action"], &preview["accounts"][1]["action"]],
        ["created"; 2]
    );
    assert_eq!(
        (shop.calls("provision").len(), list(&agent, "live", json!({})).await.len()),
        (0, 0)
    );

    let opened = sync(&agent, "live", entry("a.new")).await;
    assert_eq!([&opened["action"], &opened["status"]], ["created", "pending_approval"]);
    assert_eq!(shop.calls("provision"), [entry("a.new")]);
}

#[tokio::test]
async fn only_an_account_with_an_overlay_gets_any_payment_terms() {
    let (_, agent) = start().await;
    let asked = with(entry("a.example"), json!({ "payment_terms": "net_90", "sandbox": true }));
    let refused = sync(&agent, "live", asked.clone()).await;
    assert_eq!(refused["errors"][0]["code"], "PAYMENT_TERMS_NOT_SUPPORTED");
    let allowed = call(&agent, "mock", "sync_accounts", json!({ "accounts": [asked] })).await;
    assert_eq!(allowed["accounts"][0]["payment_terms"], "net_90");
    assert_eq!(allowed["ext"]["adcp_overlay"], true);
}

#[tokio::test]
async fn a_buyer_who_waits_for_approval_is_told_that_no_push_comes() {
    let (_, agent) = start().await;
    let push = json!({ "url": "https://buyer.example/hook", "operation_id": "op" });
    let accounts = [entry("a.new"), entry("b.example")];
    let request = json!({ "accounts": accounts, "push_notification_config": push });
    let rows = &call(&agent, "live", "sync_accounts", request).await["accounts"];
    assert!(rows[0]["warnings"][0].as_str().unwrap().contains("account.status_changed"), "{rows}");
    assert_eq!(rows[1].get("warnings"), None);
}

#[tokio::test]
async fn pages_give_each_matching_account_once() {
    let (shop, agent) = start().await;
    let brands = Vec::from_iter((0..23).map(|index| format!("b{index}.example")));
    call(
        &agent,
        "live",
        "sync_accounts",
        json!({ "accounts": Vec::from_iter(brands.iter().map(|brand| entry(brand))) }),
    )
    .await;
    shop.0.lock().statuses.extend(brands[20..].iter().map(|brand| (brand.clone(), "suspended")));
    for size in [1, 5, 7, 20, 100] {
        let (mut seen, mut pages) = (Vec::new(), 0);
        let mut request = json!({ "status": "active", "pagination": { "max_results": size } });
        loop {
            let page = call(&agent, "live", "list_accounts", request.clone()).await;
            let accounts = page["accounts"].as_array().unwrap().iter();
            seen.extend(
                accounts.map(|account| account["brand"]["domain"].as_str().unwrap().to_owned()),
            );
            pages += 1;
            assert_eq!(page["pagination"]["has_more"], page["pagination"].get("cursor").is_some());
            let Some(cursor) = page["pagination"].get("cursor") else { break };
            request["pagination"]["cursor"] = cursor.clone();
        }
        assert_eq!((seen.len(), pages), (20, 20_usize.div_ceil(size)));
        assert_eq!(BTreeSet::from_iter(&seen), BTreeSet::from_iter(&brands[..20]));
    }
    let made_up =
        call(&agent, "live", "list_accounts", json!({ "pagination": { "cursor": "é" } })).await;
    assert_eq!(made_up["adcp_error"]["field"], "pagination.cursor");
}

#[tokio::test]
async fn a_fixed_currency_holds_for_the_accounts_buys() {
    let (shop, agent) = start().await;
    let fixed = |currency| buy(&with(account("a.example"), json!({ "currency": currency })));
    assert_eq!(
        call(&agent, "live", "create_media_buy", fixed("EUR")).await["adcp_error"]["code"],
        "VALIDATION_ERROR"
    );
    assert_eq!(call(&agent, "live", "create_media_buy", fixed("USD")).await["status"], "completed");
    assert_eq!(shop.calls("create_media_buy").len(), 1);
}

#[tokio::test]
async fn governance_agents_are_bound_account_by_account_and_their_credentials_never_shown() {
    let (_, agent) = start().await;
    let bound = |account: Value, url: &str| {
        let authentication = json!({ "schemes": ["Bearer"], "credentials": "secret-".repeat(5) });
        json!({ "account": account, "governance_agents": [{ "url": url, "authentication": authentication }] })
    };
    let accounts = [
        bound(json!({ "account_id": "unknown" }), "https://governance.example"),
        bound(account("a.example"), "https://governance.example"),
        bound(account("b.example"), "https://user:password@governance.example"),
    ];
    let answer = call(&agent, "live", "sync_governance", json!({ "accounts": accounts })).await;
    let statuses = [0, 1, 2].map(|index| &answer["accounts"][index]["status"]);
    assert_eq!(statuses, ["failed", "synced", "failed"]);
    let listed = list(&agent, "live", json!({ "account": account("a.example") })).await;
    assert_eq!(listed[0]["governance_agents"], json!([{ "url": "https://governance.example" }]));
    assert!(!format!("{answer}{listed:?}").contains("secret-"));
}

#[tokio::test]
async fn usage_reaches_the_handler_one_account_at_a_time() {
    let (shop, agent) = start().await;
    let (live, test) =
        (account("a.example"), with(account("a.example"), json!({ "sandbox": true })));
    let records = [
        (&test, "USD"),
        (&live, "USD"),
        (&json!({ "account_id": "unknown" }), "USD"),
        (&live, "EUR"),
        (&test, "USD"),
    ];
    let usage = records.map(
        |(account, currency)| json!({ "account": account, "vendor_cost": 1, "currency": currency }),
    );
    let period = json!({ "start": "2099-01-01T00:00:00Z", "end": "2099-02-01T00:00:00Z" });
    let answer =
        call(&agent, "live", "report_usage", json!({ "reporting_period": period, "usage": usage }))
            .await;
    assert_eq!((&answer["accepted"], answer.get("sandbox")), (&json!(3), None), "{answer}");
    let errors = Vec::from_iter(
        answer["errors"].as_array().unwrap().iter().map(|error| (&error["code"], &error["field"])),
    );
    assert_eq!(
        json!(errors),
        json!([["INVALID_REQUEST", "usage[3].currency"], ["ACCOUNT_NOT_FOUND", "usage[2]"]])
    );
    let seen = Vec::from_iter(
        shop.0.lock().calls.iter().map(|(_, mode, request)| (*mode, request["usage"].clone())),
    );
    assert_eq!(
        seen,
        [(Mode::Sandbox, json!([usage[0], usage[4]])), (Mode::Live, json!([usage[1], usage[3]]))]
    );
}

#[tokio::test]
async fn a_governance_agent_that_mock_mode_does_not_contact_holds_no_buy_up() {
    let shop = Shop::default();
    shop.0.lock().products.push(adcp_tests::buyer::product("p"));
    let agent = shop.server().spawn().await.unwrap();
    let authentication = json!({ "schemes": ["Bearer"], "credentials": "secret-".repeat(5) });
    let agents = json!([{ "url": "https://governance.example", "authentication": authentication }]);
    let bound =
        json!({ "accounts": [{ "account": account("a.example"), "governance_agents": agents }] });
    for (caller, refusal) in [("mock", Value::Null), ("live", json!("PERMISSION_DENIED"))] {
        call(&agent, caller, "sync_governance", bound.clone()).await;
        let answer = call(&agent, caller, "create_media_buy", buy(&account("a.example"))).await;
        assert_eq!(
            (&answer["adcp_error"]["code"], answer.get("planned_delivery")),
            (&refusal, None)
        );
    }
}

#[tokio::test]
async fn usage_is_flagged_as_a_test_by_its_own_accounts_mode() {
    let (_, agent) = start().await;
    let period = json!({ "start": "2099-01-01T00:00:00Z", "end": "2099-02-01T00:00:00Z" });
    for (brand, flag) in [("a.example", json!(true)), ("always-live.example", Value::Null)] {
        let usage = [json!({ "account": account(brand), "vendor_cost": 1, "currency": "USD" })];
        let answer = call(
            &agent,
            "mock",
            "report_usage",
            json!({ "reporting_period": period, "usage": usage }),
        )
        .await;
        assert_eq!((&answer["accepted"], &answer["sandbox"]), (&json!(1), &flag));
    }
}
