use serde_json::{Value, json};

use crate::{Agent, account, column, refusal};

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
