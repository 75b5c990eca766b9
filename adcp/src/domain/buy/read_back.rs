//! Compares a change with what the upstream reports after it.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use super::dates::{are_days_apart, asap};
use super::upstream::is_rounding;
use super::{BuyRecord, PackageRecord, status};
use crate::types::{
    CreativeAssignment, CreativeId, DateTime, MediaBuyStatus, StartTiming, Targeting,
    TargetingInput, UpdateMediaBuyRequest, Wire,
};

/// The pointer of a field of `change` that the upstream contradicts.
///
/// `buy` has had the change applied, and has then followed the upstream. So a field that the
/// upstream does not report is as it was asked for.
pub(crate) fn unmade(
    buy: &BuyRecord,
    change: &UpdateMediaBuyRequest,
    now: Timestamp,
) -> Option<String> {
    let differs = |asked: Option<f64>, is: Option<f64>| {
        let [asked, is] = [asked, is].map(|amount| buy.money(amount?));
        asked.zip(is).is_some_and(|(asked, is)| !is_rounding(asked, is))
    };
    let updates = change.packages.as_deref().unwrap_or_default();
    let total =
        change.total_budget.as_ref().filter(|_| updates.iter().all(|own| own.canceled.is_none()));
    let contrary = change
        .paused
        .map(|paused| if paused { MediaBuyStatus::Active } else { MediaBuyStatus::Paused });
    let start = change.start_time.as_deref().map(|timing| match timing {
        StartTiming::At(start) => start.clone(),
        _ => asap(buy, now).into(),
    });
    let start = start.as_ref();
    let (dates, ended) = (buy.dates(), status::is_called_off(buy.status()));
    let inverted = dates.start.zip(dates.end).is_some_and(|(start, end)| start >= end);
    // An ad server may end a buy whose last package is canceled.
    let cancels = change.canceled.is_some()
        || (updates.iter().any(|own| own.canceled.is_some()) && buy.running().next().is_none());
    let of_buy = [
        // Another change that waited beside this one has been made first.
        (ended && !cancels, pointer!(UpdateMediaBuyRequest.media_buy_id)),
        (inverted && change.end_time.is_some(), pointer!(UpdateMediaBuyRequest.end_time)),
        (inverted && start.is_some(), pointer!(UpdateMediaBuyRequest.start_time)),
        (
            change.canceled.is_some() && *buy.status() != MediaBuyStatus::Canceled,
            pointer!(UpdateMediaBuyRequest.canceled),
        ),
        (contrary.as_ref() == Some(buy.status()), pointer!(UpdateMediaBuyRequest.paused)),
        (
            differs(total.map(|own| own.amount), Some(buy.state.total_budget)),
            pointer!(UpdateMediaBuyRequest.total_budget),
        ),
        (
            is_later_or_sooner(change.end_time.as_ref(), buy.dates().end),
            pointer!(UpdateMediaBuyRequest.end_time),
        ),
        (is_later_or_sooner(start, buy.dates().start), pointer!(UpdateMediaBuyRequest.start_time)),
        (
            change.pacing.is_some() && change.pacing != buy.state.pacing,
            pointer!(UpdateMediaBuyRequest.pacing),
        ),
    ];
    if let Some((_, field)) = of_buy.into_iter().find(|(unmade, _)| *unmade) {
        return Some(field.to_owned());
    }
    let places = buy.places();
    updates.iter().enumerate().find_map(|(index, update)| {
        let own: &PackageRecord = &buy.packages[*places.get(&update.package_id)?];
        let stays = |asked: &Vec<CreativeAssignment>| {
            let asked: HashSet<_> = asked.iter().map(|each| &each.creative_id).collect();
            own.placed.iter().flatten().any(|(id, _)| !asked.contains(id))
        };
        let of_package = [
            (
                update.creative_assignments.as_ref().is_some_and(stays),
                pointer!(PackageUpdate.creative_assignments),
            ),
            (
                update.targeting_overlay.as_deref().is_some_and(|patch| {
                    misses_targeting(patch, own.package.targeting_overlay.as_deref())
                }),
                pointer!(PackageUpdate.targeting_overlay),
            ),
            (update.canceled.is_some() && !own.is_canceled(), pointer!(PackageUpdate.canceled)),
            (
                update.paused.is_some() && update.paused != own.package.paused,
                pointer!(PackageUpdate.paused),
            ),
            (
                differs(update.budget.value().copied(), own.package.budget),
                pointer!(PackageUpdate.budget),
            ),
            (
                is_later_or_sooner(update.end_time.as_ref(), own.dates().end),
                pointer!(PackageUpdate.end_time),
            ),
            (
                is_later_or_sooner(update.start_time.as_ref(), own.dates().start),
                pointer!(PackageUpdate.start_time),
            ),
        ];
        let (_, field) = of_package.into_iter().find(|(unmade, _)| *unmade)?;
        Some(pointer!(UpdateMediaBuyRequest.packages[index]) + field)
    })
}

/// The pointer of the assignments of a package on which the upstream lacks one of these `creatives`.
pub(crate) fn unassigned(
    buy: &BuyRecord,
    change: &UpdateMediaBuyRequest,
    creatives: &HashSet<CreativeId>,
) -> Option<String> {
    let places = buy.places();
    let index = change.packages.iter().flatten().position(|update| {
        let mut asked = update.creative_assignments.iter().flatten().map(|own| &own.creative_id);
        places.get(&update.package_id).is_some_and(|at| {
            asked.any(|id| creatives.contains(id) && !buy.packages[*at].has_placed(id))
        })
    })?;
    Some(pointer!(UpdateMediaBuyRequest.packages[index].creative_assignments))
}

/// Whether a package lacks a kind of targeting that a `patch` sets, has one that it clears, or has other codes in a list of them.
///
/// An ad server may spell a richer value its own way, so that is not compared.
fn misses_targeting(patch: &TargetingInput, found: Option<&Targeting>) -> bool {
    let (patch, found) = (patch.to_value(), found.map(Wire::to_value).unwrap_or_default());
    let codes = |list: &Value| -> Option<HashSet<String>> {
        list.as_array()?.iter().map(|code| code.as_str().map(str::to_ascii_lowercase)).collect()
    };
    patch.as_object().into_iter().flatten().any(|(kind, asked)| {
        let differs =
            codes(asked).zip(codes(&found[kind])).is_some_and(|(asked, found)| asked != found);
        differs || asked.is_null() != found[kind].is_null()
    })
}

/// Whether both times are known, and are a day or more apart.
fn is_later_or_sooner(asked: Option<&DateTime>, is: Option<Timestamp>) -> bool {
    let asked = asked.and_then(|asked| asked.timestamp().ok());
    asked.zip(is).is_some_and(|(asked, is)| are_days_apart(asked, is))
}
