//! A seller that sells, and reads delivery when it is asked.

use std::sync::Arc;

use adcp::prelude::*;
use adcp::selling::BreachNotice;
use adcp::server::{Limits, WebhookSettings};
use adcp::terms::{Policy, days, percent_remaining};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

#[derive(Clone)]
pub struct Seller {
    pub clock: Clock,
    /// Whether its reports are jobs.
    pub is_slow: bool,
    pub notices: Arc<Mutex<Vec<BreachNotice>>>,
}

fn terms() -> Policy {
    Policy::new()
        .viewability("mrc", "verifier.example", 0.70, 0.80)
        .billing("counter.example", 10.0, 5.0)
        .finalization_hours(24)
        .remedies(["credit", "invoice_adjustment"])
        .cancellation(days(14), percent_remaining(0.375))
}

#[adcp::platform(timers(BreachNotice))]
impl Platform for Seller {
    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("main", Mode::Live, ()))
    }
}

impl Timer<BreachNotice> for Seller {
    async fn fire(&self, notice: BreachNotice, _: &Ctx<Self>) -> Result<()> {
        self.notices.lock().push(notice);
        Ok(())
    }
}

async fn read<T: DeserializeOwned>(cx: &Ctx<Seller>, operation: &str, body: Value) -> Result<T> {
    cx.upstream().post([operation], &body).read_only().await
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let product = |(id, zone, ranges): (&str, &str, &str)| {
            let mut product = adcp_tests::buyer::product(id);
            let price = |currency| json!({ "pricing_option_id": currency, "pricing_model": "cpm", "currency": currency, "fixed_price": 10 });
            product["pricing_options"] = json!(["USD", "JPY", "KWD"].map(price));
            let own = json!({ "timezone": zone, "date_range_support": ranges, "supports_webhooks": id != "polled" });
            product["reporting_capabilities"] =
                super::with(&product["reporting_capabilities"], own);
            Product::from_value(&product).map(|product| terms().declare(product))
        };
        let products = [
            ("ranges", "America/New_York", "date_range"),
            ("lifetime", "America/New_York", "lifetime_only"),
            ("tokyo", "Asia/Tokyo", "date_range"),
            ("polled", "UTC", "date_range"),
        ];
        let products = products.into_iter().map(product).collect::<Result<Vec<_>, _>>()?;
        done(GetProductsResponse::new().products(products).cache_scope("public"))
    }

    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        assert!(req.reporting_webhook.is_none(), "the handler is not given the buyer's secret");
        let buy: MediaBuyState = cx.upstream().post(["create"], &req).await?;
        let packages = buy.packages.iter().map(|own| Package::new(&own.package_id));
        done(
            CreateMediaBuySuccess::new(&buy.media_buy_id, DateTime::now(), 1, packages)
                .media_buy_status("active"),
        )
    }

    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        cx.upstream().post::<()>(["update"], &req).await?;
        done(UpdateMediaBuySuccess::new(req.media_buy_id, 1))
    }

    async fn get_media_buys(
        &self,
        req: GetMediaBuysRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuys> {
        let mut buys = Vec::<MediaBuyState>::new();
        for id in req.media_buy_ids.iter().flatten() {
            buys.extend(read::<Option<_>>(cx, "buy", json!({ "media_buy_id": id })).await?);
        }
        done(GetMediaBuysResponse::new(buys))
    }

    #[applies(start_date, end_date)]
    async fn get_media_buy_delivery(
        &self,
        req: GetMediaBuyDeliveryRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        if self.is_slow {
            let job: usize = match cx.report_job()? {
                Some(job) => job,
                None => read(cx, "begin_job", Value::Null).await?,
            };
            if !read::<bool>(cx, "is_finished", job.into()).await? {
                return cx.report_later(job);
            }
        }
        let period = ReportingPeriod::new(super::START, (self.clock)());
        let (mut report, mut rows) = (json!({ "reporting_period": period }), Vec::new());
        for id in req.media_buy_ids.iter().flatten() {
            let found: Value =
                read(cx, "delivery", json!({ "media_buy_id": id, "start_date": req.start_date }))
                    .await?;
            rows.extend(found.get("row").filter(|row| row.is_object()).cloned());
            if found["report"].is_object() {
                report = super::with(&report, found["report"].clone());
            }
        }
        report["media_buy_deliveries"] = rows.into();
        done(GetMediaBuyDeliveryResponse::from_value(&report)?)
    }
}

impl Seller {
    pub fn new(clock: Clock) -> Seller {
        Seller { clock, is_slow: false, notices: Arc::default() }
    }

    /// A live seller that may call the receiver at `hook`. The buyer's key is `a`.
    pub fn server(self, upstream: &str, hook: &str) -> Server<Seller> {
        let (clock, host) = (self.clock.clone(), hook.split('/').nth(2).unwrap_or_default());
        Server::new(self, ApiKeys::new().key("a", Caller::new("a")))
            .live(upstream, Live::secret("key"))
            .webhooks(WebhookSettings::new().allow(Mode::Live, host))
            .limits(Limits::default().without_rates())
            .terms(terms())
            .clock(move || clock())
    }
}
