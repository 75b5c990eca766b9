//! An in-memory seller, for measuring what the SDK itself costs. Its bearer is `test-token`.
//!
//! All is as by default, validation and the checks of each package included, but for the store and
//! the caps on rates. It serves no ads, so its buys wait for creatives until they are canceled.

use std::path::PathBuf;

use adcp::prelude::*;
use adcp::server::Limits;
use adcp::store::Store;
use clap::Parser;
use parking_lot::Mutex;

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
    /// Declare a wholesale list, from which the SDK serves `list_products`
    #[arg(long)]
    wholesale: bool,
}

struct Seller {
    products: Vec<Shared<Product>>,
    /// By the number in each buy's id.
    buys: Mutex<Vec<Buy>>,
}

struct Buy {
    status: MediaBuyStatus,
    /// Whether it is to stay paused once it has creatives.
    paused: bool,
    currency: String,
    confirmed_at: DateTime,
    end_time: DateTime,
    bidding: Option<Box<BiddingPolicy>>,
    lines: Vec<LineItem>,
}

struct LineItem {
    budget: f64,
    paused: Option<bool>,
    canceled: Option<bool>,
    bid_price: Option<f64>,
    bidding: Option<Box<BiddingPolicy>>,
    targeting: Option<Box<Targeting>>,
}

impl Buy {
    fn state(&self, id: &str) -> MediaBuyState {
        let packages = self.lines.iter().enumerate().map(|(index, line)| {
            let mut package = PackageState::new(format!("{id}_{index}")).budget(line.budget);
            (package.paused, package.canceled) = (line.paused, line.canceled);
            (package.bid_price, package.bidding) = (line.bid_price, line.bidding.clone());
            package.targeting_overlay = line.targeting.clone();
            package
        });
        let running = self.lines.iter().filter(|line| line.canceled.is_none());
        let (total, confirmed) =
            (running.map(|line| line.budget).sum::<f64>(), self.confirmed_at.clone());
        let mut state = MediaBuyState::new(
            id,
            self.status.clone(),
            &self.currency,
            total,
            confirmed,
            1,
            packages,
        );
        state.bidding = self.bidding.clone();
        state.end_time(&self.end_time)
    }
}

impl LineItem {
    fn change(&mut self, update: PackageUpdate) {
        self.budget = update.budget.into_value().unwrap_or(self.budget);
        (self.paused, self.canceled) = (update.paused.or(self.paused), update.canceled);
        // A line has a bid in one form or the other.
        if update.bid_price.is_some() || update.bidding.value().is_some() {
            (self.bid_price, self.bidding) = (update.bid_price, None);
        }
        update.bidding.apply_to(&mut self.bidding);
        if let Some(patch) = update.targeting_overlay {
            let targeting = self.targeting.get_or_insert_default();
            patch.geo_countries.apply_to(&mut targeting.geo_countries);
            patch.geo_postal_areas.apply_to(&mut targeting.geo_postal_areas);
            patch.device_type.apply_to(&mut targeting.device_type);
        }
    }
}

/// The number that ends an id.
fn number(id: &str) -> Option<usize> {
    id.rsplit_once('_')?.1.parse().ok()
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
        done(GetProductsResponse::new().products(products).cache_scope(CacheScope::Public))
    }

    #[applies(bidding, packages(bid_price, bidding))]
    #[applies(packages(targeting_overlay(geo_countries, geo_postal_areas, device_type)))]
    #[refuses(packages(creatives, creative_assignments))]
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let total =
            req.total_budget.ok_or_else(|| Error::invalid("/packages", "name a package"))?;
        let lines = cx.order().lines().map(|line| LineItem {
            budget: line.budget.to_f64(),
            paused: line.package.paused,
            canceled: None,
            bid_price: line.package.bid_price,
            bidding: line.package.bidding.clone(),
            targeting: line.package.targeting_overlay.clone(),
        });
        let (status, now) = (MediaBuyStatus::PendingCreatives, DateTime::now());
        let buy = Buy {
            status: status.clone(),
            paused: req.paused == Some(true),
            currency: total.currency,
            confirmed_at: now.clone(),
            end_time: req.end_time,
            bidding: req.bidding,
            lines: lines.collect(),
        };
        let (count, mut buys) = (buy.lines.len(), self.buys.lock());
        let id = format!("mb_{}", buys.len());
        buys.push(buy);
        let packages = (0..count).map(|index| Package::new(format!("{id}_{index}")));
        done(CreateMediaBuySuccess::new(id.as_str(), now, 1, packages).media_buy_status(status))
    }

    #[applies(bidding, packages(bid_price, bidding))]
    #[applies(packages(targeting_overlay(geo_countries, geo_postal_areas, device_type)))]
    #[refuses(start_time, packages(creatives, creative_assignments))]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        let mut buys = self.buys.lock();
        let buy = number(&req.media_buy_id).and_then(|at| buys.get_mut(at));
        let buy =
            buy.ok_or_else(|| Error::new(ErrorCode::MediaBuyNotFound, "no such media buy"))?;
        if req.canceled.is_some() {
            buy.status = MediaBuyStatus::Canceled;
        }
        buy.paused = req.paused.unwrap_or(buy.paused);
        buy.end_time = req.end_time.unwrap_or(buy.end_time.clone());
        req.bidding.apply_to(&mut buy.bidding);
        for update in req.packages.into_iter().flatten() {
            if let Some(line) = number(&update.package_id).and_then(|at| buy.lines.get_mut(at)) {
                line.change(update);
            }
        }
        done(UpdateMediaBuySuccess::new(req.media_buy_id, 1))
    }

    async fn get_media_buy_delivery(
        &self,
        req: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let period = ReportingPeriod::new(DateTime::now(), DateTime::now());
        let buys = self.buys.lock();
        let all = || (0..buys.len()).map(|at| format!("mb_{at}").into()).collect();
        let rows =
            req.media_buy_ids.unwrap_or_else(all).into_iter().filter_map(|id: MediaBuyId| {
                let buy = buys.get(number(&id)?)?;
                let none = MediaBuyDeliveryTotals::new().impressions(0).spend(0);
                let row = MediaBuyDelivery::new(
                    id,
                    buy.status.clone(),
                    none,
                    Vec::<PackageDelivery>::new(),
                );
                Some(row.currency(&buy.currency))
            });
        done(GetMediaBuyDeliveryResponse::new(period, rows))
    }

    async fn get_media_buys(&self, req: GetMediaBuysRequest, _: &Ctx<Self>) -> Reply<GetMediaBuys> {
        let buys = self.buys.lock();
        let state = |at: usize| Some(buys.get(at)?.state(&format!("mb_{at}")));
        if let Some(ids) = &req.media_buy_ids {
            return done(GetMediaBuysResponse::new(ids.iter().filter_map(|id| state(number(id)?))));
        }
        let asked = req.pagination.unwrap_or_default();
        let from = asked.cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        let wanted = req.status_filter.as_deref().unwrap_or_default();
        let mut found = (from..buys.len()).filter(|at| wanted.contains(&buys[*at].status));
        let page: Vec<_> = found
            .by_ref()
            .take(asked.max_results.unwrap_or(50) as usize)
            .filter_map(state)
            .collect();
        let next = found.next().map(|at| at.to_string());
        let mut paging = PaginationResponse::new(next.is_some());
        paging.cursor = next;
        done(GetMediaBuysResponse::new(page).pagination(paging))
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
    let mut selling = MediaBuyCapabilities::new().supported_pricing_models([PricingModel::Cpm]);
    if args.wholesale {
        selling = selling.buying_modes(["brief", "wholesale"]);
    }
    let server = Server::new(Seller { products, buys: Mutex::default() }, keys)
        .claim(SalesNonGuaranteed)
        .capabilities(selling)
        .limits(Limits::default().without_rates());
    match args.store {
        Some(url) => server.store_url(url).serve(args.port).await,
        None => server.store(Store::memory()).serve(args.port).await,
    }
}
