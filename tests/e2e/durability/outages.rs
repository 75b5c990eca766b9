//! A failing store, a full disk, and a seller that is told to stop.

use std::sync::Arc;

use adcp::server::Claims;
use adcp::store::{Backend, Commit, Key, Pending, Record, Store, StoreError, Write};
use parking_lot::Mutex;
use serde_json::json;

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    Down,
    /// The next commit happens, and reports an error.
    Unacknowledged,
}

#[derive(Clone)]
struct Flaky {
    store: Store,
    /// The fault, and how many commits it has failed.
    state: Arc<Mutex<(Fault, usize)>>,
}

impl Flaky {
    fn new() -> Flaky {
        Flaky { store: Store::memory(), state: Arc::new(Mutex::new((Fault::None, 0))) }
    }

    fn set(&self, fault: Fault) {
        self.state.lock().0 = fault;
    }

    fn up<'a, T: 'a>(
        &self,
        work: impl Future<Output = Result<T, StoreError>> + Send + 'a,
    ) -> Pending<'a, T> {
        let down = self.state.lock().0 == Fault::Down;
        Box::pin(async move {
            if down { Err(StoreError::new("no route to db.internal")) } else { work.await }
        })
    }
}

impl Backend for Flaky {
    fn get<'a>(&'a self, keys: &'a [Key], _: i64) -> Pending<'a, Vec<Option<Record>>> {
        self.up(self.store.get_many(keys))
    }

    fn list<'a>(&'a self, from: &'a Key, limit: usize, _: i64) -> Pending<'a, Vec<Record>> {
        self.up(self.store.list(from.kind, &from.scope, from.id.strip_suffix('\0'), limit))
    }

    fn commit(&self, writes: Vec<Write>, _: i64) -> Pending<'_, Commit> {
        let answers =
            writes.iter().any(|write| write.key.kind == "idempotency" && write.due.is_none());
        let fault = self.state.lock().0;
        self.state.lock().1 += usize::from(fault != Fault::None && answers);
        let concerned = fault == Fault::Unacknowledged
            && writes.iter().any(|write| {
                write.key.kind == "idempotency"
                    && (answers || write.condition == adcp::store::Condition::Absent)
            });
        self.up(async move {
            let commit = self.store.commit(writes).await;
            if concerned {
                self.set(Fault::None);
                return Err(StoreError::new("the connection was reset"));
            }
            commit
        })
    }

    fn due(
        &self,
        kind: &'static str,
        until: i64,
        limit: usize,
        _: i64,
    ) -> Pending<'_, Vec<Record>> {
        self.up(self.store.due(kind, until, limit))
    }

    fn sweep(&self, _: usize, _: i64) -> Pending<'_, usize> {
        self.up(async { self.store.sweep().await.map(|removed| removed as usize) })
    }
}

#[tokio::test]
async fn an_unreachable_store_refuses_a_buy_before_the_upstream() {
    let (upstream, flaky) = (Upstream::start().await, Flaky::new());
    let agent =
        Seller::default().server(&upstream).store(Store::new(flaky.clone())).spawn().await.unwrap();
    let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("plain"));
    flaky.set(Fault::Down);
    let refusal = buyer.create(&request).await;
    assert!(
        code(&refusal) == "SERVICE_UNAVAILABLE" && !refusal.to_string().contains("db.internal"),
        "{refusal}"
    );
    assert_eq!(
        (
            buyer.get("/readyz").await.status().as_u16(),
            buyer.get("/healthz").await.status().as_u16()
        ),
        (503, 200)
    );

    // A claim that was stored, though the seller was told otherwise, is not left to be held.
    flaky.set(Fault::Unacknowledged);
    assert_eq!(code(&buyer.create(&request).await), "SERVICE_UNAVAILABLE");
    assert_eq!((upstream.orders(), buyer.get("/readyz").await.status().as_u16()), (0, 200));
    assert_eq!(buyer.insist(&request).await["media_buy_id"], "buy-0");
}

#[tokio::test]
async fn an_answer_waits_for_a_store_that_fails_after_the_upstream_has_acted() {
    for fault in [Fault::Down, Fault::Unacknowledged] {
        let (upstream, flaky) = (Upstream::start().await, Flaky::new());
        let agent = Seller::default()
            .server(&upstream)
            .store(Store::new(flaky.clone()))
            .spawn()
            .await
            .unwrap();
        let (buyer, request) = (Buyer::new(agent.url(), "a"), buy("defer-long"));
        upstream.pause(true);
        let outage = async {
            upstream.has_orders(1).await;
            flaky.set(fault);
            upstream.pause(false);
            until("a failed commit", || async { (flaky.state.lock().1 > 0).then_some(()) }).await;
            flaky.set(Fault::None);
        };
        let (answer, ()) = tokio::join!(buyer.create(&request), outage);
        assert_eq!(buyer.poll(&answer).await["status"], "submitted");
        assert_eq!(buyer.create(&request).await, replayed(&answer));
        assert!(Claims::new(flaky.store).list().await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn a_full_disk_refuses_a_buy_before_the_upstream() {
    let (upstream, folder) = (Upstream::start().await, tempfile::tempdir().unwrap());
    let store = format!("sqlite:{}/state.db", folder.path().display());
    // The limit has room for the reserve of four requests that are committed together.
    let node = Node::under("ulimit -f 2000", &store, &upstream.url).await.unwrap();
    let (buyer, mut answered, mut refused) = (Buyer::new(&node.url, "a"), Vec::new(), Vec::new());
    while refused.len() < 12 {
        let requests = [0; 4]
            .map(|_| with(&buy("plain"), json!({ "ext": { "v": { "pad": "x".repeat(2000) } } })));
        let answers =
            futures_util::future::join_all(requests.iter().map(|request| buyer.create(request)))
                .await;
        for (request, answer) in requests.into_iter().zip(answers) {
            match code(&answer) {
                "" => answered.push((request, answer)),
                "SERVICE_UNAVAILABLE" => refused.push(request),
                _ => panic!("{answer}"),
            }
        }
    }
    assert_eq!(upstream.orders(), answered.len(), "every order was acknowledged");
    assert_eq!(buyer.create(&answered[0].0).await, replayed(&answered[0].1));

    drop(node);
    let node = Node::start(&store, &upstream.url).await;
    let (buyer, (request, answer)) = (Buyer::new(&node.url, "a"), answered.last().unwrap());
    assert_eq!(buyer.create(request).await, replayed(answer));
    assert_eq!(buyer.create(&refused[0]).await["status"], "completed");
}

#[tokio::test]
async fn sigterm_finishes_the_buy_in_hand_and_its_task_goes_on_after_a_restart() {
    let (upstream, receiver, folder) =
        (Upstream::start().await, Receiver::start().await, tempfile::tempdir().unwrap());
    let store = format!("sqlite:{}/state.db", folder.path().display());
    let mut node = Node::start(&store, &upstream.url).await;
    let (buyer, request) = (Buyer::new(&node.url, "a"), hooked("defer", &receiver.url("/hook")));
    let keys = buyer.get("/.well-known/jwks.json").await.text().await.unwrap();
    upstream.pause(true);
    let stop = async {
        upstream.has_orders(1).await;
        let kill = format!("kill -TERM {}", node.process.0.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let closed = || async {
            Buyer::new(&node.url, "a").send("list_tasks", &json!({})).await.is_none().then_some(())
        };
        until("a closed listener", closed).await;
        upstream.pause(false);
    };
    let (submitted, ()) = tokio::join!(buyer.create(&request), stop);
    let exit = until("the exit", || std::future::ready(node.process.0.try_wait().unwrap())).await;
    assert!(exit.success());

    upstream.set_state(0, "approved");
    let node = Node::start(&store, &upstream.url).await;
    let buyer = Buyer::new(&node.url, "a");
    assert_eq!(buyer.create(&request).await, replayed(&submitted));
    assert_eq!(receiver.has(1).await[0].json["task_id"], submitted["task_id"]);
    assert_eq!(buyer.get("/.well-known/jwks.json").await.text().await.unwrap(), keys);
}
