//! A buyer that asks several sellers for products, compares their prices, and buys the cheapest.
//!
//! ```text
//! SELLER_TOKEN=... cargo run --example buyer -- --brand brand.example --buy \
//!     http://127.0.0.1:3000=SELLER_TOKEN
//! ```

use std::time::Duration;

use adcp::client::{Outcome, fan_out};
use adcp::types::{
    AccountRefNatural, BrandRef, BuyingMode, CreateMediaBuyRequest, GetProductsRequest,
    PackageRequest, PricingOption, Product,
};
use adcp::{Client, Error, Result};
use clap::Parser;

/// Compares sellers' fixed CPM prices, and buys the cheapest.
#[derive(Parser)]
struct Args {
    /// Each seller's address, and the environment variable that holds your token for it
    #[arg(required = true, value_name = "URL=VARIABLE")]
    sellers: Vec<String>,
    /// The advertiser's domain
    #[arg(long)]
    brand: String,
    /// The domain of whoever buys for it, if not the advertiser
    #[arg(long)]
    operator: Option<String>,
    /// What the campaign needs
    #[arg(long, default_value = "Video and display, US")]
    brief: String,
    /// The most to spend
    #[arg(long, default_value_t = 10_000.0)]
    budget: f64,
    /// The budget's currency; prices in others are passed over
    #[arg(long, default_value = "USD")]
    currency: String,
    /// Place the buy; without this, only compare
    #[arg(long)]
    buy: bool,
}

struct Offer<'a> {
    seller: &'a Client,
    cpm: f64,
    name: String,
    package: PackageRequest,
}

/// A client for `URL=VARIABLE`. Each seller has a token of its own, which no other seller sees.
fn connect(seller: &str) -> Result<Client> {
    let (url, variable) =
        seller.rsplit_once('=').ok_or_else(|| Error::config("a seller must be URL=VARIABLE"))?;
    let token =
        std::env::var(variable).map_err(|why| Error::config(format!("{variable}: {why}")))?;
    Ok(Client::new(url)?.bearer(token))
}

/// The product's fixed CPM prices that the budget can buy.
fn offers<'a>(seller: &'a Client, product: &Product, args: &Args) -> Vec<Offer<'a>> {
    let offer = |option: &PricingOption| {
        let PricingOption::Cpm(option) = option else { return None };
        let affordable = option.min_spend_per_package.is_none_or(|least| least <= args.budget);
        let cpm = option.fixed_price.filter(|_| affordable && option.currency == args.currency)?;
        let package =
            PackageRequest::new(product.product_id.clone(), option.pricing_option_id.clone());
        Some(Offer {
            seller,
            cpm,
            name: product.name.clone(),
            package: package.budget(args.budget),
        })
    };
    product.pricing_options.iter().filter_map(offer).collect()
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let sellers = args.sellers.iter().map(|seller| connect(seller)).collect::<Result<Vec<_>>>()?;
    let brand = BrandRef::new(&args.brand);
    let account =
        AccountRefNatural::new(brand.clone(), args.operator.as_ref().unwrap_or(&args.brand));

    let ask =
        &GetProductsRequest::new(BuyingMode::Brief).brief(&args.brief).account(account.clone());
    let limit = Duration::from_secs(30);
    let answers =
        fan_out(&sellers, limit, async |seller| seller.get_products(ask).await?.wait().await);
    let mut found = Vec::new();
    for (seller, answer) in answers.await {
        match answer {
            Ok(answer) => {
                found.extend(
                    answer.products.iter().flatten().flat_map(|p| offers(seller, p, &args)),
                );
            }
            Err(error) => eprintln!("{}: {}", seller.url(), error.to_string().escape_debug()),
        }
    }
    found.sort_by(|a, b| a.cpm.total_cmp(&b.cpm));
    for Offer { seller, cpm, name, .. } in &found {
        println!("{cpm:>8.2} {} CPM  {name:?} from {}", args.currency, seller.url());
    }
    let none = || {
        Error::new(
            adcp::types::ErrorCode::ProductUnavailable,
            "no seller offers a fixed CPM within the budget",
        )
    };
    let best = found.into_iter().next().ok_or_else(none)?;
    if !args.buy {
        return Ok(());
    }

    let end = jiff::Timestamp::now() + Duration::from_secs(30 * 24 * 3600);
    let request = CreateMediaBuyRequest::new(account, brand, adcp::types::StartTiming::Asap, end)
        .packages([best.package]);
    let bought = match best.seller.create_media_buy(&request).await? {
        Outcome::Pending(task) => {
            println!("waiting for the seller to approve task {:?}", task.id());
            task.await?
        }
        outcome => outcome.wait().await?,
    };
    println!("bought {:?} as media buy {:?}", best.name, &*bought.media_buy_id);
    Ok(())
}
