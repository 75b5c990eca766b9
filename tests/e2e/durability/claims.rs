//! Requests whose outcome was lost: the adapter's hook, and the operator's command.

use std::time::Duration;

use adcp::server::{Claims, Verdict};
use adcp::store::{Key, Store, Write};
use adcp::types::Wire;
use adcp_tests::programs;
use serde_json::{Value, json};

use crate::support::*;

fn at_once() -> adcp::server::Limits {
    limits(|limits| limits.late_writes = Duration::ZERO)
}

#[tokio::test]
async fn every_ambiguous_outcome_keeps_its_claim() {
    let (upstream, store) = (Upstream::start().await, Store::memory());
    let agent = Seller::default().server(&upstream).store(store.clone()).spawn().await.unwrap();
    let (buyer, claims) = (Buyer::new(agent.url(), "a"), Claims::new(store));
    for (earlier, (label, lost)) in
        [("panic", 0), ("invalid", 0), ("plain", 1), ("misread", 1)].into_iter().enumerate()
    {
        upstream.books.lock().lose_answers = lost;
        let request = buy(label);
        assert_eq!(
            code(&buyer.create(&request).await),
            "SERVICE_UNAVAILABLE",
            "{label} must not invite a new key"
        );
        assert_eq!(code(&buyer.create(&request).await), "IDEMPOTENCY_IN_FLIGHT", "{label}");
        assert_eq!(
            (upstream.orders(), claims.list().await.unwrap().len()),
            (earlier + 1, earlier + 1)
        );
    }
    let held = claims.list().await.unwrap().remove(0);
    assert_eq!((&*held.tool, &*held.caller, &*held.account), ("create_media_buy", "a", "main"));
    assert!(upstream.books.lock().orders.iter().any(|order| order.reference == held.id));
}

#[tokio::test]
async fn a_record_that_cannot_be_read_hides_no_claim() {
    let (upstream, store) = (Upstream::start().await, Store::memory());
    let agent = Seller::default().server(&upstream).store(store.clone()).spawn().await.unwrap();
    let damaged = Write::put(Key::new("idempotency", "a", "damaged"), b"not JSON".to_vec()).due(1);
    store.commit(vec![damaged]).await.unwrap();
    Buyer::new(agent.url(), "a").create(&buy("invalid")).await;
    assert_eq!(Claims::new(store).list().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_handler_that_times_out_keeps_its_claim() {
    let upstream = Upstream::start().await;
    let short = limits(|limits| limits.handler_timeout = Duration::from_millis(500));
    let agent = Seller::default().server(&upstream).limits(short).spawn().await.unwrap();
    let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("plain"));
    upstream.pause(true);
    assert_eq!(code(&buyer.create(&request).await), "SERVICE_UNAVAILABLE");
    upstream.pause(false);
    assert_eq!(code(&buyer.create(&request).await), "IDEMPOTENCY_IN_FLIGHT");
}

#[tokio::test]
async fn an_upstream_that_was_never_reached_frees_the_key() {
    let (upstream, store) = (Upstream::start().await, Store::memory());
    // A bound socket that does not listen refuses connections, and keeps the port ours.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let nowhere = format!("http://{}", closed.local_addr().unwrap());
    let cut_off =
        Seller::default().server_with(&nowhere, keys()).store(store.clone()).spawn().await.unwrap();
    let request = buy("plain");
    assert_eq!(code(&Buyer::new(cut_off.url(), "a").create(&request).await), "SERVICE_UNAVAILABLE");
    let agent = Seller::default().server(&upstream).store(store).spawn().await.unwrap();
    assert_eq!(Buyer::new(agent.url(), "a").create(&request).await["media_buy_id"], "buy-0");
}

#[tokio::test]
async fn the_hook_finds_an_order_or_its_task() {
    let upstream = Upstream::start().await;
    let agent = Seller::with(Hook::Search).server(&upstream).spawn().await.unwrap();
    let (buyer, plain, deferred) = (Buyer::new(agent.url(), "a"), buy("plain"), buy("defer"));
    upstream.books.lock().lose_answers = 2;
    for request in [&plain, &deferred] {
        assert_eq!(code(&buyer.create(request).await), "SERVICE_UNAVAILABLE");
    }
    let found = buyer.create(&plain).await;
    assert_eq!(found["media_buy_id"], "buy-0");
    assert_eq!(buyer.create(&plain).await, replayed(&found));

    let submitted = buyer.create(&deferred).await;
    upstream.set_state(1, "approved");
    assert_eq!(buyer.sees(&submitted, "completed").await["result"]["media_buy_id"], "buy-1");
    assert_eq!(buyer.create(&deferred).await, replayed(&submitted));
    assert_eq!(upstream.orders(), 2);
}

#[tokio::test]
async fn no_trace_at_the_upstream_counts_only_once_a_late_write_cannot_land() {
    for (late_writes, status, orders) in [(1800, "failed", 0), (0, "completed", 1)] {
        let (upstream, store) = (Upstream::start().await, Store::memory());
        let limits = limits(|limits| limits.late_writes = Duration::from_secs(late_writes));
        let agent = Seller::with(Hook::Search)
            .server(&upstream)
            .limits(limits)
            .store(store.clone())
            .spawn()
            .await
            .unwrap();
        let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("plain"));
        upstream.books.lock().lose_orders = 1;
        assert_eq!(code(&buyer.create(&request).await), "SERVICE_UNAVAILABLE");
        assert_eq!(
            (&buyer.create(&request).await["status"], upstream.orders()),
            (&json!(status), orders)
        );

        let claims = Claims::new(store);
        let held = claims.list().await.unwrap();
        assert_eq!(held.len(), 1 - orders);
        for claim in held {
            let refusal = claims.settle(&claim.id, Verdict::NotDone).await.unwrap_err();
            assert!(refusal.message().contains("may yet reach the upstream"), "{refusal}");
        }
    }
}

#[tokio::test]
async fn a_repeatable_request_runs_again_under_the_same_upstream_key() {
    let upstream = Upstream::start().await;
    let agent = Seller::with(Hook::Repeatable).server(&upstream).spawn().await.unwrap();
    let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("plain"));
    upstream.books.lock().lose_answers = 1;
    assert_eq!(code(&buyer.create(&request).await), "SERVICE_UNAVAILABLE");
    assert_eq!(buyer.create(&request).await["status"], "completed");
    let orders = upstream.books.lock().orders.clone();
    assert_eq!(orders[0].reference, orders[1].reference);
}

#[tokio::test]
async fn a_repeat_that_is_refused_before_it_writes_leaves_the_claim_held() {
    let (upstream, store) = (Upstream::start().await, Store::memory());
    let agent = Seller::with(Hook::Repeatable)
        .server(&upstream)
        .store(store.clone())
        .spawn()
        .await
        .unwrap();
    let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("once"));
    upstream.books.lock().lose_answers = 1;
    for _ in 0..2 {
        assert_eq!(code(&buyer.create(&request).await), "SERVICE_UNAVAILABLE");
    }
    assert_eq!((upstream.orders(), Claims::new(store).list().await.unwrap().len()), (1, 1));
}

#[tokio::test]
async fn a_purged_outcome_is_kept_and_never_run_again() {
    let (upstream, store) = (Upstream::start().await, Store::memory());
    let request = buy("panic");
    for (hook, wanted) in [
        (Hook::Absent, "SERVICE_UNAVAILABLE"),
        (Hook::Purged, "COMMITTED_RESOURCE_PURGED"),
        (Hook::Repeatable, "COMMITTED_RESOURCE_PURGED"),
    ] {
        let agent =
            Seller::with(hook).server(&upstream).store(store.clone()).spawn().await.unwrap();
        assert_eq!(code(&Buyer::new(agent.url(), "a").create(&request).await), wanted);
    }
    assert_eq!(upstream.orders(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_operator_lists_and_settles_claims_while_the_agent_serves() {
    let program = programs::binary("adcp");
    let (upstream, folder) = (Upstream::start().await, tempfile::tempdir().unwrap());
    let run = |arguments: &[&str]| {
        let mut command = std::process::Command::new(&program);
        let output = command
            .arg("claims")
            .args(arguments)
            .env_remove("ADCP_STORE")
            .current_dir(&folder)
            .output()
            .unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let (status, said) = run(&["list"]);
    assert!(status == 2 && said.contains("there is no store"), "{said}");

    let store = format!("sqlite:{}/adcp.db", folder.path().display());
    let agent = Seller::default()
        .server(&upstream)
        .store_url(&store)
        .limits(at_once())
        .spawn()
        .await
        .unwrap();
    let (buyer, requests) = (Buyer::new(agent.url(), "a"), ["done", "purged", "undone"].map(buy));
    upstream.books.lock().lose_answers = 3;
    for request in &requests {
        buyer.create(request).await;
    }
    let ids: Vec<String> =
        upstream.books.lock().orders.iter().map(|order| order.reference.clone()).collect();
    let (_, listing) = run(&["list", "--store", &store]);
    assert!(
        ids.iter().all(|id| listing.contains(id)) && listing.ends_with("3 held\n"),
        "{listing}"
    );
    assert!(!listing.contains(requests[0]["idempotency_key"].as_str().unwrap()));

    let file = folder.path().join("answer.json");
    for wrong in [
        json!({ "media_buy_id": "buy-0" }),
        json!({ "errors": [{ "code": "CONFLICT", "message": "no" }] }),
    ] {
        std::fs::write(&file, wrong.to_string()).unwrap();
        let (status, said) = run(&["settle", &ids[0], "--done", "answer.json"]);
        assert!(status == 1 && said.contains("not a successful answer"), "{said}");
    }
    std::fs::write(&file, format!("\u{feff}{:#}\r\n", bought(0).to_value())).unwrap();
    assert_eq!(run(&["settle", &ids[0], "--done", "answer.json"]).0, 0);
    assert_eq!(run(&["settle", &ids[1], "--purged"]).0, 0);
    assert_eq!(run(&["settle", &ids[2], "--not-done"]).0, 0);
    assert_eq!(run(&["settle", &ids[0], "--not-done"]).0, 1, "a settled claim stays settled");
    assert_eq!(run(&["list", "--json"]).1.parse::<Value>().unwrap(), json!([]));

    let done = buyer.create(&requests[0]).await;
    assert_eq!((&done["media_buy_id"], &done["sandbox"]), (&json!("buy-0"), &json!(true)));
    assert_eq!(buyer.create(&requests[0]).await, replayed(&done));
    assert_eq!(code(&buyer.create(&requests[1]).await), "COMMITTED_RESOURCE_PURGED");
    assert_eq!(buyer.create(&requests[2]).await["media_buy_id"], "buy-3");
}
