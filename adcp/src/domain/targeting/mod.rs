//! Targeting: how it changes, and what a product can do with it.

/// Calls the macro `$each` with the name of every dimension of targeting.
macro_rules! dimensions {
    ($each:ident) => {
        $each! {
            geo_countries geo_countries_exclude geo_regions geo_regions_exclude geo_metros
            geo_metros_exclude geo_postal_areas geo_postal_areas_exclude geo_places
            geo_places_exclude geo_proximity store_catchments daypart_targets axe_include_segment
            axe_exclude_segment audience_include audience_exclude signal_targeting_groups
            signal_targeting demographics age_restriction frequency_cap property_list
            property_list_exclude collection_list collection_list_exclude placement_selection
            collection_selection device_platform device_platform_exclude device_type
            device_type_exclude browser browser_exclude language keyword_targets negative_keywords
        }
    };
}

mod ages;
mod brief;
mod changes;
mod contradictions;
mod fault;
mod fit;
pub(crate) mod frequency;
mod geography;
mod inventory;
pub(crate) mod requirements;
mod support;
#[cfg(test)]
pub(crate) mod tests;

#[allow(unused_imports)]
pub(crate) use ages::resolution;
pub(crate) use brief::joined;
#[allow(unused_imports)]
pub(crate) use changes::{
    as_input, edit_keywords, is_empty, merged, names, replacing, without_unchanged,
};
pub(crate) use contradictions::check_consistent;
#[allow(unused_imports)]
pub(crate) use fit::{Fit, Form, Forms, fit, is_inherent};
#[allow(unused_imports)]
pub(crate) use support::check;

/// Whether every one of `some` is among `all`.
pub(crate) fn within<T: PartialEq>(some: &[T], all: &[T]) -> bool {
    some.iter().all(|one| all.contains(one))
}

/// Whether `count` is more than a `limit` that a product states.
pub(crate) fn exceeds(limit: Option<i64>, count: usize) -> bool {
    limit.is_some_and(|most| i64::try_from(count).is_ok_and(|count| count > most))
}
