//! Taking the AdCP object, or the error, out of each transport's wrapping.

use adcp::client::Protocol;
use serde_json::{Value, json};

use crate::fake::Fake;

/// Checks rows of a JSON-RPC result, whether it is an error, its AdCP object and its error code.
async fn check(protocol: Protocol, rows: Vec<(Value, bool, Value, Option<&str>)>) {
    let fake = Fake::calls(|seen| seen.result(seen.call().unwrap().1["result"].clone())).await;
    let client = fake.client(protocol);
    for (result, is_error, data, code) in rows {
        let answer = client.call_raw("echo", &json!({ "result": result })).await.unwrap();
        let found = answer.error.as_ref().map(|error| error["code"].as_str().unwrap());
        assert_eq!(
            (answer.is_error, answer.data.unwrap_or_default(), found),
            (is_error, data, code),
            "{result}"
        );
    }
}

#[tokio::test]
async fn mcp_results() {
    let text = |value: &Value| json!({ "type": "text", "text": value.to_string() });
    let (a, b) = (json!({ "a": 1 }), json!({ "b": 2 }));
    let hold = json!({ "adcp_error": { "code": "X_HOLD" } });
    let listed = json!({ "errors": [{ "code": "X_LISTED" }] });
    let coded = |code: Value| json!({ "adcp_error": { "code": code } });
    let huge = json!({ "adcp_error": { "code": "X_BIG", "details": "x".repeat(5000) } });
    let failed = |data: &Value| json!({ "isError": true, "structuredContent": data });
    let prose = json!({ "type": "text", "text": "Two found." });
    let long = json!({ "pad": "x".repeat(1 << 20) });
    check(Protocol::Mcp, vec![
        (json!({ "structuredContent": a, "content": [text(&b)] }), false, a.clone(), None),
        (json!({ "structuredContent": {} }), false, json!({}), None),
        (json!({ "structuredContent": [1], "content": [prose, text(&json!([1])), text(&b), text(&a)] }), false, b.clone(), None),
        (json!({ "content": [text(&long), text(&a)] }), false, a.clone(), None),
        (json!({ "content": [prose] }), false, Value::Null, None),
        (json!({ "structuredContent": listed }), false, listed.clone(), None),
        (json!({ "structuredContent": hold }), true, Value::Null, None),
        (json!({ "content": [text(&hold)] }), true, Value::Null, None),
        (failed(&hold), true, hold.clone(), Some("X_HOLD")),
        (failed(&listed), true, listed.clone(), Some("X_LISTED")),
        (failed(&huge), true, huge.clone(), Some("X_BIG")),
        (failed(&coded(json!(429))), true, coded(json!(429)), None),
        (failed(&coded(json!(""))), true, coded(json!("")), None),
        (json!({ "isError": true, "content": [prose, text(&hold)] }), true, hold.clone(), Some("X_HOLD")),
        (json!({ "isError": true, "structuredContent": listed, "content": [text(&hold)] }), true, listed.clone(), Some("X_HOLD")),
        (json!({ "isError": true, "content": [prose] }), true, Value::Null, None),
    ])
    .await;
}

#[tokio::test]
async fn a2a_results() {
    let (a, b) = (json!({ "a": 1 }), json!({ "b": 2 }));
    let hold = json!({ "adcp_error": { "code": "X_HOLD" } });
    let parts = |data: &[&Value]| json!({ "parts": data.iter().map(|d| json!({ "data": d })).collect::<Vec<_>>() });
    let task = |state: &str, artifact: &[&Value], message: &[&Value]| json!({ "id": "t", "status": { "state": state, "message": parts(message) }, "artifacts": [parts(artifact), parts(&[&a])] });
    let wrapped = json!({ "response": a });
    let beside = json!({ "response": a, "status": "completed" });
    let submitted = json!({ "status": "submitted", "task_id": "9" });
    check(
        Protocol::A2a,
        vec![
            (task("completed", &[&a, &b, &json!([1])], &[&a]), false, b.clone(), None),
            (
                json!({ "task": task("TASK_STATE_COMPLETED", &[], &[&b, &a]) }),
                false,
                b.clone(),
                None,
            ),
            (task("TASK_STATE_INPUT_REQUIRED", &[&a], &[&b, &a]), false, b.clone(), None),
            (task("submitted", &[], &[&submitted]), false, submitted.clone(), None),
            (task("completed", &[&beside], &[]), false, beside.clone(), None),
            (task("completed", &[&wrapped], &[]), true, Value::Null, None),
            (json!({ "task": { "task": task("completed", &[&a], &[]) } }), true, Value::Null, None),
            (json!({ "message": parts(&[&a]) }), true, Value::Null, None),
            (task("TASK_STATE_NEW", &[&a], &[]), true, Value::Null, None),
            (task("failed", &[&hold], &[]), true, hold.clone(), Some("X_HOLD")),
            (task("TASK_STATE_REJECTED", &[], &[&hold]), true, hold.clone(), Some("X_HOLD")),
            (task("failed", &[&hold, &b], &[]), true, b.clone(), Some("X_HOLD")),
            (task("canceled", &[], &[]), true, Value::Null, None),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_json_rpc_error_carries_its_adcp_error() {
    let error = json!({ "code": "RATE_LIMITED", "retry_after": 5 });
    let rpc = json!({ "code": -32029, "message": "slow down", "data": { "adcp_error": error } });
    let fake = Fake::calls(move |seen| seen.error(rpc.clone())).await;
    let answer = fake.client(Protocol::Mcp).call_raw("get_products", &json!({})).await.unwrap();
    assert_eq!((answer.error, &answer.body["error"]["code"]), (Some(error), &json!(-32029)));
}

#[tokio::test]
async fn the_answer_to_another_request_is_not_taken() {
    let stale =
        json!({ "jsonrpc": "2.0", "id": -1, "result": { "structuredContent": { "a": 1 } } });
    let fake = Fake::calls(move |_| {
        axum::response::IntoResponse::into_response(axum::Json(stale.clone()))
    })
    .await;
    let answer = fake.client(Protocol::Mcp).call_raw("get_products", &json!({})).await.unwrap();
    assert_eq!((answer.is_error, answer.data), (true, None));
}
