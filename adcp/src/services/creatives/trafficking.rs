//! The creatives of a new or changed package: those that are assigned, and those sent inline.

use std::collections::{HashMap, HashSet};

use super::claims;
use super::library::Library;
use super::suitability::Suitability;
use crate::domain::creatives::CreativeRecord;
use crate::domain::creatives::assignments::check_rotation;
use crate::domain::offer::Offer;
use crate::domain::stored;
use crate::server::Call;
use crate::types::tools::SyncCreatives;
use crate::types::{
    AccountRef, CreativeAction, CreativeAsset, CreativeAssignment, CreativeToSync, ErrorCode,
    Package, SyncCreativesRequest, SyncedCreative, ValidationMode, Wire,
};
use crate::{Error, Result};

/// The most creatives that one sync may have.
const LARGEST_SYNC: usize = 100;

/// The creatives that a request puts on one package.
pub(crate) struct Placing<'a> {
    pub offer: Option<&'a Offer>,
    /// The package as it will be, with its agreed terms.
    pub package: &'a Package,
    pub inline: &'a [CreativeAsset],
    pub assigned: &'a [CreativeAssignment],
    /// The assignments that the package has now.
    pub already: &'a [CreativeAssignment],
}

/// Checks the creatives of the package at the pointer `at`.
///
/// One that is not synced yet may be assigned. It is checked and placed when it comes.
pub(crate) async fn check(call: Call<'_>, placing: Placing<'_>, at: &str) -> Result<()> {
    let Placing { offer, package, inline, assigned, already } = placing;
    check_rotation(assigned, at)?;

    let mut suitability = Suitability::new(call);
    for (index, creative) in inline.iter().enumerate() {
        let at = format!("{at}{}", pointer!(PackageRequest.creatives[index]));
        let refusal = suitability.refusal(&stored::twin(creative)?, package, offer, &at).await?;
        refusal.map_or(Ok(()), Err)?;
    }

    // A creative that stays was checked when it came, and so was each new version of it.
    let staying = already.iter().map(|own| &own.creative_id);
    let checked: HashSet<_> = staying.chain(inline.iter().map(|own| &own.creative_id)).collect();
    let ids = assigned.iter().map(|own| &own.creative_id);
    let new: Vec<_> = ids.clone().filter(|id| !checked.contains(id)).collect();
    if new.is_empty() {
        return Ok(());
    }
    let records = Library::of(call).assignable(&new).await?;
    for (index, id) in ids.enumerate() {
        let Some(record) = records.get(id) else { continue };
        if let Some(refusal) = refusal_of_stored(&mut suitability, record, package, offer).await? {
            let place = pointer!(PackageRequest.creative_assignments[index].creative_id);
            return Err(refusal.at(format!("{at}{place}")));
        }
    }
    Ok(())
}

/// Why a creative from the library cannot join a package. The caller adds the place.
pub(super) async fn refusal_of_stored(
    suitability: &mut Suitability<'_>,
    record: &CreativeRecord,
    package: &Package,
    offer: Option<&Offer>,
) -> Result<Option<Error>> {
    if !record.can_be_assigned() {
        let message = format!("this creative is {}", record.status);
        return Ok(Some(Error::new(ErrorCode::CreativeRejected, message)));
    }
    match record.creative.synced() {
        Some(creative) => suitability.refusal(creative, package, offer, "").await,
        None => Ok(None),
    }
}

/// Verifies a request's inline creatives, each with its pointer, and then syncs them if the agent has a library.
pub(crate) async fn upload(
    call: Call<'_>,
    account: &AccountRef,
    key: &str,
    inline: Vec<(String, CreativeAsset)>,
) -> Result<()> {
    let creatives = distinct(inline)?;
    let placed: Vec<_> = creatives.iter().map(|(at, own)| (at.clone(), own)).collect();
    let refutations = Box::pin(claims::refutations(call, &placed, false)).await?;
    refutations.into_iter().flatten().next().map_or(Ok(()), Err)?;
    if !call.handles::<SyncCreatives>() {
        return Ok(());
    }
    for (batch, some) in creatives.chunks(LARGEST_SYNC).enumerate() {
        let key = if batch == 0 { key.to_owned() } else { format!("{key}.{batch}") };
        let request = SyncCreativesRequest::new(account.clone())
            .idempotency_key(key)
            .validation_mode(ValidationMode::Strict)
            .creatives(some.iter().map(|(_, creative)| creative.clone()));
        let synced =
            call.ask::<SyncCreatives>(request).await.map_err(|own| relocated(own, some))?;
        if let Some(row) = synced.creatives.iter().find(|row| row.action == CreativeAction::Failed)
        {
            let place = some.iter().find(|(_, own)| own.creative_id == row.creative_id);
            return Err(error_of(row).at(place.map_or("", |(at, _)| at)));
        }
    }
    Ok(())
}

/// Each creative once, without what is about one package. Two packages may carry the same creative, but not two versions of it.
fn distinct(inline: Vec<(String, CreativeAsset)>) -> Result<Vec<(String, CreativeToSync)>> {
    let mut places = HashMap::new();
    let mut creatives: Vec<(String, CreativeToSync)> = Vec::new();
    for (at, mut creative) in inline {
        (creative.weight, creative.placement_refs, creative.placement_ids) = (None, None, None);
        let creative: CreativeToSync = stored::twin(&creative)?;
        let place = *places.entry(creative.creative_id.clone()).or_insert(creatives.len());
        match creatives.get(place) {
            None => creatives.push((at, creative)),
            Some((_, first)) if *first == creative => {}
            Some(_) => {
                let at = format!("{at}{}", pointer!(CreativeAsset.creative_id));
                return Err(Error::invalid(at, "another creative in this request has this id"));
            }
        }
    }
    Ok(creatives)
}

/// Moves an error from a sync's list of creatives to the place where the buyer wrote that creative.
fn relocated(error: Error, creatives: &[(String, CreativeToSync)]) -> Error {
    let place = error.issue_list().first().and_then(|issue| {
        let rest = issue.pointer.strip_prefix(pointer!(SyncCreativesRequest.creatives))?;
        let rest = rest.strip_prefix('/')?;
        let (index, inner) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        Some(format!("{}{inner}", creatives.get(index.parse::<usize>().ok()?)?.0))
    });
    match place {
        Some(place) => error.at(place),
        None => error,
    }
}

/// Why a handler failed a creative.
pub(super) fn error_of(row: &SyncedCreative) -> Error {
    let stated = row.errors.iter().flatten().find_map(|own| Error::from_value(&own.to_value()));
    stated
        .unwrap_or_else(|| Error::new(ErrorCode::CreativeRejected, "the creative was not accepted"))
}
