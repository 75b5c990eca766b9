//! `sync_audiences`.

use super::register::{self, Asked};
use crate::Result;
use crate::domain::syncs::audiences::{AudienceDefinition, prefer_removal};
use crate::domain::syncs::check_ids;
use crate::server::{Call, Service};
use crate::types::tools::SyncAudiences;
use crate::types::{SyncAudiencesRequest, SyncAudiencesSuccess, SyncedAudience};

pub(super) struct SyncAudiencesService;

impl Service for SyncAudiencesService {
    type Tool = SyncAudiences;
    type Prepared = Asked<AudienceDefinition>;
    type Outcome = SyncAudiencesSuccess;
    const PREPARES_AGAIN: bool = true;

    async fn prepare(request: &mut SyncAudiencesRequest, _: Call<'_>) -> Result<Self::Prepared> {
        let audiences = request.audiences.as_deref();
        let ids = audiences.map(|all| all.iter().map(|audience| &*audience.audience_id));
        check_ids::<SyncedAudience>(ids, request.delete_missing)?;
        let sent = audiences.map(|all| all.iter().map(|one| (one.audience_id.clone(), one.into())));
        let asked = Asked::new(sent);
        request.audiences.iter_mut().flatten().for_each(prefer_removal);
        Ok(asked)
    }

    async fn finish(
        asked: Self::Prepared,
        mut synced: SyncAudiencesSuccess,
        call: Call<'_>,
    ) -> Result<SyncAudiencesSuccess> {
        register::record(call, asked, &mut synced.audiences).await?;
        Ok(synced)
    }
}
