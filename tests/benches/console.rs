//! The CPU time of each page of the console, on a SQLite store with many buys.
//!
//! `cargo bench --workspace --bench console`. `ADCP_BUYS` sets how many. A tenth of them have ended, and a hundredth as
//! many again wait for approval.

#[allow(dead_code)]
#[path = "../e2e/operating/seller.rs"]
mod seller;

use std::time::{Duration, Instant};

use adcp::operator::{BuySearch, Console, Operator};
use adcp::prelude::*;
use adcp::server::Limits;
use adcp::store::Store;
use adcp_tests::env::setting;
use adcp_tests::usage::cpu_of_threads;
use adcp_tests::{buyer, net};
use futures_util::StreamExt;
use jiff::SignedDuration;
use seller::Seller;
use serde_json::json;

const KEY: &str = "the-key-of-the-benchmark";
const ROUNDS: usize = 50;

/// Books `count` buys of 2 buyers and 500 brands, and asks for those that need approval.
async fn fill(url: &str, count: usize) {
    let clients = ["live", "other"].map(|name| Client::mcp(url).unwrap().bearer(name));
    let book = async |number: usize| {
        let (client, mut request) = (&clients[number % 2], buyer::buy("sports").to_value());
        request["name"] = format!("{} campaign {number}", ["Spring", "Autumn"][number % 2]).into();
        request["brand"]["domain"] = format!("brand{}.example", number % 500).into();
        request["account"]["brand"] = request["brand"].clone();
        request["packages"][0]["budget"] = if number < count { 5000 } else { 20_000 }.into();
        let booked = client.call_raw("create_media_buy", &request).await.unwrap().data.unwrap();
        assert_eq!(
            booked["status"],
            if number < count { "completed" } else { "submitted" },
            "{booked}"
        );
        if number < count && number.is_multiple_of(10) {
            let mut end = json!({ "account": request["account"], "media_buy_id": booked["media_buy_id"], "canceled": true });
            assert!(
                client.call_json("update_media_buy", &mut end).await.unwrap().failure().is_none()
            );
        }
    };
    futures_util::stream::iter(0..count + count / 100 + 100).for_each_concurrent(64, book).await;
}

#[tokio::main]
async fn main() {
    let count: usize = setting("ADCP_BUYS", 100_000);
    let (seller, folder) = (Seller::default(), tempfile::tempdir().unwrap());
    let store = Store::open(&format!("sqlite:{}/state.db", folder.path().display())).await.unwrap();
    let server = || seller.server().store(store.clone()).limits(Limits::default().without_rates());
    let (staff, agent) = (Operator::new(store.clone()), server().spawn().await.unwrap());
    fill(&agent.url(), count).await;
    for asked in &staff.approvals().await.unwrap()[..100] {
        staff.decline(&asked.id, "Sold out").await.unwrap();
    }
    seller.0.lock().ahead = SignedDuration::from_hours(2);
    let (period, began) = (jiff::Timestamp::UNIX_EPOCH..jiff::Timestamp::MAX, Instant::now());
    staff.index().await.unwrap();
    println!("{count} buys were indexed in {:.1?}", began.elapsed());
    while staff.statements(Mode::Live, period.clone(), None, count).await.unwrap().buys.len()
        < count / 10
    {
        tokio::time::sleep(Duration::from_secs(2)).await;
        staff.index().await.unwrap();
    }
    agent.shutdown().await;

    let agent =
        server().console(Console::new().listen(0).operator("ana", KEY)).spawn().await.unwrap();
    let (http, origin) =
        (net::http(), format!("http://{}", agent.agent().console_address().unwrap()));
    let signed_in = http
        .post(format!("{origin}/sign-in"))
        .form(&[("name", "ana"), ("key", KEY)])
        .send()
        .await
        .unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let deep = staff.buys(&BuySearch::new(Mode::Live), count * 9 / 10).await.unwrap().next.unwrap();
    let ended = staff.statements(Mode::Live, period, None, 1).await.unwrap().buys.remove(0);
    let month = ended.statement.unwrap().ended_at.strftime("%Y-%m");
    println!("| page | median CPU ms | most |\n|---|---|---|");
    for (name, path, shown) in [
        ("inbox", "/live/inbox".to_owned(), "Approve buy"),
        ("inbox, last page", format!("/live/inbox?from={}", count / 100 - 1), "Approve buy"),
        ("buys", "/live/buys".to_owned(), "campaign"),
        ("buys, nine tenths down", format!("/live/buys?after={deep}"), "campaign"),
        (
            "buys of a buyer, brand and status",
            "/live/buys?buyer=live&brand=brand10.example&status=canceled".to_owned(),
            "campaign",
        ),
        ("buys with a rare word", "/live/buys?q=77".to_owned(), "campaign 77"),
        (
            "buys with two common words that never meet",
            "/live/buys?q=spring+autumn".to_owned(),
            "class=\"empty\"",
        ),
        ("one buy", format!("/live/buys/{}", ended.reference), "Amount due"),
        ("statements", format!("/live/statements?month={month}"), "campaign"),
        ("activity", "/live/activity".to_owned(), "Sold out"),
        ("`/metrics`", "/metrics".to_owned(), "adcp_inbox_items"),
        ("the export of all statements", format!("/live/statements.csv?month={month}"), "campaign"),
    ] {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            let before = cpu_of_threads();
            let response = http
                .get(format!("{origin}{path}"))
                .header("cookie", cookie)
                .bearer_auth(KEY)
                .send()
                .await
                .unwrap();
            let page = response.text().await.unwrap();
            times.push(
                cpu_of_threads()
                    .iter()
                    .map(|(thread, now)| now - before.get(thread).unwrap_or(&0))
                    .sum::<u64>() as f64
                    / 1e6,
            );
            assert!(page.contains(shown), "{path}: {page}");
        }
        times.sort_by(f64::total_cmp);
        println!("| {name} | {:.1} | {:.1} |", times[ROUNDS / 2], times[ROUNDS - 1]);
    }
}
