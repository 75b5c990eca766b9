//! Subscribers, the proof of their endpoints, and `account.status_changed`.

use std::time::Duration;

use adcp::mode::Mode;
use adcp::server::Spawned;
use adcp::server::WebhookSettings;
use adcp::store::{Store, Write};
use adcp::types::json::Doc;
use adcp_tests::net::serve;
use adcp_tests::shop::{Shop, call};
use axum::extract::Path;
use axum::http::HeaderMap;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::{entry, list, start, sync, with};

/// A buyer's endpoint, which echoes a challenge only under `/echo`.
struct Endpoint {
    origin: String,
    received: UnboundedReceiver<(HeaderMap, Value)>,
}

impl Endpoint {
    async fn start() -> Endpoint {
        let (sender, received) = unbounded_channel();
        let take =
            async move |Path(path): Path<String>, headers: HeaderMap, Json(body): Json<Value>| {
                let echo = if path == "echo" { body["challenge"].clone() } else { json!("other") };
                sender.send((headers, body)).unwrap();
                Json(json!({ "challenge": echo }))
            };
        Endpoint { origin: serve(|_| Router::new().route("/{path}", post(take))).await, received }
    }

    fn subscriber(&self, id: &str, path: &str) -> Value {
        json!({ "subscriber_id": id, "url": format!("{}/{path}", self.origin), "event_types": ["account.status_changed"] })
    }

    /// The next message, which must be signed and fit its schema.
    async fn next(&mut self, schema: &str) -> Value {
        let (headers, body) = tokio::time::timeout(Duration::from_secs(60), self.received.recv())
            .await
            .unwrap()
            .unwrap();
        assert!(headers.contains_key("signature"));
        let (schema, text) =
            (adcp::schema::Schemas::pinned().get(schema).unwrap(), body.to_string());
        schema.validate(Doc::parse(text.as_bytes()).unwrap().root()).unwrap();
        body
    }
}

fn subscribing(subscribers: Value) -> Value {
    with(entry("a.example"), json!({ "notification_configs": subscribers }))
}

#[tokio::test]
async fn an_active_subscriber_must_prove_its_endpoint_once() {
    let ((_, agent), mut endpoint) = (start().await, Endpoint::start().await);
    let legacy =
        json!({ "authentication": { "schemes": ["Bearer"], "credentials": "secret-".repeat(5) } });
    let good = with(endpoint.subscriber("good", "echo"), legacy);
    let paused = with(endpoint.subscriber("paused", "deaf"), json!({ "active": false }));
    let synced = sync(&agent, "mock", subscribing(json!([good, paused]))).await;
    assert_eq!(synced["notification_configs"][0]["active"], true, "{synced}");
    let challenge = endpoint.next("core/webhook-challenge.json").await;
    assert_eq!(
        (&challenge["account_id"], &challenge["seller_agent_url"]),
        (&synced["account_id"], &json!(agent.url()))
    );
    assert_eq!(challenge["delivery_auth"]["mode"], "Bearer");
    assert!(!format!("{synced}{challenge}").contains("secret-"));

    let refused =
        sync(&agent, "mock", subscribing(json!([good, endpoint.subscriber("paused", "deaf")])))
            .await;
    let error = &refused["errors"][0];
    assert_eq!(
        [&error["code"], &error["field"]],
        ["VALIDATION_ERROR", "accounts[0].notification_configs[1].url"]
    );
    assert_eq!(endpoint.next("core/webhook-challenge.json").await["subscriber_id"], "paused");
    assert!(endpoint.received.is_empty());
    assert_eq!(
        list(&agent, "mock", json!({})).await[0]["notification_configs"],
        synced["notification_configs"]
    );
}

#[tokio::test]
async fn a_live_account_takes_no_loopback_subscriber_even_paused() {
    let ((_, agent), endpoint) = (start().await, Endpoint::start().await);
    for active in [true, false] {
        let subscriber = with(endpoint.subscriber("s", "echo"), json!({ "active": active }));
        let refused = sync(&agent, "live", subscribing(json!([subscriber]))).await;
        assert_eq!(refused["errors"][0]["field"], "accounts[0].notification_configs[0].url");
    }
    assert!(endpoint.received.is_empty());
}

#[tokio::test]
async fn an_event_type_of_a_media_buy_fails_only_its_entry() {
    let (_, agent) = start().await;
    let subscriber = json!({ "subscriber_id": "s", "url": "https://buyer.example", "event_types": ["creative.purged", "final"] });
    let refused = sync(&agent, "mock", subscribing(json!([subscriber]))).await;
    assert_eq!(refused["errors"][0]["field"], "notification_configs[0].event_types[1]");
}

#[tokio::test]
async fn an_event_that_is_never_sent_cannot_be_subscribed_to() {
    let (shop, endpoint) = (Shop::default(), Endpoint::start().await);
    let listed =
        WebhookSettings::new().allow(Mode::Live, endpoint.origin.trim_start_matches("http://"));
    let agent = shop.server().webhooks(listed).spawn().await.unwrap();
    for event in ["product.priced", "signal.created", "reporting.delivery_ready", "creative.purged"]
    {
        let events = json!({ "event_types": ["account.status_changed", event] });
        let subscriber = with(endpoint.subscriber("s", "echo"), events);
        for brand in ["a.example", "a.new"] {
            let asked = with(entry(brand), json!({ "notification_configs": [subscriber] }));
            let refused = sync(&agent, "live", asked).await;
            assert_eq!(refused["errors"][0]["field"], "notification_configs[0].event_types[1]");
        }
    }
    assert!(endpoint.received.is_empty() && shop.calls("provision").is_empty());
    assert_eq!(list(&agent, "live", json!({})).await.len(), 0);
}

#[tokio::test]
async fn a_change_in_the_sellers_own_records_is_announced_with_no_call() {
    let (shop, store, mut endpoint) = (Shop::default(), Store::memory(), Endpoint::start().await);
    let listed =
        WebhookSettings::new().allow(Mode::Live, endpoint.origin.trim_start_matches("http://"));
    let server = || shop.server().store(store.clone()).webhooks(listed.clone()).spawn();
    let agent = server().await.unwrap();
    shop.0.lock().statuses.insert("a.example".into(), "pending_approval");
    let paused = with(endpoint.subscriber("paused", "echo"), json!({ "active": false }));
    let synced =
        sync(&agent, "live", subscribing(json!([paused, endpoint.subscriber("s", "echo")]))).await;
    endpoint.next("core/webhook-challenge.json").await;
    agent.shutdown().await;

    // The seller approves the account, and the time for the next look comes.
    shop.0.lock().statuses.clear();
    let watched = store.due("account", i64::MAX, 1).await.unwrap().remove(0);
    store.commit(vec![Write::put(watched.key, watched.value).due(0)]).await.unwrap();
    let agent = server().await.unwrap();
    let event = endpoint.next("core/account-status-changed-webhook.json").await;
    let told =
        ["subscriber_id", "previous_status", "status", "reason_code"].map(|member| &event[member]);
    assert_eq!(told, ["s", "pending_approval", "active", "seller_approved"]);
    assert_eq!(event["account_id"], synced["account_id"]);
    assert_eq!(list(&agent, "live", json!({})).await[0]["revision"], 2);
}

#[tokio::test]
async fn a_deployment_with_other_capabilities_is_announced() {
    let (shop, store, mut endpoint) = (Shop::default(), Store::memory(), Endpoint::start().await);
    let version = async |agent: &Spawned| {
        let capabilities = call(agent, "mock", "get_adcp_capabilities", json!({})).await;
        capabilities["adcp"]["capability_changes"]["capabilities_version"].clone()
    };
    let agent = shop.server().store(store.clone()).spawn().await.unwrap();
    let subscriber =
        with(endpoint.subscriber("s", "echo"), json!({ "event_types": ["capabilities.changed"] }));
    let request = json!({ "notification_configs": [subscriber] });
    for action in ["updated", "unchanged"] {
        let answer = call(&agent, "mock", "sync_agent_notification_configs", request.clone()).await;
        assert_eq!(answer["action"], action, "{answer}");
    }
    endpoint.next("core/agent-webhook-challenge.json").await;
    let first = version(&agent).await;
    agent.shutdown().await;
    assert_eq!(version(&shop.server().spawn().await.unwrap()).await, first);

    let billing = json!({ "account": { "supported_billing": ["agent"] } });
    let agent = shop.server().capabilities(billing).store(store).spawn().await.unwrap();
    let event = endpoint.next("core/capabilities-changed-webhook.json").await;
    assert_eq!(event["capabilities_version"], version(&agent).await);
    assert_ne!(event["capabilities_version"], first);
}
