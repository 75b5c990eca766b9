//! Enters a change that has been made in a buy's record.

use std::sync::atomic::Ordering;

use super::update_media_buy::Change;
use super::{lock, packages};
use crate::domain::buy::{BuyRecord, change, fill_package};
use crate::domain::stored::twin;
use crate::server::Call;
use crate::types::{
    CanceledBy, DateTime, ErrorCode, MediaBuyState, Package, PackageId, Recovery,
    UpdateMediaBuySuccess,
};
use crate::{Error, Result};

/// Whether a package is one that the change adds.
pub(super) fn is_new(change: &Change, package: &PackageId) -> bool {
    !change.order.packages.is_empty() && !change.earlier.contains(package)
}

/// Enters a change that has been made: what was asked, then what the handler says, then what the upstream shows.
pub(super) fn enter(
    buy: &mut BuyRecord,
    change: &Change,
    made: &UpdateMediaBuySuccess,
    listed: Option<&MediaBuyState>,
    call: Call<'_>,
) -> Result<()> {
    let (now, revision) = (DateTime::now(), buy.revision());
    lock::clear(buy, change.lock.load(Ordering::Relaxed));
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
    packages::enter(buy, &change.order, added);
    let places = buy.places();
    for mut package in changed {
        if let Some(own) = places.get(&package.package_id).map(|at| &mut buy.packages[*at]) {
            package.extra = Default::default();
            fill_package(&mut package, &own.package);
            own.package = package;
        }
    }
    buy.take_updated(made);
    if let Some(status) = made.media_buy_status.clone() {
        buy.enter(status, CanceledBy::Buyer, &now);
    }
    if let Some(listed) = listed {
        buy.follow(listed, &now)?;
    }
    change.charge.iter().for_each(|charge| buy.charge(charge));
    buy.state.revision =
        buy.state.revision.max(made.revision).max(Some(revision.saturating_add(1)));
    buy.log(call.scope().caller.name(), change::name(&change.request), &now);
    Ok(())
}

/// The failure of a task whose change the upstream contradicts at `field`.
pub(super) fn unmade(field: String) -> Error {
    Error::new(
        ErrorCode::InvalidState,
        "the seller confirmed the change, but its ad server does not show it",
    )
    .recovery(Recovery::Correctable)
    .at(field)
    .suggestion("Read the buy, and send what is still wanted with a new idempotency_key.")
}
