//! The overlay around `list_creatives`.

use std::collections::HashMap;

use super::{Overlaid, Purge, overlaid};
use crate::domain::formats;
use crate::server::{Call, Flow};
use crate::services::creatives::list_creatives::add_assignments;
use crate::types::tools::{CreateMediaBuy, ListCreatives};
use crate::types::{
    AssetUnion, CanonicalFormatKind, ListCreativesRequest, ListCreativesResponse, ListedCreative,
};
use crate::{Error, Result, Version};

/// The most creatives with test state that a listing takes in.
const MOST: usize = 10_000;

/// Storyboards put `creative_ids` beside `account`, where no schema has it.
pub(super) async fn request(
    mut request: ListCreativesRequest,
    call: Call<'_>,
) -> Result<ListCreativesRequest> {
    if let Some(ids) = call.input.get(field!(CreativeFilters.creative_ids)) {
        let ids = serde_json::from_str(ids.raw()).map_err(|_| {
            Error::invalid(
                pointer!(CreativeFilters.creative_ids),
                "send a list of ids, in `filters`",
            )
        })?;
        let filtered = &mut request.filters.get_or_insert_default().creative_ids;
        *filtered = filtered.take().or(ids);
        call.touched_overlay();
    }
    Ok(request)
}

/// Lists the seeded creatives with the upstream's, each with its forced status or its tombstone.
pub(super) async fn handler(
    mut request: ListCreativesRequest,
    call: Call<'_>,
) -> Result<Flow<ListCreatives>> {
    let mut all: HashMap<String, Overlaid> =
        overlaid(call).page(None, MOST).await?.into_iter().collect();
    let wanted = request.filters.as_ref().and_then(|own| own.creative_ids.clone());
    all.retain(|id, _| wanted.as_ref().is_none_or(|ids| ids.iter().any(|own| own == id)));
    let shows_purged = request.include_purged == Some(true);
    if let Some(filters) = request.filters.as_mut().filter(|_| !all.is_empty()) {
        filters.statuses = None;
    }
    let mut response = call.bare_adapter::<ListCreatives>(request).await?.done()?;

    let mut rows = Vec::new();
    for row in std::mem::take(&mut response.creatives) {
        match all.remove(row.creative_id.as_str()) {
            Some(own) => rows.extend(shown(row, &own, shows_purged, call)),
            None => rows.push(row),
        }
    }
    if !response.pagination.has_more {
        let mut seeded = Vec::from_iter(all);
        seeded.sort_by(|one, other| one.0.cmp(&other.0));
        for (_, mut own) in seeded {
            own.forced.iter_mut().for_each(|forced| forced.upstream = None);
            rows.extend(own.seeded.clone().and_then(|row| shown(row, &own, shows_purged, call)));
        }
    }
    if !call.handles::<CreateMediaBuy>() {
        add_seeded_assignments(&mut rows, call).await?;
    }
    response.creatives = rows;
    Ok(Flow::Done(response))
}

fn shown(
    mut row: ListedCreative,
    own: &Overlaid,
    shows_purged: bool,
    call: Call<'_>,
) -> Option<ListedCreative> {
    call.touched_overlay();
    if let Some(forced) = &own.forced
        && forced.upstream.as_ref().is_none_or(|upstream| *upstream == row.status)
    {
        row.status = forced.status.clone();
    }
    row.concept_id = row.concept_id.or_else(|| own.seeded.as_ref()?.concept_id.clone());
    match &own.purge {
        None => Some(row),
        Some(Purge::Soft(tombstone)) if shows_purged => Some(row.purge(tombstone.clone())),
        Some(_) => None,
    }
}

/// An agent that sells nothing may still have seeded buys.
async fn add_seeded_assignments(rows: &mut [ListedCreative], call: Call<'_>) -> Result<()> {
    let mut assigned = rows.to_vec();
    add_assignments(&mut assigned, call).await?;
    if assigned
        .iter()
        .filter_map(|row| row.assignments.as_ref())
        .any(|own| own.assignment_count > 0)
    {
        rows.clone_from_slice(&assigned);
    }
    Ok(())
}

/// A fixture may name a format that no agent defines, which a 3.2 buyer cannot read. Its assets give its kind.
pub(super) async fn response(
    mut response: ListCreativesResponse,
    call: Call<'_>,
) -> Result<ListCreativesResponse> {
    if call.scope().version < Version::current() {
        return Ok(response);
    }
    let states =
        overlaid(call).get_many(response.creatives.iter().map(|own| &own.creative_id)).await?;
    for (row, state) in response.creatives.iter_mut().zip(states) {
        let is_unknown = row.format_id.as_ref().is_some_and(|id| formats::kind_of(id).is_none());
        if is_unknown && state.is_some_and(|own| own.seeded.is_some()) {
            let mut assets = row.assets.iter().flatten().flat_map(|(_, slot)| slot.iter());
            let kind = assets.find_map(kind_with).unwrap_or(CanonicalFormatKind::NativeInFeed);
            row.format_id = None;
            row.format_kind = Some(kind);
        }
    }
    Ok(response)
}

fn kind_with(asset: &AssetUnion) -> Option<CanonicalFormatKind> {
    match asset {
        AssetUnion::Image(_) => Some(CanonicalFormatKind::Image),
        AssetUnion::Zip(_) => Some(CanonicalFormatKind::Html5),
        AssetUnion::Video(_) => Some(CanonicalFormatKind::VideoHosted),
        AssetUnion::Vast(_) => Some(CanonicalFormatKind::VideoVast),
        AssetUnion::Audio(_) => Some(CanonicalFormatKind::AudioHosted),
        _ => None,
    }
}

/// Lists the `creative_ids` that [`request`] reads, since clients drop a member that the schema does not name.
pub(super) fn input_schema(schema: &mut serde_json::Value) {
    schema["properties"]["creative_ids"] = serde_json::json!({
        "type": "array", "items": { "type": "string" },
        "description": "Deprecated. Use filters.creative_ids.",
    });
}
