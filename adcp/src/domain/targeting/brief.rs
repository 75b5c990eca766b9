//! Joins the hard targeting that was read from a brief to a request's `targeting_overlay`.

use super::ages::bounds;
use super::within;
use crate::types::Targeting;
use crate::{Error, Result};

/// The targeting that meets both. A dimension that both set must agree, or be narrower in the overlay.
pub(crate) fn joined(stated: &Targeting, overlay: &Targeting) -> Result<Targeting> {
    let (mut stated, mut both) = (stated.clone(), overlay.clone());

    // Exclusions add up, and a choice among the brief's values meets the brief.
    macro_rules! exclusions {
        ($($name:ident)*) => {$(
            for value in stated.$name.take().into_iter().flatten() {
                let all = both.$name.get_or_insert_default();
                all.extend(Some(value).filter(|value| !all.contains(value)));
            }
        )*};
    }
    macro_rules! choices {
        ($($name:ident)*) => {$(
            stated.$name.take_if(|all| both.$name.as_ref().is_some_and(|some| within(some, all)));
        )*};
    }
    // What one side asks for, the other may not exclude.
    macro_rules! opposites {
        ($($name:ident $exclude:ident),*) => {$(
            let sides = [(&stated.$name, &both.$exclude), (&both.$name, &stated.$exclude)];
            for (asked, barred) in sides {
                if asked.iter().flatten().any(|one| barred.iter().flatten().any(|own| own == one)) {
                    let name = if both.$name == *asked { stringify!($name) } else { stringify!($exclude) };
                    return Err(contradiction(name));
                }
            }
        )*};
    }
    opposites!(
        geo_countries geo_countries_exclude, geo_regions geo_regions_exclude,
        audience_include audience_exclude, device_platform device_platform_exclude,
        device_type device_type_exclude, browser browser_exclude
    );
    exclusions!(
        geo_countries_exclude geo_regions_exclude geo_metros_exclude geo_postal_areas_exclude
        geo_places_exclude audience_exclude device_platform_exclude device_type_exclude
        browser_exclude negative_keywords
    );
    choices!(
        geo_countries geo_regions geo_metros geo_postal_areas geo_places daypart_targets
        audience_include device_platform device_type browser language keyword_targets
    );
    stated.demographics.take_if(|all| {
        both.demographics.as_ref().is_some_and(|some| {
            let (some, all) = (&some.age, &all.age);
            let (inner, outer) = (bounds(some.min, some.max), bounds(all.min, all.max));
            outer.0 <= inner.0
                && inner.1 <= outer.1
                && some.include_unknown <= all.include_unknown
                && all.accepted_bases.is_none()
        })
    });

    macro_rules! each {
        ($($name:ident)*) => {$(
            if let Some(value) = stated.$name {
                if both.$name.as_ref().is_some_and(|own| *own != value) {
                    return Err(contradiction(stringify!($name)));
                }
                both.$name = Some(value);
            }
        )*};
    }
    dimensions!(each);
    Ok(both)
}

fn contradiction(name: &str) -> Error {
    let place = format!("{}/{name}", pointer!(GetProductsRequest.targeting_overlay));
    Error::invalid(place, "this contradicts a hard requirement in the brief")
        .suggestion("Make the two agree, or take the requirement out of the brief.")
}
