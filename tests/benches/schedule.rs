//! What running buys cost while no report is due, and how one day's reports keep to the upstream's quota.
//!
//! `cargo bench --workspace --bench schedule`. `ADCP_BUYS` sets how many, and `ADCP_QUOTA` the calls a second.

#[allow(dead_code, unused_imports)]
#[path = "../e2e/reports/support/mod.rs"]
mod support;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use adcp::mode::Mode;
use adcp_tests::env::setting;
use adcp_tests::usage::cpu_of_threads;
use futures_util::StreamExt;
use jiff::{SignedDuration, Timestamp};
use support::*;

const IDLE: Duration = Duration::from_secs(10);

/// The CPU time of all this process's threads, by Linux's own count.
fn cpu() -> Duration {
    Duration::from_nanos(cpu_of_threads().into_values().sum())
}

async fn measure(count: usize, quota: usize) {
    let (ads, folder, ahead) =
        (Upstream::start().await, tempfile::tempdir().unwrap(), Arc::new(AtomicI64::new(0)));
    let taken = Arc::new(AtomicUsize::new(0));
    let (counter, offset) = (taken.clone(), ahead.clone());
    let receive =
        axum::routing::post(async move |_: String| counter.fetch_add(1, Relaxed).to_string());
    let hook = serve(|_| axum::Router::new().route("/hook", receive)).await + "/hook";
    let seller = Seller::new(Arc::new(move || {
        Timestamp::now() + SignedDuration::from_secs(offset.load(Relaxed))
    }));
    let server = || {
        seller
            .clone()
            .server(&ads.url, &hook)
            .store_url(format!("sqlite:{}/state.db", folder.path().display()))
    };

    let agent = server().spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "a");
    let book = async |_| {
        let booked = buyer
            .create(&with(&order("lifetime", "USD", &[3000.0]), reports_to(&hook, "daily")))
            .await;
        assert_eq!(booked["status"], "completed", "{booked}");
    };
    futures_util::stream::iter(0..count).for_each_concurrent(64, book).await;
    drop(agent);

    let _agent = server().quota(Mode::Live, quota as f64).spawn().await.unwrap();
    ahead.store(hour(12).duration_since(Timestamp::now()).as_secs(), Relaxed);
    // The threads that the bookings used end meanwhile, and would take their CPU time with them.
    tokio::time::sleep(IDLE + Duration::from_secs(2)).await;
    let before = cpu();
    tokio::time::sleep(IDLE).await;
    let idle = cpu().saturating_sub(before) / IDLE.as_secs() as u32;

    let (began, before) = (Instant::now(), cpu());
    ahead.fetch_add(13 * 3600, Relaxed);
    while taken.load(Relaxed) < count {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let (took, each) = (began.elapsed(), cpu().saturating_sub(before) / count as u32);
    let reads = &ads.books.lock().reads;
    let within_a_second = |(at, first): (usize, &Instant)| {
        reads[at..].partition_point(|own| *own - *first < Duration::from_secs(1))
    };
    let busiest = reads.iter().enumerate().map(within_a_second).max().unwrap_or(0);
    println!(
        "{count} buys: {idle:.1?} of CPU a second with none due; {} reports in {took:.1?}, each {each:.1?} of CPU with the ad server's and the receiver's; {} upstream calls, at most {busiest} in a second of the {quota} allowed",
        taken.load(Relaxed),
        reads.len(),
    );
}

#[tokio::main]
async fn main() {
    for count in [1000, setting("ADCP_BUYS", 100_000)] {
        measure(count, setting("ADCP_QUOTA", 1000)).await;
    }
}
