//! Holds targeting to what a product says that it can do.

use super::fault::{Fault, Refusal};
use super::{ages, contradictions, frequency, geography, inventory, within};
use crate::Result;
use crate::types::{
    BrowserFamily, DaypartTarget, DaypartTimezoneMode, MatchType, Product, Targeting,
    TargetingOverlaySupport, TargetingOverlaySupportBrowserSupport as BrowserSupport,
    TargetingOverlaySupportDaypartSupport as DaypartSupport,
    TargetingOverlaySupportDaypartSupportDetailsIanaTimezones as Timezones,
    TargetingOverlaySupportGeoPostalAreas as Postal,
    TargetingOverlaySupportGeoPostalAreasExclude as PostalExclude,
    TargetingOverlaySupportGeoRegions as Regions,
    TargetingOverlaySupportGeoRegionsExclude as RegionsExclude,
    TargetingOverlaySupportKeywordSupport as KeywordSupport,
};

/// Checks the dimensions that a request sets on the package at the pointer `at`.
///
/// A product that has no `overlay_support` takes whatever its seller's handler declares.
pub(crate) fn check(product: &Product, changed: &Targeting, at: &str) -> Result<()> {
    runs(product, changed).map_err(|(name, fault)| fault.of_dimension(name, at))
}

pub(super) fn runs(product: &Product, asked: &Targeting) -> Result<(), Refusal> {
    macro_rules! hold {
        ($name:ident, |$value:ident| $check:expr) => {
            if let Some($value) = &asked.$name {
                $check.map_err(|fault| (stringify!($name), fault))?;
            }
        };
    }
    let support = product.overlay_support.as_deref();
    // Some dimensions also have a flag on the product, which is older than `overlay_support`.
    macro_rules! flagged {
        ($($name:ident by $flag:ident),*) => {$(
            hold!($name, |_value| {
                let listed = support.map(|own| own.$name == Some(true));
                let offered = listed.max(product.$flag).unwrap_or(true);
                offered.then_some(()).ok_or(Fault::NotOffered)
            });
        )*};
    }

    contradictions::find(asked)?;
    hold!(placement_selection, |selection| inventory::placements(product, selection));
    hold!(collection_selection, |selection| inventory::collections(product, selection));
    flagged!(
        property_list by property_targeting_allowed,
        collection_list by collection_targeting_allowed,
        signal_targeting_groups by signal_targeting_allowed
    );
    if let Some(support) = support {
        selectable(support, asked)?;
    }
    hold!(demographics, |intent| ages::check(product, &intent.age));
    Ok(())
}

fn selectable(support: &TargetingOverlaySupport, asked: &Targeting) -> Result<(), Refusal> {
    macro_rules! hold {
        ($($name:ident),+ => |$own:ident, $value:ident| $check:expr) => {$(
            if let Some($value) = &asked.$name {
                let held = support.$name.as_deref().ok_or(Fault::NotOffered).and_then(|$own| $check);
                held.map_err(|fault| (stringify!($name), fault))?;
            }
        )+};
    }
    macro_rules! refuse {
        ($($name:ident)* => $refused:expr) => {$(
            if asked.$name.is_some() && $refused {
                return Err((stringify!($name), Fault::NotOffered));
            }
        )*};
    }
    macro_rules! switches {
        ($($name:ident)*) => {$(refuse!($name => support.$name != Some(true));)*};
    }

    hold!(geo_countries, geo_countries_exclude => |own, codes| geography::countries(own, codes));
    hold!(geo_regions => |own, codes| match own {
        Regions::Yes => Ok(()),
        Regions::GeoRegionSupport(own) => geography::regions(own, codes),
        _ => Err(Fault::NotOffered),
    });
    hold!(geo_regions_exclude => |own, codes| match own {
        RegionsExclude::Yes => Ok(()),
        RegionsExclude::GeoRegionSupport(own) => geography::regions(own, codes),
        _ => Err(Fault::NotOffered),
    });
    hold!(geo_metros, geo_metros_exclude => |own, areas| {
        geography::metros(own, areas.iter().map(|area| (&area.system, area.values.len())))
    });
    hold!(geo_postal_areas => |own, areas| match own {
        Postal::Yes => Ok(()),
        Postal::PositivePostalAreaSupport(own) => geography::postal_areas(own, areas),
        _ => Err(Fault::NotOffered),
    });
    hold!(geo_postal_areas_exclude => |own, areas| match own {
        PostalExclude::Yes => Ok(()),
        PostalExclude::PositivePostalAreaSupport(own) => geography::postal_areas(own, areas),
        _ => Err(Fault::NotOffered),
    });
    hold!(geo_places, geo_places_exclude => |own, areas| geography::places(own, areas));
    hold!(geo_proximity => |own, points| geography::proximity(own, points));
    hold!(daypart_targets => |own, parts| dayparts(own, parts));
    hold!(browser, browser_exclude => |own, families| browsers(own, families));
    hold!(keyword_targets, negative_keywords => |own, all| {
        keywords(own, all.iter().map(|keyword| &keyword.match_type))
    });
    switches!(
        audience_include audience_exclude property_list_exclude collection_list_exclude
        age_restriction device_platform device_platform_exclude device_type device_type_exclude
        store_catchments language
    );
    refuse!(demographics => support.demographics.is_none());
    // No product can declare these, which are deprecated.
    refuse!(axe_include_segment axe_exclude_segment signal_targeting => true);

    let Some(cap) = &asked.frequency_cap else { return Ok(()) };
    let held = match &support.frequency_cap_support {
        _ if support.frequency_cap == Some(true) => Ok(()),
        Some(limits) => Fault::values(frequency::admits(limits, cap)),
        None => Err(Fault::NotOffered),
    };
    held.map_err(|fault| (field!(Targeting.frequency_cap), fault))
}

fn dayparts(support: &DaypartSupport, parts: &[DaypartTarget]) -> Result<(), Fault> {
    let local = DaypartTimezoneMode::InventoryLocal;
    Fault::values(parts.iter().all(|part| {
        let zone = part.timezone.as_ref().filter(|zone| *zone != local.as_str());
        match (support, zone) {
            (DaypartSupport::Yes, None) => true,
            (DaypartSupport::Details(own), None) => own.timezone_modes.contains(&local),
            (DaypartSupport::Details(own), Some(zone)) => match own.iana_timezones.as_deref() {
                Some(Timezones::Yes) => true,
                Some(Timezones::List(zones)) => zones.contains(zone),
                _ => false,
            },
            _ => false,
        }
    }))
}

fn browsers(support: &BrowserSupport, families: &[BrowserFamily]) -> Result<(), Fault> {
    match support {
        BrowserSupport::Yes => Ok(()),
        BrowserSupport::Details(own) => Fault::values(within(families, &own.families)),
        _ => Err(Fault::NotOffered),
    }
}

fn keywords<'a>(
    support: &KeywordSupport,
    mut types: impl Iterator<Item = &'a MatchType>,
) -> Result<(), Fault> {
    match support {
        KeywordSupport::Yes => Ok(()),
        KeywordSupport::Details(own) => {
            Fault::values(types.all(|one| own.supported_match_types.contains(one)))
        }
        _ => Err(Fault::NotOffered),
    }
}
