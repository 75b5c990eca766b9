//! Steps, locks, timers and quotas, on an ad server that de-duplicates nothing.

mod changes;
mod creatives;
mod helper;
mod outside;
mod overtaking;
mod patterns;
mod steps;
mod support;
mod vendors;

use std::time::Duration;

use adcp::mode::Mode;
use adcp::server::{Claims, Held, Limits, Spawned};
use adcp::store::Store;
use serde_json::{Value, json};
use support::*;

/// A live seller on an ad server of its own, and its buyer.
struct World {
    ads: AdServer,
    store: Store,
    agent: Spawned,
    buyer: Buyer,
}

impl World {
    async fn new() -> World {
        World::limited(|_| {}).await
    }

    async fn limited(change: impl FnOnce(&mut Limits)) -> World {
        let (ads, store, mut limits) =
            (AdServer::start().await, Store::memory(), Limits::default());
        limits.late_writes = Duration::from_millis(500);
        change(&mut limits);
        let server = Seller::default().server(Mode::Live, &ads.url).store(store.clone());
        let agent = server.limits(limits).spawn().await.unwrap();
        World { buyer: Buyer::new(agent.url(), "a"), ads, store, agent }
    }

    /// Books two packages with these further fields.
    async fn book(&self, package: Value) {
        let booked = self.buyer.create(&order("buy", 2, package)).await;
        assert_eq!(booked["status"], "completed", "{booked}");
    }

    async fn update(&self, order: usize, change: Value) -> Value {
        self.buyer.call("update_media_buy", &update(order, change)).await
    }

    async fn sync(&self, creative: Value) -> Value {
        self.buyer.call("sync_creatives", &keyed(json!({ "creatives": [creative] }))).await
    }

    async fn read(&self, order: usize) -> Value {
        let ask = json!({ "account": { "account_id": "main" }, "media_buy_ids": [format!("buy-{order}")] });
        self.buyer.call("get_media_buys", &ask).await["media_buys"][0].take()
    }

    /// The image of each creative that the library shows.
    async fn library(&self) -> Vec<Value> {
        let listed = self
            .buyer
            .call("list_creatives", &json!({ "account": { "account_id": "main" } }))
            .await;
        let rows = listed["creatives"].as_array().unwrap_or_else(|| panic!("{listed}"));
        rows.iter().map(|row| row["assets"]["image_main"]["url"].clone()).collect()
    }

    async fn held(&self) -> Vec<Held> {
        Claims::new(self.store.clone()).list().await.unwrap()
    }

    /// Waits for the SDK to end every request by itself, and checks that it has left no record of one.
    async fn settled(&self) {
        until("no held claim", || async { self.held().await.is_empty().then_some(()) }).await;
        for (kind, scope) in self.store.scopes(None, 1000).await.unwrap().unwrap() {
            for own in ["journal", "lock"].into_iter().filter(|own| *own == kind) {
                assert_eq!(self.store.list(own, &scope, None, 9).await.unwrap(), []);
            }
        }
    }
}

fn update(order: usize, change: Value) -> Value {
    keyed(with(&change, json!({ "media_buy_id": format!("buy-{order}") })))
}

/// An error's code and recovery.
fn failure(response: &Value) -> (&str, &str) {
    (code(response), response["adcp_error"]["recovery"].as_str().unwrap_or_default())
}

const UNFINISHED: (&str, &str) = ("SERVICE_UNAVAILABLE", "transient");
