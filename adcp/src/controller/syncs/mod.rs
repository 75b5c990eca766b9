//! The overlay of audiences, catalogs and events.

mod audiences;

use super::Controller;
use crate::Result;
use crate::server::{Call, Flow, Registry};
use crate::services::syncs::seen_events;
use crate::store::Write;
use crate::types::tools::{GetMediaBuys, SyncAudiences, SyncCatalogs, SyncEventSources};
use crate::types::{CatalogAction, SyncCatalogsRequest, SyncEventSourcesSuccess, Tool};

const CONTENT_ID_TYPE: &str = pointer!(SyncCatalogsRequest.catalogs.content_id_type);

pub(super) fn install(registry: &mut Registry, controller: &mut Controller) {
    if registry.handles(SyncAudiences::INFO) {
        controller.scenario("force_audience_status", |params, call| {
            Box::pin(audiences::force(params, call))
        });
        registry.wrap_response::<SyncAudiences>(|synced, call| {
            Box::pin(audiences::show_forced(synced, call))
        });
        registry.wrap_response::<GetMediaBuys>(|listed, call| {
            Box::pin(audiences::impair(listed, call))
        });
    }
    if registry.handles(SyncCatalogs::INFO)
        && !registry.fields::<SyncCatalogs>().accepts(CONTENT_ID_TYPE)
    {
        registry.allow_fields::<SyncCatalogs>(&[CONTENT_ID_TYPE]);
        registry.wrap_handler::<SyncCatalogs>(|request, call| {
            Box::pin(without_content_id_type(request, call))
        });
    }
    if registry.handles(SyncEventSources::INFO) {
        registry.wrap_response::<SyncEventSources>(|synced, call| {
            Box::pin(forget_events(synced, call))
        });
    }
}

/// A storyboard's catalog names its type of content id, which an adapter need not apply. It is dropped, with a warning.
async fn without_content_id_type(
    mut request: SyncCatalogsRequest,
    call: Call<'_>,
) -> Result<Flow<SyncCatalogs>> {
    let catalogs = request.catalogs.iter_mut().flatten();
    let dropped: std::collections::HashSet<String> = catalogs
        .filter_map(|catalog| catalog.content_id_type.take().and(catalog.catalog_id.clone()))
        .collect();
    if !dropped.is_empty() {
        call.touched_overlay();
    }
    let mut flow = call.bare_adapter::<SyncCatalogs>(request).await?;
    if let Flow::Done(synced) = &mut flow {
        for row in &mut synced.catalogs {
            if row.action != CatalogAction::Failed && dropped.contains(&row.catalog_id) {
                let warning = "content_id_type is not applied, and a live account is refused it.";
                row.warnings.get_or_insert_default().push(warning.into());
            }
        }
    }
    Ok(flow)
}

/// Each run of a storyboard syncs the same source and logs the same event, and expects it upstream.
/// So syncing a source again forgets the events that it has logged.
async fn forget_events(
    synced: SyncEventSourcesSuccess,
    call: Call<'_>,
) -> Result<SyncEventSourcesSuccess> {
    let store = &call.engine.store;
    for source in call.request::<SyncEventSources>()?.event_sources.into_iter().flatten() {
        let scope = seen_events::scope(call, &source.event_source_id);
        loop {
            let records = store.list(seen_events::KIND, &scope, None, 500).await?;
            if records.is_empty() {
                break;
            }
            store
                .commit(records.into_iter().map(|record| Write::delete(record.key)).collect())
                .await?;
            call.touched_overlay();
        }
    }
    Ok(synced)
}
