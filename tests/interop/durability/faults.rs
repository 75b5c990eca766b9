//! The fault run: sellers are killed with SIGKILL at random moments while buyers retry.
//!
//! `ADCP_KILLS` sets how many times, and `ADCP_FAULT_SEED` picks other moments. The long form is
//! `ADCP_KILLS=200 cargo test --workspace --features adcp-tests/interop --test interop_durability faults -- --nocapture`.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use adcp::server::Claims;
use adcp::store::Store;
use adcp_tests::env::setting;
use adcp_tests::postgres::Postgres;
use futures_util::StreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::support::*;

/// The most buys that are being retried at once.
const PENDING: usize = 400;
/// The most requests on the wire at once.
const CLIENTS: usize = 8;

/// The buyers' side of a run.
struct Load {
    /// Where each node is now.
    urls: Mutex<Vec<String>>,
    buyer: Buyer,
    clients: tokio::sync::Semaphore,
    answered: AtomicUsize,
    retries: AtomicUsize,
    stop: AtomicBool,
}

impl Load {
    /// Calls any node until one gives an answer that is not a passing failure.
    async fn call(&self, tool: &str, request: &Value) -> Value {
        for _ in 0..600 {
            let client = self.clients.acquire().await.unwrap();
            let url = fastrand::choice(self.urls.lock().iter()).unwrap().clone();
            let answer = Buyer { url, ..self.buyer.clone() }.send(tool, request).await;
            drop(client);
            match answer.as_ref().map(|answer| &answer["result"]["structuredContent"]) {
                Some(answer) if answer["adcp_error"]["recovery"] != "transient" => {
                    self.answered.fetch_add(1, SeqCst);
                    return answer.clone();
                }
                _ => self.retries.fetch_add(1, SeqCst),
            };
            sleep(Duration::from_millis(fastrand::u64(200..1500))).await;
        }
        panic!("never answered: {request}");
    }

    /// Makes buys until it is stopped, and gives each with its answer. Every other one is deferred.
    async fn run(self: Arc<Self>, hook: String) -> Vec<(Value, Value)> {
        let (mut pending, mut done) = (JoinSet::new(), Vec::new());
        while !self.stop.load(SeqCst) {
            done.extend(std::iter::from_fn(|| pending.try_join_next()).map(Result::unwrap));
            if pending.len() < PENDING && self.clients.available_permits() > 0 {
                let number = done.len() + pending.len();
                let request =
                    hooked(&format!("{} {number}", ["plain", "defer"][number % 2]), &hook);
                let load = self.clone();
                pending.spawn(async move {
                    (request.clone(), load.call("create_media_buy", &request).await)
                });
            }
            sleep(Duration::from_millis(15)).await;
        }
        done.extend(pending.join_all().await);
        done
    }

    async fn progresses(&self) {
        let before = self.answered.load(SeqCst);
        until("an answer", || async { (self.answered.load(SeqCst) > before).then_some(()) }).await;
    }
}

async fn fault_run(store: &str, count: usize, mut postgres: Option<Postgres>) {
    let (kills, mut random) =
        (setting("ADCP_KILLS", 12), fastrand::Rng::with_seed(setting("ADCP_FAULT_SEED", 1)));
    let (upstream, receiver) = (Upstream::start().await, Receiver::start().await);
    {
        let mut books = upstream.books.lock();
        (books.approves, books.latency) = (true, 30);
    }
    let mut nodes =
        futures_util::future::join_all((0..count).map(|_| Node::start(store, &upstream.url))).await;
    let load = Arc::new(Load {
        urls: Mutex::new(nodes.iter().map(|node| node.url.clone()).collect()),
        buyer: Buyer::new("", "a"),
        clients: tokio::sync::Semaphore::new(CLIENTS),
        answered: 0.into(),
        retries: 0.into(),
        stop: false.into(),
    });
    // The first kill is not left to chance: it comes between an order and its answer.
    upstream.pause(true);
    let buying = tokio::spawn(load.clone().run(receiver.url("/hook")));
    upstream.has_orders(1).await;

    let mut restarts = 0;
    for kill in 0..kills {
        let victims = if kill == 0 { (0..count).collect() } else { vec![random.usize(..count)] };
        victims.iter().for_each(|victim| nodes[*victim].process.0.kill().unwrap());
        upstream.pause(false);
        for victim in victims {
            nodes[victim] = Node::start(store, &upstream.url).await;
            load.urls.lock()[victim] = nodes[victim].url.clone();
        }
        load.progresses().await;
        if let Some(postgres) = postgres.as_mut().filter(|_| kill % 20 == 5) {
            tokio::task::block_in_place(|| postgres.restart());
            restarts += 1;
            load.progresses().await;
        }
        if kill % 25 == 24 {
            println!("{count} node(s): {} kills", kill + 1);
        }
        sleep(Duration::from_millis(random.u64(..400))).await;
    }
    load.stop.store(true, SeqCst);
    let buys = buying.await.unwrap();

    let orders = upstream.books.lock().orders.clone();
    let by_label: HashMap<&str, usize> =
        orders.iter().map(|order| (&*order.label, order.id)).collect();
    assert_eq!((orders.len(), by_label.len()), (buys.len(), buys.len()), "one order for each key");
    let (load, by_label, receiver) = (&load, &by_label, &receiver);
    let check = |(request, answer): (Value, Value)| async move {
        assert_eq!(load.call("create_media_buy", &request).await, replayed(&answer));
        let label = request["po_number"].as_str().unwrap();
        let id = json!(format!("buy-{}", by_label[label]));
        if label.starts_with("plain") {
            return assert_eq!(answer["media_buy_id"], id, "{answer}");
        }
        let poll = json!({ "task_id": answer["task_id"], "include_result": true });
        let ended = || async {
            Some(load.call("get_task_status", &poll).await)
                .filter(|task| task["status"] != "submitted")
        };
        let task = until("a task's end", ended).await;
        assert_eq!(task["result"]["media_buy_id"], id, "{task}");
        let reports = |delivery: &&Delivery| delivery.json["task_id"] == answer["task_id"];
        let event = until("a webhook", || async {
            receiver.deliveries.lock().iter().find(reports).cloned()
        })
        .await;
        assert_eq!(event.json["result"], task["result"]);
    };
    let tasks = buys.iter().filter(|(_, answer)| answer["status"] == "submitted").count();
    futures_util::stream::iter(buys).for_each_concurrent(CLIENTS, check).await;

    let deliveries = receiver.deliveries.lock().clone();
    let events: std::collections::HashSet<_> =
        deliveries.iter().map(|delivery| &delivery.body).collect();
    assert_eq!(
        events.len(),
        tasks,
        "one event for each task, and none for a task that no buyer was told of"
    );
    assert!(Claims::new(Store::open(store).await.unwrap()).list().await.unwrap().is_empty());
    let (searches, found) = upstream.books.lock().searches;
    assert!(found > 0, "no kill lost an order's answer");
    println!(
        "{count} node(s), {kills} kills, {restarts} Postgres crashes: {} buys, {tasks} tasks, {} deliveries, {} retries, {found} lost answers found in {searches} searches",
        orders.len(),
        deliveries.len(),
        load.retries.load(SeqCst),
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_node_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    fault_run(&format!("sqlite:{}/state.db", folder.path().display()), 1, None).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn two_nodes_on_postgres() {
    let postgres = Postgres::start();
    fault_run(&postgres.url(), 2, Some(postgres)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_postgres_down_no_buy_reaches_the_upstream() {
    let (mut postgres, upstream) = (Postgres::start(), Upstream::start().await);
    let node = Node::start(&postgres.url(), &upstream.url).await;
    let (buyer, request) = (Buyer::new(&node.url, "a"), buy("plain"));
    postgres.crash();
    assert_eq!(
        (code(&buyer.create(&request).await), upstream.orders()),
        ("SERVICE_UNAVAILABLE", 0)
    );
    postgres.resume();
    until("a buy", || async {
        (buyer.create(&request).await["media_buy_id"] == "buy-0").then_some(())
    })
    .await;
}
