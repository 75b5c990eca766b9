//! Finds targeting that contradicts itself, which no product can run.

use std::collections::HashSet;

use super::fault::{Fault, Refusal};
use crate::Result;
use crate::types::{GeoPlaceArea, PostalArea, Targeting};

/// Checks the whole targeting of the package or request at the pointer `at`.
pub(crate) fn check_consistent(targeting: &Targeting, at: &str) -> Result<()> {
    find(targeting).map_err(|(name, fault)| fault.of_dimension(name, at))
}

pub(super) fn find(targeting: &Targeting) -> Result<(), Refusal> {
    macro_rules! apart {
        ($included:ident, $excluded:ident, $areas:expr) => {
            let included: HashSet<_> =
                targeting.$included.iter().flatten().flat_map($areas).collect();
            if targeting
                .$excluded
                .iter()
                .flatten()
                .flat_map($areas)
                .any(|own| included.contains(&own))
            {
                return Err((field!(Targeting.$excluded), Fault::BothWays));
            }
        };
    }
    apart!(geo_countries, geo_countries_exclude, Some);
    apart!(geo_regions, geo_regions_exclude, Some);
    apart!(geo_metros, geo_metros_exclude, |own| std::iter::repeat(&own.system).zip(&own.values));
    apart!(geo_postal_areas, geo_postal_areas_exclude, postal_codes);
    let included = targeting.geo_places.as_deref().unwrap_or_default();
    let excluded = targeting.geo_places_exclude.as_deref().unwrap_or_default();
    labels(included).map_err(|fault| (field!(Targeting.geo_places), fault))?;
    labels(excluded)
        .and_then(|()| overlap(included, excluded))
        .map_err(|fault| (field!(Targeting.geo_places_exclude), fault))?;
    ages(targeting).map_err(|fault| (field!(Targeting.demographics), fault))
}

/// Each of an area's codes, after its system as the earlier form spells it, such as `us_zip`.
fn postal_codes(area: &PostalArea) -> impl Iterator<Item = (String, &String)> {
    let system = match area {
        PostalArea::Country(own) => format!("{}_{}", own.country.to_lowercase(), own.system),
        PostalArea::Legacy(own) => own.system.to_string(),
        _ => String::new(),
    };
    std::iter::repeat(system).zip(area.values().into_iter().flatten())
}

fn labels(areas: &[GeoPlaceArea]) -> Result<(), Fault> {
    let has_stray_label = |area: &GeoPlaceArea| {
        area.value_labels.as_ref().is_some_and(|labels| {
            let values: HashSet<_> = area.values.iter().collect();
            labels.keys().any(|value| !values.contains(value))
        })
    };
    let Some(index) = areas.iter().position(has_stray_label) else { return Ok(()) };
    let message = "a label is for a place that is not among the values";
    Err(Fault::InvalidPlace(index, pointer!(GeoPlaceArea.value_labels), message))
}

fn overlap(included: &[GeoPlaceArea], excluded: &[GeoPlaceArea]) -> Result<(), Fault> {
    let included: HashSet<_> = included.iter().flat_map(places).collect();
    let overlaps = |area| places(area).any(|place| included.contains(&place));
    let Some(index) = excluded.iter().position(overlaps) else { return Ok(()) };
    let message = "a place is both targeted and excluded";
    Err(Fault::InvalidPlace(index, pointer!(GeoPlaceArea.values), message))
}

/// What identifies each of an area's places. The version of the catalog is no part of that.
fn places(area: &GeoPlaceArea) -> impl Iterator<Item = [&str; 4]> {
    area.values.iter().map(move |value| {
        [area.country.as_str(), area.system.as_str(), area.place_type.as_str(), value.as_str()]
    })
}

fn ages(targeting: &Targeting) -> Result<(), Fault> {
    let Some(asked) = targeting.demographics.as_ref().map(|own| &own.age) else { return Ok(()) };
    let exceeds_max = |least: Option<i64>| least.zip(asked.max).is_some_and(|(min, max)| min > max);
    if exceeds_max(asked.min) {
        Err(Fault::NoAges("min is more than max"))
    } else if exceeds_max(targeting.age_restriction.as_ref().map(|own| own.min)) {
        Err(Fault::NoAges("the age restriction rules out all of these ages"))
    } else {
        Ok(())
    }
}
