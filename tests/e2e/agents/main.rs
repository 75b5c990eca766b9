//! The signals, Sponsored Intelligence, creative and social examples, with the rules that serve them.
//!
//! Most tests make the mock the live upstream, so that no overlay is in play.

mod creative;
mod declarations;
mod evaluations;
mod library;
mod sessions;
mod signals;
mod social;

use adcp::testing::MockServer;
use adcp_tests::examples::Example;
use serde_json::{Value, json};

const BUYER: &str = "demo-acme-outdoor-v1";
const OTHER_BUYER: &str = "demo-nova-motors-v1";

struct Agent {
    example: Example,
    mock: MockServer,
}

impl Agent {
    async fn live(example: &str, specialism: &str) -> Agent {
        let mock = MockServer::spawn(specialism).await.unwrap();
        Agent { example: Example::edited(example, mock.url(), to_live), mock }
    }

    async fn mocked(example: &str, specialism: &str) -> Agent {
        let mock = MockServer::spawn(specialism).await.unwrap();
        Agent { example: Example::start(example, mock.url()), mock }
    }

    async fn read(&self, tool: &str, request: Value) -> Value {
        self.example.call(BUYER, tool, request).await
    }

    /// Sends a request with a new idempotency key.
    async fn write(&self, tool: &str, mut request: Value) -> Value {
        request["idempotency_key"] = format!("key-{:032x}", fastrand::u128(..)).into();
        self.read(tool, request).await
    }

    async fn control(&self, scenario: &str, params: Value) -> Value {
        let mut account = account("tests.example");
        account["sandbox"] = true.into();
        self.read(
            "comply_test_controller",
            json!({ "account": account, "scenario": scenario, "params": params }),
        )
        .await
    }
}

/// Makes the mock the live upstream of an example's configuration, and every caller live.
fn to_live(config: String) -> String {
    config.replace("upstream.mock", "upstream.live").replace("\"mock\"", "\"live\"")
}

fn account(brand: &str) -> Value {
    json!({ "brand": { "domain": brand }, "operator": "agency.example" })
}

/// An error's code and field.
fn refusal(answer: &Value) -> (&str, &str) {
    let text = |member| answer["adcp_error"][member].as_str().unwrap_or_default();
    assert!(!text("code").is_empty(), "no error: {answer}");
    (text("code"), text("field"))
}

/// One member of each row.
fn column(rows: &Value, member: &str) -> Value {
    rows.as_array()
        .unwrap_or_else(|| panic!("no rows: {rows}"))
        .iter()
        .map(|row| row[member].clone())
        .collect()
}

fn text(content: &str) -> Value {
    json!({ "asset_type": "text", "content": content })
}

fn link(url: &str) -> Value {
    json!({ "asset_type": "url", "url": url })
}

fn image(width: u32, height: u32) -> Value {
    json!({ "asset_type": "image", "url": "https://cdn.example/a.png", "width": width, "height": height })
}
