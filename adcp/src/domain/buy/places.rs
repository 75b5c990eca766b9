//! Pins each named place to the version of its catalog that is applied.

use std::collections::BTreeMap;

use crate::types::{GeoPlaceSupport, Nullable, Product, TargetingInput};

/// The agent's place catalogs, by their system.
pub(crate) type Catalogs = BTreeMap<String, GeoPlaceSupport>;

pub(crate) fn has_places(targeting: &TargetingInput) -> bool {
    targeting.geo_places.value().or(targeting.geo_places_exclude.value()).is_some()
}

/// Gives each place that names no version the product's current one, or else the agent's.
pub(crate) fn pin(targeting: &mut TargetingInput, product: Option<&Product>, catalogs: &Catalogs) {
    let support = product.and_then(|product| product.overlay_support.as_deref());
    let lists = [
        (&mut targeting.geo_places, support.and_then(|own| own.geo_places.as_deref())),
        (
            &mut targeting.geo_places_exclude,
            support.and_then(|own| own.geo_places_exclude.as_deref()),
        ),
    ];
    for (areas, support) in lists {
        let Nullable::Value(areas) = areas else { continue };
        for area in areas.iter_mut().filter(|area| area.system_version.is_none()) {
            let system = area.system.as_str();
            let own = support.and_then(|own| own.systems.get(system));
            let agents = catalogs.get(system).map(|own| &own.catalog.current_version);
            area.system_version = own.map(|own| &own.current_version).or(agents).cloned();
        }
    }
}
