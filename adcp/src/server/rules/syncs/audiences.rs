//! Audiences.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::register::Register;
use crate::Result;
use crate::controller::{Refusal, text};
use crate::server::Call;
use crate::server::rules::values::Object;
use crate::server::rules::{Flow, Next, Rules};
use crate::types::json::Node;
use crate::types::tools::SyncAudiences;
use crate::types::{AudienceStatus, SyncAudiencesRequest, SyncAudiencesSuccess, Tool};

const AUDIENCES: Register = Register {
    list: "audiences",
    id: "audience_id",
    kept: &[],
    passing: &["uploaded_count", "errors"],
};
const FORCED: &str = "forced_audience_status";

pub(super) fn install(rules: &mut Rules) {
    if rules.handles(SyncAudiences::INFO) {
        rules.around::<SyncAudiences>(|request, next| Box::pin(sync(request, next)));
        rules.after::<SyncAudiences>(|synced, call| Box::pin(record(synced, call)));
        rules.scenario("force_audience_status", |params, call| Box::pin(force(params, call)));
    }
}

async fn sync(
    mut request: SyncAudiencesRequest,
    next: Next<'_, SyncAudiences>,
) -> Result<Flow<SyncAudiences>> {
    AUDIENCES.check(next.call)?;
    // A member who is both added and removed is removed, so never reaches the upstream.
    for audience in request.audiences.iter_mut().flatten() {
        let removed: HashSet<&str> =
            audience.remove.iter().flatten().map(|member| &*member.external_id).collect();
        if let Some(added) = &mut audience.add {
            added.retain(|member| !removed.contains(&*member.external_id));
        }
    }
    next.run(request).await
}

async fn record(mut synced: SyncAudiencesSuccess, call: Call<'_>) -> Result<SyncAudiencesSuccess> {
    AUDIENCES.record(call, &mut synced.audiences, call.input.get("audiences").is_none()).await?;
    if let Some(forced) = call.overlay::<AudienceStatus>(FORCED) {
        let statuses = forced.get_many(synced.audiences.iter().map(|row| &row.audience_id)).await?;
        for (row, status) in
            synced.audiences.iter_mut().zip(statuses).filter(|(_, status)| status.is_some())
        {
            if row.action.as_str() == "deleted" {
                forced.delete(&row.audience_id).await?;
            } else if row.status.is_some() {
                row.status = status;
                call.touched_overlay();
            }
        }
    }
    Ok(synced)
}

async fn force(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let (id, status) =
        (text(params, "audience_id")?, AudienceStatus::from(text(params, "status")?));
    if matches!(status, AudienceStatus::Unrecognized(_)) {
        return Err(Refusal::invalid_params("`params.status` is no status of an audience"));
    }
    let entry =
        AUDIENCES.table(call).get(id).await?.ok_or_else(|| Refusal::not_found("audience"))?;
    let forced = call.of_caller::<AudienceStatus>(FORCED);
    let before = forced.get(id).await?.unwrap_or_else(|| entry.row.word("status").into());
    forced.put(id, &status).await?;
    Ok(json!({ "previous_state": before, "current_state": status }))
}
