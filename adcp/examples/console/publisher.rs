//! A made-up publisher, whose ad server is in memory and whose calendar the demo turns.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use adcp::prelude::*;
use adcp::selling::{ManualQueue, ManualWork};
use adcp::terms::{Policy, days, percent_remaining};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

/// A buy above this waits for approval.
const LIMIT: f64 = 100_000.0;

/// Each product's id, name and CPM.
const PRODUCTS: [(&str, &str, f64); 3] = [
    ("ctv", "Live sport on connected TV", 38.0),
    ("preroll", "News pre-roll", 22.0),
    ("outstream", "Homepage outstream", 12.5),
];

pub struct Order {
    /// What staff or the buyer have set. Without it, the status follows from the dates.
    pub held_as: Option<MediaBuyStatus>,
    /// How fast it delivers, where 1 is even.
    pub pace: f64,
    has_creatives: bool,
    flight: (Timestamp, Timestamp),
    stopped_at: Option<Timestamp>,
    /// Each line's budget and CPM.
    lines: Vec<(f64, f64)>,
}

#[derive(Default)]
pub struct AdServer {
    pub orders: HashMap<String, Order>,
    /// How far its calendar is ahead.
    pub ahead: SignedDuration,
    /// Whether it takes an order and gives no answer.
    pub times_out: bool,
    /// Whether new creatives wait for a person.
    pub reviews_creatives: bool,
}

#[derive(Clone, Default)]
pub struct Publisher(Arc<Mutex<AdServer>>);

impl Publisher {
    pub fn ads(&self) -> MutexGuard<'_, AdServer> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::now() + self.ads().ahead
    }
}

pub fn terms() -> Policy {
    Policy::new()
        .viewability(ViewabilityStandard::Mrc, "verifier.example", 0.70, 0.80)
        .remedies([MakegoodRemedy::AdditionalDelivery, MakegoodRemedy::Credit])
        .cancellation(days(14), percent_remaining(0.25))
}

impl Order {
    fn status(&self, now: Timestamp) -> MediaBuyStatus {
        self.held_as.clone().unwrap_or(match self.flight {
            _ if !self.has_creatives => MediaBuyStatus::PendingCreatives,
            (start, _) if now < start => MediaBuyStatus::PendingStart,
            (_, end) if now < end => MediaBuyStatus::Active,
            _ => MediaBuyStatus::Completed,
        })
    }

    /// The share of its budget that it has spent. Some days are busier than others.
    fn share(&self, now: Timestamp) -> f64 {
        let (start, end) = self.flight;
        let days = |until: Timestamp| until.duration_since(start).as_secs_f64().max(0.0) / 86_400.0;
        let run = days(self.stopped_at.unwrap_or(now).min(end));
        let share = self.pace * (run - 0.8 * (run * 0.9).sin()) / days(end);
        if self.has_creatives { share.min(1.0) } else { 0.0 }
    }
}

#[adcp::platform(jobs(ManualWork))]
impl Platform for Publisher {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        let mode = if who.name() == "qa" { Mode::Sandbox } else { Mode::Live };
        Ok(Account::new(format!("acct-{}", who.name()), mode, ()))
    }
}

#[adcp::platform]
impl Sales for Publisher {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let product = |(id, name, cpm): (&str, &str, f64)| {
            let reports = ReportingCapabilities::builder()
                .available_metrics([AvailableMetric::Impressions, AvailableMetric::Spend])
                .available_reporting_frequencies([ReportingFrequency::Daily])
                .date_range_support(DateRangeSupport::LifetimeOnly)
                .expected_delay_minutes(0)
                .supports_webhooks(false)
                .timezone("UTC");
            let site = PublisherPropertySelectorAll::new().publisher_domain("harbor.example");
            let product = Product::builder()
                .product_id(id)
                .name(name)
                .description(name)
                .delivery_type(DeliveryType::Guaranteed)
                .publisher_properties([site])
                .pricing_options([CpmOption::new("cpm", "USD").fixed_price(cpm)])
                .reporting_capabilities(reports.build())
                .build()
                .format_ids([FormatId::new("https://formats.example", "video_30s")]);
            terms().declare(product)
        };
        let products = PRODUCTS.map(product);
        done(GetProductsResponse::new().products(products).cache_scope(CacheScope::Public))
    }

    #[applies(packages(targeting_overlay(geo_countries)))]
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        if req.total_budget.as_ref().is_none_or(|total| total.amount > LIMIT) {
            cx.approval(&req, "Buys over 100,000 USD need a second pair of eyes.").await?;
        }
        let book = async || {
            let cpm = |id: &str| PRODUCTS.iter().find(|own| own.0 == id).map_or(1.0, |own| own.2);
            let lines =
                cx.order().lines().map(|own| (own.budget.to_f64(), cpm(&own.product.product_id)));
            let flight = cx.order().lines().next().map(|own| (own.flight.start, own.flight.end));
            let has_creatives =
                req.packages.iter().flatten().all(|own| own.creative_assignments.is_some());
            let order = Order {
                held_as: None,
                pace: 1.0,
                has_creatives,
                flight: flight.unwrap_or_default(),
                stopped_at: None,
                lines: lines.collect(),
            };
            let (status, mut ads) = (order.status(self.now()).to_owned(), self.ads());
            if ads.times_out {
                return Err(Error::internal("the ad server did not answer within 30 seconds"));
            }
            let id = format!("order-{}", 4101 + ads.orders.len());
            ads.orders.insert(id.clone(), order);
            Ok((id, status))
        };
        let (id, status) = cx.step("create the order", book).await?;
        let lines =
            (0..cx.order().lines().count()).map(|line| Package::new(format!("{id}-{line}")));
        done(
            CreateMediaBuySuccess::new(id.as_str(), DateTime::now(), 1, lines)
                .media_buy_status(status.as_str()),
        )
    }

    #[by_hand(end_time)]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        if req.end_time.is_some() {
            return ManualQueue::new().hand_over(&req, cx).await;
        }
        let now = self.now();
        if let Some(order) = self.ads().orders.get_mut(req.media_buy_id.as_str()) {
            let paused = (req.paused == Some(true)).then_some(MediaBuyStatus::Paused);
            order.held_as = req.canceled.is_some().then_some(MediaBuyStatus::Canceled).or(paused);
            order.stopped_at = order.held_as.as_ref().map(|_| now);
        }
        done(UpdateMediaBuySuccess::new(req.media_buy_id, 1))
    }

    async fn get_media_buys(&self, req: GetMediaBuysRequest, _: &Ctx<Self>) -> Reply<GetMediaBuys> {
        let rows = self.rows(req.media_buy_ids, |id, order, _| {
            let line = |(line, own): (usize, &(f64, f64))| json!({ "package_id": format!("{id}-{line}"), "budget": own.0 });
            json!({
                "currency": "USD", "total_budget": order.lines.iter().map(|own| own.0).sum::<f64>(), "revision": 1,
                "confirmed_at": null, "packages": Vec::from_iter(order.lines.iter().enumerate().map(line)),
            })
        });
        done(GetMediaBuysResponse::from_value(&json!({ "media_buys": rows }))?)
    }

    async fn get_media_buy_delivery(
        &self,
        req: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let rows = self.rows(req.media_buy_ids, |id, order, now| {
            let line = |(line, (budget, cpm)): (usize, &(f64, f64))| {
                let spend = (budget * order.share(now) * 100.0).round() / 100.0;
                json!({
                    "package_id": format!("{id}-{line}"), "spend": spend, "impressions": (spend / cpm * 1000.0).ceil(),
                    "pricing_model": PricingModel::Cpm, "rate": cpm, "currency": "USD",
                })
            };
            let lines = Vec::from_iter(order.lines.iter().enumerate().map(line));
            let sum = |name: &str| lines.iter().filter_map(|own| own[name].as_f64()).sum::<f64>();
            json!({ "totals": { "spend": sum("spend"), "impressions": sum("impressions") }, "by_package": lines })
        });
        let period =
            ReportingPeriod::new(Timestamp::now() - SignedDuration::from_hours(24), self.now());
        let report =
            json!({ "reporting_period": period, "currency": "USD", "media_buy_deliveries": rows });
        done(GetMediaBuyDeliveryResponse::from_value(&report)?)
    }
}

impl Publisher {
    /// A row for each of the orders `ids`: its id, its status, and what `fields` gives.
    fn rows(
        &self,
        ids: Option<Vec<MediaBuyId>>,
        fields: impl Fn(&str, &Order, Timestamp) -> Value,
    ) -> Vec<Value> {
        let (now, ads) = (self.now(), self.ads());
        let row = |id: MediaBuyId| {
            let order = ads.orders.get(id.as_str())?;
            let mut row = fields(&id, order, now);
            (row["media_buy_id"], row["status"]) =
                (id.as_str().into(), order.status(now).as_str().into());
            Some(row)
        };
        ids.into_iter().flatten().filter_map(row).collect()
    }
}

#[adcp::platform]
impl Resume<ManualWork> for Publisher {
    async fn resume(&self, work: ManualWork, cx: &Ctx<Self>) -> Reply<UpdateMediaBuy> {
        work.outcome(cx).await
    }
}

#[adcp::platform]
impl Creative for Publisher {
    async fn sync_creatives(
        &self,
        req: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        if self.ads().reviews_creatives {
            cx.approval(&req, "A person watches every new video.").await?;
        }
        let row = |own: &CreativeToSync| {
            SyncedCreative::new(&own.creative_id, CreativeAction::Created)
                .status(CreativeStatus::Approved)
        };
        done(SyncCreativesSuccess::new(req.creatives.iter().flatten().map(row)))
    }
}
