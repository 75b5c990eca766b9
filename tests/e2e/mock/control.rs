//! Scripts, reset and webhooks.

use std::sync::Arc;

use adcp::testing::{MockServer, Script};
use axum::response::Redirect;
use axum::routing::post as on_post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{get, order, post, request};

#[tokio::test]
async fn a_script_stands_in_for_a_route_until_it_is_used_up() {
    let mock = MockServer::spawn("sales-guaranteed").await.unwrap();
    let busy = Script::on("POST", "/v1/orders").status(429).header("Retry-After", "3");
    mock.script(busy.body(json!({ "code": "busy" })).times(2)).await.unwrap();
    for _ in 0..2 {
        let response = request(&mock, "POST /v1/orders").json(&order()).send().await.unwrap();
        assert_eq!(response.status(), 429);
        assert_eq!(response.headers()["retry-after"], "3");
        assert_eq!(response.text().await.unwrap(), r#"{"code":"busy"}"#);
    }
    assert_eq!(post(&mock, "/v1/orders", &order()).await.0, 201);
    assert_eq!(mock.count("orders").await.unwrap(), 1);
    assert_eq!(mock.traffic().await.unwrap().calls("POST /v1/orders"), 3);

    mock.script(Script::matching("*", "^/v1/").times(9)).await.unwrap();
    assert_eq!(get(&mock, "/v1/products").await.1["code"], "scripted_response");
    mock.clear_scripts().await.unwrap();
    assert_eq!(get(&mock, "/v1/products").await.0, 200);
    let refused = mock.script(Script::matching("GET", "(")).await.unwrap_err();
    assert!(refused.to_string().contains("match.path_regex"), "{refused}");
}

#[tokio::test]
async fn a_delayed_script_holds_up_no_other_call() {
    let mock = MockServer::spawn("sales-guaranteed").await.unwrap();
    mock.script(Script::on("GET", "/v1/orders").delay(std::time::Duration::MAX)).await.unwrap();
    let held = tokio::spawn(request(&mock, "GET /v1/orders").send());
    while mock.traffic().await.unwrap().total() == 0 {}
    assert_eq!(get(&mock, "/v1/orders").await.0, 200);
    assert!(!held.is_finished());
}

#[tokio::test]
async fn a_reset_returns_to_the_fixture() {
    let mock = MockServer::spawn("creative-ad-server").await.unwrap();
    let before = get(&mock, "/v1/creatives").await;
    let creative = json!({ "name": "n", "advertiser_id": "a", "format_id": "video_15s" });
    assert_eq!(post(&mock, "/v1/creatives", &creative).await.0, 201);
    mock.script(Script::on("GET", "/v1/creatives")).await.unwrap();
    mock.reset().await.unwrap();
    assert_eq!(mock.traffic().await.unwrap().total(), 0);
    assert_eq!(get(&mock, "/v1/creatives").await, before);
}

/// Every address here leads to the test's own receiver, so a call that slipped through would show.
#[tokio::test]
async fn webhooks_go_only_to_a_literal_loopback_address() {
    let received = Arc::new(Mutex::new(Vec::new()));
    let log = received.clone();
    let receiver = Router::new()
        .route("/hook", on_post(async move |Json(body): Json<Value>| log.lock().push(body)))
        .route("/moved", on_post(async || Redirect::temporary("/hook")));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(axum::serve(listener, receiver).into_future());

    let mock = MockServer::spawn("sales-social").await.unwrap();
    let emit = async |origin: &str, path: &str| {
        mock.emit_webhook(&format!("{origin}:{port}{path}"), json!({ "n": 1 })).await
    };
    for origin in [
        "http://localhost",
        "http://2130706433",
        "http://u@127.0.0.1",
        "http://127.0.0.1:p@127.0.0.1",
        "ftp://127.0.0.1",
    ] {
        let refused = emit(origin, "/hook").await.unwrap_err().to_string();
        assert!(refused.contains("A webhook goes only to"), "{origin}: {refused}");
    }
    assert_eq!(emit("http://127.0.0.1", "/moved").await.unwrap(), 307);
    assert_eq!(emit("http://127.0.0.1", "/hook").await.unwrap(), 200);
    assert_eq!(*received.lock(), [json!({ "n": 1 })]);
}
