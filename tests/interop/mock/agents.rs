//! The official example agents get the same verdicts on our mock as on the official one.
//!
//! By default each runs its own specialism's storyboards. `ADCP_MOCK_FULL=1` runs full assessments.

use std::collections::{BTreeMap, BTreeSet};

use adcp::testing::MockServer;
use adcp_tests::peers::{ExampleAgent, OfficialMock, Referee, Verdict};

/// The verdict of each step, by storyboard, phase and id.
type Verdicts = BTreeMap<[String; 3], Vec<Verdict>>;

fn grade(specialism: &str, upstream: &str) -> Verdicts {
    let kit = if specialism == "sponsored-intelligence" { "nova-motors" } else { "acme-outdoor" };
    let agent = ExampleAgent::start(specialism, upstream, &format!("demo-{kit}-v1"));
    let referee = Referee::new(&agent.url).kit(kit);
    let report = match specialism {
        _ if std::env::var_os("ADCP_MOCK_FULL").is_some() => referee.full(),
        // This specialism's own storyboard has no steps. Its protocol's has.
        "sponsored-intelligence" => referee.storyboard("si_baseline"),
        _ => referee.storyboard(&specialism.replace('-', "_")),
    };
    println!("{specialism}: {}", report.to_string().lines().last().unwrap());
    assert!(report.passed().count() > 0, "{report}");
    let mut verdicts = Verdicts::new();
    for step in report.steps {
        verdicts.entry([step.storyboard, step.phase, step.id]).or_default().push(step.verdict);
    }
    verdicts
}

fn differences<'a>(one: &'a Verdicts, other: &'a Verdicts) -> BTreeSet<&'a [String; 3]> {
    one.keys().chain(other.keys()).filter(|step| one.get(*step) != other.get(*step)).collect()
}

async fn same_verdicts(specialism: &str) {
    let on_official = || grade(specialism, &OfficialMock::start(specialism).url);
    let mock = MockServer::spawn(specialism).await.unwrap();
    let (official, ours) = (on_official(), grade(specialism, mock.url()));
    let traffic = mock.traffic().await.unwrap();
    let differing = differences(&official, &ours);
    println!(
        "{specialism}: {} of {} steps differ, over {} calls",
        differing.len(),
        official.len(),
        traffic.total()
    );
    assert!(
        traffic.routes().any(|(route, _)| !route.contains("/_")),
        "the agent did not use the mock: {traffic:?}"
    );
    assert!(differing.len() * 50 <= official.len(), "over 2% differ: {differing:#?}");
    if !differing.is_empty() {
        let again = on_official();
        let unsteady = differences(&official, &again);
        assert!(
            differing.is_subset(&unsteady),
            "{differing:#?} differ, but only {unsteady:#?} are unsteady"
        );
    }
}

crate::for_each_specialism!(
    same_verdicts,
    ignore = "it takes minutes, and the official agents time out on a busy machine"
);
