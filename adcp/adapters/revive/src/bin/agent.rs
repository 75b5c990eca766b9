//! An AdCP sales agent for Revive Adserver. Run it with `--config agent.toml`.

use adcp::prelude::*;

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_args()?;
    adcp_revive::server(&config).await?.serve(config.listen()).await
}
