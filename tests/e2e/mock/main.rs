//! The mock upstreams as a user meets them: the command, and `MockServer`.

mod command;
mod control;
mod platforms;

use adcp::testing::MockServer;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

fn http() -> reqwest::Client {
    adcp_tests::net::http()
}

/// A request with the mock's key, for the network of the test kits.
fn request(mock: &MockServer, route: &str) -> RequestBuilder {
    let (method, path) = route.split_once(' ').unwrap();
    http()
        .request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", mock.url()))
        .bearer_auth(mock.key())
        .header("x-network-code", "net_acmeoutdoor")
}

async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

async fn get(mock: &MockServer, path: &str) -> (u16, Value) {
    answer(request(mock, &format!("GET {path}"))).await
}

async fn post(mock: &MockServer, path: &str, body: &Value) -> (u16, Value) {
    answer(request(mock, &format!("POST {path}")).json(body)).await
}

fn order() -> Value {
    serde_json::json!({ "name": "Spring", "advertiser_id": "adv", "currency": "USD", "budget": 35000 })
}
