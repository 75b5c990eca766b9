//! Holds geographic targeting to the systems, countries and limits that a product declares.

use std::collections::BTreeSet;

use super::fault::Fault;
use super::within;
use crate::types::{
    GeoPlaceArea, GeoRegionSupport, GeoRegionSupportCountry, MetroSystem, PostalArea,
    PostalAreaSupport, TargetingGeoProximityItem,
    TargetingOverlaySupportCountrySupport as CountrySupport,
    TargetingOverlaySupportGeoProximity as ProximitySupport,
    TargetingOverlaySupportMetroSupport as MetroSupport,
    TargetingOverlaySupportPlaceSupport as PlaceSupport,
};

pub(super) fn countries(support: &CountrySupport, codes: &[String]) -> Result<(), Fault> {
    match support {
        CountrySupport::Yes => Ok(()),
        CountrySupport::Details(own) => Fault::count(Some(own.max_values_per_package), codes.len()),
        _ => Err(Fault::NotOffered),
    }
}

pub(super) fn regions(support: &GeoRegionSupport, codes: &[String]) -> Result<(), Fault> {
    Fault::count(support.max_values_per_package, codes.len())?;
    Fault::values(codes.iter().all(|code| {
        let country = code.split('-').next().unwrap_or_default();
        match support.countries.get(country) {
            Some(GeoRegionSupportCountry::AllValues(_)) => true,
            Some(GeoRegionSupportCountry::Values(own)) => own.values.contains(code),
            _ => false,
        }
    }))
}

/// Each of `areas` is a system with the number of its values.
pub(super) fn metros<'a>(
    support: &MetroSupport,
    mut areas: impl Iterator<Item = (&'a MetroSystem, usize)> + Clone,
) -> Result<(), Fault> {
    match support {
        MetroSupport::Yes => Ok(()),
        MetroSupport::Details(own) => {
            Fault::count(own.max_values_per_package, areas.clone().map(|area| area.1).sum())?;
            Fault::values(areas.all(|(system, _)| own.systems.contains(system)))
        }
        _ => Err(Fault::NotOffered),
    }
}

pub(super) fn places(support: &PlaceSupport, areas: &[GeoPlaceArea]) -> Result<(), Fault> {
    Fault::count(support.max_values_per_package, areas.iter().map(|area| area.values.len()).sum())?;
    for (index, area) in areas.iter().enumerate() {
        let lacks = |member| Fault::UnsupportedPlace(index, member);
        let catalog = support.systems.get(area.system.as_str());
        let catalog = catalog.ok_or(lacks(pointer!(GeoPlaceArea.system)))?;
        let types = catalog.countries.get(&area.country);
        if !types.ok_or(lacks(pointer!(GeoPlaceArea.country)))?.contains(&area.place_type) {
            return Err(lacks(pointer!(GeoPlaceArea.place_type)));
        }
        if !within(area.system_version.as_slice(), &catalog.system_versions) {
            let message = "the product's catalog of places has no such version";
            return Err(Fault::InvalidPlace(index, pointer!(GeoPlaceArea.system_version), message));
        }
    }
    Ok(())
}

pub(super) fn postal_areas(support: &PostalAreaSupport, areas: &[PostalArea]) -> Result<(), Fault> {
    let offered = postal_systems(support);
    Fault::values(areas.iter().all(|area| match area {
        PostalArea::Country(own) => {
            offered.contains(&postal_system(&own.country, own.system.as_str()))
        }
        PostalArea::Legacy(own) => offered.contains(own.system.as_str()),
        _ => false,
    }))
}

/// A postal system with its country, as its legacy name has them: `US` and `zip` give `us_zip`.
pub(super) fn postal_system(country: &str, system: &str) -> String {
    let prefix = format!("{}_", country.trim_end_matches('_').to_ascii_lowercase());
    format!("{prefix}{}", system.strip_prefix(&prefix).unwrap_or(system))
}

/// Each system that is declared, named as by [`postal_system`].
pub(super) fn postal_systems(support: &PostalAreaSupport) -> BTreeSet<String> {
    let mut systems = BTreeSet::new();
    macro_rules! native {
        ($($country:ident)*) => {$(
            let own = support.$country.iter().flatten();
            systems.extend(own.map(|system| postal_system(stringify!($country), system.as_str())));
        )*};
    }
    macro_rules! legacy {
        ($($alias:ident)*) => {$(
            systems.extend((support.$alias == Some(true)).then(|| stringify!($alias).to_owned()));
        )*};
    }
    native!(us gb ca de ch at fr au br in_ za);
    legacy!(us_zip us_zip_plus_four gb_outward gb_full ca_fsa ca_full de_plz fr_code_postal au_postcode ch_plz at_plz);
    // The schema names some countries, and admits any other.
    for (country, own) in support.extra.iter() {
        let own = own.as_array().into_iter().flatten().filter_map(|system| system.as_str());
        systems.extend(own.map(|system| postal_system(country, system)));
    }
    systems
}

pub(super) fn proximity(
    support: &ProximitySupport,
    points: &[TargetingGeoProximityItem],
) -> Result<(), Fault> {
    let own = match support {
        ProximitySupport::Yes => return Ok(()),
        ProximitySupport::Details(own) => own,
        _ => return Err(Fault::NotOffered),
    };
    Fault::count(own.max_values_per_package, points.len())?;
    Fault::values(points.iter().all(|point| {
        let modes = own.transport_modes.as_ref();
        (point.radius.is_none() || own.radius == Some(true))
            && (point.travel_time.is_none() || own.travel_time == Some(true))
            && (point.geometry.is_none() || own.geometry == Some(true))
            && modes.is_none_or(|modes| within(point.transport_mode.as_slice(), modes))
    }))
}
