//! A seller's provenance verifier: where it is, and what it finds in a manifest.

use http::HeaderValue;
use http::header::AUTHORIZATION;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::mode::Mode;
use crate::platform::Platform;
use crate::server::rules::Rules;
use crate::server::rules::peer::Peer;
use crate::server::rules::seeding::conforms;
use crate::server::rules::values::Object;
use crate::server::{Call, Server};
use crate::store::{self, Table};
use crate::types::{ErrorCode, Url, Wire};
use crate::upstream::Exchange;
use crate::wire::destination::Destinations;
use crate::wire::http::is_loopback;
use crate::{Error, Result};

pub(super) const FEATURE: &str = "ai_generated";

/// How long a finding stands for the same manifest, in milliseconds.
const KEPT: i64 = 24 * 3_600_000;

/// All that the spec lets a seller repeat of a verifier's observation. The rest may be another tenant's.
const OBSERVED: [&str; 5] = ["code", "severity", "recovery", "field", "message"];
const DETAILS: [&str; 4] = ["feature_id", "claimed_value", "observed_value", "confidence"];

/// What a verifier says of a manifest.
#[derive(Serialize, Deserialize)]
pub(super) struct Finding {
    pub is_generated: bool,
    pub confidence: Option<f64>,
    pub observations: Vec<Value>,
}

/// A governance agent that checks the provenance of one mode's creatives. See [`Server::verifier`].
#[derive(Clone, Debug)]
pub struct Verifier {
    mode: Mode,
    pub(super) agent_url: Url,
    endpoint: url::Url,
    bearer: Option<HeaderValue>,
    destinations: Destinations,
}

impl Verifier {
    /// The verifier that products name as `agent_url`, which is called over MCP at `endpoint`.
    ///
    /// # Errors
    ///
    /// `endpoint` must be HTTPS, unless it is on loopback or the mode is mock.
    pub fn new(mode: Mode, agent_url: &str, endpoint: &str, bearer: Option<&str>) -> Result<Self> {
        let refuse = |why: &dyn std::fmt::Display| Error::config(format!("a verifier's {why}"));
        let parse = |name: &str, url: &str| {
            url::Url::parse(url).map_err(|error| refuse(&format!("{name} is not a URL: {error}")))
        };
        let endpoint = parse("agent_url", agent_url).and(parse("url", endpoint))?;
        if endpoint.scheme() != "https" && mode != Mode::Mock && !is_loopback(&endpoint) {
            return Err(refuse(&"url must be https; plain http is for loopback and for mocks"));
        }
        let destinations = Destinations::new()
            .allow(mode, endpoint.host_str().unwrap_or_default())
            .and_then(|own| own.check(mode, endpoint.as_str()).map(|_| own))
            .map_err(|why| refuse(&format!("url: {why}")))?;
        let bearer = bearer.map(|token| HeaderValue::try_from(format!("Bearer {token}")));
        let mut bearer =
            bearer.transpose().map_err(|_| refuse(&"token has a control character"))?;
        bearer.iter_mut().for_each(|header| header.set_sensitive(true));
        Ok(Verifier { mode, agent_url: agent_url.into(), endpoint, bearer, destinations })
    }

    /// What tells this verifier's evaluation of `manifest` from every other.
    pub(super) fn evaluation(&self, manifest: &Value) -> String {
        hashed(&format!("{} {manifest}", self.agent_url))
    }

    /// The finding for `manifest`. A verifier may charge for each, so a recent one is used again.
    pub(super) async fn find(&self, call: Call<'_>, manifest: &Value) -> Result<Finding> {
        let findings: Table<'_, Finding> = call.of_holder("provenance_finding");
        let id = self.evaluation(manifest);
        if let Some(finding) = findings.get(&id).await? {
            return Ok(finding);
        }
        call.engine.rates.verification(&call.scope().of_caller())?;
        let mut request = json!({ "creative_manifest": manifest, "feature_ids": [FEATURE] });
        let key = call.scope().trail.idempotency_key();
        request.set("idempotency_key", key.map(|key| hashed(&format!("{key} {id}"))));
        let finding = self.read(&self.ask(call, &request).await?)?;
        let write = findings.write(&id, &finding)?.expires(store::now() + KEPT);
        call.engine.store.commit(vec![write]).await?;
        Ok(finding)
    }

    async fn ask(&self, call: Call<'_>, request: &Value) -> Result<Value> {
        let peer = Peer {
            destinations: &self.destinations,
            url: self.endpoint.as_str(),
            authorize: &|headers, _| {
                headers.extend(self.bearer.clone().map(|own| (AUTHORIZATION, own)))
            },
        };
        let answer = peer.call(call, "get_creative_features", request).await;
        if self.mode.is_test() {
            call.scope().trail.record(Exchange {
                method: http::Method::POST,
                url: self.endpoint.clone(),
                body: Some(request.to_vec().into()),
                status: answer.is_ok().then_some(200),
                at: store::now(),
            });
        }
        answer.map_err(unavailable)
    }

    fn read(&self, answer: &Value) -> Result<Finding> {
        let result = answer.list("results").iter().find(|result| result["feature_id"] == FEATURE);
        let result = result.unwrap_or(&Value::Null);
        let is_generated = result["value"].as_bool().ok_or_else(|| {
            let code = answer["adcp_error"]["code"].as_str().unwrap_or(answer.word("status"));
            unavailable(format!("it answered {code:.64?}, with no `{FEATURE}`"))
        })?;
        let repeat = |observation: &Value| {
            let (mut kept, mut details) =
                (observation.only(&OBSERVED), observation["details"].only(&DETAILS));
            details.set("agent_url", self.agent_url.as_str());
            kept.set("details", details);
            conforms(&kept, "creative/audit-observation.json").is_ok().then_some(kept)
        };
        let observations = answer.list("audit_observations").iter().filter_map(repeat).collect();
        Ok(Finding { is_generated, confidence: result.amount("confidence"), observations })
    }
}

pub(super) fn hashed(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

pub(super) fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::ServiceUnavailable, "the seller's provenance verifier gave no result")
        .cause(cause)
}

#[derive(Clone, Default)]
struct Verifiers(Vec<Verifier>);

impl<P: Platform> Server<P> {
    /// Has `verifier` check each creative that declares its provenance, before your handler sees it.
    ///
    /// List its `agent_url` in every product's `creative_policy.accepted_verifiers`. Of a mode's
    /// verifiers, the one that the buyer names is asked, or else the first. A mode with none makes no call.
    pub fn verifier(mut self, verifier: Verifier) -> Self {
        self.settings.get_or_insert_default::<Verifiers>().0.push(verifier);
        self
    }
}

pub(super) fn is_set(rules: &Rules) -> bool {
    rules.setting::<Verifiers>().is_some()
}

/// The verifiers of the call's mode.
pub(super) fn of(call: Call<'_>) -> Vec<&Verifier> {
    let all = call.engine.registry.setting::<Verifiers>().into_iter().flat_map(|all| &all.0);
    all.filter(|own| own.mode == call.mode()).collect()
}
