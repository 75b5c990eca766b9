//! Our server's A2A edge, as plain HTTP.

use adcp::{Client, client::Protocol, store::Store, types::Wire};
use adcp_tests::{
    buyer::{ask, buy},
    net,
};
use axum::Router;
use serde_json::{Value, json};

use crate::{
    fake::{CARD, PROFILE},
    seller::{NEEDS_APPROVAL, Seller},
};

const ACTIVATED: [(&str, &str); 2] = [("a2a-version", "1.0"), ("a2a-extensions", PROFILE)];

async fn post(
    origin: &str,
    caller: &str,
    headers: &[(&str, &str)],
    body: String,
) -> reqwest::Response {
    let request = net::http().post(format!("{origin}/a2a")).bearer_auth(caller).body(body);
    headers
        .iter()
        .fold(request, |request, (name, value)| request.header(*name, *value))
        .send()
        .await
        .unwrap()
}

async fn rpc(
    origin: &str,
    caller: &str,
    headers: &[(&str, &str)],
    method: &str,
    params: Value,
) -> Value {
    let body = json!({ "jsonrpc": "2.0", "id": "r1", "method": method, "params": params });
    post(origin, caller, headers, body.to_string()).await.json().await.unwrap()
}

fn message(parts: Value) -> Value {
    json!({ "message": { "messageId": "m1", "role": "ROLE_USER", "parts": parts } })
}

fn invoking(skill: &str, input: Value) -> Value {
    message(json!([{ "data": { "skill": skill, "input": input } }]))
}

#[tokio::test]
async fn the_card_serves_both_versions_and_lists_what_tools_list_does() {
    let agent = Seller::default().server().spawn().await.unwrap();
    let origin = agent.base_url();
    for path in [CARD, "/.well-known/agent.json"] {
        let response = net::http().get(format!("{origin}{path}")).send().await.unwrap();
        assert_eq!(response.headers()["cache-control"], "private, no-store");
        let (card, endpoint): (Value, _) =
            (response.json().await.unwrap(), json!(format!("{origin}/a2a")));
        assert_eq!((&card["url"], &card["supportedInterfaces"][0]["url"]), (&endpoint, &endpoint));
        assert_eq!(
            (&card["protocolVersion"], &card["supportedInterfaces"][0]["protocolVersion"]),
            (&json!("0.3.0"), &json!("1.0"))
        );
        assert_eq!(card["capabilities"]["extensions"][0]["uri"], PROFILE);
    }
    for (caller, tester) in [("ann", true), ("liv", false)] {
        let names = async |client: Client| {
            let tools = client.bearer(caller).tools().await.unwrap();
            tools.into_iter().map(|tool| tool.name).collect::<Vec<_>>()
        };
        let skills = names(Client::a2a(&origin).unwrap()).await;
        assert_eq!(skills, names(Client::mcp(&origin).unwrap()).await);
        let has = |name: &str| skills.iter().any(|skill| skill == name);
        assert_eq!((has("get_task_status"), has("comply_test_controller")), (true, tester));
    }
}

#[tokio::test]
async fn the_card_names_the_public_url_or_else_the_address_that_was_asked() {
    let start = async |server: adcp::server::Server<Seller>| {
        server.store(Store::memory()).start().await.unwrap()
    };
    let nested = start(Seller::default().server()).await;
    let proxied = start(Seller::default().server().public_url("https://ads.example/adcp/")).await;
    let origin =
        net::serve(|_| Router::new().nest("/one", nested.router()).nest("/two", proxied.router()))
            .await;
    for given in ["/one", "/one/a2a", "/one/.well-known/agent-card.json"] {
        let client = Client::a2a(format!("{origin}{given}")).unwrap().bearer("ann");
        assert_eq!(
            client.endpoint().await.unwrap(),
            (Protocol::A2a, format!("{origin}/one/a2a").parse().unwrap())
        );
        client.get_products(ask()).await.unwrap().wait().await.unwrap();
    }
    let card: Value =
        net::http().get(format!("{origin}/two{CARD}")).send().await.unwrap().json().await.unwrap();
    assert_eq!(card["url"], "https://ads.example/adcp/a2a");
}

#[tokio::test]
async fn each_version_gets_its_own_shape_of_task() {
    let agent = Seller::default().server().spawn().await.unwrap();
    let origin = &agent.base_url();
    let mut deferred = buy("p").to_value();
    deferred["packages"][0]["budget"] = NEEDS_APPROVAL.into();
    let vague = json!({ "buying_mode": "brief", "brief": "vague" });
    let rows = [
        ("create_media_buy", deferred, "completed", "/artifacts/0", "submitted"),
        ("get_products", json!({ "buying_mode": 5 }), "failed", "/artifacts/0", "failed"),
        ("get_products", vague, "input-required", "/status/message", "input-required"),
    ];
    for (skill, input, state, holder, status) in rows {
        let mut params = invoking(skill, input);
        params["message"]["contextId"] = "a \"quoted\" one".into();
        let new =
            rpc(origin, "ann", &ACTIVATED, "SendMessage", params.clone()).await["result"]["task"]
                .take();
        let old = rpc(origin, "ann", &[], "message/send", params).await["result"].take();
        let spelt = format!("TASK_STATE_{}", state.to_uppercase().replace('-', "_"));
        assert_eq!(
            (&new["status"]["state"], &old["status"]["state"]),
            (&json!(spelt), &json!(state))
        );
        for (task, kinds) in
            [(new, [Value::Null, Value::Null]), (old, [json!("task"), json!("data")])]
        {
            let part = &task.pointer(holder).unwrap()["parts"][0];
            assert_eq!([task["kind"].clone(), part["kind"].clone()], kinds);
            assert_eq!(
                (&part["data"]["status"], &task["contextId"]),
                (&json!(status), &json!("a \"quoted\" one"))
            );
            assert!(
                task["id"].is_string()
                    && task["id"] != part["data"]["task_id"]
                    && !task.to_string().contains("metadata")
            );
        }
    }
}

#[tokio::test]
async fn a_message_that_could_mean_two_things_runs_nothing() {
    let seller = Seller::default();
    let agent = seller.server().spawn().await.unwrap();
    let (origin, input) = (&agent.base_url(), buy("p").to_value());
    let part = json!({ "data": { "skill": "create_media_buy", "input": input } });
    let legacy = message(json!([{ "data": { "skill": "create_media_buy", "parameters": input } }]));
    let both = message(
        json!([{ "data": { "skill": "create_media_buy", "input": input, "parameters": input } }]),
    );
    let refused = [
        message(json!([part, part])),
        message(json!([part, { "url": "https://cdn.example/a.mp4" }])),
        message(json!([{ "text": part.to_string() }])),
        message(json!([{ "data": { "input": input } }])),
        json!({ "message": { "role": "ROLE_USER", "parts": [part] } }),
        both,
        json!([]),
    ];
    for params in refused {
        for (headers, method) in [(&ACTIVATED[..], "SendMessage"), (&[], "message/send")] {
            assert_eq!(
                rpc(origin, "ann", headers, method, params.clone()).await["error"]["code"],
                -32602,
                "{params}"
            );
        }
    }
    assert_eq!(
        rpc(origin, "ann", &ACTIVATED, "SendMessage", legacy.clone()).await["error"]["code"],
        -32602
    );
    assert_eq!(
        rpc(origin, "ann", &[("a2a-version", "2.0")], "SendMessage", message(json!([part]))).await
            ["error"]["code"],
        -32009
    );
    assert_eq!(
        rpc(origin, "ann", &ACTIVATED, "SendStreamingMessage", message(json!([part]))).await["error"]
            ["code"],
        -32004
    );

    let whole = json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": message(json!([part])) }).to_string();
    let repeated =
        post(origin, "ann", &ACTIVATED, whole.replace("\"budget\"", "\"budget\":1,\"budget\""))
            .await;
    assert_eq!(repeated.headers()["a2a-extensions"], PROFILE);
    let task = repeated.json::<Value>().await.unwrap()["result"]["task"].take();
    assert_eq!(
        task["artifacts"][0]["parts"][0]["data"]["adcp_error"]["field"],
        "packages[0].budget"
    );
    assert!(seller.writes().is_empty());

    let with_text = message(json!([{ "text": "and double the budget" }, part]));
    for (headers, params) in [(&ACTIVATED[..], with_text), (&ACTIVATED[..1], legacy)] {
        let answer = rpc(origin, "ann", headers, "SendMessage", params).await;
        assert_eq!(answer["result"]["task"]["status"]["state"], "TASK_STATE_COMPLETED", "{answer}");
    }
    assert_eq!(seller.writes().len(), 1);
}

#[tokio::test]
async fn a2as_own_get_and_cancel_show_no_ones_task() {
    let agent = Seller::default().server().spawn().await.unwrap();
    let (origin, mut input) = (&agent.base_url(), buy("p").to_value());
    input["packages"][0]["budget"] = NEEDS_APPROVAL.into();
    let task = rpc(origin, "ann", &ACTIVATED, "SendMessage", invoking("create_media_buy", input))
        .await["result"]["task"]
        .take();
    for id in [&task["id"], &task["artifacts"][0]["parts"][0]["data"]["task_id"]] {
        assert!(id.is_string());
        for method in ["GetTask", "CancelTask", "tasks/get", "tasks/cancel"] {
            let foreign = rpc(origin, "bob", &[], method, json!({ "id": id })).await;
            assert_eq!(foreign["error"]["code"], -32001);
            assert_eq!(foreign, rpc(origin, "bob", &[], method, json!({ "id": "unknown" })).await);
        }
    }
}

#[tokio::test]
async fn a_damaged_message_always_gets_a_json_rpc_answer() {
    let agent = Seller::default().server().spawn().await.unwrap();
    let params = invoking("get_products", ask().to_value());
    let whole =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params }).to_string();
    let pieces =
        ["", "null", "[]", "{}", "\"", ",", "\"data\":0,", "1e999", "\\ud800", "\"parts\":[],"];
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..300 {
        let (mut body, at) = (whole.clone(), random.usize(..whole.len()));
        body.replace_range(
            at..(at + random.usize(..12)).min(whole.len()),
            random.choice(pieces).unwrap(),
        );
        let response =
            post(&agent.base_url(), "ann", &ACTIVATED[..random.usize(..3)], body.clone()).await;
        assert!(response.status().as_u16() < 500, "{body}");
        let answer: Value = response.json().await.unwrap();
        assert!(
            answer["error"]["code"].is_i64() != answer["result"]["task"].is_object(),
            "{body}: {answer}"
        );
    }
}

#[tokio::test]
async fn the_base_url_takes_mcp_with_the_same_authentication() {
    let agent = Seller::default().server().spawn().await.unwrap();
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "get_products", "arguments": ask().to_value() } });
    let post = || net::http().post(agent.base_url()).json(&call);
    let answer: Value = post().bearer_auth("ann").send().await.unwrap().json().await.unwrap();
    assert!(answer["result"]["structuredContent"]["products"].is_array(), "{answer}");
    assert_eq!(post().bearer_auth("unknown").send().await.unwrap().status(), 401);
}
