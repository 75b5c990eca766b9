//! What a seller's staff and its operators do, beside a buyer.

mod approvals;
mod buys;
mod commands;
mod configuration;
mod console;
mod inbox;
mod seller;

use std::time::Duration;

use adcp::operator::{Item, ItemKind, Operator};
use adcp::prelude::*;
use adcp::server::Spawned;
use adcp::store::Store;
use adcp_tests::shop::{account, call};
use seller::Seller;
use serde_json::{Value, json};

/// A seller that asks for approval of every creative, and of any buy over 10,000.
struct Desk {
    seller: Seller,
    agent: Spawned,
    staff: Operator,
    store: Store,
}

impl Desk {
    async fn open() -> Desk {
        Desk::with(|server| server).await
    }

    async fn with(more: impl FnOnce(Server<Seller>) -> Server<Seller>) -> Desk {
        let (seller, store) = (Seller::default(), Store::memory());
        let agent = more(seller.server().store(store.clone())).spawn().await.unwrap();
        Desk { seller, agent, staff: Operator::new(store.clone()).named("ana"), store }
    }

    async fn call(&self, tool: &str, request: Value) -> Value {
        self.call_as("live", tool, request).await
    }

    async fn call_as(&self, caller: &str, tool: &str, mut request: Value) -> Value {
        request["account"] =
            account(request["brand"]["domain"].as_str().unwrap_or("boots.example"));
        call(&self.agent, caller, tool, request).await
    }

    /// Books a small buy, and gives its id.
    async fn book(&self, caller: &str, request: Value) -> Value {
        let booked = self.call_as(caller, "create_media_buy", request).await;
        assert_eq!(booked["status"], "completed", "{booked}");
        booked["media_buy_id"].clone()
    }

    /// The first live item of a kind, once there is one.
    async fn item(&self, kind: ItemKind) -> Item {
        until(async || self.staff.inbox().await.unwrap().items(Mode::Live, Some(kind), 0).next())
            .await
            .unwrap()
    }

    /// Polls the task of a `submitted` response until it has ended.
    async fn ending(&self, submitted: &Value) -> Value {
        assert_eq!(submitted["status"], "submitted", "{submitted}");
        let asked = json!({ "task_id": submitted["task_id"], "include_result": true });
        until(async || {
            Some(self.call("get_task_status", asked.clone()).await)
                .filter(|own| own["status"] != "submitted")
        })
        .await
    }

    /// The id of the one request that waits for approval.
    async fn asked(&self) -> String {
        let mut waiting = until(async || {
            Some(self.staff.approvals().await.unwrap()).filter(|all| !all.is_empty())
        })
        .await;
        assert_eq!(waiting.len(), 1);
        waiting.remove(0).id
    }
}

async fn until<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..2400 {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("it never happened");
}

fn buy(name: &str, budget: u32) -> Value {
    json!({
        "name": name, "brand": { "domain": "boots.example" }, "start_time": "asap", "end_time": "2099-06-30T00:00:00Z",
        "packages": [{ "product_id": "sports", "pricing_option_id": "cpm", "budget": budget }],
    })
}

fn spot(id: &str, name: &str) -> Value {
    let video = json!({ "asset_type": "video", "url": "https://cdn.example/spot.mp4", "width": 1920, "height": 1080 });
    json!({
        "creative_id": id, "name": name, "assets": { "video": video },
        "format_id": { "agent_url": "https://formats.example", "id": "video_30s" },
    })
}
