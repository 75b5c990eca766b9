//! A publisher that sells non-guaranteed buys on its auction platform.
//!
//! ```text
//! adcp mock-server sales-non-guaranteed &
//! cargo run --example non_guaranteed_seller -- --config adcp/examples/non_guaranteed_seller.toml
//! ```
//!
//! The platform confirms an order at once, so nothing here waits for approval.

mod orders;
#[path = "../publisher/mod.rs"]
mod publisher;

use adcp::prelude::*;
use adcp::selling::{ManualQueue, ManualWork, changes};
use orders::Orders;
use publisher::Catalog;
use publisher::creatives::{self, Creatives};
use serde::Deserialize;
use serde_json::json;

struct Seller {
    directory: Directory,
    by_hand: ManualQueue,
}

#[derive(Deserialize)]
struct Floors {
    min_cpm: f64,
    target_cpm: f64,
    currency: String,
    min_spend: Option<f64>,
}

impl Floors {
    /// An auction above the floor, or the usual clearing price with no bidding.
    fn prices(&self) -> Vec<CpmOption> {
        let usual = PriceGuidance::new().p50(self.target_cpm).p75(self.target_cpm * 1.25);
        let auction = CpmOption::new("cpm_auction", &self.currency)
            .floor_price(self.min_cpm)
            .price_guidance(usual);
        let mut prices =
            vec![auction, CpmOption::new("cpm_fixed", &self.currency).fixed_price(self.target_cpm)];
        prices.iter_mut().for_each(|price| price.min_spend_per_package = self.min_spend);
        prices
    }
}

#[adcp::platform(jobs(ManualWork))]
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
        let catalog: Catalog<Floors> = cx.upstream().get(["v1", "products"]).await?;
        let listings = catalog.ranked(req.brief.as_deref());
        let products = listings
            .iter()
            .map(|listing| listing.offer(listing.pricing.prices(), &orders::METRICS));
        done(
            GetProductsResponse::new()
                .products(products.collect::<Result<Vec<_>>>()?)
                .cache_scope(CacheScope::Account),
        )
    }

    #[applies(pacing)]
    #[refuses(paused, packages(paused))]
    #[steps]
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        done(orders(cx).place(&req).await?)
    }

    #[applies(canceled, pacing)]
    #[by_hand(name, paused, start_time, end_time, total_budget, invoice_recipient)]
    #[by_hand(packages(budget, paused, canceled, creatives, creative_assignments))]
    #[refuses(packages(creatives(status, weight, placement_refs, placement_ids)))]
    #[refuses(packages(creative_assignments(weight, placement_refs, placement_ids)))]
    #[refuses(packages(creative_assignments(rotation_mode, group_id, sequence_position)))]
    #[steps]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        let orders = orders(cx);
        let order = orders.get(&req.media_buy_id).await?;
        // The platform can cancel an order and change its pacing. People make every other change.
        match &changes(&req)[..] {
            [only] if only == "canceled" => {
                orders.edit(&order, json!({ "status": "canceled" })).await?
            }
            [only] if only == "pacing" => {
                orders.edit(&order, json!({ "pacing": req.pacing })).await?
            }
            _ => {
                orders.check_budgets(&order, &req).await?;
                return self.by_hand.hand_over(&req, cx).await;
            }
        }
        done(UpdateMediaBuySuccess::new(req.media_buy_id, 1))
    }

    #[reports(start_time, end_time, pacing)]
    async fn get_media_buys(
        &self,
        req: GetMediaBuysRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuys> {
        let found = orders(cx).find(req.media_buy_ids.as_deref()).await?;
        let creatives = Creatives::load(cx).await?;
        done(GetMediaBuysResponse::new(found.iter().map(|order| order.state(&creatives))))
    }

    async fn get_media_buy_delivery(
        &self,
        req: GetMediaBuyDeliveryRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        done(orders(cx).delivery(req.media_buy_ids.as_deref()).await?)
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
    Server::new(Seller { directory: config.directory(), by_hand }, config.api_keys())
        .claim(SalesNonGuaranteed)
        .capabilities(publisher::capabilities())
        .configure(&config)
        .serve(config.listen())
        .await
}
