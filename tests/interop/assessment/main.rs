//! The official runner's full assessment of each example agent, against the official mock.
//!
//! `ADCP_BLESS=1` rewrites the lists in `passes` from the run. Each run's report is left in
//! `target/tmp/assessment`.

mod ad_servers;
mod any_upstream;
mod broken;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use adcp_tests::detector::{self, Detector};
use adcp_tests::examples::Example;
use adcp_tests::peers::{ExampleAgent, OfficialMock, Referee, Report, Set, Step, Verdict};
use adcp_tests::programs::{binary, root};

/// An example, and how it is assessed.
struct Agent {
    example: &'static str,
    /// Its specialism, which is also its mock's name.
    specialism: &'static str,
    /// The id of its specialism's own storyboard, of which no step may be skipped.
    storyboard: &'static str,
    kit: &'static str,
}

/// Makes a test of each example on each set.
macro_rules! assess {
    ($($example:ident: $specialism:literal, $storyboard:literal, $kit:literal;)*) => {$(
        mod $example {
            const AGENT: super::Agent =
                super::Agent { example: stringify!($example), specialism: $specialism, storyboard: $storyboard, kit: $kit };

            #[test]
            fn set_3_1() {
                AGENT.assess(super::Set::V3_1, "3.1");
            }

            #[test]
            fn set_3_2() {
                AGENT.assess(super::Set::V3_2, "3.2");
            }

            #[test]
            #[ignore = "it measures the official example, for the table in the manual"]
            fn official() {
                AGENT.measure_official();
            }
        }
    )*};
}

assess! {
    guaranteed_seller: "sales-guaranteed", "sales_guaranteed", "acme-outdoor";
    non_guaranteed_seller: "sales-non-guaranteed", "sales_non_guaranteed", "acme-outdoor";
    social_seller: "sales-social", "sales_social", "acme-outdoor";
    signals_agent: "signal-marketplace", "signal_marketplace", "acme-outdoor";
    creative_template_agent: "creative-template", "creative_template", "acme-outdoor";
    creative_ad_server_agent: "creative-ad-server", "creative_ad_server", "acme-outdoor";
    si_agent: "sponsored-intelligence", "si_baseline", "acme-outdoor";
}

fn name(step: &Step) -> String {
    format!("{}:{}", step.storyboard, step.id)
}

fn lines(file: &Path) -> Vec<String> {
    let text =
        std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(str::to_owned)
        .collect()
}

/// Each excepted step, with its evidence.
fn exceptions() -> Vec<(String, String)> {
    let split =
        |line: String| line.split_once(' ').map(|(step, why)| (step.to_owned(), why.to_owned()));
    let lines = lines(&root().join("tests/interop/exceptions.txt"));
    lines
        .into_iter()
        .map(|line| split(line).expect("an exception is `STORYBOARD:STEP evidence`"))
        .collect()
}

fn must_pass(example: &str, set: &str) -> PathBuf {
    root().join(format!("tests/interop/assessment/passes/{example}-{set}.txt"))
}

/// Fails if a step failed that is not excepted, or if one that must pass did not.
fn hold_to_list(report: &Report, agent: &str, release: &str) {
    keep(report, &format!("{}-{release}", agent));
    println!("{} on set {release}: {report}", agent);

    let (list, passed) =
        (must_pass(agent, release), report.passed().map(name).collect::<BTreeSet<_>>());
    if std::env::var_os("ADCP_BLESS").is_some() {
        std::fs::write(&list, passed.iter().map(|step| format!("{step}\n")).collect::<String>())
            .unwrap();
    }
    let excepted: BTreeSet<String> = exceptions().into_iter().map(|(step, _)| step).collect();
    let failed: Vec<String> =
        report.failed().map(name).filter(|step| !excepted.contains(step)).collect();
    assert!(failed.is_empty(), "these steps failed: {failed:#?}");
    let lost: Vec<String> =
        lines(&list).into_iter().filter(|step| !passed.contains(step)).collect();
    assert!(lost.is_empty(), "these steps no longer pass: {lost:#?}");
}

impl Agent {
    fn measure_official(&self) {
        let mock = OfficialMock::start(self.specialism);
        let agent =
            ExampleAgent::start(self.specialism, &mock.url, &format!("demo-{}-v1", self.kit));
        let report = Referee::new(&agent.url).kit(self.kit).full();
        println!("the official {} example on set 3.1: {report}", self.specialism);
        assert!(report.passed().next().is_some(), "the official example did not run");
    }

    fn assess(&self, set: Set, release: &str) {
        let mock = OfficialMock::start(self.specialism);
        let agent = Example::start(self.example, &mock.url);
        let report = Referee::new(agent.url()).set(set).kit(self.kit).full();
        hold_to_list(&report, self.example, release);

        let own: Vec<&Step> =
            report.steps.iter().filter(|step| step.storyboard == self.storyboard).collect();
        assert!(
            own.iter().any(|step| step.verdict == Verdict::Passed),
            "{} did not run",
            self.storyboard
        );
        let lacking = |step: &&Step| matches!(&step.verdict, Verdict::Skipped(why) if why.starts_with("missing") || why.starts_with("prerequisite"));
        // The runner should make this check itself, and takes its name for that of a tool. See below.
        let runners_own = |step: &&Step| step.id == "expect_substitution_safe";
        let skipped: Vec<_> =
            own.into_iter().filter(|step| lacking(step) && !runners_own(step)).collect();
        assert!(skipped.is_empty(), "steps of its own specialism were skipped: {skipped:#?}");
    }
}

/// The official runner lacks the check of a preview's catalog values, so ours makes it.
#[test]
fn the_social_seller_passes_the_step_that_the_official_runner_cannot_run() {
    let mock = OfficialMock::start("sales-social");
    let agent = Example::start("social_seller", &mock.url);
    let ours = Referee::new(agent.url()).runner(binary("adcp"));
    let report =
        ours.arg("--contract").arg("substitution_observer_runner").storyboard("sales_social");
    let verdict = report.verdict("sales_social", "expect_substitution_safe");
    assert_eq!(verdict, Some(&Verdict::Passed), "{report}");
}

/// The shipped configuration has no verifier, since the official mocks have none.
#[tokio::test(flavor = "multi_thread")]
async fn with_a_verifier_a_seller_passes_the_storyboards_that_need_one() {
    let (mock, detector) =
        (OfficialMock::start("sales-guaranteed"), Detector::default().spawn().await);
    let verifier = format!(
        "[[verifier]]\nagent_url = 'https://verifier.example'\nurl = '{}'\ntoken = '{}'\nmode = 'mock'",
        detector.url(),
        detector::TOKEN
    );
    for (set, name) in
        [(Set::V3_1, "provenance_truth_of_claim"), (Set::V3_2, "provenance_audit_observation")]
    {
        let agent = Example::edited("guaranteed_seller", &mock.url, |config| config + &verifier);
        let referee = Referee::new(agent.url()).set(set);
        let storyboard = format!("media_buy_seller/{name}");
        let report = tokio::task::block_in_place(|| referee.storyboard(&storyboard));
        assert_eq!((report.failed().count(), report.skipped().count()), (0, 0), "{report}");
        assert!(report.passed().count() >= 3, "{report}");
    }
}

fn keep(report: &Report, name: &str) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("assessment");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(format!("{name}.json")), report.raw.to_string()).unwrap();
    let line = |step: &Step| {
        format!("{:?} {} {:.600}\n", step.verdict, self::name(step), step.detail.replace('\n', " "))
    };
    std::fs::write(
        folder.join(format!("{name}.txt")),
        report.steps.iter().map(line).collect::<String>(),
    )
    .unwrap();
}

#[test]
fn each_exception_has_evidence() {
    for (step, evidence) in exceptions() {
        assert!(step.contains(':') && evidence.split(' ').count() > 5, "{step} has no evidence");
    }
}

#[test]
fn the_guaranteed_seller_must_pass_twice_the_official_examples_103_steps() {
    assert!(lines(&must_pass("guaranteed_seller", "3.1")).len() >= 206);
}

#[test]
fn the_guaranteed_seller_has_at_most_900_lines_with_all_of_its_modules() {
    let folders =
        ["guaranteed_seller", "publisher"].map(|folder| root().join("adcp/examples").join(folder));
    let files = folders.iter().flat_map(|folder| adcp_tests::peers::files(folder, "rs"));
    let count: usize =
        files.map(|file| std::fs::read_to_string(file).unwrap().lines().count()).sum();
    assert!(count <= 900, "it has {count} lines");
}

#[test]
fn no_example_asks_for_the_mode_or_has_a_controller() {
    let examples = root().join("adcp/examples");
    // Each agent has a folder of its own.
    let files = adcp_tests::peers::files(&examples, "rs").into_iter();
    // The console's demo has a resolver of its own, and is no adapter.
    let others = [examples.clone(), examples.join("console")];
    for file in files.filter(|file| !others.iter().any(|own| file.parent() == Some(own))) {
        let source = std::fs::read_to_string(&file).unwrap();
        for sign in [
            ".mode()",
            ".mock()",
            ".sandbox()",
            " Mode::",
            "comply_test_controller",
            "impl Controller",
        ] {
            assert!(!source.contains(sign), "{} has {sign}", file.display());
        }
    }
}

/// The specialism alone, with the scenarios that it requires, on an agent that has seen nothing else.
#[test]
fn sales_guaranteed_passes_whole_and_its_order_reaches_the_official_mock() {
    let mock = OfficialMock::start("sales-guaranteed");
    let agent = Example::start("guaranteed_seller", &mock.url);
    let report = Referee::new(agent.url()).storyboard("sales_guaranteed");
    assert_eq!(report.failed().count(), 0, "{report}");
    let own = |step: &&Step| step.storyboard == "sales_guaranteed";
    assert_eq!(
        (report.passed().filter(own).count(), report.skipped().filter(own).count()),
        (8, 0),
        "{report}"
    );

    let read = async {
        adcp::wire::http::client()
            .no_proxy()
            .build()?
            .get(format!("{}/_debug/traffic", mock.url))
            .send()
            .await?
            .json()
            .await
    };
    let traffic: reqwest::Result<serde_json::Value> =
        tokio::runtime::Runtime::new().unwrap().block_on(read);
    assert!(traffic.unwrap()["traffic"]["POST /v1/orders"].as_u64() > Some(0));
}
