//! Thirty days of reports from two nodes on Postgres, through kills, a failing ad server and a receiver that is down.

#[allow(dead_code, unused_imports)]
#[path = "../../e2e/reports/support/mod.rs"]
mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use adcp_tests::node::{self, Node};
use adcp_tests::peers;
use adcp_tests::postgres::Postgres;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use support::*;
use tokio::time::sleep;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "this is the seller that the other test starts as a process"]
async fn seller_process() {
    let Some((places, store)) = node::settings() else { return };
    let [upstream, hook, clock] = places.splitn(3, ',').collect::<Vec<_>>()[..] else {
        panic!("{places}")
    };
    let clock = PathBuf::from(clock);
    let ahead = move || {
        SignedDuration::from_secs(std::fs::read_to_string(&clock).unwrap().parse().unwrap())
    };
    let seller = Seller::new(Arc::new(move || Timestamp::now() + ahead()));
    seller.server(upstream, hook).store_url(store).serve(0).await.unwrap();
}

/// Moves the nodes' clock, which is a file, to this many hours into the flight.
fn set_clock(file: &Path, hours: i64) {
    let new = file.with_extension("new");
    std::fs::write(&new, hour(hours).duration_since(Timestamp::now()).as_secs().to_string())
        .unwrap();
    std::fs::rename(new, file).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn thirty_days_across_a_change_of_clocks_get_thirty_reports_and_a_final_one() {
    let (postgres, ads, folder) =
        (Postgres::start(), Upstream::start().await, tempfile::tempdir().unwrap());
    let (clock, store, mut random) =
        (folder.path().join("clock"), postgres.url(), fastrand::Rng::with_seed(1));
    set_clock(&clock, -24);
    let places = format!("{},{},{}", ads.url, ads.hook, clock.display());
    let start =
        async || vec![Node::start(&store, &places).await, Node::start(&store, &places).await];
    let mut nodes = start().await;
    let request = with(&order("ranges", "USD", &[3000.0]), reports_to(&ads.hook, "daily"));
    assert_eq!(Buyer::new(&nodes[0].url, "a").create(&request).await["status"], "completed");

    for day in 1..=30 {
        {
            let mut books = ads.books.lock();
            (books.is_down, books.is_receiver_down) =
                ((5..9).contains(&day), (11..14).contains(&day));
        }
        set_clock(&clock, 24 * day + 2);
        match day {
            7 => {
                let is_told =
                    || ads.reports().iter().any(|own| own["notification_type"] == "delayed");
                until("word of the delay", || async { is_told().then_some(()) }).await;
            }
            // Both nodes are down for all of the next day.
            20 => nodes.clear(),
            21 => {}
            22 => nodes = start().await,
            _ => {
                // A node is killed as it reads the day's figures, or else a little later.
                let (reads, patience) = (
                    ads.books.lock().reads.len(),
                    std::time::Instant::now() + Duration::from_millis(1200),
                );
                while ads.books.lock().reads.len() == reads && std::time::Instant::now() < patience
                {
                    sleep(Duration::from_millis(1)).await;
                }
                sleep(Duration::from_millis(random.u64(..40))).await;
                nodes.remove(random.usize(..2));
                nodes.push(Node::start(&store, &places).await);
            }
        }
    }
    set_clock(&clock, 24 * 32);
    let is_whole = |all: &Vec<Value>| {
        all.last().is_some_and(|last| {
            last["notification_type"] == "final"
                && last["sequence_number"].as_u64() <= Some(all.len() as u64)
        })
    };
    until("the final report", || async { Some(ads.reports()).filter(is_whole) }).await;
    set_clock(&clock, 24 * 40);
    sleep(Duration::from_secs(3)).await;

    let reports = ads.reports();
    let numbers = Vec::from_iter(1..=reports.len() as u64);
    assert_eq!(
        Vec::from_iter(reports.iter().filter_map(|own| own["sequence_number"].as_u64())),
        numbers
    );
    let of_kind =
        |kind: &str| Vec::from_iter(reports.iter().filter(|own| own["notification_type"] == kind));
    assert_eq!((of_kind("scheduled").len(), of_kind("final").len()), (30, 1));
    assert!(!of_kind("delayed").is_empty());
    let mut covered = hour(0);
    for (day, report) in (1..).zip(of_kind("scheduled")) {
        let bound = |name: &str| {
            report["reporting_period"][name].as_str().unwrap().parse::<Timestamp>().unwrap()
        };
        assert_eq!(
            (bound("start"), bound("end").duration_since(covered).as_hours()),
            (covered, if day == 8 { 23 } else { 24 })
        );
        assert_eq!(report["media_buy_deliveries"][0]["totals"]["impressions"], day);
        covered = bound("end");
    }

    // Each number has one key, whether or not the receiver took it.
    let hooks = std::mem::take(&mut ads.books.lock().hooks);
    assert!(hooks.iter().any(|own| !own.2));
    let (mut keys, mut messages) = (BTreeSet::new(), BTreeMap::new());
    for (headers, body, _) in hooks {
        let (parsed, header) =
            (serde_json::from_str::<Value>(&body).unwrap(), |name| headers[name].to_str().unwrap());
        keys.insert(parsed["idempotency_key"].to_string());
        let message = json!({ "body": body, "signature": header("x-adcp-signature"), "timestamp": header("x-adcp-timestamp") });
        messages.insert(parsed["result"]["sequence_number"].as_u64(), message);
    }
    assert_eq!(keys.len(), reports.len());

    let mut messages = Vec::from_iter(messages.into_values());
    messages.push(with(&messages[0], json!({ "body": messages[1]["body"] })));
    let file = folder.path().join("messages.json");
    std::fs::write(&file, json!({ "secret": SECRET, "messages": messages }).to_string()).unwrap();
    let script =
        peers::script(Path::new(env!("CARGO_MANIFEST_DIR")).join("interop/reports/receive.mjs"));
    let handled = peers::output(peers::node().arg(script).arg(file));
    assert_eq!(
        serde_json::from_str::<Vec<u64>>(&handled).unwrap(),
        numbers,
        "all but the forged one"
    );
}
