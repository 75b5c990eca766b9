//! The seller that a [`Node`] runs.

use std::time::Duration;

pub use adcp_tests::node::Node;

use super::{Hook, Seller, keys, limits};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "this is the seller that other tests start as a process"]
async fn seller_process() {
    let Some((upstream, store)) = adcp_tests::node::settings() else { return };
    let limits = limits(|limits| {
        (limits.handler_timeout, limits.late_writes) =
            (Duration::from_secs(15), Duration::from_secs(3));
    });
    let server = Seller::with(Hook::Search).server_with(&upstream, keys());
    server.store_url(store).limits(limits.without_rates()).serve(0).await.unwrap();
}
