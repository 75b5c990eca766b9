//! `guaranteed_seller` on the official mock: killed under load, and before the official runner.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use adcp_tests::examples::Example;
use adcp_tests::peers::{OfficialMock, Referee, Report, Set, Step, Verdict};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

const SELLER: &str = "guaranteed_seller";
const BEARER: &str = "demo-acme-outdoor-v1";

#[tokio::test(flavor = "multi_thread")]
async fn after_sigkill_each_key_has_one_order_and_no_claim_needs_an_operator() {
    let mock = OfficialMock::start("sales-guaranteed");
    let mut agent = Example::start(SELLER, &mock.url);
    let buyer = Buyer::new(agent.url(), BEARER);
    let orders = async || {
        let request = buyer.http.get(format!("{}/v1/orders", mock.url)).bearer_auth(&mock.key);
        let listing: Value = request
            .header("x-network-code", "net_acmeoutdoor")
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        listing["orders"].as_array().unwrap().len()
    };
    let before = orders().await;
    let product =
        &buyer.call("get_products", &json!({ "buying_mode": "wholesale" })).await["products"][0];
    assert!(product.is_object(), "the seller has no product");
    let account = json!({ "brand": { "domain": "brand.example" }, "operator": "agency.example" });
    let package = json!({ "product_id": product["product_id"], "pricing_option_id": product["pricing_options"][0]["pricing_option_id"], "budget": 50_000 });
    let requests =
        [0; 36].map(|_| with(&buy("plain"), json!({ "account": account, "packages": [package] })));

    for wave in requests.chunks(12) {
        let booked = orders().await;
        let sent: tokio::task::JoinSet<_> = wave
            .iter()
            .cloned()
            .map(|request| (buyer.clone(), request))
            .map(|(buyer, request)| async move { buyer.send("create_media_buy", &request).await })
            .collect();
        tokio::time::timeout(Duration::from_secs(240), async {
            while orders().await == booked {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        })
        .await
        .unwrap();
        tokio::task::block_in_place(|| agent.restart());
        sent.join_all().await;
    }
    let answers = join_all(requests.iter().map(|request| buyer.insist(request))).await;
    let ids: HashSet<_> = answers
        .iter()
        .map(|answer| answer["media_buy_id"].as_str().unwrap_or_else(|| panic!("{answer}")))
        .collect();
    assert_eq!((ids.len(), orders().await - before), (36, 36));
}

/// A proxy of the mock. Once `slow` is set, each approval stays open for longer than the seller waits for it.
async fn slow_to_approve(mock: &str, slow: Arc<AtomicBool>) -> String {
    let (mock, http) = (mock.to_owned(), Buyer::new("", "").http);
    let polls = Arc::new(parking_lot::Mutex::new(HashMap::<Uri, u8>::new()));
    let forward =
        async move |method: Method, uri: Uri, headers: HeaderMap, body: axum::body::Bytes| {
            let poll =
                || *polls.lock().entry(uri.clone()).and_modify(|polls| *polls += 1).or_insert(1);
            if slow.load(SeqCst) && uri.path().starts_with("/v1/tasks/") && poll() <= 3 {
                return (StatusCode::OK, json!({ "status": "submitted" }).to_string());
            }
            let answer = http
                .request(method, format!("{mock}{uri}"))
                .headers(headers)
                .body(body)
                .send()
                .await
                .unwrap();
            (answer.status(), answer.text().await.unwrap())
        };
    serve(axum::Router::new().fallback(forward)).await
}

/// The webhook storyboard's buys are small, and one that is answered at once rightly sends no webhook.
#[tokio::test(flavor = "multi_thread")]
async fn the_idempotency_storyboard_passes_and_the_webhook_one_when_approval_takes_time() {
    let mock = OfficialMock::start("sales-guaranteed");
    let slow = Arc::new(AtomicBool::new(false));
    let agent = Example::start(SELLER, &slow_to_approve(&mock.url, slow.clone()).await);
    // This also seeds the product that the other buys.
    let report = Referee::new(agent.url()).storyboard("idempotency");
    assert_eq!((report.passed().count(), report.failed().count()), (7, 0), "{report}");
    slow.store(true, SeqCst);
    let report = Referee::new(agent.url()).storyboard("webhook_emission");
    // These two need the agent to have an HTTPS address.
    let failed: Vec<_> = report.failed().map(|step| &step.id).collect();
    assert_eq!(failed, ["fetch_brand_json", "assert_webhook_signing_key_present"], "{report}");
    for step in [
        "expect_webhook_presence",
        "expect_operation_id_echo",
        "expect_no_duplicate_webhook_on_replay",
        "expect_key_stable_across_retries",
    ] {
        assert_eq!(report.verdict("webhook_emission", step), Some(&Verdict::Passed), "{step}");
    }
}

/// Runs `signed_requests` on a seller that is set up as its test kit asks, with this digest coverage.
fn signed_requests(coverage: &str) -> Report {
    let mock = OfficialMock::start("sales-guaranteed");
    let keys = Set::V3_1.bundle().join("test-vectors/request-signing/keys.json");
    let agent = Example::edited(SELLER, &mock.url, |config| {
        let address = config.split('"').nth(1).unwrap();
        format!(
            "public_url = 'http://{address}'\n{config}\n[request_signing]\nlegacy_digest = '{coverage}'\nkeys = {{ acme-outdoor = {keys:?} }}\n\
             required_for = ['create_media_buy', 'tasks/cancel']\nrevoked = ['test-revoked-2026']\nnonces_per_key = 100\n"
        )
    });
    Referee::new(agent.url()).storyboard("signed_requests")
}

/// The runner sends one agent the vectors of all three coverages, so each must pass under one of them.
#[test]
fn each_step_of_the_signed_requests_storyboard_passes_under_its_own_coverage() {
    let reports = ["either", "required", "forbidden"].map(signed_requests);
    let passes =
        |step: &Step| reports.iter().flat_map(Report::passed).any(|passed| passed.id == step.id);
    let (elsewhere, nowhere): (Vec<_>, Vec<_>) = reports[0].failed().partition(|step| passes(step));
    assert_eq!((reports[0].passed().count(), elsewhere.len()), (29, 2), "{}", reports[0]);
    // The runner checks this vector with its own verifier, sends nothing, and then wants an HTTP status.
    assert!(
        matches!(&nowhere[..], [step] if step.detail.contains("025-jwk-alg-crv-mismatch: Expected HTTP 401, got 0")),
        "{nowhere:#?}"
    );
}
