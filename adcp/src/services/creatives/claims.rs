//! Holds what a buyer claims of a creative to what the seller's verifier finds.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::stream::{self, StreamExt};
use serde_json::Value;

use super::verifier::{FEATURE, Finding, Verifier, unavailable};
use crate::domain::creatives::provenance::{self, Declaration};
use crate::platform::{Ctx, Platform, Scope};
use crate::server::Call;
use crate::store::Table;
use crate::types::{
    AssetUnion, AuditObservation, CanonicalFormatKind, CreativeManifest, CreativeToSync,
    DigitalSourceType, ErrorCode, TextAsset, Url, Wire,
};
use crate::wire::digest::sha256_hex;
use crate::{Error, Result};

/// The least confidence at which a verifier's finding refutes a buyer's claim.
const REFUTING: f64 = 0.9;

/// How many creatives are verified at once.
const AT_ONCE: usize = 8;

/// What a verifier is asked about one creative.
struct Question<'a> {
    verifier: &'a Verifier,
    /// The verifier that the buyer named, if that is another.
    substituted_for: Option<Url>,
    manifest: CreativeManifest,
    /// The verifier's [evaluation](Verifier::evaluation) of the manifest.
    id: String,
    /// A provenance that denies AI for all of the manifest's assets, if one does.
    denial: Option<Declaration<'a>>,
}

impl<'a> Question<'a> {
    /// There is none for a creative that declares nothing.
    fn about(creative: &'a CreativeToSync, verifiers: &[&'a Verifier]) -> Option<Question<'a>> {
        let declared = Some(provenance::declarations(creative)).filter(|all| !all.is_empty())?;
        let named: Vec<&Url> =
            declared.iter().flat_map(Declaration::verifiers).map(|(url, _)| url).collect();
        let chosen = verifiers.iter().find(|own| named.contains(&&own.agent_url));
        let verifier = *chosen.or(verifiers.first())?;

        let all = provenance::assets(creative);
        let denied: Vec<(&AssetUnion, Declaration<'a>)> = all
            .iter()
            .filter_map(|asset| Some((&*asset.content, asset.claim(creative).filter(denies_ai)?)))
            .collect();
        // A finding is about a whole manifest. So where claims differ, only the assets that deny AI
        // are sent, and a manifest has no place for translated ones either.
        let is_mixed = denied.len() < all.len() || creative.localization.value().is_some();
        let manifest = if is_mixed && !denied.is_empty() {
            partial_manifest(creative, denied.iter().map(|(asset, _)| *asset))
        } else {
            whole_manifest(creative)
        };
        Some(Question {
            verifier,
            substituted_for: named.first().copied().filter(|_| chosen.is_none()).cloned(),
            id: verifier.evaluation(&manifest),
            manifest,
            denial: denied.into_iter().next().map(|(_, claim)| claim),
        })
    }

    /// The refusal of the creative at the pointer `at`, if `finding` refutes its claim.
    fn refutation(&self, finding: &Finding, at: &str) -> Option<Error> {
        let is_sure = finding.confidence.is_none_or(|confidence| confidence >= REFUTING);
        let denial = self.denial.as_ref().filter(|_| finding.is_generated && is_sure)?;
        let claimed = denial.provenance.digital_source_type.as_ref()?;
        let substituted_for = self.substituted_for.as_ref().map(Url::as_str);
        let details = [
            (field!(AuditObservationDetails.agent_url), self.verifier.agent_url.as_str().into()),
            (field!(AuditObservationDetails.feature_id), FEATURE.into()),
            (field!(AuditObservationDetails.claimed_value), claimed.as_str().into()),
            (field!(AuditObservationDetails.observed_value), Value::Bool(true)),
            (field!(AuditObservationDetails.confidence), finding.confidence.into()),
            (field!(AuditObservationDetails.substituted_for), substituted_for.into()),
        ];
        let details: Value = details.into_iter().filter(|(_, value)| !value.is_null()).collect();
        let message = "the seller's verifier finds that this creative was made with AI";
        let at = [at, &denial.pointer(), pointer!(Provenance.digital_source_type)].concat();
        Some(Error::new(ErrorCode::ProvenanceClaimContradicted, message).details(details).at(at))
    }
}

fn denies_ai(claim: &Declaration<'_>) -> bool {
    matches!(
        claim.provenance.digital_source_type,
        Some(
            DigitalSourceType::DigitalCapture
                | DigitalSourceType::DigitalCreation
                | DigitalSourceType::AlgorithmicMedia
                | DigitalSourceType::CompositeCapture
                | DigitalSourceType::HumanEdits
        )
    )
}

fn whole_manifest(creative: &CreativeToSync) -> CreativeManifest {
    let mut manifest = CreativeManifest::new(creative.assets.clone());
    manifest.format_id.clone_from(&creative.format_id);
    manifest.format_kind.clone_from(&creative.format_kind);
    manifest.format_option_ref.clone_from(&creative.format_option_ref);
    manifest.component_assets.clone_from(&creative.component_assets);
    manifest.provenance.clone_from(&creative.provenance);
    manifest
}

fn partial_manifest<'a>(
    creative: &CreativeToSync,
    assets: impl Iterator<Item = &'a AssetUnion>,
) -> CreativeManifest {
    let slots = assets.enumerate().map(|(index, own)| (format!("asset_{index}"), alone(own)));
    let mut manifest = CreativeManifest::new(slots);
    manifest.format_id.clone_from(&creative.format_id);
    manifest.format_kind = creative.format_id.is_none().then_some(CanonicalFormatKind::Custom);
    manifest.provenance.clone_from(&creative.provenance);
    manifest
}

/// An asset without the assets in it, which make claims of their own. That leaves a card its text.
fn alone(asset: &AssetUnion) -> AssetUnion {
    let AssetUnion::Card(card) = asset else { return asset.clone() };
    let lines = [&card.headline, &card.description, &card.cta];
    let mut text = TextAsset::new(lines.map(|line| line.as_deref().unwrap_or_default()).join("\n"));
    text.provenance.clone_from(&card.provenance);
    text.into()
}

/// For each creative and its pointer in the request, the refusal of a claim that is refuted.
///
/// It fails if any cannot be verified. What is observed of the others is kept, except in a dry run.
pub(crate) async fn refutations(
    call: Call<'_>,
    creatives: &[(String, &CreativeToSync)],
    dry_run: bool,
) -> Result<Vec<Option<Error>>> {
    let verifiers = Verifier::all(call);
    let mut refutations = vec![None; creatives.len()];
    if verifiers.is_empty() {
        return Ok(refutations);
    }
    let questions: Vec<Option<Question<'_>>> =
        creatives.iter().map(|(_, creative)| Question::about(creative, &verifiers)).collect();
    let findings = Box::pin(findings(call, &questions)).await?;

    let mut writes = Vec::new();
    for (index, ((at, creative), question)) in creatives.iter().zip(&questions).enumerate() {
        let Some(question) = question else { continue };
        let finding = findings.get(&question.id).ok_or_else(|| unavailable("it was not asked"))?;
        refutations[index] = question.refutation(finding, at);
        if dry_run || refutations[index].is_some() {
            continue;
        }
        // A later version removes no observation, since it may never replace this one.
        for mut observation in finding.observations.iter().cloned() {
            observation.details.substituted_for.clone_from(&question.substituted_for);
            let id = sha256_hex(&observation.to_vec());
            writes.push(audits(call.scope(), &creative.creative_id).write(&id, &observation)?);
        }
    }
    call.engine.store.commit(writes).await?;
    Ok(refutations)
}

/// The finding for each distinct question, by its id.
async fn findings(
    call: Call<'_>,
    questions: &[Option<Question<'_>>],
) -> Result<HashMap<String, Finding>> {
    let distinct: BTreeMap<&str, &Question<'_>> =
        questions.iter().flatten().map(|question| (question.id.as_str(), question)).collect();
    // After a failure no more are begun, but those in hand are paid for, and so are finished and kept.
    let failed = &AtomicBool::new(false);
    let mut finds = Vec::new();
    for question in distinct.into_values() {
        finds.push(async move {
            if failed.load(Ordering::Relaxed) {
                return None;
            }
            let finding = question.verifier.find(call, &question.manifest, &question.id).await;
            failed.fetch_or(finding.is_err(), Ordering::Relaxed);
            Some(finding.map(|finding| (question.id.clone(), finding)))
        });
    }
    // Running into the handler's own limit would leave the buyer's key held.
    let time_limit = call.engine.limits.handler_timeout / 2;
    let all = stream::iter(finds).buffer_unordered(AT_ONCE).collect::<Vec<_>>();
    let found = tokio::time::timeout(time_limit, all).await.map_err(unavailable)?;
    found.into_iter().flatten().collect()
}

/// The observations of one creative, each under its own digest.
pub(crate) fn audits<'a>(scope: &'a Scope, creative: &str) -> Table<'a, AuditObservation> {
    Table::new(&scope.store, "provenance_audit", scope.holder_scope(&[creative]))
}

impl<P: Platform, S> Ctx<P, S> {
    /// What a [verifier](crate::server::Server::verifier) has found worth an audit in any version of the account's creative.
    pub async fn audit_observations(&self, creative_id: &str) -> Result<Vec<AuditObservation>> {
        audits(self.scope(), creative_id).all().await
    }
}
