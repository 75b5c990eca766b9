//! Catalogs, and the creatives that refer to them.

use std::collections::HashSet;

use serde_json::Value;

use super::register::Register;
use crate::creative::AssetMap;
use crate::server::Call;
use crate::server::rules::values::Object;
use crate::server::rules::{Flow, Next, Rules};
use crate::types::tools::SyncCatalogs;
use crate::types::{
    AssetUnion, CatalogAsset, ErrorCode, OneOrMany, SyncCatalogsRequest, SyncCatalogsSuccess, Tool,
};
use crate::{Error, Result};

const CATALOGS: Register = Register {
    list: "catalogs",
    id: "catalog_id",
    kept: &["items"],
    passing: &["changes", "errors", "warnings"],
};
/// The members that may hold an item's key, by which `ids` selects it.
const ITEM_KEYS: &[&str] = &[
    "item_id",
    "id",
    "sku",
    "offering_id",
    "store_id",
    "hotel_id",
    "flight_id",
    "job_id",
    "vehicle_id",
    "listing_id",
    "program_id",
    "destination_id",
    "app_id",
];

pub(super) fn install(rules: &mut Rules) {
    if rules.handles(SyncCatalogs::INFO) {
        rules.around::<SyncCatalogs>(|request, next| Box::pin(sync(request, next)));
        rules.after::<SyncCatalogs>(|synced, call| Box::pin(record(synced, call)));
    }
}

async fn sync(
    mut request: SyncCatalogsRequest,
    next: Next<'_, SyncCatalogs>,
) -> Result<Flow<SyncCatalogs>> {
    let call = next.call;
    CATALOGS.check(call)?;
    let declared =
        call.engine.registry.capability("/media_buy/features/catalog_item_availability_updates");
    if let Some(member) = availability(call).filter(|_| declared != Some(&Value::Bool(true))) {
        let message = "this agent does not keep the availability of single items";
        return Err(Error::new(ErrorCode::UnsupportedFeature, message).at(format!("/{member}")));
    }
    if let (Some(catalogs), Some(ids)) = (&mut request.catalogs, &request.catalog_ids) {
        let ids: HashSet<&String> = ids.iter().collect();
        catalogs.retain(|catalog| catalog.catalog_id.as_ref().is_some_and(|id| ids.contains(id)));
    }
    next.run(request).await
}

fn availability(call: Call<'_>) -> Option<&'static str> {
    ["item_availability_updates", "item_availability_queries"]
        .into_iter()
        .find(|name| call.input.get(name).is_some())
}

async fn record(mut synced: SyncCatalogsSuccess, call: Call<'_>) -> Result<SyncCatalogsSuccess> {
    let discovery = call.input.get("catalogs").is_none() && availability(call).is_none();
    CATALOGS.record(call, &mut synced.catalogs, discovery).await?;
    synced.dry_run = synced.dry_run.or(call.input.get("dry_run").and_then(|flag| flag.as_bool()));
    Ok(synced)
}

/// Puts a synced catalog's items in each asset that names it, narrowed by the asset's filters.
pub(in crate::server::rules) async fn fill_items(
    call: Call<'_>,
    assets: &mut AssetMap,
    limit: Option<i64>,
) -> Result<()> {
    for (slot, assets) in assets {
        let OneOrMany::One(AssetUnion::Catalog(catalog)) = assets else { continue };
        if let (Some(id), None, None) = (&catalog.catalog_id, &catalog.items, &catalog.url)
            && call.engine.registry.handles(SyncCatalogs::INFO)
        {
            let mut entry = CATALOGS.table(call).get(id).await?.ok_or_else(|| {
                Error::new(ErrorCode::ReferenceNotFound, "no such catalog")
                    .field(format!("creative_manifest.assets.{slot}.catalog_id"))
            })?;
            catalog.items = entry.definition.has("items").then(|| entry.definition.unlist("items"));
        }
        narrow(catalog, limit);
    }
    Ok(())
}

fn narrow(catalog: &mut CatalogAsset, limit: Option<i64>) {
    let Some(items) = &mut catalog.items else { return };
    for (wanted, members) in
        [(&catalog.ids, ITEM_KEYS), (&catalog.gtins, &["gtin"]), (&catalog.tags, &["tags"])]
    {
        let Some(wanted) = wanted else { continue };
        let wanted: HashSet<&str> = wanted.iter().map(String::as_str).collect();
        let is_wanted = |value: &Value| value.as_str().is_some_and(|value| wanted.contains(value));
        items.retain(|item| {
            members
                .iter()
                .any(|member| is_wanted(&item[member]) || item.list(member).iter().any(is_wanted))
        });
    }
    items.retain(|item| {
        catalog.category.as_ref().is_none_or(|category| item["category"] == **category)
    });
    items.truncate(limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX));
}
