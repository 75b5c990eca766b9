//! Loopback servers for tests.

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
