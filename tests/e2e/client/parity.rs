//! One table of calls, to which our server gives the same AdCP answers over MCP, A2A 1.0 and A2A 0.3.

use adcp::{Client, types::Wire};
use adcp_tests::buyer::{ask, buy};
use serde_json::{Value, json};

use crate::seller::{NEEDS_APPROVAL, SECRET_HOST, Seller, ways};

/// A caller, a tool, its request, and what the answer has at some pointers. Null there means absent.
type Row = (&'static str, &'static str, Value, Value);

fn set(mut request: Value, changes: Value) -> Value {
    for (pointer, value) in changes.as_object().unwrap() {
        let (parent, member) = pointer.rsplit_once('/').unwrap();
        request.pointer_mut(parent).unwrap()[member] = value.clone();
    }
    request
}

fn table() -> Vec<Row> {
    let context = json!({ "t": "a1", "n": null });
    let find = |changes| set(ask().to_value(), changes);
    let keyed = |key: &str, changes| {
        set(set(buy("p").to_value(), json!({ "/idempotency_key": format!("{key:-<16}") })), changes)
    };
    let update = |key: &str, changes| {
        let account = &buy("p").to_value()["account"];
        set(
            json!({ "idempotency_key": format!("{key:-<16}"), "account": account, "media_buy_id": "mb-1" }),
            changes,
        )
    };
    let code = |code: &str| json!({ "/adcp_error/code": code, "/errors/0/code": code, "/status": "failed", "/context": null });
    let invalid =
        |field: &str| json!({ "/adcp_error/code": "INVALID_REQUEST", "/adcp_error/field": field });
    let (products, create) = ("get_products", "create_media_buy");
    let mut rows = vec![
        (
            "ann",
            "get_adcp_capabilities",
            json!({}),
            json!({ "/adcp/major_versions": [3], "/media_buy/supported_pricing_models": null, "/context": null }),
        ),
        (
            "liv",
            "get_adcp_capabilities",
            json!({}),
            json!({ "/status": "completed", "/compliance_testing": null }),
        ),
        (
            "ann",
            products,
            find(json!({})),
            json!({
                "/products/0/reporting_capabilities/x_crop": { "top": 2 },
                "/products/0/format_ids/0/agent_url": "https://formats.example",
                "/sandbox": true,
            }),
        ),
        ("liv", products, find(json!({})), json!({ "/status": "completed", "/sandbox": null })),
        (
            "ann",
            products,
            find(json!({ "/adcp_version": "3.9" })),
            json!({ "/adcp_version": "3.2", "/status": "completed" }),
        ),
        (
            "ann",
            products,
            find(json!({ "/brief": "vague" })),
            json!({ "/status": "input-required", "/message": "Which market?" }),
        ),
        ("ann", products, find(json!({ "/brief": "error" })), code("SERVICE_UNAVAILABLE")),
        ("ann", products, find(json!({ "/brief": "panic" })), code("SERVICE_UNAVAILABLE")),
        ("ann", products, json!([]), code("INVALID_REQUEST")),
        ("", products, find(json!({})), json!({ "/adcp_error/code": "AUTH_MISSING" })),
        (
            "ann",
            create,
            keyed("a", json!({})),
            json!({ "/media_buy_id": "mb-1", "/replayed": null }),
        ),
        (
            "ann",
            create,
            keyed("a", json!({ "/context": context })),
            json!({ "/media_buy_id": "mb-1", "/replayed": true, "/context": context }),
        ),
        (
            "ann",
            create,
            keyed("a", json!({ "/packages/0/budget": 6000 })),
            json!({
                "/adcp_error/code": "IDEMPOTENCY_CONFLICT", "/adcp_error/recovery": "correctable", "/adcp_error/field": null, "/adcp_error/details": null,
            }),
        ),
        ("ann", create, keyed("b", json!({ "/start_time": "soon" })), invalid("start_time")),
        (
            "ann",
            create,
            keyed("c", json!({ "/packages/0/budget": -500, "/context": context })),
            json!({ "/adcp_error/field": "packages[0].budget", "/context": context }),
        ),
        (
            "ann",
            create,
            keyed("d", json!({ "/packages/0/budget": 5, "/context": context })),
            json!({ "/adcp_error/code": "BUDGET_TOO_LOW", "/context": context }),
        ),
        (
            "ann",
            "update_media_buy",
            update("e", json!({ "/revision": 6.5, "/paused": true })),
            invalid("revision"),
        ),
        (
            "ann",
            "update_media_buy",
            update("f", json!({ "/revision": 5.0, "/daily_budget_cap": null })),
            json!({ "/revision": 6 }),
        ),
        (
            "ann",
            "update_media_buy",
            update("g", json!({ "/paused": true })),
            json!({ "/status": "completed" }),
        ),
        (
            "ann",
            create,
            keyed("h", json!({ "/packages/0/budget": NEEDS_APPROVAL })),
            json!({ "/status": "submitted", "/task_id": "?" }),
        ),
        ("bob", "get_task_status", json!({ "task_id": "unknown" }), code("REFERENCE_NOT_FOUND")),
    ];
    let unsupported = json!({ "/adcp_error/code": "VERSION_UNSUPPORTED", "/adcp_error/details/supported_versions": ["3.0", "3.1", "3.2"] });
    let tools = [
        products,
        create,
        "update_media_buy",
        "get_adcp_capabilities",
        "get_task_status",
        "comply_test_controller",
    ];
    rows.extend(
        tools.map(|tool| ("ann", tool, json!({ "adcp_major_version": 99 }), unsupported.clone())),
    );
    rows
}

/// Blanks what differs from run to run: times, task ids and the agent's own port.
fn steady(value: &mut Value, origin: &str) {
    match value {
        Value::Object(members) => {
            members.get_mut("task_id").into_iter().for_each(|id| *id = "?".into());
            members.values_mut().for_each(|member| steady(member, origin));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| steady(item, origin)),
        Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => text.clear(),
        Value::String(text) => *text = text.replace(origin, ""),
        _ => {}
    }
}

fn caller(client: &Client, name: &str) -> Client {
    if name.is_empty() { client.clone() } else { client.clone().bearer(name) }
}

#[tokio::test]
async fn every_transport_gives_the_same_answers() {
    let mut transcripts = Vec::new();
    for way in 0..3 {
        let seller = Seller::default();
        let agent = seller.server().spawn().await.unwrap();
        let client = &ways(&agent.base_url()).await[way];
        let mut transcript = Vec::new();
        for (name, tool, request, expected) in table() {
            let answer = caller(client, name).call_raw(tool, &request).await.unwrap();
            assert!(!answer.body.to_string().contains(SECRET_HOST));
            let mut data = answer.data.unwrap_or_else(|| panic!("way {way}: {}", answer.body));
            assert_eq!(answer.is_error, data.get("adcp_error").is_some(), "way {way}: {data}");
            assert_eq!(
                answer.body.get("error").is_some(),
                name.is_empty(),
                "way {way}: {}",
                answer.body
            );
            steady(&mut data, &agent.base_url());
            for (pointer, value) in expected.as_object().unwrap() {
                let wanted = Some(value).filter(|value| !value.is_null());
                assert_eq!(
                    data.pointer(pointer),
                    wanted,
                    "way {way}: {pointer} of {tool} {request}: {data}"
                );
            }
            transcript.push((answer.status, data));
        }
        let writes = seller.writes();
        assert_eq!(writes.len(), 4, "two buys and two updates reached the handlers");
        assert_eq!(
            (writes[1].get("daily_budget_cap"), writes[2].get("daily_budget_cap")),
            (Some(&Value::Null), None)
        );
        assert_eq!(writes[1]["revision"].to_string(), "5");
        transcripts.push(transcript);
    }
    for (row, over_mcp) in transcripts[0].iter().enumerate() {
        assert_eq!((&transcripts[1][row], &transcripts[2][row]), (over_mcp, over_mcp), "row {row}");
    }
}

#[tokio::test]
async fn a_key_and_a_task_are_the_same_on_every_transport_and_hidden_from_other_callers() {
    let seller = Seller::default();
    let agent = seller.server().spawn().await.unwrap();
    let clients = ways(&agent.base_url()).await;
    let request = set(buy("p").to_value(), json!({ "/packages/0/budget": NEEDS_APPROVAL }));
    let mut ids = Vec::new();
    for client in &clients {
        let ann = caller(client, "ann");
        let task =
            ann.call_raw("create_media_buy", &request).await.unwrap().task().unwrap().clone();
        assert_eq!(ann.wait_json(&task).await.unwrap()["media_buy_id"], "mb-1");
        let poll = async |id: &str| {
            caller(client, "bob")
                .call_raw("get_task_status", &json!({ "task_id": id }))
                .await
                .unwrap()
        };
        let foreign = poll(&task.task_id).await;
        assert_eq!(foreign.error.as_ref().unwrap()["code"], "REFERENCE_NOT_FOUND");
        assert_eq!(foreign.data, poll("unknown").await.data);
        ids.push(task.task_id);
    }
    assert_eq!((&ids[1], &ids[2], seller.writes().len()), (&ids[0], &ids[0], 1));
}
