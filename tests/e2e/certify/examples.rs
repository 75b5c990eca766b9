//! The two selling examples, as they are and behind a proxy that loses one thing.

use adcp::testing::{AgentProcess, MockServer, TestUpstream};
use adcp_tests::net;
use adcp_tests::programs::{example, root};
use serde_json::{Value, json};

use crate::{certify, command, proxy};

const TOKEN: &str = "demo-acme-outdoor-v1";
const AUCTION: (&str, &str) = ("non_guaranteed_seller", "sales-non-guaranteed");
const GUARANTEED: (&str, &str) = ("guaranteed_seller", "sales-guaranteed");

async fn start(name: &str, upstream: TestUpstream) -> AgentProcess {
    let config = root().join(format!("adcp/examples/{name}.toml"));
    AgentProcess::spawn(example(name), config, upstream).await.unwrap()
}

async fn orders(mock: &MockServer) -> Vec<Value> {
    let request = net::http().get(format!("{}/v1/orders", mock.url())).bearer_auth(mock.key());
    let response = request.header("x-network-code", "net_acmeoutdoor").send().await.unwrap();
    response.json::<Value>().await.unwrap()["orders"].as_array().unwrap().clone()
}

#[tokio::test]
async fn the_auction_seller_is_certified_and_nothing_is_left_running() {
    let mock = MockServer::spawn(AUCTION.1).await.unwrap();
    let agent = start(AUCTION.0, TestUpstream::sandbox(mock.url())).await;
    let run = certify(&agent.url(), TOKEN, &[]).await;
    run.assert_proves(&[
        "create start_time",
        "create end_time",
        "create pacing",
        "update pacing",
        "update canceled",
    ]);
    assert!(run.named(|own| own["waits_for_staff"] == true).contains(&"update paused".to_owned()));
    let orders = orders(&mock).await;
    assert!(
        orders.len() > 2 && orders.iter().all(|own| own["status"] == "canceled"),
        "{orders:#?}"
    );
    assert_eq!(run.json["left"], json!([]));
    assert_eq!(certify(&agent.url(), TOKEN, &["--strict"]).await.code, Some(1));
}

#[tokio::test]
async fn the_guaranteed_seller_is_certified_over_a2a_and_says_what_waits_for_staff() {
    let mock = MockServer::spawn(GUARANTEED.1).await.unwrap();
    let agent = start(GUARANTEED.0, TestUpstream::sandbox(mock.url())).await;
    let run = certify(&agent.url(), TOKEN, &["--protocol", "a2a"]).await;
    run.assert_proves(&[
        "create packages.budget",
        "create end_time",
        "update packages.creative_assignments",
    ]);
    let waiting = run.named(|own| own["waits_for_staff"] == true);
    assert!(
        ["update paused", "update canceled"].iter().all(|own| waiting.contains(&(*own).to_owned()))
    );
    assert!(waiting.iter().all(|own| run.with("not_provable").contains(own)));
    assert_eq!(run.json["left"].as_array().unwrap().len(), orders(&mock).await.len());

    let text = String::from_utf8(command(&agent.url(), TOKEN, &[]).await.stdout).unwrap();
    assert!(
        text.contains("it waits for the seller's staff")
            && text.contains("Staff are asked to cancel: ord_"),
        "{text}"
    );
}

#[tokio::test]
async fn an_account_with_an_overlay_is_refused() {
    let mock = MockServer::spawn(AUCTION.1).await.unwrap();
    let agent = start(AUCTION.0, (&mock).into()).await;
    let output = command(&agent.url(), TOKEN, &[]).await;
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("has an overlay"));
    assert!(orders(&mock).await.is_empty());
}

/// Makes a test of each thing that a proxy loses, and the fields that must then fail.
macro_rules! caught {
    ($($name:ident: $agent:ident, $route:literal, $edit:expr, $fields:expr;)*) => {$(
        #[tokio::test]
        async fn $name() {
            let mock = MockServer::spawn($agent.1).await.unwrap();
            let proxy = proxy::editing_json(mock.url(), $route, $edit).await;
            let agent = start($agent.0, TestUpstream::sandbox(proxy)).await;
            certify(&agent.url(), TOKEN, &[]).await.assert_fails(&$fields);
        }
    )*};
}

fn double(amount: &mut Value) {
    *amount = json!(amount.as_f64().unwrap() * 2.0);
}

caught! {
    a_dropped_cancellation: AUCTION, "PATCH ", |own| own["status"] = Value::Null, ["update canceled"];
    a_dropped_change_of_pacing: AUCTION, "PATCH ", |own| own["pacing"] = Value::Null, ["update pacing"];
    dropped_pacing: AUCTION, "POST /orders", |own| own["pacing"] = Value::Null, ["create pacing"];
    an_altered_total: AUCTION, "POST /orders", |own| double(&mut own["budget"]), ["create total_budget"];
    a_dropped_start: AUCTION, "POST /orders", |own| own["flight_start"] = Value::Null, ["create start_time"];
    a_dropped_end: AUCTION, "POST /orders", |own| own["flight_end"] = Value::Null, ["create end_time"];
    an_altered_end: AUCTION, "POST /orders", |own| own["flight_end"] = json!("2099-01-01T00:00:00Z"), ["create end_time"];
    a_dropped_creative: AUCTION, "POST /orders", |own| own["line_items"][0]["creative_ids"] = json!([]),
        ["create packages.creative_assignments", "create packages.creatives"];
    an_altered_file: AUCTION, "POST /creatives", |own| own["snippet"] = json!("{}"), ["create packages.creatives", "sync_creatives creatives.assets"];
    an_altered_line_budget: GUARANTEED, "POST /lineitems", |own| double(&mut own["budget"]), ["create packages.budget"];
    an_altered_attachment: GUARANTEED, "POST /creative-attach", |own| own["creative_id"] = json!("cr_other"),
        ["create packages.creative_assignments", "create packages.creatives", "update packages.creative_assignments", "update packages.creatives"];
}
