//! An in-memory seller, for measuring what the SDK itself costs. Its bearer is `test-token`.
//!
//! All is as by default, validation included, but for the store and the caps on rates.

use std::path::PathBuf;

use adcp::prelude::*;
use adcp::server::Limits;
use adcp::store::Store;
use clap::Parser;
use parking_lot::Mutex;
use serde_json::json;

/// An in-memory seller for benchmarks.
#[derive(Parser)]
struct Args {
    /// The loopback port to listen on
    #[arg(long)]
    port: u16,
    /// A JSON array of products. The brief `two` gets the first two, and any other gets all
    #[arg(long, value_name = "FILE")]
    products: PathBuf,
    /// Keep the SDK's state at sqlite:FILE or postgres://..., not in memory
    #[arg(long, value_name = "URL")]
    store: Option<String>,
}

struct Seller {
    products: Vec<Shared<Product>>,
    /// The first package's budget of each buy, by the buy's number.
    budgets: Mutex<Vec<f64>>,
}

#[adcp::platform]
impl Platform for Seller {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("acc_1", Mode::Live, ()))
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, ask: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let wanted = if ask.brief.as_deref() == Some("two") { 2 } else { usize::MAX };
        let products = self.products.iter().take(wanted).cloned();
        done(GetProductsResponse::new().products(products).cache_scope("public"))
    }

    async fn create_media_buy(
        &self,
        order: CreateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let asked = order.packages.unwrap_or_default();
        let first = asked.first().ok_or_else(|| Error::invalid("/packages", "name a package"))?;
        let id = {
            let mut budgets = self.budgets.lock();
            budgets.push(first.budget.unwrap_or_default());
            format!("mb_{}", budgets.len() - 1)
        };
        let packages = asked.into_iter().enumerate().map(|(index, asked)| {
            let mut package = Package::new(format!("{id}_{index}"))
                .product_id(asked.product_id)
                .pricing_option_id(asked.pricing_option_id);
            package.budget = asked.budget;
            package
        });
        let buy = CreateMediaBuySuccess::new(id.as_str(), DateTime::now(), 1, packages);
        done(buy.media_buy_status(MediaBuyStatus::PendingCreatives))
    }

    async fn update_media_buy(
        &self,
        change: UpdateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        done(UpdateMediaBuySuccess::new(change.media_buy_id, change.revision.unwrap_or(1) + 1))
    }

    async fn get_media_buy_delivery(
        &self,
        _: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let period = ReportingPeriod::new(DateTime::now(), DateTime::now());
        done(GetMediaBuyDeliveryResponse::new(period, Vec::<MediaBuyDelivery>::new()))
    }

    async fn get_media_buys(&self, _: GetMediaBuysRequest, _: &Ctx<Self>) -> Reply<GetMediaBuys> {
        done(GetMediaBuysResponse::new(Vec::<MediaBuyState>::new()))
    }
}

fn read_products(
    file: &std::path::Path,
) -> Result<Vec<Shared<Product>>, Box<dyn std::error::Error>> {
    let text = std::fs::read(file)?;
    let list = json::Doc::parse_with(&text, &json::Limits { depth: 64, items: usize::MAX })?;
    if list.root().kind() != json::Kind::Array {
        return Err("expected an array of products".into());
    }
    Ok(list.root().items().map(Wire::read).collect::<Result<_, _>>()?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let products = read_products(&args.products)
        .map_err(|error| Error::config(format!("{}: {error}", args.products.display())))?;
    let keys = ApiKeys::new().key("test-token", Caller::new("buyer"));
    let server = Server::new(Seller { products, budgets: Mutex::default() }, keys)
        .claim(SalesNonGuaranteed)
        .capabilities(json!({"media_buy": {"supported_pricing_models": ["cpm"]}}))
        .limits(Limits::default().without_rates());
    match args.store {
        Some(url) => server.store_url(url).serve(args.port).await,
        None => server.store(Store::memory()).serve(args.port).await,
    }
}
