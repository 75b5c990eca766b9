//! An AdCP sales agent for Google Ad Manager. The SDK's guide to Ad Manager has its settings and its limits.
//!
//! A media buy is an order, and a package is a line item. **This has not been run against Google's service.**

mod audit;
mod creatives;
#[cfg(feature = "fake")]
pub mod fake;
mod forecasts;
mod line_items;
mod orders;
mod reports;
mod soap;
mod targeting;
mod xml;

use adcp::Flight;
use adcp::prelude::*;
use adcp::trafficking::{self, HoldExpiry, Publisher, Size};
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
pub use soap::AdManager;

type Catalog = trafficking::Catalog<AdManager>;
type LineItem = trafficking::LineItem<Inventory>;

/// How long one reading of delivery serves requests for the same figures.
const REPORT_AGE: std::time::Duration = std::time::Duration::from_secs(900);
const FORECASTS_AT_ONCE: usize = 4;

/// The products file's `[ad_server]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    network_code: u64,
    /// The user who is named as each order's trafficker.
    trafficker: u64,
    #[serde(default)]
    targeting: targeting::Targets,
}

/// Where a product runs.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Inventory {
    /// Each is taken with the ad units below it.
    ad_units: Vec<u64>,
    placements: Vec<u64>,
    /// The size of a video product's ad units.
    player: Option<Size>,
}

/// The agent that `config` describes. It does not start if a products file has a fault.
pub async fn server(config: &Config) -> Result<Server<Seller>> {
    let publisher = Publisher::<AdManager>::new(config).await?;
    let targeting = publisher.foremost_catalog()?.settings.targeting.capabilities();
    Ok(publisher
        .server(config, Seller)?
        .claim(SalesGuaranteed)
        .capabilities(targeting)
        .slow_reports(REPORT_AGE))
}

/// The agent's handlers.
pub struct Seller(Publisher<AdManager>);

#[adcp::platform(timers(HoldExpiry))]
impl Platform for Seller {
    type Upstream = AdManager;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        self.0.resolve(who, key)
    }
}

#[adcp::platform]
impl Sales for Seller {
    /// A request that has dates gets each product's forecast, and no product that is sold out.
    #[applies(filters(start_date, end_date))]
    async fn get_products(&self, req: GetProductsRequest, cx: &Ctx<Self>) -> Reply<GetProducts> {
        let trafficker = self.0.trafficker(cx).await?;
        let (catalog, mut response) = (trafficker.catalog(), trafficker.products(&req));
        let targeting = req.targeting_overlay.as_deref().cloned().unwrap_or_default();
        let flight: Option<Flight> = trafficker.flight_asked(&req)?;
        let is_past = flight.is_some_and(|flight| flight.start >= flight.end);
        if is_past || catalog.settings.targeting.check(&targeting, "").is_err() {
            response.products = Some(Vec::new());
        }
        let Some(flight) = flight else { return done(response) };
        let targeting = &targeting;
        let with_forecast = |product: Shared<Product>| async move {
            let Some(listing) = catalog.listing(&product.product_id) else { return Ok(None) };
            Ok::<_, Error>(
                match cx.upstream().available(catalog, listing, flight, targeting).await? {
                    None => Some(product),
                    Some(left) => (left > 0.0).then(|| {
                        product
                            .into_inner()
                            .forecast(forecasts::forecast(left, catalog.currency()))
                            .into()
                    }),
                },
            )
        };
        let forecasts: Vec<_> =
            response.products.take().into_iter().flatten().map(with_forecast).collect();
        let products: Vec<_> =
            futures_util::stream::iter(forecasts).buffered(FORECASTS_AT_ONCE).try_collect().await?;
        done(response.products(products.into_iter().flatten()))
    }

    #[applies(packages(
        start_time,
        end_time,
        pacing,
        targeting_overlay(
            geo_countries,
            geo_countries_exclude,
            geo_regions,
            geo_regions_exclude,
            geo_metros,
            geo_metros_exclude,
            device_type,
            device_type_exclude,
            signal_targeting_groups,
            frequency_cap,
        )
    ))]
    #[steps]
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        done(self.0.trafficker(cx).await?.book(&req).await?)
    }

    #[applies(packages(
        start_time,
        end_time,
        pacing,
        targeting_overlay(
            geo_countries,
            geo_countries_exclude,
            geo_regions,
            geo_regions_exclude,
            geo_metros,
            geo_metros_exclude,
            device_type,
            device_type_exclude,
            signal_targeting_groups,
            frequency_cap,
        )
    ))]
    #[steps]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        done(self.0.trafficker(cx).await?.change(&req).await?)
    }

    #[reports(start_time, end_time, packages(start_time, end_time, pacing, targeting_overlay))]
    async fn get_media_buys(
        &self,
        req: GetMediaBuysRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuys> {
        done(self.0.trafficker(cx).await?.buys(&req).await?)
    }

    /// Lifetime totals come with the line items. Any other figures take a report job.
    #[applies(start_date, end_date, include_package_daily_breakdown)]
    async fn get_media_buy_delivery(
        &self,
        req: GetMediaBuyDeliveryRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let (trafficker, server) = (self.0.trafficker(cx).await?, cx.upstream());
        let delivery = trafficker.delivery(&req).await?;
        if let Some(rows) = delivery.known_rows() {
            return done(delivery.report(&rows)?);
        }
        let job = match cx.report_job()? {
            Some(job) => job,
            None => server.start_report(trafficker.catalog(), &delivery).await?,
        };
        match server.report(trafficker.catalog(), job).await? {
            Some(rows) => done(delivery.report(&rows)?),
            None => cx.report_later(job),
        }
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

#[adcp::platform]
impl Holds for Seller {
    async fn hold(&self, request: &HoldRequest, cx: &Ctx<Self>) -> Result<Option<Hold>> {
        self.0.trafficker(cx).await?.hold(request).await
    }

    async fn release(&self, hold: &Hold, cx: &Ctx<Self>) -> Result<()> {
        self.0.trafficker(cx).await?.release(&hold.reference).await
    }
}

impl Timer<HoldExpiry> for Seller {
    async fn fire(&self, HoldExpiry(reference): HoldExpiry, cx: &Ctx<Self>) -> Result<()> {
        self.0.trafficker(cx).await?.release(&reference).await
    }
}
