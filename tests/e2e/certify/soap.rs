//! An adapter for an API unlike the mocks', honest and not.

use adcp::certify::Certifier;
use adcp::testing::{AgentProcess, TestUpstream};
use adcp_tests::programs::example;
use adcp_tests::soap::{AdServer, config};
use serde_json::{Value, json};

use crate::{certify, proxy};

const TOKEN: &str = "demo-acme-outdoor-v1";
const COUNTRIES: [&str; 2] = [
    "create packages.targeting_overlay.geo_countries",
    "update packages.targeting_overlay.geo_countries",
];
const DEVICES: [&str; 2] = [
    "create packages.targeting_overlay.device_type",
    "update packages.targeting_overlay.device_type",
];

async fn start(program: &str, upstream: TestUpstream) -> AgentProcess {
    AgentProcess::spawn(example(program), config(), upstream).await.unwrap()
}

#[tokio::test]
async fn each_field_is_proved_by_a_read_or_else_by_the_traffic() {
    let ads = AdServer::spawn().await;
    let agent = start("soap_seller", TestUpstream::sandbox(&ads.url)).await;
    let run = certify(&agent.url(), TOKEN, &["--strict"]).await;
    run.assert_proves(
        &[&COUNTRIES[..], &DEVICES, &["update paused", "update total_budget", "update start_time"]]
            .concat(),
    );
    let by_traffic =
        run.named(|own| own["detail"].as_str().unwrap().contains("sent upstream differs"));
    assert_eq!(
        by_traffic,
        [
            "create packages.creatives",
            DEVICES[0],
            "sync_creatives creatives.assets",
            "update packages.creatives",
            DEVICES[1]
        ]
    );
    assert!(ads.campaigns().iter().all(|own| own.state == "ARCHIVED"));
}

#[tokio::test]
async fn an_adapter_that_never_sends_targeting_or_a_pause_is_caught() {
    let ads = AdServer::spawn().await;
    let agent = start("lying_seller", TestUpstream::sandbox(&ads.url)).await;
    let run = certify(&agent.url(), TOKEN, &[]).await;
    run.assert_fails(&[COUNTRIES[0], DEVICES[0], "update paused", COUNTRIES[1], DEVICES[1]]);
    assert_eq!(
        run.named(|own| own["about"] == "resume" && own["verdict"] == "not_provable"),
        ["update paused"]
    );
    assert!(ads.campaigns().iter().all(|own| own.state == "ARCHIVED"));
}

#[tokio::test]
async fn a_pause_or_targeting_that_is_lost_on_the_way_is_named() {
    for (from, to, fields) in [
        ("PAUSED", "LIVE", &["update paused"][..]),
        ("country>", "ignored>", &COUNTRIES),
        (">US<", ">MX<", &COUNTRIES),
    ] {
        let ads = AdServer::spawn().await;
        let proxy = proxy::editing(&ads.url, move |_, body| body.replace(from, to)).await;
        let agent = start("soap_seller", TestUpstream::sandbox(proxy)).await;
        certify(&agent.url(), TOKEN, &[]).await.assert_fails(fields);
    }
}

#[tokio::test]
async fn an_interrupted_run_cancels_what_it_has_bought() {
    let ads = AdServer::spawn().await;
    let agent = start("soap_seller", TestUpstream::sandbox(&ads.url)).await;
    let is_stopping = || !ads.campaigns().is_empty();
    let certificate =
        Certifier::new(&agent.client().unwrap()).run_until(&is_stopping).await.unwrap();
    assert!(!certificate.holds(), "{certificate}");
    assert_eq!(Vec::from_iter(ads.campaigns().into_iter().map(|own| own.state)), ["ARCHIVED"]);
}

async fn call(agent: &AgentProcess, tool: &str, mut request: Value) -> Value {
    request["account"] = json!({ "brand": { "domain": "brand.example" }, "operator": "brand.example", "sandbox": true });
    request["idempotency_key"] = format!("key-{:016}", fastrand::u64(..)).into();
    agent.client().unwrap().call_raw(tool, &request).await.unwrap().data.unwrap()
}

fn order(product: &str, price: &str, budget: u32) -> Value {
    json!({
        "brand": { "domain": "brand.example" }, "start_time": "asap", "end_time": "2099-01-01T00:00:00Z",
        "packages": [{ "product_id": product, "pricing_option_id": price, "budget": budget }],
    })
}

#[tokio::test]
async fn a_seeded_product_is_booked_as_the_placement_of_its_size() {
    let ads = AdServer::spawn().await;
    let agent = start("soap_seller", TestUpstream::mock(&ads.url)).await;
    let fixture = json!({ "format_ids": [{ "id": "display_728x90" }] });
    let seed = json!({ "scenario": "seed_product", "params": { "product_id": "made_up", "fixture": fixture } });
    call(&agent, "comply_test_controller", seed).await;
    let buy = call(&agent, "create_media_buy", order("made_up", "default", 500)).await;
    assert_eq!(ads.campaigns()[0].flight[0].placement, 72, "{buy}");
    let read =
        call(&agent, "get_media_buys", json!({ "media_buy_ids": [buy["media_buy_id"]] })).await;
    assert_eq!(
        [&buy["packages"][0]["product_id"], &read["media_buys"][0]["packages"][0]["product_id"]],
        ["made_up"; 2]
    );
}

#[tokio::test]
async fn only_a_storyboards_buy_on_an_overlay_is_spared_its_sign_off() {
    for (upstream, later) in
        [(TestUpstream::mock as fn(String) -> _, "completed"), (TestUpstream::sandbox, "submitted")]
    {
        let ads = AdServer::spawn().await;
        let agent = start("soap_seller", upstream(ads.url.clone())).await;
        assert_eq!(
            call(&agent, "create_media_buy", order("71", "cpm", 50_000)).await["status"],
            "submitted"
        );
        call(&agent, "comply_test_controller", json!({ "scenario": "list_scenarios" })).await;
        let buy = call(&agent, "create_media_buy", order("71", "cpm", 50_000)).await;
        assert_eq!(
            (&buy["status"], buy["ext"]["adcp_overlay"] == true),
            (&later.into(), later == "completed"),
            "{buy}"
        );
        assert_eq!(
            Vec::from_iter(ads.campaigns().into_iter().map(|own| own.state)),
            ["SIGNOFF"; 2]
        );
    }
}

#[tokio::test]
async fn a_buyer_is_not_shown_a_reported_field_that_the_ad_server_has_lost() {
    let ads = AdServer::spawn().await;
    let proxy = proxy::editing(&ads.url, |_, body| {
        body.replace("country>", "ignored>").replace("end>", "lost>")
    })
    .await;
    let agent = start("soap_seller", TestUpstream::sandbox(proxy)).await;
    let mut request = order("71", "cpm", 500);
    request["packages"][0]["targeting_overlay"] =
        json!({ "geo_countries": ["US"], "device_type": ["mobile"] });
    let buy = call(&agent, "create_media_buy", request).await;
    let read =
        call(&agent, "get_media_buys", json!({ "media_buy_ids": [buy["media_buy_id"]] })).await;
    let row = &read["media_buys"][0];
    assert!(row["start_time"].is_string() && row["end_time"].is_null(), "{row}");
    assert_eq!(row["packages"][0]["targeting_overlay"], json!({ "device_type": ["mobile"] }));

    let update = json!({ "package_id": buy["packages"][0]["package_id"], "targeting_overlay": { "geo_countries": ["CA"] } });
    let change = json!({ "media_buy_id": buy["media_buy_id"], "packages": [update] });
    let error = call(&agent, "update_media_buy", change).await["adcp_error"].take();
    assert_eq!(
        [&error["code"], &error["field"]],
        ["INVALID_STATE", "packages[0].targeting_overlay"]
    );
}
