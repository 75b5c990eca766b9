//! What every answer keeps, and what it never shows.

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn f10_errors_echo_the_context_and_none_is_made_up() {
    let upstream = Upstream::start().await;
    let agent = Seller::default().server(&upstream).spawn().await.unwrap();
    let (buyer, context) = (Buyer::new(agent.url(), "a"), json!({ "t": "a1", "n": null }));
    let invalid = with(&buy("plain"), json!({ "end_time": "soon" }));
    for (request, wanted) in [(invalid, "INVALID_REQUEST"), (buy("low"), "BUDGET_TOO_LOW")] {
        let result = &buyer
            .send("create_media_buy", &with(&request, json!({ "context": context })))
            .await
            .unwrap()["result"];
        let text: Value = result["content"][0]["text"].as_str().unwrap().parse().unwrap();
        assert_eq!((code(&text), &text["context"]), (wanted, &context));
        assert_eq!(text, result["structuredContent"]);
        assert_eq!(buyer.create(&request).await.get("context"), None);
    }
}

#[tokio::test]
async fn f16_a_handlers_error_is_a_tool_result_and_an_unexpected_one_tells_nothing() {
    let upstream = Upstream::start().await;
    let agent = Seller::default().server(&upstream).spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "a");
    let low = buyer.send("create_media_buy", &buy("low")).await.unwrap();
    let error = json!({ "code": "BUDGET_TOO_LOW", "message": "the least is 9000", "recovery": "correctable" });
    assert_eq!((low.get("error"), &low["result"]["isError"]), (None, &json!(true)));
    assert_eq!(low["result"]["structuredContent"]["adcp_error"], error);
    assert_eq!(low["result"]["structuredContent"]["errors"], json!([error]));

    for (label, hidden) in
        [("database", "db.internal"), ("panic", "told to panic"), ("invalid", "creative_deadline")]
    {
        let answer = buyer.send("create_media_buy", &buy(label)).await.unwrap();
        assert_eq!(code(&answer["result"]["structuredContent"]), "SERVICE_UNAVAILABLE");
        assert!(!answer.to_string().contains(hidden), "{answer}");
    }
}

#[tokio::test]
async fn f17_every_tool_negotiates_its_version_first() {
    let upstream = Upstream::start().await;
    let agent = Seller::default().server(&upstream).spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "a");
    let listing = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }).to_string();
    let listing: Value = buyer.post(listing).send().await.unwrap().json().await.unwrap();
    let tools = listing["result"]["tools"].as_array().unwrap();
    assert!(tools.len() >= 6, "{listing}");
    for tool in tools.iter().map(|tool| tool["name"].as_str().unwrap()) {
        for pin in [
            json!({ "adcp_major_version": 99 }),
            json!({ "adcp_version": "4.0" }),
            json!({ "adcp_version": "3.2", "adcp_major_version": 2 }),
        ] {
            let refusal = buyer.call(tool, &with(&buy("plain"), pin)).await;
            assert_eq!(code(&refusal), "VERSION_UNSUPPORTED", "{tool}");
            assert_eq!(
                refusal["adcp_error"]["details"]["supported_versions"],
                json!(["3.0", "3.1", "3.2"])
            );
        }
        let served = buyer.call(tool, &json!({ "adcp_version": "3.9" })).await;
        assert!(
            served["adcp_version"] == "3.2" && code(&served) != "VERSION_UNSUPPORTED",
            "{tool}: {served}"
        );
    }
    assert_eq!(upstream.orders(), 0);
    let served = buyer.create(&with(&buy("plain"), json!({ "adcp_version": "3.9" }))).await;
    assert_eq!((&served["status"], &served["adcp_version"]), (&json!("completed"), &json!("3.2")));
}

#[tokio::test]
async fn a_long_catalog_arrives_whole_over_each_transport_and_one_fault_in_it_is_found() {
    let shop = adcp_tests::shop::Shop::default();
    let products: Vec<Value> =
        (0..1500).map(|id| adcp_tests::buyer::product(&format!("p{id}"))).collect();
    shop.0.lock().products = products.clone();
    let agent = shop.server().spawn().await.unwrap();
    let ask = json!({ "buying_mode": "wholesale" });
    for client in [adcp::Client::mcp(agent.url()), adcp::Client::a2a(agent.base_url())] {
        let answer = client.unwrap().bearer("live").call_raw("get_products", &ask).await.unwrap();
        assert!(answer.data.unwrap()["products"] == json!(products));
    }
    shop.0.lock().products[1400]["pricing_options"][0]["currency"] = "dollars".into();
    let broken = adcp_tests::shop::call(&agent, "live", "get_products", ask).await;
    assert_eq!(broken["products"].as_array().map(Vec::len), Some(1499));
    assert!(broken["errors"][0]["message"].as_str().unwrap().contains("`p1400` is left out"));
}

#[tokio::test]
async fn only_a_long_read_is_not_repeated_as_text() {
    let shop = adcp_tests::shop::Shop::default();
    shop.0.lock().products =
        (0..99).map(|id| adcp_tests::buyer::product(&format!("p{id}"))).collect();
    shop.0
        .lock()
        .products
        .iter_mut()
        .for_each(|own| own["description"] = "x".repeat(11_000).into());
    let agent = shop.server().spawn().await.unwrap();
    let buyer = Buyer::new(agent.url(), "live");
    let list = |page| {
        let ask = json!({ "buying_mode": "wholesale", "pagination": { "max_results": page } });
        buyer.post(rpc("get_products", &ask).to_string())
    };
    let packages =
        vec![json!({ "product_id": "p0", "pricing_option_id": "cpm", "budget": 1 }); 300];
    let order = json!({
        "idempotency_key": "a-key-of-the-usual-length", "account": adcp_tests::shop::account("a.example"),
        "brand": { "domain": "a.example" }, "start_time": "asap", "end_time": "2099-01-01T00:00:00Z", "packages": packages,
    });
    for (request, long, repeated) in [
        (list(80), false, true),
        (list(99), true, false),
        (list(99).header("mcp-protocol-version", "2024-11-05"), true, true),
        (buyer.post(rpc("create_media_buy", &order).to_string()), false, true),
    ] {
        let result = &request.send().await.unwrap().json::<Value>().await.unwrap()["result"];
        let (text, answer) =
            (result["content"][0]["text"].as_str().unwrap(), &result["structuredContent"]);
        assert_eq!(
            (&answer["status"], answer.to_string().len() > 1 << 20),
            (&json!("completed"), long)
        );
        assert_eq!(text.parse::<Value>().ok().as_ref() == Some(answer), repeated, "{text:.200}");
    }
}
