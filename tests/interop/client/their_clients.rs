//! The official clients, the official runner and rmcp, against our `guaranteed_seller`.

use std::collections::BTreeSet;

use adcp::{testing::MockServer, types::Wire};
use adcp_tests::{
    buyer::{ask, buy},
    examples::Example,
    peers::{self, OfficialMock, Referee},
};
use rmcp::{
    ServiceExt,
    model::CallToolRequestParams,
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::Value;

use crate::script;

const TOKEN: &str = "demo-acme-outdoor-v1";

async fn seller() -> (MockServer, Example) {
    let mock =
        MockServer::spawn_with(env!("CARGO_BIN_EXE_adcp-mock"), "sales-guaranteed").await.unwrap();
    let seller = Example::start("guaranteed_seller", mock.url());
    (mock, seller)
}

/// Runs a buyer's script, which lists the tools and buys once for each of its `ways` to connect.
async fn buys(mut command: std::process::Command, ways: u64) {
    let (mock, seller) = seller().await;
    let product = &seller.call(TOKEN, "get_products", ask().to_value()).await["products"][0];
    let mut request = buy(product["product_id"].as_str().unwrap()).to_value();
    request["packages"][0]["pricing_option_id"] =
        product["pricing_options"][0]["pricing_option_id"].clone();
    request["packages"][0]["budget"] = 50_000.into();
    let before = mock.count("orders").await.unwrap();
    command.args([
        seller.origin(),
        TOKEN.into(),
        ask().to_value().to_string(),
        request.to_string(),
    ]);
    let mut ids = BTreeSet::new();
    for line in peers::output(&mut command).lines().filter(|line| line.starts_with('{')) {
        let run: Value = serde_json::from_str(line).unwrap();
        assert!(run["tools"].as_array().unwrap().contains(&"create_media_buy".into()), "{run}");
        assert_eq!(run["found"]["products"][0]["product_id"], product["product_id"]);
        ids.insert(run["bought"]["media_buy_id"].as_str().unwrap().to_owned());
    }
    assert_eq!((ids.len() as u64, mock.count("orders").await.unwrap() - before), (ways, ways));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_typescript_client_buys_over_mcp_and_a2a() {
    let mut command = peers::tsx();
    command.arg(peers::script(script("buyer.mts")));
    buys(command, 2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_python_client_buys_over_mcp_and_both_versions_of_a2a() {
    let mut command = peers::python();
    command.arg(script("buyer.py"));
    buys(command, 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_rmcp_client_lists_the_tools_and_calls_one() {
    let (_mock, seller) = seller().await;
    let config = StreamableHttpClientTransportConfig::with_uri(seller.url()).auth_header(TOKEN);
    let client =
        ().serve(StreamableHttpClientTransport::with_client(adcp_tests::net::http(), config))
            .await
            .unwrap();
    assert!(client.list_all_tools().await.unwrap().iter().any(|tool| tool.name == "get_products"));
    let call = CallToolRequestParams::new("get_products")
        .with_arguments(ask().to_value().as_object().unwrap().clone());
    let answer = client.call_tool(call).await.unwrap().structured_content.unwrap();
    assert!(answer["products"][0]["product_id"].is_string(), "{answer}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_buyer_example_passes_over_a_refusal_and_buys_the_cheapest_offer() {
    let (mock, seller) = seller().await;
    let before = mock.count("orders").await.unwrap();
    let mut command = std::process::Command::new(adcp_tests::programs::example("buyer"));
    command
        .args(["--brand", "brand.example", "--budget", "50000", "--buy"])
        .envs([("GOOD", TOKEN), ("BAD", "wrong")]);
    command.args([
        format!("{}=BAD", seller.url()),
        format!("{}/.well-known/agent-card.json=GOOD", seller.origin()),
    ]);
    let printed = peers::output(&mut command);
    let prices: Vec<f64> =
        printed.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect();
    assert!(prices.len() > 1 && prices.is_sorted(), "{printed}");
    let cheapest = printed.split('"').nth(1).unwrap();
    assert!(printed.contains(&format!("bought \"{cheapest}\"")), "{printed}");
    assert_eq!(mock.count("orders").await.unwrap(), before + 1);
}

/// The steps that the official runner passes on a new seller, over one protocol.
fn passed(protocol: &str, storyboard: Option<&str>) -> BTreeSet<String> {
    let mock = OfficialMock::start("sales-guaranteed");
    let seller = Example::start("guaranteed_seller", &mock.url);
    let referee = Referee::new(if protocol == "mcp" { seller.url() } else { seller.origin() })
        .protocol(protocol);
    let report = storyboard.map_or_else(|| referee.full(), |id| referee.storyboard(id));
    report
        .failed()
        .for_each(|step| eprintln!("{protocol}: {}/{}: {}", step.storyboard, step.id, step.detail));
    report.passed().map(|step| format!("{}/{}", step.storyboard, step.id)).collect()
}

fn a2a_passes_what_mcp_does(storyboard: Option<&str>) {
    let (mcp, a2a) = (passed("mcp", storyboard), passed("a2a", storyboard));
    eprintln!("passed over MCP: {}; over A2A: {}", mcp.len(), a2a.len());
    assert_eq!(mcp.iter().filter(|step| step.starts_with("sales_guaranteed/")).count(), 8);
    assert_eq!(mcp.difference(&a2a).collect::<Vec<_>>(), [] as [&String; 0]);
}

#[test]
fn the_runner_passes_the_guaranteed_storyboards_over_a2a_as_over_mcp() {
    a2a_passes_what_mcp_does(Some("sales_guaranteed"));
}

#[test]
#[ignore = "two full runs; see adcp/docs/transports.md"]
fn the_runner_passes_a_full_run_over_a2a_as_over_mcp() {
    a2a_passes_what_mcp_does(None);
}
