//! A seller's provenance verifier: where it is, and what it finds in a manifest.

use std::fmt;

use http::HeaderValue;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::mode::Mode;
use crate::schema::Schemas;
use crate::server::Call;
use crate::server::envelope::parsed;
use crate::services::peer::{Credentials, Peer};
use crate::store::{self, Table};
use crate::types::tools::GetCreativeFeatures;
use crate::types::{
    AuditObservation, CreativeFeatureResult, CreativeFeatureResultValue, CreativeManifest,
    ErrorCode, GetCreativeFeaturesRequest, Url, Wire,
};
use crate::upstream::Exchange;
use crate::wire::destination::Destinations;
use crate::wire::digest::sha256_hex;
use crate::wire::http::is_secure;
use crate::{Error, Result};

pub(super) const FEATURE: &str = "ai_generated";

/// How long a finding stands for the same manifest, in milliseconds.
const KEPT: i64 = 24 * 3_600_000;

/// What a verifier says of a manifest.
#[derive(Serialize, Deserialize)]
pub(super) struct Finding {
    pub is_generated: bool,
    pub confidence: Option<f64>,
    pub observations: Vec<AuditObservation>,
}

/// A governance agent that checks the provenance of one mode's creatives. See
/// [`Server::verifier`](crate::server::Server::verifier).
#[derive(Clone)]
pub struct Verifier {
    mode: Mode,
    pub(super) agent_url: Url,
    endpoint: url::Url,
    bearer: Option<String>,
    destinations: Destinations,
}

/// The adopter's verifiers, of every mode.
#[derive(Clone, Default)]
pub(crate) struct Verifiers(pub Vec<Verifier>);

impl Verifier {
    /// The verifier that products name as `agent_url`, which is called over MCP at `endpoint`.
    ///
    /// # Errors
    ///
    /// `endpoint` must be HTTPS, unless it is on loopback or the mode is mock.
    pub fn new(mode: Mode, agent_url: &str, endpoint: &str, bearer: Option<&str>) -> Result<Self> {
        let refuse = |why: &dyn fmt::Display| Error::config(format!("a verifier's {why}"));
        let parse = |name: &str, url: &str| {
            url::Url::parse(url).map_err(|error| refuse(&format!("{name} is not a URL: {error}")))
        };
        parse(field!(CreativePolicyAcceptedVerifier.agent_url), agent_url)?;
        let endpoint = parse("url", endpoint)?;
        if mode != Mode::Mock && !is_secure(&endpoint) {
            return Err(refuse(&"url must be https; plain http is for loopback and for mocks"));
        }
        let destinations = Destinations::new()
            .allow(mode, endpoint.host_str().unwrap_or_default())
            .and_then(|own| own.check(mode, endpoint.as_str()).map(|_| own))
            .map_err(|why| refuse(&format!("url: {why}")))?;
        if bearer.is_some_and(|token| HeaderValue::from_str(token).is_err()) {
            return Err(refuse(&"token has a control character"));
        }
        let bearer = bearer.map(str::to_owned);
        Ok(Verifier { mode, agent_url: agent_url.into(), endpoint, bearer, destinations })
    }

    /// The verifiers of the call's mode.
    pub(super) fn all(call: Call<'_>) -> Vec<&Verifier> {
        let all = call.engine.registry.setting::<Verifiers>().into_iter().flat_map(|all| &all.0);
        all.filter(|own| own.mode == call.mode()).collect()
    }

    /// What tells this verifier's evaluation of `manifest` from every other.
    pub(super) fn evaluation(&self, manifest: &CreativeManifest) -> String {
        sha256_hex(&[self.agent_url.as_str().as_bytes(), &manifest.to_vec()].join(&b' '))
    }

    /// The finding for `manifest`, whose [evaluation](Self::evaluation) is `id`. A verifier may charge for each, so a recent one is used again.
    pub(super) async fn find(
        &self,
        call: Call<'_>,
        manifest: &CreativeManifest,
        id: &str,
    ) -> Result<Finding> {
        let findings: Table<'_, Finding> = call.of_holder("provenance_finding");
        if let Some(finding) = findings.get(id).await? {
            return Ok(finding);
        }
        call.engine.rates.verification(&call.scope().of_caller())?;
        let mut request = GetCreativeFeaturesRequest::new(manifest.clone()).feature_ids([FEATURE]);
        let key = call.scope().trail.idempotency_key();
        request.idempotency_key = key.map(|key| sha256_hex(format!("{key} {id}").as_bytes()));
        let finding = self.read(&self.ask(call, &request).await?)?;
        let write = findings.write(id, &finding)?.expires(store::now() + KEPT);
        call.engine.store.commit(vec![write]).await?;
        Ok(finding)
    }

    async fn ask(&self, call: Call<'_>, request: &GetCreativeFeaturesRequest) -> Result<Value> {
        let peer = Peer {
            url: self.endpoint.as_str(),
            destinations: &self.destinations,
            credentials: Credentials::Bearer(self.bearer.as_deref()),
        };
        let answer = peer.call::<GetCreativeFeatures>(call, request).await;
        if self.mode.is_test() {
            call.scope().trail.record(Exchange {
                writes: false,
                method: http::Method::POST,
                url: self.endpoint.clone(),
                body: Some(request.to_vec().into()),
                status: answer.is_ok().then_some(200),
                at: store::now(),
            });
        }
        let refused = |error: Error| unavailable(format!("it answered {}", error.code().as_str()));
        answer.map_err(unavailable)?.map_err(refused)
    }

    /// Reads each result and observation by itself, so that a faulty one does not lose the others.
    fn read(&self, response: &Value) -> Result<Finding> {
        let items = |name: &str| response.get(name).and_then(Value::as_array).into_iter().flatten();
        let result = items(field!(GetCreativeFeaturesSuccess.results))
            .filter_map(|result| CreativeFeatureResult::from_value(result).ok())
            .find(|result| result.feature_id == FEATURE);
        let Some((CreativeFeatureResultValue::Bool(is_generated), confidence)) =
            result.map(|result| (result.value, result.confidence))
        else {
            return Err(unavailable(format!("its response has no `{FEATURE}`")));
        };
        let observations = items(field!(GetCreativeFeaturesSuccess.audit_observations))
            .filter_map(|observation| self.repeatable(observation))
            .collect();
        Ok(Finding { is_generated, confidence, observations })
    }

    /// All that the spec lets a seller repeat of an observation. The rest may be another tenant's.
    fn repeatable(&self, observation: &Value) -> Option<AuditObservation> {
        let sent = Wire::to_vec(observation);
        let mut kept = AuditObservation::read_defined(parsed(&sent).ok()?.root()).ok()?;
        kept.ext = None;
        kept.details.agent_url = self.agent_url.clone();
        kept.details.substituted_for = None;
        let schema = Schemas::pinned().get("creative/audit-observation.json").ok()?;
        schema.validate(parsed(&kept.to_vec()).ok()?.root()).ok()?;
        Some(kept)
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Verifier({}, {})", self.mode.as_str(), self.agent_url)
    }
}

pub(super) fn unavailable(cause: impl fmt::Display) -> Error {
    Error::new(ErrorCode::ServiceUnavailable, "the seller's provenance verifier gave no result")
        .cause(cause)
}
