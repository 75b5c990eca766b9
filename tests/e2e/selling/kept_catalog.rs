//! A seller that answers from a catalog in memory, for whose products the SDK keeps what it has worked out.

use std::sync::Arc;

use adcp::prelude::*;
use adcp::server::Spawned;
use parking_lot::Mutex;
use serde_json::{Value, json};

#[derive(Clone)]
struct Seller {
    catalog: Arc<Mutex<Vec<Shared<Product>>>>,
    /// Whether each response has copies of the products, so that nothing is kept.
    copies: bool,
}

#[adcp::platform]
impl Platform for Seller {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("only", Mode::Live, ()))
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let catalog = self.catalog.lock().clone().into_iter();
        let given = catalog.map(|own| if self.copies { Product::clone(&own).into() } else { own });
        done(GetProductsResponse::new().products(given).cache_scope(CacheScope::Public))
    }

    async fn create_media_buy(
        &self,
        _: CreateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        Err(Error::new(ErrorCode::ProductUnavailable, "everything is sold out"))
    }
}

async fn start(seller: Seller) -> Spawned {
    Server::new(seller, ApiKeys::new().key("buyer", Caller::new("buyer")))
        .capabilities(MediaBuyCapabilities::new().buying_modes(["brief", "wholesale"]))
        .spawn()
        .await
        .unwrap()
}

fn product(id: &str) -> Shared<Product> {
    let price = |id: &str, member: &str| json!({ "pricing_option_id": id, "pricing_model": "cpm", "currency": "USD", member: 5 });
    let mut product = adcp_tests::buyer::product(id);
    product["pricing_options"] =
        json!([price("fixed", "fixed_price"), price("bid", "floor_price")]);
    (product["channels"], product["exclusivity"]) = (json!(["display"]), json!("none"));
    Shared::from_value(&product).unwrap()
}

#[tokio::test]
async fn its_responses_are_those_of_a_seller_that_copies_its_products() {
    let catalog = Arc::new(Mutex::new(vec![product("one"), product("two")]));
    let keeping = start(Seller { catalog: catalog.clone(), copies: false }).await;
    let copying = start(Seller { catalog: catalog.clone(), copies: true }).await;
    let wholesale = |member: &str, value: Value| {
        ("get_products", json!({ "buying_mode": "wholesale", member: value }))
    };
    let requests = [
        wholesale("filters", json!({})),
        wholesale("filters", json!({ "is_fixed_price": true })),
        wholesale("filters", json!({ "is_fixed_price": false })),
        wholesale("fields", json!(["channels"])),
        wholesale("fields", json!(["exclusivity"])),
        ("list_products", json!({})),
        ("list_products", json!({ "fields": ["pricing_options"] })),
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..40 {
        if random.usize(..3) == 0 {
            catalog.lock()[random.usize(..2)].name = format!("Round {round}");
        }
        let (tool, request) = &requests[random.usize(..requests.len())];
        let call = |agent| adcp_tests::shop::call(agent, "buyer", tool, request.clone());
        let expected = call(&copying).await;
        assert_eq!(expected["products"].as_array().map(Vec::len), Some(2), "{expected}");
        for _ in 0..random.usize(1..5) {
            assert_eq!(call(&keeping).await, expected);
        }
    }
}
