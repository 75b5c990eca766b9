//! A guaranteed buy from discovery to delivery: `cargo run --example demo`.
//!
//! It starts the mock ad server and `guaranteed_seller` as two other processes, and then acts as the buyer.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use adcp::client::Outcome;
use adcp::prelude::*;
use adcp::testing::MockServer;
use tokio::process::{Child, Command};

/// Enough to need the publisher's approval.
const BUDGET: f64 = 150_000.0;

fn main() -> ExitCode {
    // This program is also its own mock binary.
    if std::env::args().nth(1).as_deref() == Some("mock-server") {
        return adcp::mock::main();
    }
    demo()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[tokio::main]
async fn demo() -> Result<()> {
    let program = build_seller().await?;
    let mock = MockServer::spawn_with(std::env::current_exe()?, SalesGuaranteed).await?;
    println!("mock ad server  {}", mock.url());
    let folder = tempfile::tempdir()?;
    let (_process, url) = start_seller(&program, &mock, folder.path()).await?;
    println!("seller          {url}\n");

    buy(&adcp::Client::mcp(&url)?.bearer("buyer-key")).await?;

    println!("\nThe account is a mock one, so {} served it:", mock.url());
    for (route, calls) in mock.traffic().await?.routes() {
        println!("  {calls:>3} {route}");
    }
    Ok(())
}

async fn buy(seller: &adcp::Client) -> Result<()> {
    let brand = BrandRef::new("outdoor.example");
    let account = AccountRefNatural::new(brand.clone(), "agency.example");

    let ask =
        GetProductsRequest::new(BuyingMode::Brief).brief("Sports video").account(account.clone());
    let found = seller.get_products(&ask).await?.wait().await?;
    let products = found.products.as_deref().unwrap_or_default();
    println!("get_products            {} products", products.len());
    let product = products.first().ok_or_else(|| Error::internal("the seller has no product"))?;
    let price = product.pricing_options.first().and_then(|price| price.pricing_option_id());
    let price = price.ok_or_else(|| Error::internal("the product has no price"))?;

    let end = jiff::Timestamp::now() + Duration::from_secs(30 * 86_400);
    let package = PackageRequest::new(product.product_id.clone(), price.clone()).budget(BUDGET);
    let order = CreateMediaBuyRequest::new(account.clone(), brand, "asap", end).packages([package]);
    let outcome = seller.create_media_buy(&order).await?;
    if let Outcome::Pending(task) = &outcome {
        println!(
            "create_media_buy        {BUDGET} on {:?}: submitted as {}",
            product.name,
            task.id()
        );
    }
    let bought = outcome.wait().await?;
    println!("get_task_status         approved as {}", bought.media_buy_id);

    let again = seller.create_media_buy(&order).await?.wait().await?;
    println!("create_media_buy again  the same key gives {}", again.media_buy_id);

    let ask = GetMediaBuyDeliveryRequest::new()
        .account(account)
        .media_buy_ids([bought.media_buy_id.clone()]);
    for delivery in &seller.get_media_buy_delivery(&ask).await?.wait().await?.media_buy_deliveries {
        let (impressions, spend) =
            (delivery.totals.impressions.unwrap_or(0.0), delivery.totals.spend.unwrap_or(0.0));
        println!("get_media_buy_delivery  {impressions} impressions, {spend:.2} spent");
    }
    Ok(())
}

/// Has Cargo build `guaranteed_seller`, which lands beside this program.
async fn build_seller() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--example", "guaranteed_seller"])
        .args((!cfg!(debug_assertions)).then_some("--release"));
    // Build scripts watch these, so with this package's values set, Cargo would build everything again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    if !cargo.status().await?.success() {
        return Err(Error::internal("guaranteed_seller did not build"));
    }
    Ok(std::env::current_exe()?
        .with_file_name(format!("guaranteed_seller{}", std::env::consts::EXE_SUFFIX)))
}

async fn start_seller(program: &Path, mock: &MockServer, folder: &Path) -> Result<(Child, String)> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let (url, key) = (mock.url(), mock.key());
    let config = format!(
        "listen = '{address}'
         store = 'sqlite:state.db'
         upstream.mock = {{ url = '{url}', token = '{key}' }}
         caller = [{{ name = 'buyer', token = 'buyer-key', tenant = 'net_premium_us', mode = 'mock' }}]"
    );
    std::fs::write(folder.join("seller.toml"), config)?;
    let mut command = Command::new(program);
    command
        .args(["--config", "seller.toml"])
        .current_dir(folder)
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let mut seller = command.spawn()?;
    while TcpStream::connect(address).is_err() {
        if seller.try_wait()?.is_some() {
            return Err(Error::internal(String::from_utf8_lossy(
                &seller.wait_with_output().await?.stderr,
            )));
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok((seller, format!("http://{address}/mcp")))
}
