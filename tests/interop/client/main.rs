//! Our client against the official sellers, and the official clients against our seller.

mod hosts;
mod our_client;
mod their_clients;
mod vectors;

fn script(name: &str) -> std::path::PathBuf {
    adcp_tests::programs::root().join("tests/interop/client").join(name)
}
