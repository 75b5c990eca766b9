//! A seller with steps, the ad server behind it, and a buyer's requests.

mod ad_server;
mod ads;
mod seller;

pub use ad_server::*;
pub use adcp_tests::net::{serve, until};
pub use ads::*;
pub use seller::*;
use serde_json::{Value, json};

#[allow(dead_code)]
#[path = "../../durability/support/buyer.rs"]
mod buyer;
pub use buyer::{Buyer, code, with};

/// A request for the account `main`, with a new key.
pub fn keyed(fields: Value) -> Value {
    let key = format!("{:032x}", fastrand::u128(..));
    with(&json!({ "idempotency_key": key, "account": { "account_id": "main" } }), fields)
}

/// A buy of `count` packages, each of 4,000 and with these further fields.
pub fn order(name: &str, count: usize, package: Value) -> Value {
    let package =
        with(&json!({ "product_id": "news", "pricing_option_id": "cpm", "budget": 4000 }), package);
    keyed(json!({
        "name": name, "brand": { "domain": "brand.example" }, "start_time": "asap",
        "end_time": "2099-01-01T00:00:00Z", "packages": vec![package; count],
    }))
}

pub fn url_of(id: &str, version: usize) -> String {
    format!("https://cdn.example/{id}-{version}.png")
}

pub fn banner(id: &str, version: usize) -> Value {
    let image =
        json!({ "asset_type": "image", "url": url_of(id, version), "width": 300, "height": 250 });
    json!({ "creative_id": id, "name": id, "format_kind": "image", "assets": { "image_main": image } })
}

/// The fields of a package that runs the creative `id`.
pub fn running(id: &str) -> Value {
    json!({ "creative_assignments": [{ "creative_id": id }] })
}

/// A change that gives both packages of an order this budget.
pub fn budgets(order: usize, budget: u32) -> Value {
    let packages = [0, 1]
        .map(|line| json!({ "package_id": format!("line-{order}-{line}"), "budget": budget }));
    json!({ "packages": packages })
}
