//! Tokens to and from the official Python SDK, and the official runner's storyboards of several agents.
//!
//! `ADCP_BLESS=1` rewrites the list of the steps that must pass.

use std::collections::BTreeSet;

use adcp::governance::{Claims, new_id};
use adcp_tests::examples::Example;
use adcp_tests::peers::{OfficialMock, Set, node, output, python, script};
use adcp_tests::programs::root;
use adcp_tests::shop::account;
use serde_json::{Value, json};
use tokio_rustls::rustls::pki_types::{PrivatePkcs8KeyDer, pem::PemObject};

use super::world::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`with_the_official_peers` runs it"]
async fn tokens_pass_both_ways_between_us_and_the_python_sdk() {
    let mock = OfficialMock::start("signal-marketplace");
    let signals = Example::edited("signals_agent", &mock.url, |config| {
        let token = format!("token = \"{MANAGER}\"");
        config.replace(&token, &format!("{token}\nagent_url = '{BUYER}'"))
    });
    let governor = Governor::start(listener().await.0, &signals.url(), 3600);
    signals.call(MANAGER, "sync_governance", governor.registration()).await;
    let request = json!({
        "idempotency_key": new_id(), "account": account(BRAND), "ext": { "note": "é", "share": 0.1 },
        "signal_agent_segment_id": "ckhsh_us_evb_2024q4_001", "pricing_option_id": "tier_default_evb_cpm",
        "destinations": [{ "type": "platform", "platform": "the-trade-desk" }],
    });
    let keys = adcp_tests::net::http();
    let keys = keys.get(governor.process.origin() + "/.well-known/jwks.json").send().await.unwrap();
    let keys: Value = keys.json().await.unwrap();

    governor.plan("p", 50_000, Value::Null).await;
    let ours = governor.check("p", &signals.url(), "activate_signal", &request, 50_000).await;
    let verify = [50_000, 50_001].map(|amount| {
        json!({
            "token": ours["governance_context"], "keys": keys, "expected_issuer": governor.url,
            "expected_audience": signals.url(), "authenticated_caller": BUYER,
            "expected_task": "activate_signal", "payload": request, "actual_commitment": usd(amount),
        })
    });

    // The seed follows the 16 bytes that begin an Ed25519 key in PKCS #8.
    let key = PrivatePkcs8KeyDer::from_pem_file(governor.key_file()).unwrap();
    let issue = json!({
        "seed": hex::encode(&key.secret_pkcs8_der()[16..48]), "key_id": governor.issuer().keys().keys[0].kid(),
        "issuer": governor.url, "subject": new_id(), "plan_hash": "A".repeat(43), "audience": signals.url(),
        "caller": BUYER, "check_id": new_id(), "task": "activate_signal", "payload": request,
        "authorized_commitment": usd(50_000),
    });
    let program = root().join("tests/interop/terms/governance/tokens.py");
    let given = json!({ "verify": verify, "issue": issue }).to_string();
    let printed: Value = serde_json::from_str(&output(python().arg(program).arg(given))).unwrap();
    assert_eq!(printed["verdicts"], json!(["accepted", "governance_token_not_applicable"]));

    let theirs = printed["token"].clone();
    let mut changed = with_token(&request, theirs.clone());
    changed["ext"]["share"] = 0.2.into();
    let right = governor.claims(&signals.url(), "activate_signal", &request, 50_000);
    let anothers = Claims { caller: "https://another.example".into(), ..right };
    for (request, outcome) in [
        (
            with_token(&request, governor.issuer().sign(&anothers).await.unwrap()),
            "PERMISSION_DENIED",
        ),
        (request.clone(), "PERMISSION_DENIED"),
        (changed, "PERMISSION_DENIED"),
        (with_token(&request, theirs), "completed"),
    ] {
        let response = signals.call(MANAGER, "activate_signal", request).await;
        assert_eq!(ending(&response), outcome, "{response}");
    }
}

/// Each storyboard's file, its seller, and whether that seller must be able to reach the governance agent.
const STORYBOARDS: [(&str, &str, bool); 10] = [
    ("protocols/media-buy/scenarios/governance_approved", "sales", true),
    ("protocols/media-buy/scenarios/governance_conditions", "sales", true),
    ("protocols/media-buy/scenarios/governance_denied", "sales", true),
    ("protocols/media-buy/scenarios/governance_denied_recovery", "sales", true),
    ("specialisms/signal-marketplace/scenarios/governance_approved", "signals", true),
    ("specialisms/signal-marketplace/scenarios/governance_denied", "signals", true),
    ("specialisms/governance-spend-authority/index", "sales", false),
    ("specialisms/governance-spend-authority/denied", "sales", false),
    ("specialisms/governance-delivery-monitor/index", "sales", false),
    ("protocols/governance/index", "sales", false),
];

#[derive(serde::Deserialize)]
struct Step {
    name: String,
    passed: bool,
    detail: String,
}

fn run(file: &str, seller: &Example, governor: &Governor, is_joined: bool) -> Vec<Step> {
    let (bundle, report) = (Set::V3_2.bundle(), seller.folder().join("report.json"));
    let index = std::fs::read(bundle.join("index.json")).unwrap();
    let joined = json!({
        "governance_agent_url": governor.url, "seller_agent_url": seller.url(), "signal_agent_url": seller.url(),
    });
    let arguments = json!({
        "file": bundle.join(format!("{file}.yaml")), "report": report, "bearer": MANAGER,
        "seller": seller.url(), "governor": governor.process.url(),
        "addresses": if is_joined { joined } else { json!({}) },
        "schemaRoot": Set::V3_2.schemas(),
        "adcpVersion": serde_json::from_slice::<Value>(&index).unwrap()["adcp_version"],
    });
    let runner = script(root().join("tests/interop/terms/governance/routed.mjs"));
    output(node().arg(runner).arg(arguments.to_string()));
    serde_json::from_slice(&std::fs::read(report).unwrap()).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`with_the_official_peers` runs it"]
async fn the_official_runner_passes_the_governance_storyboards() {
    let mocks = ["sales-non-guaranteed", "signal-marketplace"].map(OfficialMock::start);
    let mut steps = Vec::new();
    for (file, role, is_joined) in STORYBOARDS {
        let seller = match role {
            "sales" => Example::start("non_guaranteed_seller", &mocks[0].url),
            _ => Example::start("signals_agent", &mocks[1].url),
        };
        let governor = Governor::start(listener().await.0, &seller.url(), 3600);
        steps.extend(tokio::task::block_in_place(|| run(file, &seller, &governor, is_joined)));
    }
    let passed: BTreeSet<_> =
        steps.iter().filter(|step| step.passed).map(|step| &*step.name).collect();
    let list = root().join("tests/interop/assessment/passes/governance-3.2.txt");
    if std::env::var_os("ADCP_BLESS").is_some() {
        std::fs::write(&list, passed.iter().map(|step| format!("{step}\n")).collect::<String>())
            .unwrap();
    }

    let exceptions = std::fs::read_to_string(root().join("tests/interop/exceptions.txt")).unwrap();
    let is_excepted = |step: &Step| exceptions.contains(&format!("\n{} ", step.name));
    let missed = steps.iter().filter(|step| !step.passed && !is_excepted(step));
    let missed: Vec<_> = missed.map(|step| format!("{} {:.500}", step.name, step.detail)).collect();
    assert!(missed.is_empty(), "these steps did not pass: {missed:#?}");
    let list = std::fs::read_to_string(list).unwrap();
    let lost: Vec<_> = list.lines().filter(|step| !passed.contains(step)).collect();
    assert!(lost.is_empty(), "these steps no longer pass: {lost:#?}");
}
