//! Builds a step's request and sends it.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::agent::{CONTROLLER, Seen};
use super::{Flow, Stop, Turn, build_probe};
use crate::client::{Client, Protocol};
use crate::storyboard::format::model::ParallelDispatch;
use crate::storyboard::report::Extraction;
use crate::storyboard::report::SkipReason::*;
use crate::storyboard::value::{Path, items, one_or_many, uuid};
use crate::types::Idempotency;

/// Whether a request asks for a proposal to be committed, which makes `get_products` a write.
pub(super) fn finalizes(request: &Value) -> bool {
    one_or_many(&request["refine"]).iter().any(|entry| entry["action"] == "finalize")
}

impl Turn<'_> {
    pub(super) async fn call(&mut self, tool: &str, replaced: Option<Value>) -> Flow<Seen> {
        let spec = self.step.spec;
        if tool == "sync_accounts"
            && !self.agent.has(tool)
            && self.agent.capabilities["account"]["require_operator_auth"] == true
        {
            return Err(NotApplicable
                .because("the agent's accounts are listed, not synced")
                .into());
        }
        if !spec.unlisted {
            self.needs_tool(tool)?;
        }
        let is_released = self.step.story.has_released_reading();
        match spec.requires_contract.as_deref() {
            Some(contract) if !self.is_official() || contract == build_probe::CONTRACT => {
                self.needs_contract(contract, UnsatisfiedContract)?
            }
            Some(contract) if is_released => self.needs_contract(contract, NotApplicable)?,
            _ => {}
        }
        let is_faulty = spec.expect_error || is_released && spec.sample_request_skip_schema;
        let by_convention = self.is_official() && !is_faulty;
        let completes = replaced.is_none()
            && (spec.sample_request.is_none() || spec.enrich_request || by_convention);
        let written =
            replaced.unwrap_or_else(|| spec.sample_request.clone().unwrap_or_default().into());
        let request = match self.request(tool, written, completes) {
            // The official runner sends such a request with the token in it, which the format forbids.
            Err(Stop::Skip(skip))
                if self.step.story.has_earlier_reading()
                    && spec.expect_error
                    && skip.reason == PrerequisiteFailed =>
            {
                return Err(format!("unresolved_substitution: {}", skip.detail).into());
            }
            built => built?,
        };
        let signing = self.signing_client(tool)?;
        let is_signed = signing.is_some();
        let client = signing.map_or_else(|| self.caller(), Ok)?;
        if spec.parallel_dispatch.is_some() {
            self.needs_contract("parallel_dispatch_runner", NotApplicable)?;
        }
        self.guard(&client, tool, &request).await?;
        self.result.request = Some(request.clone());
        self.began = jiff::Timestamp::now();
        let mut seen = match &spec.parallel_dispatch {
            Some(parallel) => dispatch(&client, tool, &request, parallel).await?,
            None => Seen::answer(tool, client.call_raw(tool, &request).await?),
        };
        if spec.unlisted && !seen.ok {
            // The refusal without the tool's name, so that two can be compared.
            let words =
                format!("HTTP {} {}", seen.status.unwrap_or(0), seen.data).replace(tool, "TOOL");
            Path("refusal").set(&mut seen.data, words.into());
        }
        self.record(&seen);
        if self.step.story.has_earlier_reading() && tool == "get_products" {
            self.drop_older_formats(&mut seen.data);
        }
        self.pass_signature_gates(tool, is_signed, &seen)?;
        self.applies(tool, &request, &seen)?;
        Ok(seen)
    }

    /// Puts the agent's answer in the step's result.
    pub(super) fn record(&mut self, seen: &Seen) {
        let is_structured = self.agent.protocol != Protocol::Mcp
            || seen.body["result"]["structuredContent"].is_object();
        self.result.response = Some(seen.data.clone());
        self.result.extraction = match (seen.ok, is_structured) {
            (false, _) => Extraction::Error,
            (true, true) => Extraction::StructuredContent,
            (true, false) => Extraction::TextFallback,
        };
    }

    /// The request that goes on the wire for one that is written.
    pub fn request(&mut self, tool: &str, written: Value, completes: bool) -> Flow<Value> {
        let spec = self.step.spec;
        let mut request = self.resolved(written)?;
        if !request.is_object() {
            return Err("a request must be an object".into());
        }
        if completes {
            let had_account = request.get("account").is_some();
            self.complete(tool, &mut request);
            if spec.omit_account && !had_account {
                request.as_object_mut().map(|members| members.shift_remove("account"));
            }
        }
        for input in &spec.context_inputs {
            if let Some(value) = self.context.get(&input.key).cloned() {
                self.needs(&input.key);
                let set = Path(&input.inject_at)
                    .set(&mut request, value)
                    .filter(|()| request.is_object());
                set.ok_or_else(|| format!("the request has no place `{}`", input.inject_at))?;
            }
        }
        self.bind(&mut request);
        let keyed =
            crate::types::tool(tool).is_some_and(|tool| tool.idempotency == Idempotency::Required);
        if (keyed || finalizes(&request))
            && !spec.omit_idempotency_key
            && request.get("idempotency_key").is_none()
        {
            request["idempotency_key"] = uuid().into();
        }
        let names_version =
            ["adcp_version", "adcp_major_version"].iter().any(|key| request.get(key).is_some());
        if !self.is_official() {
            if !names_version {
                self.agent.stamp(&mut request);
            }
        } else if spec.auth.is_none() {
            self.agent.stamp(&mut request);
            self.mark_creative_form(tool, &mut request);
        }
        Ok(request)
    }

    /// The client, with the credentials that the step asks for.
    pub fn caller(&mut self) -> Flow<Client> {
        let Some(auth) = &self.step.spec.auth else { return Ok(self.agent.client.clone()) };
        let anonymous = self.agent.client.without_credentials();
        let is_basic = auth["type"] == "basic";
        let credential = match (auth["value_strategy"].as_str(), &auth["from_test_kit"]) {
            _ if auth == "none" => return Ok(anonymous),
            (Some("random_invalid_jwt"), _) => {
                let parts = [
                    json!({ "alg": "RS256", "typ": "JWT" }),
                    json!({ "sub": uuid() }),
                    uuid().into(),
                ];
                parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".").into()
            }
            (Some(_), _) if is_basic => json!({ "username": uuid(), "password": uuid() }),
            (Some(_), _) => format!("invalid-{}", uuid()).into(),
            (None, Value::Null) => auth.get("value").unwrap_or(auth).clone(),
            (None, from) => {
                let path =
                    from.as_str().unwrap_or(if is_basic { "auth.basic" } else { "auth.api_key" });
                let found = Path(path).present(self.kit).cloned();
                found
                    .ok_or_else(|| NotApplicable.because(format!("the test kit has no `{path}`")))?
            }
        };
        let joined = credential["credentials"].as_str().and_then(|pair| pair.split_once(':'));
        let client = match (
            credential.as_str(),
            joined.or(credential["username"].as_str().zip(credential["password"].as_str())),
        ) {
            (Some(token), _) => anonymous.bearer(token),
            (None, Some((user, password))) => anonymous.basic(user, password),
            (None, None) => return Err("`auth` names no credential".into()),
        };
        client.secrets().iter().for_each(|secret| self.secrets.add(secret));
        Ok(client)
    }

    /// Skips the step if the answer shows that it does not apply to this agent.
    fn applies(&mut self, tool: &str, request: &Value, seen: &Seen) -> Flow<()> {
        let scenario = request["scenario"].as_str().unwrap_or_default();
        if tool == CONTROLLER
            && scenario.starts_with("force_")
            && seen.data["error"] == "UNKNOWN_SCENARIO"
        {
            return Err(ForceScenarioUnsupported
                .because(format!("the controller has no `{scenario}`"))
                .into());
        }
        let spec = self.step.spec;
        let declared = spec
            .not_applicable_if
            .iter()
            .flat_map(one_or_many)
            .filter(|gate| gate["kind"] == "terminal_page");
        let mut lists: Vec<_> = declared.filter_map(|gate| gate["items_path"].as_str()).collect();
        // An agent may have too few accounts to fill a page, unless the storyboard makes them.
        let cursors = spec
            .context_outputs
            .iter()
            .filter(|output| output.value.path.as_deref() == Some("pagination.cursor"));
        if self.is_official()
            && tool == "list_accounts"
            && cursors.clone().next().is_some()
            && !self.makes_accounts(request)
        {
            lists.push("accounts");
        }
        if !spec.expect_error && lists.iter().any(|list| is_only_page(request, &seen.data, list)) {
            self.context.run.moot.extend(cursors.map(|output| output.value.key.clone()));
            return Err(NotApplicable.because("the list has only one page").into());
        }
        Ok(())
    }

    fn makes_accounts(&self, request: &Value) -> bool {
        let page = request["pagination"]["max_results"].as_u64().unwrap_or(u64::MAX);
        let mut syncs = self.step.story.steps().filter(|step| step.task() == "sync_accounts");
        syncs.any(|step| {
            let count = step
                .request()
                .and_then(|own| own.get("accounts"))
                .map_or(0, |accounts| items(accounts).len());
            count as u64 > page
                && self.context.run.steps.get(step.id()).is_none_or(|trace| trace.passed)
        })
    }
}

fn is_only_page(request: &Value, answer: &Value, list: &str) -> bool {
    let listed = Path(list).get(answer).and_then(Value::as_array).map(|list| list.len() as u64);
    let Some((size, listed)) = request["pagination"]["max_results"].as_u64().zip(listed) else {
        return false;
    };
    let paging = &answer["pagination"];
    (paging.is_null() || paging["has_more"] == false)
        && paging["total_count"].as_u64().map_or(listed < size, |total| total <= listed)
}

/// Sends several copies of a request at once. One that is told that its twin is running tries again.
async fn dispatch(
    client: &Client,
    tool: &str,
    request: &Value,
    parallel: &ParallelDispatch,
) -> Flow<Seen> {
    let longest_wait = Duration::from_millis(parallel.barrier_timeout_ms.map_or(0, u64::from))
        .clamp(Duration::from_secs(30), Duration::from_secs(300));
    let deadline = Instant::now() + longest_wait;
    let one = |_| async move {
        let mut request = request.clone();
        if parallel.same_idempotency_key == Some(false) {
            request["idempotency_key"] = uuid().into();
        }
        loop {
            let seen = Seen::answer(tool, client.call_raw(tool, &request).await?);
            let wait =
                Duration::from_secs_f64(seen.retry_after().unwrap_or(0.25).clamp(0.05, 3600.0));
            if seen.code() != Some("IDEMPOTENCY_IN_FLIGHT") || Instant::now() + wait > deadline {
                return Ok::<_, crate::Error>(seen);
            }
            tokio::time::sleep(wait).await;
        }
    };
    let mut all = futures_util::future::try_join_all((0..parallel.count).map(one)).await?;
    let first = all.remove(0);
    Ok(Seen { others: all, ..first })
}
