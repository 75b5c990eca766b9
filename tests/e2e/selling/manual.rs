//! The queue of manual work.

use std::process::Command;

use adcp_tests::programs::binary;

use super::*;

fn work(shop: &Shop, arguments: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(binary("adcp"));
    command.args(["work", "--store", "sqlite:guaranteed_seller.db"]).args(arguments);
    let output = command.current_dir(shop.agent.folder()).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

fn ticket(shop: &Shop) -> Value {
    serde_json::from_str(&work(shop, &["list"]).1).expect("one ticket")
}

#[tokio::test]
async fn a_live_change_waits_for_an_operator_and_the_upstream_stays_the_truth() {
    let mut shop = Shop::live().await;
    let (buy, _) = shop.book_active().await;
    let submitted = shop.update(&buy, json!({ "end_time": "2099-01-01T00:00:00Z" })).await;
    assert_eq!(shop.read(&buy).await["end_time"], "2099-06-30T00:00:00Z");
    shop.agent.restart();
    let waiting = ticket(&shop);
    assert_eq!(
        (&waiting["media_buy_id"], &waiting["change"]),
        (&buy, &json!({ "end_time": "2099-01-01T00:00:00Z" }))
    );
    let id = waiting["ticket"].as_str().unwrap();
    assert_eq!(work(&shop, &["confirm", id]).0, Some(0));
    assert_eq!(shop.ending(&submitted).await["status"], "completed");
    assert_eq!(shop.read(&buy).await["end_time"], "2099-01-01T00:00:00Z");
    assert_eq!(work(&shop, &["decline", id, "Too late"]).0, Some(2));
    assert_eq!(work(&shop, &["list"]).1, "");

    // An operator who confirms without doing the work cannot make a spending buy look canceled.
    let submitted = shop.update(&buy, json!({ "canceled": true })).await;
    assert_eq!(shop.read(&buy).await["status"], "active");
    work(&shop, &["confirm", ticket(&shop)["ticket"].as_str().unwrap()]);
    let task = shop.ending(&submitted).await;
    assert_eq!(
        (&task["status"], &task["error"]["field"]),
        (&json!("failed"), &json!("canceled")),
        "{task}"
    );
    let now = shop.read(&buy).await;
    assert_eq!((&now["status"], now.get("cancellation")), (&json!("active"), None));
}

#[tokio::test]
async fn a_ticket_has_bank_details_until_it_is_decided() {
    let shop = Shop::live().await;
    let (buy, _) = shop.book_active().await;
    let bank = json!({ "account_holder": "Shoes Ltd", "iban": "NL00BANK0123456789" });
    let recipient = json!({ "legal_name": "Shoes Ltd", "bank": bank });
    shop.update(&buy, json!({ "invoice_recipient": recipient })).await;
    let waiting = ticket(&shop);
    assert_eq!(waiting["change"], json!({ "invoice_recipient": recipient }));

    let id = waiting["ticket"].as_str().unwrap();
    work(&shop, &["confirm", id]);
    let store = format!("sqlite:{}/guaranteed_seller.db", shop.agent.folder().display());
    let store = adcp::store::Store::open(&store).await.unwrap();
    let kept = store.get(&adcp::store::Key::new("manual_work", "", id)).await.unwrap().unwrap();
    assert!(!String::from_utf8_lossy(&kept.value).contains("NL00BANK"));
}

#[tokio::test]
async fn budgets_are_not_worked_out_from_ones_that_a_waiting_change_will_replace() {
    let shop = Shop::live().await;
    let (buy, line) = shop.book_active().await;
    let budget = |amount: u32| json!({ "packages": [{ "package_id": line, "budget": amount }] });
    let first = shop.update(&buy, budget(30_000)).await;
    assert_eq!(refusal(&shop.update(&buy, budget(40_000)).await).0, "CONFLICT");
    work(&shop, &["decline", ticket(&shop)["ticket"].as_str().unwrap(), "no"]);
    shop.ending(&first).await;
    assert_eq!(shop.update(&buy, budget(40_000)).await["status"], "submitted");
}

#[tokio::test]
async fn a_cancellation_voids_the_changes_that_wait_and_their_tickets() {
    let shop = Shop::open("non_guaranteed", "live", "demo-acme-outdoor-live-v1").await;
    let remnant = package(json!({ "product_id": "acme_dooh_remnant_q2" }));
    let (buy, _) = shop.book(json!({ "packages": [remnant] })).await;
    let waiting = shop.update(&buy, json!({ "end_time": "2099-01-01T00:00:00Z" })).await;
    assert_eq!(
        shop.update(&buy, json!({ "canceled": true })).await["media_buy_status"],
        "canceled"
    );
    assert_eq!(refusal(&shop.ending(&waiting).await["result"]).0, "INVALID_STATE");
    let store = format!("sqlite:{}/non_guaranteed_seller.db", shop.agent.folder().display());
    let staff = adcp::selling::Operator::new(adcp::store::Store::open(&store).await.unwrap());
    assert!(staff.waiting().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_assignment_that_staff_decline_fails_a_task_of_its_own_and_is_never_shown() {
    let shop = Shop::live().await;
    let (buy, line) = shop.book_active().await;
    let swap = json!({ "operation": "replace", "creative_id": "new", "replaces_creative_id": "spot", "package_id": line });
    let synced = shop
        .call(
            "sync_creatives",
            json!({ "creatives": [spot("new")], "assignment_operations": [swap] }),
        )
        .await;
    let warning = synced["creatives"][0]["warnings"][0].as_str().unwrap();
    let task = warning.rsplit(' ').next().unwrap().trim_end_matches('.');
    work(&shop, &["decline", ticket(&shop)["ticket"].as_str().unwrap(), "no"]);
    assert_eq!(
        shop.ending(&json!({ "status": "submitted", "task_id": task })).await["status"],
        "failed"
    );
    assert_eq!(
        each(&shop.read(&buy).await["packages"][0]["creative_assignments"], "creative_id"),
        ["spot"]
    );
}

#[tokio::test]
async fn a_declined_change_fails_its_task_and_changes_nothing() {
    let shop = Shop::live().await;
    let (buy, _) = shop.book_active().await;
    let submitted = shop.update(&buy, json!({ "canceled": true, "revision": 1 })).await;
    assert_eq!(
        refusal(&shop.update(&buy, json!({ "paused": true, "revision": 1 })).await).0,
        "CONFLICT"
    );
    work(&shop, &["decline", ticket(&shop)["ticket"].as_str().unwrap(), "It airs tonight"]);
    let task = shop.ending(&submitted).await;
    assert_eq!(
        (&task["status"], &task["error"]["code"]),
        (&json!("failed"), &json!("NOT_CANCELLABLE")),
        "{task}"
    );
    assert_eq!(shop.read(&buy).await["status"], "active");
}

#[tokio::test]
async fn a_mock_accounts_change_is_confirmed_at_once() {
    let shop = Shop::mock().await;
    let (buy, _) = shop.book_active().await;
    for (change, status) in [
        (json!({ "paused": true }), "paused"),
        (json!({ "paused": false }), "active"),
        (json!({ "canceled": true }), "canceled"),
    ] {
        assert_eq!(shop.update(&buy, change).await["media_buy_status"], status);
        assert_eq!(shop.read(&buy).await["status"], status);
    }
    assert_eq!(work(&shop, &["list"]), (Some(0), String::new()));
}

#[tokio::test]
async fn a_sandbox_account_with_no_overlay_waits_for_an_operator_as_a_live_one_does() {
    let mock = MockServer::spawn("sales-guaranteed").await.unwrap();
    let sandbox = |config: String| {
        config.replace("[upstream.mock]", "[upstream.sandbox]").replace("\"mock\"", "\"sandbox\"")
    };
    let shop = Shop {
        agent: Example::edited("guaranteed_seller", mock.url(), sandbox),
        mock,
        bearer: "demo-acme-outdoor-v1",
    };
    let (buy, _) = shop.book_active().await;
    assert_eq!(shop.update(&buy, json!({ "paused": true })).await["status"], "submitted");
    assert_eq!(shop.read(&buy).await["status"], "active");
    assert_eq!(ticket(&shop)["mode"], "sandbox");
}

#[tokio::test]
async fn what_staff_do_is_not_called_self_serve_and_their_ticket_has_the_purchase_order() {
    let shop = Shop::live().await;
    let (buy, _) = shop.book(json!({ "po_number": "PO-7" })).await;
    let actions = shop.read(&buy).await["available_actions"].take();
    let mode = |action: &str| {
        let entry = actions.as_array().unwrap().iter().find(|own| own["action"] == action);
        entry.and_then(|own| own["mode"].as_str())
    };
    assert_eq!(
        (mode("cancel"), mode("increase_budget")),
        (Some("seller_managed"), Some("seller_managed"))
    );
    assert_eq!((mode("update_targeting"), mode("add_packages")), (None, None));
    shop.update(&buy, json!({ "canceled": true })).await;
    assert_eq!(ticket(&shop)["billing"]["po_number"], "PO-7");
}

#[tokio::test]
async fn a_new_version_that_staff_decline_stays_pending_and_can_be_sent_again() {
    let shop = Shop::live().await;
    let (buy, _) = shop.book_active().await;
    let mut new = spot("spot");
    new["assets"]["video_main"]["url"] = "https://cdn.example/new.mp4".into();
    for action in ["updated", "unchanged"] {
        let synced = shop.call("sync_creatives", json!({ "creatives": [new] })).await;
        assert_eq!(synced["creatives"][0]["action"], action, "{synced}");
        work(&shop, &["decline", ticket(&shop)["ticket"].as_str().unwrap(), "Not today"]);
        let approvals = shop.read(&buy).await["packages"][0]["creative_approvals"].take();
        assert_eq!(each(&approvals, "approval_status"), ["pending_review"]);
    }
}

#[tokio::test]
async fn a_change_to_a_package_that_staff_confirm_and_never_made_fails() {
    let shop = Shop::live().await;
    let two = json!({ "packages": [package(json!({ "creatives": [spot("spot")] })), package(json!({}))] });
    let (buy, line) = shop.book(two).await;
    for (field, value) in
        [("canceled", json!(true)), ("paused", json!(true)), ("creative_assignments", json!([]))]
    {
        let submitted =
            shop.update(&buy, json!({ "packages": [{ "package_id": line, field: value }] })).await;
        work(&shop, &["confirm", ticket(&shop)["ticket"].as_str().unwrap()]);
        let task = shop.ending(&submitted).await;
        assert_eq!(task["error"]["field"], format!("packages[0].{field}"), "{task}");
    }
    let now = shop.read(&buy).await;
    assert_eq!(
        (&now["packages"][0]["canceled"], now["ext"].get("adcp_rust")),
        (&json!(false), None)
    );
}

#[tokio::test]
async fn a_change_that_a_waiting_one_would_overwrite_is_refused() {
    let shop = Shop::live().await;
    let (buy, package) = shop.book_active().await;
    shop.call("sync_creatives", json!({ "creatives": [spot("other"), spot("third")] })).await;
    let only = |id| json!({ "packages": [{ "package_id": package, "creative_assignments": [{ "creative_id": id }] }] });
    assert_eq!(shop.update(&buy, only("other")).await["status"], "submitted");
    assert_eq!(refusal(&shop.update(&buy, only("spot")).await).0, "CONFLICT");
    let added = json!({ "assignments": [{ "creative_id": "third", "package_id": package }] });
    assert_eq!(refusal(&shop.call("sync_creatives", added).await).0, "CONFLICT");

    assert_eq!(shop.update(&buy, json!({ "name": "First" })).await["status"], "submitted");
    assert_eq!(refusal(&shop.update(&buy, json!({ "name": "Second" })).await).0, "CONFLICT");
    assert_eq!(shop.update(&buy, json!({ "paused": true })).await["status"], "submitted");
}

#[tokio::test]
async fn a_creative_is_not_approved_while_its_old_version_is_still_on_the_line() {
    let shop = Shop::live().await;
    let (buy, line) = shop.book_active().await;
    let mut new = spot("spot");
    new["assets"]["video_main"]["url"] = "https://cdn.example/new.mp4".into();
    let synced = shop.call("sync_creatives", json!({ "creatives": [new] })).await;
    let (order, line) = (buy.as_str().unwrap(), line.as_str().unwrap());
    let url = format!("{}/v1/orders/{order}/lineitems/{line}/creative-attach", shop.mock.url());
    let attach = adcp_tests::net::http().post(url).bearer_auth(shop.mock.key());
    let attach = attach.json(&json!({ "creative_id": synced["creatives"][0]["platform_id"] }));
    attach
        .header("x-network-code", "net_acmeoutdoor")
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();
    let approvals = shop.read(&buy).await["packages"][0]["creative_approvals"].take();
    assert_eq!(each(&approvals, "approval_status"), ["pending_review"]);
}

#[tokio::test]
async fn a_manifest_without_the_tracker_that_a_purchase_needs_is_not_valid() {
    let shop = Shop::live().await;
    let mut manifest = spot("spot");
    manifest["format_option_ref"] =
        json!({ "scope": "product", "format_option_id": "video_30s_tracked" });
    manifest
        .as_object_mut()
        .unwrap()
        .retain(|name, _| name == "assets" || name.starts_with("format"));
    let targets = json!([{ "kind": "product", "id": "acme_sports_preroll_q2" }]);
    let judged =
        shop.call("validate_input", json!({ "manifest": manifest, "targets": targets })).await;
    let reason = judged["results"][0]["violations"][0]["expected"].to_string();
    assert!(reason.contains("need a tracker from doubleverify.com"), "{judged}");
}
