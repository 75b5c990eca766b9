//! A live seller whose ad server is a list of rows, which a test can read and change.

use std::sync::Arc;

use adcp::prelude::*;
use adcp::server::Spawned;
use adcp_tests::shop::call;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{account, with};

#[derive(Default)]
pub struct Books {
    /// Each buy, as `get_media_buys` reports it.
    pub rows: Vec<Value>,
    /// What it takes off each budget, as one that books whole impressions does.
    pub shortfall: f64,
    pub spend: f64,
    /// What each write was told.
    pub writes: Vec<Value>,
}

#[derive(Clone, Default)]
struct Seller(Arc<Mutex<Books>>);

pub struct AdServer {
    agent: Spawned,
    pub books: Arc<Mutex<Books>>,
}

impl AdServer {
    pub async fn start() -> AdServer {
        let (seller, keys) = (Seller::default(), ApiKeys::new().key("live", Caller::new("live")));
        AdServer {
            books: seller.0.clone(),
            agent: Server::new(seller, keys).spawn().await.unwrap(),
        }
    }

    pub async fn call(&self, tool: &str, request: Value) -> Value {
        let request = with(json!({ "account": account("boots.example") }), request);
        call(&self.agent, "live", tool, request).await
    }

    /// Orders packages of its one product, each in dollars unless it says otherwise.
    pub async fn create(&self, packages: &[Value], request: Value) -> Value {
        let usual = json!({ "product_id": "run", "pricing_option_id": "USD" });
        let packages: Value = packages.iter().map(|own| with(usual.clone(), own.clone())).collect();
        let usual = json!({
            "brand": { "domain": "boots.example" }, "start_time": "asap",
            "end_time": "2099-06-30T00:00:00Z", "packages": packages,
        });
        self.call("create_media_buy", with(usual, request)).await
    }

    /// Makes the buy `0`, whose packages are `0`, `1` and so on.
    pub async fn book(&self, packages: &[Value]) -> Value {
        let made = self.create(packages, json!({})).await;
        assert_eq!(made["media_buy_id"], "0", "{made}");
        made
    }

    pub async fn update(&self, change: Value) -> Value {
        self.call("update_media_buy", with(json!({ "media_buy_id": "0" }), change)).await
    }

    pub async fn read(&self, request: Value) -> Value {
        let request = with(json!({ "media_buy_ids": ["0"] }), request);
        self.call("get_media_buys", request).await["media_buys"][0].take()
    }

    pub fn writes(&self) -> Vec<Value> {
        self.books.lock().writes.clone()
    }
}

fn add_up(row: &mut Value) {
    let packages = row["packages"].as_array().unwrap();
    row["total_budget"] =
        packages.iter().filter_map(|own| own["budget"].as_f64()).sum::<f64>().into();
}

#[adcp::platform]
impl Platform for Seller {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("boots", Mode::Live, ()))
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let fixed =
            ["USD", "JPY", "KWD"].map(|currency| CpmOption::new(currency, currency).fixed_price(5));
        let prices = fixed.into_iter().chain([CpmOption::new("auction", "USD").floor_price(6)]);
        let site = PublisherPropertySelectorAll::new().publisher_domain("publisher.example");
        let reports =
            ReportingCapabilities::new(["daily"], 60, "UTC", false, ["spend"], "lifetime_only");
        let product = Product::new(
            "run",
            "Run of site",
            "All pages.",
            [site],
            "non_guaranteed",
            prices,
            reports,
        )
        .format_ids([FormatId::new("https://publisher.example", "banner")]);
        done(GetProductsResponse::new().products([product]).cache_scope("public"))
    }

    #[applies(packages(bid_price, end_time, targeting_overlay(geo_countries, device_type)))]
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let mut books = self.0.lock();
        let lines = || cx.order().lines();
        books.writes.extend(lines().map(|line| {
            json!({
                "product": line.product.name, "price": line.price.pricing_option_id(),
                "minor": line.budget.minor(), "end": line.flight.end,
            })
        }));
        let packages = lines().enumerate().map(|(index, line)| {
            json!({ "package_id": index.to_string(), "budget": line.budget.to_f64() - books.shortfall })
        });
        let id = books.rows.len().to_string();
        let mut row = json!({
            "media_buy_id": id, "status": "active", "currency": req.total_budget.unwrap().currency,
            "confirmed_at": DateTime::now(), "revision": 1, "packages": Vec::from_iter(packages),
        });
        add_up(&mut row);
        books.rows.push(row);
        let made = lines().enumerate().map(|(index, _)| Package::new(index.to_string()));
        done(CreateMediaBuySuccess::new(id, DateTime::now(), 1, made).media_buy_status("active"))
    }

    #[applies(packages(end_time, targeting_overlay(geo_countries, device_type)))]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        let books = &mut *self.0.lock();
        books.writes.push(req.to_value());
        let row = &mut books.rows[req.media_buy_id.parse::<usize>().unwrap()];
        for update in req.packages.iter().flatten() {
            if let Some(budget) = update.budget.value() {
                let index: usize = update.package_id.parse().unwrap();
                row["packages"][index]["budget"] = (budget - books.shortfall).into();
            }
        }
        add_up(row);
        if req.canceled.is_some() {
            row["status"] = "canceled".into();
        }
        done(UpdateMediaBuySuccess::new(req.media_buy_id, 1))
    }

    async fn get_media_buys(&self, _: GetMediaBuysRequest, _: &Ctx<Self>) -> Reply<GetMediaBuys> {
        done(GetMediaBuysResponse::from_value(&json!({ "media_buys": self.0.lock().rows }))?)
    }

    async fn get_media_buy_delivery(
        &self,
        _: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let spend = self.0.lock().spend;
        let line = PackageDelivery::new("0", spend, "cpm", 5, "USD");
        let row = MediaBuyDelivery::new(
            "0",
            "active",
            MediaBuyDeliveryTotals::new().spend(spend),
            [line],
        );
        done(GetMediaBuyDeliveryResponse::new(
            ReportingPeriod::new(DateTime::now(), DateTime::now()),
            [row],
        ))
    }
}
