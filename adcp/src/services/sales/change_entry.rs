//! Enters a change that has been made in a buy's record.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use super::checked_change::Change;
use super::ledger::Ledger;
use super::{current, packages};
use crate::domain::buy::{BuyRecord, change, fill_package, read_back, status};
use crate::domain::twin::twin;
use crate::server::Call;
use crate::services::creatives::inline;
use crate::services::creatives::library::Library;
use crate::services::reports;
use crate::types::{
    CanceledBy, CreativeId, DateTime, ErrorCode, MediaBuyState, MediaBuyStatus, Package, PackageId,
    Recovery, UpdateMediaBuySuccess,
};
use crate::{Error, Result};

/// The waits before a buy is read again, since an ad server's reads may lag behind its writes.
const REREADS: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(1000)];

/// Enters a change in the ledger if the upstream bears it out. One that did not happen is a failure.
pub(super) async fn enter_if_made(
    known: &BuyRecord,
    change: &Change,
    made: &UpdateMediaBuySuccess,
    call: Call<'_>,
) -> Result<BuyRecord> {
    let (journal, mut waits) = (&call.scope().journal, REREADS.into_iter());
    let is_deferred = call.scope().request.get().is_some();
    let assignable = if is_deferred { in_library(change, call).await? } else { HashSet::new() };
    loop {
        // A change that the handler has just made must not fail for want of this read. A task can wait.
        let listed = match current::listed(call, known.id()).await {
            Err(error) if !is_deferred => {
                tracing::warn!(%error, "a changed media buy could not be read back");
                None
            }
            listed => listed?,
        };
        let mut contradicted = None;
        let enter = |buy: &mut BuyRecord| {
            if !buy.has_entry(journal.id(), change::name(&change.request)) {
                enter(buy, change, made, listed.as_ref(), call)?;
                contradicted = read_back::unmade(buy, &change.request, Timestamp::now())
                    .or_else(|| read_back::unassigned(buy, &change.request, &assignable));
            }
            contradicted.clone().map_or(Ok(()), |at| Err(unmade(at)))
        };
        let entered = Ledger::of(call).update(known, enter).await;
        match waits.next() {
            _ if contradicted.is_none() => return entered,
            Some(wait) => tokio::time::sleep(wait).await,
            None => {
                // A stop is never taken back, and an ended buy is left alone.
                let has_ended = listed.is_some_and(|own| status::is_terminal(&own.status));
                if let (Err(error), false) = (&entered, change.kind.stops || has_ended) {
                    call.session.undo_change(call.engine, error).await?;
                }
                return inline::take_back(call).await.and(entered);
            }
        }
    }
}

/// The creatives that a change assigns and that the library has, so that the upstream can have been given them.
async fn in_library(change: &Change, call: Call<'_>) -> Result<HashSet<CreativeId>> {
    let assigned = change
        .request
        .packages
        .iter()
        .flatten()
        .flat_map(|own| own.creative_assignments.iter().flatten());
    let ids = Vec::from_iter(assigned.map(|own| own.creative_id.clone()));
    let records = Library::of(call).table().get_many(&ids).await?;
    Ok(ids
        .into_iter()
        .zip(records)
        .filter(|(_, own)| own.as_ref().is_some_and(|own| !own.is_withdrawn))
        .map(|own| own.0)
        .collect())
}

/// Whether a package is one that the change adds.
pub(super) fn is_new(change: &Change, package: &PackageId) -> bool {
    !change.order.packages.is_empty() && !change.earlier.contains(package)
}

/// Enters a change that has been made: what was asked, then what the handler says, then what the upstream shows.
fn enter(
    buy: &mut BuyRecord,
    change: &Change,
    made: &UpdateMediaBuySuccess,
    listed: Option<&MediaBuyState>,
    call: Call<'_>,
) -> Result<()> {
    let effective = reports::now(call.engine);
    let (now, revision) = (DateTime::from(effective), buy.revision());
    call.scope().task.get().inspect(|task| buy.end_waiting(&task.to_string(), true));
    change.charge.iter().for_each(|estimate| buy.charge(&change.request, estimate, effective));
    change::apply(buy, &change.request, &now);

    let stated = made.affected_packages.iter().flatten().cloned();
    let (mut added, changed): (Vec<Package>, Vec<Package>) =
        stated.partition(|own| is_new(change, &own.package_id));
    if added.is_empty() {
        let reported = listed.into_iter().flat_map(|own| &own.packages);
        added = reported
            .filter(|own| is_new(change, &own.package_id))
            .map(twin)
            .collect::<Result<_>>()?;
    }
    // A read may have found the new packages first, without their terms.
    buy.packages.retain(|own| !is_new(change, &own.package.package_id));
    let first_added = buy.packages.len();
    packages::enter(buy, &change.order, added);
    buy.packages[first_added..].iter_mut().for_each(|own| own.commit(&now));
    let places = buy.places();
    for mut package in changed {
        if let Some(own) = places.get(&package.package_id).map(|at| &mut buy.packages[*at]) {
            package.extra = Default::default();
            fill_package(&mut package, &own.package);
            own.package = package;
        }
    }
    buy.note_change(&change.request, &change.footings, effective);
    buy.take_updated(made);
    if let Some(status) = made.media_buy_status.clone() {
        buy.enter(status, CanceledBy::Buyer, &now);
    }
    let cancels_package =
        change.request.packages.iter().flatten().any(|own| own.canceled.is_some());
    if let Some(listed) = listed {
        // An ad server may end a buy whose last package the buyer has canceled.
        if cancels_package
            && listed.status == MediaBuyStatus::Canceled
            && buy.running().next().is_none()
        {
            buy.enter(MediaBuyStatus::Canceled, CanceledBy::Buyer, &now);
        }
        super::reported::follow(call, buy, listed, &now)?;
    }
    buy.state.revision =
        buy.state.revision.max(made.revision).max(Some(revision.saturating_add(1)));
    buy.log(call.scope().caller.name(), change::name(&change.request), &now);
    buy.sign(call.scope().journal.id(), change.kind);
    Ok(())
}

/// The failure of a change that the upstream contradicts at `field`.
pub(super) fn unmade(field: String) -> Error {
    Error::new(
        ErrorCode::InvalidState,
        "the seller confirmed the change, but its ad server does not show it",
    )
    .recovery(Recovery::Correctable)
    .at(field)
    .suggestion("Read the buy, and send what is still wanted with a new idempotency_key.")
}
