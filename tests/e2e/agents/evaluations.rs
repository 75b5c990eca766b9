//! The identity of a `get_creative_features` evaluation, and the responses that can be forced.

use serde_json::{Value, json};

use crate::{Agent, account, image};

const SCENARIO: &str = "force_get_creative_features_arm";

fn sandbox() -> Value {
    let mut account = account("tests.example");
    account["sandbox"] = true.into();
    account
}

async fn evaluate(agent: &Agent, key: u32) -> Value {
    let manifest = json!({ "format_kind": "image", "assets": { "image": image(300, 250) } });
    let request = json!({ "account": sandbox(), "creative_manifest": manifest, "idempotency_key": format!("evaluation-{key:016}") });
    agent.read("get_creative_features", request).await
}

fn result(id: &str) -> Value {
    json!({ "evaluation_id": id, "results": [{ "feature_id": "https_assets", "value": false }], "vendor_cost": 2, "currency": "EUR" })
}

#[tokio::test]
async fn each_evaluation_has_an_id_that_a_replay_keeps() {
    let agent = Agent::mocked("creative_template_agent", "creative-template").await;
    let id = evaluate(&agent, 1).await["evaluation_id"].take();
    assert!(id.is_string());
    assert_eq!(evaluate(&agent, 1).await["evaluation_id"], id);
    assert_ne!(evaluate(&agent, 2).await["evaluation_id"], id);
}

#[tokio::test]
async fn a_forced_result_is_given_once_and_then_replayed() {
    let agent = Agent::mocked("creative_template_agent", "creative-template").await;
    for params in [
        json!({ "arm": "completed" }),
        json!({ "arm": "completed", "result": { "evaluation_id": "e", "results": 3 } }),
        json!({ "arm": "submitted", "task_id": "t" }),
        json!({ "arm": "input-required", "evaluation_id": "e" }),
    ] {
        assert_eq!(agent.control(SCENARIO, params).await["error"], "INVALID_PARAMS");
    }
    let forced =
        agent.control(SCENARIO, json!({ "arm": "completed", "result": result("e1") })).await;
    assert_eq!(forced["forced"], json!({ "arm": "completed", "evaluation_id": "e1" }), "{forced}");
    for _ in 0..2 {
        let answer = evaluate(&agent, 1).await;
        assert_eq!([&answer["evaluation_id"], &answer["currency"]], ["e1", "EUR"], "{answer}");
    }
    assert_ne!(evaluate(&agent, 2).await["evaluation_id"], "e1");
}

#[tokio::test]
async fn a_forced_task_waits_for_its_forced_completion() {
    let agent = Agent::mocked("creative_template_agent", "creative-template").await;
    let params = json!({ "arm": "submitted", "task_id": "scan", "evaluation_id": "e2" });
    assert_eq!(agent.control(SCENARIO, params.clone()).await["forced"], params);
    for _ in 0..2 {
        let answer = evaluate(&agent, 1).await;
        assert_eq!([&answer["status"], &answer["task_id"]], ["submitted", "scan"], "{answer}");
        assert_eq!(answer["evaluation_id"], "e2");
        assert!(answer.get("results").is_none());
    }
    let ending = json!({ "task_id": "scan", "result": result("e2") });
    assert_eq!(agent.control("force_task_completion", ending).await["success"], true);
    let asked = json!({ "account": sandbox(), "task_id": "scan", "include_result": true });
    let task = agent.read("get_task_status", asked).await;
    assert_eq!(
        [&task["task_type"], &task["protocol"], &task["result"]["evaluation_id"]],
        ["get_creative_features", "creative", "e2"],
        "{task}"
    );
}
