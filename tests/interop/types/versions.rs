//! Earlier releases' callers, held to the official copies of their schemas.

#[path = "../../e2e/versions/agent.rs"]
mod agent;

use std::collections::BTreeSet;

use adcp::types::TOOLS;
use adcp_tests::documents::{Documents, samples, seeds};
use adcp_tests::peers;
use serde_json::Value;

use crate::fidelity::assert_none;
use agent::Agent;

/// A request without the members that name a webhook, a page or another major version.
fn plain(mut request: Value) -> Value {
    match &mut request {
        Value::Array(items) => items.iter_mut().for_each(|item| *item = plain(item.take())),
        Value::Object(members) => {
            let dropped = [
                "push_notification_config",
                "notification_configs",
                "pagination",
                "adcp_major_version",
            ];
            members.retain(|name, _| !dropped.contains(&name.as_str()));
            members.values_mut().for_each(|member| *member = plain(member.take()));
        }
        _ => {}
    }
    request
}

#[tokio::test]
async fn official_requests_of_earlier_releases_are_accepted() {
    let (agent, current) = (Agent::start().await, Documents::pinned());
    let (mut faults, mut older) = (Vec::new(), 0);
    for (release, bundle) in [("3.0", "3.0.25"), ("3.1", "3.1.18")] {
        let earlier = Documents::open(peers::schemas(release));
        for (schema, sample) in samples::in_bundle(&peers::bundle(bundle)) {
            let request = plain(sample);
            let Some(tool) = TOOLS.iter().find(|tool| tool.request_schema == schema) else {
                continue;
            };
            if earlier.sources().contains_key(schema)
                && earlier.accepts(schema, &request)
                && !current.accepts(schema, &request)
            {
                older += 1;
                let refused = agent.call("3.2", tool.name, request.clone(), None).await;
                let answer = agent.call(release, tool.name, request, None).await;
                if answer["adcp_error"] == refused["adcp_error"] {
                    faults.push(format!(
                        "{release} {}: {}",
                        tool.name, answer["adcp_error"]["message"]
                    ));
                }
            }
        }
    }
    assert_none(&faults);
    assert!(older > 20, "only {older} requests are valid under their own release alone");
}

#[tokio::test]
async fn any_answer_is_valid_under_the_caller_s_release() {
    let (agent, current) = (Agent::start().await, Documents::pinned());
    let mut faults = Vec::new();
    for release in ["3.0", "3.1"] {
        let earlier = Documents::open(peers::schemas(release));
        let (mut served, mut trimmed, mut as_given) = (BTreeSet::new(), 0, BTreeSet::new());
        for tool in TOOLS.iter().filter(|tool| earlier.sources().contains_key(tool.response_schema))
        {
            for seed in (0..seeds(8)).map(|seed| (tool.index as u64) << 32 | seed) {
                let (request, given) = (
                    plain(earlier.make(tool.request_schema, seed)),
                    current.make(tool.response_schema, seed),
                );
                let answer = agent.call(release, tool.name, request, Some(given.clone())).await;
                if answer.get("adcp_error").is_some() && answer["status"] == "failed" {
                    continue;
                }
                served.insert(tool.name);
                let issues = earlier.faults(tool.response_schema, &answer);
                if issues.is_empty() {
                    trimmed += usize::from(!earlier.accepts(tool.response_schema, &given));
                } else if tool.mutating && current.accepts(tool.response_schema, &answer) {
                    as_given.insert(format!("{}{}", tool.name, issues[0]));
                } else {
                    faults.push(format!("{release} {}: {issues:?}", tool.name));
                }
            }
        }
        println!(
            "{release}: {} tools, {trimmed} answers trimmed, sent as given: {as_given:#?}",
            served.len()
        );
        assert!(served.len() >= 40 && trimmed >= 10);
    }
    assert_none(&faults);
}
