//! The webhook receiver, and request signing.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use adcp::{
    client::{Event, Outcome, Protocol, Receiver},
    store::Store,
    wire::signing::{
        Algorithm, Coverage, Keyring, Legacy, Message, Profile, Signer, SigningKey, Verifier, sign,
    },
};
use adcp_tests::{buyer::buy, net::serve};
use axum::{
    Extension, Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde_json::{Value, json};

use crate::{
    fake::{BOTH, Fake, capabilities},
    typed::{bought, report, submitted},
};

const SECRET: &str = "0123456789abcdef0123456789abcdef";

fn new_key() -> SigningKey {
    SigningKey::generate(Algorithm::Ed25519).unwrap().0
}

fn trusting(key: &SigningKey) -> Keyring {
    Keyring::new().pin("seller", key.public_key().clone())
}

fn webhook(delivery: &str, status: &str) -> Value {
    let mut body = report(status, bought());
    body["idempotency_key"] = format!("{delivery:-<16}").into();
    body["operation_id"] = "op-7".into();
    body["timestamp"] = "2099-01-01T00:00:00Z".into();
    body
}

async fn post_with(url: &str, headers: HeaderMap, body: &str) -> u16 {
    let request = adcp_tests::net::http().post(url).headers(headers).body(body.to_owned());
    request.send().await.unwrap().status().as_u16()
}

async fn signed(key: &SigningKey, url: &str, body: &str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    sign(key, Profile::Webhook, "POST", url, &mut headers, body.as_bytes()).await.unwrap();
    headers
}

async fn deliver(key: &SigningKey, url: &str, body: &Value) -> u16 {
    let body = body.to_string();
    post_with(url, signed(key, url, &body).await, &body).await
}

/// Serves `receiver` before a handler that counts its runs and fails when told to.
async fn counting(receiver: impl FnOnce(&str) -> Receiver) -> (String, Arc<AtomicUsize>) {
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = runs.clone();
    let handler = move |Extension(event): Extension<Event>| async move {
        let first = counter.fetch_add(1, SeqCst) == 0;
        match event.body["message"].as_str() {
            Some("fail once") if first => return StatusCode::INTERNAL_SERVER_ERROR,
            Some("panic once") if first => panic!("a handler's bug"),
            Some("slow") => tokio::time::sleep(Duration::from_millis(200)).await,
            _ => {}
        }
        StatusCode::OK
    };
    let hooks = |origin: &str| {
        Router::new().route("/in", post(handler)).layer(receiver(&format!("{origin}/hooks/in")))
    };
    (serve(|origin| Router::new().nest("/hooks", hooks(origin))).await + "/hooks/in", runs)
}

#[tokio::test]
async fn signatures_cover_the_bytes_as_they_came() {
    let body = r#"{"b": 1.0, "a": 2, "é": "é", "idempotency_key": "k-0123456789abcdef"}"#;
    let key = new_key();
    let (url, runs) =
        counting(|url| Receiver::new(url, trusting(&key), Store::memory()).unwrap()).await;
    let (legacy_url, legacy_runs) =
        counting(|url| Receiver::hmac(url, SECRET, Store::memory()).unwrap()).await;
    let mut mac = HeaderMap::new();
    Legacy::hmac(SECRET).unwrap().sign(&mut mac, body.as_bytes());
    let respelt = body.replace("1.0", "1");

    assert_eq!(post_with(&url, signed(&key, &url, body).await, &respelt).await, 401);
    assert_eq!(post_with(&url, signed(&new_key(), &url, body).await, body).await, 401);
    assert_eq!(post_with(&url, signed(&key, &legacy_url, body).await, body).await, 401);
    assert_eq!(post_with(&url, HeaderMap::new(), body).await, 401);
    assert_eq!(post_with(&url, mac.clone(), body).await, 401);
    assert_eq!(post_with(&legacy_url, mac.clone(), &respelt).await, 401);
    assert_eq!(post_with(&legacy_url, signed(&key, &legacy_url, body).await, body).await, 401);
    assert_eq!((runs.load(SeqCst), legacy_runs.load(SeqCst)), (0, 0));

    assert_eq!(post_with(&url, signed(&key, &url, body).await, body).await, 200);
    assert_eq!(post_with(&legacy_url, mac, body).await, 200);
    assert_eq!((runs.load(SeqCst), legacy_runs.load(SeqCst)), (1, 1));
}

#[tokio::test]
async fn an_event_is_handled_once_on_any_node() {
    let (key, store) = (new_key(), Store::memory());
    let node = || counting(|url| Receiver::new(url, trusting(&key), store.clone()).unwrap());
    let ((one, first_runs), (two, second_runs)) = (node().await, node().await);
    let mut slow = webhook("a", "completed");
    slow["message"] = "slow".into();
    let (x, y) = tokio::join!(deliver(&key, &one, &slow), deliver(&key, &two, &slow));
    assert!(matches!((x.min(y), x.max(y)), (200, 503 | 204)), "{x} {y}");
    let rows = [
        (slow, 204),
        (webhook("a", "completed"), 409),
        (webhook("b", "completed"), 204),
        (webhook("c", "failed"), 409),
        (webhook("d", "working"), 204),
        (webhook("e", "active"), 400),
        (bought(), 400),
    ];
    for (body, status) in rows {
        assert_eq!(deliver(&key, &two, &body).await, status, "{body}");
    }
    assert_eq!(first_runs.load(SeqCst) + second_runs.load(SeqCst), 1);
}

#[tokio::test]
async fn a_failed_handler_gets_the_retry() {
    for message in ["fail once", "panic once"] {
        let key = new_key();
        let (url, runs) =
            counting(|url| Receiver::new(url, trusting(&key), Store::memory()).unwrap()).await;
        let mut body = webhook("a", "completed");
        body["message"] = message.into();
        for status in [500, 200, 204] {
            assert_eq!(deliver(&key, &url, &body).await, status);
        }
        assert_eq!(runs.load(SeqCst), 2);
    }
}

#[tokio::test]
async fn a_webhook_wakes_its_task_and_only_the_agent_settles_it() {
    for protocol in BOTH {
        let (key, mut receiver) = (new_key(), None);
        let rival = new_key();
        let keys = trusting(&key).pin("rival", rival.public_key().clone());
        let mount = |origin: &str| {
            receiver
                .insert(Receiver::new(format!("{origin}/in"), keys, Store::memory()).unwrap())
                .router()
        };
        let url = serve(mount).await + "/in";
        let working = report("working", Value::Null);
        let fake = Fake::agent([
            submitted(),
            submitted(),
            working.clone(),
            working,
            report("completed", bought()),
        ])
        .await;
        let client = fake
            .client(protocol)
            .receiver(&receiver.unwrap())
            .poll_every(Duration::from_secs(3600));
        let request = buy("p");
        drop(client.create_media_buy(&request).await.unwrap());
        let Outcome::Pending(task) = client.create_media_buy(&request).await.unwrap() else {
            panic!("not pending")
        };
        let sent = fake.inputs("create_media_buy");
        assert_eq!(
            (&sent[0], &sent[0]["push_notification_config"]["url"]),
            (&sent[1], &json!(url))
        );

        let waiting = tokio::spawn(task.into_future());
        let polled = async |times| {
            while fake.inputs("get_task_status").len() < times {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        polled(1).await;
        let mut forged = webhook("a", "completed");
        forged["result"]["media_buy_id"] = "forged".into();
        assert_eq!(deliver(&rival, &url, &forged).await, 204);
        polled(2).await;
        assert_eq!(deliver(&key, &url, &webhook("b", "completed")).await, 204);
        assert_eq!(waiting.await.unwrap().unwrap().media_buy_id, "mb-1");
    }
}

#[tokio::test]
async fn requests_are_signed_in_the_profile_that_the_agent_declares() {
    let rows = [
        ("3.2", "required", Profile::V3_2),
        ("3.1", "required", Profile::V3_1(Coverage::Required)),
        ("3.2", "forbidden", Profile::V3_1(Coverage::Forbidden)),
    ];
    for (protocol, (release, coverage, profile)) in
        BOTH.into_iter().flat_map(|p| rows.map(|row| (p, row)))
    {
        let mut declared = capabilities();
        declared["adcp"]["supported_versions"] = json!([release]);
        declared["request_signing"] =
            json!({ "supported": true, "covers_content_digest": coverage });
        let (fake, key) =
            (Fake::agent_with(declared, |seen| seen.answer(bought())).await, new_key());
        let client = fake.client(protocol).signer(key.clone());
        client.create_media_buy(buy("p")).await.unwrap().wait().await.unwrap();
        let seen = fake.seen().pop().unwrap();
        let url = format!("{}{}", fake.url, seen.path);
        let message =
            Message { method: "POST", url: &url, headers: &seen.headers, body: &seen.bytes };
        Verifier::new(profile, trusting(&key)).verify(&message).await.unwrap();
        assert_eq!(seen.path, if protocol == Protocol::Mcp { "/mcp" } else { "/a2a" });
    }
}
