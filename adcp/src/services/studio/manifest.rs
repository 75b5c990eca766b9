//! The manifest that a build or a preview works from.

use crate::Result;
use crate::server::Call;
use crate::services::creatives::library::Library;
use crate::services::syncs;
use crate::types::{CreativeId, CreativeManifest};

/// The library's creative as the buyer last synced it. It is none if only the upstream knows it.
pub(super) async fn stored(
    call: Call<'_>,
    id: &CreativeId,
) -> Result<Option<Box<CreativeManifest>>> {
    let record = Library::of(call).get(id).await?;
    Ok(record.and_then(|record| record.manifest()).map(Box::new))
}

/// Puts the items of each synced catalog in the asset that names it, up to `limit`.
pub(super) async fn fill_items(
    call: Call<'_>,
    manifest: Option<&mut CreativeManifest>,
    limit: Option<i64>,
) -> Result<()> {
    let Some(manifest) = manifest else { return Ok(()) };
    syncs::fill_items(call, &mut manifest.assets, limit).await
}
