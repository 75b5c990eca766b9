use adcp::testing::{MockServer, Script};
use adcp_tests::examples::Example;
use serde_json::{Value, json};

use crate::{Agent, account, column, refusal, to_live};

async fn agent() -> Agent {
    Agent::live("signals_agent", "signal-marketplace").await
}

fn names(answer: &Value) -> Value {
    column(&column(&answer["signals"], "signal_ref"), "signal_id")
}

#[tokio::test]
async fn signals_are_looked_up_filtered_paged_and_versioned() {
    let agent = agent().await;
    let legacy = json!({ "source": "catalog", "data_provider_domain": "shopgrid.example", "id": "new_to_brand" });
    let exact = agent.read("get_signals", json!({ "signal_ids": [legacy] })).await;
    assert_eq!(
        (names(&exact), &exact["signals"][0]["signal_id"]),
        (json!(["new_to_brand"]), &legacy)
    );
    let refined = agent
        .read("get_signals", json!({ "signal_ids": [legacy], "signal_spec": "electric" }))
        .await;
    assert_eq!(names(&refined).as_array().unwrap()[..2], ["new_to_brand", "likely_ev_buyers"]);

    let filters = json!({ "max_cpm": 4, "min_coverage_percentage": 20 });
    let mut feed = json!({ "discovery_mode": "wholesale", "filters": filters, "pagination": { "max_results": 1 } });
    let first = agent.read("get_signals", feed.clone()).await;
    let mut next = feed.clone();
    next["pagination"]["cursor"] = first["pagination"]["cursor"].clone();
    let second = agent.read("get_signals", next).await;
    assert_eq!(
        (names(&first), names(&second)),
        (json!(["purchase_propensity"]), json!(["new_to_brand"]))
    );
    assert_eq!(second["pagination"]["has_more"], false);

    feed["if_wholesale_feed_version"] = second["wholesale_feed_version"].clone();
    let same = agent.read("get_signals", feed.clone()).await;
    assert_eq!((&same["unchanged"], same.get("signals")), (&json!(true), None));
    feed["filters"]["max_cpm"] = 3.5.into();
    assert_eq!(names(&agent.read("get_signals", feed).await), json!(["new_to_brand"]));
}

#[tokio::test]
async fn nothing_is_activated_until_the_whole_request_is_good() {
    let agent = agent().await;
    let (dsp, nowhere) = (
        json!({ "type": "platform", "platform": "the-trade-desk" }),
        json!({ "type": "platform", "platform": "other" }),
    );
    let good = json!({
        "account": account("a.example"),
        "signal_agent_segment_id": "ckhsh_us_evb_2024q4_001",
        "pricing_option_id": "tier_default_evb_cpm",
        "destinations": [dsp],
    });
    for (member, value, expected) in [
        ("destinations", json!([dsp, nowhere]), ("INVALID_REQUEST", "destinations[1]")),
        (
            "pricing_option_id",
            json!("tier_summit_evb_cpm"),
            ("INVALID_REQUEST", "pricing_option_id"),
        ),
        (
            "signal_agent_segment_id",
            json!("absent"),
            ("REFERENCE_NOT_FOUND", "signal_agent_segment_id"),
        ),
        ("governance_context", json!("made-up"), ("PERMISSION_DENIED", "governance_context")),
    ] {
        let mut bad = good.clone();
        bad[member] = value;
        assert_eq!(refusal(&agent.write("activate_signal", bad).await), expected);
    }
    assert_eq!(agent.mock.count("activations").await.unwrap(), 0);

    let activated = agent.write("activate_signal", good).await;
    assert_eq!(activated["deployments"][0]["activation_key"]["type"], "segment_id", "{activated}");
    let seen_by = async |brand| {
        let asked =
            json!({ "account": account(brand), "signal_spec": "electric", "destinations": [dsp] });
        agent.read("get_signals", asked).await["signals"][0]["deployments"].clone()
    };
    assert_eq!(seen_by("a.example").await, activated["deployments"]);
    assert_eq!(column(&seen_by("b.example").await, "is_live"), json!([false]));
}

fn activation(destination: Value) -> Value {
    json!({
        "account": account("a.example"),
        "signal_agent_segment_id": "ckhsh_us_evb_2024q4_001",
        "pricing_option_id": "tier_default_evb_cpm",
        "destinations": [destination],
    })
}

#[tokio::test]
async fn what_the_marketplace_cannot_do_is_refused_before_any_call() {
    let agent = agent().await;
    let seat = json!({ "type": "platform", "platform": "the-trade-desk", "account": "seat-7" });
    let agent_seat = json!({ "type": "agent", "agent_url": "https://wonderstruck.salesagents.example", "account": "7" });
    let mut ending = activation(json!({ "type": "platform", "platform": "the-trade-desk" }));
    ending["action"] = "deactivate".into();
    for (request, field) in [
        (activation(seat.clone()), "destinations[0].account"),
        (activation(agent_seat), "destinations[0].account"),
        (ending, "action"),
    ] {
        let answer = agent.write("activate_signal", request).await;
        assert_eq!(refusal(&answer), ("UNSUPPORTED_FEATURE", field));
    }
    for (request, field) in [
        (json!({ "signal_spec": "cars", "destinations": [seat] }), "destinations[0].account"),
        (json!({ "signal_spec": "cars", "countries": ["DE"] }), "countries"),
    ] {
        let answer = agent.read("get_signals", request).await;
        assert_eq!(refusal(&answer), ("UNSUPPORTED_FEATURE", field));
    }
    assert_eq!(agent.mock.traffic().await.unwrap().total(), 0);
}

#[tokio::test]
async fn a_test_account_is_warned_that_its_seat_was_not_applied() {
    let agent = Agent::mocked("signals_agent", "signal-marketplace").await;
    let seat = json!({ "type": "platform", "platform": "the-trade-desk", "account": "seat-7" });
    let activated = agent.write("activate_signal", activation(seat)).await;
    assert_eq!(column(&activated["deployments"], "account"), json!([null]), "{activated}");
    assert!(activated["message"].as_str().unwrap().contains("not applied"));
}

#[tokio::test]
async fn an_operators_own_rate_card_is_never_public_and_states_its_minimum() {
    let mock = MockServer::spawn("signal-marketplace").await.unwrap();
    let summit = |config: String| to_live(config).replace("\"op_pinnacle\"", "\"op_summit\"");
    let agent = Agent { example: Example::edited("signals_agent", mock.url(), summit), mock };
    let feed = json!({ "discovery_mode": "wholesale" });
    let own = json!({ "discovery_mode": "wholesale", "account": account("a.example") });
    for request in [feed, own] {
        let found = agent.read("get_signals", request).await;
        let signal = &found["signals"][0];
        assert_eq!(signal["pricing_options"][0]["cpm"], 4.5, "{found}");
        assert_eq!(found["cache_scope"], "account");
        assert!(signal["description"].as_str().unwrap().contains("minimum spend of 10000 USD"));
    }
}

#[tokio::test]
async fn an_activation_that_the_marketplace_has_ended_is_no_longer_live() {
    let agent = agent().await;
    let dsp = json!({ "type": "platform", "platform": "the-trade-desk" });
    let activated = agent.write("activate_signal", activation(dsp.clone())).await;
    assert_eq!(activated["deployments"][0]["is_live"], true, "{activated}");

    let ended = json!({
        "activation_id": "act", "cohort_id": "ckhsh_us_evb_2024q4_001", "destination_id": "dest_ttd_main",
        "status": "failed", "expires_at": "2099-01-01T00:00:00Z", "platform_segment_id": "seg",
    });
    let script = Script::matching("GET", "/activations/").status(200).body(ended);
    agent.mock.script(script).await.unwrap();
    let asked = json!({ "account": account("a.example"), "signal_spec": "electric", "destinations": [dsp] });
    assert_eq!(
        agent.read("get_signals", asked).await["signals"][0]["deployments"],
        json!([{ "type": "platform", "platform": "the-trade-desk", "is_live": false }])
    );
}
