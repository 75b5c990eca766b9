//! A seller whose every outcome a test can choose, and the peers around it.

mod buyer;
mod node;
mod receiver;
mod seller;
mod upstream;

pub use adcp_tests::net::until;
pub use buyer::*;
pub use node::*;
pub use receiver::*;
pub use seller::*;
pub use upstream::*;

/// Serves a router on loopback, and gives its origin.
pub async fn serve(router: axum::Router) -> String {
    adcp_tests::net::serve(|_| router).await
}
