//! A seller whose catalogue a test can change, and whose orders it can read.

use std::sync::Arc;

use adcp::prelude::*;
use adcp::schema::Schemas;
use adcp::server::Spawned;
use adcp::store::Store;
use adcp::types::json::Doc;
use adcp_tests::{buyer, shop};
use parking_lot::Mutex;
use serde_json::{Value, json};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Booking {
    #[default]
    AtOnce,
    Later,
    Refused,
    RefusedLater,
    Crashes,
}

#[derive(Default)]
pub struct Books {
    pub products: Vec<Value>,
    pub proposals: Option<Value>,
    pub booking: Booking,
    pub orders: Vec<Value>,
    pub updates: Vec<Value>,
    /// What each hold was asked for.
    pub holds: Vec<HoldRequest>,
    /// The reference of each hold that was let go.
    pub released: Vec<String>,
    /// The hold and the unit prices that each order came with.
    pub booked_at: Vec<(Option<String>, Vec<Option<f64>>)>,
    /// How many more holds the ad server grants, if that is limited.
    pub holds_left: Option<usize>,
    /// What the ad server adds to each price when it locks it.
    pub markup: f64,
}

pub struct Seller(pub Arc<Mutex<Books>>);

#[derive(serde::Serialize, serde::Deserialize)]
struct Approval(usize);

#[adcp::platform(jobs(Approval))]
impl Platform for Seller {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new(who.name(), Mode::Live, ()))
    }
}

impl Seller {
    fn booked(&self, number: usize) -> Reply<CreateMediaBuy> {
        let count = self.0.lock().orders[number]["packages"].as_array().map_or(0, Vec::len);
        let packages = (0..count).map(|index| Package::new(format!("pkg-{number}-{index}")));
        let made = json!({"media_buy_id": format!("buy-{number}"), "media_buy_status": "active", "revision": 1, "confirmed_at": DateTime::now(), "packages": packages.collect::<Vec<_>>()});
        done(CreateMediaBuySuccess::from_value(&made)?)
    }
}

fn sold_out() -> Error {
    Error::new(ErrorCode::ProductUnavailable, "sold out")
}

#[adcp::platform]
impl Sales for Seller {
    /// The catalogue, in pages of two.
    async fn get_products(&self, req: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let books = self.0.lock();
        let from = req.pagination.and_then(|page| page.cursor).map_or(0, |at| at.parse().unwrap());
        let to = books.products.len().min(from + 2);
        let mut answer = json!({"products": books.products[from..to], "cache_scope": "account"});
        if to < books.products.len() {
            answer["pagination"] = json!({"has_more": true, "cursor": to.to_string()});
        }
        if let Some(proposals) = books.proposals.as_ref().filter(|_| req.brief.is_some()) {
            answer["proposals"] = proposals.clone();
        }
        done(GetProductsResponse::from_value(&answer)?)
    }

    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let (booking, number) = {
            let mut books = self.0.lock();
            if books.booking == Booking::Refused {
                return Err(sold_out().at("/packages/0/product_id"));
            }
            books.orders.push(req.to_value());
            let prices =
                cx.order().lines().map(|line| line.price.to_value()["fixed_price"].as_f64());
            books.booked_at.push((cx.hold().map(|hold| hold.reference), prices.collect()));
            (books.booking, books.orders.len() - 1)
        };
        match booking {
            Booking::Later | Booking::RefusedLater => cx.defer(Approval(number)),
            Booking::Crashes => panic!("the order was placed, and its answer lost"),
            _ => self.booked(number),
        }
    }

    #[applies(packages(end_time))]
    #[by_hand(canceled)]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        self.0.lock().updates.push(req.to_value());
        done(UpdateMediaBuySuccess::new(req.media_buy_id, 1))
    }

    async fn get_media_buys(&self, _: GetMediaBuysRequest, _: &Ctx<Self>) -> Reply<GetMediaBuys> {
        let books = self.0.lock();
        let row = |(number, order): (usize, &Value)| {
            let paused = books.updates.iter().rev().find_map(|update| update["paused"].as_bool());
            let status = if paused == Some(true) { "paused" } else { "active" };
            let package = |(index, package): (usize, &Value)| {
                let id = format!("pkg-{number}-{index}");
                let changes = books.updates.iter().filter_map(|own| own["packages"].as_array());
                let mut budgets = changes.flatten().filter(|own| own["package_id"] == id);
                let changed = budgets.rfind(|own| own["budget"].is_number());
                json!({"package_id": id, "budget": changed.unwrap_or(package)["budget"]})
            };
            let packages = order["packages"].as_array().unwrap().iter().enumerate();
            let packages: Vec<_> = packages.map(package).collect();
            let total: f64 = packages.iter().filter_map(|own| own["budget"].as_f64()).sum();
            json!({"media_buy_id": format!("buy-{number}"), "status": status, "currency": order["total_budget"]["currency"], "total_budget": total, "packages": packages})
        };
        let rows: Vec<_> = books.orders.iter().enumerate().map(row).collect();
        done(GetMediaBuysResponse::from_value(&json!({"media_buys": rows}))?)
    }
}

#[adcp::platform]
impl Holds for Seller {
    async fn hold(&self, request: &HoldRequest, _: &Ctx<Self>) -> Result<Option<Hold>> {
        let mut books = self.0.lock();
        match &mut books.holds_left {
            Some(0) => return Ok(None),
            Some(left) => *left -= 1,
            None => {}
        }
        let reference = format!("hold-{}", books.holds.len());
        books.holds.push(request.clone());
        let prices =
            request.lines.iter().map(|line| line.price.fixed_price.unwrap() + books.markup);
        let expires_at = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(2);
        Ok(Some(Hold::new(reference, expires_at, prices)))
    }

    async fn release(&self, hold: &Hold, _: &Ctx<Self>) -> Result<()> {
        self.0.lock().released.push(hold.reference.clone());
        Ok(())
    }
}

#[adcp::platform]
impl Resume<Approval> for Seller {
    async fn resume(&self, job: Approval, _: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        if self.0.lock().booking == Booking::RefusedLater {
            Err(sold_out())
        } else {
            self.booked(job.0)
        }
    }
}

pub struct World {
    pub books: Arc<Mutex<Books>>,
    agent: Spawned,
}

pub fn account() -> Value {
    shop::account("brand.example")
}

impl World {
    /// A seller of `video`, `display` and `audio`, each with a minimum of 1,000.
    pub async fn new() -> World {
        World::with(Proposals::new(9000).minimum(2000)).await
    }

    pub async fn with(proposals: Proposals) -> World {
        World::of(Seller, proposals, Store::memory()).await
    }

    pub async fn of<P: Platform>(
        platform: impl FnOnce(Arc<Mutex<Books>>) -> P,
        proposals: Proposals,
        store: Store,
    ) -> World {
        let mut products = ["video", "display", "audio"].map(buyer::product);
        products.iter_mut().for_each(|product| {
            product["pricing_options"][0]["min_spend_per_package"] = json!(1000)
        });
        let books = Arc::new(Mutex::new(Books { products: products.into(), ..Books::default() }));
        let keys =
            ApiKeys::new().key("buyer", Caller::new("buyer")).key("other", Caller::new("other"));
        let server = Server::new(platform(books.clone()), keys)
            .capabilities(json!({"media_buy": {"buying_modes": ["brief", "wholesale", "refine"]}}))
            .proposals(proposals);
        World { books, agent: server.store(store).spawn().await.unwrap() }
    }

    pub async fn call_as(&self, caller: &str, tool: &str, request: Value) -> Value {
        shop::call(&self.agent, caller, tool, request).await
    }

    /// An answer that is no error, and that its schema accepts with the envelope as it came.
    pub async fn ok(&self, tool: &str, request: Value) -> Value {
        let answer = self.call_as("buyer", tool, request).await;
        assert_eq!(answer["adcp_error"], Value::Null);
        let schema =
            Schemas::pinned().get(adcp::types::tool(tool).unwrap().response_schema).unwrap();
        assert_eq!(schema.validate(Doc::parse(&Wire::to_vec(&answer)).unwrap().root()), Ok(()));
        answer
    }

    /// An error's code and field.
    pub async fn refusal(&self, tool: &str, request: Value) -> String {
        let answer = self.call_as("buyer", tool, request).await;
        let [code, field] =
            ["code", "field"].map(|key| answer["adcp_error"][key].as_str().unwrap_or_default());
        format!("{code} {field}").trim().to_owned()
    }

    /// The task of a `submitted` answer, once it has ended.
    pub async fn ended(&self, submitted: &Value) -> Value {
        assert_eq!(submitted["status"], "submitted");
        for _ in 0..1200 {
            let task = self
                .ok(
                    "get_task_status",
                    json!({"task_id": submitted["task_id"], "include_result": true}),
                )
                .await;
            if task["status"] == "completed" || task["status"] == "failed" {
                return task;
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        panic!("the task did not end");
    }

    pub fn orders(&self) -> Vec<Value> {
        self.books.lock().orders.clone()
    }

    pub fn reprice(&self, product: usize) {
        self.books.lock().products[product]["pricing_options"][0]["fixed_price"] = json!(99);
    }
}

/// One member of each item of a list.
pub fn each(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[member].clone()).collect()
}
