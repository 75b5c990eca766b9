//! Checks the creatives of a new or changed package: those that are assigned, and those sent inline.

use std::collections::HashSet;

use super::library::Library;
use super::suitability::Suitability;
use crate::domain::creatives::CreativeRecord;
use crate::domain::creatives::assignments::check_rotation;
use crate::domain::offer::Offer;
use crate::domain::twin::twin;
use crate::server::Call;
use crate::types::{CreativeAsset, CreativeAssignment, ErrorCode, Package};
use crate::{Error, Result};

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
        let refusal = suitability.refusal(&twin(creative)?, package, offer, &at).await?;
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
    if record.is_withdrawn {
        let message = "this creative came only with a request that failed; sync it first";
        return Ok(Some(Error::new(ErrorCode::CreativeNotFound, message)));
    } else if !record.can_be_assigned() {
        let message = format!("this creative is {}", record.status);
        return Ok(Some(Error::new(ErrorCode::CreativeRejected, message)));
    }
    match record.creative.synced() {
        Some(creative) => suitability.refusal(creative, package, offer, "").await,
        None => Ok(None),
    }
}
