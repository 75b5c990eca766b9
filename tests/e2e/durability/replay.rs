//! One effect for each key, and the same answer each time.

use adcp::store::{Store, Write};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn f8_one_key_sent_ten_times_to_two_nodes_buys_once() {
    let (upstream, folder) = (Upstream::start().await, tempfile::tempdir().unwrap());
    let store = format!("sqlite:{}/state.db", folder.path().display());
    let nodes =
        join_all([0, 1].map(|_| Seller::default().server(&upstream).store_url(&store).spawn()))
            .await;
    let buyers: Vec<_> =
        nodes.iter().map(|node| Buyer::new(node.as_ref().unwrap().url(), "a")).collect();
    let request = buy("plain");

    upstream.pause(true);
    let mut racers: tokio::task::JoinSet<Value> = (0..6)
        .map(|n| (buyers[n % 2].clone(), request.clone()))
        .map(|(buyer, request)| async move { buyer.create(&request).await })
        .collect();
    for _ in 0..5 {
        let twin = racers.join_next().await.unwrap().unwrap();
        assert_eq!(
            (code(&twin), &twin["adcp_error"]["recovery"]),
            ("IDEMPOTENCY_IN_FLIGHT", &json!("transient"))
        );
        assert!(twin["adcp_error"]["retry_after"].as_u64() >= Some(1));
    }
    let other = with(&request, json!({ "po_number": "other" }));
    assert_eq!(code(&buyers[1].create(&other).await), "IDEMPOTENCY_CONFLICT", "even in flight");
    upstream.pause(false);

    let first = racers.join_next().await.unwrap().unwrap();
    assert_eq!((&first["media_buy_id"], first.get("replayed")), (&json!("buy-0"), None));
    for again in join_all((0..4).map(|n| buyers[n % 2].create(&request))).await {
        assert_eq!(again, replayed(&first));
    }
    assert_eq!(upstream.orders(), 1);
}

#[tokio::test]
async fn f9_another_request_under_a_used_key_conflicts_and_tells_nothing() {
    let upstream = Upstream::start().await;
    let agent = Seller::default().server(&upstream).spawn().await.unwrap();
    let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("plain"));
    buyer.create(&request).await;

    let mut dearer = request.clone();
    dearer["packages"][0]["budget"] = 6000.into();
    let conflict = buyer.create(&dearer).await;
    let error = conflict["adcp_error"].as_object().unwrap();
    assert_eq!(
        (code(&conflict), &error["recovery"]),
        ("IDEMPOTENCY_CONFLICT", &json!("correctable"))
    );
    assert_eq!(Vec::from_iter(error.keys()), ["code", "message", "recovery"]);
    assert!(!["5000", "buy-0"].iter().any(|part| conflict.to_string().contains(part)));

    for more in [json!({ "ext": { "v": {} } }), json!({ "x_unknown": null })] {
        assert_eq!(buyer.create(&with(&request, more)).await, conflict);
    }
    let other_tool = json!({ "idempotency_key": request["idempotency_key"], "account": request["account"], "buying_mode": "brief", "brief": "x" });
    assert_eq!(code(&buyer.call("get_products", &other_tool).await), "IDEMPOTENCY_CONFLICT");
    assert_eq!(upstream.orders(), 1);
}

#[tokio::test]
async fn a_replay_ignores_spelling_context_and_rotated_credentials() {
    let upstream = Upstream::start().await;
    let agent = Seller::default().server(&upstream).spawn().await.unwrap();
    let (buyer, base) =
        (Buyer::new(agent.url(), "a"), hooked("plain", "https://buyer.example/hook"));
    let attempt = |n: u8| {
        let mut request = with(
            &base,
            json!({ "context": { "n": n }, "governance_context": format!("token-{n}") }),
        );
        request["push_notification_config"]["authentication"] =
            json!({ "schemes": ["Bearer"], "credentials": n.to_string().repeat(32) });
        request
    };
    let first = buyer.create(&attempt(1)).await;
    let reversed: serde_json::Map<_, _> =
        attempt(2).as_object().unwrap().clone().into_iter().rev().collect();
    let text = format!("{:#}", rpc("create_media_buy", &reversed.into()))
        .replace(": 5000", ": 5.0e3")
        .replace("video", "vide\\u006f");
    let again: Value = buyer.post(text).send().await.unwrap().json().await.unwrap();
    assert_eq!(
        again["result"]["structuredContent"],
        with(&replayed(&first), json!({ "context": { "n": 2 } }))
    );
    assert_eq!(upstream.orders(), 1);
}

#[tokio::test]
async fn a_key_belongs_to_one_caller_and_one_account() {
    let upstream = Upstream::start().await;
    let agent = Seller::default().server(&upstream).spawn().await.unwrap();
    let request = buy("plain");
    for (order, (caller, account)) in
        [("a", "main"), ("b", "main"), ("a", "second")].into_iter().enumerate()
    {
        let answer = Buyer::new(agent.url(), caller)
            .create(&with(&request, json!({ "account": { "account_id": account } })))
            .await;
        assert_eq!(
            (&answer["media_buy_id"], answer.get("replayed")),
            (&json!(format!("buy-{order}")), None)
        );
    }
    let references: std::collections::HashSet<_> =
        upstream.books.lock().orders.iter().map(|order| order.reference.clone()).collect();
    assert_eq!(references.len(), 3);
    assert!(
        !references
            .iter()
            .any(|reference| reference.contains(request["idempotency_key"].as_str().unwrap()))
    );
}

#[tokio::test]
async fn a_definite_failure_or_a_question_frees_the_key() {
    let upstream = Upstream::start().await;
    let agent = Seller::default().server(&upstream).spawn().await.unwrap();
    let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("plain"));
    for (label, status) in [
        ("low", "failed"),
        ("database", "failed"),
        ("question", "input-required"),
        ("plain", "completed"),
    ] {
        let answer = buyer.create(&with(&request, json!({ "po_number": label }))).await;
        assert!(
            answer["status"] == status && !code(&answer).starts_with("IDEMPOTENCY"),
            "{label}: {answer}"
        );
    }
    assert_eq!(upstream.orders(), 1);
}

#[tokio::test]
async fn a_handler_outlives_its_client_and_its_first_lease() {
    let upstream = Upstream::start().await;
    let store = Store::memory();
    let agent = Seller::default().server(&upstream).store(store.clone()).spawn().await.unwrap();
    let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("plain"));
    upstream.pause(true);
    tokio::select! {
        answer = buyer.create(&request) => panic!("{answer}"),
        () = upstream.has_orders(1) => {}
    }
    let renewed = || async {
        store.due("idempotency", i64::MAX, 1).await.unwrap().pop().filter(|claim| claim.version > 1)
    };
    until("a renewal", renewed).await;
    upstream.pause(false);
    let answer = buyer.insist(&request).await;
    assert_eq!(
        (&answer["media_buy_id"], &answer["replayed"], upstream.orders()),
        (&json!("buy-0"), &json!(true), 1)
    );
}

#[tokio::test]
async fn a_key_is_replayed_through_its_window_and_then_expires() {
    let (upstream, store) = (Upstream::start().await, Store::memory());
    let agent = Seller::default().server(&upstream).store(store.clone()).spawn().await.unwrap();
    let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("plain"));
    let first = buyer.create(&request).await;
    let record =
        store.list("idempotency", r#"["a","mock","main"]"#, None, 1).await.unwrap().remove(0);
    let (header, answer) = str::from_utf8(&record.value).unwrap().split_once('\n').unwrap();
    let age = async |seconds: i64| {
        let header =
            with(&header.parse().unwrap(), json!({ "at": adcp::store::now() - seconds * 1000 }));
        store
            .commit(vec![Write::put(record.key.clone(), format!("{header}\n{answer}"))])
            .await
            .unwrap();
    };
    age(86_401).await;
    assert_eq!(buyer.create(&request).await, replayed(&first), "within the allowed skew");
    age(86_461).await;
    assert_eq!(code(&buyer.create(&request).await), "IDEMPOTENCY_EXPIRED");
    assert!(
        record.expires > Some(adcp::store::now() + 7 * 86_400_000),
        "an expired key is still known"
    );
    assert_eq!(upstream.orders(), 1);
}

#[tokio::test]
async fn new_keys_are_capped_for_each_account_and_replays_are_not() {
    let upstream = Upstream::start().await;
    let server =
        Seller::default().server(&upstream).limits(limits(|limits| limits.writes_per_second = 1));
    let agent = server.spawn().await.unwrap();
    let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("plain"));
    let first = buyer.create(&request).await;
    let burst = async || join_all((0..30).map(|_| async { buyer.create(&buy("low")).await })).await;
    let refused = until("the cap", || async {
        burst().await.into_iter().find(|answer| code(answer) == "RATE_LIMITED")
    })
    .await;
    assert_eq!(refused["adcp_error"]["retry_after"], 1);
    assert_eq!(buyer.create(&request).await, replayed(&first));
    let elsewhere = with(&buy("plain"), json!({ "account": { "account_id": "second" } }));
    assert_eq!(buyer.create(&elsewhere).await["status"], "completed");
}
