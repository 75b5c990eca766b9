//! Task webhooks, from registration to the receiver's verdict.

use std::net::IpAddr;
use std::sync::Arc;

use adcp::mode::Mode;
use adcp::schema::Schemas;
use adcp::server::WebhookSettings;
use adcp::store::Store;
use adcp::types::json::Doc;
use adcp::wire::signing::{
    Algorithm, Jwks, Keyring, Legacy, Message, Profile, Signer, SigningKey, Verifier,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::*;

const SECRET: &str = "9f2c41d7b8e05a63c1f4e9027d5b8a36";

async fn approving() -> Upstream {
    let upstream = Upstream::start().await;
    upstream.books.lock().approves = true;
    upstream
}

/// The id of the published key that signed a delivery.
async fn signer(buyer: &Buyer, receiver: &Receiver, delivery: &Delivery) -> String {
    let keys: Jwks = buyer.get("/.well-known/jwks.json").await.json().await.unwrap();
    let message = Message {
        method: "POST",
        url: &receiver.url(&delivery.path),
        headers: &delivery.headers,
        body: &delivery.body,
    };
    Verifier::new(Profile::Webhook, Keyring::new().pin("seller", keys))
        .verify(&message)
        .await
        .unwrap()
        .kid
}

async fn drained(store: &Store) {
    until("an empty outbox", || async {
        store.due("webhook", i64::MAX, 1).await.unwrap().is_empty().then_some(())
    })
    .await;
}

fn assert_valid(schema: &str, json: &[u8]) {
    Schemas::pinned().get(schema).unwrap().validate(Doc::parse(json).unwrap().root()).unwrap();
}

#[tokio::test]
async fn f14_f15_a_retry_keeps_its_key_and_bytes_and_a_replay_sends_nothing() {
    let (upstream, receiver, store) = (approving().await, Receiver::start().await, Store::memory());
    let agent = Seller::default().server(&upstream).store(store.clone()).spawn().await.unwrap();
    let (buyer, context) = (Buyer::new(agent.url(), "a"), json!({ "name": "café", "n": null }));
    let mut request =
        with(&hooked("defer", &receiver.url("/hook/zzz?a=1")), json!({ "context": context }));
    request["push_notification_config"]["token"] = "echo-this-token-back".into();
    receiver.statuses.lock().push_back(503);
    let submitted = buyer.create(&request).await;

    let deliveries = receiver.has(2).await;
    for delivery in &deliveries {
        assert!(signer(&buyer, &receiver, delivery).await.starts_with("mock-"));
        assert_valid("core/mcp-webhook-payload.json", &delivery.body);
    }
    assert_eq!(deliveries[0].body, deliveries[1].body);
    assert_ne!(deliveries[0].headers["signature"], deliveries[1].headers["signature"]);
    assert!(str::from_utf8(&deliveries[0].body).unwrap().contains("café"));
    let event = &deliveries[0].json;
    assert_eq!(
        (&event["operation_id"], &event["context"], &event["token"]),
        (&json!("op-7"), &context, &json!("echo-this-token-back"))
    );
    assert_eq!(
        (&event["task_id"], &event["result"]),
        (&submitted["task_id"], &buyer.poll(&submitted).await["result"])
    );

    assert_eq!(buyer.create(&request).await, replayed(&submitted));
    assert_eq!(
        buyer.create(&hooked("plain", &receiver.url("/inline"))).await["status"],
        "completed"
    );
    drained(&store).await;
    assert_eq!(receiver.deliveries.lock().len(), 2);
}

#[tokio::test]
async fn each_change_of_status_is_one_valid_event() {
    let (upstream, receiver) = (Upstream::start().await, Receiver::start().await);
    let agent = Seller::default().server(&upstream).spawn().await.unwrap();
    Buyer::new(agent.url(), "a").create(&hooked("defer-asking", &receiver.url("/hook"))).await;
    for (seen, state) in [(1, "working"), (2, "refused")] {
        receiver.has(seen).await;
        upstream.set_state(0, state);
    }
    let events = receiver.has(3).await;
    assert_eq!(
        Vec::from_iter(events.iter().map(|event| &event.json["status"])),
        ["input-required", "working", "failed"]
    );
    assert_eq!(events[2].json["result"]["errors"][0]["code"], "POLICY_VIOLATION");
    assert_ne!(events[0].json["idempotency_key"], events[1].json["idempotency_key"]);
    events.iter().for_each(|event| assert_valid("core/mcp-webhook-payload.json", &event.body));
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn legacy_credentials_authenticate_and_are_never_shown_or_kept() {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(move || writer.clone());
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap();
    for scheme in ["HMAC-SHA256", "Bearer"] {
        let (upstream, receiver, store) =
            (approving().await, Receiver::start().await, Store::memory());
        let agent = Seller::default().server(&upstream).store(store.clone()).spawn().await.unwrap();
        let (buyer, block) =
            (Buyer::new(agent.url(), "a"), json!({ "schemes": [scheme], "credentials": SECRET }));
        let mut request = with(
            &hooked("defer", &receiver.url("/private-path")),
            json!({ "context": { "name": "é" } }),
        );
        request["push_notification_config"]["authentication"] = block.clone();
        request["ext"] = json!({ "lists": [{ "auth_token": SECRET, "X-Api-Key": SECRET }] });
        // 409 ends the retries.
        receiver.statuses.lock().push_back(409);
        let submitted = buyer.create(&request).await;
        let history = json!({ "task_id": submitted["task_id"], "include_history": true, "include_result": true });
        let early = buyer.call("get_task_status", &history).await;

        let delivery = receiver.has(1).await.remove(0);
        Legacy::from_block(&block).unwrap().verify(&delivery.headers, &delivery.body).unwrap();
        assert!(!delivery.headers.contains_key("signature"));
        drained(&store).await;
        assert_eq!(
            (receiver.deliveries.lock().len(), &early["history"][0]["data"]["po_number"]),
            (1, &json!("defer"))
        );
        let stored = store.list("task", r#"["a","mock"]"#, None, 1).await.unwrap().remove(0).value;
        let shown =
            format!("{submitted}{early}{}{}", delivery.json, str::from_utf8(&stored).unwrap());
        assert!(!shown.contains(SECRET), "{shown}");
    }
    let log = String::from_utf8(log.0.lock().clone()).unwrap();
    assert!(
        log.contains("webhook abandoned") && !log.contains(SECRET) && !log.contains("private-path")
    );
}

#[tokio::test]
async fn a_dead_receivers_backlog_delays_no_other() {
    let (upstream, receiver, store) = (approving().await, Receiver::start().await, Store::memory());
    let agent = Seller::default().server(&upstream).store(store.clone()).spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "a");
    // More than one look at the outbox reads. In single file they would take half an hour.
    for _ in 0..180 {
        buyer.create(&hooked("defer", &receiver.url("/dead"))).await;
    }
    until("the backlog", || async {
        (store.due("webhook", i64::MAX, 999).await.unwrap().len() == 180).then_some(())
    })
    .await;
    buyer.create(&hooked("defer", &receiver.url("/alive"))).await;
    assert_eq!(receiver.has(1).await[0].path, "/alive");
    let backlog = store.due("webhook", i64::MAX, 999).await.unwrap();
    let untried = backlog
        .iter()
        .filter(|record| serde_json::from_slice::<Value>(&record.value).unwrap()["attempts"] == 0);
    assert!(untried.count() > 50, "it did not wait for its turn behind them");
}

#[tokio::test]
async fn a_registration_that_could_not_be_honoured_is_refused_before_the_upstream() {
    let (upstream, live) = (Upstream::start().await, Upstream::start().await);
    let never = WebhookSettings::new()
        .resolver(|host: &str| -> Vec<IpAddr> { panic!("{host} was looked up") });
    let server =
        Seller::default().server(&upstream).live(&live.url, adcp::mode::Live::secret("live-key"));
    let agent = server.webhooks(never).spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "live");
    // These buys would end inline, so not even a faulty check could lead to a connection.
    let unfit = json!({ "schemes": ["Bearer"], "credentials": format!("{SECRET}\r\nx-extra: 1") });
    for (config, field) in [
        (json!({ "url": "http://buyer.example/hook", "operation_id": "op" }), "url"),
        (json!({ "url": "https://127.0.0.1/hook", "operation_id": "op" }), "url"),
        (
            json!({ "url": "https://buyer.example/hook", "operation_id": "op", "authentication": unfit }),
            "authentication",
        ),
        (json!({ "url": "https://buyer.example/hook" }), "operation_id"),
    ] {
        let refusal =
            buyer.create(&with(&buy("plain"), json!({ "push_notification_config": config }))).await;
        assert_eq!(
            (code(&refusal), &refusal["adcp_error"]["field"]),
            ("INVALID_REQUEST", &json!(format!("push_notification_config.{field}")))
        );
    }
    assert_eq!(live.orders(), 0);
    for older in [json!({ "adcp_version": "3.1" }), json!({ "adcp_major_version": 3 })] {
        let request = with(
            &buy("plain"),
            with(
                &older,
                json!({ "push_notification_config": { "url": "https://buyer.example/hook" } }),
            ),
        );
        assert_eq!(buyer.create(&request).await["status"], "completed");
    }
}

#[tokio::test]
async fn each_mode_has_its_own_destinations_and_key() {
    let (upstream, live, receiver, store) =
        (approving().await, approving().await, Receiver::start().await, Store::memory());
    let [current, next] = ["current", "next"]
        .map(|kid| SigningKey::generate(Algorithm::Es256).unwrap().0.with_kid(kid));
    let looked_up = Arc::new(Mutex::new(Vec::new()));
    let names = looked_up.clone();
    let settings = WebhookSettings::new()
        .key(Mode::Live, current.clone())
        .publish(next.public_key().clone())
        .allow(Mode::Live, receiver.origin.trim_start_matches("http://"))
        .resolver(move |host: &str| {
            names.lock().push(host.to_owned());
            Vec::new()
        });
    let server =
        Seller::default().server(&upstream).live(&live.url, adcp::mode::Live::secret("live-key"));
    let agent = server.webhooks(settings.clone()).store(store.clone()).spawn().await.unwrap();

    let tester = Buyer::new(agent.url(), "a");
    tester
        .sees(&tester.create(&hooked("defer", "https://buyer.example/hook")).await, "completed")
        .await;
    drained(&store).await;
    assert!(looked_up.lock().is_empty(), "mock mode contacts only loopback");

    let buyer = Buyer::new(agent.url(), "live");
    buyer.create(&hooked("defer", &receiver.url("/hook"))).await;
    assert_eq!(signer(&buyer, &receiver, &receiver.has(1).await[0]).await, "current");
    let published: Value = buyer.get("/.well-known/jwks.json").await.json().await.unwrap();
    assert!(published["keys"].as_array().unwrap().iter().any(|key| key["kid"] == "next"));

    let shared = Seller::default()
        .server(&upstream)
        .webhooks(settings.key(Mode::Sandbox, current.with_kid("other")));
    assert!(
        shared
            .spawn()
            .await
            .err()
            .unwrap()
            .to_string()
            .contains("must not be signed with the live key")
    );
}

#[tokio::test]
async fn a_public_agent_leads_buyers_to_its_keys() {
    let upstream = Upstream::start().await;
    let server = || Seller::default().server(&upstream).public_url("https://ads.example/");
    let agent = server().spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "a");
    let identity = buyer.call("get_adcp_capabilities", &json!({})).await["identity"].clone();
    assert_eq!(identity["brand_json_url"], "https://ads.example/.well-known/brand.json");
    let brand: Value = buyer.get("/.well-known/brand.json").await.json().await.unwrap();
    assert_valid("brand.json", brand.to_string().as_bytes());
    let entry = &brand["agents"][0];
    assert_eq!(
        [&entry["url"], &entry["jwks_uri"]],
        ["https://ads.example/mcp", "https://ads.example/.well-known/jwks.json"]
    );

    let own =
        json!({ "identity": { "brand_json_url": "https://house.example/.well-known/brand.json" } });
    let agent = server().capabilities(own).spawn().await.unwrap();
    assert_eq!(Buyer::new(agent.url(), "a").get("/.well-known/brand.json").await.status(), 404);
}
