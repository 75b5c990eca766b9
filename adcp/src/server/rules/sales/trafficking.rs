//! The creatives of a new or changed package: those that are assigned, and those sent inline.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::catalog::Offer;
use super::{formats, purchase};
use crate::server::Call;
use crate::server::rules::library::{Library, claims, provenance};
use crate::server::rules::terms::trackers;
use crate::server::rules::values::{Object, typed};
use crate::types::tools::SyncCreatives;
use crate::types::{ErrorCode, Tool, Wire};
use crate::{Error, Result};

/// The members of a package that have to do with its creatives.
pub(super) const MEMBERS: [&str; 2] = ["creatives", "creative_assignments"];

/// Checks the creatives of a new or changed package. One that is not synced yet may be assigned, and is placed when it comes.
pub(super) async fn check(
    call: Call<'_>,
    package: &Value,
    was: &Value,
    offer: Option<&Offer>,
    at: &str,
) -> Result<()> {
    purchase::check_rotation(package, at)?;
    let agreed = if was.is_null() { package } else { was };
    for (index, creative) in package.list("creatives").iter().enumerate() {
        fits(call, creative, agreed, offer)
            .await
            .map_err(|error| error.at(format!("{at}/creatives/{index}")))?;
    }
    let assignments = package.list("creative_assignments");
    let ids: Vec<&str> =
        assignments.iter().map(|assignment| assignment.word("creative_id")).collect();
    let stored = Library::of(call).get_many(&ids).await?;
    let present: HashSet<&str> =
        was.list("creative_assignments").iter().map(|own| own.word("creative_id")).collect();
    for (index, entry) in
        stored.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.as_ref()?)))
    {
        let at = format!("{at}/creative_assignments/{index}/creative_id");
        let stays = present.contains(ids[index]);
        if matches!(entry.status.as_str(), "rejected" | "archived") && !stays {
            return Err(Error::new(
                ErrorCode::CreativeRejected,
                format!("this creative is {}", entry.status),
            )
            .at(at));
        }
        // A creative that stays met the provenance policy when it was assigned.
        let fit = match stays {
            true => runs(call, &entry.creative, agreed, offer).await,
            false => fits(call, &entry.creative, agreed, offer).await,
        };
        fit.map_err(|error| error.at(at))?;
    }
    Ok(())
}

/// Whether a creative may be put on a package.
pub(super) async fn fits(
    call: Call<'_>,
    creative: &Value,
    package: &Value,
    offer: Option<&Offer>,
) -> Result<()> {
    runs(call, creative, package, offer).await?;
    offer.map_or(Ok(()), |offer| provenance::check(creative, &offer.product["creative_policy"], ""))
}

/// A fixture's formats are placeholders, so only a real product's are held against a creative.
async fn runs(
    call: Call<'_>,
    creative: &Value,
    package: &Value,
    offer: Option<&Offer>,
) -> Result<()> {
    trackers::check(call, creative, package, offer).await?;
    let Some(Offer { product, seeded, .. }) = offer else { return Ok(()) };
    let has_format = creative.has("format_id") || creative.has("format_kind");
    if has_format && !seeded && formats::options_for(product, creative).is_empty() {
        return Err(Error::new(
            ErrorCode::CreativeRejected,
            "the creative is in none of the product's formats",
        ));
    }
    Ok(())
}

/// Refuses a request if the verifier refutes the provenance of any of its inline creatives.
pub(super) async fn verify(call: Call<'_>, request: &Value) -> Result<()> {
    let mut inline = Vec::new();
    for list in ["packages", "new_packages"] {
        for (index, package) in request.list(list).iter().enumerate() {
            let creatives = package.list("creatives").iter().enumerate();
            inline.extend(
                creatives.map(|(at, own)| (format!("/{list}/{index}/creatives/{at}"), own)),
            );
        }
    }
    let refutations = Box::pin(claims::refutations(call, &inline, false)).await?;
    refutations.into_iter().flatten().next().map_or(Ok(()), Err)
}

/// Moves inline creatives to the library, and leaves assignments in their place. An agent with no library gets them as they came.
pub(super) async fn upload(call: Call<'_>, request: &mut Value, list: &str) -> Result<()> {
    if !call.engine.registry.handles(SyncCreatives::INFO) {
        return Ok(());
    }
    let mut sync = request.only(&["account", "idempotency_key"]);
    let mut places = HashMap::new();
    for (index, package) in request.list_mut(list).iter_mut().enumerate() {
        for (position, creative) in package.unlist("creatives").into_iter().enumerate() {
            package.append(
                "creative_assignments",
                creative.only(&["creative_id", "weight", "placement_refs", "placement_ids"]),
            );
            let id = creative.word("creative_id").to_owned();
            if places.insert(id, format!("/{list}/{index}/creatives/{position}")).is_none() {
                sync.append("creatives", creative);
            }
        }
    }
    if !places.is_empty() {
        let synced = call.ask::<SyncCreatives>(typed(&sync)?).await?.to_value();
        if let Some(failed) =
            synced.list("creatives").iter().find(|result| result["action"] == "failed")
        {
            let error = Error::from_value(&failed["errors"][0]);
            let error = error.unwrap_or_else(|| {
                Error::new(ErrorCode::CreativeRejected, "the creative was not accepted")
            });
            let error = Error::new(error.code().clone(), error.message());
            return Err(error.at(places.remove(failed.word("creative_id")).unwrap_or_default()));
        }
    }
    Ok(())
}
