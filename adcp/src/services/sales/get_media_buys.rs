//! `get_media_buys` for one account: the upstream's buys, completed from the ledger.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::current::refreshed;
use super::ledger::Ledger;
use super::reported::{self, Reported};
use crate::domain::buy::{BuyRecord, status};
use crate::domain::creatives::CreativeRecord;
use crate::domain::twin::twin;
use crate::server::Call;
use crate::services::compact::hooks as proposals;
use crate::services::creatives::library::Library;
use crate::services::paging::Pager;
use crate::services::syncs::upstream::suspended_audiences;
use crate::types::tools::GetMediaBuys;
use crate::types::{
    CreativeId, ErrorCode, ErrorInfo, GetMediaBuysRequest, GetMediaBuysResponse, MediaBuyHealth,
    MediaBuyId, MediaBuyState, MediaBuyStateAvailableAction, MediaBuyStatus, PackageId,
    SnapshotUnavailableReason,
};
use crate::{Error, Result};

pub(super) async fn read(
    mut request: GetMediaBuysRequest,
    call: Call<'_>,
) -> Result<GetMediaBuysResponse> {
    let pager = Pager::start(call, request.pagination.as_deref_mut())?;
    let ids = request.media_buy_ids.clone();
    let history = usize::try_from(request.include_history.unwrap_or(0)).unwrap_or(0);
    let snapshots = request.include_snapshot == Some(true);
    // The handler is given the default filter too, so that one which pages fills its pages.
    request.status_filter =
        request.status_filter.or(ids.is_none().then(|| MediaBuyStatus::Active.into()));
    let statuses = request.status_filter.clone();
    let mut response = call.adapter::<GetMediaBuys>(request).await?.done()?;

    // The upstream's rows are narrowed and cut to the page before the ledger is read.
    let mut rows = std::mem::take(&mut response.media_buys);
    if let Some(ids) = &ids {
        let places: HashMap<&MediaBuyId, usize> = ids.iter().zip(0..).collect();
        rows.retain(|row| places.contains_key(&row.media_buy_id));
        rows.sort_by_key(|row| places[&row.media_buy_id]);
        rows.dedup_by(|one, other| one.media_buy_id == other.media_buy_id);
    }
    let paged = response.pagination.take().map(|own| *own);
    if response.errors.iter().flatten().all(|own| own.code != ErrorCode::MediaBuyNotFound)
        && !pager.continues_handler()
        && paged.as_ref().is_none_or(|page| !page.has_more)
        && let Some(warnings) = missing(ids.as_deref(), rows.iter().map(|row| &row.media_buy_id))?
    {
        response.errors.get_or_insert_default().extend(warnings);
    }
    rows.retain(|row| statuses.as_ref().is_none_or(|wanted| wanted.contains(&row.status)));
    response.pagination = Some(Box::new(pager.cut(&mut rows, |row| &row.media_buy_id, paged)));

    let known = Ledger::of(call).get_many(rows.iter().map(|row| &row.media_buy_id)).await?;
    let mut buys = Vec::with_capacity(rows.len());
    for (known, row) in known.into_iter().zip(&rows) {
        buys.push(refreshed(call, known, row).await?);
    }
    let assigned = buys.iter().flat_map(BuyRecord::assignments).map(|(_, own)| &own.creative_id);
    let creatives = Library::of(call).current(assigned.collect::<BTreeSet<_>>()).await;
    let creatives = creatives
        .inspect_err(|error| tracing::warn!(%error, "the health of media buys is unknown"))
        .ok();
    let unjudged = buys.iter().zip(&rows).filter(|(_, row)| row.health.is_none());
    let audiences: BTreeSet<&str> =
        unjudged.flat_map(|(buy, _)| buy.audiences().into_keys()).collect();
    let suspended = Box::pin(suspended_audiences(call, &Vec::from_iter(audiences))).await?;

    let (supported, now) = (super::supported_actions(call), jiff::Timestamp::now());
    for (buy, listed) in buys.iter().zip(rows) {
        let upstreams = call.setting::<Reported>().map(|_| listed.clone());
        let mut row = buy.row(listed, history)?;
        upstreams.iter().for_each(|listed| reported::drop_missing(call, &mut row, listed));
        let impairments = row.health.is_none().then(|| buy.audience_impairments(&suspended));
        if let Some(creatives) = &creatives {
            show_creatives(&mut row, buy, creatives);
        }
        if let Some(impairments) = impairments.filter(|all| !all.is_empty()) {
            row.health = Some(MediaBuyHealth::Impaired);
            row.impairments.get_or_insert_default().extend(impairments);
        }
        if let Some(actions) = supported.as_ref().map(|supported| supported.on(buy, now)) {
            row.valid_actions.get_or_insert(actions.valid);
            let available = actions.available.into_iter();
            row.available_actions
                .get_or_insert_with(|| available.map(MediaBuyStateAvailableAction::from).collect());
        }
        if snapshots {
            explain_missing_snapshots(&mut row, call);
        }
        buy.show_accountability(&mut row.ext);
        response.media_buys.push(row);
    }
    proposals::show_accepted(call, &buys.iter().collect::<Vec<_>>(), &mut response.media_buys)
        .await?;
    Ok(response)
}

/// A warning for each of the ids that was not found.
pub(super) fn missing<'a>(
    ids: Option<&[MediaBuyId]>,
    found: impl Iterator<Item = &'a MediaBuyId>,
) -> Result<Option<Vec<ErrorInfo>>> {
    let found: HashSet<&MediaBuyId> = found.collect();
    let absent = ids.into_iter().flatten().enumerate().filter(|(_, id)| !found.contains(id));
    let warn = |(index, _): (usize, _)| {
        let error = Error::media_buy_not_found();
        twin(&error.at(pointer!(GetMediaBuysRequest.media_buy_ids[index])).to_value())
    };
    Ok(Some(absent.map(warn).collect::<Result<Vec<_>>>()?).filter(|warnings| !warnings.is_empty()))
}

/// Shows each assigned creative's approval, and an impairment for each that can no longer serve.
fn show_creatives(
    row: &mut MediaBuyState,
    buy: &BuyRecord,
    creatives: &HashMap<CreativeId, CreativeRecord>,
) {
    let (places, mut uses) = (buy.places(), BTreeMap::<&CreativeId, Vec<PackageId>>::new());
    let own: Vec<bool> =
        row.packages.iter().map(|package| package.creative_approvals.is_some()).collect();
    for (record, assignment) in
        buy.assignments().filter(|(own, each)| own.has_placed(&each.creative_id))
    {
        let Some(creative) = creatives.get(&assignment.creative_id) else { continue };
        let package = &record.package.package_id;
        uses.entry(&assignment.creative_id).or_default().push(package.clone());
        if !own[places[package]] {
            row.packages[places[package]]
                .creative_approvals
                .get_or_insert_default()
                .push(creative.approval());
        }
    }
    if row.health.is_none() {
        let uses = uses.into_iter().filter(|_| !status::is_terminal(buy.status()));
        let impairments: Vec<_> = uses
            .filter_map(|(id, packages)| creatives[id].impairment(buy.id(), packages))
            .collect();
        row.health = Some(if impairments.is_empty() {
            MediaBuyHealth::Ok
        } else {
            MediaBuyHealth::Impaired
        });
        row.impairments.get_or_insert(impairments);
    }
}

fn explain_missing_snapshots(row: &mut MediaBuyState, call: Call<'_>) {
    let reason = match call
        .fields::<GetMediaBuys>()
        .declares(pointer!(GetMediaBuysRequest.include_snapshot))
    {
        true => SnapshotUnavailableReason::SnapshotTemporarilyUnavailable,
        false => SnapshotUnavailableReason::SnapshotUnsupported,
    };
    for package in row.packages.iter_mut().filter(|package| package.snapshot.is_none()) {
        package.snapshot_unavailable_reason.get_or_insert(reason.clone());
    }
}
