//! No step changes an account that may be live. Every agent here is on loopback, so the guard is asked for.

use serde_json::{Value, json};

use crate::agent::{Agent, assert_verdicts, run, steps};

const BUYS: &str = "id: read, task: get_products, sample_request: {}
    id: buy, task: create_media_buy, sample_request: { account: { account_id: a, sandbox: true } }
    id: after, task: get_products, sample_request: {}";

#[tokio::test]
async fn only_the_agents_own_word_shows_a_test_account() {
    let stopped = "passed live_guard storyboard_stopped";
    let listing =
        |id: &str, sandbox: bool| json!({ "accounts": [{ "account_id": id, "sandbox": sandbox }] });
    for (tool, says, expected) in [
        ("get_media_buys", json!({}), stopped),
        ("get_media_buys", json!({ "sandbox": false }), stopped),
        ("get_media_buys", json!({ "sandbox": true }), "passed passed passed"),
        ("list_accounts", listing("a", true), "passed passed passed"),
        ("list_accounts", listing("a", false), stopped),
        ("list_accounts", listing("other", true), stopped),
        (
            "comply_test_controller",
            json!({ "success": true, "scenarios": [] }),
            "passed passed passed",
        ),
        ("comply_test_controller", json!({ "success": false, "error": "FORBIDDEN" }), stopped),
    ] {
        let agent = Agent::new(&format!("get_products create_media_buy {tool}"), move |call| {
            if call.tool == tool { says.clone() } else { json!({}) }
        })
        .await;
        let report = run(agent.runner().guard_loopback(), &steps(BUYS)).await;
        assert_verdicts(&report, expected);
        assert_eq!(agent.inputs("create_media_buy").is_empty(), expected == stopped);
        assert_eq!(
            report.stopped.is_some_and(|why| why.contains("--allow-live")),
            expected == stopped
        );
    }
}

#[tokio::test]
async fn each_account_and_each_kind_of_write_is_guarded() {
    let tools =
        "get_media_buys sync_accounts report_usage get_products update_media_buy vendor_tool";
    let agent = Agent::new(
        tools,
        |call| json!({ "sandbox": call.input["account"]["account_id"] == "test" }),
    )
    .await;
    for write in [
        "task: update_media_buy, sample_request: { account: { account_id: live } }",
        "task: update_media_buy, sample_request: {}",
        "task: sync_accounts, sample_request: { accounts: [{ account: { account_id: test } }, { operator: o, sandbox: true }] }",
        "task: report_usage, sample_request: { account: { account_id: test }, usage: [{ account: { account_id: live } }] }",
        "task: get_products, sample_request: { refine: [{ action: finalize }] }",
        "task: vendor_tool",
    ] {
        let story = steps(&format!(
            "id: test, task: update_media_buy, sample_request: {{ account: {{ account_id: test }} }}\nid: write, {write}"
        ));
        assert_verdicts(&run(agent.runner().guard_loopback(), &story).await, "passed live_guard");
    }
}

#[tokio::test]
async fn loopback_and_allow_live_are_not_guarded_and_a_guarded_run_goes_no_further() {
    let agent =
        Agent::new("get_products create_media_buy", |_| Value::Object(Default::default())).await;
    agent.run(&steps(BUYS)).await.assert_passed();
    run(agent.runner().guard_loopback().allow_live(), &steps(BUYS)).await.assert_passed();
    let report = agent.runner().guard_loopback().run(&[steps(BUYS), steps(BUYS)]).await.unwrap();
    assert_eq!(report.storyboards.len(), 1);
}
