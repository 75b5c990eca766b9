//! The HTTP client that handlers get.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use adcp::prelude::*;
use adcp::server::{Limits, Spawned};
use axum::Json;
use axum::response::{IntoResponse, Response};
use reqwest::StatusCode;
use serde_json::json;

use crate::world::{Buyer, Recorder, World, buy, by_id, code};

fn order() -> Response {
    Json(json!({ "id": "order-1", "approved": true })).into_response()
}

/// An upstream that answers with each of `statuses` in turn, and then with success.
async fn failing(statuses: &'static [u16]) -> Recorder {
    let calls = Arc::new(AtomicUsize::new(0));
    Recorder::start(move |_| match statuses.get(calls.fetch_add(1, Ordering::Relaxed)) {
        Some(status) => {
            (StatusCode::from_u16(*status).unwrap(), "db.internal:5432 refused").into_response()
        }
        None => order(),
    })
    .await
}

async fn agent_of(url: &str, secret: Secret<Live>, limits: Limits) -> (Spawned, Buyer) {
    let agent = World::new().await.bare().live(url, secret).limits(limits).spawn().await.unwrap();
    let buyer = Buyer::of(&agent, "live");
    (agent, buyer)
}

#[tokio::test]
async fn a_read_is_retried_and_a_write_is_not() {
    let upstream = failing(&[503, 502, 200, 503]).await;
    let (_agent, buyer) = agent_of(&upstream.url, Secret::none(), Limits::default()).await;
    buyer.products(None, "any").await;
    assert_eq!(upstream.take().len(), 3);

    let request = buy(by_id(Mode::Live), 100.0);
    assert_eq!(code(&buyer.call("create_media_buy", request.clone()).await), "SERVICE_UNAVAILABLE");
    assert_eq!(code(&buyer.call("create_media_buy", request).await), "IDEMPOTENCY_IN_FLIGHT");
    assert_eq!(upstream.take().len(), 1);
}

#[tokio::test]
async fn failures_become_adcp_errors_without_their_text() {
    let upstream = failing(&[400, 401, 404, 409, 429, 500]).await;
    let (_agent, buyer) = agent_of(&upstream.url, Secret::none(), Limits::default()).await;
    for expected in [
        "INVALID_REQUEST",
        "CONFIGURATION_ERROR",
        "REFERENCE_NOT_FOUND",
        "CONFLICT",
        "RATE_LIMITED",
        "SERVICE_UNAVAILABLE",
    ] {
        let answer = buyer.products(None, "any").await;
        assert_eq!(code(&answer), expected);
        assert!(
            !["db.internal", "127.0.0.1"].iter().any(|text| answer.to_string().contains(text)),
            "{answer}"
        );
    }
}

#[tokio::test]
async fn a_retried_request_offers_the_upstream_the_same_key() {
    let upstream = failing(&[429]).await;
    let (_agent, buyer) =
        agent_of(&upstream.url, Secret::api_key("x-api-key", "k"), Limits::default()).await;
    let request = buy(by_id(Mode::Live), 100.0);
    for request in [request.clone(), request.clone(), buy(by_id(Mode::Live), 100.0)] {
        buyer.call("create_media_buy", request).await;
    }
    let seen = upstream.take();
    let keys: Vec<_> = seen.iter().map(|seen| seen.header("idempotency-key")).collect();
    assert!(keys[0].len() >= 32 && keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
    assert_eq!(
        (&*seen[0].method, seen[0].header("x-api-key"), seen[0].header("x-resolved")),
        ("POST", "k", "live")
    );
}

#[tokio::test]
async fn an_oauth_token_is_reused_until_it_is_refused() {
    let issued = Arc::new(AtomicUsize::new(0));
    let upstream =
        Recorder::start(move |seen| match (&*seen.target, seen.header("authorization")) {
            ("/token", _) => {
                let token = format!("token-{}", issued.fetch_add(1, Ordering::Relaxed));
                Json(json!({ "access_token": token, "token_type": "Bearer", "expires_in": 3600 }))
                    .into_response()
            }
            ("/products/revoked", "Bearer token-0") => StatusCode::UNAUTHORIZED.into_response(),
            _ => order(),
        })
        .await;
    let secret = Secret::oauth(format!("{}/token", upstream.url), "id", "secret", Some("ads"));
    let (_agent, buyer) = agent_of(&upstream.url, secret, Limits::default()).await;
    for brief in ["a", "b", "revoked"] {
        assert_eq!(buyer.products(None, brief).await["status"], "completed");
    }
    let seen = upstream.take();
    let targets: Vec<_> = seen.iter().map(|seen| &seen.target).collect();
    assert_eq!(
        targets,
        [
            "/token",
            "/products/a",
            "/products/b",
            "/products/revoked",
            "/token",
            "/products/revoked"
        ]
    );
    assert!(
        seen[0].body.contains("grant_type=client_credentials")
            && seen[0].body.contains("scope=ads")
    );
}

#[tokio::test]
async fn a_long_or_silent_answer_is_given_up() {
    let mut limits = Limits::default();
    (limits.upstream.response_bytes, limits.upstream.timeout) = (1000, Duration::from_millis(500));
    let long = Recorder::start(|_| Json("x".repeat(2000)).into_response()).await;
    let silent =
        adcp_tests::net::serve(|_| axum::Router::new().fallback(std::future::pending::<()>)).await;
    for url in [&long.url, &silent] {
        let (_agent, buyer) = agent_of(url, Secret::none(), limits.clone()).await;
        assert_eq!(code(&buyer.products(None, "any").await), "SERVICE_UNAVAILABLE");
    }
}

#[test]
fn a_secret_is_not_shown_by_debug() {
    assert_eq!(format!("{:?}", Live::secret("hunter2")), "Secret<live>(hidden)");
}
