//! Whether a product will let a buyer choose, later, the targeting that the buyer requires.

use super::geography::{postal_system, postal_systems};
use super::{frequency, within};
use crate::types::{
    DaypartTimezoneMode, FrequencyCapConstraints, GeoLevel, GeoPlaceRequirement,
    GeoRegionRequirement, GeoRegionSupport, GeoRegionSupportCountry, MetroSystem,
    PostalAreaSupport, ProductFiltersRequiredGeoTargetingItem as RequiredLevel,
    TargetingCapabilities, TargetingCapabilitiesGeoRegions, TargetingOverlayRequirements,
    TargetingOverlaySupport,
};

/// The forms that a requirement takes.
mod need {
    pub use crate::types::{
        GeoRegionRequirementCountry as Country,
        TargetingOverlayRequirementsBrowserRequirement as Browser,
        TargetingOverlayRequirementsDaypartRequirement as Daypart,
        TargetingOverlayRequirementsGeoPostalAreas as Postal,
        TargetingOverlayRequirementsGeoPostalAreasExclude as PostalExclude,
        TargetingOverlayRequirementsGeoProximity as Proximity,
        TargetingOverlayRequirementsGeoRegions as Regions,
        TargetingOverlayRequirementsGeoRegionsExclude as RegionsExclude,
        TargetingOverlayRequirementsKeywordRequirement as Keyword,
        TargetingOverlayRequirementsMetroRequirement as Metro,
    };
}

/// The forms that a product's support takes.
mod has {
    pub use crate::types::{
        TargetingOverlaySupportBrowserSupport as Browser,
        TargetingOverlaySupportDaypartSupport as Daypart,
        TargetingOverlaySupportDaypartSupportDetailsIanaTimezones as Timezones,
        TargetingOverlaySupportGeoPostalAreas as Postal,
        TargetingOverlaySupportGeoPostalAreasExclude as PostalExclude,
        TargetingOverlaySupportGeoProximity as Proximity,
        TargetingOverlaySupportGeoRegions as Regions,
        TargetingOverlaySupportGeoRegionsExclude as RegionsExclude,
        TargetingOverlaySupportKeywordSupport as Keyword,
        TargetingOverlaySupportMetroSupport as Metro,
        TargetingOverlaySupportPlaceSupport as Places,
    };
}

/// Whether `support` has all that is `required`. `caps` are the seller's own limits on frequency caps.
pub(crate) fn covers(
    support: &TargetingOverlaySupport,
    required: &TargetingOverlayRequirements,
    caps: &FrequencyCapConstraints,
) -> bool {
    macro_rules! present {
        ($($name:ident)*) => {$((required.$name.is_none() || support.$name.is_some()))&&*};
    }
    // A bare `true` on either side is a match, and two objects are compared.
    macro_rules! detailed {
        ($($name:ident),+: $form:ident, $need:ident($wanted:ident), $has:ident($own:ident) => $check:expr) => {$(
            match (required.$name.as_deref(), support.$name.as_deref()) {
                (None, _) | (Some(need::$form::Yes), Some(_)) | (_, Some(has::$form::Yes)) => true,
                (Some(need::$form::$need($wanted)), Some(has::$form::$has($own))) => $check,
                _ => false,
            }
        )&&+};
    }
    let caps_meet = |wanted| match &support.frequency_cap_support {
        Some(own) => frequency::meets(own, wanted) && frequency::meets(caps, wanted),
        None => support.frequency_cap == Some(true),
    };
    let present = present!(
        geo_countries geo_countries_exclude audience_include audience_exclude
        signal_targeting_groups demographics frequency_cap property_list property_list_exclude
        collection_list collection_list_exclude placement_selection age_restriction device_platform
        device_platform_exclude device_type device_type_exclude store_catchments language
    );
    present
        && detailed!(geo_regions: Regions, GeoRegionRequirement(wanted), GeoRegionSupport(own) => regions(own, wanted))
        && detailed!(geo_regions_exclude: RegionsExclude, GeoRegionRequirement(wanted), GeoRegionSupport(own) => regions(own, wanted))
        && detailed!(geo_metros, geo_metros_exclude: Metro, Details(wanted), Details(own) => within(&wanted.systems, &own.systems))
        && detailed!(geo_postal_areas: Postal, PositivePostalAreaSupport(wanted), PositivePostalAreaSupport(own) => postal(own, wanted))
        && detailed!(geo_postal_areas_exclude: PostalExclude, PositivePostalAreaSupport(wanted), PositivePostalAreaSupport(own) => postal(own, wanted))
        && detailed!(browser, browser_exclude: Browser, Details(wanted), Details(own) => within(&wanted.families, &own.families))
        && detailed!(keyword_targets, negative_keywords: Keyword, Details(wanted), Details(own) => {
            within(&wanted.supported_match_types, &own.supported_match_types)
        })
        && detailed!(geo_proximity: Proximity, Details(wanted), Details(own) => {
            let modes = wanted.transport_modes.as_deref().unwrap_or_default();
            wanted.radius <= own.radius
                && wanted.travel_time <= own.travel_time
                && wanted.geometry <= own.geometry
                && within(modes, own.transport_modes.as_deref().unwrap_or_default())
        })
        && places(support.geo_places.as_deref(), required.geo_places.as_deref())
        && places(support.geo_places_exclude.as_deref(), required.geo_places_exclude.as_deref())
        && dayparts(support.daypart_targets.as_deref(), required.daypart_targets.as_deref())
        && required.frequency_cap_support.as_deref().is_none_or(caps_meet)
}

/// Refuses a region that is required under another country's code.
pub(crate) fn check_regions(wanted: &TargetingOverlayRequirements, at: &str) -> crate::Result<()> {
    let included = match wanted.geo_regions.as_deref() {
        Some(need::Regions::GeoRegionRequirement(own)) => Some(own),
        _ => None,
    };
    let excluded = match wanted.geo_regions_exclude.as_deref() {
        Some(need::RegionsExclude::GeoRegionRequirement(own)) => Some(own),
        _ => None,
    };
    for (place, own) in [
        (pointer!(TargetingOverlayRequirements.geo_regions), included),
        (pointer!(TargetingOverlayRequirements.geo_regions_exclude), excluded),
    ] {
        for (country, regions) in own.iter().flat_map(|own| &own.countries) {
            let need::Country::Values(regions) = regions else { continue };
            let is_foreign = |code: &String| code.split('-').next() != Some(country);
            if let Some(index) = regions.values.iter().position(is_foreign) {
                let at = format!("{at}{place}/countries/{country}/values/{index}");
                return Err(crate::Error::invalid(at, "this region is not in that country"));
            }
        }
    }
    Ok(())
}

fn regions(own: &GeoRegionSupport, wanted: &GeoRegionRequirement) -> bool {
    wanted.countries.iter().all(|(country, wanted)| match (own.countries.get(country), wanted) {
        (Some(GeoRegionSupportCountry::AllValues(_)), _) => true,
        (Some(GeoRegionSupportCountry::Values(own)), need::Country::Values(wanted)) => {
            within(&wanted.values, &own.values)
        }
        _ => false,
    })
}

fn postal(own: &PostalAreaSupport, wanted: &PostalAreaSupport) -> bool {
    postal_systems(wanted).is_subset(&postal_systems(own))
}

fn places(own: Option<&has::Places>, wanted: Option<&GeoPlaceRequirement>) -> bool {
    wanted.into_iter().flat_map(|wanted| &wanted.systems).all(|(system, wanted)| {
        own.and_then(|own| own.systems.get(system)).is_some_and(|own| {
            within(wanted.system_versions.as_deref().unwrap_or_default(), &own.system_versions)
                && wanted.countries.iter().all(|(country, types)| {
                    own.countries.get(country).is_some_and(|own| within(types, own))
                })
        })
    })
}

/// A bare `true` promises only the inventory's own local time.
fn dayparts(own: Option<&has::Daypart>, wanted: Option<&need::Daypart>) -> bool {
    match (wanted, own) {
        (None, _) | (Some(need::Daypart::Yes), Some(_)) => true,
        (Some(need::Daypart::Details(wanted)), Some(has::Daypart::Yes)) => {
            within(&wanted.timezone_modes, &[DaypartTimezoneMode::InventoryLocal])
        }
        (Some(need::Daypart::Details(wanted)), Some(has::Daypart::Details(own))) => {
            let zones = wanted.iana_timezones.as_deref().unwrap_or_default();
            within(&wanted.timezone_modes, &own.timezone_modes)
                && match own.iana_timezones.as_deref() {
                    Some(has::Timezones::Yes) => true,
                    Some(has::Timezones::List(own)) => within(zones, own),
                    _ => zones.is_empty(),
                }
        }
        _ => false,
    }
}

/// Whether a level of geography can be targeted, by a product's own `support` or else by its `seller`.
pub(crate) fn has_level(
    support: Option<&TargetingOverlaySupport>,
    seller: &TargetingCapabilities,
    wanted: &RequiredLevel,
) -> bool {
    let system = wanted.system.as_deref();
    let has_postal = |own: &PostalAreaSupport| {
        let name = match &wanted.country {
            Some(country) => postal_system(country, system.unwrap_or_default()),
            None => system.unwrap_or_default().to_owned(),
        };
        let mut own = postal_systems(own).into_iter();
        own.any(|own| if system.is_some() { own == name } else { own.starts_with(&name) })
    };
    let has_metro =
        |own: &[MetroSystem]| own.iter().any(|own| system.is_none_or(|it| it == own.as_str()));
    match (&wanted.level, support) {
        (GeoLevel::Country, Some(own)) => own.geo_countries.is_some(),
        (GeoLevel::Country, None) => seller.geo_countries == Some(true),
        (GeoLevel::Region, Some(own)) => own.geo_regions.is_some(),
        (GeoLevel::Region, None) => {
            let regions = seller.geo_regions.as_deref();
            regions.is_some_and(|own| *own != TargetingCapabilitiesGeoRegions::Bool(false))
        }
        (GeoLevel::Metro, Some(own)) => match own.geo_metros.as_deref() {
            Some(has::Metro::Details(own)) => has_metro(&own.systems),
            other => other.is_some(),
        },
        (GeoLevel::Metro, None) => seller.geo_metros.as_ref().is_some_and(|own| {
            let all = [
                (own.nielsen_dma, MetroSystem::NielsenDma),
                (own.uk_itl1, MetroSystem::UkItl1),
                (own.uk_itl2, MetroSystem::UkItl2),
                (own.eurostat_nuts2, MetroSystem::EurostatNuts2),
            ];
            all.into_iter().any(|(declared, system)| declared == Some(true) && has_metro(&[system]))
        }),
        (GeoLevel::PostalArea, Some(own)) => match own.geo_postal_areas.as_deref() {
            Some(has::Postal::PositivePostalAreaSupport(own)) => has_postal(own),
            other => other.is_some(),
        },
        (GeoLevel::PostalArea, None) => seller.geo_postal_areas.as_deref().is_some_and(has_postal),
        _ => false,
    }
}
