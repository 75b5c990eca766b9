//! Signing and verifying single messages.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use adcp::wire::signing::{
    Algorithm, BoxFuture, Coverage, Failure, Jwk, KeyError, Keyring, Legacy, MemoryNonces, Message,
    Profile, Signer, SigningKey, Verifier, sign,
};
use axum::http::HeaderMap;
use serde_json::json;

use crate::support::{URL, key, sender, signed, trusting, verify};

const SECRET: &str = "0123456789abcdef0123456789abcdef";
const SPACED: &[u8] = r#"{"b": 1.0, "a": 2, "c": "é"}"#.as_bytes();

#[tokio::test]
async fn every_profile_and_algorithm_verifies_its_exact_bytes_once() {
    for algorithm in [Algorithm::Ed25519, Algorithm::Es256] {
        let key = SigningKey::generate(algorithm).unwrap().0.with_kid(r#"odd "id", with; \ in it"#);
        for profile in [Profile::V3_2, Profile::V3_1(Coverage::Either), Profile::Webhook] {
            let verifier = Verifier::new(profile, trusting(&key));
            let headers = signed(&key, profile, SPACED).await;
            let compact = r#"{"b":1.0,"a":2,"c":"é"}"#.as_bytes();
            assert_eq!(verify(&verifier, &headers, compact).await, Err(Failure::DigestMismatch));
            assert_eq!(verify(&verifier, &headers, SPACED).await.as_deref(), Ok("buyer"));
            assert_eq!(verify(&verifier, &headers, SPACED).await, Err(Failure::Replayed));
        }
    }
}

#[tokio::test]
async fn a_signature_is_good_for_one_profile_and_one_url() {
    let key = key();
    let verifier = Verifier::new(Profile::V3_2, trusting(&key));
    let legacy = signed(&key, Profile::V3_1(Coverage::Required), b"{}").await;
    assert_eq!(verify(&verifier, &legacy, b"{}").await, Err(Failure::HeaderMalformed));
    let request = signed(&key, Profile::V3_2, b"{}").await;
    let webhooks = Verifier::new(Profile::Webhook, trusting(&key));
    assert_eq!(verify(&webhooks, &request, b"{}").await, Err(Failure::TagInvalid));
    let elsewhere = Message {
        method: "POST",
        url: "https://other.example/mcp",
        headers: &request,
        body: b"{}",
    };
    assert_eq!(verifier.verify(&elsewhere).await.unwrap_err().code(), "request_signature_invalid");
}

#[tokio::test]
async fn host_must_name_this_server_or_its_proxy() {
    let key = key();
    let verifier = Verifier::new(Profile::V3_2, trusting(&key)).proxy_host("Seller.Internal");
    for (host, good) in [
        ("SELLER.example:443", true),
        ("127.0.0.1:3000", true),
        ("seller.internal:80", true),
        ("other.example", false),
        ("seller.example:8443", false),
        ("x@seller.example", false),
    ] {
        let mut headers = signed(&key, Profile::V3_2, b"{}").await;
        headers.insert("host", host.parse().unwrap());
        let expected = (!good).then_some(Failure::TargetUriMalformed);
        assert_eq!(verify(&verifier, &headers, b"{}").await.err(), expected, "{host}");
    }
}

#[tokio::test]
async fn repeated_keys_are_refused_after_the_nonce_is_spent() {
    let (key, body) = (key(), br#"{"a":[{"budget":1,"budget":2}]}"#);
    let verifier = Verifier::new(Profile::Webhook, trusting(&key));
    let headers = signed(&key, Profile::Webhook, body).await;
    assert_eq!(verify(&verifier, &headers, body).await, Err(Failure::BodyMalformed));
    assert_eq!(verify(&verifier, &headers, body).await, Err(Failure::Replayed));
}

#[tokio::test]
async fn repeated_parameters_and_weak_nonces_are_malformed() {
    let key = key();
    let verifier = Verifier::new(Profile::V3_2, trusting(&key));
    for (old, new) in [
        (";alg=", ";tag=\"x\";alg="),
        ("nonce=\"", "nonce=\"short\";x=\""),
        ("\";keyid", "==\";keyid"),
        ("\"@method\"", "\"@method\";req"),
    ] {
        let mut headers = signed(&key, Profile::V3_2, b"{}").await;
        let input = headers["signature-input"].to_str().unwrap().replace(old, new);
        headers.insert("signature-input", input.parse().unwrap());
        assert_eq!(
            verify(&verifier, &headers, b"{}").await,
            Err(Failure::HeaderMalformed),
            "{input}"
        );
    }
}

#[tokio::test]
async fn the_cap_is_per_key_and_a_nonce_lasts_as_long_as_its_signature() {
    let (busy, quiet) = (key(), key());
    let ahead = Arc::new(AtomicI64::new(0));
    let clock = ahead.clone();
    let verifier =
        Verifier::new(Profile::V3_2, trusting(&busy).pin("other", quiet.public_key().clone()))
            .nonces(MemoryNonces::new(2))
            .clock(move || jiff::Timestamp::now().as_second() + clock.load(Ordering::SeqCst));
    for expected in [None, None, Some(Failure::RateAbuse)] {
        assert_eq!(sender(&verifier, &busy).await.err(), expected);
    }
    let headers = signed(&quiet, Profile::V3_2, b"{}").await;
    for (seconds, expected) in
        [(0, None), (350, Some(Failure::Replayed)), (361, Some(Failure::WindowInvalid))]
    {
        ahead.store(seconds, Ordering::SeqCst);
        assert_eq!(verify(&verifier, &headers, b"{}").await.err(), expected);
    }
}

#[tokio::test]
async fn a_full_store_has_room_again_when_nonces_expire() {
    use adcp::wire::signing::NonceStore;
    let nonces = MemoryNonces::new(1);
    assert_eq!(nonces.spend("k", "a", 100, 0).await, Ok(()));
    assert_eq!(nonces.spend("k", "b", 200, 100).await, Err(Failure::RateAbuse));
    assert_eq!(nonces.spend("k", "b", 200, 101).await, Ok(()));
}

#[tokio::test]
async fn agents_may_share_a_key_id_but_not_a_key() {
    let (a, b) = (key().with_kid("key-1"), key().with_kid("key-1"));
    let keys = Keyring::new().pin("a", a.public_key().clone()).pin("b", b.public_key().clone());
    let verifier = Verifier::new(Profile::V3_2, keys.clone());
    assert_eq!(sender(&verifier, &a).await.as_deref(), Ok("a"));
    assert_eq!(sender(&verifier, &b).await.as_deref(), Ok("b"));
    keys.pin("b", a.public_key().clone());
    assert_eq!(sender(&verifier, &a).await, Err(Failure::KeyUnknown));
    keys.remove("b");
    keys.revoke("key-1");
    assert_eq!(sender(&verifier, &a).await, Err(Failure::KeyRevoked));
}

#[test]
fn saved_keys_are_read_as_people_save_them() {
    for algorithm in [Algorithm::Ed25519, Algorithm::Es256] {
        let (key, pem) = SigningKey::generate(algorithm).unwrap();
        let saved = format!("\u{feff}  {}", pem.replace('\n', "\r\n  "));
        assert_eq!(SigningKey::from_pem(&saved).unwrap().public_key(), key.public_key());
        assert!(!format!("{key:?}").contains(pem.lines().nth(1).unwrap()));
    }
    assert!(SigningKey::from_pem("hunter2").unwrap_err().to_string().contains("PKCS #8"));
    assert!(!SigningKey::from_jwk(r#""hunter2""#).unwrap_err().to_string().contains("hunter2"));
    let public: Jwk =
        serde_json::from_value(json!({ "kid": "k", "kty": "OKP", "d": "hunter2" })).unwrap();
    assert!(!json!(public).to_string().contains("hunter2"));
}

#[tokio::test]
async fn a_key_service_that_returns_der_is_told_so() {
    struct Service(Jwk);
    impl Signer for Service {
        fn public_key(&self) -> &Jwk {
            &self.0
        }
        fn sign<'a>(&'a self, _: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>, KeyError>> {
            Box::pin(async { Ok(vec![0x30; 71]) })
        }
    }
    let service = Service(Jwk::new(Algorithm::Es256, &[4; 65]).unwrap());
    let error =
        sign(&service, Profile::V3_2, "POST", URL, &mut HeaderMap::new(), b"{}").await.unwrap_err();
    assert!(error.to_string().contains("DER"), "{error}");
}

#[tokio::test]
async fn legacy_schemes_verify_exact_bytes_and_never_mix_with_signatures() {
    let failure = |scheme: &Legacy, headers: &HeaderMap, body| {
        scheme.verify(headers, body).err().map(|error| error.failure())
    };
    let key = key();
    for make in [Legacy::hmac, Legacy::bearer] {
        assert!(make(&SECRET[1..]).is_err());
        let (scheme, other) = (make(SECRET).unwrap(), make(&SECRET.to_uppercase()).unwrap());
        let mut headers = HeaderMap::new();
        assert_eq!(failure(&scheme, &headers, SPACED), Some(Failure::HeaderMalformed));
        scheme.sign(&mut headers, SPACED);
        assert_eq!(failure(&scheme, &headers, SPACED), None);
        assert_eq!(failure(&other, &headers, SPACED), Some(Failure::Invalid));
        assert!(!format!("{scheme:?} {headers:?}").contains(SECRET));

        let verifier = Verifier::new(Profile::Webhook, trusting(&key));
        assert_eq!(verify(&verifier, &headers, SPACED).await, Err(Failure::ModeMismatch));
        assert_eq!(
            failure(&scheme, &signed(&key, Profile::Webhook, SPACED).await, SPACED),
            Some(Failure::ModeMismatch)
        );
    }

    let (hmac, mut headers) = (Legacy::hmac(SECRET).unwrap(), HeaderMap::new());
    hmac.sign(&mut headers, b"{}");
    assert_eq!(failure(&hmac, &headers, b"{ }"), Some(Failure::Invalid));
    let sent: i64 = headers["x-adcp-timestamp"].to_str().unwrap().parse().unwrap();
    for (offset, good) in [(-301, false), (-300, true), (300, true), (301, false)] {
        assert_eq!(hmac.verify_at(&headers, b"{}", sent + offset).is_ok(), good);
    }
    hmac.sign(&mut headers, br#"{"a":1,"a":2}"#);
    assert_eq!(failure(&hmac, &headers, br#"{"a":1,"a":2}"#), Some(Failure::BodyMalformed));
}
