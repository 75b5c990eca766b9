//! The selling capabilities, which follow from the fields that the handlers declare.

use serde_json::Value;

use crate::domain::buy::places::Catalogs;
use crate::domain::buy::shared_budget::Features;
use crate::server::{Call, Registry};
use crate::services::declare_at;
use crate::types::tools::{CreateMediaBuy, ListCreatives, SyncAudiences, SyncCreatives};
use crate::types::{
    BudgetCappingTimezoneBasis, MediaBuyCapabilities, MediaBuyCapabilitiesBudgetCapping,
    MediaBuyCapabilitiesPropagationSurface, Tool, Wire,
};

/// Pairs a capability with the field of `create_media_buy` that it promises.
macro_rules! promises {
    ($($($capability:ident).+ => $($field:ident).+),+ $(,)?) => {
        &[$((pointer!(GetAdcpCapabilitiesResponse.media_buy $(.$capability)+), pointer!(CreateMediaBuyRequest $(.$field)+))),+]
    };
}

/// The capabilities that may be a plain `true`.
const FLAGS: &[(&str, &str)] = promises![
    execution.targeting.geo_countries => packages.targeting_overlay.geo_countries,
    execution.targeting.geo_regions => packages.targeting_overlay.geo_regions,
    execution.targeting.geo_regions_exclude => packages.targeting_overlay.geo_regions_exclude,
    execution.targeting.language => packages.targeting_overlay.language,
    execution.targeting.placement_selection => packages.targeting_overlay.placement_selection,
    execution.targeting.property_list => packages.targeting_overlay.property_list,
    execution.targeting.property_list_exclude => packages.targeting_overlay.property_list_exclude,
    execution.targeting.collection_list => packages.targeting_overlay.collection_list,
    execution.targeting.collection_list_exclude => packages.targeting_overlay.collection_list_exclude,
    execution.targeting.demographics.supported => packages.targeting_overlay.demographics,
    execution.targeting.age_restriction.supported => packages.targeting_overlay.age_restriction,
    features.seller_optimized_budget => budget_allocation,
    budget_capping.buyer_timezone_override => budget_cap_timezone,
];

/// The capabilities whose details only the adopter knows, such as its systems of postal codes.
const DETAILED: &[(&str, &str)] = promises![
    execution.targeting.geo_metros => packages.targeting_overlay.geo_metros,
    execution.targeting.geo_postal_areas => packages.targeting_overlay.geo_postal_areas,
    execution.targeting.geo_places => packages.targeting_overlay.geo_places,
    execution.targeting.geo_proximity => packages.targeting_overlay.geo_proximity,
    execution.targeting.keyword_targets => packages.targeting_overlay.keyword_targets,
    execution.targeting.negative_keywords => packages.targeting_overlay.negative_keywords,
    frequency_capping => packages.targeting_overlay.frequency_cap,
    aggregate_frequency_capping => frequency_cap,
    features.seller_optimized_min_spend_targets => packages.min_spend_target,
    features.seller_optimized_package_pacing => packages.pacing,
    features.seller_optimized_package_budgets => budget_allocation,
    features.seller_optimized_min_spend_targets => budget_allocation,
    features.seller_optimized_package_pacing => budget_allocation,
    supported_optimization_metrics => packages.optimization_goals,
    vendor_metric_optimization => packages.optimization_goals,
];

/// The pointer of one of the selling features.
macro_rules! feature {
    ($name:ident) => {
        pointer!(GetAdcpCapabilitiesResponse.media_buy.features.$name)
    };
}

const CAPPING: &str = pointer!(GetAdcpCapabilitiesResponse.media_buy.budget_capping);

/// Declares what the handler of `create_media_buy` applies, and withdraws any claim to more.
pub(super) fn declare(registry: &mut Registry) {
    let fields = registry.fields::<CreateMediaBuy>().clone();
    let caps = [
        ("media_buy", pointer!(CreateMediaBuyRequest.daily_budget_cap)),
        ("package", pointer!(CreateMediaBuyRequest.packages.daily_budget_cap)),
    ];
    let scopes: Vec<&str> =
        caps.iter().filter(|(_, field)| fields.accepts(field)).map(|own| own.0).collect();
    for (capability, field) in
        FLAGS.iter().chain(DETAILED).filter(|(_, field)| !fields.accepts(field))
    {
        withdraw(registry, capability, field);
    }
    let bids =
        [pointer!(CreateMediaBuyRequest.bidding), pointer!(CreateMediaBuyRequest.packages.bidding)];
    if !bids.iter().any(|field| fields.declares(field)) {
        withdraw(
            registry,
            pointer!(GetAdcpCapabilitiesResponse.media_buy.features.bidding_policy),
            bids[1],
        );
    }
    for (capability, field) in FLAGS {
        if fields.accepts(field) && !(scopes.is_empty() && capability.starts_with(CAPPING)) {
            declare_at(registry, capability, true.into());
        }
    }
    // Only a shared budget has minimums, so a handler that declares them means this feature.
    if claims(registry, feature!(seller_optimized_budget))
        && fields.accepts(pointer!(CreateMediaBuyRequest.packages.min_spend_target))
    {
        declare_at(registry, feature!(seller_optimized_min_spend_targets), true.into());
    }
    if scopes.is_empty() {
        withdraw(registry, CAPPING, caps[0].1);
    } else {
        remove(
            registry,
            pointer!(GetAdcpCapabilitiesResponse.media_buy.budget_capping.supported_scopes),
        );
        let capping = MediaBuyCapabilitiesBudgetCapping::new(
            scopes,
            ["day"],
            BudgetCappingTimezoneBasis::Account,
        );
        declare_at(registry, CAPPING, capping.to_value());
    }
    if registry.handles(SyncCreatives::INFO)
        && fields.accepts(pointer!(CreateMediaBuyRequest.packages.creatives))
    {
        let inline =
            pointer!(GetAdcpCapabilitiesResponse.media_buy.features.inline_creative_management);
        declare_at(registry, inline, true.into());
    }
}

/// Declares what `get_media_buys` shows.
pub(super) fn declare_reads(registry: &mut Registry) {
    if registry.handles(ListCreatives::INFO) || registry.handles(SyncAudiences::INFO) {
        let own = MediaBuyCapabilities::new()
            .propagation_surfaces([MediaBuyCapabilitiesPropagationSurface::Snapshot]);
        declare_at(registry, pointer!(GetAdcpCapabilitiesResponse.media_buy), own.to_value());
    }
}

fn claims(registry: &Registry, pointer: &str) -> bool {
    registry.capability(pointer) == Some(&Value::Bool(true))
}

/// What the agent says that it can do with a shared budget.
pub(super) fn shared_budget(call: Call<'_>) -> Features {
    let registry = &call.engine.registry;
    Features {
        shared: claims(registry, feature!(seller_optimized_budget)),
        budgets: claims(registry, feature!(seller_optimized_package_budgets)),
        minimums: claims(registry, feature!(seller_optimized_min_spend_targets)),
        pacing: claims(registry, feature!(seller_optimized_package_pacing)),
    }
}

/// Whether the agent says that every package gets `committed_metrics`.
pub(super) fn commits_metrics(call: Call<'_>) -> bool {
    claims(&call.engine.registry, feature!(committed_metrics_supported))
}

pub(super) fn place_catalogs(call: Call<'_>) -> Catalogs {
    let at = pointer!(GetAdcpCapabilitiesResponse.media_buy.execution.targeting.geo_places);
    let declared = call.engine.registry.capability(at).cloned();
    declared.and_then(|own| serde_json::from_value(own).ok()).unwrap_or_default()
}

fn remove(registry: &mut Registry, pointer: &str) -> Option<Value> {
    let (outer, name) = pointer.rsplit_once('/')?;
    let object = registry.declared.pointer_mut(outer)?.as_object_mut()?;
    let removed = object.shift_remove(name);
    // The flag `supported` is required of its object, and the rest of that means nothing without it.
    if name == field!(TargetingCapabilitiesDemographics.supported) && removed.is_some() {
        remove(registry, outer);
    }
    removed
}

fn withdraw(registry: &mut Registry, capability: &str, field: &str) {
    if remove(registry, capability).is_some_and(|claimed| claimed != false) {
        tracing::warn!(
            "the capability {capability} is not claimed, since create_media_buy does not declare {field}"
        );
    }
}
