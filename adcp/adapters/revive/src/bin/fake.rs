//! The fake ad server, as a process of its own.

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    adcp_revive::fake::run().await
}
