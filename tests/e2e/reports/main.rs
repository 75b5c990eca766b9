//! Delivery reports, the monitor, fees and statements, under a test clock.

mod fees;
mod monitor;
mod requests;
mod statements;
#[allow(dead_code)]
mod support;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use adcp::selling::Operator;
use adcp::server::Spawned;
use adcp::store::Store;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};
use support::*;

/// A live seller on an ad server of its own, and its buyer.
struct World {
    ads: Upstream,
    seller: Seller,
    buyer: Buyer,
    operator: Operator,
    /// How far the seller's clock is ahead.
    ahead: Arc<Mutex<SignedDuration>>,
    _agent: Spawned,
}

impl World {
    async fn new() -> World {
        World::start(false).await
    }

    async fn start(is_slow: bool) -> World {
        let (ads, store, ahead) =
            (Upstream::start().await, Store::memory(), Arc::<Mutex<SignedDuration>>::default());
        let offset = ahead.clone();
        let seller =
            Seller { is_slow, ..Seller::new(Arc::new(move || Timestamp::now() + *offset.lock())) };
        let server = seller.clone().server(&ads.url, &ads.hook).store(store.clone());
        let server = if is_slow { server.slow_reports(Duration::from_secs(600)) } else { server };
        let agent = server.spawn().await.unwrap();
        World {
            buyer: Buyer::new(agent.url(), "a"),
            ads,
            seller,
            operator: Operator::new(store),
            ahead,
            _agent: agent,
        }
    }

    /// Moves the clock to this many hours into the flight.
    fn at(&self, hours: i64) {
        *self.ahead.lock() = hour(hours).duration_since(Timestamp::now());
    }

    async fn book(&self, order: Value) {
        let booked = self.buyer.create(&order).await;
        assert_eq!(booked["status"], "completed", "{booked}");
    }

    async fn update(&self, buy: usize, change: Value) -> Value {
        self.buyer
            .call(
                "update_media_buy",
                &keyed(with(&change, json!({ "media_buy_id": buy.to_string() }))),
            )
            .await
    }

    async fn ask(&self, tool: &str, buys: &[usize], more: Value) -> Value {
        let ids = Vec::from_iter(buys.iter().map(usize::to_string));
        self.buyer
            .call(
                tool,
                &with(&json!({ "account": { "account_id": "main" }, "media_buy_ids": ids }), more),
            )
            .await
    }

    async fn delivery(&self, buys: &[usize], more: Value) -> Value {
        self.ask("get_media_buy_delivery", buys, more).await
    }

    /// The `ext` of a buy.
    async fn ext(&self, buy: usize) -> Value {
        self.ask("get_media_buys", &[buy], json!({})).await["media_buys"][0]["ext"].clone()
    }

    /// Waits for the SDK's extension of a buy to have something at a pointer.
    async fn shown(&self, buy: usize, pointer: &str) -> Value {
        until(pointer, || async { self.ext(buy).await["adcp_rust"].pointer(pointer).cloned() })
            .await
    }

    /// Waits for this many reports.
    async fn reports(&self, count: usize) -> Vec<Value> {
        until("a report", || async { Some(self.ads.reports()).filter(|all| all.len() >= count) })
            .await
    }
}

fn refusal(response: &Value) -> (&str, &str) {
    (code(response), response["adcp_error"]["field"].as_str().unwrap_or_default())
}

fn instant(text: &Value) -> Timestamp {
    text.as_str().unwrap_or_else(|| panic!("{text}")).parse().unwrap()
}
