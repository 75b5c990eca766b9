//! Audiences, catalogs and event sources: what a buyer syncs under ids of its own.

mod log_event;
pub(crate) mod register;
pub(crate) mod seen_events;
mod sync_audiences;
mod sync_catalogs;
mod sync_event_sources;
pub(crate) mod upstream;

use super::declare_at;
use crate::Result;
use crate::domain::fields::Handling;
use crate::server::{Call, Registry};
use crate::types::tools::{LogEvent, SyncAudiences, SyncCatalogs, SyncEventSources};
use crate::types::{EventType, Tool};

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    // The official client calls none of these tools unless its feature is declared. The schema
    // leaves two of the names to its open set of features, and has them as sections of their own.
    if registry.handles(SyncAudiences::INFO) {
        registry.service::<sync_audiences::SyncAudiencesService>();
        declare_feature(registry, field!(MediaBuyCapabilities.audience_targeting));
    }
    if registry.handles(SyncCatalogs::INFO) {
        registry.service::<sync_catalogs::SyncCatalogsService>();
        declare_feature(registry, field!(MediaBuyFeatures.catalog_management));
        declare_availability(registry)?;
    }
    if registry.handles(SyncEventSources::INFO) {
        registry.service::<sync_event_sources::SyncEventSourcesService>();
    }
    if registry.handles(LogEvent::INFO) {
        registry.service::<log_event::LogEventService>();
        declare_feature(registry, field!(MediaBuyCapabilities.conversion_tracking));
    }
    Ok(())
}

fn declare_feature(registry: &mut Registry, name: &str) {
    let features = pointer!(GetAdcpCapabilitiesResponse.media_buy.features);
    declare_at(registry, &format!("{features}/{name}"), true.into());
}

/// The capability and the two fields of item availability go together, whichever the adopter has declared.
fn declare_availability(registry: &mut Registry) -> Result<()> {
    let capability =
        pointer!(GetAdcpCapabilitiesResponse.media_buy.features.catalog_item_availability_updates);
    let fields = [
        pointer!(SyncCatalogsRequest.item_availability_updates),
        pointer!(SyncCatalogsRequest.item_availability_queries),
    ];
    if registry.capability(capability) == Some(&true.into()) {
        registry.declare_fields(SyncCatalogs::INFO, &fields.map(|at| (Handling::Applies, at)))?;
    } else if fields.iter().all(|at| registry.fields::<SyncCatalogs>().declares(at)) {
        declare_at(registry, capability, true.into());
    }
    Ok(())
}

/// The types of event that the agent takes, if its capabilities limit them.
fn supported_event_types(call: Call<'_>) -> Result<Option<Vec<EventType>>> {
    let at =
        pointer!(GetAdcpCapabilitiesResponse.media_buy.conversion_tracking.supported_event_types);
    let declared = call.engine.registry.capability(at).cloned();
    Ok(serde_json::from_value(declared.unwrap_or_default())?)
}
