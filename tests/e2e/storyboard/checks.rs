//! Each kind of check and each invariant passes a right agent and fails a wrong one.

use std::sync::atomic::{AtomicUsize, Ordering};

use adcp::Client;
use adcp::storyboard::{Outcome, Report, Storyboard};
use adcp_tests::net;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::agent::{Agent, TOKEN, assert_verdicts, refusal, steps, story};

/// Asserts that the last step's check of this kind passed in one run, and failed that step in the other.
#[track_caller]
pub fn assert_tells_apart(kind: &str, right: &Report, wrong: &Report) {
    right.assert_passed();
    let last = |report: &Report| report.steps().last().unwrap().1.clone();
    assert!(
        last(right)
            .checks
            .iter()
            .any(|check| check.check == kind && check.outcome == Outcome::Passed),
        "{kind}\n{right:#}"
    );
    assert!(last(wrong).failed_checks().any(|check| check.check == kind), "{kind}\n{wrong:#}");
    assert_eq!(wrong.counts().failed, 1, "{kind}\n{wrong:#}");
}

async fn answered(story: &Storyboard, answer: Value) -> Report {
    Agent::new("list_accounts", move |_| answer.clone()).await.run(story).await
}

/// The kind, the rest of the check, a right answer and a wrong one.
const ON_ONE_ANSWER: &str = r#"
response_schema | | {"status":"completed","accounts":[]} | {"status":"completed","accounts":7}
field_present | path: a.b | {"a":{"b":0}} | {"a":{"b":null}}
field_absent | path: 'a[1]' | {"a":[1]} | {"a":[1,2]}
field_pattern | path: a, pattern: '^x\d$' | {"a":"x1"} | {"a":"x12"}
field_value | path: a, value: 6 | {"a":6.0} | {"a":"6"}
field_value | path: a, allowed_values: [x, y] | {"a":"y"} | {}
field_value | path: a, value: null | {"a":null} | {}
field_value | path: a, value: $context.two | {"a":2} | {"a":"$context.two"}
field_value_or_absent | path: a, value: false | {} | {"a":true}
envelope_field_present | path: status | {"status":"completed"} | {}
envelope_field_absent | path: task_status | {} | {"task_status":"completed"}
envelope_field_pattern | path: adcp_version, pattern: '^\d+\.\d+$' | {"adcp_version":"3.2"} | {"adcp_version":"3.2.7"}
envelope_field_value | path: status, value: completed | {"status":"completed"} | {"status":"working"}
envelope_field_value_or_absent | path: replayed, value: false | {} | {"replayed":true}
field_contains | path: 'a[*]', value: {b: [1, 1]} | {"a":[{},{"b":[1,2,1],"c":0}]} | {"a":[{"b":[1,2]}]}
array_length | path: a, value: 2 | {"a":[1,2]} | {"a":[1]}
array_length | path: a, min: 1, max: 2 | {"a":[1]} | {"a":[1,2,3]}
field_less_than | path: a.length, context_key: two | {"a":[1]} | {"a":[1,2]}
field_greater_than | path: a, value: 0 | {"a":0.5} | {"a":0}
field_at_most | path: a, value: 1 | {"a":1} | {"a":1.5}
field_at_least | path: a, value: 1 | {"a":1} | {"a":"2"}
field_equals_context | path: a, context_key: list | {"a":["x","y"]} | {"a":["y","x"]}
field_in_context_array | path: a, context_key: list | {"a":"y"} | {"a":"z"}
all_fields_in_context_array | path: 'a[*]', context_key: list | {"a":["y","x"]} | {"a":["x","z"]}
status_code | | {"accounts":[],"errors":[{"code":"STALE_RESPONSE"}]} | {"errors":[{"code":"X"}]}
refs_resolve | source: {from: current_step, path: 'a[*]'}, target: {from: current_step, path: 'b[*]'}, match_keys: [agent_url, id] | {"a":[{"agent_url":"https://f.example","id":"x"}],"b":[{"agent_url":"https://F.example/","id":"x"}]} | {"a":[{"id":"x"}],"b":[{"id":"x"}]}
"#;

const ON_A_REFUSAL: &str = r#"
error_code | value: A | {"adcp_error":{"code":"A"}} | {"adcp_error":{"code":"B"}}
error_code | allowed_values: [A, B] | {"errors":[{"code":"B"}]} | {"$status":500}
http_status | value: 401 | {"$status":401} | {"$status":403}
http_status_in | allowed_values: [401, 403] | {"$status":403} | {"adcp_error":{"code":"AUTH_MISSING"}}
on_401_require_header | value: WWW-Authenticate | {"$status":401,"$challenge":"Bearer"} | {"$status":401}
"#;

#[tokio::test]
async fn checks_on_one_answer() {
    for (table, expects_error) in [(ON_ONE_ANSWER, false), (ON_A_REFUSAL, true)] {
        for row in table.trim().lines() {
            let [kind, rest, right, wrong] = row.split('|').map(str::trim).collect::<Vec<_>>()[..]
            else {
                panic!("{row}")
            };
            let step = format!(
                "{{ id: s, task: list_accounts, expect_error: {expects_error}, validations: [{{ check: {kind}, {rest} }}] }}"
            );
            let story = story(&format!(
                "context: {{ two: 2, list: [x, y] }}\nphases: [{{ id: p, steps: [{step}] }}]"
            ));
            let [right, wrong] = [right, wrong].map(|answer| serde_json::from_str(answer).unwrap());
            assert_tells_apart(
                kind,
                &answered(&story, right).await,
                &answered(&story, wrong).await,
            );
        }
    }
}

#[tokio::test]
async fn a_check_that_cannot_be_judged_is_no_pass() {
    let story = steps(
        "id: a, task: list_accounts, validations: [{ check: from_a_later_release }]
         id: b, task: list_accounts, validations: [{ check: field_equals_context, path: a, context_key: never }]",
    );
    let report = answered(&story, json!({})).await;
    assert_verdicts(&report, "not_applicable passed");
    assert!(
        report.steps().all(|(_, step)| matches!(step.checks[0].outcome, Outcome::NotApplicable(_)))
    );
    assert_eq!(story.unsupported(), [(5, "from_a_later_release")]);
}

#[tokio::test]
async fn advice_does_not_fail_a_step() {
    let story = steps(
        "id: a, task: list_accounts, validations: [{ check: field_present, path: a, severity: advisory }]",
    );
    let report = answered(&story, json!({})).await;
    assert_verdicts(&report, "passed");
    assert_eq!(report.to_summary()["validations_advisory_failed"], 1);
}

#[tokio::test]
async fn any_of() {
    let story = steps(
        "id: a, task: list_accounts, contributes_to: listed
         id: b, task: assert_contribution, validations: [{ check: any_of, allowed_values: [listed] }]",
    );
    let without_tool = Agent::new("get_products", |_| json!({})).await.run(&story).await;
    assert_tells_apart("any_of", &answered(&story, json!({})).await, &without_tool);
}

#[tokio::test]
async fn checks_across_parallel_answers() {
    for (kind, rest) in [
        ("cross_response_field_equal", ""),
        ("cross_response_count_distinct", "allowed_values: [1]"),
    ] {
        let story = steps(&format!(
            "id: a, task: create_media_buy, sample_request: {{}}, parallel_dispatch: {{ count: 3 }}, validations: [{{ check: {kind}, path: media_buy_id, {rest} }}]"
        ));
        let (told, bought) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let right =
            Agent::new("create_media_buy", move |_| match told.fetch_add(1, Ordering::SeqCst) {
                1 => refusal("IDEMPOTENCY_IN_FLIGHT"),
                _ => json!({ "media_buy_id": "one" }),
            });
        let wrong = Agent::new(
            "create_media_buy",
            move |_| json!({ "media_buy_id": bought.fetch_add(1, Ordering::SeqCst) }),
        );
        let right = right.await;
        assert_tells_apart(kind, &right.run(&story).await, &wrong.await.run(&story).await);
        let sent = right.inputs("create_media_buy");
        assert!(
            sent.len() == 4
                && sent.iter().all(|own| own["idempotency_key"] == sent[0]["idempotency_key"]),
            "{sent:?}"
        );
    }
}

#[tokio::test]
async fn upstream_traffic() {
    let story = steps(
        "id: a, task: sync_audiences, sample_request: { ids: [u1] }, validations: [{ check: upstream_traffic, endpoint_pattern: 'POST *', identifier_paths: ['ids[*]'], payload_must_contain: [{ path: 'users[*].id' }] }]",
    );
    let recording = async |calls: Value| {
        let answer = json!({ "success": true, "scenarios": ["query_upstream_traffic"], "recorded_calls": calls });
        Agent::new("sync_audiences comply_test_controller", move |_| answer.clone())
            .await
            .run(&story)
            .await
    };
    let call = |endpoint: &str, payload: Value| json!([{ "endpoint": endpoint, "content_type": "application/json", "payload": payload }]);
    let right = recording(call("POST /upload", json!({ "users": [{ "id": "u1" }] }))).await;
    for wrong in [
        json!([]),
        call("GET /upload", json!({ "users": [{ "id": "u1" }] })),
        call("POST /upload", json!({ "users": [{ "id": "placeholder" }] })),
        call("POST /upload", json!({ "people": ["u1"] })),
    ] {
        assert_tells_apart("upstream_traffic", &right, &recording(wrong).await);
    }
}

#[tokio::test]
async fn canonical_format_satisfaction() {
    let story = steps(
        "id: find, task: get_products, sample_request: {}
         id: fits, task: create_media_buy, sample_request: { packages: [{ product_id: p, format_kind: image, params: { width: 300, height: 250 } }] }, validations: [{ check: canonical_format_satisfaction, value: true }]
         id: bare, task: create_media_buy, expect_error: true, sample_request: { packages: [{ product_id: p, format_kind: image }] }, validations: [{ check: canonical_format_satisfaction, value: false }]",
    );
    let seller = async |to_bare: Value| {
        let option = json!({ "format_kind": "image", "params": { "width": 300, "height": 250 } });
        let agent =
            Agent::new("get_products create_media_buy", move |call| match call.tool.as_str() {
                "create_media_buy" if call.input["packages"][0]["params"].is_null() => {
                    to_bare.clone()
                }
                _ => json!({ "products": [{ "product_id": "p", "format_options": [option] }] }),
            });
        agent.await.run(&story).await
    };
    let right = seller(json!({ "adcp_error": { "code": "UNSUPPORTED_FEATURE", "field": "packages[0].format_kind" } })).await;
    for wrong in [json!({ "media_buy_id": "m" }), refusal("ACCOUNT_NOT_FOUND")] {
        assert_tells_apart("canonical_format_satisfaction", &right, &seller(wrong).await);
    }
}

/// Runs a storyboard on an A2A agent that answers its nth message with the task that `task` gives.
async fn over_a2a(story: &Storyboard, task: fn(usize) -> Value) -> Report {
    let count = std::sync::Arc::new(AtomicUsize::new(0));
    let origin = net::serve(|origin| {
        let card = json!({ "name": "a", "protocolVersion": "0.3.0", "url": format!("{origin}/a2a"), "skills": [{ "id": "create_media_buy" }] });
        let send = move |Json(message): Json<Value>| async move {
            Json(
                json!({ "jsonrpc": "2.0", "id": message["id"], "result": task(count.fetch_add(1, Ordering::SeqCst)) }),
            )
        };
        Router::new()
            .route("/.well-known/agent-card.json", get(|| async { Json(card) }))
            .route("/a2a", post(send))
    });
    story.run(&Client::a2a(origin.await).unwrap()).await.unwrap()
}

#[tokio::test]
async fn checks_on_a2a_tasks() {
    fn task(context: &str, status: &str) -> Value {
        let part = json!({ "kind": "data", "data": { "status": status, "task_id": "t" } });
        json!({ "kind": "task", "id": "a", "contextId": context, "status": { "state": "completed" }, "artifacts": [{ "parts": [part] }] })
    }
    let two = |kind| {
        steps(&format!(
            "id: a, task: create_media_buy\nid: b, task: create_media_buy, validations: [{{ check: {kind} }}]"
        ))
    };
    let (artifact, continuity) = (two("a2a_submitted_artifact"), two("a2a_context_continuity"));
    let right: fn(usize) -> Value = |_| task("c", "submitted");
    assert_tells_apart(
        "a2a_submitted_artifact",
        &over_a2a(&artifact, right).await,
        &over_a2a(&artifact, |_| task("c", "completed")).await,
    );
    let drifting = over_a2a(&continuity, |count| task(&count.to_string(), "submitted")).await;
    assert_tells_apart("a2a_context_continuity", &over_a2a(&continuity, right).await, &drifting);
}

#[tokio::test]
async fn invariants() {
    let buys = |buy: Value| json!({ "media_buys": [buy] });
    let in_status = |status: &str| buys(json!({ "media_buy_id": "m", "status": status }));
    let using = |impairments: Value| {
        buys(
            json!({ "media_buy_id": "m", "status": "active", "packages": [{ "creative_assignments": [{ "creative_id": "c" }] }], "impairments": impairments }),
        )
    };
    let rejected = json!({ "creatives": [{ "creative_id": "c", "status": "rejected" }] });
    let conflict =
        |extra: &str| json!({ "adcp_error": { "code": "IDEMPOTENCY_CONFLICT", extra: "x" } });
    // The invariant, a first tool and its answer, a second tool and its right and wrong answers.
    let cases = [
        (
            "status.monotonic",
            "get_media_buys",
            in_status("canceled"),
            "get_media_buys",
            in_status("canceled"),
            in_status("active"),
        ),
        (
            "context.no_secret_echo",
            "get_products",
            json!({}),
            "get_products",
            json!({ "note": "Bearer authentication" }),
            json!({ "note": format!("saw {TOKEN}") }),
        ),
        (
            "idempotency.conflict_no_payload_leak",
            "get_products",
            json!({}),
            "create_media_buy",
            conflict("message"),
            conflict("field"),
        ),
        (
            "governance.denial_blocks_mutation",
            "check_governance",
            json!({ "status": "denied" }),
            "create_media_buy",
            json!({ "status": "submitted" }),
            json!({ "media_buy_id": "m" }),
        ),
        (
            "impairment.coherence",
            "list_creatives",
            rejected,
            "get_media_buys",
            using(json!([{ "resource_type": "creative", "resource_id": "c" }])),
            using(json!([])),
        ),
    ];
    for (name, first, before, second, right, wrong) in cases {
        let expects_error = right["adcp_error"].is_object();
        let run = async |after: &Value, setting: &str| {
            let (before, after) = (before.clone(), after.clone());
            let tools = format!("{first} {second}");
            let agent = Agent::new(&tools, move |call| {
                if call.input["first"] == true { before.clone() } else { after.clone() }
            });
            let lines = format!(
                "id: a, task: {first}, sample_request: {{ first: true }}\nid: b, task: {second}, expect_error: {expects_error}, sample_request: {{}}, {setting}"
            );
            agent.await.run(&steps(&lines)).await
        };
        run(&right, "").await.assert_passed();
        run(&wrong, &format!("invariants: {{ disable: [{name}] }}")).await.assert_passed();
        let broken = run(&wrong, "").await;
        assert_eq!(
            broken
                .step("story", "b")
                .unwrap()
                .failed_checks()
                .map(|check| &check.description)
                .collect::<Vec<_>>(),
            [name]
        );
    }
}

#[tokio::test]
async fn a_completed_task_is_not_a_completed_buy() {
    let agent =
        Agent::new("create_media_buy get_media_buys", |call| match call.input["first"] == true {
            true => json!({ "status": "completed", "media_buy_id": "m" }),
            false => json!({ "media_buys": [{ "media_buy_id": "m", "status": "active" }] }),
        });
    let story = steps(
        "id: a, task: create_media_buy, sample_request: { first: true }\nid: b, task: get_media_buys, sample_request: {}",
    );
    agent.await.run(&story).await.assert_passed();
}
