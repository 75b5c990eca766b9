//! Holds what a buyer claims of a creative to what the seller's verifier finds.

use std::collections::{BTreeMap, HashMap};

use futures_util::stream::{self, StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::provenance;
use super::verifier::{self, FEATURE, Finding, Verifier, unavailable};
use crate::platform::{Ctx, Platform, Scope, scope_of};
use crate::server::Call;
use crate::server::controller::{Refusal, text};
use crate::server::rules::Rules;
use crate::server::rules::values::{Object, typed};
use crate::store::Table;
use crate::types::AuditObservation;
use crate::types::json::Node;
use crate::{Error, Result};

/// The least confidence at which a verifier's finding refutes a buyer's claim.
const REFUTING: f64 = 0.9;

/// How many creatives are verified at once.
const AT_ONCE: usize = 8;

/// How many different observations are kept of one creative. The first ones stay.
const MOST_OBSERVATIONS: usize = 20;

/// The source types that deny any use of AI.
const WITHOUT_AI: [&str; 5] = [
    "digital_capture",
    "digital_creation",
    "algorithmic_media",
    "composite_capture",
    "human_edits",
];

/// The members of a creative that a manifest has too.
const MANIFEST: [&str; 6] =
    ["format_id", "format_kind", "format_option_ref", "assets", "component_assets", "provenance"];

/// What a verifier is asked about one creative.
struct Question<'a> {
    verifier: &'a Verifier,
    /// The verifier that the buyer named, if that is another.
    substituted_for: Option<&'a str>,
    manifest: Value,
    /// A provenance that denies AI for all of the manifest's assets, if one does.
    denial: Option<&'a Value>,
}

impl<'a> Question<'a> {
    /// There is none for a creative that declares nothing.
    fn about(creative: &'a Value, verifiers: &[&'a Verifier]) -> Option<Question<'a>> {
        let declared = Some(provenance::declared(creative)).filter(|all| !all.is_empty())?;
        let named = declared.into_iter().flat_map(provenance::named_verifiers);
        let named: Vec<&str> = named.filter_map(Value::as_str).collect();
        let chosen = verifiers.iter().find(|own| named.iter().any(|url| own.agent_url == *url));

        let denies = |own: &Value| WITHOUT_AI.contains(&own.word("digital_source_type"));
        let all = provenance::assets(creative);
        let denied: Vec<_> = all.iter().filter(|(_, own)| denies(own)).collect();
        let mut manifest = creative.only(&MANIFEST);
        // A finding is about a whole manifest. So where claims differ, only the assets that deny AI
        // are sent, and a manifest has no place for translated ones either.
        if !denied.is_empty() && (denied.len() < all.len() || creative.has("localization")) {
            let simple =
                denied.iter().filter(|(asset, _)| asset["asset_type"] != "card").enumerate();
            let assets =
                simple.map(|(index, (asset, _))| (format!("asset_{index}"), (*asset).clone()));
            manifest = json!({ "format_kind": "custom", "assets": Value::from_iter(assets) });
            manifest.fill(&creative.only(&["provenance"]));
        }
        Some(Question {
            verifier: chosen.or(verifiers.first())?,
            substituted_for: named.first().copied().filter(|_| chosen.is_none()),
            manifest,
            denial: denied.first().map(|(_, own)| *own),
        })
    }

    /// The refusal of the creative at the pointer `at`, if `finding` refutes its claim.
    fn refutation(&self, finding: &Finding, creative: &Value, at: &str) -> Option<Error> {
        let is_sure = finding.confidence.is_none_or(|confidence| confidence >= REFUTING);
        let denial = self.denial.filter(|_| finding.is_generated && is_sure)?;
        let mut details = json!({
            "agent_url": self.verifier.agent_url, "feature_id": FEATURE,
            "claimed_value": denial["digital_source_type"], "observed_value": true,
        });
        details.set("confidence", finding.confidence);
        details.set("substituted_for", self.substituted_for);
        let place = provenance::pointer(creative, denial).unwrap_or_default();
        let message = "the seller's verifier finds that this creative was made with AI";
        let error = Error::new("PROVENANCE_CLAIM_CONTRADICTED", message).details(details);
        Some(error.at(format!("{at}{place}/digital_source_type")))
    }
}

/// For each creative and its pointer in the request, the refusal of a claim that is refuted.
/// It fails if any cannot be verified. What is observed of the others is kept, unless this is a `trial`.
pub(crate) async fn refutations(
    call: Call<'_>,
    creatives: &[(String, &Value)],
    trial: bool,
) -> Result<Vec<Option<Error>>> {
    let (verifiers, mut refutations) = (verifier::of(call), vec![None; creatives.len()]);
    if verifiers.is_empty() {
        return Ok(refutations);
    }
    let (mut asked, mut distinct) = (Vec::new(), BTreeMap::new());
    for (index, (_, creative)) in creatives.iter().enumerate() {
        if let Some(question) = Question::about(creative, &verifiers) {
            let id = question.verifier.evaluation(&question.manifest);
            distinct.insert(id.clone(), asked.len());
            asked.push((index, id, question));
        }
    }
    let find = |(id, place): (String, usize)| {
        let Question { verifier, manifest, .. } = &asked[place].2;
        async move { verifier.find(call, manifest).await.map(|finding| (id, finding)) }
    };
    let finds: Vec<_> = distinct.into_iter().map(find).collect();
    // Running into the handler's own limit would leave the buyer's key held.
    let patience = call.engine.limits.handler_timeout / 2;
    let found =
        tokio::time::timeout(patience, stream::iter(finds).buffer_unordered(AT_ONCE).try_collect());
    let found: HashMap<String, Finding> = found.await.map_err(unavailable)??;
    for (index, id, question) in &asked {
        let (at, creative) = &creatives[*index];
        refutations[*index] = question.refutation(&found[id], creative, at);
        if refutations[*index].is_none() && !trial {
            observe(call, creative.word("creative_id"), question, &found[id]).await?;
        }
    }
    Ok(refutations)
}

/// Adds to a creative's observations. A later version removes none, since it may never replace this one.
async fn observe(
    call: Call<'_>,
    id: &str,
    question: &Question<'_>,
    finding: &Finding,
) -> Result<()> {
    if finding.observations.is_empty() {
        return Ok(());
    }
    let add = |kept: Option<Vec<Value>>| {
        let mut kept = kept.unwrap_or_default();
        for mut observation in finding.observations.iter().cloned() {
            observation["details"].set("substituted_for", question.substituted_for);
            if kept.len() < MOST_OBSERVATIONS && !kept.contains(&observation) {
                kept.push(observation);
            }
        }
        Ok(kept)
    };
    audits(call.scope()).update(id, add).await.map(drop)
}

fn audits(scope: &Scope) -> Table<'_, Vec<Value>> {
    let holder = scope_of(&[scope.account.mode.as_str(), &scope.holder()]);
    Table::new(&scope.store, "provenance_audit", holder)
}

impl<P: Platform, S> Ctx<P, S> {
    /// What a [verifier](crate::server::Server::verifier) has found worth an audit in any version of the account's creative.
    pub async fn audit_observations(&self, creative_id: &str) -> Result<Vec<AuditObservation>> {
        let kept = audits(self.scope()).get(creative_id).await?;
        kept.iter().flatten().map(typed).collect()
    }
}

pub(super) fn install(rules: &mut Rules) {
    if verifier::is_set(rules) {
        rules.scenario("query_provenance_audit_observations", |params, call| {
            Box::pin(query(params, call))
        });
    }
}

async fn query(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "creative_id")?;
    let kept = audits(call.scope()).get(id).await?.unwrap_or_default();
    Ok(json!({ "creative_id": id, "audit_observations": kept }))
}
