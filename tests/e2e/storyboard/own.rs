//! The storyboards that ship in the crate pass a right seller and fail a broken one.

use std::sync::atomic::{AtomicUsize, Ordering};

use adcp::Client;
use adcp::storyboard::{Bundle, Report, Runner, Verdict};
use adcp_tests::examples::Example;
use adcp_tests::programs::{self, Process};
use serde_json::json;

use crate::agent::Agent;

async fn run(runner: &Runner, id: &str) -> Report {
    runner.run(&[Bundle::builtin().get(id).unwrap()]).await.unwrap()
}

fn failed(report: &Report) -> Vec<&str> {
    report
        .steps()
        .filter(|(_, step)| step.verdict == Verdict::Failed)
        .map(|(_, step)| step.id.as_str())
        .collect()
}

/// Starts a mock server, and returns its address.
pub fn mock_server(specialism: &str, flags: &[&str]) -> (String, Process) {
    let port = programs::free_port();
    let mut command = std::process::Command::new(programs::binary("adcp"));
    command.args(["mock-server", specialism, "--port", &port.to_string()]).args(flags);
    let process = Process::listening(command.stdout(std::process::Stdio::null()), port);
    (format!("http://127.0.0.1:{port}"), process)
}

/// Starts an ad server for one mode, with a key of its own, and returns its part of a configuration.
fn upstream(mode: &str) -> (String, Process) {
    let key = format!("{mode}-upstream-key");
    let (url, process) = mock_server("sales-guaranteed", &["--api-key", &key]);
    (format!("[upstream.{mode}]\nurl = '{url}'\ntoken = '{key}'\n"), process)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_guaranteed_seller_passes_them_unless_its_accounts_are_mislabelled() {
    let [(sandbox, _sandbox), (live, _live)] = ["sandbox", "live"].map(upstream);
    let caller = |name: &str, mode: &str| {
        format!(
            "[[caller]]\nname = '{name}'\ntoken = '{name}-token'\ntenant = 'net_acmeoutdoor'\nmode = '{mode}'\naccounts = {{ real = 'live', mislabelled = 'sandbox' }}\n"
        )
    };
    let agent = Example::edited("guaranteed_seller", "", |shipped| {
        let head = shipped.split("[upstream.mock]").next().unwrap();
        format!("{head}{sandbox}{live}{}{}", caller("qa", "sandbox"), caller("buyer", "live"))
    });
    let client = |name: &str| Client::mcp(agent.url()).unwrap().bearer(format!("{name}-token"));
    // Guarded as a deployed agent would be, so each write needs the seller's word that it is a test.
    let runner = |account: &str, live: &str| {
        Runner::new(&client("qa"))
            .guard_loopback()
            .value("live_account_id", account)
            .value("cancels_by_hand", true)
            .value("start_time", "asap")
            .agent("live", &client(live))
    };

    let right = runner("real", "buyer");
    for id in ["envelope", "live/media_buy", "modes/isolation", "modes/controller_gate"] {
        let report = run(&right, id).await;
        report.assert_passed();
        assert!(report.steps().all(|(_, step)| !step.overlay), "{report:#}");
    }
    let wrong = runner("mislabelled", "qa");
    assert_eq!(failed(&run(&wrong, "modes/isolation").await), ["read_live"]);
    assert_eq!(
        failed(&run(&wrong, "modes/controller_gate").await),
        ["closed_to_live_account", "not_listed", "not_declared", "looks_made_up"]
    );
}

/// A seller with one set of books for every account, which buys again when a request is repeated.
async fn careless() -> Agent {
    let bought = AtomicUsize::new(0);
    let tools =
        "get_products create_media_buy update_media_buy get_media_buys get_media_buy_delivery";
    Agent::new(tools, move |call| {
        let mut answer = match call.tool.as_str() {
            "get_products" => json!({ "cache_scope": "public", "products": [adcp_tests::buyer::product("p")] }),
            "create_media_buy" => json!({ "media_buy_id": format!("buy-{}", bought.fetch_add(1, Ordering::SeqCst)) }),
            "update_media_buy" => json!({ "media_buy_id": call.input["media_buy_id"], "revision": 2 }),
            _ => json!({ "media_buys": [{ "media_buy_id": call.input["media_buy_ids"][0], "status": "active" }] }),
        };
        answer["status"] = "completed".into();
        answer["sandbox"] = (call.input["account"]["sandbox"] == true).into();
        answer["context"] = call.input.get("context").cloned().unwrap_or(json!({}));
        answer
    })
    .await
}

#[tokio::test]
async fn a_seller_that_buys_twice_fails_and_both_buys_are_canceled() {
    let agent = careless().await;
    let report = run(&agent.runner(), "live/media_buy").await;
    assert!(
        ["read_buy", "is_canceled"].iter().all(|step| failed(&report).contains(step)),
        "{report:#}"
    );
    let canceled: Vec<_> =
        agent.inputs("update_media_buy").iter().map(|sent| sent["media_buy_id"].clone()).collect();
    assert_eq!(canceled, ["buy-1", "buy-0"]);
}

#[tokio::test]
async fn a_seller_that_shows_a_test_buy_to_a_live_account_fails() {
    let agent = careless().await;
    assert_eq!(
        run(&agent.runner(), "modes/isolation").await.counts().passed
            + agent.inputs("create_media_buy").len(),
        0
    );
    let report = run(&agent.runner().value("live_account_id", "real"), "modes/isolation").await;
    assert_eq!(failed(&report), ["buy_is_left_out", "buy_is_not_found", "buy_is_hidden"]);
}
