//! What the released 3.2 storyboards do and the earlier ones did not, each in a storyboard of our own.

use adcp::Client;
use adcp::storyboard::{Bundle, Outcome, Reading, Runner, Selection, Storyboard};
use adcp_tests::examples::Example;
use adcp_tests::programs;
use serde_json::{Value, json};

use crate::agent::{Agent, assert_verdicts, refusal, run, steps, story};
use crate::own::mock_server;

fn path(name: &str) -> std::path::PathBuf {
    programs::root().join(format!("tests/e2e/storyboard/released/{name}.yaml"))
}

fn released(name: &str) -> Storyboard {
    Storyboard::from_file(path(name)).unwrap().reading(Reading::Official)
}

#[tokio::test(flavor = "multi_thread")]
async fn accounts_that_differ_only_in_sandbox_are_both_test_accounts() {
    let (url, _mock) = mock_server("sales-non-guaranteed", &[]);
    let agent = Example::start("non_guaranteed_seller", &url);
    let client = Client::mcp(agent.url()).unwrap().bearer("demo-acme-outdoor-v1");
    // The second run seeds the same fixtures again.
    for _ in 0..2 {
        let report = run(Runner::new(&client).guard_loopback(), &released("twin_accounts")).await;
        report.assert_passed();
        assert!(report.step("twin_accounts", "real_by_name").unwrap().overlay);
    }
}

#[tokio::test]
async fn a_storyboard_with_an_account_of_its_own_keeps_it_and_bids_only_in_auctions() {
    let tools = "comply_test_controller get_products create_media_buy list_creatives";
    let agent = Agent::new(tools, |call| match call.tool.as_str() {
"comply_test_controller" => json!({ "success": true }),
"get_products" => json!({ "products": [{
    "product_id": "leaf",
            "format_ids": [],
    "format_options": [{ "format_kind": "image", "params": { "width": 160, "height": 600, "ssl_required": true } }],
    "pricing_options": [
        { "pricing_option_id": "set_price", "pricing_model": "cpm", "fixed_price": 8 },
        { "pricing_option_id": "open_bid", "pricing_model": "cpm", "floor_price": 4 },
    ],
}] }),
_ if call.input["packages"][0]["budget"] == 0 => refusal("BUDGET_TOO_LOW"),
_ => json!({ "status": "completed" }),
}).await;
    // An empty folder of schemas lets these answers hold only what the runner reads.
    let schemas = tempfile::tempdir().unwrap();
    let story =
        Bundle::builtin_with_schemas(schemas.path()).unwrap().file(path("requests")).unwrap();
    let report = agent.run(&story.reading(Reading::Official)).await;

    let own = json!({
        "brand": { "domain": "harbor-tea.example" }, "operator": "lantern-media.example",
        "operator_unit": { "id": "request-desk" }, "sandbox": true,
    });
    report.assert_passed();
    let buys = agent.inputs("create_media_buy");
    assert!(buys.iter().all(|buy| buy["account"] == own), "{buys:?}");
    let bids = |buy: &Value| -> Value {
        buy["packages"].as_array().unwrap().iter().map(|one| one["bid_price"].clone()).collect()
    };
    assert_eq!(
        buys.iter().map(bids).collect::<Value>(),
        json!([[null, 6.0, 9], [null], [6.0], [null]])
    );
    assert_eq!(
        json!([buys[0]["brand"], buys[0]["packages"][0]["budget"]]),
        json!([own["brand"], 1])
    );
    let lists = agent.inputs("list_creatives");
    let accounts: Value = lists.iter().map(|list| list["account"].clone()).collect();
    assert_eq!(accounts, json!([own, null]));
    assert_eq!(agent.inputs("comply_test_controller").last().unwrap()["account"], own);
}

#[tokio::test]
async fn a_storyboard_for_buyers_loads_and_is_skipped_with_nothing_sent() {
    let agent = Agent::new("create_media_buy", |_| json!({})).await;
    let report = agent.run(&released("buyer")).await;
    assert_verdicts(&report, "requirement_unmet");
    assert!(format!("{report:#}").contains("it grades a buyer"));
    assert!(agent.inputs("create_media_buy").is_empty());
}

#[tokio::test]
async fn a_build_probe_uses_a_recipe_or_a_format_with_no_limits() {
    let open = json!({ "capability_id": "any_image", "format": { "format_kind": "image", "technical_requirements_complete": true } });
    let sized = json!({ "capability_id": "tower", "format": { "format_kind": "image", "params": { "width": 160 } } });
    let previews = json!({ "capability_id": "tower", "operations": ["preview"] });
    let recipe = json!({ "match": [{ "path": "/capability_id", "operator": "equals", "value": "tower" }], "input": { "creative_id": "kettle" } });
    for (formats, recipes, expected) in [
        (json!([previews, open]), json!([]), json!([["any_image", "A poster of a teapot", null]])),
        (json!([open, sized]), json!([recipe]), json!([["tower", null, "kettle"]])),
        (json!([sized]), json!([]), json!([])),
        (json!([previews]), json!([recipe]), json!([])),
    ] {
        let creative = json!({ "supports_generation": true, "has_creative_library": true, "supported_formats": formats });
        let agent = Agent::new(
            "get_adcp_capabilities build_creative",
            move |_| json!({ "creative": creative }),
        )
        .await;
        let runner = agent.runner().test_kit(json!({ "creative_build_probes": recipes }));
        let report = run(runner, &released("build_probe")).await;
        let sent = agent.inputs("build_creative").into_iter().map(|sent| {
            json!([sent["target_capability_id"], sent["message"], sent["creative_id"]])
        });
        assert_eq!(sent.collect::<Value>(), expected);
        if expected == json!([]) {
            assert_verdicts(&report, "fixture_unsatisfied");
        }
    }

    let agent = Agent::new("build_creative", |_| json!({})).await;
    let runner =
        agent.runner().test_kit(json!({ "creative_build_probes": [{ "match": [], "input": {} }] }));
    let error = runner.run(&[released("build_probe")]).await.unwrap_err();
    assert!(error.cause_text().unwrap().contains("each needs a `match`"));
}

#[tokio::test]
async fn all_fields_present_names_each_item_at_fault_and_does_not_pass_on_none() {
    let story = steps(
        "id: a, task: list_accounts, validations: [{ check: all_fields_present, path: 'a[*].b.c' }]",
    );
    for (list, expected) in [
        (json!([{ "b": { "c": 0 } }]), Outcome::Passed),
        (
            json!([{}, { "b": { "c": 0 } }, { "b": { "c": null } }]),
            Outcome::Failed {
                expected: "a[*].b.c".into(),
                actual: json!(["/a/0/b/c", "/a/2/b/c"]),
            },
        ),
        (json!(7), Outcome::Failed { expected: "array".into(), actual: 7.into() }),
        (json!([]), Outcome::NotApplicable("there are no items to inspect".into())),
    ] {
        let report =
            Agent::new("list_accounts", move |_| json!({ "a": list })).await.run(&story).await;
        assert_eq!(report.step("story", "a").unwrap().checks[0].outcome, expected);
    }
}

#[tokio::test]
async fn advice_becomes_required_at_its_version_and_an_unknown_check_is_no_pass() {
    let story = steps(
        "id: due, task: ping, validations: [{ check: field_present, path: a, severity: advisory, expires_after_version: 0.0.1-0 }]
         id: later, task: ping, validations: [{ check: field_present, path: a, severity: advisory, expires_after_version: 999.0.0 }]
         id: unknown, task: ping, validations: [{ check: from_a_later_release }]
         id: unknown_advice, task: ping, validations: [{ check: from_a_later_release, severity: advisory, expires_after_version: 0.0.1 }]",
);
    let report =
        Agent::new("ping", |_| json!({})).await.run(&story.reading(Reading::Official)).await;
    assert_verdicts(&report, "failed passed not_applicable passed");
    assert_eq!(
        report.to_json()["failures"][0]["validation"]["severity_promoted_from_advisory"],
        true
    );
}

#[tokio::test]
async fn a_fixture_that_can_only_be_constructed_is_unsatisfied() {
    let story = story(
        "fixtures: { products: [{ product_id: leaf }] }
fixture_resolution: { products: [{ handle: leaf, strategies: [construct] }] }
phases: [{ id: p, steps: [{ id: a, task: get_products }] }]",
    );
    let report = Agent::new("get_products", |_| json!({})).await.run(&story).await;
    assert_verdicts(&report, "fixture_unsatisfied storyboard_stopped");
}

#[test]
fn the_new_members_are_checked_when_a_file_is_read() {
    for (step, cause) in [
        ("enrich_request: true, expect_error: true", "`enrich_request` needs"),
        ("validations: [{ check: all_fields_present, path: 'a[*]' }]", "one `[*]` and a field"),
        ("validations: [{ check: status_code, expires_after_version: soon }]", "such as 1.2.0"),
    ] {
        let text =
            format!("id: s\nphases: [{{ id: p, steps: [{{ id: a, task: ping, {step} }}] }}]");
        let error = Storyboard::parse("s.yaml", &text).unwrap_err();
        assert!(error.cause_text().unwrap().contains(cause), "{error:?}");
    }
}

#[tokio::test]
async fn a_storyboard_whose_scenario_is_missing_from_its_bundle_is_no_pass() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    std::fs::create_dir(folder.path().join("universal")).unwrap();
    write("index.json", r#"{ "adcp_version": "3.2.7", "universal": ["parent"] }"#);
    write(
        "universal/parent.yaml",
        "id: parent\nrequires_scenarios: [lost]\nphases: [{ id: p, steps: [{ id: a, task: list_tools }] }]",
    );
    let (agent, bundle) =
        (Agent::new("ping", |_| json!({})).await, Bundle::from_dir(folder.path()).unwrap());
    let report = agent.runner().comply(&bundle, &Selection::Capabilities).await.unwrap();
    assert_verdicts(&report, "not_applicable");
    assert!(format!("{report:#}").contains("unresolved_scenario_reference: the bundle lacks lost"));
}
