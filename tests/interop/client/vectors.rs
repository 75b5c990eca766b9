//! The official vectors for error recovery and for a receiver's envelope checks.

use std::time::Duration;

use adcp::{
    Error,
    client::{Receiver, Retry},
    types::Recovery,
    wire::signing::Legacy,
};
use adcp_tests::{net, peers};
use serde_json::Value;

fn read(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(peers::vectors().join(name)).unwrap()).unwrap()
}

#[test]
fn error_recovery() {
    let file = read("error-recovery/vectors.json");
    let vectors = file["vectors"].as_array().unwrap();
    assert_eq!(vectors.len(), 15);
    for vector in vectors {
        let (id, expected) = (&vector["id"], &vector["expected"]);
        let count =
            |name: &str| u32::try_from(vector["retry_state"][name].as_u64().unwrap()).unwrap();
        let (retry, retried) = (Retry::times(count("max_retries")), count("retries_attempted"));
        let error = Error::from_value(&vector["error"]).unwrap();
        let delay = retry.delay(&error, retried);
        let (recovery, action) = match (error.recovery_kind(), delay) {
            (Recovery::Transient, Some(_)) => ("transient", "retry"),
            (Recovery::Transient, None) => ("transient", "stop_retrying"),
            (Recovery::Correctable, _) => ("correctable", "correct_request"),
            _ => ("terminal", "escalate"),
        };
        assert_eq!(
            (&expected["effective_recovery"], &expected["action"]),
            (&recovery.into(), &action.into()),
            "{id}"
        );
        assert_eq!(expected["code_known"], error.code().recovery().is_some(), "{id}");
        assert_eq!(expected["automatic_retry"], delay.is_some(), "{id}");
        let least = expected["schedule"]["minimum_delay_seconds"].as_u64().map(Duration::from_secs);
        assert_eq!(least, error.retry_delay().filter(|_| delay.is_some()), "{id}");
        assert!(delay >= least && delay <= Some(Duration::from_secs(60)), "{id}: {delay:?}");
        // Each retry spends one of the budget, so the rest of it runs out.
        let left =
            (retried..100).take_while(|retried| retry.delay(&error, *retried).is_some()).count();
        let budget = if expected["retry_budget"]["consumed"] == true {
            count("max_retries") - retried
        } else {
            0
        };
        assert_eq!(left, budget as usize, "{id}");
    }
}

#[tokio::test]
async fn webhook_envelopes() {
    let (file, secret) = (read("webhook-receiver-envelope.json"), "s".repeat(32));
    let url = net::serve(|origin| {
        Receiver::hmac(origin, &secret, adcp::store::Store::memory()).unwrap().router()
    })
    .await;
    let vectors: Vec<_> =
        ["positive", "negative"].iter().flat_map(|kind| file[kind].as_array().unwrap()).collect();
    assert_eq!(vectors.len(), 5);
    for vector in vectors {
        let (body, mut headers) = (vector["payload"].to_string(), Default::default());
        Legacy::hmac(&secret).unwrap().sign(&mut headers, body.as_bytes());
        let response = net::http().post(&url).headers(headers).body(body).send().await.unwrap();
        assert_eq!(
            response.status().is_success(),
            vector["expected_error"].is_null(),
            "{}",
            vector["id"]
        );
        assert_eq!(
            response.json::<Value>().await.unwrap_or_default()["error"],
            vector["expected_error"]
        );
    }
}
