//! OAuth access tokens.

use adcp::mode::Mode;
use adcp::platform::Caller;
use adcp::server::Jwt;
use adcp::wire::destination::Destinations;
use adcp::wire::signing::{Algorithm, RemoteKeys, Signer, SigningKey};
use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::support::*;

const ISSUER: &str = "https://login.example";
const RESOURCE: &str = "https://ads.example/mcp";

fn key() -> SigningKey {
    SigningKey::generate(Algorithm::Es256).unwrap().0.with_kid("one")
}

/// A valid token, but for the claims in `changes`, where a null removes one.
async fn token(key: &SigningKey, alg: &str, changes: Value) -> String {
    let valid = json!({ "iss": ISSUER, "aud": RESOURCE, "sub": "a", "scope": "read buy", "exp": jiff::Timestamp::now().as_second() + 3600 });
    let mut claims = with(&valid, changes);
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let signed = [json!({ "alg": alg, "kid": "one" }), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    format!(
        "{signed}.{}",
        BASE64_URL_SAFE_NO_PAD.encode(key.sign(signed.as_bytes()).await.unwrap())
    )
}

async fn ask(url: &str, bearer: &str) -> reqwest::Response {
    let who = rpc("get_products", &json!({ "buying_mode": "brief", "brief": "who" }));
    Buyer::new(url, bearer).post(who.to_string()).send().await.unwrap()
}

/// The caller that the seller saw.
pub async fn seen(answer: reqwest::Response) -> Caller {
    let answer: Value = answer.json().await.unwrap();
    let message = answer["result"]["structuredContent"]["adcp_error"]["message"].as_str();
    serde_json::from_str(message.unwrap_or_else(|| panic!("{answer}"))).unwrap()
}

async fn published(answer: Result<Value, StatusCode>) -> RemoteKeys {
    let host = serve(axum::Router::new().fallback(async move || answer.map(axum::Json))).await;
    RemoteKeys::new(
        format!("{host}/keys"),
        Destinations::new().allow(Mode::Live, &host[7..]).unwrap(),
    )
}

#[tokio::test]
async fn only_a_current_token_of_the_issuer_for_this_agent_is_accepted() {
    let (upstream, key, now) = (Upstream::start().await, key(), jiff::Timestamp::now().as_second());
    let jwt =
        Jwt::new(ISSUER, RESOURCE, published(Ok(json!({ "keys": [key.public_key()] }))).await)
            .scope("buy");
    let agent = Seller::default().server_with(&upstream.url, (keys(), jwt)).spawn().await.unwrap();
    for changes in [
        json!({}),
        json!({ "aud": ["other", RESOURCE], "nbf": now }),
        json!({ "scope": null, "scp": ["buy"] }),
    ] {
        let caller = seen(ask(&agent.url(), &token(&key, "ES256", changes).await).await).await;
        assert_eq!(
            (caller.name(), caller.attribute("sub")),
            ("https://login.example#a", Some(&json!("a")))
        );
    }
    assert_eq!(seen(ask(&agent.url(), "a").await).await.name(), "a");

    let mut refused = vec![token(&self::key(), "ES256", json!({})).await, "a.b.c".into()];
    for alg in ["none", "HS256", "EdDSA"] {
        refused.push(token(&key, alg, json!({})).await);
    }
    for changes in [
        json!({ "iss": "https://login.example/" }),
        json!({ "aud": "https://other.example/mcp" }),
        json!({ "aud": null }),
        json!({ "exp": now - 61 }),
        json!({ "exp": null }),
        json!({ "nbf": now + 3600 }),
        json!({ "sub": "" }),
        json!({ "cnf": { "jkt": "x" } }),
    ] {
        refused.push(token(&key, "ES256", changes).await);
    }
    for (index, token) in refused.iter().enumerate() {
        let answer = ask(&agent.url(), token).await;
        assert_eq!(answer.status(), 401, "token {index}");
        assert!(answer.headers()["www-authenticate"].to_str().unwrap().contains("invalid_token"));
    }
    let unscoped =
        ask(&agent.url(), &token(&key, "ES256", json!({ "scope": "read buyer" })).await).await;
    assert_eq!(unscoped.status(), 403);
    assert!(
        unscoped.headers()["www-authenticate"].to_str().unwrap().contains("insufficient_scope")
    );
}

#[tokio::test]
async fn an_issuer_that_is_down_is_not_called_a_bad_token() {
    let upstream = Upstream::start().await;
    let jwt = Jwt::new(ISSUER, RESOURCE, published(Err(StatusCode::BAD_GATEWAY)).await);
    let agent = Seller::default().server_with(&upstream.url, (keys(), jwt)).spawn().await.unwrap();
    assert_eq!(ask(&agent.url(), &token(&key(), "ES256", json!({})).await).await.status(), 503);
    assert_eq!(ask(&agent.url(), "a").await.status(), 200);
}

#[tokio::test]
async fn a_challenge_leads_to_the_issuer_and_claims_may_name_the_caller() {
    let (upstream, key) = (Upstream::start().await, key());
    let jwt = Jwt::pinned(ISSUER, RESOURCE, key.public_key().clone()).audience("ads").scope("buy");
    let jwt = jwt.caller(|claims| Some(Caller::new(claims.get("org")?.as_str()?)));
    let agent = Seller::default().server_with(&upstream.url, jwt).spawn().await.unwrap();
    let path = "/.well-known/oauth-protected-resource/mcp";
    let challenge =
        format!("Bearer realm=\"adcp\", resource_metadata=\"https://ads.example{path}\"");
    assert_eq!(ask(&agent.url(), "").await.headers()["www-authenticate"], challenge);
    let nobody = Buyer::new(agent.url(), "");
    let metadata = json!({ "resource": RESOURCE, "authorization_servers": [ISSUER], "bearer_methods_supported": ["header"], "scopes_supported": ["buy"] });
    assert_eq!(nobody.get(path).await.json::<Value>().await.unwrap(), metadata);
    assert_eq!(nobody.get("/.well-known/oauth-protected-resource/other").await.status(), 404);
    assert_eq!(nobody.call("get_adcp_capabilities", &json!({})).await["oauth"]["supported"], true);

    let named = token(&key, "ES256", json!({ "aud": "ads", "org": "agency" })).await;
    assert_eq!(seen(ask(&agent.url(), &named).await).await.name(), "agency");
    assert_eq!(
        ask(&agent.url(), &token(&key, "ES256", json!({ "aud": "ads" })).await).await.status(),
        401
    );
}
