//! Our storyboard runner, on the official bundles and beside the official runner.
//!
//! CI compares the two on one agent. For all of them, which takes about six CPU minutes:
//! `cargo test --features interop --test interop_storyboard -- --ignored --nocapture --skip another`.

mod signed_steps;
mod signing;

use std::collections::BTreeMap;

use adcp::storyboard::{Bundle, Storyboard};
use adcp_tests::examples::Example;
use adcp_tests::peers::{self, ExampleAgent, OfficialMock, Referee, Report, Set};
use adcp_tests::programs;
use serde_json::Value;

#[test]
fn every_official_storyboard_loads_and_is_supported() {
    for (version, count) in [("3.0.25", 63), ("3.1.18", 122), ("3.2.0-beta.5", 174)] {
        let all = Bundle::from_dir(peers::bundle(version)).unwrap().all().unwrap();
        assert_eq!(all.len(), count);
        all.iter()
            .for_each(|story| assert_eq!(story.unsupported(), [], "{version} {}", story.id()));
    }
}

#[test]
fn every_check_kind_of_the_runner_contract_is_known() {
    let contract =
        std::fs::read_to_string(Set::V3_2.bundle().join("universal/runner-output-contract.yaml"))
            .unwrap();
    let contract: Value = serde_saphyr::from_str(&contract).unwrap();
    let lists = ["authored_check_kinds", "cross_response_check_kinds"]
        .map(|list| contract[list].as_array().unwrap().clone());
    assert_eq!(lists.concat().len(), 32);
    for kind in lists.concat() {
        let members = "path: a, value: 1, pattern: a, context_key: a, match_keys: [a], source: { from: context, path: a }, target: { from: context, path: a }";
        let text = format!(
            "id: s\nphases: [{{ id: p, steps: [{{ id: a, task: get_products, validations: [{{ check: {kind}, {members} }}] }}] }}]"
        );
        assert_eq!(Storyboard::parse("s", &text).unwrap().unsupported(), []);
    }
}

/// Runs each runner on a fresh agent, ours if `example` names one.
fn compare(specialism: &str, example: Option<&str>, set: Set) {
    let (equal, all) = agreement(&format!("{specialism} {example:?} {set:?}"), |assess| {
        let mock = OfficialMock::start(specialism);
        let assess = |url: &str| assess(Referee::new(url).set(set));
        match example {
            Some(name) => assess(&Example::start(name, &mock.url).url()),
            None => assess(&ExampleAgent::start(specialism, &mock.url, "demo-acme-outdoor-v1").url),
        }
    });
    assert!(all > 100 && (all - equal) * 100 <= all);
}

/// How many steps get the same verdict and skip reason from both runners, and how many there are.
fn agreement(name: &str, run: impl Fn(&dyn Fn(Referee) -> Report) -> Report) -> (usize, usize) {
    let mut verdicts = BTreeMap::<_, [Option<_>; 2]>::new();
    let mut details = BTreeMap::<_, [String; 2]>::new();
    for (side, runner) in [None, Some(programs::binary("adcp"))].into_iter().enumerate() {
        let report = run(&|referee| runner.iter().fold(referee, Referee::runner).full());
        println!("{name}, runner {side}: {}", report.to_string().lines().last().unwrap());
        for step in report.steps {
            details.entry((step.storyboard.clone(), step.id.clone())).or_default()[side] =
                step.detail;
            verdicts.entry((step.storyboard, step.id)).or_default()[side] = Some(step.verdict);
        }
    }
    let differing: Vec<_> = verdicts
        .iter()
        .filter(|(_, [official, ours])| official != ours)
        .map(|(step, both)| (step, both, &details[step]))
        .collect();
    let equal = verdicts.len() - differing.len();
    println!("{name}: {equal} of {} equal\n{differing:#?}", verdicts.len());
    (equal, verdicts.len())
}

#[test]
#[ignore = "it needs a test agent, named by ADCP_AGENT_URL and ADCP_AUTH_TOKEN"]
fn verdicts_on_another_agent() {
    let [url, token] =
        ["ADCP_AGENT_URL", "ADCP_AUTH_TOKEN"].map(|name| std::env::var(name).expect(name));
    let (equal, all) = agreement(&url, |assess| assess(Referee::new(&url).bearer(&token)));
    assert_eq!(equal, all);
}

#[test]
fn verdicts_equal_the_official_runners_on_the_signals_example() {
    compare("signal-marketplace", None, Set::V3_1);
}

/// Makes a test of each agent on each set.
macro_rules! long_comparisons {
    ($($name:ident: $specialism:literal, $example:expr, $set:ident;)*) => {$(
        #[test]
        #[ignore = "takes minutes"]
        fn $name() {
            compare($specialism, $example, Set::$set);
        }
    )*};
}

long_comparisons! {
    our_guaranteed_seller_3_1: "sales-guaranteed", Some("guaranteed_seller"), V3_1;
    our_guaranteed_seller_3_2: "sales-guaranteed", Some("guaranteed_seller"), V3_2;
    official_guaranteed_3_1: "sales-guaranteed", None, V3_1;
    official_guaranteed_3_2: "sales-guaranteed", None, V3_2;
    official_non_guaranteed_3_1: "sales-non-guaranteed", None, V3_1;
    official_non_guaranteed_3_2: "sales-non-guaranteed", None, V3_2;
    official_signals_3_2: "signal-marketplace", None, V3_2;
}
