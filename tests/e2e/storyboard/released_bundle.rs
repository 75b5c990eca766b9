//! How a storyboard with no account of its own is read, by the bundle that it lies in.

use adcp::storyboard::{Bundle, Storyboard};
use serde_json::{Value, json};

use crate::agent::{Agent, assert_verdicts};

/// A storyboard whose presence makes a bundle a released one.
const ISOLATED: &str = "id: isolated
fixtures: { accounts: [{ account_id: a, fixture: &own { brand: { domain: a.example }, operator: a.example, operator_unit: { id: desk } } }] }
phases: [{ id: p, steps: [{ id: a, task: list_creatives, sample_request: { account: *own } }] }]";

/// The storyboard as it is read in an earlier bundle and in a released one. No response has a schema.
pub fn in_both(yaml: &str) -> [Storyboard; 2] {
    [json!(["story"]), json!(["story", "isolated"])].map(|listed| {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        std::fs::create_dir(folder.path().join("universal")).unwrap();
        write("index.json", &json!({ "adcp_version": "3.2.7", "universal": listed }).to_string());
        write("universal/story.yaml", &format!("id: story\n{yaml}"));
        write("universal/isolated.yaml", ISOLATED);
        Bundle::with_schemas(folder.path(), folder.path()).unwrap().get("story").unwrap()
    })
}

const ACCOUNT: &str = "{ brand: { domain: harbor-tea.example }, operator: lantern-media.example }";

fn account() -> Value {
    json!({ "brand": { "domain": "harbor-tea.example" }, "operator": "lantern-media.example" })
}

async fn seller() -> Agent {
    let tools = "comply_test_controller sync_accounts get_products get_signals create_media_buy \
        get_media_buys list_creatives get_task_status";
    Agent::new(tools, |call| match call.tool.as_str() {
        "sync_accounts" => json!({ "accounts": [{ "brand": { "domain": "other.example" }, "operator": "other.example" }] }),
        "get_products" => json!({ "products": [{ "product_id": "leaf", "pricing_options": [
            { "pricing_option_id": "set_price", "pricing_model": "cpm", "fixed_price": 8 },
            { "pricing_option_id": "open_bid", "pricing_model": "cpm", "floor_price": 4 },
        ] }] }),
        "create_media_buy" => json!({ "status": "submitted", "task_id": "t" }),
        "get_task_status" => json!({ "status": "completed", "result": { "media_buy_id": "m" } }),
        _ => json!({ "success": true }),
    })
    .await
}

#[tokio::test]
async fn a_released_bundle_keeps_the_account_brand_and_seeded_ids_that_the_steps_name() {
    let [earlier, released] = in_both(&format!(
        "prerequisites: {{ controller_seeding: true }}
fixtures:
  products: [{{ product_id: test-product }}]
  pricing_options: [{{ product_id: test-product, pricing_option_id: test-pricing }}]
phases:
  - id: only
    steps:
      - {{ id: sync, task: sync_accounts, sample_request: {{}} }}
      - {{ id: find, task: get_products, sample_request: {{ account: {ACCOUNT} }} }}
      - id: buy
        task: create_media_buy
        sample_request: {{ account: {ACCOUNT}, packages: [{{ product_id: test-product, pricing_option_id: test-pricing }}] }}
        context_outputs: [{{ key: buy, path: task_completion.media_buy_id }}]
      - {{ id: force, task: comply_test_controller, sample_request: {{ account: {{ sandbox: true }}, scenario: simulate_delivery }} }}
      - {{ id: read, task: get_media_buys, sample_request: {{ account: {{ account_id: tea }} }} }}
      - {{ id: list, task: list_creatives, sample_request: {{}} }}"
    ));
    let agent = seller().await;
    agent.run(&released).await.assert_passed();
    let sent = |tool: &str| agent.inputs(tool).pop().unwrap();
    let (buy, own) = (sent("create_media_buy"), account());
    assert_eq!([&buy["brand"], &sent("get_products")["brand"]], [&own["brand"]; 2]);
    for tool in ["create_media_buy", "get_task_status", "list_creatives"] {
        assert_eq!(sent(tool)["account"], own, "{tool}");
    }
    assert_eq!(
        buy["packages"],
        json!([{ "product_id": "test-product", "pricing_option_id": "test-pricing", "budget": 1000.0 }])
    );
    assert_eq!(sent("get_media_buys")["account"], json!({ "account_id": "tea" }));
    let mut sandbox = own;
    sandbox["sandbox"] = true.into();
    let controlled = agent.inputs("comply_test_controller");
    assert_eq!(Vec::from_iter(controlled[1..].iter().map(|one| &one["account"])), [&sandbox; 3]);

    agent.run(&earlier).await.assert_passed();
    let buy = sent("create_media_buy");
    assert_eq!(
        json!([
            buy["account"]["operator"],
            buy["brand"]["domain"],
            buy["packages"][0]["product_id"]
        ]),
        json!(["other.example", "test.example", "leaf"])
    );
}

#[tokio::test]
async fn a_shared_budget_a_bidding_policy_and_a_wholesale_read_get_no_default_that_they_forbid() {
    for story in in_both(
        "phases:
  - id: only
    steps:
      - { id: find, task: get_products, sample_request: {} }
      - id: shared
        task: create_media_buy
        sample_request: { budget_allocation: { mode: seller_optimized }, packages: [{ product_id: leaf, pricing_option_id: open_bid }] }
      - id: policy
        task: create_media_buy
        sample_request: { packages: [{ product_id: leaf, pricing_option_id: open_bid, budget: 5, bidding: {} }] }
      - { id: feed, task: get_signals, sample_request: { discovery_mode: wholesale } }
      - { id: search, task: get_signals, sample_request: {} }",
    ) {
        let agent = seller().await;
        agent.run(&story).await.assert_passed();
        let terms = |buy: &Value| json!([buy["packages"][0]["budget"], buy["packages"][0]["bid_price"]]);
        let sent: Value = agent.inputs("create_media_buy").iter().map(terms).collect();
        assert_eq!(sent, json!([[null, null], [5, null]]));
        let reads = agent.inputs("get_signals");
        assert_eq!([0, 1].map(|at| reads[at].get("signal_spec").is_some()), [false, true]);
    }
}

#[tokio::test]
async fn a_released_bundle_sends_an_approved_request_as_written_and_reads_whole_conditions() {
    let [_, released] = in_both(
        "phases:
  - { id: buy, steps: [{ id: a, task: create_media_buy, sample_request: { governance_context: approval, packages: [] } }] }
  - { id: rare, skip_if: \"test_kit.kind != 'rare'\", steps: [{ id: b, task: get_products }] }",
    );
    let agent = seller().await;
    assert_verdicts(&agent.run(&released).await, "passed phase_skipped");
    let buy = &agent.inputs("create_media_buy")[0];
    assert_eq!(json!([buy["packages"], buy["brand"], buy["account"]]), json!([[], null, null]));
}
