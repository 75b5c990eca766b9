use serde_json::{Value, json};

use super::*;
use crate::types::{SiCapabilities, SiIdentity, Wire};

#[test]
fn only_the_facts_in_the_scope_of_the_consent_are_kept() {
    let user = json!({ "name": "N", "email": "e@mail.example", "phone": "1", "locale": "en", "shipping_address": {} });
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let mut expected = user.clone();
        let facts = expected.as_object_mut().unwrap();
        facts.retain(|_, _| random.bool());
        let granted = random.bool();
        let sent = json!({ "consent_granted": granted, "consent_scope": Vec::from_iter(facts.keys()), "user": user });
        let mut identity = SiIdentity::from_value(&sent).unwrap();
        consent::withhold(&mut identity);
        assert_eq!(identity.to_value()["user"], if granted { expected } else { Value::Null });
    }
}

#[test]
fn a_record_outlasts_the_timeout_after_each_message_but_not_for_ever() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut session = Session::new(SiSessionStatus::Active);
    session.ttl_seconds = Some(300);
    let (mut now, mut expiry) = (0, None);
    for _ in 0..1000 {
        now += random.i64(0..DAY / 4);
        let next = session.expiry(expiry, now);
        assert!((DAY..=2 * DAY).contains(&(next - now - 300_000)));
        expiry = Some(next);
    }
    session.ttl_seconds = Some(i64::MAX);
    assert_eq!(session.expiry(None, now), i64::MAX);
}

#[test]
fn the_first_ending_stands() {
    let mut session: Session =
        serde_json::from_str(r#"{"status":"active","ending":null,"forced":false}"#).unwrap();
    session.end(&Reason::HandoffComplete, &SiTerminateSessionResponse::new("first", true));
    session.end(&Reason::UserExit, &SiTerminateSessionResponse::new("second", true));
    session.follow(&SiSessionStatus::Active);
    let expected = SiTerminateSessionResponse::new("first", true);
    assert_eq!(session.termination(), Some(expected.session_status(SiSessionStatus::Complete)));
}

#[test]
fn a_session_has_what_both_sides_have() {
    let read = |value: Value| SiCapabilities::from_value(&value).unwrap();
    let brand = read(json!({
        "modalities": { "conversational": true, "voice": true },
        "components": { "standard": ["text", "carousel"] },
        "commerce": { "acp_checkout": true },
    }));
    let host = read(json!({ "components": { "standard": ["link", "text"] } }));
    let expected = json!({
        "modalities": { "conversational": true },
        "components": { "standard": ["text"] },
        "commerce": { "acp_checkout": false },
    });
    assert_eq!(capabilities::negotiate(brand, &host).to_value(), expected);
}
