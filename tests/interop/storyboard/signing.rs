//! The signed-requests storyboard, which is made from the bundle's vectors.

use adcp::Client;
use adcp::storyboard::{Bundle, Report, Verdict};
use adcp::wire::signing::{
    Coverage, Jwks, Keyring, MemoryNonces, Message, Profile, Verifier, is_signed,
};
use adcp_tests::net;
use adcp_tests::peers::Set;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

/// Runs it on an agent that claims to verify signatures, and does if `verifies`.
async fn run(verifies: bool) -> Report {
    let keys =
        std::fs::read(Set::V3_1.bundle().join("test-vectors/request-signing/keys.json")).unwrap();
    let keys = Keyring::new()
        .pin("runner", serde_json::from_slice::<Jwks>(&keys).unwrap())
        .revoke("test-revoked-2026");
    let verifier =
        Verifier::new(Profile::V3_1(Coverage::Either), keys).nonces(MemoryNonces::new(100));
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
                "request_signing": { "supported": true, "required_for": ["create_media_buy"] },
            });
            let result = json!({ "protocolVersion": "2025-11-25", "tools": [{ "name": "get_adcp_capabilities" }], "structuredContent": capabilities });
            Json(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result })).into_response()
        };
        Router::new().route("/mcp", post(mcp))
    });
    let story =
        Bundle::from_dir(Set::V3_1.bundle()).unwrap().named("signed-requests").unwrap().remove(0);
    story.run(&Client::mcp(format!("{}/mcp", origin.await)).unwrap()).await.unwrap()
}

#[tokio::test]
async fn each_negative_vector_tells_a_verifier_from_an_agent_that_takes_anything() {
    let (right, wrong) = (run(true).await, run(false).await);
    right.assert_no_failures();
    let refused = right
        .steps()
        .filter(|(_, step)| step.id.starts_with("negative") && step.verdict == Verdict::Passed)
        .count();
    assert!(refused >= 20, "{right:#}");
    assert_eq!(wrong.counts().failed, refused, "{wrong:#}");
}
