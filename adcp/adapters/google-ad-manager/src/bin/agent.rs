//! An AdCP sales agent for Google Ad Manager. Run it with `--config agent.toml`.

use adcp::prelude::*;

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_args()?;
    adcp_google_ad_manager::server(&config).await?.serve(config.listen()).await
}
