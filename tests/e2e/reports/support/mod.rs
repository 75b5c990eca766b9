//! A seller that has no code for reports, the ad server behind it, and a buyer's receiver.

mod seller;
mod upstream;

pub use adcp_tests::net::{serve, until};
pub use seller::*;
use serde_json::{Value, json};
pub use upstream::*;

#[allow(dead_code)]
#[path = "../../durability/support/buyer.rs"]
mod buyer;
pub use buyer::{Buyer, code, with};

pub const SECRET: &str = "9f2c41d7b8e05a63c1f4e9027d5b8a36";

/// Thirty days from midnight in New York. The clocks go forward on the eighth.
pub const START: &str = "2099-03-01T05:00:00Z";
pub const END: &str = "2099-03-31T04:00:00Z";

/// A request for the account `main`, with a new key.
pub fn keyed(fields: Value) -> Value {
    let key = format!("{:032x}", fastrand::u128(..));
    with(&json!({ "idempotency_key": key, "account": { "account_id": "main" } }), fields)
}

/// A buy for the thirty days, with a package for each budget. The price is 10 a thousand.
pub fn order(product: &str, currency: &str, budgets: &[f64]) -> Value {
    let package =
        |budget| json!({ "product_id": product, "pricing_option_id": currency, "budget": budget });
    let packages = Vec::from_iter(budgets.iter().map(package));
    keyed(
        json!({ "brand": { "domain": "brand.example" }, "start_time": START, "end_time": END, "packages": packages }),
    )
}

/// The field that asks for reports at `url`.
pub fn reports_to(url: &str, frequency: &str) -> Value {
    let authentication = json!({ "schemes": ["HMAC-SHA256"], "credentials": SECRET });
    json!({ "reporting_webhook": { "url": url, "authentication": authentication, "reporting_frequency": frequency } })
}

/// The time this many hours into the flight.
pub fn hour(hours: i64) -> jiff::Timestamp {
    START.parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_hours(hours)
}
