//! `upstream_traffic`: the step made the agent call its own upstream, with the request's identifiers.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::storyboard::format::model::{Check, PayloadRule, PayloadTest};
use crate::storyboard::report::Outcome;
use crate::storyboard::run::Turn;
use crate::storyboard::run::agent::CONTROLLER;
use crate::storyboard::value::{Path, among, anywhere, items, same};
use crate::wire::digest::sha256_hex;
use crate::wire::glob::fits;

const SCENARIO: &str = "query_upstream_traffic";

/// How far behind the runner's the agent's clock may be, as the runner contract advises.
const SKEW: SignedDuration = SignedDuration::from_millis(250);

const MAX_DIGESTS: usize = 64;

fn digest(text: &str) -> String {
    sha256_hex(text.as_bytes())
}

fn is_json(call: &Value) -> bool {
    let kind = call["content_type"]
        .as_str()
        .and_then(|kind| kind.split(';').next())
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    kind == "application/json" || kind.ends_with("+json")
}

fn is_raw(call: &Value) -> bool {
    call["attestation_mode"] != "digest"
}

/// Whether a call's payload meets a rule; none if it cannot be looked into.
fn meets(call: &Value, rule: &PayloadRule) -> Option<bool> {
    let found = (is_raw(call) && is_json(call)).then(|| Path(&rule.path).all(&call["payload"]))?;
    Some(found.into_iter().any(|found| match rule.test {
        PayloadTest::Present => true,
        PayloadTest::Equals => same(found, &rule.value),
        PayloadTest::ContainsAny => among(found, &rule.allowed_values),
    }))
}

fn carries(call: &Value, id: &Value) -> Option<bool> {
    if !is_raw(call) {
        let digest = digest(id.as_str().filter(|_| is_json(call))?);
        let is_proof =
            |proof: &Value| proof["identifier_value_sha256"] == digest && proof["found"] == true;
        return Some(items(&call["identifier_match_proofs"]).iter().any(is_proof));
    }
    Some(match call["payload"].as_str().zip(id.as_str()) {
        Some((payload, id)) => payload.contains(id),
        None => anywhere(&call["payload"], &mut |_, part| same(part, id)),
    })
}

impl Turn<'_> {
    pub(super) async fn upstream_traffic(&self, check: &Check) -> Outcome {
        if self.agent.has_scenario(SCENARIO) != Some(true) {
            return Outcome::NotApplicable(format!("the controller has no `{SCENARIO}`"));
        }
        let since = check
            .since
            .as_ref()
            .map_or(Some(self.began), |step| Some(self.context.run.steps.get(step)?.began));
        let Some(since) = since else {
            return Outcome::of(false, "`since` to name a step that has run", check.since.clone());
        };
        let request = self.result.request.as_ref().unwrap_or(&Value::Null);
        let ids: Vec<_> = check
            .identifier_paths
            .iter()
            .flat_map(|path| Path(path).all(request))
            .filter(|id| !id.is_null())
            .collect();
        let digests: Vec<_> =
            ids.iter().filter_map(|id| id.as_str()).take(MAX_DIGESTS).map(digest).collect();
        let mut params = json!({ "since_timestamp": format!("{:.3}", since.checked_sub(SKEW).unwrap_or(since)), "limit": 100, "attestation_mode": "raw" });
        if !digests.is_empty() {
            // An agent that may not show payloads can still prove that these were in them.
            params["identifier_value_digests"] = digests.into();
        }
        let query =
            json!({ "account": self.fixture_account(), "scenario": SCENARIO, "params": params });
        let seen = match self.agent.ask(CONTROLLER, query).await {
            Ok(seen) if seen.ok => seen,
            Ok(seen) if seen.code() == Some("JCS_NON_FINITE_NUMBER") => {
                return Outcome::moot("a payload has a number that cannot be digested");
            }
            Ok(seen) => return Outcome::of(false, "the recorded calls", seen.complaint()),
            Err(error) => return Outcome::of(false, "the recorded calls", error.to_string()),
        };
        judge(check, &ids, items(&seen.data["recorded_calls"]))
    }
}

fn judge(check: &Check, ids: &[&Value], recorded: &[Value]) -> Outcome {
    let glob = check.endpoint_pattern.as_deref().unwrap_or("*");
    let is_meant = |call: &&Value| {
        let purpose = call["purpose"].as_str().unwrap_or("other");
        fits(glob, call["endpoint"].as_str().unwrap_or_default())
            && (check.purpose_filter.is_empty()
                || check.purpose_filter.iter().any(|listed| listed == purpose))
    };
    let calls: Vec<_> = recorded.iter().filter(is_meant).collect();
    let needs_raw = check.attestation_mode_required.as_deref() == Some("raw");
    let open = || calls.iter().filter(|call| !needs_raw || is_raw(call));
    // Each is none if no call could be looked into, and else whether any had it.
    let rules: Vec<_> = check
        .payload_must_contain
        .iter()
        .map(|rule| (json!(rule.path), open().filter_map(|call| meets(call, rule)).max()))
        .collect();
    let ids: Vec<_> = ids
        .iter()
        .map(|id| ((*id).clone(), open().filter_map(|call| carries(call, id)).max()))
        .collect();
    let missing = |all: &[(Value, Option<bool>)]| -> Vec<_> {
        all.iter()
            .filter(|(_, found)| *found == Some(false))
            .map(|(what, _)| what.clone())
            .collect()
    };
    let (paths, values, least) = (missing(&rules), missing(&ids), check.min_count.unwrap_or(1));
    let is_enough = if least == 0 { calls.is_empty() } else { calls.len() >= least };
    let holds = is_enough && paths.is_empty() && values.is_empty();
    if holds && least > 0 && rules.iter().chain(&ids).any(|(_, found)| found.is_none()) {
        return Outcome::moot("the calls were made, but their payloads cannot be looked into");
    }
    let actual = json!({ "matched_count": calls.len(), "total_calls": recorded.len(), "missing_payload_paths": paths, "missing_identifier_values": values });
    Outcome::of(
        holds,
        json!({ "min_count": least, "endpoint_pattern": glob, "identifier_paths": check.identifier_paths }),
        actual,
    )
}
