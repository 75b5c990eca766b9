//! An AdCP sales agent for Revive Adserver 6. The SDK's guide to Revive has its settings and its limits.
//!
//! A package is a campaign, and a creative on it is a banner. Revive has no orders, so a media buy is
//! the campaigns that were booked together.

mod campaigns;
#[cfg(feature = "fake")]
pub mod fake;
mod rpc;
mod statistics;

use adcp::prelude::*;
use adcp::trafficking::Publisher;
pub use campaigns::{Inventory, Settings};
pub use rpc::Revive;

/// The agent that `config` describes. It does not start if a products file has a fault.
pub async fn server(config: &Config) -> Result<Server<Seller>> {
    Ok(Publisher::new(config).await?.server(config, Seller)?.claim(SalesGuaranteed))
}

/// The agent's handlers.
pub struct Seller(Publisher<Revive>);

#[adcp::platform]
impl Platform for Seller {
    type Upstream = Revive;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        self.0.resolve(who, key)
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, req: GetProductsRequest, cx: &Ctx<Self>) -> Reply<GetProducts> {
        done(self.0.trafficker(cx).await?.products(&req))
    }

    #[applies(packages(start_time, end_time))]
    #[steps]
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        done(self.0.trafficker(cx).await?.book(&req).await?)
    }

    #[applies(packages(start_time, end_time))]
    #[steps]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        done(self.0.trafficker(cx).await?.change(&req).await?)
    }

    #[reports(start_time, end_time, packages(start_time, end_time))]
    async fn get_media_buys(
        &self,
        req: GetMediaBuysRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuys> {
        done(self.0.trafficker(cx).await?.buys(&req).await?)
    }

    #[applies(start_date, end_date, include_package_daily_breakdown)]
    async fn get_media_buy_delivery(
        &self,
        req: GetMediaBuyDeliveryRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let delivery = self.0.trafficker(cx).await?.delivery(&req).await?;
        done(delivery.report(&cx.upstream().statistics(&delivery).await?)?)
    }
}

#[adcp::platform]
impl Creative for Seller {
    #[applies(dry_run)]
    #[steps]
    async fn sync_creatives(
        &self,
        req: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        done(self.0.trafficker(cx).await?.sync_creatives(&req).await?)
    }

    async fn list_creatives(
        &self,
        req: ListCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ListCreatives> {
        done(self.0.trafficker(cx).await?.list_creatives(&req).await?)
    }
}
