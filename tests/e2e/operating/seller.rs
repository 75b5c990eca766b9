//! A seller whose ad server is in memory, and whose staff approve large buys and all creatives.

use std::sync::Arc;

use adcp::prelude::*;
use adcp::selling::{ManualQueue, ManualWork};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::json;

#[derive(Default)]
pub struct Books {
    /// The name of each order and creative that it has been given, in order.
    pub writes: Vec<String>,
    /// Whether the handlers have stopped asking.
    pub trusts_all: bool,
    pub price_rise: f64,
    /// How far its calendar is ahead.
    pub ahead: SignedDuration,
    /// Whether it takes an order and gives no answer.
    pub times_out: bool,
}

#[derive(Clone, Default)]
pub struct Seller(pub Arc<Mutex<Books>>);

impl Seller {
    /// A server whose callers `live`, `other` and `sandbox` have their names as bearers.
    pub fn server(&self) -> Server<Seller> {
        let keys = ["live", "other", "sandbox"].into_iter();
        let books = self.0.clone();
        Server::new(
            self.clone(),
            keys.fold(ApiKeys::new(), |keys, name| keys.key(name, Caller::new(name))),
        )
        .clock(move || Timestamp::now() + books.lock().ahead)
    }

    pub fn writes(&self) -> Vec<String> {
        self.0.lock().writes.clone()
    }

    fn write(&self, name: &str) -> usize {
        let mut books = self.0.lock();
        books.writes.push(name.to_owned());
        books.writes.len()
    }
}

#[adcp::platform(jobs(ManualWork))]
impl Platform for Seller {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        let mode = if who.name() == "sandbox" { Mode::Sandbox } else { Mode::Live };
        Ok(Account::new(who.name(), mode, ()))
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let mut product = adcp_tests::buyer::product("sports");
        product["pricing_options"][0]["fixed_price"] = (12.5 + self.0.lock().price_rise).into();
        done(GetProductsResponse::from_value(
            &json!({ "products": [product], "cache_scope": "account" }),
        )?)
    }

    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        if req.total_budget.as_ref().is_some_and(|own| own.amount > 10_000.0)
            && !self.0.lock().trusts_all
        {
            cx.approval(&req, "Over 10,000").await?;
        }
        let book = async || {
            let order = self.write(req.name.as_deref().unwrap_or_default());
            let times_out = self.0.lock().times_out;
            if times_out { Err(Error::internal("no answer")) } else { Ok(order) }
        };
        let order = cx.step("order", book).may_stay().await?;
        let lines = (0..cx.order().lines().count())
            .map(|line| Package::new(format!("line-{order}-{line}")));
        done(
            CreateMediaBuySuccess::new(format!("order-{order}"), DateTime::now(), 1, lines)
                .media_buy_status("active"),
        )
    }

    #[by_hand(end_time)]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        match req.end_time {
            Some(_) => ManualQueue::new().hand_over(&req, cx).await,
            None => done(UpdateMediaBuySuccess::new(req.media_buy_id, 1)),
        }
    }

    /// Each buy has served 8,000 impressions, for 100.
    async fn get_media_buy_delivery(
        &self,
        req: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let row = |id: &MediaBuyId| {
            let line = json!({
                "package_id": format!("{}-0", id.replace("order", "line")), "spend": 100, "impressions": 8000,
                "pricing_model": "cpm", "rate": 12.5, "currency": "USD",
            });
            let totals = json!({ "spend": 100, "impressions": 8000 });
            json!({ "media_buy_id": id, "status": "active", "totals": totals, "by_package": [line] })
        };
        let rows = Vec::from_iter(req.media_buy_ids.iter().flatten().map(row));
        let period = ReportingPeriod::new(Timestamp::now(), Timestamp::now() + self.0.lock().ahead);
        let report =
            json!({ "reporting_period": period, "currency": "USD", "media_buy_deliveries": rows });
        done(GetMediaBuyDeliveryResponse::from_value(&report)?)
    }
}

#[adcp::platform]
impl Resume<ManualWork> for Seller {
    async fn resume(&self, work: ManualWork, cx: &Ctx<Self>) -> Reply<UpdateMediaBuy> {
        work.outcome(cx).await
    }
}

#[adcp::platform]
impl Creative for Seller {
    async fn sync_creatives(
        &self,
        req: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        cx.approval(&req, "Every creative is reviewed").await?;
        let mut rows = Vec::new();
        for creative in req.creatives.iter().flatten() {
            let upload = async || Ok(self.write(&creative.name));
            cx.step(("upload", creative.creative_id.as_str()), upload)
                .repeatable()
                .may_stay()
                .await?;
            rows.push(
                SyncedCreative::new(&creative.creative_id, CreativeAction::Created)
                    .status("approved"),
            );
        }
        done(SyncCreativesSuccess::new(rows))
    }
}
