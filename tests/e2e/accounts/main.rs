//! The account tools that the SDK serves for every agent, and the domains that have no example.

mod closing;
mod domains;
mod events;
mod listing;
mod multi_account;
mod notifications;
mod seeding;
mod status;
mod syncing;

use adcp::server::Spawned;
use adcp_tests::shop::{Shop, account, call};
use serde_json::{Value, json};

async fn start() -> (Shop, Spawned) {
    let shop = Shop::default();
    shop.0.lock().products.push(adcp_tests::buyer::product("p"));
    let agent = shop.server().spawn().await.unwrap();
    (shop, agent)
}

/// The capabilities of a test's agent that has too few tools to imply a protocol.
fn a_seller() -> Value {
    json!({ "supported_protocols": ["media_buy"] })
}

/// `base` with the members of `more`.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// An entry that provisions the account of a brand.
fn entry(brand: &str) -> Value {
    with(account(brand), json!({ "billing": "operator" }))
}

/// Syncs one entry, and gives its result.
async fn sync(agent: &Spawned, caller: &str, entry: Value) -> Value {
    let answer = call(agent, caller, "sync_accounts", json!({ "accounts": [entry] })).await;
    answer["accounts"].get(0).unwrap_or_else(|| panic!("{answer}")).clone()
}

async fn list(agent: &Spawned, caller: &str, request: Value) -> Vec<Value> {
    let answer = call(agent, caller, "list_accounts", request).await;
    answer["accounts"].as_array().unwrap_or_else(|| panic!("{answer}")).clone()
}

fn buy(account: &Value) -> Value {
    json!({
        "account": account, "brand": { "domain": "a.example" },
        "start_time": "asap", "end_time": "2099-01-01T00:00:00Z",
        "packages": [{ "product_id": "p", "pricing_option_id": "cpm", "budget": 100 }],
    })
}
