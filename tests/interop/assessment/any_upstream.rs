//! An adapter for an API unlike the mocks', with no code for tests, passes the official storyboards.

use adcp::testing::{AgentProcess, TestUpstream};
use adcp_tests::peers::{Referee, Set, Step};
use adcp_tests::programs::example;
use adcp_tests::soap::{AdServer, config};

#[tokio::test(flavor = "multi_thread")]
async fn a_soap_adapter_passes_sales_guaranteed_and_the_scenarios_that_it_requires() {
    for set in [Set::V3_1, Set::V3_2] {
        let ads = AdServer::spawn().await;
        let agent =
            AgentProcess::spawn(example("soap_seller"), config(), TestUpstream::mock(&ads.url));
        let agent = agent.await.unwrap();
        let referee = Referee::new(format!("{}/mcp", agent.url())).set(set);
        let report = tokio::task::block_in_place(|| referee.storyboard("sales_guaranteed"));
        println!("soap_seller on {set:?}: {report}");
        let own = |step: &&Step| step.storyboard == "sales_guaranteed";
        assert_eq!(
            (report.passed().filter(own).count(), report.failed().count()),
            (8, 0),
            "{report}"
        );
        let campaigns = ads.campaigns();
        assert!(
            ["LIVE", "SIGNOFF"].iter().all(|state| campaigns.iter().any(|own| own.state == *state))
        );
    }
}
