//! Takes out of a request each value that its handler does not apply and that would change nothing.
//!
//! So the default pacing, a start that has come, a package's dates that equal its buy's, and equal weights are never refused.

use super::BuyRecord;
use crate::domain::fields::Fields;
use crate::domain::flight::Dates;
use crate::domain::targeting;
use crate::types::{
    BudgetAllocation, CreateMediaBuyRequest, CreativeAsset, CreativeAssignment, DateTime, Nullable,
    Pacing, PackageRequest, PackageUpdate, StartTiming, UpdateMediaBuyRequest,
};

/// Clears `$value` if the handler refuses `$type.$field`, and it is as `$is_idle` says.
macro_rules! drop_if {
    ($fields:expr, $type:ident, $value:ident . $field:ident, $is_idle:expr) => {
        if $value.$field.is_some() && !$fields.accepts(pointer!($type.$field)) {
            $value.$field.take_if($is_idle);
        }
    };
}

/// The same for a field that `null` clears, given the value that it `$was`.
macro_rules! drop_if_same {
    ($fields:expr, $type:ident, $value:ident, $was:expr; $($field:ident),+) => {$(
        if $value.$field.value() == $was.$field.as_ref() && !$fields.declares(pointer!($type.$field)) {
            $value.$field = Nullable::Absent;
        }
    )+};
}

pub(crate) fn of_create(
    request: &mut CreateMediaBuyRequest,
    dates: Dates,
    fields: &Fields,
    now: jiff::Timestamp,
) {
    if !fields.accepts(pointer!(CreateMediaBuyRequest.start_time))
        && dates.start.is_some_and(|start| start <= now)
    {
        request.start_time = StartTiming::Asap;
    }
    let pacing = request.pacing.clone().unwrap_or(Pacing::Even);
    drop_if!(fields, CreateMediaBuyRequest, request.pacing, |own| *own == Pacing::Even);
    drop_if!(fields, CreateMediaBuyRequest, request.budget_allocation, |own| is_fixed(own));
    if let Some(fields) = fields.within(pointer!(CreateMediaBuyRequest.packages)) {
        for package in request.packages.iter_mut().flatten() {
            of_new_package(package, dates, &pacing, fields);
        }
    }
}

/// `dates` are those that the buy will have.
pub(crate) fn of_update(
    request: &mut UpdateMediaBuyRequest,
    buy: &BuyRecord,
    dates: Dates,
    fields: &Fields,
) {
    let was = &buy.state;
    let pacing = was.pacing.clone().unwrap_or(Pacing::Even);
    let allocation = was.budget_allocation.as_ref();
    drop_if!(fields, UpdateMediaBuyRequest, request.pacing, |own| *own == pacing);
    drop_if!(fields, UpdateMediaBuyRequest, request.budget_allocation, |own| {
        allocation.map_or(is_fixed(own), |was| was == own)
    });
    drop_if_same!(fields, UpdateMediaBuyRequest, request, was; daily_budget_cap, frequency_cap, budget_cap_timezone, bidding);
    let pacing = request.pacing.clone().unwrap_or(pacing);
    if let Some(fields) = fields.within(pointer!(UpdateMediaBuyRequest.new_packages)) {
        for package in request.new_packages.iter_mut().flatten() {
            of_new_package(package, dates, &pacing, fields);
        }
    }
    let Some(fields) = fields.within(pointer!(UpdateMediaBuyRequest.packages)) else { return };
    let places = buy.places();
    for update in request.packages.iter_mut().flatten() {
        let Some(record) = places.get(&update.package_id).map(|at| &buy.packages[*at]) else {
            continue;
        };
        let (was, dates) = (&record.package, record.dates().or(dates));
        drop_if!(fields, PackageUpdate, update.start_time, |own| is_at(own, dates.start));
        drop_if!(fields, PackageUpdate, update.end_time, |own| is_at(own, dates.end));
        drop_if!(fields, PackageUpdate, update.pacing, |own| own
            == was.pacing.as_ref().unwrap_or(&pacing));
        drop_if!(fields, PackageUpdate, update.bid_price, |own| Some(*own) == was.bid_price);
        drop_if!(fields, PackageUpdate, update.impressions, |own| Some(*own) == was.impressions);
        drop_if_same!(fields, PackageUpdate, update, was; min_spend_target, daily_budget_cap, bidding);
        if !fields.declares(pointer!(PackageUpdate.targeting_overlay)) {
            update.targeting_overlay.take_if(|patch| {
                targeting::without_unchanged(was.targeting_overlay.as_deref(), patch);
                **patch == Default::default()
            });
        }
        of_weights(&mut update.creative_assignments, &mut update.creatives, fields);
    }
    if let Some(updates) = &mut request.packages {
        updates.retain(|update| *update != PackageUpdate::new(&update.package_id));
    }
    request.packages.take_if(|updates| updates.is_empty());
}

fn of_new_package(package: &mut PackageRequest, dates: Dates, pacing: &Pacing, fields: &Fields) {
    drop_if!(fields, PackageRequest, package.start_time, |own| is_at(own, dates.start));
    drop_if!(fields, PackageRequest, package.end_time, |own| is_at(own, dates.end));
    drop_if!(fields, PackageRequest, package.pacing, |own| own == pacing);
    of_weights(&mut package.creative_assignments, &mut package.creatives, fields);
}

fn of_weights(
    assigned: &mut Option<Vec<CreativeAssignment>>,
    inline: &mut Option<Vec<CreativeAsset>>,
    fields: &Fields,
) {
    let assigned = assigned.iter_mut().flatten().map(|own| &mut own.weight);
    let mut weights: Vec<_> =
        assigned.chain(inline.iter_mut().flatten().map(|own| &mut own.weight)).collect();
    // A weight of zero takes a creative out of the rotation.
    let Some(first) = weights.first().and_then(|own| **own).filter(|weight| *weight > 0.0) else {
        return;
    };
    if weights.iter().all(|own| **own == Some(first))
        && !(fields.accepts(pointer!(PackageRequest.creative_assignments.weight))
            && fields.accepts(pointer!(PackageRequest.creatives.weight)))
    {
        weights.iter_mut().for_each(|own| **own = None);
    }
}

fn is_fixed(allocation: &BudgetAllocation) -> bool {
    matches!(allocation, BudgetAllocation::Fixed(_))
}

fn is_at(time: &DateTime, instant: Option<jiff::Timestamp>) -> bool {
    instant.is_some() && time.timestamp().ok() == instant
}
