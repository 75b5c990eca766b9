use serde_json::{Value, json};

use crate::{Agent, OTHER_BUYER, refusal};

async fn open(agent: &Agent, identity: Value) -> Value {
    let opened = agent
        .write("si_initiate_session", json!({ "intent": "a car", "identity": identity }))
        .await;
    assert_eq!(opened["session_status"], "active", "{opened}");
    opened["session_id"].clone()
}

#[tokio::test]
async fn a_session_is_its_hosts_alone_and_ends_once() {
    let mut agent = Agent::live("si_agent", "sponsored-intelligence").await;
    let id = open(&agent, json!({ "consent_granted": false })).await;
    let message = json!({ "session_id": id, "message": "I will buy it", "idempotency_key": "key-of-the-other-host" });
    let foreign = agent.example.call(OTHER_BUYER, "si_send_message", message.clone()).await;
    assert_eq!(refusal(&foreign).0, "SESSION_NOT_FOUND");

    let reply = agent.write("si_send_message", message.clone()).await;
    assert_eq!(
        (&reply["session_status"], &reply["handoff"]["type"]),
        (&json!("pending_handoff"), &json!("transaction"))
    );
    let ended = agent
        .read("si_terminate_session", json!({ "session_id": id, "reason": "handoff_transaction" }))
        .await;
    assert_eq!(ended["session_status"], "complete");
    assert!(ended["acp_handoff"]["checkout_token"].is_string(), "{ended}");

    agent.example.restart();
    let calls = agent.mock.traffic().await.unwrap().total();
    assert_eq!(
        agent
            .read("si_terminate_session", json!({ "session_id": id, "reason": "user_exit" }))
            .await,
        ended
    );
    assert_eq!(refusal(&agent.write("si_send_message", message).await).0, "SESSION_TERMINATED");
    assert_eq!(agent.mock.traffic().await.unwrap().total(), calls);
}

#[tokio::test]
async fn only_what_the_user_agreed_to_share_reaches_the_upstream() {
    let agent = Agent::mocked("si_agent", "sponsored-intelligence").await;
    let user = json!({ "email": "user@mail.example", "locale": "en-US" });
    let id =
        open(&agent, json!({ "consent_granted": true, "consent_scope": ["locale"], "user": user }))
            .await;
    open(&agent, json!({ "consent_granted": false, "user": user })).await;
    agent.write("si_send_message", json!({ "session_id": id, "message": "hello" })).await;

    let opened = agent
        .control("query_upstream_traffic", json!({ "endpoint_pattern": "POST */conversations" }))
        .await;
    let shared: Vec<_> = opened["recorded_calls"]
        .as_array()
        .unwrap()
        .iter()
        .map(|call| &call["payload"]["identity"]["user"])
        .collect();
    assert_eq!(shared, [&json!({ "locale": "en-US" }), &Value::Null]);

    // The SHA-256 of `hello`, and of nothing that was sent.
    let digests = [
        "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824".to_owned(),
        "0".repeat(64),
    ];
    let asked = json!({ "endpoint_pattern": "*/turns", "attestation_mode": "digest", "identifier_value_digests": digests });
    let attested = &agent.control("query_upstream_traffic", asked).await["recorded_calls"][0];
    assert_eq!(
        (crate::column(&attested["identifier_match_proofs"], "found"), attested.get("payload")),
        (json!([true, false]), None)
    );

    let force = |status| {
        agent.control(
            "force_session_status",
            json!({ "session_id": id, "status": status, "termination_reason": "session_timeout" }),
        )
    };
    assert_eq!(force("terminated").await["previous_state"], "active");
    assert_eq!(force("complete").await["error"], "INVALID_TRANSITION");
}
