//! A seller whose every outcome a test can choose, and the peers around it.

mod buyer;
mod node;
mod receiver;
mod seller;
mod upstream;

use std::time::{Duration, Instant};

pub use buyer::*;
pub use node::*;
pub use receiver::*;
pub use seller::*;
pub use upstream::*;

/// Serves a router on loopback, and gives its origin.
pub async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await });
    origin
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
