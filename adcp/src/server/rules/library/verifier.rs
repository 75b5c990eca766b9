//! Has a verifier say whether a creative's provenance is true, for a seller that has one.

use std::sync::Arc;

use futures_util::stream::{self, StreamExt, TryStreamExt};
use http::HeaderValue;
use http::header::AUTHORIZATION;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::provenance::{self, Declared};
use crate::mode::Mode;
use crate::platform::{Ctx, Platform, Scope, scope_of};
use crate::server::controller::{Refusal, text};
use crate::server::rules::Rules;
use crate::server::rules::peer::Peer;
use crate::server::rules::seeding::conforms;
use crate::server::rules::values::{Object, typed};
use crate::server::{Call, Server};
use crate::store::{self, Table};
use crate::types::json::Node;
use crate::types::{AuditObservation, ErrorCode, Url, Wire};
use crate::upstream::Exchange;
use crate::wire::destination::Destinations;
use crate::wire::http::is_loopback;
use crate::{Error, Result};

const FEATURE: &str = "ai_generated";

/// The least confidence at which a verifier's finding refutes a buyer's claim.
const REFUTING: f64 = 0.9;

/// How many creatives are verified at once.
const AT_ONCE: usize = 8;

/// The source types that deny any use of AI, and those that admit it.
const WITHOUT_AI: [&str; 5] = [
    "digital_capture",
    "digital_creation",
    "algorithmic_media",
    "composite_capture",
    "human_edits",
];
const WITH_AI: [&str; 3] = [
    "trained_algorithmic_media",
    "composite_with_trained_algorithmic_media",
    "composite_synthetic",
];

/// The members of a creative that a manifest has too.
const MANIFEST: [&str; 6] =
    ["format_id", "format_kind", "format_option_ref", "assets", "component_assets", "provenance"];

/// All that the spec lets a seller repeat of a verifier's observation. The rest may be another tenant's.
const OBSERVED: [&str; 5] = ["code", "severity", "recovery", "field", "message"];
const DETAILS: [&str; 4] = ["feature_id", "claimed_value", "observed_value", "confidence"];

/// A governance agent that checks the provenance of one mode's creatives. See [`Server::verifier`].
#[derive(Clone, Debug)]
pub struct Verifier {
    mode: Mode,
    agent_url: Url,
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

    /// The verifier's features of `creative`.
    async fn ask(&self, call: Call<'_>, creative: &Value) -> Result<Value> {
        let manifest = creative.only(&MANIFEST);
        let mut request = json!({ "creative_manifest": manifest, "feature_ids": [FEATURE] });
        // A verifier may charge for an evaluation, so a retried request repeats its keys.
        let key = call.scope().trail.idempotency_key().map(|key| format!("{key} {manifest}"));
        request.set("idempotency_key", key.map(|key| hex::encode(digest(&SHA256, key.as_bytes()))));
        let peer = Peer {
            destinations: &self.destinations,
            url: self.endpoint.as_str(),
            authorize: &|headers, _| {
                headers.extend(self.bearer.clone().map(|own| (AUTHORIZATION, own)))
            },
        };
        let answer = peer.call(call, "get_creative_features", &request).await;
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
}

#[derive(Clone, Default)]
struct Verifiers(Vec<Arc<Verifier>>);

impl<P: Platform> Server<P> {
    /// Has `verifier` check each creative that declares its provenance, before your handler sees it.
    ///
    /// List its `agent_url` in your products' `creative_policy.accepted_verifiers`. Of a mode's
    /// verifiers, the one that the buyer names is asked, or else the first. A mode with none makes no call.
    pub fn verifier(mut self, verifier: Verifier) -> Self {
        self.settings.get_or_insert_default::<Verifiers>().0.push(Arc::new(verifier));
        self
    }
}

impl<P: Platform, S> Ctx<P, S> {
    /// What a [verifier](Server::verifier) found worth an audit in the account's creative, as it was last sent.
    pub async fn audit_observations(&self, creative_id: &str) -> Result<Vec<AuditObservation>> {
        let kept = audits(self.scope()).get(creative_id).await?;
        kept.iter().flatten().map(typed).collect()
    }
}

fn audits(scope: &Scope) -> Table<'_, Vec<Value>> {
    let holder = scope_of(&[scope.account.mode.as_str(), &scope.holder()]);
    Table::new(&scope.store, "provenance_audit", holder)
}

pub(super) fn install(rules: &mut Rules) {
    if rules.setting::<Verifiers>().is_some() {
        rules.scenario("query_provenance_audit_observations", |params, call| {
            Box::pin(query(params, call))
        });
    }
}

async fn query(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "creative_id")?;
    let kept = audits(call.scope()).get(id).await?.ok_or_else(|| Refusal::not_found("creative"))?;
    Ok(json!({ "creative_id": id, "audit_observations": kept }))
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::ServiceUnavailable, "the seller's provenance verifier gave no result")
        .cause(cause)
}

/// For each creative and its pointer in the request, the refusal of a claim that is refuted.
/// If any cannot be verified, none is accepted.
pub(crate) async fn refutations(
    call: Call<'_>,
    creatives: &[(String, &Value)],
) -> Result<Vec<Option<Error>>> {
    let all = call.engine.rules.setting::<Verifiers>().map_or(&[][..], |all| &all.0);
    let verifiers: Vec<&Verifier> =
        all.iter().map(Arc::as_ref).filter(|own| own.mode == call.mode()).collect();
    if verifiers.is_empty() {
        return Ok(vec![None; creatives.len()]);
    }
    let checks: Vec<_> =
        creatives.iter().map(|(at, creative)| verify(call, &verifiers, creative, at)).collect();
    // Running into the handler's own limit would leave the buyer's key held.
    let patience = call.engine.limits.handler_timeout / 2;
    let found =
        tokio::time::timeout(patience, stream::iter(checks).buffered(AT_ONCE).try_collect());
    let found: Vec<Result<Vec<Value>>> = found.await.map_err(unavailable)??;
    if call.input.get("dry_run").and_then(Node::as_bool) != Some(true) {
        let (table, mut writes) = (audits(call.scope()), Vec::new());
        for ((_, creative), observations) in creatives.iter().zip(&found) {
            if let Ok(observations) = observations {
                writes.push(table.write(creative.word("creative_id"), observations)?);
            }
        }
        call.engine.store.commit(writes).await?;
    }
    Ok(found.into_iter().map(Result::err).collect())
}

/// What the verifier observed of a creative, or the refusal of its claim.
async fn verify(
    call: Call<'_>,
    verifiers: &[&Verifier],
    creative: &Value,
    at: &str,
) -> Result<Result<Vec<Value>>> {
    let declared = provenance::declared(creative);
    if declared.is_empty() {
        return Ok(Ok(Vec::new()));
    }
    let named: Vec<&str> = declared.iter().flat_map(Declared::verifiers).map(|own| own.1).collect();
    let chosen = verifiers.iter().find(|own| named.iter().any(|url| own.agent_url == *url));
    let verifier = chosen.unwrap_or(&verifiers[0]);
    let mut called = json!({ "agent_url": verifier.agent_url.as_str() });
    called.set("substituted_for", named.first().copied().filter(|_| chosen.is_none()));

    let answer = verifier.ask(call, creative).await?;
    let result = answer.list("results").iter().find(|result| result["feature_id"] == FEATURE);
    let Some((result, is_generated)) = result.and_then(|own| Some((own, own["value"].as_bool()?)))
    else {
        let code = answer["adcp_error"]["code"].as_str().unwrap_or(answer.word("status"));
        return Err(unavailable(format!("it answered {code:.64?}, with no `{FEATURE}`")));
    };
    // The finding is about the whole creative, so any part that admits to AI accounts for it.
    let claims = |types: &[&str]| {
        declared.iter().find(|own| types.contains(&own.provenance.word("digital_source_type")))
    };
    let is_sure = result.amount("confidence").is_none_or(|confidence| confidence >= REFUTING);
    if let (true, Some(claim), None) =
        (is_generated && is_sure, claims(&WITHOUT_AI), claims(&WITH_AI))
    {
        called.fill(&result.only(&["feature_id", "confidence"]));
        called.set("claimed_value", claim.provenance.word("digital_source_type"));
        called.set("observed_value", true);
        let message = "the seller's verifier finds that this creative was made with AI";
        return Ok(Err(Error::new("PROVENANCE_CLAIM_CONTRADICTED", message)
            .at(format!("{at}{}/digital_source_type", claim.pointer))
            .details(called)));
    }
    let repeat = |observation: &Value| {
        let (mut kept, mut details) = (observation.only(&OBSERVED), called.clone());
        details.fill(&observation["details"].only(&DETAILS));
        kept.set("details", details);
        conforms(&kept, "creative/audit-observation.json").is_ok().then_some(kept)
    };
    Ok(Ok(answer.list("audit_observations").iter().filter_map(repeat).collect()))
}
