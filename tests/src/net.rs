//! Loopback servers for tests.

use std::time::{Duration, Instant};

use axum::Router;
use tokio::net::TcpListener;

/// Serves the router that `build` makes from its own origin, until the runtime ends. Returns that origin.
pub async fn serve(build: impl FnOnce(&str) -> Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
    let origin = format!("http://{}", listener.local_addr().expect("a bound address"));
    tokio::spawn(axum::serve(listener, build(&origin)).into_future());
    origin
}

/// A plain HTTP client for loopback.
pub fn http() -> reqwest::Client {
    adcp::wire::http::client().no_proxy().build().expect("an HTTP client")
}

/// Waits until `look` finds something. The deadline only ends a test that would otherwise hang.
pub async fn until<T, F: Future<Output = Option<T>>>(what: &str, mut look: impl FnMut() -> F) -> T {
    let (deadline, mut pause) = (Instant::now() + Duration::from_secs(240), 10);
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(pause)).await;
        pause = (pause * 2).min(400);
    }
}
