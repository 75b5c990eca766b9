use adcp::store::{Key, Record, Store, Write, now};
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

async fn store_of(agent: &Agent) -> Store {
    let file = agent.example.folder().join("si_agent.db");
    Store::open(&format!("sqlite:{}", file.display())).await.unwrap()
}

const SCOPE: &str = r#"["acme-outdoor","live"]"#;

/// A session's record, and that of its account.
async fn records(store: &Store, id: &Value) -> Vec<Record> {
    let id = id.as_str().unwrap();
    let owner = Key::new("owner", "acme-outdoor", format!("session_id:{id}"));
    let found = store.get_many(&[Key::new("session", SCOPE, id), owner]).await.unwrap();
    found.into_iter().map(Option::unwrap).collect()
}

#[tokio::test]
async fn a_session_and_its_owner_expire_together_and_a_message_puts_that_off() {
    let agent = Agent::live("si_agent", "sponsored-intelligence").await;
    let (store, hour) = (store_of(&agent).await, 3_600_000);
    let id = open(&agent, json!({ "consent_granted": false })).await;
    let is_kept_for_days = |both: &[Record]| {
        let hours = (both[0].expires.unwrap() - now()) / hour;
        both[0].expires == both[1].expires && (24..=49).contains(&hours)
    };
    let both = records(&store, &id).await;
    assert!(is_kept_for_days(&both));

    let soon = both.into_iter().map(|own| Write::put(own.key, own.value).expires(now() + hour));
    store.commit(soon.collect()).await.unwrap();
    let message = json!({ "session_id": id, "message": "hello" });
    agent.write("si_send_message", message.clone()).await;
    let both = records(&store, &id).await;
    assert!(is_kept_for_days(&both));

    let past = both.into_iter().map(|own| Write::put(own.key, own.value).expires(now() - 1));
    store.commit(past.collect()).await.unwrap();
    assert_eq!(refusal(&agent.write("si_send_message", message).await).0, "SESSION_NOT_FOUND");
}

#[tokio::test]
async fn sessions_that_were_stored_with_no_expiry_are_read_and_get_one() {
    let agent = Agent::live("si_agent", "sponsored-intelligence").await;
    let store = store_of(&agent).await;
    let ids: Vec<Value> = (0..250).map(|n| format!("a-{n:03}").into()).collect();
    let old = ids.iter().map(|id| id.as_str().unwrap()).flat_map(|id| {
        let session = r#"{"status":"terminated","ending":null,"forced":false}"#;
        let owner = r#"[{"key":null,"account":"home","mode":"live"}]"#;
        [
            Write::put(Key::new("session", SCOPE, id), session),
            Write::put(Key::new("owner", "acme-outdoor", format!("session_id:{id}")), owner),
        ]
    });
    store.commit(old.collect()).await.unwrap();
    let late =
        agent.write("si_send_message", json!({ "session_id": ids[0], "message": "hi" })).await;
    assert_eq!(refusal(&late).0, "SESSION_TERMINATED");

    for _ in 0..2 {
        open(&agent, json!({ "consent_granted": false })).await;
    }
    for id in &ids {
        assert!(records(&store, id).await.iter().all(|own| own.expires > Some(now())), "{id}");
    }
}

#[tokio::test]
async fn a_session_uses_only_what_its_host_can_show_and_records_what_the_host_said() {
    let agent = Agent::live("si_agent", "sponsored-intelligence").await;
    let host = json!({ "components": { "standard": ["text", "action_button"] } });
    let opening = json!({
        "intent": "a car", "identity": { "consent_granted": false }, "offering_id": "novamotors_conversational_v1",
        "supported_capabilities": host, "media_buy_id": "buy-1", "placement": "search",
    });
    let opened = agent.write("si_initiate_session", opening).await;
    let both = &opened["negotiated_capabilities"];
    assert_eq!(both["components"]["standard"], json!(["action_button"]), "{opened}");
    assert_eq!(opened["response"]["ui_elements"], json!([]));

    let id = &opened["session_id"];
    let receipt = json!({
        "sponsored_context": opened["sponsored_context"],
        "host_receipt": { "status": "rejected", "received_at": "2027-01-01T00:00:00Z" },
    });
    let said = json!({ "session_id": id, "message": "buy", "sponsored_context_receipt": receipt });
    let reply = agent.write("si_send_message", said).await;
    assert_eq!(crate::column(&reply["response"]["ui_elements"], "type"), json!(["action_button"]));

    let end = |context| {
        let request = json!({ "session_id": id, "reason": "host_terminated", "termination_context": context });
        agent.read("si_terminate_session", request)
    };
    assert_eq!(
        refusal(&end(json!({ "transaction_intent": { "action": "subscribe" } })).await),
        ("UNSUPPORTED_FEATURE", "termination_context.transaction_intent")
    );
    assert_eq!(end(json!({ "cause": "policy" })).await["session_status"], "terminated");

    let store = store_of(&agent).await;
    let read = |record: &Record| serde_json::from_slice::<Value>(&record.value).unwrap();
    let session = read(&records(&store, id).await[0]);
    let kept = ["media_buy_id", "placement", "cause"].map(|field| session[field].clone());
    assert_eq!(kept, ["buy-1", "search", "policy"]);
    let receipts = store.list("session_receipt", SCOPE, None, 9).await.unwrap();
    assert_eq!(Vec::from_iter(receipts.iter().map(read)), [receipt]);
}
