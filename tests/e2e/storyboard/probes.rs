//! The tasks that the runner performs itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use adcp::storyboard::{Bundle, Report, WebhookListener};
use adcp::wire::signing::{Algorithm, Profile, Signer, SigningKey, sign};
use adcp_tests::net;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::agent::{Agent, Call, assert_verdicts, refusal, run, steps};
use crate::checks::assert_tells_apart;

fn documents(all: impl IntoIterator<Item = (&'static str, Value)>) -> Router {
    all.into_iter().fold(Router::new(), |routes, (path, document)| {
        routes.route(path, get(|| async { Json(document) }))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Sender {
    Right,
    Silent,
    /// Has a new key for each attempt.
    Forgetful,
    Unsigned,
    /// Signs once, for every attempt.
    Repeating,
}

/// Runs `expectation` on an agent that publishes its key, and sends a webhook until it is taken.
async fn webhooks(sender: Sender, expectation: &str) -> Report {
    let key = Arc::new(SigningKey::generate(Algorithm::Ed25519).unwrap().0);
    let keys = json!({ "keys": [key.public_key()] });
    let routes = |origin: &str| {
        let brand = json!({ "agents": [{ "url": format!("{origin}/mcp"), "jwks_uri": format!("{origin}/keys") }] });
        documents([("/brand.json", brand), ("/keys", keys)])
    };
    let answer = move |call: &Call| {
        if let Some(url) =
            call.input["url"].as_str().filter(|_| sender != Sender::Silent).map(str::to_owned)
        {
            let key = key.clone();
            tokio::spawn(async move {
                let mut headers = HeaderMap::new();
                for attempt in 0..5 {
                    let event = if sender == Sender::Forgetful { attempt } else { 0 };
                    let body = json!({ "idempotency_key": format!("event-{event:016}"), "operation_id": "op" }).to_string();
                    if sender != Sender::Unsigned && (sender != Sender::Repeating || attempt == 0) {
                        sign(&key, Profile::Webhook, "POST", &url, &mut headers, body.as_bytes())
                            .await
                            .unwrap();
                    }
                    let sent =
                        net::http().post(&url).headers(headers.clone()).body(body).send().await;
                    if sent.is_ok_and(|answer| answer.status().is_success()) {
                        break;
                    }
                }
            });
        }
        json!({ "identity": { "brand_json_url": format!("{}/brand.json", call.origin) } })
    };
    let agent = Agent::with_routes("get_adcp_capabilities create_media_buy", routes, answer).await;
    let story = steps(&format!(
        "id: keys, task: fetch_brand_jwks
         id: purpose, task: assert_jwks_purpose
         id: buy, task: create_media_buy, sample_request: {{ url: '{{{{runner.webhook_url:buy}}}}' }}
         id: hook, triggered_by: buy, task: {expectation}"
    ));
    assert_verdicts(&agent.run(&story).await, "requirement_unmet");
    run(agent.runner().webhooks(WebhookListener::loopback().await.unwrap()), &story).await
}

#[tokio::test]
async fn webhooks_are_awaited_retried_and_verified() {
    for (sender, expectation, verdict) in [
        (Sender::Right, "expect_webhook, filter: { body: { operation_id: op } }", "passed"),
        (
            Sender::Right,
            "expect_webhook, filter: { body: { operation_id: other } }, timeout_seconds: 0.2",
            "failed",
        ),
        (
            Sender::Right,
            "expect_webhook, webhook_payload_schema_ref: core/mcp-webhook-payload.json",
            "failed",
        ),
        (Sender::Silent, "expect_webhook, timeout_seconds: 0.1", "failed"),
        (Sender::Silent, "expect_no_webhook, timeout_seconds: 0.1", "passed"),
        (Sender::Right, "expect_no_webhook, timeout_seconds: 60", "failed"),
        (Sender::Right, "expect_webhook_retry_keys_stable", "passed"),
        (Sender::Forgetful, "expect_webhook_retry_keys_stable", "failed"),
        (Sender::Repeating, "expect_webhook_retry_keys_stable", "failed"),
        (Sender::Right, "expect_webhook_signature_valid", "passed"),
        (Sender::Unsigned, "expect_webhook_signature_valid", "failed"),
    ] {
        assert_verdicts(
            &webhooks(sender, expectation).await,
            &format!("passed passed passed {verdict}"),
        );
    }
}

#[tokio::test]
async fn the_listener_takes_no_address_that_it_did_not_give_out() {
    let listener = WebhookListener::loopback().await.unwrap();
    let answer = net::http()
        .post(format!("{}/step/buy/guess", listener.url()))
        .body("{}")
        .send()
        .await
        .unwrap();
    assert_eq!(answer.status(), 404);
}

#[tokio::test]
async fn oauth_metadata() {
    // Runs a check on an agent whose metadata is right but for one member, given as a path on its origin.
    let published = async |kind: &str, member: &str, path: &str| {
        let routes = |origin: &str| {
            let mut all = json!({
                "resource": format!("{origin}/mcp"), "authorization_servers": [format!("{origin}/tenant")],
                "issuer": format!("{origin}/tenant"), "grant_types_supported": ["client_credentials"],
                "token_endpoint": format!("{origin}/mcp"), "jwks_uri": format!("{origin}/keys"),
            });
            all[member] = format!("{origin}{path}").into();
            let paths = [
                "/.well-known/oauth-protected-resource/mcp",
                "/.well-known/oauth-authorization-server/tenant",
            ];
            documents(
                paths
                    .map(|path| (path, all.clone()))
                    .into_iter()
                    .chain([("/keys", json!({ "keys": [] }))]),
            )
        };
        let agent = Agent::with_routes("get_products", routes, |_| json!({})).await;
        let story = format!(
            "id: a, task: protected_resource_metadata\nid: b, task: oauth_auth_server_metadata, validations: [{{ check: field_present, path: issuer }}]
             id: c, task: protected_resource_metadata, validations: [{{ check: {kind} }}]"
        );
        agent.run(&steps(&story)).await
    };
    let kind = "resource_equals_agent_url";
    assert_tells_apart(
        kind,
        &published(kind, "other", "").await,
        &published(kind, "resource", "/other").await,
    );
    let kind = "oauth_metadata_graph";
    for (member, code) in [
        ("resource", "oauth_resource_mismatch"),
        ("issuer", "oauth_issuer_mismatch"),
        ("jwks_uri", "oauth_jwks_unavailable"),
        ("authorization_endpoint", "oauth_endpoint_unreachable"),
    ] {
        let wrong = published(kind, member, "/nowhere").await;
        assert_tells_apart(kind, &published(kind, "other", "").await, &wrong);
        assert!(wrong.to_string().contains(code), "{wrong}");
    }
    let without = Agent::new("get_products", |_| json!({})).await;
    let story =
        steps("id: a, task: protected_resource_metadata\nid: b, task: oauth_auth_server_metadata");
    assert_verdicts(&without.run(&story).await, "oauth_not_advertised oauth_not_advertised");
}

#[tokio::test]
async fn a_rate_limit_is_not_replayed() {
    let story = steps(
        "id: a, task: expect_rate_limit_not_replayed, rate_limit_trip: { trip_target_task: sync_creatives, trip_target_sample_request: {}, max_attempts: 5 }, validations: [{ check: replay_not_cached_rate_limit }]",
    );
    let limited_at = async |calls: std::ops::Range<usize>| {
        let (count, mut limit) = (AtomicUsize::new(0), refusal("RATE_LIMITED"));
        limit["adcp_error"]["retry_after"] = 0.into();
        let answer = move |_: &Call| {
            if calls.contains(&count.fetch_add(1, Ordering::SeqCst)) {
                limit.clone()
            } else {
                json!({})
            }
        };
        Agent::new("sync_creatives", answer).await.run(&story).await
    };
    assert_tells_apart(
        "replay_not_cached_rate_limit",
        &limited_at(2..3).await,
        &limited_at(2..9).await,
    );
    assert_verdicts(&limited_at(0..0).await, "rate_limit_not_triggered");
}

#[tokio::test]
async fn catalog_values_must_be_encoded_in_a_preview() {
    let story = steps(
        "id: a, task: build_creative, sample_request: {}
         id: b, task: expect_substitution_safe, source_path: /html, macro_template: 'https://t.example/i?sku={SKU}', catalog_bindings: [{ macro: '{SKU}', raw_value: 'a&b=é' }]",
    );
    for (values, verdict) in [
        (&["a%26b%3D%C3%A9"][..], "passed"),
        (&["a&amp;b=é"], "failed"),
        (&["a%26b%3D%C3%A9", "a&b=c"], "failed"),
        (&[], "failed"),
    ] {
        let html: String = values
            .iter()
            .map(|value| format!("<img src=\"https://t.example/i?sku={value}\">"))
            .collect();
        assert_verdicts(
            &Agent::new("build_creative", move |_| json!({ "html": html })).await.run(&story).await,
            &format!("passed {verdict}"),
        );
    }
}

#[tokio::test]
async fn vectors_and_bad_credentials_go_to_the_endpoints_that_the_user_names() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("v.json"), r#"{"negative":[{"id":"bare","payload":{}}]}"#)
        .unwrap();
    let yaml = "id: posts\nphases:\n  - id: p\n    steps:
      - { id: a, task: replay_webhook_vector, vector_ref: 'v.json#negative/bare' }
      - { id: b, task: trusted_match_missing_auth_context_probe, validations: [{ check: http_status, value: 401 }] }
      - { id: c, task: trusted_match_invalid_auth_identity_probe, validations: [{ check: http_status, value: 401 }] }";
    std::fs::write(folder.path().join("posts.yaml"), yaml).unwrap();
    let story = Bundle::from_dir(folder.path()).unwrap().get("posts").unwrap();
    let agent = Agent::new("get_products", |_| json!({})).await;
    assert_verdicts(&agent.run(&story).await, "not_applicable");
    for (status, expected) in [
        (StatusCode::UNAUTHORIZED, "passed passed passed"),
        (StatusCode::OK, "failed failed failed"),
    ] {
        let url =
            net::serve(|_| Router::new().route("/", post(move || async move { status }))).await;
        let runner = ["webhook", "context", "identity"]
            .into_iter()
            .fold(agent.runner(), |runner, name| runner.endpoint(name, &url));
        assert_verdicts(&run(runner, &story).await, expected);
    }
}
