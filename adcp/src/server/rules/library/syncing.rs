//! `sync_creatives`: refuses what no product would take, and enters the rest in the library.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{Entry, Library, claims, provenance};
use crate::server::Call;
use crate::server::rules::sales::catalog;
use crate::server::rules::terms::trackers::Moves;
use crate::server::rules::values::{Object, now, typed};
use crate::server::rules::{Flow, Next, studio};
use crate::types::tools::SyncCreatives;
use crate::types::{SyncCreativesRequest, SyncCreativesSuccess, Wire};
use crate::{Error, Result};

const NOTE: &str = "refused_creatives";

pub(super) async fn before(
    mut request: SyncCreativesRequest,
    next: Next<'_, SyncCreatives>,
) -> Result<Flow<SyncCreatives>> {
    let (call, deletes) = (next.call, request.delete_missing == Some(true));
    if deletes && request.creative_ids.is_some() {
        return Err(Error::invalid(
            "/delete_missing",
            "delete_missing is about the whole library, so it takes no creative_ids",
        ));
    }
    let scope: Option<HashSet<String>> =
        request.creative_ids.as_ref().map(|ids| ids.iter().map(ToString::to_string).collect());
    let strict = request.validation_mode.as_ref().is_some_and(|mode| mode.as_str() == "strict");
    let sent = request.creatives.take().unwrap_or_default();
    let policies =
        if sent.is_empty() { Vec::new() } else { catalog::creative_policies(call).await? };
    let moves = Moves::of(call);
    let (mut seen, mut refused, mut passed) = (HashSet::new(), Vec::new(), Vec::new());
    let mut refuse = |id: &str, error: Error| {
        // Leaving it out of a sync that deletes would archive its earlier version.
        if strict || deletes {
            return Err(error);
        }
        refused
            .push(json!({ "creative_id": id, "action": "failed", "errors": [error.to_value()] }));
        Ok(())
    };
    for (index, creative) in sent.into_iter().enumerate() {
        let id = creative.creative_id.to_string();
        if scope.as_ref().is_some_and(|scope| !scope.contains(&id)) {
            continue;
        }
        if !seen.insert(id.clone()) {
            return Err(Error::invalid(
                format!("/creatives/{index}/creative_id"),
                "this creative is sent twice",
            ));
        }
        // A creative that is on no package yet need only suit some product.
        let (asset, at) = (creative.to_value(), format!("/creatives/{index}"));
        let faults: Option<Vec<Error>> =
            policies.iter().map(|policy| provenance::check(&asset, policy, &at).err()).collect();
        let fault = match faults.into_iter().flatten().next() {
            Some(error) => Some(error),
            None => {
                moves.refusal(call, &asset).await?.map(|error| error.at(format!("{at}/assets")))
            }
        };
        match fault {
            Some(error) => refuse(&id, error)?,
            None => passed.push((creative, at, asset)),
        }
    }
    let sent: Vec<_> = passed.iter().map(|(_, at, asset)| (at.clone(), asset)).collect();
    let refutations =
        Box::pin(claims::refutations(call, &sent, request.dry_run == Some(true))).await?;
    for ((creative, ..), refutation) in passed.into_iter().zip(refutations) {
        match refutation {
            Some(error) => refuse(&creative.creative_id, error)?,
            None => request.creatives.get_or_insert_default().push(creative),
        }
    }
    call.note(NOTE, &refused)?;
    next.run(request).await
}

/// Spares the handler a request that has nothing left for it.
pub(super) async fn unless_empty(
    request: SyncCreativesRequest,
    next: Next<'_, SyncCreatives>,
) -> Result<Flow<SyncCreatives>> {
    if request.creatives.is_none()
        && request.assignments.is_none()
        && request.assignment_operations.is_none()
    {
        return Ok(Flow::Done(typed(&json!({ "creatives": [] }))?));
    }
    next.run(request).await
}

pub(super) async fn after(
    answer: SyncCreativesSuccess,
    call: Call<'_>,
) -> Result<SyncCreativesSuccess> {
    let (request, mut answer, library) =
        (call.input.to_value(), answer.to_value(), Library::of(call));
    let sent: HashMap<&str, (usize, &Value)> = request
        .list("creatives")
        .iter()
        .enumerate()
        .map(|(index, creative)| (creative.word("creative_id"), (index, creative)))
        .collect();
    let mut results = answer.unlist("creatives");
    let stored = library
        .get_many(&results.iter().map(|result| result.word("creative_id")).collect::<Vec<_>>())
        .await?;
    let mut writes = Vec::new();
    for (result, stored) in results.iter_mut().zip(stored) {
        let entry = match (result.word("action"), sent.get(result.word("creative_id")), stored) {
            ("deleted", _, Some(mut entry)) => {
                entry.follow("archived");
                entry
            }
            ("created" | "updated" | "unchanged", Some((_, creative)), stored) => {
                entered(result, creative, stored)
            }
            _ => continue,
        };
        writes.push(library.table().write(entry.id(), &entry)?);
    }
    if request["dry_run"] == true {
        answer.set("dry_run", true);
    } else {
        call.engine.store.commit(writes).await?;
    }
    results.extend(call.noted::<Vec<Value>>(NOTE)?.unwrap_or_default());
    results.sort_by_key(|result| {
        sent.get(result.word("creative_id")).map_or(usize::MAX, |(index, _)| *index)
    });
    answer.set("creatives", results);
    typed(&answer)
}

/// The entry for a creative that the handler took. A sync is a new submission, so the handler's status replaces a forced one.
fn entered(result: &mut Value, creative: &Value, stored: Option<Entry>) -> Entry {
    let changed = stored.as_ref().is_some_and(|entry| entry.creative != *creative);
    if changed || (stored.is_some() && result["action"] == "created") {
        result.set("action", "updated");
    }
    result.fill(&json!({ "localization": studio::locales_of(creative) }));
    let mut entry = stored.unwrap_or_else(|| Entry::new(Value::Null));
    if changed {
        entry.updated = now();
    }
    (entry.creative, entry.purge) = (creative.clone(), None);
    if let Some(status) = result["status"].as_str() {
        entry.upstream = status.to_owned();
    }
    let status = if entry.upstream.is_empty() {
        "pending_review".to_owned()
    } else {
        entry.upstream.clone()
    };
    entry.enter(&status, None);
    entry
}
