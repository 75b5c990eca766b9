//! `sync_event_sources`.

use super::register::{self, Asked};
use super::supported_event_types;
use crate::domain::syncs::check_ids;
use crate::domain::syncs::events::SourceDefinition;
use crate::server::{Call, Service};
use crate::types::tools::SyncEventSources;
use crate::types::{
    ErrorCode, SyncEventSourcesRequest, SyncEventSourcesSuccess, SyncedEventSource,
};
use crate::{Error, Result};

pub(super) struct SyncEventSourcesService;

impl Service for SyncEventSourcesService {
    type Tool = SyncEventSources;
    type Prepared = Asked<SourceDefinition>;
    type Outcome = SyncEventSourcesSuccess;

    async fn prepare(
        request: &mut SyncEventSourcesRequest,
        call: Call<'_>,
    ) -> Result<Self::Prepared> {
        let sources = request.event_sources.as_deref();
        let ids = sources.map(|all| all.iter().map(|source| &*source.event_source_id));
        check_ids::<SyncedEventSource>(ids, request.delete_missing)?;
        check_event_types(request, call)?;
        Ok(asked(request))
    }

    async fn finish(
        asked: Self::Prepared,
        mut synced: SyncEventSourcesSuccess,
        call: Call<'_>,
    ) -> Result<SyncEventSourcesSuccess> {
        register::record(call, asked, &mut synced.event_sources).await?;
        Ok(synced)
    }

    async fn recover(call: Call<'_>) -> Result<Self::Prepared> {
        Ok(asked(&call.request::<SyncEventSources>()?))
    }
}

fn asked(request: &SyncEventSourcesRequest) -> Asked<SourceDefinition> {
    let sources = request.event_sources.as_deref();
    Asked::new(sources.map(|all| all.iter().map(|one| (one.event_source_id.clone(), one.into()))))
}

fn check_event_types(request: &SyncEventSourcesRequest, call: Call<'_>) -> Result<()> {
    let Some(supported) = supported_event_types(call)? else { return Ok(()) };
    for (index, source) in request.event_sources.iter().flatten().enumerate() {
        let mut wanted = source.event_types.iter().flatten();
        if let Some(place) = wanted.position(|wanted| !supported.contains(wanted)) {
            let at = pointer!(SyncEventSourcesRequest.event_sources[index].event_types[place]);
            let message = "this agent does not take such events";
            return Err(Error::new(ErrorCode::UnsupportedFeature, message).at(at));
        }
    }
    Ok(())
}
