//! Puts the inline creatives of a buy or a change in the library, and takes them back if that request fails.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::claims;
use super::library::Library;
use super::rows::error_of;
use crate::domain::creatives::CreativeRecord;
use crate::domain::twin::twin;
use crate::platform::Step;
use crate::server::Call;
use crate::types::tools::SyncCreatives;
use crate::types::{
    AccountRef, CreativeAction, CreativeAsset, CreativeId, CreativeToSync, SyncCreativesRequest,
    ValidationMode,
};
use crate::upstream::Effect;
use crate::{Error, Result};

/// The most creatives that one sync may have.
const LARGEST_SYNC: usize = 100;

/// The name of [`Uploaded`] in the journal.
const UPLOADED: &str = "inline creatives";

/// What the handler has done with a request's inline creatives.
#[derive(Serialize, Deserialize)]
pub(super) struct Uploaded {
    account: AccountRef,
    key: String,
    pub rows: Vec<(CreativeId, CreativeAction)>,
}

impl Uploaded {
    pub fn of(call: Call<'_>) -> Result<Option<Uploaded>> {
        call.scope().journal.recall(UPLOADED)
    }

    /// A sync for the same account, whose key has this suffix.
    fn sync(&self, suffix: &str) -> SyncCreativesRequest {
        SyncCreativesRequest::new(self.account.clone())
            .idempotency_key(format!("{}{suffix}", self.key))
    }
}

/// Runs a request's `handler` with its inline `creatives`, each with its pointer, in the library.
pub(crate) async fn with(
    call: Call<'_>,
    (account, key): (AccountRef, String),
    creatives: Vec<(String, CreativeAsset)>,
    handler: impl Future<Output = Result<Step>>,
) -> Result<Step> {
    if creatives.is_empty() {
        return handler.await;
    }
    let uploaded = Uploaded { account, key, rows: Vec::new() };
    let outcome = match Box::pin(upload(call, uploaded, creatives)).await {
        Ok(()) => handler.await,
        Err(error) => Err(error),
    };
    let has_failed = match &outcome {
        Ok(step) => matches!(step, Step::NeedsInput(_)),
        Err(error) => !error.may_pass() && call.effect() != Effect::Unknown,
    };
    if has_failed {
        take_back(call).await?;
    }
    outcome
}

/// Verifies the creatives, and then syncs them if the agent has a library.
async fn upload(
    call: Call<'_>,
    mut uploaded: Uploaded,
    inline: Vec<(String, CreativeAsset)>,
) -> Result<()> {
    let (journal, creatives) = (&call.scope().journal, distinct(inline)?);
    let placed: Vec<_> = creatives.iter().map(|(at, own)| (at.clone(), own)).collect();
    let verify = async {
        let refutations = claims::refutations(call, &placed, false).await?;
        refutations.into_iter().flatten().next().map_or(Ok(()), Err)
    };
    journal.once("inline creatives are verified", verify).await?;
    if !call.handles::<SyncCreatives>() {
        return Ok(());
    }
    for (batch, some) in creatives.chunks(LARGEST_SYNC).enumerate() {
        let request = uploaded
            .sync(&if batch == 0 { String::new() } else { format!(".{batch}") })
            .validation_mode(ValidationMode::Strict)
            .creatives(some.iter().map(|(_, creative)| creative.clone()));
        journal.keep(UPLOADED, &uploaded)?;
        let synced =
            call.ask::<SyncCreatives>(request).await.map_err(|own| relocated(own, some))?;
        uploaded.rows.extend(
            synced.creatives.iter().map(|row| (row.creative_id.clone(), row.action.clone())),
        );
        journal.keep(UPLOADED, &uploaded)?;
        if let Some(row) = synced.creatives.iter().find(|row| row.action == CreativeAction::Failed)
        {
            let place = some.iter().find(|(_, own)| own.creative_id == row.creative_id);
            return Err(error_of(row).at(place.map_or("", |(at, _)| at)));
        }
    }
    Ok(())
}

/// Leaves the library as it was before a request that has failed, after which nothing of that request is left.
pub(crate) async fn take_back(call: Call<'_>) -> Result<()> {
    if let Some(uploaded) = Uploaded::of(call)? {
        Box::pin(restore(call, &uploaded))
            .await
            .map_err(|error| call.too_late(Error::internal(error)))?;
    }
    call.scope().journal.attempt().is_settled = true;
    Ok(())
}

/// Syncs the earlier version of each changed creative. A new one is withdrawn, since few ad servers can delete one.
async fn restore(call: Call<'_>, uploaded: &Uploaded) -> Result<()> {
    let (library, mut writes, mut earlier) = (Library::of(call), Vec::new(), Vec::new());
    for (id, action) in &uploaded.rows {
        if library.is_superseded(id, library.get(id).await?.as_ref())? {
            continue;
        }
        let before = library.before(id)?.flatten().filter(|own| !own.is_withdrawn);
        let record = match (action, before) {
            (CreativeAction::Created, None) => {
                library.get(id).await?.map(|own| CreativeRecord { is_withdrawn: true, ..own })
            }
            (CreativeAction::Updated, Some(before)) if before.creative.synced().is_some() => {
                earlier.extend(before.creative.synced().cloned());
                Some(before)
            }
            (CreativeAction::Updated, _) => {
                tracing::warn!(
                    "a failed request has changed a creative whose earlier version the SDK never had"
                );
                None
            }
            _ => None,
        };
        writes.extend(record.map(|own| library.table().write(id, &own)).transpose()?);
    }
    call.scope().journal.attempt().is_restoring = true;
    for (batch, some) in earlier.chunks(LARGEST_SYNC).enumerate() {
        let request = uploaded.sync(&format!(".undo.{batch}")).creatives(some.to_vec());
        let synced = call.adapter::<SyncCreatives>(request).await?.done()?;
        if let Some(row) = synced.creatives.iter().find(|row| row.action == CreativeAction::Failed)
        {
            // The library goes on showing the version that the upstream has.
            call.scope().journal.attempt().is_stuck = true;
            call.scope().journal.reopen_last_call();
            return Err(error_of(row));
        }
    }
    call.engine.store.commit(writes).await?;
    Ok(())
}

/// Each creative once, without what is about one package. Two packages may carry the same creative, but not two versions of it.
fn distinct(inline: Vec<(String, CreativeAsset)>) -> Result<Vec<(String, CreativeToSync)>> {
    let mut places = HashMap::new();
    let mut creatives: Vec<(String, CreativeToSync)> = Vec::new();
    for (at, mut creative) in inline {
        (creative.weight, creative.placement_refs, creative.placement_ids) = (None, None, None);
        let creative: CreativeToSync = twin(&creative)?;
        let place = *places.entry(creative.creative_id.clone()).or_insert(creatives.len());
        match creatives.get(place) {
            None => creatives.push((at, creative)),
            Some((_, first)) if *first == creative => {}
            Some(_) => {
                let at = format!("{at}{}", pointer!(CreativeAsset.creative_id));
                return Err(Error::invalid(at, "another creative in this request has this id"));
            }
        }
    }
    Ok(creatives)
}

/// Moves an error from a sync's list of creatives to the place where the buyer wrote that creative.
fn relocated(error: Error, creatives: &[(String, CreativeToSync)]) -> Error {
    let place = error.issue_list().first().and_then(|issue| {
        let rest = issue.pointer.strip_prefix(pointer!(SyncCreativesRequest.creatives))?;
        let rest = rest.strip_prefix('/')?;
        let (index, inner) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        Some(format!("{}{inner}", creatives.get(index.parse::<usize>().ok()?)?.0))
    });
    match place {
        Some(place) => error.at(place),
        None => error,
    }
}
