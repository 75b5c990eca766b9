//! The accept loop.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::{any, get};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Barrier;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

const SHORT: Duration = Duration::from_millis(300);
const LONG: Duration = Duration::from_secs(20);

struct Served {
    address: SocketAddr,
    /// `/held` meets the test here when it begins, and again before it answers.
    meeting: Arc<Barrier>,
    stop: CancellationToken,
    serving: JoinHandle<()>,
}

async fn serve(patience: Duration, connections: usize) -> Served {
    let meeting = Arc::new(Barrier::new(2));
    let met = meeting.clone();
    let held = move || async move {
        met.wait().await;
        met.wait().await;
        "finished"
    };
    let router = Router::new()
        .route("/", any(async || "hello"))
        .route("/large", get(async || vec![b'x'; 32 << 20]))
        .route("/held", get(held));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, stop) = (listener.local_addr().unwrap(), CancellationToken::new());
    let serving =
        adcp::server::listen::serve(listener, router, patience, connections, stop.clone());
    Served { address, meeting, stop, serving: tokio::spawn(serving) }
}

impl Served {
    async fn send(&self, bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(bytes.as_bytes()).await.unwrap();
        stream
    }

    async fn get(&self, path: &str) -> TcpStream {
        self.send(&format!("GET {path} HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n")).await
    }
}

async fn rest(mut stream: TcpStream) -> String {
    let mut text = String::new();
    timeout(LONG, stream.read_to_string(&mut text)).await.expect("it is closed").unwrap();
    text
}

#[tokio::test]
async fn a_client_that_stalls_loses_its_place() {
    let served = serve(SHORT, 1).await;
    for stalling in ["", "GET / HTTP/1.1\r\nhost:", "GET /large HTTP/1.1\r\nhost: a\r\n\r\n"] {
        let _stalled = served.send(stalling).await;
        assert!(rest(served.get("/").await).await.ends_with("hello"));
    }
}

#[tokio::test]
async fn a_burst_beyond_the_cap_waits_its_turn() {
    let served = serve(LONG, 1).await;
    let first = served.send("").await;
    let mut waiting = Vec::new();
    for _ in 0..400 {
        waiting.push(timeout(LONG, served.get("/")).await.expect("the backlog has room"));
    }
    assert!(timeout(SHORT, waiting[0].readable()).await.is_err(), "the cap was passed");
    drop(first);
    for stream in waiting {
        assert!(rest(stream).await.ends_with("hello"));
    }
}

#[tokio::test]
async fn a_client_that_is_still_sending_gets_its_answer() {
    let served = serve(LONG, 9).await;
    let filler = "x".repeat(8 << 20);
    let body = format!("POST / HTTP/1.1\r\ncontent-length: {}\r\n\r\n{filler}", filler.len());
    assert!(rest(served.send(&body).await).await.ends_with("hello"));
    let head = format!("GET / HTTP/1.1\r\nfiller: {filler}\r\n\r\n");
    assert!(rest(served.send(&head).await).await.starts_with("HTTP/1.1 431"));
}

#[tokio::test]
async fn stopping_answers_open_requests_and_closes_idle_connections() {
    let served = serve(LONG * 9, 9).await;
    let (idle, open) = (served.send("").await, served.get("/held").await);
    served.meeting.wait().await;
    served.stop.cancel();
    assert_eq!(rest(idle).await, "");
    sleep(SHORT).await;
    assert!(!served.serving.is_finished());
    served.meeting.wait().await;
    assert!(rest(open).await.ends_with("finished"));
    timeout(LONG, served.serving).await.unwrap().unwrap();
}
