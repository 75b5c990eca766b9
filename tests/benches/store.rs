//! Durable creates per second at the store's interface, empty and with a million records.
//!
//! `cargo bench --workspace --bench store -- [sqlite] [postgres]`. A create is what the server does
//! for a buy: one read, a claim under a random key, and an answer of 600 bytes over that claim.

use std::time::{Duration, Instant};

use adcp::store::{Commit, Key, Store, Write, now};
use adcp_tests::postgres::Postgres;
use futures_util::future::join_all;

const CLIENTS: usize = 64;
const RECORDS: usize = 1_000_000;
const ROUNDS: usize = 7;
const ROUND: Duration = Duration::from_secs(3);

fn key() -> Key {
    Key::new("bench", "live/buyer/account", format!("{:036x}", fastrand::u128(..)))
}

fn answer(key: Key) -> Write {
    Write::put(key, vec![b'a'; 600]).expires(now() + 86_400_000)
}

async fn commit(store: &Store, writes: Vec<Write>) {
    assert_eq!(store.commit(writes).await.expect("the store works"), Commit::Done);
}

async fn creates_per_second(store: &Store) -> f64 {
    let began = Instant::now();
    let client = |store: Store| async move {
        let mut creates = 0;
        while began.elapsed() < ROUND {
            let key = key();
            assert!(store.get(&key).await.expect("the store works").is_none());
            let claim = Write::put(key.clone(), vec![b'c'; 150]).if_absent().due(now());
            commit(&store, vec![claim]).await;
            commit(&store, vec![answer(key).if_version(1)]).await;
            creates += 1;
        }
        creates
    };
    let clients = join_all((0..CLIENTS).map(|_| tokio::spawn(client(store.clone())))).await;
    let creates: u32 = clients.into_iter().map(|creates| creates.expect("no panic")).sum();
    f64::from(creates) / began.elapsed().as_secs_f64()
}

/// Measures the two stores in turn, so that a change in the machine's load touches both alike.
async fn compare(name: &str, mut fresh: impl FnMut() -> String) {
    let full = Store::open(&fresh()).await.expect("the store opens");
    for _ in 0..RECORDS / 1000 {
        commit(&full, (0..1000).map(|_| answer(key())).collect()).await;
    }
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let empty = Store::open(&fresh()).await.expect("the store opens");
        rates[0].push(creates_per_second(&empty).await);
        rates[1].push(creates_per_second(&full).await);
    }
    println!("{name} rounds, empty and full: {rates:.0?}");
    let [empty, full] = rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[ROUNDS / 2]
    });
    let share = full / empty * 100.0;
    println!("{name}: {empty:.0}/s empty, {full:.0}/s with {RECORDS} records ({share:.0}%)");
}

#[tokio::main]
async fn main() {
    let named: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let wanted = |name: &str| named.is_empty() || named.iter().any(|arg| arg == name);
    let mut names = (0..).map(|number| format!("store{number}"));
    let mut name = || names.next().expect("the numbers do not end");
    if wanted("sqlite") {
        let folder = tempfile::tempdir().expect("a temporary folder");
        compare("sqlite", || format!("sqlite:{}/{}", folder.path().display(), name())).await;
    }
    if wanted("postgres") {
        let server = Postgres::start();
        let database = || {
            let name = name();
            server.sql(&format!("CREATE DATABASE {name}"));
            format!("{}?dbname={name}", server.url())
        };
        compare("postgres", database).await;
    }
}
