//! The signing vectors of the pinned Python package.

use std::path::Path;

use adcp::types::json::Doc;
use adcp::wire::canonical_url::CanonicalUrl;
use adcp::wire::signing::{
    BoxFuture, Coverage, Failure, Jwks, KeyResolver, MemoryNonces, Message, NonceStore, Operation,
    Profile, SignatureError, Signer, SigningKey, SigningPolicy, Standing, TrustedKey, Verifier,
};
use adcp_tests::peers;
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::{Value, json};

pub fn read(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(peers::vectors().join(path)).unwrap()).unwrap()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The keys that a vector trusts, in the standing that it gives them.
struct Keys(Jwks, Value);

impl KeyResolver for Keys {
    fn resolve<'a>(&'a self, kid: &'a str) -> BoxFuture<'a, Result<Vec<TrustedKey>, Failure>> {
        let Keys(keys, state) = self;
        let revoked =
            state.pointer("/revocation_list/revoked_kids").unwrap_or(&state["revoked_kids"]);
        let standing = if list(revoked).contains(&json!(kid)) {
            Standing::Revoked
        } else if state["revocation_list_stale_seconds"].is_number() {
            Standing::Stale
        } else {
            Standing::Good
        };
        let found = keys.get(kid).map(|jwk| TrustedKey {
            agent: "peer".into(),
            jwk: jwk.clone(),
            standing,
        });
        Box::pin(async { Ok(Vec::from_iter(found)) })
    }
}

fn keys(vector: &Value, all: &Value) -> Keys {
    let chosen: Vec<_> = match &vector["jwks_override"] {
        Value::Object(set) if set.contains_key("keys") => list(&set["keys"]).iter().collect(),
        Value::Object(by_id) => by_id.values().collect(),
        _ => list(&all["keys"])
            .iter()
            .filter(|key| list(&vector["jwks_ref"]).contains(&key["kid"]))
            .collect(),
    };
    Keys(
        serde_json::from_value(json!({ "keys": chosen })).unwrap(),
        vector["test_harness_state"].clone(),
    )
}

async fn verifier(vector: &Value, all: &Value, profile: Profile) -> Verifier {
    let (state, now) = (&vector["test_harness_state"], vector["reference_now"].as_i64().unwrap());
    let full = state
        .pointer("/replay_cache_per_keyid_cap_hit/keyid")
        .or(state.get("per_keyid_cap_filled_for"));
    let nonces = MemoryNonces::new(if full.is_some() { 0 } else { 10 });
    for seen in list(&state["replay_cache_entries"]) {
        let key = format!("{}\npeer", text(&seen["keyid"]));
        nonces.spend(&key, text(&seen["nonce"]), now + 360, now).await.unwrap();
    }
    Verifier::new(profile, keys(vector, all)).nonces(nonces).clock(move || now)
}

pub fn headers(request: &Value) -> HeaderMap {
    let pairs = request["headers"].as_object().unwrap().iter();
    pairs
        .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), text(value).parse().unwrap()))
        .collect()
}

fn message<'a>(request: &'a Value, headers: &'a HeaderMap) -> Message<'a> {
    let (method, url) = (text(&request["method"]), text(&request["url"]));
    Message { method, url, headers, body: text(&request["body"]).as_bytes() }
}

pub fn profile(version: &Value, coverage: &Value) -> Profile {
    match text(version) {
        "3.2" => Profile::V3_2,
        _ => Profile::V3_1(serde_json::from_value::<Coverage>(coverage.clone()).unwrap()),
    }
}

/// Whether a request was signed, and its operation.
async fn admit(vector: &Value, all: &Value) -> Result<(bool, Option<String>), SignatureError> {
    let capability = &vector["verifier_capability"];
    let profile = profile(&vector["signing_profile_version"], &capability["covers_content_digest"]);
    let policy: SigningPolicy = serde_json::from_value(capability.clone()).unwrap();
    let headers = headers(&vector["request"]);
    let message = message(&vector["request"], &headers);
    let doc = Doc::parse(message.body).map_err(|_| Failure::BodyMalformed.under(profile))?;
    let operation = match message.url.rsplit('/').next() {
        Some("mcp" | "jsonrpc") => Operation::of_json_rpc(doc.root()),
        Some("message:send") => Operation::of_a2a(doc.root()),
        name => Ok(Operation { method: None, name, input: Some(doc.root()) }),
    };
    let operation = operation.map_err(|failure| failure.under(profile))?;
    let authenticated = headers.contains_key("authorization");
    let verifier = verifier(vector, all, profile).await;
    let signer = verifier.admit(&policy, &message, &operation, authenticated).await?;
    Ok((signer.is_some(), operation.name.map(str::to_owned)))
}

/// The vectors in a folder's `positive` and `negative`, which must number `count`.
pub fn cases(folder: &str, count: usize) -> Vec<(String, Value)> {
    let files = ["positive", "negative"]
        .map(|kind| peers::files(&peers::vectors().join(folder).join(kind), "json"));
    let cases: Vec<_> =
        files.iter().flatten().map(|file| (file.display().to_string(), read(file))).collect();
    assert_eq!(cases.len(), count, "{folder}");
    cases
}

pub fn expected_code(vector: &Value) -> Option<String> {
    let expected = &vector["expected_outcome"];
    (expected["success"] != true).then(|| text(&expected["error_code"]).to_owned())
}

#[tokio::test]
async fn request_vectors() {
    let all = read("request-signing/keys.json");
    for (folder, count) in [("", 46), ("profile-3.2", 46), ("a2a", 33)] {
        for (name, vector) in cases(&format!("request-signing/{folder}"), count) {
            let outcome = admit(&vector, &all).await;
            assert_eq!(
                outcome.as_ref().err().map(|error| error.code()),
                expected_code(&vector),
                "{name}"
            );
            let (Ok((signed, operation)), expected) = (outcome, &vector["expected_outcome"]) else {
                continue;
            };
            assert_eq!(signed, expected["status"] != "unsigned", "{name}");
            if let Some(resolved) = expected.get("resolved_operation") {
                assert_eq!(operation.as_deref(), resolved.as_str(), "{name}");
            }
        }
    }
}

#[tokio::test]
async fn webhook_vectors() {
    let all = read("webhook-signing/keys.json");
    for (name, vector) in cases("webhook-signing", 29) {
        let headers = headers(&vector["request"]);
        let verifier = verifier(&vector, &all, Profile::Webhook).await;
        let outcome = verifier.verify(&message(&vector["request"], &headers)).await;
        assert_eq!(outcome.err().map(|error| error.code()), expected_code(&vector), "{name}");
    }
}

#[test]
fn canonicalisation_vectors() {
    let file = read("request-signing/canonicalization.json");
    assert_eq!(list(&file["cases"]).len(), 41);
    for case in list(&file["cases"]) {
        let url = CanonicalUrl::parse(text(&case["input_url"]));
        if case["reject"] == true {
            assert!(url.is_err(), "{case}");
            assert_eq!(
                Failure::TargetUriMalformed.under(Profile::V3_2).code(),
                case["expected_error_code"]
            );
        } else {
            let url = url.unwrap();
            assert_eq!(url.as_str(), case["expected_target_uri"], "{case}");
            assert_eq!(url.authority(), case["expected_authority"], "{case}");
        }
    }
}

#[test]
fn protocol_method_vectors() {
    let file = read("request-signing/protocol-method-names.json");
    let policy = |methods: &Value| -> SigningPolicy {
        serde_json::from_value(json!({ "protocol_methods_required_for": methods })).unwrap()
    };
    let [valid, invalid, matches] =
        ["valid_declarations", "invalid_declarations", "exact_match_cases"]
            .map(|name| list(&file[name]));
    assert_eq!([valid.len(), invalid.len(), matches.len()], [2, 7, 8]);
    valid.iter().for_each(|family| policy(&family["methods"]).validate().unwrap());
    for name in invalid {
        assert!(policy(&json!([name])).validate().is_err(), "{name}");
    }
    for case in matches {
        let operation = Operation { method: case["wire_method"].as_str(), ..Operation::default() };
        assert_eq!(
            policy(&case["declared_methods"]).requires(&operation),
            case["matches"],
            "{case}"
        );
    }
}

/// The private key that the vectors publish for this id.
pub fn private_key(all: &Value, kid: &str) -> SigningKey {
    let mut key = list(&all["keys"]).iter().find(|key| key["kid"] == kid).unwrap().clone();
    key["d"] = key["_private_d_for_test_only"].clone();
    SigningKey::from_jwk(&key.to_string()).unwrap()
}

/// These vectors give facts about a request, so each is made into a real request of which they hold.
#[tokio::test]
async fn body_integrity_vectors() {
    use base64::prelude::{BASE64_STANDARD, Engine};

    let file = read("request-signing/body-integrity-policy.json");
    let cases = list(file.as_object().unwrap().values().find(|value| value.is_array()).unwrap());
    assert_eq!(cases.len(), 17);
    let key = private_key(&read("request-signing/keys.json"), "test-ed25519-2026");
    let url = "https://seller.example/mcp";
    for case in cases {
        let profile = profile(&case["endpoint_profile"], &case["legacy_digest_policy"]);
        let body = json!({ "adcp_version": case["request_body_adcp_version"] }).to_string();
        let mut body = if case["has_body"] == true { body.into_bytes() } else { Vec::new() };

        let mut headers = HeaderMap::new();
        if case["signature_present"] == true {
            let covered = case["covers_content_digest"] == true;
            let signed_as =
                if covered { Profile::V3_2 } else { Profile::V3_1(Coverage::Forbidden) };
            adcp::wire::signing::sign(&key, signed_as, "POST", url, &mut headers, &body)
                .await
                .unwrap();
            let token = headers["signature"].to_str().unwrap().split(':').nth(1).unwrap();
            let token = token.replace('-', "+").replace('_', "/");
            let mut bytes = BASE64_STANDARD.decode(format!("{token:=<88}")).unwrap();
            bytes[0] ^= u8::from(case["cryptographic_signature_valid"] == false);
            headers.insert(
                "signature",
                format!("sig1=:{}:", BASE64_STANDARD.encode(bytes)).parse().unwrap(),
            );
        }
        if case["digest_matches_body"] == false {
            body.push(b' ');
        }
        if case["signature_header_state"] == "malformed_pair" {
            headers.remove("signature-input");
        }

        let listed = if text(&case["mode"]).starts_with("protocol") {
            "tasks/cancel"
        } else {
            "create_media_buy"
        };
        let policy: SigningPolicy =
            serde_json::from_value(json!({ text(&case["mode"]): [listed] })).unwrap();
        let operation =
            Operation { method: Some("tasks/cancel"), name: Some("create_media_buy"), input: None };
        let verifier = Verifier::new(profile, Keys(key.public_key().clone().into(), Value::Null));
        let message = Message { method: "POST", url, headers: &headers, body: &body };
        let outcome = verifier
            .admit(&policy, &message, &operation, case["fallback_auth_valid"] == true)
            .await;

        let expected = &case["expected"];
        assert_eq!(
            outcome.is_ok(),
            text(&expected["action"]).starts_with("accept"),
            "{case}: {outcome:?}"
        );
        assert_eq!(matches!(outcome, Ok(Some(_))), expected["verified_signer_identity"], "{case}");
        if let Some(code) = expected.get("error_code") {
            assert_eq!(outcome.unwrap_err().code(), *code, "{case}");
        }
    }
}
