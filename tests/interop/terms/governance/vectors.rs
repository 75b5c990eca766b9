//! The official vectors of approvals and plan hashes.

use adcp::governance::{
    Claims, Expected, Issuer, Phase, Redemption, Token, new_id, payload_hash, plan_hash,
};
use adcp::store::Store;
use adcp::wire::signing::{Algorithm, Jwk, SigningKey};
use adcp::{Money, Result};
use adcp_tests::peers::{files, vectors};
use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

fn read(file: &std::path::Path) -> Value {
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

fn authorization() -> Value {
    read(&vectors().join("governance-authorization.json"))
}

fn cases(list: &Value, count: usize) -> &[Value] {
    assert_eq!(list.as_array().unwrap().len(), count);
    list.as_array().unwrap()
}

#[test]
fn each_plan_and_payload_has_its_hash() {
    let plans = files(&vectors().join("plan-hash"), "json");
    assert_eq!(plans.len(), 11);
    for case in plans.iter().map(|file| read(file)) {
        assert_eq!(
            plan_hash(&case["plan_as_supplied"]).unwrap(),
            case["expected"]["plan_hash"],
            "{}",
            case["name"]
        );
    }
    for case in cases(&authorization()["payload_hash_cases"], 3) {
        assert_eq!(
            payload_hash(&case["payload"]).unwrap(),
            case["expected_hash"],
            "{}",
            case["id"]
        );
    }
}

/// A seller's checks, with what it knows of the request in `given`.
async fn verify(token: &str, key: &Jwk, given: &Value) -> Result<()> {
    let text = |name: &str| given[name].as_str().unwrap();
    let (audiences, hash) = ([text("expected_audience")], payload_hash(&given["payload"])?);
    let phase = serde_json::from_value(given["expected_phase"].clone())?;
    let mut expected = Expected::new(text("expected_issuer"), &audiences, phase);
    expected.caller = Some(text("authenticated_caller"));
    expected.request = Some((text("expected_task"), &hash));
    expected.now = given["now"].as_i64().unwrap_or(expected.now);

    let claims = Token::parse(token)?.verify(key, &expected)?;
    claims.covers(serde_json::from_value(given["actual_commitment"].clone())?)?;
    let store = Store::memory();
    if given["preconsumed_jti"] == true {
        Redemption::take(&store, token, &claims, "an earlier request").await?;
    }
    Redemption::take(&store, token, &claims, "this request").await.map(drop)
}

#[tokio::test]
async fn each_signed_token_has_its_result() {
    let signed = &authorization()["signed_jws"];
    let key: Jwk = serde_json::from_value(signed["test_key"].clone()).unwrap();
    for case in cases(&signed["cases"], 27) {
        let mut given = signed["verification_defaults"].clone();
        let overrides = case["verification_overrides"].as_object().cloned().unwrap_or_default();
        given.as_object_mut().unwrap().extend(overrides);
        let outcome = match verify(case["compact_jws"].as_str().unwrap(), &key, &given).await {
            Ok(()) => json!({ "result": "accept", "error": null }),
            Err(error) => {
                json!({ "result": "reject", "error": error.detail_data().unwrap()["reason"] })
            }
        };
        assert_eq!(outcome, case["expected"], "{}", case["id"]);
    }
}

#[tokio::test]
async fn each_described_authorization_has_its_result() {
    let key = SigningKey::generate(Algorithm::Ed25519).unwrap().0;
    let issuer = Issuer::new("https://governance.example", key.clone()).unwrap();
    for case in cases(&authorization()["authorization_cases"], 7) {
        let pick =
            |flag: &str, right: &'static str, wrong| if case[flag] == true { right } else { wrong };
        let ceiling = Money::new(case["authorized_amount"].as_f64().unwrap(), "USD").unwrap();
        let claims = Claims {
            sub: new_id(),
            plan_hash: new_id(),
            aud: "https://seller.example".into(),
            caller: "https://buyer.example".into(),
            check_id: new_id(),
            authorized_commitment: Some(ceiling.into()),
            authorized_task: Some("update_media_buy".into()),
            authorized_payload_hash: Some(payload_hash(&json!({ "name": "a" })).unwrap()),
            ..issuer.claims(Phase::Intent)
        };
        let mut token = issuer.sign(&claims).await.unwrap();
        if case["critical_markers_complete"] == false {
            let header = json!({ "alg": "EdDSA", "kid": issuer.keys().keys[0].kid(), "typ": "adcp-gov+jws" });
            let payload = token.split('.').nth(1).unwrap();
            let signed = format!("{}.{payload}", BASE64_URL_SAFE_NO_PAD.encode(header.to_string()));
            let signature =
                adcp::wire::signing::Signer::sign(&key, signed.as_bytes()).await.unwrap();
            token = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
        }
        let given = json!({
            "expected_issuer": claims.iss, "expected_audience": claims.aud, "expected_phase": "intent",
            "authenticated_caller": claims.caller,
            "expected_task": pick("task_match", "update_media_buy", "create_media_buy"),
            "payload": { "name": pick("payload_hash_match", "a", "b") },
            "actual_commitment": { "amount": case["actual_amount"], "currency": pick("currency_match", "USD", "EUR") },
        });
        let outcome = verify(&token, &issuer.keys().keys[0], &given).await;
        assert_eq!(outcome.is_ok(), case["expected"] == "accept", "{}", case["id"]);
    }
}
