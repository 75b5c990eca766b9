//! Durable creates per second, with the store empty and with a million records.

use std::time::{Duration, Instant};

use adcp::store::{Commit, Key, Store, Write, now};

use crate::inputs;
use crate::load::Load;
use crate::servers::{Lab, Running};

const CLIENTS: usize = 64;
const RECORDS: usize = 1_000_000;
const ROUNDS: usize = 7;
const ROUND: Duration = Duration::from_secs(3);

/// Where `bench_seller` keeps its keys, so that new ones fall among the million.
const PLACE: (&str, &str) = ("idempotency", r#"["buyer","live","acc_1"]"#);

async fn creates_per_second(seller: &Running, length: Duration) -> f64 {
    let (load, began) = (Load::new(seller, &inputs::buy(1)), Instant::now());
    let made = load.run(CLIENTS, |_| began.elapsed() < length).await;
    made.len() as f64 / began.elapsed().as_secs_f64()
}

/// Copies the record of a real create under a million keys.
async fn fill(seller: &Running, url: &str) {
    Load::new(seller, &inputs::buy(1)).once().await;
    let store = Store::open(url).await.expect("the store opens");
    let real = store.list(PLACE.0, PLACE.1, None, 1).await.expect("the store works").pop();
    let real = real.expect("the seller keeps its keys there").value;
    let copy = |_| {
        let key = Key::new(PLACE.0, PLACE.1, format!("{:032x}", fastrand::u128(..)));
        Write::put(key, real.clone()).expires(now() + 86_400_000)
    };
    for _ in 0..RECORDS / 5_000 {
        let commit = store.commit((0..5_000).map(copy).collect()).await;
        assert_eq!(commit.expect("the store works"), Commit::Done);
    }
}

/// Measures the two stores in turn, so that a change in the machine's load touches both alike.
async fn compare(lab: &Lab, name: &str, fresh: &dyn Fn() -> String) {
    let url = fresh();
    let full = lab.ours(2, Some(&url));
    fill(&full, &url).await;
    creates_per_second(&full, ROUND).await;
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let empty = lab.ours(2, Some(&fresh()));
        creates_per_second(&empty, ROUND / 10).await;
        rates[0].push(creates_per_second(&empty, ROUND).await);
        rates[1].push(creates_per_second(&full, ROUND).await);
    }
    let [empty, full] = rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[ROUNDS / 2]
    });
    println!("| {name} | {empty:.0} | {full:.0} | {:.0}% |", full / empty * 100.0);
}

pub async fn million(lab: &Lab) {
    println!("| store | empty | with a million records | share |\n|---|---|---|---|");
    lab.each_store(async |name, fresh| compare(lab, name, fresh).await).await;
}
