//! Product catalogs.

use adcp::prelude::*;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::network::{Network, unsupported};

const KIND: &str = "catalog";

#[derive(Deserialize)]
struct Catalogs {
    catalogs: Vec<Held>,
}

#[derive(Deserialize)]
struct Held {
    catalog_id: String,
    item_count: u64,
}

/// An upload only adds items, so each sync fills a new catalog, which takes the old one's place.
pub async fn sync(catalog: Catalog, dry_run: bool, network: Network<'_>) -> Result<SyncedCatalog> {
    let items = catalog.items.ok_or_else(|| unsupported("fetch a feed; send the items"))?;
    let buyers_id = catalog.catalog_id.unwrap_or_default();
    let known = network.id(KIND, &buyers_id).await?.is_some();
    let action = if known { CatalogAction::Updated } else { CatalogAction::Created };
    let row = SyncedCatalog::new(&buyers_id, action).item_count(items.len() as i64);
    if dry_run {
        return Ok(row);
    }
    let new =
        json!({ "name": catalog.name.as_ref().unwrap_or(&buyers_id), "vertical": catalog.type_ });
    let id = network.create(KIND, "catalog_id", &buyers_id, new).await?;
    // An earlier attempt at this request may have filled it.
    let Catalogs { catalogs } = network.list(KIND).await?;
    if !catalogs.iter().any(|own| own.catalog_id == id && own.item_count > 0) {
        let batch = json!({ "catalog_id": id, "items": items });
        network.post::<IgnoredAny>(KIND, "upload", &batch).await?;
    }
    Ok(row.platform_id(id).last_synced_at(DateTime::now()))
}
