//! What the SDK does for a seller, seen by a buyer of the two example sellers.

mod ad_server;
mod buys;
mod catalog;
mod changes;
mod creatives;
mod kept_catalog;
mod manual;
mod money;
mod overlay;
mod products;
mod provenance;
mod purchases;
mod released_fixtures;
mod seeded_formats;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use adcp::testing::MockServer;
use adcp_tests::examples::Example;
use serde_json::{Value, json};

const PRODUCT: &str = "acme_dooh_billboards_q2";

/// An example seller on a mock of its own, and one of its buyers.
struct Shop {
    agent: Example,
    mock: MockServer,
    bearer: &'static str,
}

impl Shop {
    /// `guaranteed_seller`, for a buyer whose accounts are mock ones.
    async fn mock() -> Shop {
        Shop::open("guaranteed", "mock", "demo-acme-outdoor-v1").await
    }

    /// `guaranteed_seller`, with the mock as its live upstream.
    async fn live() -> Shop {
        Shop::open("guaranteed", "live", "demo-acme-outdoor-live-v1").await
    }

    async fn open(kind: &str, mode: &str, bearer: &'static str) -> Shop {
        let mock = MockServer::spawn(format!("sales-{}", kind.replace('_', "-"))).await.unwrap();
        let in_mode =
            |config: String| config.replace("[upstream.mock]", &format!("[upstream.{mode}]"));
        Shop {
            agent: Example::edited(&format!("{kind}_seller"), mock.url(), in_mode),
            mock,
            bearer,
        }
    }

    /// Calls a tool for the usual account, with a new key, unless `request` has its own.
    async fn call(&self, tool: &str, request: Value) -> Value {
        self.call_as(self.bearer, tool, request).await
    }

    async fn call_as(&self, bearer: &str, tool: &str, request: Value) -> Value {
        static KEYS: AtomicU64 = AtomicU64::new(0);
        let key = format!("selling-{:016}", KEYS.fetch_add(1, Ordering::Relaxed));
        self.agent
            .call(
                bearer,
                tool,
                with(
                    json!({ "account": account("boots.example"), "idempotency_key": key }),
                    request,
                ),
            )
            .await
    }

    async fn control(&self, scenario: &str, params: Value) -> Value {
        let account = with(account("boots.example"), json!({ "sandbox": true }));
        self.call(
            "comply_test_controller",
            json!({ "account": account, "scenario": scenario, "params": params }),
        )
        .await
    }

    async fn create(&self, request: Value) -> Value {
        let usual = json!({
            "brand": { "domain": "boots.example" }, "start_time": "asap", "end_time": "2099-06-30T00:00:00Z",
            "packages": [package(json!({}))],
        });
        self.call("create_media_buy", with(usual, request)).await
    }

    /// Books a buy, and gives its id and its first package's.
    async fn book(&self, request: Value) -> (Value, Value) {
        let buy = self.create(request).await;
        assert_eq!(buy["status"], "completed", "{buy}");
        (buy["media_buy_id"].clone(), buy["packages"][0]["package_id"].clone())
    }

    /// Books a buy that delivers the creative `spot`.
    async fn book_active(&self) -> (Value, Value) {
        self.book(json!({ "packages": [package(json!({ "creatives": [spot("spot")] }))] })).await
    }

    async fn update(&self, buy: &Value, change: Value) -> Value {
        self.call("update_media_buy", with(json!({ "media_buy_id": buy }), change)).await
    }

    async fn read(&self, buy: &Value) -> Value {
        let mut answer = self
            .call("get_media_buys", json!({ "media_buy_ids": [buy], "include_history": 9 }))
            .await;
        assert_eq!(answer["media_buys"][0]["media_buy_id"], *buy, "{answer}");
        answer["media_buys"][0].take()
    }

    /// Polls the task of a `submitted` answer until it has ended.
    async fn ending(&self, submitted: &Value) -> Value {
        assert_eq!(submitted["status"], "submitted", "{submitted}");
        for _ in 0..1200 {
            let task = self
                .call(
                    "get_task_status",
                    json!({ "task_id": submitted["task_id"], "include_result": true }),
                )
                .await;
            if task["status"] != "submitted" {
                return task;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        panic!("the task did not end");
    }

    async fn orders(&self) -> u64 {
        self.mock.count("orders").await.unwrap()
    }
}

fn with(mut base: Value, members: Value) -> Value {
    base.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    base
}

fn account(brand: &str) -> Value {
    json!({ "brand": { "domain": brand }, "operator": "agency.example" })
}

fn package(members: Value) -> Value {
    with(
        json!({ "product_id": PRODUCT, "pricing_option_id": "cpm_fixed", "budget": 20000 }),
        members,
    )
}

fn spot(id: &str) -> Value {
    let video = json!({ "asset_type": "video", "url": format!("https://cdn.example/{id}.mp4"), "width": 1920, "height": 1080 });
    json!({
        "creative_id": id, "name": format!("The {id}"), "format_kind": "video_hosted",
        "format_option_ref": { "scope": "product", "format_option_id": "video_30s" }, "assets": { "video_main": video },
    })
}

/// The code and field of a failure.
#[track_caller]
fn refusal(answer: &Value) -> (&str, &str) {
    let error = answer.get("adcp_error").unwrap_or_else(|| panic!("not a failure: {answer}"));
    (error["code"].as_str().unwrap(), error["field"].as_str().unwrap_or_default())
}

/// One member of each item of a list.
#[track_caller]
fn each<'a>(items: &'a Value, member: &str) -> Vec<&'a Value> {
    items
        .as_array()
        .unwrap_or_else(|| panic!("not a list: {items}"))
        .iter()
        .map(|item| &item[member])
        .collect()
}
