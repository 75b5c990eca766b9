//! Which steps of a released bundle run, and what their outcomes come to.

use adcp::storyboard::WebhookListener;
use serde_json::json;

use crate::agent::{Agent, assert_verdicts, refusal, run, steps, story};
use crate::released_bundle::in_both;

/// Refuses a request that has `refuse`, and knows no scenario.
async fn agent() -> Agent {
    Agent::new("ping get_products comply_test_controller", |call| match &call.input {
        input if input["scenario"].is_string() => {
            json!({ "success": false, "error": "UNKNOWN_SCENARIO" })
        }
        input if input["refuse"] == true => refusal("INVALID_REQUEST"),
        input if input["crash"] == true => json!({ "$status": 500 }),
        _ => json!({ "id": "x" }),
    })
    .await
}

/// Asserts the verdicts of a storyboard in an earlier bundle and in a released one.
async fn assert_both(yaml: &str, expected: [&str; 2]) {
    let agent = agent().await;
    let runner = || async { agent.runner().webhooks(WebhookListener::loopback().await.unwrap()) };
    for (story, expected) in in_both(yaml).iter().zip(expected) {
        assert_verdicts(&run(runner().await, story).await, expected);
    }
}

#[tokio::test]
async fn what_needs_a_phase_that_does_not_apply_does_not_apply() {
    let yaml = "phases:
  - { id: one, requires_capability: { path: creative, present: true }, steps: [{ id: a, task: ping, context_outputs: [{ key: made, path: id }] }] }
  - { id: two, steps: [{ id: b, task: ping, stateful: true, sample_request: &uses { id: $context.made } }, { id: c, task: ping, stateful: true, sample_request: *uses }] }
  - { id: three, steps: [{ id: d, task: ping, stateful: true, expect_error: true, sample_request: *uses }] }";
    let earlier = "not_applicable prerequisite_failed prerequisite_failed failed";
    assert_both(yaml, [earlier, &["not_applicable"; 4].join(" ")]).await;
}

#[tokio::test]
async fn one_failure_skips_a_whole_chain_of_phases() {
    let yaml = "phases:
  - { id: one, steps: [{ id: a, task: ping, stateful: true, sample_request: { refuse: true } }] }
  - { id: two, depends_on: [one], steps: [{ id: b, task: expect_webhook, stateful: true }] }
  - { id: three, depends_on: [two], steps: [{ id: c, task: ping, stateful: true, expect_error: true }] }
  - { id: four, depends_on: [], steps: [{ id: d, task: ping, stateful: true }] }";
    let released = "failed prerequisite_failed prerequisite_failed passed";
    assert_both(yaml, ["failed missing_tool failed passed", released]).await;
}

#[tokio::test]
async fn a_state_that_cannot_be_forced_skips_the_rest_of_its_phase_and_no_more() {
    let yaml = "phases:
  - id: one
    steps:
      - { id: a, task: comply_test_controller, stateful: true, sample_request: { scenario: force_rain } }
      - { id: b, task: ping, stateful: true }
      - { id: c, task: ping }
  - { id: two, steps: [{ id: d, task: ping, stateful: true }] }";
    let released = "force_scenario_unsupported not_applicable passed passed";
    assert_both(yaml, ["force_scenario_unsupported passed passed passed", released]).await;
}

#[tokio::test]
async fn a_tool_step_needs_its_contract() {
    let yaml =
        "phases: [{ id: p, steps: [{ id: a, task: ping, requires_contract: weather_runner }] }]";
    assert_both(yaml, ["passed", "not_applicable"]).await;
    let runner = agent().await.runner().contract("weather_runner");
    assert_verdicts(&run(runner, &in_both(yaml)[1]).await, "passed");
}

#[tokio::test]
async fn a_faulty_request_goes_as_written_and_may_get_a_structured_refusal() {
    let yaml = "phases:
  - id: only
    steps:
      - { id: a, task: get_products, sample_request_skip_schema: true, sample_request: { refuse: true } }
      - { id: b, task: ping, negative_path: payload_well_formed, sample_request: { refuse: true } }
      - { id: c, task: ping, negative_path: payload_well_formed, sample_request: {} }
      - { id: d, task: ping, negative_path: payload_well_formed, sample_request: { crash: true } }
      - { id: e, task: ping, sample_request_skip_schema: true, sample_request: { refuse: true }, validations: [{ check: field_present, path: id }] }";
    assert_both(yaml, ["failed failed passed failed failed", "passed passed passed failed failed"])
        .await;
    let agent = agent().await;
    agent.run(&in_both(yaml)[1]).await;
    assert_eq!(agent.inputs("get_products")[0].get("buying_mode"), None);
}

#[tokio::test]
async fn an_optional_phase_may_fail_only_if_a_later_assertion_passes() {
    let yaml = |refuse: bool, end: &str| {
        format!(
            "phases:
  - {{ id: one, optional: true, steps: [{{ id: a, task: ping, sample_request: {{ refuse: true }} }}] }}
  - {{ id: two, steps: [{{ id: b, task: ping, contributes_to: way, sample_request: {{ refuse: {refuse} }} }}, {end}] }}"
        )
    };
    let end = "{ id: c, task: assert_contribution, validations: [{ check: any_of, allowed_values: [way] }] }";
    assert_both(&yaml(false, end), ["failed passed passed", "peer_branch_taken passed passed"])
        .await;
    assert_both(&yaml(true, end), ["failed failed failed"; 2]).await;
    assert_both(&yaml(false, ""), ["failed passed"; 2]).await;
    agent().await.run(&story(&yaml(false, end))).await.assert_passed();
}

#[tokio::test]
async fn a_storyboard_of_webhooks_does_not_apply_to_an_agent_with_none_of_its_triggers() {
    let yaml = |tool: &str| {
        format!(
            "requires: [webhook_receiver]
phases:
  - id: only
    steps:
      - {{ id: a, task: $test_kit.sender, task_default: {tool}, sample_request: {{ refuse: true }} }}
      - {{ id: b, task: expect_webhook, triggered_by: a }}
      - {{ id: c, task: assert_jwks_purpose }}"
        )
    };
    assert_both(&yaml("log_event"), ["missing_tool prerequisite_failed failed", "not_applicable"])
        .await;
    assert_both(&yaml("ping"), ["failed prerequisite_failed failed"; 2]).await;
}

#[tokio::test]
async fn a_refusal_is_held_to_a_closed_schema_without_the_transports_members() {
    let story = steps(
        "id: a, task: buy_products, expect_error: true, sample_request: {}, validations: [{ check: response_schema }]",
    );
    let error = json!({ "code": "PRODUCT_UNAVAILABLE", "message": "sold out" });
    for (key, value, expected) in [
        ("adcp_version", json!("3.2"), "passed"),
        ("adcp_version", json!(3), "failed"),
        ("adcp_error", json!({ "code": "PRODUCT_UNAVAILABLE" }), "failed"),
        ("stray", json!(1), "failed"),
    ] {
        let mut answer = json!({ "status": "failed", "errors": [error], "adcp_error": error });
        answer[key] = value;
        let agent = Agent::new("buy_products", move |_| answer.clone()).await;
        assert_verdicts(&agent.run(&story).await, expected);
    }
}

#[tokio::test]
async fn the_json_has_the_members_of_the_runner_contract() {
    let story = steps(
        "id: a, task: ping, validations: [{ check: status_code, severity: advisory, expires_after_version: 999.0.0 }, { check: field_equals_context, path: id, context_key: lost }]
         id: b, task: ping, expect_error: true, sample_request: { refuse: true }
         id: c, task: log_event",
    );
    let json = agent().await.run(&story).await.to_file_json();
    let listed = &json["phases"][0]["steps"];
    let paths = [0, 1, 2].map(|at| &listed[at]["extraction"]["path"]);
    assert_eq!(paths, ["structured_content", "error", "none"]);
    let checks = &listed[0]["validations"];
    assert_eq!(checks[0]["severity_promoted_from_advisory"], false);
    assert_eq!(checks[1].get("severity_promoted_from_advisory"), None);
    assert!(checks[1]["observations"][0].as_str().unwrap().contains("`lost`"));

    let [_, gated] =
        in_both("requires: [controller]\nphases: [{ id: p, steps: [{ id: a, task: ping }] }]");
    let json = Agent::new("ping", |_| json!({})).await.run(&gated).await.to_file_json();
    let skip = &json["phases"][0]["steps"][0]["skip"];
    assert_eq!([&skip["reason"], &skip["detail"]], ["requirement_unmet", "controller"]);
}
