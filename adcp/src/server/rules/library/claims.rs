//! Holds what a buyer claims of a creative to what the seller's verifier finds.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::stream::{self, StreamExt};
use serde_json::{Value, json};

use super::provenance;
use super::verifier::{self, FEATURE, Finding, Verifier, hashed, unavailable};
use crate::controller::{Refusal, text};
use crate::platform::{Ctx, Platform, Scope, scope_of};
use crate::server::Call;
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
            let alone = denied
                .iter()
                .enumerate()
                .map(|(index, (asset, _))| (format!("asset_{index}"), alone(asset)));
            manifest = creative.only(&["format_id", "provenance"]);
            manifest.set("format_kind", (!creative.has("format_id")).then_some("custom"));
            manifest.set("assets", Value::from_iter(alone));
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

/// An asset without the assets in it, which make claims of their own. That leaves a card its text.
fn alone(asset: &Value) -> Value {
    if asset["asset_type"] != "card" {
        return asset.clone();
    }
    let content = ["headline", "description", "cta"].map(|key| asset.word(key)).join("\n");
    let mut text = json!({ "asset_type": "text", "content": content });
    text.fill(&asset.only(&["provenance"]));
    text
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
    // After a failure no more are begun, but those in hand are paid for, and so are finished and kept.
    let failed = &AtomicBool::new(false);
    let find = |(id, place): (String, usize)| {
        let Question { verifier, manifest, .. } = &asked[place].2;
        async move {
            if failed.load(Ordering::Relaxed) {
                return None;
            }
            let finding = verifier.find(call, manifest).await;
            failed.fetch_or(finding.is_err(), Ordering::Relaxed);
            Some(finding.map(|finding| (id, finding)))
        }
    };
    let finds: Vec<_> = distinct.into_iter().map(find).collect();
    // Running into the handler's own limit would leave the buyer's key held.
    let patience = call.engine.limits.handler_timeout / 2;
    let found =
        tokio::time::timeout(patience, stream::iter(finds).buffer_unordered(AT_ONCE).collect());
    let found: Vec<_> = found.await.map_err(unavailable)?;
    let found: HashMap<String, Finding> = found.into_iter().flatten().collect::<Result<_>>()?;

    let mut writes = Vec::new();
    for (index, id, question) in &asked {
        let ((at, creative), finding) = (&creatives[*index], &found[id]);
        refutations[*index] = question.refutation(finding, creative, at);
        // A later version removes no observation, since it may never replace this one.
        for observation in
            finding.observations.iter().filter(|_| refutations[*index].is_none() && !trial)
        {
            let mut observation = observation.clone();
            observation["details"].set("substituted_for", question.substituted_for);
            let table = audits(call.scope(), creative.word("creative_id"));
            writes.push(table.write(&hashed(&observation.to_string()), &observation)?);
        }
    }
    call.engine.store.commit(writes).await?;
    Ok(refutations)
}

/// The observations of one creative, each under its own digest.
fn audits<'a>(scope: &'a Scope, creative: &str) -> Table<'a, Value> {
    let own = scope_of(&[scope.account.mode.as_str(), &scope.holder(), creative]);
    Table::new(&scope.store, "provenance_audit", own)
}

impl<P: Platform, S> Ctx<P, S> {
    /// What a [verifier](crate::server::Server::verifier) has found worth an audit in any version of the account's creative.
    pub async fn audit_observations(&self, creative_id: &str) -> Result<Vec<AuditObservation>> {
        audits(self.scope(), creative_id).all().await?.iter().map(typed).collect()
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
    let kept = audits(call.scope(), id).all().await?;
    Ok(json!({ "creative_id": id, "audit_observations": kept }))
}
