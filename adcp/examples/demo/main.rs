//! A guaranteed buy from discovery to delivery: `cargo run --example demo`.
//!
//! It starts the mock ad server and `guaranteed_seller` as two other processes, and then acts as the buyer.

mod cargo;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use adcp::client::Outcome;
use adcp::prelude::*;
use adcp::testing::{AgentProcess, MockServer};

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
    let program = build_seller()?;
    let mock = MockServer::spawn_with(std::env::current_exe()?, SalesGuaranteed).await?;
    println!("mock ad server  {}", mock.url());
    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/guaranteed_seller.toml");
    let seller = AgentProcess::spawn(program, config, &mock).await?;
    println!("seller          {}\n", seller.url());

    buy(&seller.client()?).await?;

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
    let order = CreateMediaBuyRequest::new(account.clone(), brand, StartTiming::Asap, end)
        .packages([package]);

    // The ad server cannot cap a day's spend, so the seller refuses a cap and books nothing.
    let capped =
        order.clone().daily_budget_cap(5_000.0).idempotency_key("a-cap-that-cannot-be-sent");
    let Err(refusal) = seller.create_media_buy(&capped).await else {
        return Err(Error::internal("the seller confirmed a cap that it cannot send"));
    };
    let field = refusal.field_path().unwrap_or_default();
    println!("create_media_buy        with a daily cap: {} at {field}", refusal.code());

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
fn build_seller() -> Result<PathBuf> {
    let mut cargo = cargo::command();
    cargo
        .args(["build", "--example", "guaranteed_seller"])
        .args((!cfg!(debug_assertions)).then_some("--release"));
    if !cargo.status()?.success() {
        return Err(Error::internal("guaranteed_seller did not build"));
    }
    Ok(std::env::current_exe()?
        .with_file_name(format!("guaranteed_seller{}", std::env::consts::EXE_SUFFIX)))
}
