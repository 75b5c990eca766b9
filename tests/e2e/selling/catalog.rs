//! How a purchase finds its product, and how targeting is bound, for sellers whose catalogs differ in kind.

use std::sync::Arc;
use std::time::Duration;

use adcp::prelude::*;
use adcp::server::Spawned;
use adcp::store::{Record, Store, Write};
use adcp_tests::shop::call;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{account, each, refusal, with};

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    /// It returns everything, whatever is wanted.
    #[default]
    Whole,
    ById,
    RefusesWholesale,
    EmptyWholesale,
}

#[derive(Default)]
struct Books {
    kind: Kind,
    products: Vec<Shared<Product>>,
    /// How many products each call of `get_products` returned.
    reads: Vec<usize>,
    orders: Vec<Value>,
}

#[derive(Clone)]
struct Seller(Arc<Mutex<Books>>);

#[adcp::platform]
impl Platform for Seller {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let Some(AccountKey::Natural(key)) = key else {
            return Ok(Account::new("home", Mode::Live, ()));
        };
        Ok(Account::new(key.brand.as_str(), Mode::Live, ()))
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, req: GetProductsRequest, cx: &Ctx<Self>) -> Reply<GetProducts> {
        let mut books = self.0.lock();
        let mut products = books.products.clone();
        match (books.kind, &req.brief) {
            (Kind::RefusesWholesale, None) => return Err(Error::invalid("/brief", "send a brief")),
            (Kind::RefusesWholesale | Kind::EmptyWholesale, brief) => {
                products.retain(|own| brief.as_deref() == Some(own.product_id.as_str()));
            }
            (Kind::ById, _) => {
                let wanted = cx.wanted_products();
                products
                    .retain(|own| wanted.as_ref().is_none_or(|ids| ids.contains(&own.product_id)));
            }
            (Kind::Whole, _) => {}
        }
        books.reads.push(products.len());
        done(GetProductsResponse::new().products(products).cache_scope("account"))
    }

    #[applies(packages(targeting_overlay(geo_countries, language)))]
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let orders = &mut self.0.lock().orders;
        orders.push(req.to_value()["packages"][0].take());
        let id = format!("buy-{}", orders.len());
        let buy = CreateMediaBuySuccess::new(
            id.as_str(),
            DateTime::now(),
            1,
            [Package::new(format!("{id}-0"))],
        );
        done(buy.media_buy_status(MediaBuyStatus::PendingCreatives))
    }

    async fn update_media_buy(
        &self,
        _: UpdateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        Err(Error::invalid("/media_buy_id", "this seller changes nothing"))
    }

    async fn get_media_buys(&self, _: GetMediaBuysRequest, _: &Ctx<Self>) -> Reply<GetMediaBuys> {
        done(GetMediaBuysResponse::new(Vec::<MediaBuyState>::new()))
    }

    async fn get_media_buy_delivery(
        &self,
        _: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        Err(Error::invalid("/media_buy_ids", "this seller reports nothing"))
    }
}

fn product(id: &str, fields: Value) -> Shared<Product> {
    let usual = json!({
        "product_id": id, "name": id, "description": "News.", "delivery_type": "non_guaranteed",
        "publisher_properties": [{ "publisher_domain": "news.example", "selection_type": "all" }],
        "format_ids": [{ "agent_url": "https://news.example", "id": "display_300x250" }],
        "reporting_capabilities": {
            "available_reporting_frequencies": ["daily"], "expected_delay_minutes": 0, "timezone": "UTC",
            "supports_webhooks": false, "available_metrics": ["spend"], "date_range_support": "date_range",
        },
    });
    Wire::from_value(&with(with(usual, priced(5, 0)), fields)).unwrap()
}

fn priced(cpm: i64, minimum: i64) -> Value {
    let price = json!({ "pricing_option_id": "cpm", "pricing_model": "cpm", "currency": "USD", "fixed_price": cpm, "min_spend_per_package": minimum });
    json!({ "pricing_options": [price] })
}

/// A seller of the products `p0`, `p1` and so on, which does not declare the `wholesale` capability.
struct Stall {
    books: Arc<Mutex<Books>>,
    agent: Spawned,
}

impl Stall {
    async fn open(
        kind: Kind,
        count: usize,
        set: impl FnOnce(Server<Seller>) -> Server<Seller>,
    ) -> Stall {
        let products = (0..count).map(|index| product(&format!("p{index}"), json!({}))).collect();
        let books = Arc::new(Mutex::new(Books { kind, products, ..Books::default() }));
        let keys = ApiKeys::new().key("buyer", Caller::new("buyer"));
        let agent = set(Server::new(Seller(books.clone()), keys)).spawn().await.unwrap();
        Stall { books, agent }
    }

    async fn find(&self, request: Value) -> Value {
        let usual = json!({ "account": account("boots.example"), "buying_mode": "brief" });
        call(&self.agent, "buyer", "get_products", with(usual, request)).await
    }

    /// Buys a product for 100 dollars, and gives the error's code or else the status.
    async fn buy_as(&self, brand: &str, product: &Value) -> String {
        let request = json!({
            "account": account(brand), "brand": { "domain": brand },
            "start_time": "asap", "end_time": "2099-06-30T00:00:00Z",
            "packages": [{ "product_id": product, "pricing_option_id": "cpm", "budget": 100 }],
        });
        let answer = call(&self.agent, "buyer", "create_media_buy", request).await;
        answer["adcp_error"]["code"].as_str().or(answer["status"].as_str()).unwrap().to_owned()
    }

    async fn buy(&self, product: impl Into<Value>) -> String {
        self.buy_as("boots.example", &product.into()).await
    }

    fn set(&self, index: usize, fields: Value) {
        self.books.lock().products[index] = product(&format!("p{index}"), fields);
    }

    fn reads(&self) -> Vec<usize> {
        std::mem::take(&mut self.books.lock().reads)
    }
}

#[tokio::test]
async fn a_handler_that_looks_products_up_is_asked_for_those_alone_each_time() {
    let stall = Stall::open(Kind::ById, 500, |server| server).await;
    assert_eq!(stall.buy("p499").await, "completed");
    stall.set(499, priced(5, 101));
    assert_eq!(stall.buy("p499").await, "BUDGET_TOO_LOW");
    assert_eq!(stall.reads(), [1, 1]);
}

#[tokio::test]
async fn a_whole_catalog_is_read_once_for_an_account_and_again_for_an_unknown_id() {
    let stall = Stall::open(Kind::Whole, 500, |server| server).await;
    assert_eq!(stall.buy("p1").await, "completed");
    assert_eq!(stall.reads(), [500]);
    for id in ["p0", "p250", "p499"] {
        assert_eq!(stall.buy(id).await, "completed");
    }
    assert!(stall.reads().is_empty());

    assert_eq!(stall.buy("new").await, "PRODUCT_NOT_FOUND");
    stall.books.lock().products.push(product("new", json!({})));
    assert_eq!(stall.buy("new").await, "completed");
    assert_eq!(stall.buy_as("hats.example", &json!("p0")).await, "completed");
    assert_eq!(stall.reads(), [500, 501, 501]);
}

#[tokio::test]
async fn a_read_that_passes_through_refreshes_the_index() {
    let stall = Stall::open(Kind::Whole, 3, |server| server).await;
    assert_eq!(stall.buy("p0").await, "completed");
    stall.set(0, priced(5, 101));
    stall.find(json!({ "brief": "News" })).await;
    assert_eq!(stall.buy("p0").await, "BUDGET_TOO_LOW");

    stall.books.lock().products.pop();
    stall.find(json!({ "buying_mode": "wholesale" })).await;
    assert_eq!(stall.buy("p2").await, "PRODUCT_NOT_FOUND");
}

#[tokio::test]
async fn the_index_lasts_no_longer_than_it_is_told_to() {
    let stall =
        Stall::open(Kind::Whole, 3, |own| own.catalog_max_age(Duration::from_millis(50))).await;
    assert_eq!(stall.buy("p0").await, "completed");
    stall.set(0, priced(5, 101));
    tokio::time::sleep(Duration::from_millis(60)).await;
    assert_eq!(stall.buy("p0").await, "BUDGET_TOO_LOW");
}

#[tokio::test]
async fn a_seller_of_briefs_sells_what_it_has_listed_to_the_account_and_nothing_else() {
    for kind in [Kind::RefusesWholesale, Kind::EmptyWholesale] {
        let stall = Stall::open(kind, 3, |server| server).await;
        stall.find(json!({ "brief": "p0" })).await;
        stall.find(json!({ "brief": "p1", "filters": { "delivery_type": "guaranteed" } })).await;
        assert_eq!(stall.buy("p0").await, "completed");
        assert_eq!(stall.buy("p1").await, "PRODUCT_NOT_FOUND");
        assert_eq!(stall.buy_as("hats.example", &json!("p0")).await, "PRODUCT_NOT_FOUND");
        assert_eq!(stall.books.lock().orders.len(), 1);
    }
}

#[tokio::test]
async fn a_product_that_was_listed_and_then_withdrawn_is_not_sold() {
    for kind in [Kind::Whole, Kind::ById] {
        let stall = Stall::open(kind, 2, |server| server).await;
        stall.find(json!({ "brief": "News" })).await;
        stall.books.lock().products.pop();
        assert_eq!(stall.buy("p1").await, "PRODUCT_NOT_FOUND");
    }
}

#[tokio::test]
async fn an_invalid_product_is_reported_and_never_sold_and_the_others_are_listed() {
    let stall = Stall::open(Kind::Whole, 4, |server| server).await;
    stall.set(1, priced(-5, 0));
    stall.set(2, json!({ "publisher_properties": [] }));
    let answer = stall.find(json!({ "brief": "News" })).await;
    assert_eq!(each(&answer["products"], "product_id"), ["p0", "p3"]);
    assert_eq!(each(&answer["errors"], "code"), ["PRODUCT_UNAVAILABLE"; 2]);
    assert_eq!(stall.buy("p0").await, "completed");
    for id in ["p1", "p2"] {
        assert_eq!(stall.buy(id).await, "PRODUCT_NOT_FOUND");
    }
}

#[tokio::test]
async fn discovery_offers_and_binds_only_the_targeting_that_a_purchase_takes() {
    let stall = Stall::open(Kind::ById, 1, |server| server).await;
    stall.set(0, json!({ "overlay_support": { "geo_countries": true, "device_type": true } }));
    let listed = stall.find(json!({ "brief": "News" })).await;
    assert_eq!(listed["products"][0]["overlay_support"], json!({ "geo_countries": true }));
    for request in [
        json!({ "targeting_overlay": { "device_type": ["ctv"] } }),
        json!({ "targeting_overlay": { "language": ["nl"] } }),
        json!({ "required_overlay_support": { "device_type": true } }),
    ] {
        assert_eq!(
            stall.find(with(request, json!({ "brief": "News" }))).await["products"],
            json!([])
        );
    }

    let dutch = json!({ "geo_countries": ["NL"] });
    let offered = stall.find(json!({ "brief": "News", "targeting_overlay": dutch })).await;
    let id = &offered["products"][0]["product_id"];
    let refine =
        json!({ "buying_mode": "refine", "refine": [{ "scope": "product", "product_id": id }] });
    let refined = stall.find(refine).await;
    assert_eq!(each(&refined["products"], "product_id"), [id]);
    assert_eq!(
        refined["refinement_applied"],
        json!([{ "scope": "product", "product_id": id, "status": "applied" }])
    );

    assert_eq!(stall.buy(id.clone()).await, "completed");
    let order = stall.books.lock().orders.remove(0);
    assert_eq!((&order["product_id"], &order["targeting_overlay"]), (&json!("p0"), &dutch));
    stall.set(0, priced(6, 0));
    assert_eq!(stall.buy(id.clone()).await, "PRODUCT_EXPIRED");
}

async fn records(store: &Store, kind: &'static str) -> Vec<Record> {
    let spaces = store.scopes(None, 100).await.unwrap().unwrap();
    let (_, scope) = spaces.iter().find(|(own, _)| own == kind).unwrap();
    store.list(kind, scope, None, 1000).await.unwrap()
}

#[tokio::test]
async fn targeting_is_stored_once_for_all_its_products_and_none_is_sold_without_it() {
    let store = Store::memory();
    let stall = Stall::open(Kind::ById, 100, |server| server.store(store.clone())).await;
    let dutch = json!({ "geo_countries": ["NL"] });
    let offered = stall.find(json!({ "brief": "News", "targeting_overlay": dutch })).await;
    let products = records(&store, "configured_product").await;
    let [targeting] = &records(&store, "configured_targeting").await[..] else { panic!() };
    assert_eq!(products.len(), 100);
    assert!(products.iter().all(|own| own.expires <= targeting.expires));
    assert!(products.iter().all(|own| !String::from_utf8_lossy(&own.value).contains("\"NL\"")));
    let last = &offered["products"][99]["product_id"];
    assert_eq!(stall.buy(last.clone()).await, "completed");

    // Store format 1 has the targeting in each product's record.
    let mut older: Value = serde_json::from_slice(&products[0].value).unwrap();
    older.as_object_mut().unwrap().remove("targeting_id").unwrap();
    let older = with(older, json!({ "targeting": dutch, "seeded": false })).to_string();
    let writes = [Write::put(products[0].key.clone(), older), Write::delete(targeting.key.clone())];
    let _ = store.commit(writes.into()).await.unwrap();
    assert_eq!(stall.buy(products[0].key.id.as_str()).await, "completed");
    assert_eq!(stall.buy(last.clone()).await, "PRODUCT_NOT_FOUND");
    let orders = &stall.books.lock().orders;
    assert_eq!(Vec::from_iter(orders.iter().map(|own| &own["targeting_overlay"])), [&dutch; 2]);
}

#[tokio::test]
async fn a_brief_is_read_only_by_the_adopter_and_what_they_find_is_binding() {
    let brief = json!({ "brief": "Run only in the US." });
    let unread = Stall::open(Kind::ById, 1, |server| server).await.find(brief.clone()).await;
    assert_eq!(each(&unread["products"], "product_id"), ["p0"]);
    assert!(unread.get("targeting_resolution").is_none());

    let stall = Stall::open(Kind::ById, 1, |server| {
        server.brief_targeting(|brief| async move {
            Ok(brief.ends_with("the US.").then(|| Targeting::new().geo_countries(["US"])))
        })
    })
    .await;
    let german = json!({ "targeting_overlay": { "geo_countries": ["DE"] } });
    let refused = stall.find(with(brief.clone(), german)).await;
    assert_eq!(refusal(&refused), ("INVALID_REQUEST", "targeting_overlay.geo_countries"));
    assert!(stall.reads().is_empty());

    let offered =
        stall.find(with(brief, json!({ "targeting_overlay": { "language": ["es"] } }))).await;
    assert_eq!(
        offered["targeting_resolution"]["brief_targeting"],
        json!({ "geo_countries": ["US"] })
    );
    assert_eq!(stall.buy(offered["products"][0]["product_id"].clone()).await, "completed");
    assert_eq!(
        stall.books.lock().orders[0]["targeting_overlay"],
        json!({ "geo_countries": ["US"], "language": ["es"] })
    );
}
