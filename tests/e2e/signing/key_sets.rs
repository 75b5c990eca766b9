//! Key sets and revocation lists that are fetched.

use adcp::wire::destination::Destinations;
use adcp::wire::signing::{Failure, Keyring, Profile, RemoteKeys, Signer, SigningKey, Verifier};
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::{Document, jws, key, loopback_listed, sender};

fn set(keys: &[&SigningKey]) -> Value {
    let mut keys: Vec<_> = keys.iter().map(|key| json!(key.public_key())).collect();
    keys.push(json!({ "kid": 7, "kty": "of the future" }));
    json!({ "keys": keys })
}

fn following(keys: RemoteKeys) -> Verifier {
    Verifier::new(Profile::V3_2, Keyring::new().follow("buyer", keys))
}

#[tokio::test]
async fn a_rotation_is_found_at_once_and_unknown_ids_cause_no_more_fetches() {
    let (old, new) = (key(), key());
    let document = Document::new(set(&[&old])).await;
    let verifier = following(RemoteKeys::new(&document.url, loopback_listed()));
    assert!(join_all((0..20).map(|_| sender(&verifier, &old))).await.iter().all(Result::is_ok));
    assert_eq!(document.fetches(), 1);

    document.set(set(&[&new]));
    assert_eq!(sender(&verifier, &new).await.as_deref(), Ok("buyer"));
    for _ in 0..20 {
        assert_eq!(sender(&verifier, &old).await, Err(Failure::KeyUnknown));
    }
    assert_eq!(document.fetches(), 2);
}

#[tokio::test]
async fn an_outage_keeps_known_keys_and_is_not_called_an_unknown_key() {
    let known = key();
    let document = Document::new(set(&[&known])).await;
    let verifier = following(RemoteKeys::new(&document.url, loopback_listed()));
    assert!(sender(&verifier, &known).await.is_ok());
    document.set("");
    assert_eq!(sender(&verifier, &key()).await, Err(Failure::JwksUnavailable));
    assert!(sender(&verifier, &known).await.is_ok());
}

#[tokio::test]
async fn a_key_set_is_fetched_under_the_destination_rules() {
    let key = key();
    let document = Document::new(set(&[&key])).await;
    let verifier = following(RemoteKeys::new(&document.url, Destinations::new()));
    assert_eq!(sender(&verifier, &key).await, Err(Failure::JwksUntrusted));
    assert_eq!(document.fetches(), 0);
}

#[tokio::test]
async fn a_revocation_list_counts_only_if_it_is_signed_fresh_and_the_owners() {
    let (good, revoked) = (key(), key());
    let forged = key().with_kid(good.public_key().kid());
    let keys = Document::new(set(&[&good, &revoked])).await;
    let list = Document::new("").await;
    let header =
        json!({ "alg": "EdDSA", "kid": good.public_key().kid(), "typ": "adcp-gov-revocation+jws" });
    for (signer, issuer, minutes_old, subject, expected) in [
        (&good, &*list.url, 0, &good, None),
        (&good, &list.url, 0, &revoked, Some(Failure::KeyRevoked)),
        (&good, &list.url, 70, &good, None),
        (&good, &list.url, 80, &good, Some(Failure::RevocationStale)),
        (&forged, &list.url, 0, &good, Some(Failure::RevocationStale)),
        (&good, "https://other.example", 0, &good, Some(Failure::RevocationStale)),
    ] {
        let updated = Timestamp::now() - SignedDuration::from_mins(minutes_old);
        let payload = json!({
            "issuer": issuer,
            "updated": updated,
            "next_update": updated + SignedDuration::from_mins(15),
            "revoked_kids": [revoked.public_key().kid()],
        });
        let compact = jws(signer, &header, &payload).await;
        let parts: Vec<_> = compact.split('.').collect();
        let general = json!({ "payload": parts[1], "signatures": [{ "protected": parts[0], "signature": parts[2] }] });
        for form in [general.to_string(), compact.clone()] {
            list.set(form);
            let verifier =
                following(RemoteKeys::new(&keys.url, loopback_listed()).revocations(&list.url));
            assert_eq!(sender(&verifier, subject).await.err(), expected, "{payload}");
        }
    }
}
