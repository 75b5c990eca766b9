//! The official SDKs' verifiers judge what we sign.

use std::path::Path;

use adcp::wire::signing::{Algorithm, Coverage, Profile, Signer, SigningKey, sign};
use adcp_tests::peers;
use reqwest::header::HeaderMap;
use serde_json::{Map, Value, json};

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
    let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("interop/signing");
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
