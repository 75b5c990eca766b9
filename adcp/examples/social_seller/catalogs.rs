//! Product catalogs.

use std::collections::HashMap;

use adcp::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::network::Network;

const KIND: &str = "catalog";

/// The number of items in each catalog that the platform has, by the platform's id.
pub type Sizes = HashMap<String, i64>;

pub async fn sizes(network: Network<'_>) -> Result<Sizes> {
    #[derive(Deserialize)]
    struct Catalogs {
        catalogs: Vec<Held>,
    }
    #[derive(Deserialize)]
    struct Held {
        catalog_id: String,
        item_count: i64,
    }
    let Catalogs { catalogs } = network.list(KIND).await?;
    Ok(catalogs.into_iter().map(|held| (held.catalog_id, held.item_count)).collect())
}

pub async fn list(sizes: &Sizes, network: Network<'_>) -> Result<Vec<SyncedCatalog>> {
    let row = |(buyers_id, id): (String, String)| match sizes.get(&id) {
        Some(size) => SyncedCatalog::new(buyers_id, CatalogAction::Unchanged)
            .platform_id(id)
            .item_count(*size),
        None => SyncedCatalog::new(buyers_id, CatalogAction::Deleted),
    };
    Ok(network.synced(KIND).await?.into_iter().map(row).collect())
}

/// Refuses the catalog at `index` in the request if the platform could not take it.
pub fn check(catalog: &Catalog, index: usize) -> Result<()> {
    if catalog.items.as_ref().is_none_or(Vec::is_empty) {
        return Err(Error::invalid(format!("/catalogs/{index}/items"), "send the catalog's items"));
    }
    Ok(())
}

/// An upload only adds items, so each sync fills a new catalog, which takes the old one's place.
pub async fn sync(
    catalog: &Catalog,
    dry_run: bool,
    sizes: &Sizes,
    network: Network<'_>,
) -> Result<SyncedCatalog> {
    // `json!` would copy every item.
    #[derive(Serialize)]
    struct Upload<'a> {
        catalog_id: &'a str,
        items: &'a [Value],
    }
    #[derive(Deserialize)]
    struct Uploaded {
        batch_size: i64,
    }
    let items = catalog.items.as_deref().unwrap_or_default();
    let buyers_id = catalog.catalog_id.as_deref().unwrap_or_default();
    let row = match network.id(KIND, buyers_id).await? {
        Some(id) if sizes.contains_key(&id) => {
            SyncedCatalog::new(buyers_id, CatalogAction::Updated).warnings([
                "A carousel shows the earlier items until its creative is synced again.",
            ])
        }
        _ => SyncedCatalog::new(buyers_id, CatalogAction::Created),
    };
    if dry_run {
        return Ok(row.item_count(items.len() as i64));
    }
    let name = catalog.name.as_deref().unwrap_or(buyers_id);
    let new = json!({ "name": name, "vertical": catalog.type_ });
    let id = network.create(KIND, "catalog_id", buyers_id, new).await?;
    let size = match sizes.get(&id) {
        // An earlier attempt at this request has filled it.
        Some(size) if *size > 0 => *size,
        _ => {
            let upload = Upload { catalog_id: &id, items };
            network.post::<Uploaded>(KIND, "upload", &upload).await?.batch_size
        }
    };
    Ok(row.platform_id(id).item_count(size).last_synced_at(DateTime::now()))
}
