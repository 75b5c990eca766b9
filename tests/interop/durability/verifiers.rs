//! The official SDKs' verifiers judge what we sign.

use std::path::Path;

use adcp::mode::Mode;
use adcp::server::WebhookSettings;
use adcp::wire::signing::{Algorithm, Coverage, Profile, Signer, SigningKey, sign};
use adcp_tests::peers;
use reqwest::header::HeaderMap;
use serde_json::{Map, Value, json};

use crate::support::{Buyer, Receiver, Seller, Upstream, hooked, with};

fn captured(scheme: &str, url: &str, headers: &HeaderMap, body: &str) -> Value {
    let headers: Map<_, _> = headers
        .iter()
        .map(|(name, value)| (name.to_string(), json!(value.to_str().unwrap())))
        .collect();
    json!({ "scheme": scheme, "url": url, "headers": headers, "body": body })
}

/// Both SDKs must accept each message, and refuse it with a space added to its body.
async fn assert_both_accept(jwks: Value, mut messages: Vec<Value>) {
    let expected = json!([vec![true; messages.len()], vec![false; messages.len()]].concat());
    for mut altered in messages.clone() {
        altered["body"] = json!(format!("{} ", altered["body"].as_str().unwrap()));
        messages.push(altered);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({ "jwks": jwks, "messages": messages }).to_string()).unwrap();
    let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("interop/durability");
    for (mut sdk, script) in [
        (peers::python(), here.join("verify.py")),
        (peers::node(), peers::script(here.join("verify.mjs"))),
    ] {
        let verdicts = peers::output(sdk.arg(&script).arg(file.path()));
        assert_eq!(
            serde_json::from_str::<Value>(&verdicts).unwrap(),
            expected,
            "{}",
            script.display()
        );
    }
}

#[tokio::test]
async fn both_sdks_accept_our_requests() {
    let (mut keys, mut messages) = (Vec::new(), Vec::new());
    for algorithm in [Algorithm::Ed25519, Algorithm::Es256] {
        let (key, _) = SigningKey::generate(algorithm).unwrap();
        for (scheme, profile) in
            [("3.2", Profile::V3_2), ("3.1", Profile::V3_1(Coverage::Required))]
        {
            for number in 0..8 {
                let (url, body) = (
                    "https://Seller.example:443/a/%7eb/mcp?b=2&a=1",
                    format!(r#"{{"é": {number}.0}}"#),
                );
                let mut headers = HeaderMap::new();
                sign(&key, profile, "POST", url, &mut headers, body.as_bytes()).await.unwrap();
                messages.push(captured(scheme, url, &headers, &body));
            }
        }
        keys.push(key.public_key().clone());
    }
    assert_both_accept(json!({ "keys": keys }), messages).await;
}

#[tokio::test]
async fn both_sdks_accept_the_webhooks_that_a_seller_delivers() {
    const SECRET: &str = "9f2c41d7b8e05a63c1f4e9027d5b8a36";
    let (upstream, receiver) = (Upstream::start().await, Receiver::start().await);
    upstream.books.lock().approves = true;
    let own_key =
        WebhookSettings::new().key(Mode::Mock, SigningKey::generate(Algorithm::Es256).unwrap().0);
    let (mut keys, mut agents) = (Vec::new(), Vec::new());
    for settings in [WebhookSettings::new(), own_key] {
        let agent = Seller::default().server(&upstream).webhooks(settings).spawn().await.unwrap();
        let buyer = Buyer::new(agent.url(), "a");
        for number in 0..8 {
            let url = receiver.url(&format!("/hook/%7e{number}?b=2&a=1"));
            let mut request = with(&hooked("defer", &url), json!({ "context": { "é": 1.0 } }));
            if number == 0 {
                request["push_notification_config"]["authentication"] =
                    json!({ "schemes": ["HMAC-SHA256"], "credentials": SECRET });
            }
            buyer.create(&request).await;
        }
        let published: Value = buyer.get("/.well-known/jwks.json").await.json().await.unwrap();
        keys.extend(published["keys"].as_array().unwrap().clone());
        agents.push(agent);
    }
    let messages = receiver.has(16).await.into_iter().map(|delivery| {
        let scheme = if delivery.headers.contains_key("signature") { "webhook" } else { "hmac" };
        let body = str::from_utf8(&delivery.body).unwrap();
        with(
            &captured(scheme, &receiver.url(&delivery.path), &delivery.headers, body),
            json!({ "secret": SECRET }),
        )
    });
    assert_both_accept(json!({ "keys": keys }), messages.collect()).await;
}
