//! Our storyboards for terms on `guaranteed_seller`, under both runners, whole and broken.
//!
//! The official runner is slow to start, so some of its runs need
//! `cargo test --workspace --features adcp-tests/interop --test interop_terms -- --ignored storyboards::`.

use std::path::PathBuf;

use adcp_tests::examples::Example;
use adcp_tests::net::{http, serve};
use adcp_tests::peers::{OfficialMock, Referee, Report, Set, Verdict};
use adcp_tests::programs;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

/// Changes a tool's request or its answer, so that the seller behind seems to have a fault.
type Edit = fn(&mut Value);

#[derive(Clone, Copy)]
struct Case {
    storyboard: &'static str,
    steps: usize,
    tool: &'static str,
    request: Edit,
    answer: Edit,
    /// The step that must find the fault.
    finder: &'static str,
}

fn remove(from: &mut Value, pointer: &str, member: &str) {
    from.pointer_mut(pointer).and_then(Value::as_object_mut).map(|object| object.remove(member));
}

const SOUND: Case =
    Case { storyboard: "", steps: 0, tool: "", request: |_| {}, answer: |_| {}, finder: "" };
const IGNORES_PROPOSALS: Edit = |buy| remove(buy, "/packages/0", "performance_standards");

const CASES: [Case; 10] = [
    Case {
        storyboard: "discovery",
        steps: 4,
        tool: "get_products",
        finder: "unknown_vendor",
        request: |ask| remove(ask, "/filters", "required_performance_standards"),
        ..SOUND
    },
    Case {
        storyboard: "defaults",
        steps: 1,
        tool: "get_products",
        finder: "read_terms",
        answer: |found| remove(found, "/products/0", "cancellation_policy"),
        ..SOUND
    },
    Case {
        storyboard: "proposed",
        steps: 2,
        tool: "create_media_buy",
        finder: "buy_with_standard",
        request: IGNORES_PROPOSALS,
        ..SOUND
    },
    Case {
        storyboard: "echo",
        steps: 5,
        tool: "get_media_buys",
        finder: "read_defaults",
        answer: |read| remove(read, "/media_buys/0/packages/0", "performance_standards"),
        ..SOUND
    },
    Case {
        storyboard: "trackers",
        steps: 8,
        tool: "sync_creatives",
        finder: "sync_lookalike",
        // As if the seller matched hosts by substring.
        request: |sync| {
            *sync = serde_json::from_str(&sync.to_string().replace(".com.tracker.example", ".com"))
                .unwrap()
        },
        ..SOUND
    },
    Case {
        storyboard: "rejected",
        steps: 4,
        tool: "create_media_buy",
        finder: "unknown_vendor",
        request: IGNORES_PROPOSALS,
        ..SOUND
    },
    Case {
        storyboard: "cancellation",
        steps: 9,
        tool: "create_media_buy",
        finder: "fee_without_notice",
        // As if the seller took any notice to be enough.
        request: |buy| buy["start_time"] = json!("2099-01-01T00:00:00Z"),
        ..SOUND
    },
    Case {
        storyboard: "report",
        steps: 4,
        tool: "update_media_buy",
        finder: "final_report",
        // As if the seller confirmed the webhook and kept nothing of it.
        request: |update| {
            remove(update, "", "reporting_webhook");
            update["name"] = json!("renamed");
        },
        ..SOUND
    },
    Case {
        storyboard: "breach",
        steps: 5,
        tool: "get_media_buys",
        finder: "read_breach",
        answer: |read| remove(read, "/media_buys/0/ext/adcp_rust", "breaches"),
        ..SOUND
    },
    Case {
        storyboard: "makegood",
        steps: 7,
        tool: "get_media_buys",
        finder: "read_makegood",
        answer: |read| remove(read, "/media_buys/0/ext/adcp_rust/breaches/0", "makegood"),
        ..SOUND
    },
];

/// The MCP endpoint of `seller` with the case's fault.
async fn broken(seller: String, case: Case) -> String {
    let relay = async move |mut headers: HeaderMap, Json(mut message): Json<Value>| {
        let faulty = message["params"]["name"] == case.tool;
        if faulty {
            (case.request)(&mut message["params"]["arguments"]);
        }
        headers.remove("content-length");
        headers.remove("host");
        let response = http().post(&seller).headers(headers).json(&message).send().await.unwrap();
        let status = response.status();
        let Ok(mut reply) = response.json::<Value>().await else {
            return StatusCode::ACCEPTED.into_response();
        };
        if faulty {
            (case.answer)(&mut reply["result"]["structuredContent"]);
        }
        (status, Json(reply)).into_response()
    };
    serve(|_| Router::new().route("/mcp", post(relay))).await + "/mcp"
}

fn start() -> (OfficialMock, Example) {
    let mock = OfficialMock::start("sales-guaranteed");
    let seller = Example::start("guaranteed_seller", &mock.url);
    (mock, seller)
}

fn assert_whole(report: &Report, steps: usize) {
    let counts = (report.passed().count(), report.failed().count(), report.skipped().count());
    assert_eq!(counts, (steps, 0, 0), "{report}");
}

fn file(case: &Case) -> PathBuf {
    programs::root().join(format!("adcp/storyboards/terms/{}.yaml", case.storyboard))
}

fn passes_the_seller(referee: impl Fn(String) -> Referee) {
    let (_mock, seller) = start();
    for case in CASES {
        assert_whole(&referee(seller.url()).file(file(&case)), case.steps);
    }
}

fn finds_each_fault(referee: impl Fn(String) -> Referee) {
    let (runtime, (_mock, seller)) = (tokio::runtime::Runtime::new().unwrap(), start());
    for case in CASES {
        let report = referee(runtime.block_on(broken(seller.url(), case))).file(file(&case));
        let first = report.failed().next().map(|step| step.id.as_str());
        assert_eq!(first, Some(case.finder), "{report}");
    }
}

#[test]
fn our_runner_passes_the_seller_and_finds_each_fault() {
    let ours = |url| Referee::new(url).set(Set::V3_2).runner(programs::binary("adcp"));
    passes_the_seller(ours);
    finds_each_fault(ours);
}

#[test]
fn the_official_runner_passes_the_seller() {
    passes_the_seller(Referee::new);
}

#[test]
#[ignore = "slow"]
fn the_official_runner_finds_each_fault() {
    finds_each_fault(Referee::new);
}

#[test]
#[ignore = "slow, and the full assessment has these steps"]
fn the_official_storyboards_on_measurement_terms_pass_with_no_skip() {
    let (_mock, seller) = start();
    for (set, name, last) in [
        (Set::V3_1, "rejected", "create_media_buy_relaxed_terms"),
        (Set::V3_2, "rejected", "create_media_buy_aggressive_terms"),
        (Set::V3_2, "accepted", "create_media_buy_supported_terms"),
    ] {
        let id = format!("media_buy_seller/measurement_terms_{name}");
        let report = Referee::new(seller.url()).set(set).storyboard(&id);
        assert_whole(&report, if set == Set::V3_1 { 3 } else { 2 });
        assert_eq!(report.verdict(&id, last), Some(&Verdict::Passed));
    }
}

#[tokio::test]
async fn agreed_terms_outlive_a_restart_and_are_the_same_through_the_compact_tools() {
    let (_mock, mut seller) = start();
    let account = adcp_tests::shop::account("a.example");
    let bearer = "demo-acme-outdoor-v1";
    let wanted = |threshold: f64| {
        let vendor = json!({ "domain": "doubleverify.com" });
        json!([{ "metric": "viewability", "threshold": threshold, "standard": "mrc", "vendor": vendor }])
    };
    let listed = seller.call(bearer, "list_products", json!({ "account": account })).await;
    let products = listed["products"].as_array().unwrap_or_else(|| panic!("{listed}"));
    let product = products.iter().find(|product| product["delivery_type"] == "guaranteed").unwrap();
    assert_eq!(product["performance_standards"][0], wanted(0.7)[0]);
    let purchase = |threshold| {
        json!({
            "idempotency_key": format!("compact-purchase-{threshold}"), "account": account,
            "feed_version": listed["feed_version"],
            "start_time": "asap", "end_time": "2099-01-01T00:00:00Z",
            "purchases": [{
                "product_id": product["product_id"],
                "pricing_option_id": product["pricing_options"][0]["pricing_option_id"],
                "budget": 50_000, "performance_standards": wanted(threshold),
            }],
        })
    };

    let refused = seller.call(bearer, "buy_products", purchase(0.99)).await;
    let (error, pointer) =
        (&refused["adcp_error"], "/purchases/0/performance_standards/0/threshold");
    assert_eq!(
        [&error["code"], &error["issues"][0]["pointer"], &error["details"]["pointer"]],
        ["TERMS_REJECTED", pointer, pointer]
    );
    let bought = seller.call(bearer, "buy_products", purchase(0.75)).await;
    let accepted = &bought["accepted_proposal"]["commercial_terms"];
    assert_eq!(
        accepted["purchases"][0]["measurement_terms"], product["measurement_terms"],
        "{bought}"
    );
    assert_eq!(adcp::terms::adjustments(&purchase(0.75), accepted).unwrap(), []);

    seller.restart();
    let read = seller
        .call(
            bearer,
            "get_media_buys",
            json!({ "account": account, "media_buy_ids": [bought["media_buy_id"]] }),
        )
        .await;
    let package = &read["media_buys"][0]["packages"][0];
    assert_eq!(
        [&package["performance_standards"], &package["measurement_terms"]],
        [&wanted(0.75), &product["measurement_terms"]]
    );
    assert_eq!(package["cancellation_policy"]["cancellation_fee"]["rate"], 0.5);

    let cancel = json!({
        "idempotency_key": "the-cancellation-of-the-purchase", "account": account,
        "media_buy_id": bought["media_buy_id"], "canceled": true,
    });
    let canceled = seller.call(bearer, "update_media_buy", cancel).await;
    let charge = &canceled["ext"]["adcp_rust"]["cancellation"];
    assert_eq!(charge["notice_met"], false, "{canceled}");
    let named = json!({ "account": account, "media_buy_ids": [bought["media_buy_id"]] });
    let read = seller.call(bearer, "get_media_buys", named).await;
    assert_eq!(read["media_buys"][0]["ext"]["adcp_rust"]["cancellations"], json!([charge]));
}
