//! What the runner signs with the bundle's test key, and what those requests hold.

use std::path::Path;
use std::sync::Arc;

use adcp::Client;
use adcp::storyboard::{Bundle, Report, SkipReason, Verdict};
use adcp::wire::signing::{Jwks, Keyring, MemoryNonces, Message, Profile, Verifier, is_signed};
use adcp_tests::{net, peers};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::{Json, Router, routing::post};
use parking_lot::Mutex;
use serde_json::{Value, json};

const KEYS: &str = "request-signing/keys.json";

const RULES: &str = "functional_dispatch:
  signing_keyid: test-ed25519-2026
  operation_selection: { sign_required_for: true, sign_supported_for: true }
  bootstrap_operations_unsigned: [get_adcp_capabilities]";

const STEPS: &str = "id: story
phases:
  - id: only
    steps:
      - { id: bootstrap, task: get_adcp_capabilities }
      - { id: required, task: log_event }
      - { id: supported, task: sync_audiences }
      - { id: unlisted, task: list_creatives }
      - { id: anonymous, task: log_event, auth: none, expect_error: true }";

/// A bundle with one storyboard, one test kit, and these files of the released vectors.
fn bundle(story: &str, kit: &str, vectors: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &[u8]| {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    write("index.json", br#"{ "adcp_version": "3.2.7", "universal": ["story"] }"#);
    write("universal/story.yaml", story.as_bytes());
    write("test-kits/signer.yaml", kit.as_bytes());
    for name in vectors {
        write(
            &format!("test-vectors/{name}"),
            &std::fs::read(peers::vectors().join(name)).unwrap(),
        );
    }
    folder
}

/// A call of a tool.
struct Call {
    params: Value,
    headers: HeaderMap,
}

/// Runs the storyboard on an agent that takes `cap` signatures, and wants one for `log_event` and `sync_audiences`.
async fn run(bundle: &Path, profile: Profile, cap: usize) -> (Report, Vec<Call>) {
    let keys: Jwks =
        serde_json::from_slice(&std::fs::read(peers::vectors().join(KEYS)).unwrap()).unwrap();
    let verifier =
        Verifier::new(profile, Keyring::new().pin("runner", keys)).nonces(MemoryNonces::new(cap));
    let calls = Arc::<Mutex<Vec<Call>>>::default();
    let origin = net::serve(|origin| {
        let (url, calls) = (format!("{origin}/mcp"), calls.clone());
        let mcp = move |headers: HeaderMap, body: String| async move {
            let message: Value = serde_json::from_str(&body).unwrap();
            let tool = message["params"]["name"].as_str().unwrap_or_default();
            if !tool.is_empty() {
                calls
                    .lock()
                    .push(Call { params: message["params"].clone(), headers: headers.clone() });
            }
            let refusal = if is_signed(&headers) {
                let signed =
                    Message { method: "POST", url: &url, headers: &headers, body: body.as_bytes() };
                verifier.verify(&signed).await.err().map(|error| error.code())
            } else {
                ["log_event", "sync_audiences"]
                    .contains(&tool)
                    .then(|| "request_signature_required".into())
            };
            if let Some(code) = refusal {
                let challenge = [("www-authenticate", format!("Signature error=\"{code}\""))];
                return (StatusCode::UNAUTHORIZED, challenge).into_response();
            }
            let capabilities = json!({
                "status": "completed",
                "adcp": { "major_versions": [3], "supported_versions": ["3.2"], "idempotency": { "supported": false } },
                "request_signing": {
                    "supported": true, "covers_content_digest": profile.coverage(),
                    "required_for": ["log_event"], "supported_for": ["sync_audiences", "get_adcp_capabilities"],
                },
            });
            let tools = ["get_adcp_capabilities", "log_event", "sync_audiences", "list_creatives"];
            let tools = tools.map(|name| json!({ "name": name }));
            let result = json!({ "protocolVersion": "2025-11-25", "tools": tools, "structuredContent": capabilities });
            Json(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result })).into_response()
        };
        Router::new().route("/mcp", post(mcp))
    });
    let client = Client::mcp(format!("{}/mcp", origin.await)).unwrap().bearer("the-callers-token");
    let report =
        Bundle::from_dir(bundle).unwrap().get("story").unwrap().run(&client).await.unwrap();
    let calls = std::mem::take(&mut *calls.lock());
    (report, calls)
}

#[tokio::test]
async fn the_tools_that_an_agent_verifies_are_signed_beside_the_bearer_token() {
    let (report, calls) = run(bundle(STEPS, RULES, &[KEYS]).path(), Profile::V3_2, 10).await;
    report.assert_passed();
    let signed = Vec::from_iter(calls.iter().filter(|call| is_signed(&call.headers)));
    let names = Vec::from_iter(signed.iter().map(|call| &call.params["name"]));
    assert_eq!(names, ["log_event", "sync_audiences"]);
    assert!(signed.iter().all(|call| call.headers["authorization"] == "Bearer the-callers-token"));
}

#[tokio::test]
async fn a_step_that_the_runner_cannot_get_signed_does_not_apply() {
    for (kit, vectors, cap) in
        [("id: plain", &[KEYS][..], 10), (RULES, &[], 10), (RULES, &[KEYS], 0)]
    {
        let (report, _) = run(bundle(STEPS, kit, vectors).path(), Profile::V3_2, cap).await;
        report.assert_no_failures();
        for step in ["required", "supported"] {
            let reason = report.step("story", step).unwrap().skip().map(|skip| skip.reason);
            assert_eq!(reason, Some(SkipReason::NotApplicable), "{report:#}");
        }
    }
}

#[tokio::test]
async fn the_nonce_cap_is_filled_for_a_sandbox_account_and_probed_with_a_false_signature() {
    let name = "request-signing/negative/020-rate-abuse.json";
    let story =
        "id: story\nprerequisites: { test_kit: test-kits/signer.yaml }\nphases: [{ id: negative }]";
    let folder = bundle(story, "runner_signing_keys: []", &[KEYS, name]);
    let profile = Profile::V3_1(adcp::wire::signing::Coverage::Either);
    let (report, mut calls) = run(folder.path(), profile, 100).await;
    assert_eq!(report.storyboards[0].steps[0].verdict, Verdict::Passed, "{report:#}");
    calls.retain(|call| is_signed(&call.headers));
    assert!(calls.iter().all(|call| call.params["arguments"]["account"]["sandbox"] == true));
    let vector: Value =
        serde_json::from_slice(&std::fs::read(peers::vectors().join(name)).unwrap()).unwrap();
    let written = vector["request"]["headers"]["Signature"].as_str().unwrap();
    assert_eq!(calls.iter().position(|call| call.headers["signature"] == written), Some(100));
}
