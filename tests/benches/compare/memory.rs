//! The largest requests that the default limits allow, all at once, under the manual's bound on memory.

use std::time::Duration;

use adcp::server::Limits;
use adcp_tests::usage::megabytes;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::inputs::{self, Input, KEY};
use crate::load::Load;
use crate::servers::Lab;

/// The terms of the formula in the manual's page on limits.
const BASE: usize = 128 << 20;
const FACTOR: usize = 32;

/// A buy that has `value` in its package's `context`, which the SDK stores and gives back.
fn holding(value: &str) -> Input {
    let input = inputs::buy(1);
    let context = format!(r#""context":{{"v":{value}}},"budget""#);
    Input { body: input.body.replacen("\"budget\"", &context, 1), ..input }
}

fn list(item: &str, count: usize) -> String {
    format!("[{}]", vec![item; count].join(","))
}

/// Sends a request until the seller has room for it.
async fn send(url: &str, pid: u32, input: &Input) {
    let http = adcp_tests::net::http();
    loop {
        let body = input.body.replacen(KEY, &format!("{:032x}", fastrand::u128(..)), 1);
        let post = http.post(url).bearer_auth("heavy-token");
        let post = post.header("content-type", "application/json").body(body);
        match post.send().await {
            Ok(answer) if answer.status() != 503 => {
                let answer: Value = answer.json().await.expect("a whole answer");
                let status = &answer["result"]["structuredContent"]["status"];
                return assert_eq!(status, &json!("completed"), "{:.2000}", answer.to_string());
            }
            // The seller may hang up on a body that it has no room for.
            _ => assert!(megabytes(pid, "VmRSS").is_some(), "the seller has died"),
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

pub async fn largest_requests(lab: &Lab) {
    let nested = r#"{"a":"#.repeat(9) + "0" + &"}".repeat(9);
    let rows = [
        ("A string of 31 MB", holding(&format!("\"{}\"", "x".repeat(31_000_000))), 6),
        ("100,000 audience members", inputs::audience(100_000), 12),
        ("100,000 packages", inputs::buy(100_000), 6),
        ("990,000 nested objects", holding(&list(&nested, 99_000)), 6),
        ("40,000 nested objects, in 256 KB", holding(&list(&nested, 4_000)), 64),
    ];
    let limits = Limits::default();
    let bound = BASE + FACTOR * (limits.buffered_bytes + limits.caller_bytes);
    println!("The cap is {} MB.\n", bound / 1_000_000);
    println!("| request | at once | peak MB | another caller's p99 ms | its slowest ms |");
    println!("|---|---|---|---|---|");
    let upstream = lab.upstream();
    for (name, input, count) in rows.into_iter().filter(|row| lab.wants(row.0)) {
        let seller = lab.capped(&upstream, bound);
        let (url, pid) = (seller.url("/mcp"), seller.pid());
        let other = Load::new(&seller, &inputs::products(2));
        other.once().await;
        // The heavy caller has a thread of its own, so that its work is not in the other's times.
        let heavy = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let all = join_all((0..count).map(|_| send(&url, pid, &input)));
            runtime.expect("a runtime").block_on(all);
        });
        let times = other.run(1, |_| !heavy.is_finished()).await;
        heavy.join().expect("every request is served");
        let [p99, slowest] =
            [times.len() * 99 / 100, times.len() - 1].map(|at| times[at].as_secs_f64() * 1e3);
        println!(
            "| {name} | {count} | {:.0} | {p99:.1} | {slowest:.0} |",
            seller.megabytes("VmHWM")
        );
    }
}
