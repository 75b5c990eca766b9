//! Seeded, random interleavings of callers, modes, tools, jobs, webhooks, mode changes and restarts.
//!
//! `ADCP_OPERATIONS=100000 cargo test --workspace --test modes no_operation` is the long run.

use std::sync::atomic::Ordering;

use adcp::prelude::*;
use adcp::server::WebhookSettings;
use adcp::store::Store;
use adcp::wire::signing::{Algorithm, SigningKey};
use axum::response::IntoResponse;
use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::seller::NEEDS_APPROVAL;
use crate::world::{Buyer, Recorder, World, buy, by_brand, by_id};

const BUYERS: usize = 6;

/// What one caller has been given, in any mode.
#[derive(Default)]
struct Given {
    buys: Vec<Value>,
    tasks: Vec<Value>,
    requests: Vec<Value>,
}

#[derive(Debug, Default)]
struct Findings {
    leaks: Vec<String>,
    /// By mode.
    upstream_calls: [usize; 3],
    webhooks: [usize; 3],
}

fn recent(rng: &mut Rng, items: &[Value]) -> Value {
    rng.choice(&items[items.len().saturating_sub(20)..])
        .cloned()
        .unwrap_or_else(|| json!("unknown"))
}

async fn operate(
    world: &World,
    buyers: &[Buyer; 3],
    given: &[Mutex<Given>; 3],
    receiver: &str,
    rng: &mut Rng,
) {
    let (caller, mode) = (rng.usize(..3), Mode::ALL[rng.usize(..3)]);
    let (buyer, given) = (&buyers[caller], &given[caller]);
    let account = if rng.bool() { by_id(mode) } else { by_brand(mode) };
    let named = rng.bool();
    let perhaps_named = |mut request: Value| {
        if named {
            request["account"] = account.clone();
        }
        request
    };
    let (tool, request) = match rng.usize(..100) {
        0..2 => {
            let name = [format!("acct-{mode}"), format!("{mode}.example"), "home".to_owned()];
            let changed = rng
                .choice(["live", "sandbox", "mock", "live", "sandbox", "mock", "misspelt"])
                .unwrap();
            return world.books.set(Mode::ALL[caller].as_str(), &name[rng.usize(..3)], changed);
        }
        2..4 => return world.approving.store(rng.u8(..3) > 0, Ordering::Relaxed),
        4..20 => ("get_products", perhaps_named(json!({ "buying_mode": "brief", "brief": "any" }))),
        20..35 => ("create_media_buy", buy(account, 100.0)),
        35..45 => {
            let mut request = buy(account, NEEDS_APPROVAL);
            request["push_notification_config"] = json!({ "url": receiver, "operation_id": "op" });
            ("create_media_buy", request)
        }
        45..52 => ("create_media_buy", recent(rng, &given.lock().requests)),
        52..70 => {
            let ids: Vec<_> =
                (0..rng.usize(1..3)).map(|_| recent(rng, &given.lock().buys)).collect();
            ("get_media_buys", perhaps_named(json!({ "media_buy_ids": ids })))
        }
        70..82 => {
            let (id, key) = (recent(rng, &given.lock().buys), format!("key-{:032x}", rng.u128(..)));
            (
                "update_media_buy",
                json!({ "idempotency_key": key, "account": account, "media_buy_id": id, "paused": rng.bool() }),
            )
        }
        82..95 => (
            "get_task_status",
            perhaps_named(
                json!({ "task_id": recent(rng, &given.lock().tasks), "include_result": true }),
            ),
        ),
        _ => (
            "comply_test_controller",
            json!({ "scenario": "query_upstream_traffic", "account": { "account_id": format!("acct-{mode}"), "sandbox": true }, "params": {} }),
        ),
    };
    let (.., answer) = buyer.rpc("tools/call", json!({ "name": tool, "arguments": request })).await;
    let (answer, mut given) = (&answer["result"]["structuredContent"], given.lock());
    assert!(
        !answer["recorded_calls"].to_string().contains("/live-"),
        "the controller showed live traffic"
    );
    given.buys.extend(answer.get("media_buy_id").or(answer["result"].get("media_buy_id")).cloned());
    if tool == "create_media_buy" {
        given.tasks.extend(answer.get("task_id").cloned());
        given.requests.push(request);
    }
}

/// Checks all that the upstreams, the webhook receiver and billing have had since the last check.
fn audit(world: &World, receiver: &Recorder, findings: &mut Findings) {
    for mode in Mode::ALL {
        for seen in world.upstream(mode).take() {
            findings.upstream_calls[mode as usize] += 1;
            let own_order = seen
                .target
                .strip_prefix("/orders/")
                .is_none_or(|id| id == "unknown" || id.starts_with(mode.as_str()));
            let own_token =
                seen.header("authorization").starts_with(&format!("Bearer {mode}-token"));
            if !own_order || !own_token || seen.header("x-resolved") != mode.as_str() {
                findings.leaks.push(format!("the {mode} upstream got {seen:?}"));
            }
        }
    }
    for seen in receiver.take() {
        let body: Value = serde_json::from_str(&seen.body).unwrap();
        let Some((mode, _)) =
            body["result"]["media_buy_id"].as_str().and_then(|id| id.split_once('-'))
        else {
            continue;
        };
        let mode: Mode = mode.parse().unwrap();
        findings.webhooks[mode as usize] += 1;
        if !seen.header("signature-input").contains(&format!("keyid=\"{mode}\""))
            || (body["result"]["sandbox"] == true) != mode.is_test()
        {
            findings.leaks.push(format!("a {mode} webhook was {seen:?}"));
        }
    }
    let invoices = std::mem::take(&mut *world.books.invoices.lock());
    findings.leaks.extend(
        invoices
            .into_iter()
            .filter(|order| !order.starts_with("live-"))
            .map(|order| format!("{order} was billed")),
    );
}

/// Runs `operations` in rounds, with a restart of the agent between them.
async fn run(seed: u64, operations: usize, token_suffix: &str) -> Findings {
    let (world, store, mut rng) = (World::new().await, Store::memory(), Rng::with_seed(seed));
    let receiver = Recorder::start(|_| ().into_response()).await;
    let webhooks = Mode::ALL.into_iter().fold(WebhookSettings::new(), |settings, mode| {
        let key = SigningKey::generate(Algorithm::Ed25519).unwrap().0.with_kid(mode.as_str());
        settings.key(mode, key).allow(mode, receiver.url.trim_start_matches("http://"))
    });
    let (given, mut findings) = (<[Mutex<Given>; 3]>::default(), Findings::default());
    let each = 50;
    for _ in 0..operations.div_ceil(BUYERS * each) {
        let agent = world
            .server_with(token_suffix)
            .store(store.clone())
            .webhooks(webhooks.clone())
            .spawn()
            .await
            .unwrap();
        let buyers = Mode::ALL.map(|mode| Buyer::of(&agent, mode.as_str()));
        let work = async |mut rng: Rng| {
            for _ in 0..each {
                operate(&world, &buyers, &given, &receiver.url, &mut rng).await;
            }
        };
        futures_util::future::join_all((0..BUYERS).map(|_| work(rng.fork()))).await;
        agent.shutdown().await;
        audit(&world, &receiver, &mut findings);
    }

    // The last start lets every mode send a webhook, however fast the rounds were.
    let fresh = World::new().await.books;
    world.books.rows.lock().clone_from(&fresh.rows.lock());
    world.approving.store(true, Ordering::Relaxed);
    let agent =
        world.server_with(token_suffix).store(store).webhooks(webhooks).spawn().await.unwrap();
    for mode in Mode::ALL {
        let mut request = buy(by_id(mode), NEEDS_APPROVAL);
        request["push_notification_config"] = json!({ "url": receiver.url, "operation_id": "op" });
        Buyer::of(&agent, "live").call("create_media_buy", request).await;
    }
    for _ in 0..3000 {
        audit(&world, &receiver, &mut findings);
        if !findings.webhooks.contains(&0) || !findings.leaks.is_empty() {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    findings
}

#[tokio::test]
async fn no_operation_reaches_another_modes_upstream() {
    let operations = adcp_tests::env::setting("ADCP_OPERATIONS", 1800);
    let findings = run(20_270_102, operations, "").await;
    println!("{operations} operations: {findings:?}");
    assert_eq!(findings.leaks.first(), None);
    assert!(findings.upstream_calls.iter().all(|calls| *calls > operations / 30), "{findings:?}");
    assert!(!findings.webhooks.contains(&0), "{findings:?}");
}

#[tokio::test]
async fn a_routing_fault_is_caught() {
    let findings = run(7, 900, "-faulty").await;
    assert!(findings.leaks.iter().any(|leak| leak.contains("upstream got")), "{findings:?}");
}
