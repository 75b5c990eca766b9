//! The peers install, start, and are graded step by step.

use adcp_tests::peers::{self, ExampleAgent, OfficialMock, Referee, Set, Verdict};

#[test]
fn python_has_the_sdk_and_checks_formats() {
    let program = "import importlib.metadata as m, jsonschema as j; \
                   print(m.version('adcp'), j.FormatChecker().conforms('soon', 'date-time'))";
    assert_eq!(peers::output(peers::python().args(["-c", program])).trim(), "9.3.0 False");
    assert!(peers::schemas("3.2").join("manifest.json").exists());
    assert!(peers::vectors().join("request-signing").exists());
}

#[test]
fn node_listens_on_loopback() {
    let program = "const s = require('net').createServer().listen(0, () => \
                   { console.log(s.address().address); s.close(); })";
    assert_eq!(peers::output(peers::node().args(["-e", program])).trim(), "127.0.0.1");
}

#[test]
fn the_referee_names_steps_by_id() {
    let mock = OfficialMock::start("signal-marketplace");
    let agent = ExampleAgent::start("signal-marketplace", &mock.url, "demo-acme-outdoor-v1");
    let referee = Referee::new(&agent.url);
    let file = Set::V3_1.bundle().join("universal/capability-discovery.yaml");
    for report in [referee.file(file), referee.set(Set::V3_2).storyboard("capability_discovery")] {
        let verdict = report.verdict("capability_discovery", "get_capabilities");
        assert_eq!(verdict, Some(&Verdict::Passed), "{:#?}", report.steps);
    }
}
