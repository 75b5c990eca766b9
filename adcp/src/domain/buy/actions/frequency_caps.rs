//! Which frequency caps of a buy can still change, by its products' `mutable_fields`.

use crate::domain::buy::{BuyRecord, PackageRecord};
use crate::domain::targeting::frequency;
use crate::types::{
    ErrorCode, FrequencyCap, FrequencyCapConstraints, MediaBuyAvailableAction,
    MediaBuyAvailableActionId as Action, Product, UpdateMediaBuyRequest,
};
use crate::{Error, Result};

/// A cap that an update changes, with one product's limits on it.
pub(super) struct CapChange<'a> {
    pub action: Action,
    /// The pointer of the cap in the update.
    pub at: String,
    limits: &'a FrequencyCapConstraints,
    was: Option<&'a FrequencyCap>,
    new: Option<&'a FrequencyCap>,
}

impl CapChange<'_> {
    pub fn is_create_only(&self) -> bool {
        frequency::is_create_only(self.limits)
    }

    /// Refuses a change to a field that the product keeps fixed.
    pub fn check_fields(&self) -> Result<()> {
        let Some(field) = frequency::fixed_field(self.limits, self.was, self.new) else {
            return Ok(());
        };
        let message = "the product cannot change this once it is bought";
        Err(Error::new(ErrorCode::UnsupportedFeature, message).at([&self.at, field].concat()))
    }
}

/// The caps that `change` adds, clears or alters. One that it only restates is not among them.
pub(super) fn changes<'a>(
    buy: &'a BuyRecord,
    change: &'a UpdateMediaBuyRequest,
) -> Vec<CapChange<'a>> {
    let mut all = Vec::new();
    if !change.frequency_cap.is_absent() {
        let limits = buy.running().filter_map(|own| frequency::buy_limits(product(buy, own)?));
        all.extend(limits.map(|limits| CapChange {
            action: Action::UpdateMediaBuyFrequencyCap,
            at: pointer!(UpdateMediaBuyRequest.frequency_cap).to_owned(),
            limits,
            was: buy.state.frequency_cap.as_deref(),
            new: change.frequency_cap.value().map(Box::as_ref),
        }));
    }
    let places = buy.places();
    all.extend(change.packages.iter().flatten().enumerate().filter_map(|(index, update)| {
        let patch =
            update.targeting_overlay.as_ref().filter(|own| !own.frequency_cap.is_absent())?;
        let own = &buy.packages[*places.get(&update.package_id)?];
        let targeting = own.package.targeting_overlay.as_ref();
        Some(CapChange {
            action: Action::UpdateFrequencyCaps,
            at: pointer!(UpdateMediaBuyRequest.packages[index].targeting_overlay.frequency_cap),
            limits: frequency::package_limits(product(buy, own)?)?,
            was: targeting.and_then(|own| own.frequency_cap.as_deref()),
            new: patch.frequency_cap.value().map(Box::as_ref),
        })
    }));
    all.retain(|cap| cap.was != cap.new);
    all
}

/// Whether the caps of `products` leave room for `action`. Most actions have nothing to do with caps.
pub(super) fn is_possible(action: &Action, products: &[&Product]) -> bool {
    match action {
        Action::UpdateFrequencyCaps => products.iter().any(|own| changes_package_caps(own)),
        Action::UpdateMediaBuyFrequencyCap => !products.iter().any(|own| keeps_buy_cap(own)),
        _ => true,
    }
}

/// Takes out an action that no cap of the buy allows, and names the packages of one that only some allow.
pub(super) fn narrow(buy: &BuyRecord, available: &mut Vec<MediaBuyAvailableAction>) {
    available.retain_mut(|entry| match entry.action {
        Action::UpdateFrequencyCaps => {
            let (eligible, others): (Vec<_>, Vec<_>) =
                buy.running().partition(|own| product(buy, own).is_none_or(changes_package_caps));
            let ids = eligible.iter().map(|own| own.package.package_id.clone());
            entry.applicable_package_ids = (!others.is_empty()).then(|| ids.collect());
            others.is_empty() || !eligible.is_empty()
        }
        Action::UpdateMediaBuyFrequencyCap => {
            !buy.running().filter_map(|own| product(buy, own)).any(keeps_buy_cap)
        }
        _ => true,
    });
}

fn product<'a>(buy: &'a BuyRecord, package: &PackageRecord) -> Option<&'a Product> {
    buy.offer(package).map(|offer| &*offer.product)
}

fn changes_package_caps(product: &Product) -> bool {
    product.overlay_support.as_ref().is_none_or(|own| own.frequency_cap == Some(true))
        || frequency::package_limits(product).is_some_and(|own| !frequency::is_create_only(own))
}

fn keeps_buy_cap(product: &Product) -> bool {
    frequency::buy_limits(product).is_some_and(frequency::is_create_only)
}
