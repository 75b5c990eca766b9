//! The manifest that a build or a preview works from.

use crate::domain::syncs::catalogs::narrow;
use crate::server::Call;
use crate::services::creatives::library::Library;
use crate::services::syncs::register;
use crate::types::tools::SyncCatalogs;
use crate::types::{AssetUnion, CreativeId, CreativeManifest, ErrorCode, OneOrMany, SyncedCatalog};
use crate::{Error, Result};

/// The library's creative as the buyer last synced it. It is none if only the upstream knows it.
pub(super) async fn stored(
    call: Call<'_>,
    id: &CreativeId,
) -> Result<Option<Box<CreativeManifest>>> {
    let record = Library::of(call).get(id).await?;
    Ok(record.and_then(|record| record.manifest()).map(Box::new))
}

/// Puts the items of each synced catalog in the asset that names it, narrowed by the asset's filters and to `limit`.
pub(super) async fn fill_items(
    call: Call<'_>,
    manifest: Option<&mut CreativeManifest>,
    limit: Option<i64>,
) -> Result<()> {
    let Some(manifest) = manifest else { return Ok(()) };
    for (slot, assets) in &mut manifest.assets {
        let OneOrMany::One(AssetUnion::Catalog(catalog)) = assets else { continue };
        if let (Some(id), None, None) = (&catalog.catalog_id, &catalog.items, &catalog.url)
            && call.handles::<SyncCatalogs>()
        {
            let Some(record) = register::table::<SyncedCatalog>(call).get(id).await? else {
                let path = [
                    field!(PreviewCreativeRequest.creative_manifest),
                    field!(CreativeManifest.assets),
                    slot.as_str(),
                    field!(CatalogAsset.catalog_id),
                ];
                let unknown = Error::new(ErrorCode::ReferenceNotFound, "no such catalog");
                return Err(unknown.field(path.join(".")));
            };
            let items = record.definition.and_then(|definition| definition.items);
            catalog.items = items.map(|own| own.values()).transpose()?;
        }
        narrow(catalog, limit);
    }
    Ok(())
}
