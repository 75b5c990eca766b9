//! The overlay around `sync_creatives`.

use super::{overlaid, placeholders, seeded_products};
use crate::controller::discovery;
use crate::domain::creatives::provenance;
use crate::server::{Call, Flow};
use crate::services::studio;
use crate::types::tools::SyncCreatives;
use crate::types::{
    CreativeAction, CreativeToSync, Product, SyncCreativesRequest, SyncCreativesSuccess,
    SyncedCreative, ValidationMode,
};
use crate::{Error, Result};

/// Storyboards state no `validation_mode`, and expect most faults to fail one creative. Assets that
/// break a creative agent's format still fail the request.
pub(super) async fn request(
    mut request: SyncCreativesRequest,
    call: Call<'_>,
) -> Result<SyncCreativesRequest> {
    let creatives = request.creatives.as_deref_mut().unwrap_or_default();
    placeholders::complete(call, creatives).await?;
    let fit = creatives.iter().all(|creative| studio::check_assets(call, creative, "").is_ok());
    if fit && request.assignment_operations.is_none() {
        request.validation_mode.get_or_insert(ValidationMode::Lenient);
    }
    Ok(request)
}

/// Says so where the leniency has made a difference.
pub(super) async fn response(
    response: SyncCreativesSuccess,
    call: Call<'_>,
) -> Result<SyncCreativesSuccess> {
    let is_stated = call.input.get(field!(SyncCreativesRequest.validation_mode)).is_some();
    let is_faulty = |row: &SyncedCreative| row.errors.is_some() || row.assignment_errors.is_some();
    if !is_stated && response.creatives.iter().any(is_faulty) {
        call.touched_overlay();
    }
    Ok(response)
}

/// Holds creatives to the policies of the products that were just seeded, as if the seller had no others,
/// and keeps those that only such a product has a format for.
pub(super) async fn handler(
    mut request: SyncCreativesRequest,
    call: Call<'_>,
) -> Result<Flow<SyncCreatives>> {
    let dry_run = request.dry_run == Some(true);
    let strict = request.validation_mode != Some(ValidationMode::Lenient);
    let products = discovery::leading(call).await?;
    let mut refused = Vec::new();
    let mut index = 0;
    if let Some(creatives) = &mut request.creatives {
        creatives.retain(|creative| {
            let at = pointer!(SyncCreativesRequest.creatives[index]);
            index += 1;
            let row = SyncedCreative::new(&creative.creative_id, CreativeAction::Failed);
            let refusal = refusal(products.iter().map(|own| -> &Product { own }), creative, &at);
            refusal.map(|error| refused.push(row.errors([error]))).is_none()
        });
    }
    if !refused.is_empty() {
        call.touched_overlay();
        request.delete_missing = None;
        if strict || request.creatives.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Flow::Done(SyncCreativesSuccess::new(refused)));
        }
    }

    let sent = request.creatives.as_deref().unwrap_or_default();
    let (count, fitting) = (sent.len(), seeded_products::fitting(&products, sent));
    let mut flow = call.bare_adapter::<SyncCreatives>(request).await?;
    if let Flow::Done(response) = &mut flow {
        let taken = |row: &&SyncedCreative| !dry_run && row.action != CreativeAction::Failed;
        for row in response.creatives.iter().filter(taken) {
            resubmitted(call, row).await?;
        }
        // A handler that gives only its failed rows has stored none of the others, so its failure stands.
        if response.creatives.len() >= count {
            seeded_products::keep(call, &fitting, &mut response.creatives, dry_run).await?;
        }
        response.creatives.append(&mut refused);
    }
    Ok(flow)
}

/// The first product's refusal, if every product has one.
fn refusal<'a>(
    products: impl Iterator<Item = &'a Product>,
    creative: &CreativeToSync,
    at: &str,
) -> Option<Error> {
    let refusal =
        |own: &Product| provenance::check(creative, own.creative_policy.as_ref()?, at).err();
    products.map(refusal).collect::<Option<Vec<Error>>>()?.into_iter().next()
}

/// A sync is a new submission, so the handler's status replaces a forced one.
async fn resubmitted(call: Call<'_>, row: &SyncedCreative) -> Result<()> {
    match overlaid(call).get(&row.creative_id).await? {
        Some(_) => overlaid(call).delete(&row.creative_id).await,
        None => Ok(()),
    }
}
