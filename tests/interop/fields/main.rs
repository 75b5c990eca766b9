//! Sends each optional request field alone to each example, as a live caller, and finds what became of it.
//!
//! The tools come from the example's `tools/list`, and the fields from the schemas. A field's verdict
//! rests on what the upstream was sent and on what the buyer can read, never on the SDK's own classes.
//!
//! - `requests.yaml` has a plain request for each tool, to which one field is added at a time.
//! - `values.yaml` has a value for each field whose schema cannot give a sensible one.
//! - `expected.yaml` says how a field shows, if it is neither refused nor found upstream.
//!
//! Each example's verdicts are left in `target/tmp/fields`. `ADCP_FIELDS='TOOL FIELD'` sweeps only
//! what matches, with `*` for any text, and prints the evidence.

mod agent;
mod control;
mod evidence;
mod recorder;
mod schema;
mod stage;
mod sweep;
mod tables;
mod verdict;

use std::collections::BTreeMap;
use std::path::Path;

use adcp_tests::examples::Example;
use adcp_tests::peers::OfficialMock;

use self::agent::Agent;
use self::recorder::Recorder;
use self::sweep::Finding;
use self::tables::TABLES;

macro_rules! sweep {
    ($($example:ident),*) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
        async fn $example() {
            accepts_nothing_in_silence(stringify!($example)).await;
        }
    )*};
}

sweep!(
    guaranteed_seller,
    non_guaranteed_seller,
    social_seller,
    signals_agent,
    creative_template_agent,
    creative_ad_server_agent,
    si_agent
);

async fn accepts_nothing_in_silence(name: &'static str) {
    let setting = &TABLES.requests.examples[name];
    let mock = OfficialMock::start(&setting.mock);
    let recorder = Recorder::start(&mock.url).await;
    let example = Example::edited(name, recorder.url(), |config| {
        config.replace("upstream.mock", "upstream.live").replace("\"mock\"", "\"live\"")
            + &agent::callers(&setting.tenant)
    });
    let store = example.folder().join(format!("{name}.db"));
    let agent = Agent::new(name, example.url(), &store, recorder);

    let only = std::env::var("ADCP_FIELDS").ok();
    let findings = sweep::run(&agent, only.as_deref()).await;
    report(name, &findings);
    assert!(only.is_some() || !findings.is_empty(), "{name} lists no tools");
    let faults = findings.iter().filter(|finding| finding.verdict.is_fault());
    let faults: Vec<String> = faults.map(|finding| format!("{name} {finding}")).collect();
    assert!(
        faults.is_empty(),
        "{} fields are not accounted for:\n{}",
        faults.len(),
        faults.join("\n")
    );
}

/// Prints how many fields have each verdict, and leaves each field's in a file.
fn report(name: &str, findings: &[Finding]) {
    let mut counts = BTreeMap::<&str, usize>::new();
    for finding in findings {
        *counts.entry(finding.verdict.name()).or_default() += 1;
    }
    println!("{name}: {} fields, {counts:?}", findings.len());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fields");
    let lines: String = findings.iter().map(|finding| format!("{finding}\n")).collect();
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(format!("{name}.txt")), lines).unwrap();
}
