//! The signed-requests storyboard, which is made from the bundle's vectors.

use std::path::Path;

use adcp::Client;
use adcp::storyboard::{Bundle, Report, Verdict};
use adcp::wire::signing::{
    Coverage, Jwks, Keyring, MemoryNonces, Message, Profile, Verifier, is_signed,
};
use adcp_tests::net;
use adcp_tests::peers::{self, Set};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

/// Runs it on an agent that claims to verify signatures, and does if `verifies`.
async fn run(bundle: &Path, profile: Profile, verifies: bool) -> Report {
    let keys = std::fs::read(bundle.join("test-vectors/request-signing/keys.json")).unwrap();
    let keys = Keyring::new()
        .pin("runner", serde_json::from_slice::<Jwks>(&keys).unwrap())
        .revoke("test-revoked-2026");
    let verifier = Verifier::new(profile, keys).nonces(MemoryNonces::new(100));
    let coverage = if matches!(profile, Profile::V3_2) { "required" } else { "either" };
    let origin = net::serve(|origin| {
        let url = format!("{origin}/mcp");
        let mcp = move |headers: HeaderMap, body: String| async move {
            let message: Value = serde_json::from_str(&body).unwrap();
            let refusal = if is_signed(&headers) {
                let verified = verifier
                    .verify(&Message {
                        method: "POST",
                        url: &url,
                        headers: &headers,
                        body: body.as_bytes(),
                    })
                    .await;
                verified.err().map(|error| error.code())
            } else {
                message["params"]["name"]
                    .as_str()
                    .filter(|tool| tool.ends_with("_media_buy"))
                    .map(|_| "request_signature_required".into())
            };
            if let Some(code) = refusal.filter(|_| verifies) {
                return (
                    StatusCode::UNAUTHORIZED,
                    [("www-authenticate", format!("Signature error=\"{code}\""))],
                )
                    .into_response();
            }
            let capabilities = json!({
                "status": "completed", "adcp": { "major_versions": [3], "idempotency": { "supported": false } }, "supported_protocols": ["signals"],
                "request_signing": { "supported": true, "required_for": ["create_media_buy"], "covers_content_digest": coverage },
            });
            let result = json!({ "protocolVersion": "2025-11-25", "tools": [{ "name": "get_adcp_capabilities" }], "structuredContent": capabilities });
            Json(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result })).into_response()
        };
        Router::new().route("/mcp", post(mcp))
    });
    let story = Bundle::from_dir(bundle).unwrap().named("signed-requests").unwrap().remove(0);
    story.run(&Client::mcp(format!("{}/mcp", origin.await)).unwrap()).await.unwrap()
}

#[tokio::test]
async fn each_negative_vector_tells_a_verifier_from_an_agent_that_takes_anything() {
    assert_tells_apart(&Set::V3_1.bundle(), Profile::V3_1(Coverage::Either), "negative").await;
}

#[tokio::test]
async fn a_verifier_that_requires_digests_is_graded_on_the_released_vectors_of_its_profile() {
    let bundle = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &[u8]| {
        let path = bundle.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    write("index.json", br#"{ "adcp_version": "3.2.7", "universal": ["signed-requests"] }"#);
    for name in ["universal/signed-requests.yaml", "test-kits/signed-requests-runner.yaml"] {
        write(name, &std::fs::read(Set::V3_2.bundle().join(name)).unwrap());
    }
    let vectors = peers::vectors();
    for path in peers::files(&vectors.join("request-signing"), "json") {
        let name = path.strip_prefix(&vectors).unwrap().display();
        write(&format!("test-vectors/{name}"), &std::fs::read(&path).unwrap());
    }
    assert_tells_apart(bundle.path(), Profile::V3_2, "profile-3.2-negative").await;
    assert_tells_apart(bundle.path(), Profile::V3_1(Coverage::Either), "negative").await;
}

/// Asserts that the steps whose ids have `prefix` pass a verifier, and are the ones that another agent fails.
async fn assert_tells_apart(bundle: &Path, profile: Profile, prefix: &str) {
    let (right, wrong) = (run(bundle, profile, true).await, run(bundle, profile, false).await);
    right.assert_no_failures();
    let refused = right
        .steps()
        .filter(|(_, step)| step.id.starts_with(prefix) && step.verdict == Verdict::Passed)
        .count();
    assert!(refused >= 20, "{right:#}");
    assert_eq!(wrong.counts().failed, refused, "{wrong:#}");
}
