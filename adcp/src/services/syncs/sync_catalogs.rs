//! `sync_catalogs`.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::register::{self, Asked};
use crate::domain::syncs::catalogs::CatalogDefinition;
use crate::domain::syncs::check_ids;
use crate::server::{Call, Service};
use crate::types::tools::SyncCatalogs;
use crate::types::{Catalog, SyncCatalogsRequest, SyncCatalogsSuccess, SyncedCatalog};
use crate::{Error, Result};

pub(super) struct SyncCatalogsService;

#[derive(Serialize, Deserialize)]
pub(super) struct Prepared {
    asked: Asked<CatalogDefinition>,
    /// The ids that the request is limited to.
    only: Option<HashSet<String>>,
}

impl Service for SyncCatalogsService {
    type Tool = SyncCatalogs;
    type Prepared = Prepared;
    type Outcome = SyncCatalogsSuccess;
    const PREPARES_AGAIN: bool = true;

    async fn prepare(request: &mut SyncCatalogsRequest, _: Call<'_>) -> Result<Prepared> {
        let ids = request.catalogs.as_deref().map(|all| all.iter().map(id_of));
        check_ids::<SyncedCatalog>(ids, request.delete_missing)?;
        if request.catalog_ids.is_some() && request.delete_missing == Some(true) {
            let message = "this would delete the catalogs that `catalog_ids` is to leave alone";
            return Err(Error::invalid(pointer!(SyncCatalogsRequest.delete_missing), message));
        }
        limit_to_ids(request)
    }

    async fn finish(
        prepared: Prepared,
        mut synced: SyncCatalogsSuccess,
        call: Call<'_>,
    ) -> Result<SyncCatalogsSuccess> {
        let Prepared { asked, only } = prepared;
        let only = only.filter(|_| asked.discovery);
        synced.dry_run = synced.dry_run.or(asked.dry_run.then_some(true));
        register::record(call, asked, &mut synced.catalogs).await?;
        synced.catalogs.retain(|row| only.as_ref().is_none_or(|ids| ids.contains(&row.catalog_id)));
        Ok(synced)
    }

    async fn recover(call: Call<'_>) -> Result<Prepared> {
        limit_to_ids(&mut call.request::<SyncCatalogs>()?)
    }
}

fn id_of(catalog: &Catalog) -> &str {
    catalog.catalog_id.as_deref().unwrap_or_default()
}

/// Drops the catalogs that `catalog_ids` leaves out, and gives what is asked of the others, with those ids.
fn limit_to_ids(request: &mut SyncCatalogsRequest) -> Result<Prepared> {
    let only = request.catalog_ids.clone().map(HashSet::<String>::from_iter);
    if let (Some(catalogs), Some(only)) = (&mut request.catalogs, &only) {
        catalogs.retain(|catalog| only.contains(id_of(catalog)));
    }
    let define = |one| Ok((id_of(one).to_owned(), CatalogDefinition::of(one)?));
    let sent =
        request.catalogs.as_ref().map(|all| all.iter().map(define).collect::<Result<Vec<_>>>());
    let mut asked = Asked::new(sent.transpose()?.map(Vec::into_iter));
    asked.discovery &=
        request.item_availability_updates.is_none() && request.item_availability_queries.is_none();
    asked.dry_run = request.dry_run == Some(true);
    Ok(Prepared { asked, only })
}
