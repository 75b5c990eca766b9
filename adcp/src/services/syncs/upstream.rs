//! What the upstream has of an account's audiences and event sources, for the requests that name one.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::register;
use crate::Result;
use crate::domain::buy::audiences::Suspension;
use crate::domain::syncs::{Outcome, Synced};
use crate::server::{Call, Flow};
use crate::types::tools::{SyncAudiences, SyncEventSources};
use crate::types::{
    AccountRef, AccountRefId, AudienceStatus, DateTime, ImpairmentReasonCode, SyncAudiencesRequest,
    SyncEventSourcesRequest, SyncedAudience, SyncedEventSource,
};

/// The place among `ids` of an event source that the account is known not to have.
///
/// One that was never synced through this agent is looked for in the handler's own list.
pub(crate) async fn unknown_event_source(call: Call<'_>, ids: &[&str]) -> Result<Option<usize>> {
    if ids.is_empty() || !call.handles::<SyncEventSources>() {
        return Ok(None);
    }
    let records = register::table::<SyncedEventSource>(call).get_many(ids).await?;
    let unsynced = Vec::from_iter((0..ids.len()).filter(|at| records[*at].is_none()));
    if unsynced.is_empty() {
        return Ok(None);
    }
    let request = SyncEventSourcesRequest::new(account(call));
    let rows = match call.adapter::<SyncEventSources>(request).await {
        Ok(Flow::Done(listed)) => listed.event_sources,
        Err(error) if error.is_transient() => return Err(error),
        // Without a list, only the handler that is given the id can refuse it.
        _ => return Ok(None),
    };
    let existing = rows.iter().filter(|row| row.outcome() == Outcome::Exists);
    let existing: HashSet<&str> = existing.map(Synced::id).collect();
    Ok(unsynced.into_iter().find(|at| !existing.contains(ids[*at])))
}

/// Those of these audiences that are suspended. One that the handler does not list is as it was last synced.
pub(crate) async fn suspended_audiences(
    call: Call<'_>,
    ids: &[&str],
) -> Result<BTreeMap<String, Suspension>> {
    let mut suspended = BTreeMap::new();
    if ids.is_empty() || !call.handles::<SyncAudiences>() {
        return Ok(suspended);
    }
    let listed = match call.adapter::<SyncAudiences>(SyncAudiencesRequest::new(account(call))).await
    {
        Ok(Flow::Done(listed)) => Some(listed.audiences),
        Err(error) if error.is_transient() => {
            tracing::warn!(%error, "audiences could not be listed, so they are shown as last read");
            None
        }
        _ => Some(Vec::new()),
    };
    let rows = listed.iter().flatten().filter(|row| row.outcome() != Outcome::Failed);
    let rows: HashMap<&str, &SyncedAudience> = rows.map(|row| (row.id(), row)).collect();
    let records = register::table::<SyncedAudience>(call).get_many(ids).await?;
    let seen = call.of_holder::<Suspension>("audience_suspension");
    for ((id, record), earlier) in ids.iter().zip(records).zip(seen.get_many(ids).await?) {
        let row = rows.get(id).copied().or(record.as_ref().map(|record| &record.row));
        let is_suspended = match listed {
            Some(_) => row.is_some_and(|row| row.status == Some(AudienceStatus::Suspended)),
            None => earlier.is_some(),
        };
        let suspension = match earlier {
            Some(earlier) if is_suspended => earlier,
            None if is_suspended => {
                // An audience's row has no field for the reason.
                let reason = ImpairmentReasonCode::SellerRemoved;
                let new = Suspension { since: DateTime::now(), reason };
                seen.update(id, |other| Ok(other.unwrap_or(new.clone()))).await?
            }
            Some(_) => {
                seen.delete(id).await?;
                continue;
            }
            None => continue,
        };
        suspended.insert((*id).to_owned(), suspension);
    }
    Ok(suspended)
}

fn account(call: Call<'_>) -> AccountRef {
    let resolved = || AccountRefId::new(call.scope().account.id.as_str()).into();
    call.named_account().unwrap_or_else(resolved)
}
