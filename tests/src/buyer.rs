//! A buyer's client and requests, and a product to buy.

use std::time::Duration;

use adcp::{
    Client,
    client::{Protocol, Retry},
    types::{BuyingMode, CreateMediaBuyRequest, GetProductsRequest, Wire},
};
use serde_json::{Value, json};

/// A client that retries and polls with almost no pause.
pub fn client(url: &str, protocol: Protocol) -> Client {
    let client = match protocol {
        Protocol::Mcp => Client::mcp(url),
        Protocol::A2a => Client::a2a(url),
    };
    let quick = Retry::default().first_delay(Duration::from_millis(1));
    client.expect("a valid URL").retry(quick).poll_every(Duration::from_millis(50))
}

/// A brief.
pub fn ask() -> GetProductsRequest {
    GetProductsRequest::new(BuyingMode::Brief).brief("CTV sports, US")
}

/// A buy of 5000 of one product, with a new idempotency key.
pub fn buy(product_id: &str) -> CreateMediaBuyRequest {
    let brand = json!({ "domain": "acmeoutdoor.example" });
    CreateMediaBuyRequest::from_value(&json!({
        "idempotency_key": format!("buy-{:032x}", fastrand::u128(..)),
        "account": { "brand": brand, "operator": "pinnacle-agency.example" },
        "brand": brand,
        "start_time": "asap",
        "end_time": "2099-01-01T00:00:00Z",
        "packages": [{ "product_id": product_id, "pricing_option_id": "cpm", "budget": 5000 }],
    }))
    .expect("a valid buy")
}

/// A valid product.
pub fn product(id: &str) -> Value {
    json!({
        "product_id": id,
        "name": "Sports",
        "description": "Live sports",
        "publisher_properties": [{ "publisher_domain": "news.example", "selection_type": "all" }],
        "format_ids": [{ "agent_url": "https://formats.example", "id": "video_30s" }],
        "delivery_type": "guaranteed",
        "pricing_options": [{ "pricing_option_id": "cpm", "pricing_model": "cpm", "currency": "USD", "fixed_price": 12.5 }],
        "reporting_capabilities": {
            "available_reporting_frequencies": ["daily"],
            "expected_delay_minutes": 60,
            "timezone": "UTC",
            "supports_webhooks": false,
            "available_metrics": ["impressions"],
            "date_range_support": "date_range",
        },
    })
}
