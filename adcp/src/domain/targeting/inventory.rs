//! Holds a selection of placements or collections to those that a product has.

use std::collections::HashSet;

use super::fault::Fault;
use crate::types::{
    CollectionSelection, CollectionSelector, Placement, PlacementIdentity, PlacementMode,
    PlacementSelection, PlacementSelectionSelectedPlacementRef as Reference, Product,
    TargetingOverlaySupportPlacementSelection as Support,
};

/// Whether a selection only restates the placements that the product always includes.
pub(super) fn restates_placements(product: &Product, selection: &PlacementSelection) -> bool {
    let PlacementSelection::Selected(selected) = selection else { return true };
    let all = product.placements.as_deref().unwrap_or_default();
    all.iter().all(|own| own.mode == Some(PlacementMode::Included))
        && chosen(all, &selected.placement_refs).is_ok_and(|count| count == all.len())
}

pub(super) fn placements(product: &Product, selection: &PlacementSelection) -> Result<(), Fault> {
    let PlacementSelection::Selected(selected) = selection else { return Ok(()) };
    if product.placements.is_none() && product.overlay_support.is_none() {
        return Ok(());
    }
    let count =
        chosen(product.placements.as_deref().unwrap_or_default(), &selected.placement_refs)?;
    match product.overlay_support.as_ref().and_then(|own| own.placement_selection.as_deref()) {
        _ if restates_placements(product, selection) => Ok(()),
        Some(Support::Yes) => Ok(()),
        Some(Support::Details(own)) => Fault::count(own.max_values_per_package, count),
        _ => Err(Fault::SoldTogether),
    }
}

/// How many placements are named, if each is the product's and is named once.
fn chosen(all: &[Placement], references: &[Reference]) -> Result<usize, Fault> {
    let mut chosen = HashSet::new();
    for (index, reference) in references.iter().enumerate() {
        let mut found = all.iter().enumerate().filter(|(_, own)| refers_to(reference, own));
        match (found.next(), found.next()) {
            (Some((place, _)), None) if chosen.insert(place) => {}
            (Some(_), None) => {
                return Err(Fault::Placement(index, "this placement is named twice"));
            }
            (Some(_), Some(_)) => {
                return Err(Fault::Placement(index, "several placements have this id"));
            }
            (None, _) => return Err(Fault::Placement(index, "the product has no such placement")),
        }
    }
    Ok(chosen.len())
}

fn refers_to(reference: &Reference, placement: &Placement) -> bool {
    let (id, domain, seller) = match reference {
        Reference::PlacementRef(own) => (&own.placement_id, own.publisher_domain.as_ref(), None),
        Reference::PlacementIdentity(PlacementIdentity::PublisherRef(own)) => {
            (&own.placement_id, Some(&own.publisher_domain), None)
        }
        Reference::PlacementIdentity(PlacementIdentity::SellerInline(own)) => {
            (&own.placement_id, None, Some(&own.seller_agent))
        }
        _ => return false,
    };
    let sellers = seller.zip(placement.seller_agent.as_ref());
    *id == placement.placement_id
        && domain.is_none_or(|domain| Some(domain) == placement.publisher_domain.as_ref())
        && sellers.is_none_or(|(named, own)| named.agent_url == own.agent_url)
}

/// Whether a selection only restates the product's whole bundle of collections.
pub(super) fn restates_collections(product: &Product, selection: &CollectionSelection) -> bool {
    let CollectionSelection::Selected(selected) = selection else { return true };
    keys(&selected.collections) == keys(product.collections.as_deref().unwrap_or_default())
}

pub(super) fn collections(product: &Product, selection: &CollectionSelection) -> Result<(), Fault> {
    let CollectionSelection::Selected(selected) = selection else { return Ok(()) };
    let is_silent = product.overlay_support.is_none() && product.collections.is_none();
    if !product.collection_targeting_allowed.unwrap_or(is_silent) {
        return restates_collections(product, selection).then_some(()).ok_or(Fault::NotOffered);
    }
    let Some(all) = product.collections.as_deref().map(keys) else { return Ok(()) };
    let has = |key: &(&str, Option<&str>)| all.contains(key) || all.contains(&(key.0, None));
    keys(&selected.collections).iter().all(has).then_some(()).ok_or(Fault::UnknownCollection)
}

/// Each collection by its publisher and id. One with no id stands for all of the publisher's.
fn keys(selectors: &[CollectionSelector]) -> HashSet<(&str, Option<&str>)> {
    let mut keys = HashSet::new();
    for selector in selectors {
        let domain = selector.publisher_domain.as_str();
        match &selector.collection_ids {
            Some(ids) => keys.extend(ids.iter().map(|id| (domain, Some(id.as_str())))),
            None => keys.extend([(domain, None)]),
        }
    }
    keys
}
