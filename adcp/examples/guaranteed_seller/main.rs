//! A publisher that sells guaranteed buys from its ad server.
//!
//! ```text
//! adcp mock-server sales-guaranteed &
//! cargo run --example guaranteed_seller -- --config adcp/examples/guaranteed_seller.toml
//! ```
//!
//! The handlers only make upstream calls. The SDK has checked each request before it comes here,
//! and filters, pages and completes each answer.

mod holds;
mod orders;
#[path = "../publisher/mod.rs"]
mod publisher;

use adcp::prelude::*;
use adcp::selling::{ManualQueue, ManualWork, changes};
use adcp::terms::{Policy, days, percent_remaining};
use orders::{Approval, Orders};
use publisher::Catalog;
use publisher::creatives::{self, Creatives};
use serde::Deserialize;

/// A buy above this budget waits for the ad server's approval as a deferred task.
const APPROVAL_ABOVE: f64 = 100_000.0;

/// The wait between two polls of a small order's approval.
const POLL: std::time::Duration = std::time::Duration::from_millis(100);

/// What a guaranteed product promises, each with the strictest that a buyer may ask for.
fn terms() -> Policy {
    Policy::new()
        .viewability(ViewabilityStandard::Mrc, "doubleverify.com", 0.70, 0.80)
        .standard(PerformanceStandardMetric::Ivt, "doubleverify.com", 0.05, 0.02)
        .billing("admanager.google.com", 10.0, 5.0)
        .billing_vendors(["campaignmanager.google.com", "videoamp.example"])
        .windows(["c7"])
        .remedies([MakegoodRemedy::AdditionalDelivery, MakegoodRemedy::Credit])
        .cancellation(days(30), percent_remaining(0.5))
}

struct Seller {
    directory: Directory,
    by_hand: ManualQueue,
}

#[derive(Deserialize)]
struct RateCard {
    cpm: f64,
    currency: String,
    min_spend: Option<f64>,
}

impl RateCard {
    fn price(&self) -> CpmOption {
        let mut price = CpmOption::new("cpm_fixed", &self.currency).fixed_price(self.cpm);
        price.min_spend_per_package = self.min_spend;
        price
    }
}

#[adcp::platform(jobs(Approval, ManualWork))]
impl Platform for Seller {
    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let found = self.directory.find(who, key)?;
        let account = Account::new(found.account_id, found.mode, ());
        Ok(account.with_header("X-Network-Code", &found.tenant))
    }

    /// Settles a claim that has no steps, as one from store format 1. The ad server makes one order for one key.
    async fn reconcile(&self, _: &HeldClaim<'_>, _: &Ctx<Self>) -> Result<Settlement> {
        Ok(Settlement::repeatable())
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, req: GetProductsRequest, cx: &Ctx<Self>) -> Reply<GetProducts> {
        let catalog: Catalog<RateCard> = cx.upstream().get(["v1", "products"]).await?;
        let mut products = Vec::new();
        for listing in catalog.ranked(req.brief.as_deref()) {
            let product = listing.offer(vec![listing.pricing.price()], &orders::METRICS)?;
            let guaranteed = product.delivery_type == DeliveryType::Guaranteed;
            products.push(if guaranteed { terms().declare(product) } else { product });
        }
        done(GetProductsResponse::new().products(products).cache_scope(CacheScope::Account))
    }

    /// An order has no flight, and delivers once it is approved. So a buy can only start now.
    #[refuses(start_time, paused, packages(paused))]
    #[steps]
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let orders = orders(cx);
        let approval = orders.place(&req).await?;
        // A small order is approved within moments, so its buyer need not come back for it.
        let is_large = req.total_budget.is_some_and(|total| total.amount > APPROVAL_ABOVE);
        for _ in 0..if is_large { 0 } else { 3 } {
            match orders.approved(&approval).await {
                Ok(Some(booked)) => return done(booked),
                Err(error) if !error.is_transient() => return Err(error),
                _ => tokio::time::sleep(POLL).await,
            }
        }
        cx.later(approval).message("The order waits for the publisher's approval.").reply()
    }

    #[refuses(start_time)]
    #[by_hand(name, paused, canceled, end_time, total_budget, invoice_recipient)]
    #[by_hand(packages(budget, paused, canceled))]
    #[steps]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        // The ad server can attach a creative. People make every other change to an order.
        let orders = orders(cx);
        let order = orders.get(&req.media_buy_id).await?;
        if changes(&req) == ["packages.creative_assignments"]
            && orders.add_creatives(&order, &req, &Creatives::load(cx).await?).await?
        {
            return done(UpdateMediaBuySuccess::new(req.media_buy_id, 1));
        }
        self.by_hand.hand_over(&req, cx).await
    }

    async fn get_media_buys(
        &self,
        req: GetMediaBuysRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuys> {
        done(orders(cx).page(&req, &Creatives::load(cx).await?).await?)
    }

    async fn get_media_buy_delivery(
        &self,
        req: GetMediaBuyDeliveryRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let (orders, mut deliveries) = (orders(cx), Vec::new());
        let mut found = orders.find(req.media_buy_ids.as_deref()).await?;
        for order in &mut found {
            orders.load_lines(order).await?;
            deliveries.push(orders.delivery(order).await?);
        }
        let since = found.iter().map(|order| &order.created_at).min_by_key(|at| at.as_str());
        let period =
            ReportingPeriod::new(since.cloned().unwrap_or_else(DateTime::now), DateTime::now());
        let currency = found.first().map_or("USD", |order| &order.currency);
        done(GetMediaBuyDeliveryResponse::new(period, deliveries).currency(currency))
    }
}

#[adcp::platform]
impl Creative for Seller {
    #[steps]
    #[applies(dry_run)]
    async fn sync_creatives(
        &self,
        req: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        done(creatives::sync(&req, cx).await?)
    }

    async fn list_creatives(
        &self,
        _: ListCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ListCreatives> {
        done(Creatives::load(cx).await?.list())
    }
}

#[adcp::platform]
impl Resume<Approval> for Seller {
    async fn resume(&self, approval: Approval, cx: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        match orders(cx).approved(&approval).await? {
            Some(booked) => done(booked),
            None => cx.defer(approval),
        }
    }
}

#[adcp::platform]
impl Resume<ManualWork> for Seller {
    async fn resume(&self, work: ManualWork, cx: &Ctx<Self>) -> Reply<UpdateMediaBuy> {
        work.outcome(cx).await
    }
}

fn orders(cx: &Ctx<Seller>) -> Orders<'_> {
    Orders { cx, upstream: cx.upstream(), advertiser: cx.holder() }
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_args()?;
    let by_hand = ManualQueue::new().confirming_tests_at_once();
    let seller = Seller { directory: config.directory(), by_hand };
    Server::new(seller, config.api_keys())
        .claim(SalesGuaranteed)
        .claim(SalesProposalMode)
        .terms(terms())
        .proposals(
            Proposals::new(Money::new(50_000.0, "USD")?).minimum(Money::new(10_000.0, "USD")?),
        )
        .capabilities(publisher::capabilities())
        .configure(&config)
        .serve(config.listen())
        .await
}
