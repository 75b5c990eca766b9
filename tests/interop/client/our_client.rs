//! Our client buys from sellers built on the official SDKs.

use std::process::Stdio;

use adcp::{
    Client,
    client::Protocol,
    types::{CreateMediaBuyRequest, GetProductsRequest, Wire},
};
use adcp_tests::{
    buyer::{ask, buy, product},
    peers::{self, ExampleAgent, OfficialMock},
    programs::{Process, free_port},
};
use serde_json::Value;

use crate::script;

/// Finds the agent from its base URL, buys its first product twice with one key, and returns the buy.
async fn complete_a_buy(client: Client, protocol: Protocol) -> Value {
    assert_eq!(client.endpoint().await.unwrap().0, protocol);
    assert!(client.tools().await.unwrap().iter().any(|tool| tool.name == "create_media_buy"));
    let (mut request, mut brief) = (buy("").to_value(), ask().to_value());
    brief["account"] = request["account"].clone();
    let found = client.get_products(GetProductsRequest::from_value(&brief).unwrap()).await.unwrap();
    let product = &found.wait().await.unwrap().to_value()["products"][0];
    request["packages"][0]["product_id"] = product["product_id"].clone();
    request["packages"][0]["pricing_option_id"] =
        product["pricing_options"][0]["pricing_option_id"].clone();
    request["packages"][0]["budget"] = 50_000.into();
    let request = CreateMediaBuyRequest::from_value(&request).unwrap();
    let bought = client.create_media_buy(&request).await.unwrap().wait().await.unwrap();
    let again = client.create_media_buy(&request).await.unwrap().wait().await.unwrap();
    assert!(!bought.media_buy_id.is_empty());
    assert_eq!(bought.media_buy_id, again.media_buy_id);
    client.close().await.unwrap();
    bought.to_value()
}

#[tokio::test(flavor = "multi_thread")]
async fn from_the_typescript_examples() {
    for specialism in ["sales-guaranteed", "sales-non-guaranteed"] {
        let mock = OfficialMock::start(specialism);
        let agent = ExampleAgent::start(specialism, &mock.url, "token");
        let client = Client::new(agent.url.trim_end_matches("/mcp")).unwrap();
        let refused = client.clone().bearer("wrong").get_products(ask()).await.unwrap_err();
        assert!(refused.code().as_str().starts_with("AUTH_"), "{refused}");
        complete_a_buy(client.bearer("token"), Protocol::Mcp).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn from_the_typescript_a2a_adapter() {
    let (port, mut command) = (free_port(), peers::tsx());
    command
        .arg(peers::script(script("seller.mts")))
        .args([port.to_string(), product("p").to_string()]);
    let _seller = Process::listening(command.stdout(Stdio::null()), port);
    complete_a_buy(Client::new(format!("http://127.0.0.1:{port}")).unwrap(), Protocol::A2a).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn from_a_python_seller() {
    let (port, mut command) = (free_port(), peers::python());
    command.arg(script("seller.py")).args([port.to_string(), product("p").to_string()]);
    let _seller = Process::listening(command.stdout(Stdio::null()), port);
    let origin = format!("http://127.0.0.1:{port}");
    for (client, protocol) in
        [(Client::new(&origin), Protocol::Mcp), (Client::a2a(&origin), Protocol::A2a)]
    {
        let bought = complete_a_buy(client.unwrap(), protocol).await;
        assert_eq!(bought["revision"].to_string(), "6");
    }
}
