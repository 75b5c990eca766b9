//! Input that is too long, too deep, too quick or too slow.

use std::time::Duration;

use futures_util::future::{join_all, select_all};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

/// Opens a request whose body is framed by `framing`, and sends none of it.
async fn open(url: &str, framing: &str) -> TcpStream {
    let address = url.trim_start_matches("http://").trim_end_matches("/mcp");
    let mut stream = TcpStream::connect(address).await.unwrap();
    let head = format!(
        "POST /mcp HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer a\r\nconnection: close\r\n{framing}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

/// The status of the answer, and the code of its AdCP error.
async fn refusal(mut stream: impl AsyncReadExt + Unpin) -> (u16, String) {
    let mut bytes = Vec::new();
    // A reset may follow the answer.
    let _ = stream.read_to_end(&mut bytes).await;
    let text = String::from_utf8(bytes).unwrap();
    let body: Value = text.split_once("\r\n\r\n").unwrap().1.parse().unwrap();
    (text[9..12].parse().unwrap(), code(&body["error"]["data"]).to_owned())
}

/// Sends chunks until the seller answers.
async fn flood(url: &str) -> (u16, String) {
    let (read, mut write) = open(url, "transfer-encoding: chunked").await.into_split();
    let chunk = format!("10000\r\n{}\r\n", " ".repeat(0x10000));
    let send = async {
        while write.write_all(chunk.as_bytes()).await.is_ok() {}
        std::future::pending().await
    };
    tokio::select! {
        biased;
        answer = refusal(read) => answer,
        never = send => never,
    }
}

#[tokio::test]
async fn what_is_over_a_default_limit_is_refused_within_256_mb() {
    let upstream = Upstream::start().await;
    let node = Node::under("ulimit -d 262144", "memory:", &upstream.url).await.unwrap();
    let buyer = Buyer::new(&node.url, "a");
    assert_eq!(
        refusal(open(&node.url, "content-length: 33554433").await).await,
        (413, "INVALID_REQUEST".into())
    );
    assert_eq!(flood(&node.url).await, (413, "INVALID_REQUEST".into()));
    for (status, _) in join_all((0..12).map(|_| flood(&node.url))).await {
        assert!([413, 503].contains(&status), "{status}");
    }

    let valid = rpc("create_media_buy", &with(&buy("plain"), json!({ "ext": { "v": "HERE" } })))
        .to_string();
    let holding = |text: String| valid.replace("\"HERE\"", &text);
    let list = |item: &str, count: usize| format!("[{}]", vec![item; count].join(","));
    for (body, field, cause) in [
        (
            valid.replace("\"budget\":5000", "\"budget\":5000,\"budget\":1"),
            "packages[0].budget",
            "duplicate",
        ),
        (valid.replace("\"budget\":5000", "\"budget\":-5"), "packages[0].budget", "0"),
        (holding("[".repeat(200_000) + &"]".repeat(200_000)), "ext.v[0]", "deep"),
        (holding(list("0", 100_001)), "ext.v", "100000"),
        (holding(list(&list("0", 1000), 1001)), "ext.v[", "1000000"),
    ] {
        let answer: Value = buyer.post(body).send().await.unwrap().json().await.unwrap();
        let error = &answer["result"]["structuredContent"]["adcp_error"];
        assert_eq!(error["code"], "INVALID_REQUEST", "{answer}");
        assert!(
            error["field"].as_str().unwrap().starts_with(field)
                && error["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
    }
    let mut broken = valid.clone().into_bytes();
    broken[valid.find("HERE").unwrap()] = 0xff;
    let answer = buyer.post(broken).send().await.unwrap();
    assert_eq!(answer.status(), 400);
    assert!(answer.text().await.unwrap().contains("UTF-8"));

    assert_eq!(upstream.orders(), 0);
    let answer: Value = buyer
        .post(holding(format!("{{\"a\":{}}}", list("0", 100_000))))
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    assert_eq!(answer["result"]["structuredContent"]["status"], "completed");
}

#[tokio::test]
async fn long_bodies_share_a_budget_that_ordinary_calls_do_not_need() {
    let upstream = Upstream::start().await;
    let small = limits(|limits| (limits.body_bytes, limits.buffered_bytes) = (1 << 20, 1 << 20));
    let agent = Seller::default().server(&upstream).limits(small).spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "a");
    let long = rpc("create_media_buy", &buy("plain")).to_string() + &" ".repeat(600_000);
    upstream.pause(true);
    let crowd = async {
        upstream.has_orders(1).await;
        let busy = buyer.post(long.clone()).send().await.unwrap();
        assert_eq!(
            (busy.status().as_u16(), busy.headers()["retry-after"].as_bytes()),
            (503, &b"1"[..])
        );
        assert_eq!(code(&buyer.create(&buy("low")).await), "BUDGET_TOO_LOW");
        upstream.pause(false);
    };
    assert_eq!(tokio::join!(buyer.post(long.clone()).send(), crowd).0.unwrap().status(), 200);
    assert_eq!(buyer.post(long.clone()).send().await.unwrap().status(), 200);
    assert_eq!(Buyer::new(agent.url(), "").post(long).send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn a_body_of_many_values_holds_their_weight_until_its_response() {
    let upstream = Upstream::start().await;
    let small = limits(|limits| limits.caller_bytes = 256 << 10);
    let agent = Seller::default().server(&upstream).limits(small).spawn().await.unwrap();
    let (buyer, other) = (Buyer::new(agent.url(), "a"), Buyer::new(agent.url(), "b"));
    // It is 10 KB long, and weighs 320.
    let dense = |name| {
        let request = with(&buy(name), json!({ "ext": { "v": vec![0; 5000] } }));
        rpc("create_media_buy", &request).to_string()
    };
    let status = async |buyer: &Buyer, name| buyer.post(dense(name)).send().await.unwrap().status();
    upstream.pause(true);
    let crowd = async {
        upstream.has_orders(1).await;
        assert_eq!([status(&buyer, "low").await, status(&other, "low").await], [503, 200]);
        upstream.pause(false);
    };
    assert_eq!(tokio::join!(status(&buyer, "plain"), crowd).0, 200);
    assert_eq!(status(&buyer, "low").await, 200);
}

#[tokio::test]
async fn one_callers_unfinished_bodies_have_a_budget_of_their_own() {
    let upstream = Upstream::start().await;
    let small = limits(|limits| limits.caller_bytes = 256 << 10);
    let agent = Seller::default().server(&upstream).limits(small).spawn().await.unwrap();
    let short = rpc("get_adcp_capabilities", &json!({})).to_string();
    let long = short.clone() + &" ".repeat(250_000);
    let status = async |bearer: &str, body: &String| {
        let answer = Buyer::new(agent.url(), bearer).post(body.clone()).send().await;
        answer.unwrap().status().as_u16()
    };
    assert_eq!([status("a", &long).await, status("a", &long).await], [200, 200]);

    // Of two that stall, one takes the budget and the other is refused.
    let mut stalled = Vec::new();
    for _ in 0..2 {
        let mut stream = open(&agent.url(), "content-length: 200000").await;
        stream.write_all(&[b' '; 150_000]).await.unwrap();
        stalled.push(Box::pin(refusal(stream)));
    }
    let (refused, _, held) = select_all(stalled).await;
    assert_eq!(refused, (503, "SERVICE_UNAVAILABLE".into()));
    assert_eq!([status("a", &short).await, status("b", &long).await], [200, 200]);
    assert_eq!(status("", &long).await, 200);

    drop(held);
    until("the room", || async { (status("a", &long).await == 200).then_some(()) }).await;
}

#[tokio::test]
async fn a_slow_body_is_cut_off() {
    let upstream = Upstream::start().await;
    let short = limits(|limits| limits.body_timeout = Duration::from_millis(100));
    let agent = Seller::default().server(&upstream).limits(short).spawn().await.unwrap();
    assert_eq!(
        refusal(open(&agent.url(), "content-length: 10").await).await,
        (408, "INVALID_REQUEST".into())
    );
}

#[tokio::test]
async fn one_callers_rate_does_not_touch_anothers() {
    let upstream = Upstream::start().await;
    let agent = Seller::default()
        .server(&upstream)
        .limits(limits(|limits| limits.requests_per_second = 1))
        .spawn()
        .await
        .unwrap();
    let (buyer, body) = (Buyer::new(agent.url(), "a"), rpc("list_tasks", &json!({})).to_string());
    let burst = async || join_all((0..20).map(|_| buyer.post(body.clone()).send())).await;
    let refused = until("the limit", || async {
        burst().await.into_iter().flatten().find(|answer| answer.status() == 429)
    })
    .await;
    assert_eq!(refused.headers()["retry-after"], "1");
    let error = refused.json::<Value>().await.unwrap()["error"].clone();
    assert_eq!((&error["code"], code(&error["data"])), (&json!(-32029), "RATE_LIMITED"));
    assert_eq!(Buyer::new(agent.url(), "b").create(&buy("plain")).await["status"], "completed");
}
