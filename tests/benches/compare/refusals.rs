//! How soon input that is over a limit is refused, from its first byte to the answer's.

use std::time::Instant;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::endurance::median;
use crate::inputs::{self, KEY};
use crate::servers::Lab;

fn request(framing: &str, body: &str) -> String {
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer test-token";
    format!("{head}\r\nconnection: close\r\n{framing}\r\n\r\n{body}")
}

/// A buy that has `value` in its `ext`.
fn holding(value: &str) -> String {
    let body = inputs::buy(1).body.replace(KEY, "a-key-of-the-usual-length");
    let body = body.replacen("\"brand\"", &format!("\"ext\":{{\"v\":{value}}},\"brand\""), 1);
    request(&format!("content-length: {}", body.len()), &body)
}

pub async fn over_limits(lab: &Lab) {
    let list = |item: &str, count: usize| format!("[{}]", vec![item; count].join(","));
    let chunks = format!("10000\r\n{}\r\n", " ".repeat(0x10000)).repeat(600);
    let rows = [
        ("A body announced as 100 MB", request("content-length: 100000000", ""), "limit"),
        ("An endless chunked body", request("transfer-encoding: chunked", &chunks), "limit"),
        ("200,000 levels", holding(&("[".repeat(200_000) + &"]".repeat(200_000))), "deep"),
        ("An array of 100,001 items", holding(&list("0", 100_001)), "100000"),
        ("15 million values, in 30 MB", holding(&list("0", 15_000_000)), "1000000"),
    ];
    println!("| input | median ms | peak MB |\n|---|---|---|");
    for (name, request, cause) in rows.into_iter().filter(|row| lab.wants(row.0)) {
        let (seller, mut times) = (lab.ours(2, None), Vec::new());
        for _ in 0..7 {
            let address = seller.url("").replace("http://", "");
            let (mut read, mut write) = TcpStream::connect(address).await.unwrap().into_split();
            let (began, mut answer) = (Instant::now(), String::new());
            let send = async {
                // The seller may refuse before it has read it all.
                let _ = write.write_all(request.as_bytes()).await;
                std::future::pending().await
            };
            tokio::select! {
                _ = read.read_to_string(&mut answer) => times.push(began.elapsed()),
                never = send => never,
            }
            assert!(answer.contains("INVALID_REQUEST") && answer.contains(cause), "{answer:.500}");
        }
        let peak = seller.megabytes("VmHWM");
        println!("| {name} | {:.1} | {peak:.0} |", median(times));
    }
}
