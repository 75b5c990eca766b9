//! An agent that is not built on this SDK, and answers every read from its own memory.

use std::sync::Arc;

use adcp_tests::{buyer, net};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::certify;

const TOOLS: [&str; 6] = [
    "get_products",
    "create_media_buy",
    "update_media_buy",
    "get_media_buys",
    "get_media_buy_delivery",
    "comply_test_controller",
];

/// It takes budgets, dates, pacing and cancellations, and refuses all else.
#[derive(Default)]
struct Seller {
    buys: Vec<Value>,
    calls: Vec<Value>,
    /// A field that it confirms and never sends.
    forgets: &'static str,
}

impl Seller {
    fn answer(&mut self, tool: &str, input: &Value) -> Value {
        let id = input["media_buy_id"].as_str().or(input["media_buy_ids"][0].as_str());
        let place = id.and_then(|id| id.parse::<usize>().ok());
        match (tool, place) {
            ("get_products", _) => json!({ "products": [buyer::product("p")] }),
            ("get_media_buys", _) => {
                json!({ "media_buys": Vec::from_iter(place.map(|at| &self.buys[at])) })
            }
            ("get_media_buy_delivery", _) => {
                json!({ "media_buy_deliveries": [{ "media_buy_id": id }] })
            }
            ("comply_test_controller", _) => {
                json!({ "success": true, "recorded_calls": self.calls })
            }
            _ => self.write(input, place),
        }
    }

    fn write(&mut self, input: &Value, place: Option<usize>) -> Value {
        let known = "account brand idempotency_key adcp_version adcp_major_version media_buy_id packages package_id product_id \
            pricing_option_id budget start_time end_time pacing canceled";
        let is_known = |name: &String| known.split(' ').any(|own| own == name);
        let is_plain = |name: &String| {
            is_known(name)
                && !["start_time", "end_time", "pacing", "canceled"].contains(&name.as_str())
        };
        let package = input["packages"][0].as_object().cloned().unwrap_or_default();
        if !input.as_object().unwrap().keys().all(is_known) || !package.keys().all(is_plain) {
            return json!({ "status": "failed", "adcp_error": { "code": "UNSUPPORTED_FEATURE", "message": "no" } });
        }
        if let Some(earlier) =
            self.buys.iter().find(|own| own["idempotency_key"] == input["idempotency_key"])
        {
            return earlier.clone();
        }
        let at = place.unwrap_or(self.buys.len());
        if place.is_none() {
            self.buys.push(json!({ "media_buy_id": at.to_string(), "status": "active", "packages": [{ "package_id": "0" }] }));
        }
        let buy = &mut self.buys[at];
        for name in ["idempotency_key", "start_time", "end_time", "pacing"]
            .into_iter()
            .filter(|name| input.get(name).is_some())
        {
            buy[name] = input[name].clone();
        }
        buy["packages"][0].as_object_mut().unwrap().extend(package);
        buy["total_budget"] = buy["packages"][0]["budget"].clone();
        if input["canceled"] == true {
            buy["status"] = "canceled".into();
        }
        let mut payload = buy.clone();
        payload.as_object_mut().unwrap().remove(self.forgets);
        self.calls.push(json!({ "method": "PUT", "endpoint": "PUT https://ads.example/orders", "payload": payload }));
        buy.clone()
    }
}

async fn serve(tools: &[&str], forgets: &'static str) -> (String, Arc<Mutex<Seller>>) {
    let seller = Arc::new(Mutex::new(Seller { forgets, ..Seller::default() }));
    let (shared, tools) =
        (seller.clone(), Value::from_iter(tools.iter().map(|name| json!({ "name": name }))));
    let mcp = async move |Json(message): Json<Value>| {
        let result = match message["method"].as_str() {
            Some("tools/list") => json!({ "tools": tools }),
            Some("tools/call") => {
                let params = &message["params"];
                let mut data =
                    shared.lock().answer(params["name"].as_str().unwrap(), &params["arguments"]);
                data["sandbox"] = true.into();
                json!({ "structuredContent": data, "content": [], "isError": data["status"] == "failed" })
            }
            _ => json!({ "protocolVersion": "2025-11-25" }),
        };
        Json(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
    };
    (net::serve(|_| Router::new().route("/mcp", post(mcp))).await + "/mcp", seller)
}

#[tokio::test]
async fn its_memory_proves_nothing() {
    let (url, seller) = serve(&TOOLS[..5], "pacing").await;
    let run = certify(&url, "token", &[]).await;
    assert_eq!((run.code, run.with("proved")), (Some(0), vec![]), "{:#}", run.json["fields"]);
    assert!(run.with("not_provable").contains(&"create pacing".to_owned()));
    assert!(
        !run.with("not_provable").contains(&"update paused".to_owned()),
        "a field that it refuses is left out"
    );
    assert!(seller.lock().buys.iter().all(|own| own["status"] == "canceled"));
}

#[tokio::test]
async fn its_traffic_proves_a_field_or_fails_it() {
    certify(&serve(&TOOLS, "").await.0, "token", &[]).await.assert_proves(&[
        "create pacing",
        "update end_time",
        "update canceled",
    ]);
    certify(&serve(&TOOLS, "pacing").await.0, "token", &[])
        .await
        .assert_fails(&["create pacing", "update pacing"]);
}
