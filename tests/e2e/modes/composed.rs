//! Several adapters in one agent, and the factory of a vendor's client.

use std::sync::atomic::Ordering;

use adcp::prelude::*;
use adcp::server::Adapter;
use adcp::upstream::{Endpoint, Upstream};
use parking_lot::Mutex;
use serde_json::json;

use crate::seller::{Books, Seller};
use crate::world::{Buyer, World, code, refusal};

/// Every client that the factory has built.
static BUILT: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct DataClient(String);

impl Upstream for DataClient {
    async fn connect(endpoint: &Endpoint) -> Result<DataClient> {
        let name = format!(
            "{} {} {}",
            endpoint.mode(),
            endpoint.url(),
            endpoint.credential().expose().unwrap()
        );
        BUILT.lock().push(name.clone());
        tokio::task::yield_now().await;
        Ok(DataClient(name))
    }
}

struct Data(Books);

#[adcp::platform]
impl Platform for Data {
    type Upstream = DataClient;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        self.0.resolve(who, key)
    }
}

#[adcp::platform]
impl Signals for Data {
    async fn get_signals(&self, _: GetSignalsRequest, cx: &Ctx<Self>) -> Reply<GetSignals> {
        done(GetSignalsResponse::from_value(
            &json!({ "signals": [], "cache_scope": "public", "message": cx.upstream().0 }),
        )?)
    }
}

#[tokio::test]
async fn each_adapter_resolves_once_and_has_its_own_cached_clients() {
    let (world, books) = (World::new().await, World::new().await.books);
    let data = Adapter::new(Data(books.clone()))
        .live("https://data.example", Live::secret("l"))
        .mock("http://mock.example", Mock::secret("m"));
    let agent = world.server().compose(data).spawn().await.unwrap();
    let ask = async |key| {
        Buyer::of(&agent, key).call("get_signals", json!({ "signal_spec": "cars" })).await
    };

    let answers =
        futures_util::future::join_all(["live", "mock"].repeat(5).into_iter().map(ask)).await;
    assert_eq!(answers[0]["message"], "live https://data.example/ l", "{}", answers[0]);
    assert_eq!(answers[1]["message"], "mock http://mock.example/ m");
    assert_eq!(
        [&world.books, &books].map(|books| books.resolutions.load(Ordering::Relaxed)),
        [10, 10]
    );
    assert_eq!(BUILT.lock().len(), 2);
    assert_eq!(code(&ask("sandbox").await), "CONFIGURATION_ERROR");

    for token in ["first", "first", "rotated"] {
        books.set_own("mock", "home", "mock", (Mode::Mock, "http://mock.example", token));
        assert_eq!(ask("mock").await["message"], format!("mock http://mock.example/ {token}"));
    }
    assert_eq!(BUILT.lock().len(), 4);

    books.set("mock", "home", "live");
    assert_eq!(
        code(&ask("mock").await),
        "CONFIGURATION_ERROR",
        "two adapters disagree on the mode"
    );
    assert_eq!(world.traffic(), [0, 0, 0]);
}

#[tokio::test]
async fn adapters_that_clash_are_refused_at_the_start() {
    let world = World::new().await;
    let at_live = Adapter::new(Data(world.books.clone()))
        .mock(&world.upstream(Mode::Live).url, Mock::secret("m"));
    assert!(refusal(world.server().compose(at_live)).await.contains("origin of a live upstream"));
    assert!(
        refusal(world.server().compose(Adapter::new(Seller::new(&world.books))))
            .await
            .contains("two adapters handle")
    );
}
