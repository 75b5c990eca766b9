//! The fault run of every write: sellers are killed with SIGKILL at random moments while campaigns run on an ad
//! server that de-duplicates nothing, loses some calls and refuses others. A third of the buyers never retry.
//!
//! `ADCP_KILLS` sets how many times, and `ADCP_FAULT_SEED` picks other moments and faults. The long form is
//! `ADCP_KILLS=500 cargo test --workspace --features adcp-tests/interop --test interop_writes -- --nocapture`.

mod audit;
mod campaign;
#[allow(dead_code, unused_imports)]
#[path = "../../e2e/writes/support/mod.rs"]
mod support;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use adcp::mode::Mode;
use adcp::server::{Claims, Limits};
use adcp::store::Store;
use adcp_tests::env::setting;
use adcp_tests::node::{self, Node};
use adcp_tests::postgres::Postgres;
use campaign::{Buyers, Campaign};
use support::*;
use tokio::task::JoinSet;
use tokio::time::sleep;

/// The most campaigns that run at once. Most of them wait, for a node or for a retry.
const CAMPAIGNS: usize = 40;

/// How long the SDK has to settle everything after the last restart. It only ends a run that is stuck.
const PATIENCE: Duration = Duration::from_secs(240);

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "this is the seller that the other tests start as a process"]
async fn seller_process() {
    let Some((upstream, store)) = node::settings() else { return };
    let seller = Seller { repeats_lines: upstream.ends_with('/') };
    let mut limits = Limits::default().without_rates();
    limits.late_writes = Duration::from_secs(2);
    seller.server(Mode::Live, &upstream).store_url(store).limits(limits).serve(0).await.unwrap();
}

/// Starts campaigns until it is stopped, and gives what each was told.
async fn run_campaigns(buyers: Arc<Buyers>, seed: u64, stop: Arc<AtomicBool>) -> Vec<Campaign> {
    let (mut running, mut ended) = (JoinSet::new(), Vec::new());
    while !stop.load(SeqCst) {
        ended.extend(std::iter::from_fn(|| running.try_join_next()).map(Result::unwrap));
        if running.len() < CAMPAIGNS {
            running.spawn(Campaign::run(buyers.clone(), ended.len() + running.len(), seed));
        }
        sleep(Duration::from_millis(100)).await;
    }
    ended.extend(running.join_all().await);
    ended
}

/// Runs the campaigns under `kills`, and gives every fault that the audit finds.
async fn fault_run(store: &str, count: usize, kills: u64, has_planted_fault: bool) -> Vec<String> {
    let (seed, ads) = (setting("ADCP_FAULT_SEED", 1), AdServer::start().await);
    let mut random = fastrand::Rng::with_seed(seed);
    ads.books.lock().chance = Some(random.fork());
    ads.books.lock().latency = 10;
    // Whatever chance brings, one line item's response is lost.
    ads.next("create_line", [Trouble::LoseResponse]);
    let upstream = if has_planted_fault { format!("{}/", ads.url) } else { ads.url.clone() };
    let mut nodes =
        futures_util::future::join_all((0..count).map(|_| Node::start(store, &upstream))).await;
    let buyers = Arc::new(Buyers::new(nodes.iter().map(|node| node.url.clone()).collect()));
    let stop = Arc::<AtomicBool>::default();
    let campaigns = tokio::spawn(run_campaigns(buyers.clone(), seed, stop.clone()));

    for kill in 1..=kills {
        // Each kill comes during a call to the ad server.
        sleep(Duration::from_millis(random.u64(300..1200))).await;
        let calls = ads.books.lock().calls.len();
        until("a call", || async { (ads.books.lock().calls.len() > calls).then_some(()) }).await;
        let victim = random.usize(..count);
        nodes[victim].process.0.kill().unwrap();
        nodes[victim] = Node::start(store, &upstream).await;
        buyers.urls.lock()[victim] = nodes[victim].url.clone();
        if kill % 50 == 0 {
            println!("{count} node(s): {kill} kills");
        }
    }
    ads.books.lock().chance = None;
    stop.store(true, SeqCst);

    let (store, restarted) = (Store::open(store).await.unwrap(), Instant::now());
    let (claims, mut faults) = (Claims::new(store.clone()), Vec::new());
    let (last_restart, mut settled_in) = (jiff::Timestamp::now(), None);
    loop {
        let held = claims.list().await.unwrap();
        let open = store.due("idempotency", i64::MAX, 1).await.unwrap().len()
            + store.due("task", i64::MAX, 1).await.unwrap().len();
        if restarted.elapsed() > Duration::from_secs(7)
            && held.iter().all(|own| own.began > last_restart)
        {
            settled_in.get_or_insert(restarted.elapsed());
        }
        if open == 0 && campaigns.is_finished() {
            break;
        } else if restarted.elapsed() > PATIENCE {
            return held
                .iter()
                .map(|own| format!("stuck: {own:?}"))
                .chain(buyers.retrying.lock().values().map(|own| format!("still sent: {own}")))
                .chain([format!("the run did not end, with {open} kinds of work open")])
                .collect();
        }
        sleep(Duration::from_millis(250)).await;
    }
    let spaces = store.scopes(None, 1_000_000).await.unwrap().unwrap();
    let strays = spaces.iter().filter(|(kind, _)| ["journal", "lock"].contains(&kind.as_str()));
    faults.extend(strays.map(|(kind, scope)| format!("a {kind} of no request: {scope}")));
    let campaigns = campaigns.await.unwrap();
    for campaign in &campaigns {
        faults.extend(audit::faults(campaign, &ads, &buyers).await);
    }
    println!(
        "{count} node(s), {kills} kills: {} campaigns, {} upstream calls, all settled {:.0?} after the last restart; {}",
        campaigns.len(),
        ads.books.lock().calls.len(),
        settled_in.unwrap_or_default(),
        buyers.summary(),
    );
    faults
}

fn sqlite(folder: &tempfile::TempDir) -> String {
    format!("sqlite:{}/state.db", folder.path().display())
}

#[tokio::test(flavor = "multi_thread")]
async fn one_node_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let faults = fault_run(&sqlite(&folder), 1, setting("ADCP_KILLS", 12), false).await;
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn two_nodes_on_postgres() {
    let postgres = Postgres::start();
    let faults = fault_run(&postgres.url(), 2, setting("ADCP_KILLS", 12), false).await;
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_planted_fault_is_caught() {
    let folder = tempfile::tempdir().unwrap();
    let faults = fault_run(&sqlite(&folder), 1, 4, true).await;
    assert!(faults.iter().any(|fault| fault.contains("3 line items")), "{faults:#?}");
}
