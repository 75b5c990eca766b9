//! What is sent, and how one step bears on the next.

use adcp::storyboard::{Context, Reading, Verdict, run_step};
use serde_json::{Value, json};

use crate::agent::{Agent, assert_verdicts, refusal, run, steps, story};

/// Refuses a request that has `refuse`, and echoes any other.
async fn echo(tools: &str) -> Agent {
    Agent::new(tools, |call| {
        if call.input["refuse"] == true {
            refusal("INVALID_REQUEST")
        } else {
            json!({ "got": call.input })
        }
    })
    .await
}

#[tokio::test]
async fn an_invalid_request_goes_as_written_and_the_agents_answer_is_graded() {
    let story = steps(
        "id: a, task: create_media_buy, expect_error: true, negative_path: schema_invalid, omit_idempotency_key: true, sample_request: { packages: [{ budget: -500 }] }",
    );
    let lax = echo("create_media_buy").await;
    assert_verdicts(&lax.run(&story).await, "failed");
    assert_eq!(
        lax.inputs("create_media_buy"),
        [
            json!({ "packages": [{ "budget": -500 }], "adcp_major_version": 3, "adcp_version": "3.2" })
        ]
    );
    assert_verdicts(
        &Agent::new("create_media_buy", |_| refusal("INVALID_REQUEST")).await.run(&story).await,
        "passed",
    );
}

#[tokio::test]
async fn an_oversized_answer_fails_even_a_step_that_expects_an_error() {
    let agent = Agent::new("get_products", |_| json!({ "text": "x".repeat(100_000) })).await;
    let report = steps("id: a, task: get_products, expect_error: true")
        .run(&agent.client().max_answer_bytes(10_000))
        .await
        .unwrap();
    assert_verdicts(&report, "failed");
    assert!(report.to_string().contains("limit of 10000 bytes"), "{report}");
}

#[tokio::test]
async fn tokens_are_replaced_and_never_sent() {
    let story = steps(
        "id: a, task: get_products, sample_request: { key: '$generate:uuid_v4#k', n: 7, quoted: $test_kit.quoted }, context_outputs: [{ key: n, path: got.n }, { key: quoted, path: got.quoted }]
         id: b, task: get_products, context_inputs: [{ key: n, inject_at: 'deep[0].n' }], sample_request: { key: '$generate:uuid_v4#k', n: $context.n, quoted: $context.quoted, text: 'n={{prior_step.a.got.n}} {{MACRO}}' }
         id: c, task: get_products, sample_request: { n: [$context.never] }
         id: d, task: get_products, expect_error: true, sample_request: { n: '{{prior_step.c.n}}' }
         id: e, task: get_products, sample_request: { n: $test_kit.never }",
    );
    let agent = echo("get_products").await;
    let report = run(agent.runner().test_kit(json!({ "quoted": "$test_kit.other" })), &story).await;
    assert_verdicts(
        &report,
        "passed passed prerequisite_failed prerequisite_failed not_applicable",
    );
    let [a, b] = &agent.inputs("get_products")[..] else { panic!("two calls were to be made") };
    assert_eq!((a["key"].as_str().unwrap().len(), &a["key"]), (36, &b["key"]));
    assert_eq!(
        json!([b["n"], b["deep"], b["text"], b["quoted"]]),
        json!([7, [{ "n": 7 }], "n=7 {{MACRO}}", "$test_kit.other"])
    );
}

#[tokio::test]
async fn a_context_survives_json_between_steps() {
    let story = steps(
        "id: a, task: get_products, contributes_to: flag, sample_request: { key: '$generate:uuid_v4#k' }, context_outputs: [{ key: key, path: got.key }]
         id: b, task: get_products, sample_request: { key: '$generate:uuid_v4#k' }, validations: [{ check: field_equals_context, path: got.key, context_key: key }]
         id: c, task: assert_contribution, validations: [{ check: any_of, allowed_values: [flag] }]",
    );
    let (client, mut saved) = (echo("get_products").await.client(), "{}".to_owned());
    for step in story.steps() {
        let (result, context) =
            run_step(&client, step, serde_json::from_str::<Context>(&saved).unwrap())
                .await
                .unwrap();
        assert_eq!(result.verdict, Verdict::Passed, "{result}");
        saved = serde_json::to_string(&context).unwrap();
    }
    assert!(serde_json::from_str::<Value>(&saved).unwrap()["key"].is_string());
}

#[tokio::test]
async fn a_failed_step_leaves_no_value_and_stops_the_stateful_ones_that_depend_on_it() {
    let story = story(
        "phases:
  - { id: one, steps: [{ id: a, task: get_products, stateful: true, sample_request: { n: 1 }, context_outputs: [{ key: n, path: got.n }, { key: m, path: got.m }] }] }
  - { id: two, steps: [{ id: b, task: get_products, stateful: true }, { id: c, task: get_products }, { id: d, task: get_products, sample_request: { n: $context.n } }] }
  - { id: three, depends_on: [], steps: [{ id: e, task: get_products, stateful: true }] }",
    );
    assert_verdicts(
        &echo("get_products").await.run(&story).await,
        "failed prerequisite_failed passed prerequisite_failed passed",
    );
}

#[tokio::test]
async fn a_missing_tool_stops_later_steps_unless_it_is_alone_or_has_a_stand_in() {
    let agent = echo("list_accounts get_products").await;
    for (peer, expected) in [
        ("", "missing_tool passed"),
        (
            "{ id: b, task: list_accounts, stateful: true }",
            "missing_tool prerequisite_failed prerequisite_failed",
        ),
        (
            "{ id: b, task: list_accounts, stateful: true, provides_state_for: a }",
            "peer_substituted passed passed",
        ),
        (
            "{ id: b, task: list_accounts, stateful: true, provides_state_for: a, sample_request: { refuse: true } }",
            "missing_tool failed prerequisite_failed",
        ),
    ] {
        let yaml = format!(
            "phases:\n  - {{ id: one, steps: [{{ id: a, task: sync_accounts, stateful: true }}, {peer}] }}\n  - {{ id: two, steps: [{{ id: c, task: get_products, stateful: true }}] }}"
        );
        assert_verdicts(&agent.run(&story(&yaml)).await, expected);
    }
}

#[tokio::test]
async fn one_branch_is_enough() {
    let agent = echo("get_products").await;
    for (second, expected) in
        [(false, "peer_branch_taken passed passed"), (true, "failed failed failed")]
    {
        let branch = |id, refuse| {
            format!(
                "  - {{ id: {id}, optional: true, branch_set: {{ id: way }}, steps: [{{ id: {id}, task: get_products, stateful: true, contributes: true, sample_request: {{ refuse: {refuse} }} }}] }}\n"
            )
        };
        let end = "  - { id: end, steps: [{ id: end, task: assert_contribution, validations: [{ check: any_of, allowed_values: [way] }] }] }";
        assert_verdicts(
            &agent
                .run(&story(&format!("phases:\n{}{}{end}", branch("a", true), branch("b", second))))
                .await,
            expected,
        );
    }
}

#[tokio::test]
async fn gates() {
    let agent = Agent::new(
        "get_adcp_capabilities get_products",
        |_| json!({ "supported_protocols": ["signals"], "media_buy": {} }),
    )
    .await;
    for (of_story, of_phase, expected) in [
        ("requires_capability: { path: supported_protocols, contains: signals }", "", "passed"),
        (
            "requires_capability: { path: supported_protocols, not_contains: signals }",
            "",
            "capability_unsupported",
        ),
        (
            "requires_capability: { path: media_buy.supports_proposals, equals: false }",
            "",
            "passed",
        ),
        ("requires: [controller]", "", "missing_test_controller"),
        ("requires: [seeded_state]", "", "requirement_unmet"),
        ("requires: [multi_agent]", "", "requirement_unmet"),
        ("required_tools: [get_signals, get_products]", "", "passed"),
        ("required_tools: [get_signals]", "", "missing_tool"),
        (
            "required_any_of_tools: [{ tools: [sync_accounts, list_accounts] }]",
            "",
            "requirement_unmet",
        ),
        ("", "requires_capability: { path: creative, present: true }", "not_applicable"),
        ("context: { n: 1 }", "skip_if: '!context.n || context.n == 2'", "passed"),
        ("context: { n: 2 }", "skip_if: '!context.n || context.n == 2'", "phase_skipped"),
    ] {
        let yaml = format!(
            "{of_story}\nphases: [{{ id: p, steps: [{{ id: a, task: get_products }}], {of_phase} }}]"
        );
        assert_verdicts(&agent.run(&story(&yaml)).await, expected);
    }
}

#[tokio::test]
async fn a_step_goes_to_the_agent_that_it_names() {
    let story = story(
        "requires: [multi_agent]\nphases: [{ id: p, steps: [{ id: a, task: get_products }, { id: b, task: sync_plans, agent: governance }] }]",
    );
    let (seller, governance) = (echo("get_products").await, echo("sync_plans").await);
    assert_verdicts(
        &run(seller.runner().agent("governance", &governance.client()), &story).await,
        "passed passed",
    );
    assert_eq!(governance.inputs("sync_plans").len(), 1);
}

#[tokio::test]
async fn a_step_chooses_its_credentials() {
    let story = steps(
        "id: a, task: list_creatives, auth: none
         id: b, task: $test_kit.auth.probe_task, auth: { type: api_key, from_test_kit: true }
         id: c, task: list_creatives, auth: { type: basic, from_test_kit: auth.basic }
         id: d, task: list_creatives, auth: { type: api_key, value_strategy: random_invalid }",
    );
    let agent = Agent::new(
        "list_creatives",
        |call| json!({ "start": call.authorization.as_ref().map(|sent| &sent[..10]) }),
    )
    .await;
    let report = run(
        agent.runner().test_kit(
            json!({ "auth": { "api_key": "kit-key", "basic": { "credentials": "u:p" } } }),
        ),
        &story,
    )
    .await;
    let starts: Value =
        report.steps().map(|(_, step)| step.response.as_ref().unwrap()["start"].clone()).collect();
    assert_eq!(starts, json!([null, "Bearer kit", "Basic dTpw", "Bearer inv"]));
}

const SEEDED: &str = "prerequisites: { controller_seeding: true }
fixtures: { products: [{ product_id: p, channels: [ctv] }], pricing_options: [{ product_id: p, pricing_option_id: o }] }
phases: [{ id: p, steps: [{ id: buy, task: create_media_buy, sample_request: { packages: [{ product_id: p, pricing_option_id: o }] } }] }]";

#[tokio::test]
async fn fixtures_are_seeded_first_and_counted_apart() {
    for (to_price, expected) in [
        (json!({ "success": true }), "seeded seeded passed"),
        (
            json!({ "success": false, "error": "INVALID_PARAMS" }),
            "seeded failed controller_seeding_failed",
        ),
        (
            json!({ "success": false, "error": "UNKNOWN_SCENARIO" }),
            "fixture_seed_unsupported fixture_seed_unsupported fixture_seed_unsupported",
        ),
    ] {
        let answer = move |call: &crate::agent::Call| {
            if call.input["scenario"] == "seed_pricing_option" {
                to_price.clone()
            } else {
                json!({ "success": true })
            }
        };
        let agent = Agent::new("create_media_buy comply_test_controller", answer).await;
        assert_verdicts(&agent.run(&story(SEEDED)).await, expected);
        assert_eq!(
            agent.inputs("comply_test_controller")[1]["params"],
            json!({ "product_id": "p", "fixture": { "channels": ["ctv"] } })
        );
    }
    assert_verdicts(
        &echo("create_media_buy").await.run(&story(SEEDED)).await,
        &["missing_test_controller"; 3].join(" "),
    );
}

#[tokio::test]
async fn a_fixture_may_be_found_among_the_agents_own_products() {
    let resolution = "fixture_resolution:
  products: [{ handle: p, strategies: [seed, discover], match: [{ path: /channels, operator: contains_all, value: [ctv] }] }]
  pricing_options: [{ product_handle: p, handle: o, strategies: [discover], match: [{ path: /floor_price, operator: present }] }]";
    for (channel, expected) in [
        ("ctv", "seeded seeded passed"),
        ("radio", "fixture_unsatisfied storyboard_stopped storyboard_stopped"),
    ] {
        let product = move |id| json!({ "product_id": id, "channels": [channel], "pricing_options": [{ "pricing_option_id": "fixed" }, { "pricing_option_id": "open", "floor_price": 1 }] });
        let agent = Agent::new("get_products create_media_buy", move |call| {
            match call.input["pagination"]["cursor"].as_str() {
                None => {
                    json!({ "products": [product("z")], "pagination": { "has_more": true, "cursor": "next" } })
                }
                Some(_) => json!({ "products": [product("a")] }),
            }
        });
        let agent = agent.await;
        let report = agent.run(&story(&format!("{resolution}\n{SEEDED}"))).await;
        assert_verdicts(&report, expected);
        let records = &report.to_file_json()["fixture_resolutions"];
        let tried = [0, 1].map(|at| &records[0]["strategies_attempted"][at]["disposition"]);
        assert_eq!(
            json!([tried, records[0]["status"], records[1]["seller_ids"]]),
            match channel {
                "ctv" =>
                    json!([["unavailable", "resolved"], "resolved", { "product_id": "a", "pricing_option_id": "open" }]),
                _ => json!([["unavailable", "unavailable"], "unsatisfied", null]),
            }
        );
        let bought: Vec<_> =
            agent.inputs("create_media_buy").iter().map(|buy| buy["packages"][0].clone()).collect();
        assert_eq!(
            bought,
            Vec::from_iter(
                (channel == "ctv")
                    .then(|| json!({ "product_id": "a", "pricing_option_id": "open" }))
            )
        );
    }
}

#[tokio::test]
async fn assets_come_from_the_kit_or_nothing_is_bought() {
    let story = steps(
        "id: find, task: get_products, context_outputs: [{ key: format, path: params }]
         id: buy, task: create_media_buy, sample_request: {}
         id: sync, task: sync_creatives, sample_request: { assets: { $build_assets_from_format: $context.format } }",
    );
    let kit = json!({ "assets": { "images": [{ "url": "big", "width": 728, "height": 90 }, { "url": "small", "width": 300, "height": 250 }] } });
    for (width, expected) in
        [(300, "passed passed passed"), (1, "passed storyboard_stopped fixture_unavailable")]
    {
        let params = json!({ "params": { "width": width, "slots": [{ "asset_group_id": "main", "asset_type": "image", "required": true }] } });
        let agent =
            Agent::new("get_products create_media_buy sync_creatives", move |_| params.clone())
                .await;
        assert_verdicts(&run(agent.runner().test_kit(kit.clone()), &story).await, expected);
        let sent: Vec<_> = agent
            .inputs("sync_creatives")
            .iter()
            .map(|sync| sync["assets"]["main"]["url"].clone())
            .collect();
        assert_eq!(sent, Vec::from_iter((width == 300).then_some("small")));
    }
}

#[tokio::test]
async fn a_value_may_be_kept_from_a_tasks_result() {
    let story = steps(
        "id: a, task: create_media_buy, sample_request: {}, context_outputs: [{ key: id, path: task_completion.media_buy_id }]
         id: b, task: create_media_buy, sample_request: { id: $context.id }",
    );
    for (end, expected) in
        [("completed", "passed passed"), ("rejected", "failed prerequisite_failed")]
    {
        let agent =
            Agent::new("create_media_buy get_task_status", move |call| match call.tool.as_str() {
                "get_task_status" => json!({ "status": end, "result": { "media_buy_id": "m" } }),
                _ => json!({ "status": "submitted", "task_id": "t" }),
            });
        assert_verdicts(&agent.await.run(&story).await, expected);
    }
}

#[tokio::test]
async fn the_official_reading_completes_a_buy_from_earlier_answers() {
    let story = steps(
        "id: find, task: get_products, sample_request: {}
         id: buy, task: create_media_buy, sample_request: { start_time: '2001-01-01T00:00:00Z', end_time: '2099-01-01T00:00:00Z', packages: [{ budget: 5 }] }",
    );
    let mut product = adcp_tests::buyer::product("p");
    product["pricing_options"][0]["pricing_option_id"] = "o".into();
    let agent = Agent::new(
        "get_products create_media_buy",
        move |_| json!({ "status": "completed", "cache_scope": "public", "products": [product] }),
    )
    .await;
    run(agent.runner().brand("brand.example"), &story.reading(Reading::Official)).await;
    let buy = &agent.inputs("create_media_buy")[0];
    assert_eq!(
        json!([
            buy["packages"][0]["product_id"],
            buy["packages"][0]["pricing_option_id"],
            buy["account"]["operator"]
        ]),
        json!(["p", "o", "brand.example"])
    );
    assert!(
        buy["start_time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
            > jiff::Timestamp::now()
    );
    assert_eq!(buy["end_time"], "2099-01-01T00:00:00Z");
}
