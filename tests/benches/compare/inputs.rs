//! The requests that are measured, and what shows that each was really answered.

use std::sync::Arc;

use adcp::wire::signing::SigningKey;
use serde_json::{Value, json};

/// In a body, these stand for a fresh idempotency key and for one of the accounts.
pub const KEY: &str = "@KEY@";
pub const ACCOUNT: &str = "@ACCOUNT@";

#[derive(Clone)]
pub struct Input {
    pub path: &'static str,
    pub body: String,
    /// Text that every answer has. The first answer has it at least this many times.
    pub proof: (&'static str, usize),
    pub is_refused: bool,
    pub accounts: usize,
    pub signer: Option<Arc<SigningKey>>,
}

fn rpc(method: &str, params: Value, proof: (&'static str, usize)) -> Input {
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    Input { path: "/mcp", body, proof, is_refused: false, accounts: 1, signer: None }
}

pub fn call(tool: &str, arguments: Value, proof: (&'static str, usize)) -> Input {
    rpc("tools/call", json!({"name": tool, "arguments": arguments}), proof)
}

impl Input {
    /// The same call over A2A 1.0.
    pub fn over_a2a(self) -> Input {
        let params = serde_json::from_str::<Value>(&self.body).expect("a body")["params"].take();
        let data = json!({"skill": params["name"], "input": params["arguments"]});
        let message = json!({"messageId": KEY, "role": "ROLE_USER", "parts": [{"data": data}]});
        Input {
            path: "/a2a",
            body: rpc("SendMessage", json!({"message": message}), self.proof).body,
            ..self
        }
    }
}

pub fn product(index: usize) -> Value {
    let image = |width: u32, height: u32| {
        let params = json!({"width": width, "height": height});
        json!({"format_option_id": format!("image_{width}x{height}"), "format_kind": "image", "params": params})
    };
    let price = |id: &str, member: &str, amount: f64| json!({"pricing_option_id": id, "pricing_model": "cpm", "currency": "EUR", member: amount});
    json!({
        "product_id": format!("product_{index}"),
        "name": format!("Home and garden, section {index}"),
        "description": "Display placements beside articles on houses, gardens and cooking, on phones and desktops alike.",
        "publisher_properties": [{"publisher_domain": "magazine.example", "selection_type": "all"}],
        "channels": ["display"],
        "format_options": [image(300, 600), image(970, 250)],
        "delivery_type": "non_guaranteed",
        "pricing_options": [
            price("fixed", "fixed_price", 8.25 + (index % 7) as f64),
            price("auction", "floor_price", 2.1),
        ],
        "reporting_capabilities": {
            "available_reporting_frequencies": ["hourly", "daily"],
            "expected_delay_minutes": 30,
            "timezone": "Europe/Paris",
            "supports_webhooks": false,
            "available_metrics": ["impressions", "clicks", "spend"],
            "date_range_support": "date_range",
        },
    })
}

/// A product that has next to nothing in common with another, so that the validator meets few repeats.
pub fn unlike_product(index: usize) -> Value {
    let mut product = product(index);
    product["publisher_properties"][0]["publisher_domain"] = format!("m{index}.example").into();
    product["reporting_capabilities"]["expected_delay_minutes"] = index.into();
    for place in 0..2 {
        product["format_options"][place]["params"]["width"] = (100 + index).into();
        product["pricing_options"][place]["pricing_option_id"] = format!("{place}_{index}").into();
    }
    product
}

pub fn capabilities() -> Input {
    call("get_adcp_capabilities", json!({}), (r#""supported_protocols""#, 1))
}

pub fn tools() -> Input {
    rpc("tools/list", json!({}), (r#""inputSchema""#, 3))
}

pub fn discovery(brief: &str) -> Value {
    json!({"buying_mode": "brief", "brief": brief, "account": {"account_id": "acc_1"}})
}

pub fn products(count: usize) -> Input {
    call("get_products", discovery(&count.to_string()), (r#""delivery_type""#, count))
}

/// The same, with one more member.
pub fn products_with(count: usize, member: &str, value: Value) -> Input {
    let mut ask = discovery(&count.to_string());
    ask[member] = value;
    call("get_products", ask, (r#""delivery_type""#, count))
}

/// The first page of the 3.2 feed.
pub fn listing(count: usize) -> Input {
    let ask = json!({"account": {"account_id": "acc_1"}, "max_results": count});
    call("list_products", ask, (r#""delivery_type""#, count))
}

/// Two products that the seller reads from its upstream, which takes `delay` ms over them.
pub fn fetched_products(delay: u64, accounts: usize) -> Input {
    let mut ask = discovery(&format!("upstream {delay}"));
    ask["account"]["account_id"] = ACCOUNT.into();
    Input { accounts, ..call("get_products", ask, (r#""delivery_type""#, 2)) }
}

pub fn order(packages: usize) -> Value {
    let package = |index: usize| json!({"product_id": format!("product_{}", index % 2), "pricing_option_id": "fixed", "budget": 2500 + index});
    json!({
        "idempotency_key": KEY,
        "account": {"account_id": "acc_1"},
        "brand": {"domain": "advertiser.example"},
        "start_time": "2099-03-01T00:00:00Z",
        "end_time": "2099-03-31T23:59:59Z",
        "packages": (0..packages).map(package).collect::<Value>(),
    })
}

pub fn buy(packages: usize) -> Input {
    call("create_media_buy", order(packages), (r#""package_id""#, packages))
}

pub fn replay() -> Input {
    let first = buy(1);
    Input { body: first.body.replace(KEY, "the-same-key-every-time"), ..first }
}

pub fn refused() -> Input {
    let mut order = order(1);
    order["idempotency_key"] = "short".into();
    Input { is_refused: true, ..call("create_media_buy", order, ("idempotency_key", 1)) }
}

fn sync(tool: &str, member: &str, list: Value, proof: (&'static str, usize)) -> Input {
    call(
        tool,
        json!({"idempotency_key": KEY, "account": {"account_id": "acc_1"}, member: list}),
        proof,
    )
}

pub fn creatives(count: usize) -> Input {
    let creative = |index: usize| {
        let url = format!("https://cdn.example/{index}.png");
        let image = json!({"asset_type": "image", "url": url, "width": 300, "height": 600});
        json!({"creative_id": format!("creative_{index}"), "name": "Spring", "format_kind": "image", "assets": {"image_main": image}})
    };
    sync(
        "sync_creatives",
        "creatives",
        (0..count).map(creative).collect(),
        (r#""creative_id""#, count),
    )
}

pub fn audience(members: usize) -> Input {
    let member = |index: usize| json!({"external_id": index.to_string(), "hashed_email": format!("{index:064x}")});
    let list =
        json!([{"audience_id": "customers", "add": (0..members).map(member).collect::<Value>()}]);
    sync("sync_audiences", "audiences", list, (r#""uploaded_count""#, 1))
}

pub fn delivery(buys: usize) -> Input {
    let ids: Value = (0..buys).map(|index| format!("mb_{index}")).collect();
    let ask = json!({"account": {"account_id": "acc_1"}, "media_buy_ids": ids});
    call("get_media_buy_delivery", ask, (r#""by_package""#, buys))
}
