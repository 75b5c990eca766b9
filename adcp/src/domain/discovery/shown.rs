//! What a buyer is shown of a product. A shared product is copied only if it must change.

use super::seller::Seller;
use crate::types::{
    GetProductsRequestField, Product, Shared, SignalTargetingRulesSelectionMode,
    TargetingOverlaySupport,
};

/// Takes out of a product each promise of targeting that a purchase would be refused for.
pub(crate) fn narrow(product: &mut Shared<Product>, seller: &Seller) {
    macro_rules! support {
        ($($name:ident)* ; $($other:ident for $dimension:ident),*) => {
            $(support!(@one $name $name);)*
            $(support!(@one $other $dimension);)*
        };
        (@one $name:ident $dimension:ident) => {
            if product.overlay_support.as_ref().is_some_and(|own| own.$name.is_some())
                && !seller.takes(field!(Targeting.$dimension))
                && let Some(own) = &mut product.overlay_support
            {
                own.$name = None;
            }
        };
    }
    if product.overlay_support.is_some() {
        support!(
            geo_countries geo_countries_exclude geo_regions geo_regions_exclude geo_metros
            geo_metros_exclude geo_places geo_places_exclude geo_postal_areas
            geo_postal_areas_exclude geo_proximity daypart_targets audience_include
            audience_exclude signal_targeting_groups demographics frequency_cap property_list
            property_list_exclude collection_list collection_list_exclude placement_selection
            age_restriction device_platform device_platform_exclude device_type
            device_type_exclude browser browser_exclude store_catchments language keyword_targets
            negative_keywords;
            frequency_cap_support for frequency_cap
        );
        if product.overlay_support.as_deref() == Some(&TargetingOverlaySupport::new()) {
            product.overlay_support = None;
        }
    }

    if product.demographic_targeting.is_some() && !seller.takes(field!(Targeting.demographics)) {
        product.demographic_targeting = None;
    }
    if product.property_targeting_allowed == Some(true)
        && !seller.takes(field!(Targeting.property_list))
    {
        product.property_targeting_allowed = None;
    }
    if product.collection_targeting_allowed == Some(true)
        && !seller.takes(field!(Targeting.collection_list))
        && !seller.takes(field!(Targeting.collection_selection))
    {
        product.collection_targeting_allowed = None;
    }
    if product.signal_targeting_allowed == Some(true)
        && !seller.takes(field!(Targeting.signal_targeting_groups))
        && !has_own_signals(product)
    {
        product.signal_targeting_allowed = None;
        product.signal_targeting_options = None;
        product.signal_targeting_rules = None;
    }
    if product.media_buy_support.is_some() && !seller.takes_shared_cap {
        product.media_buy_support = None;
    }
}

/// Whether the seller applies signals that the buyer does not choose, and may charge for them.
fn has_own_signals(product: &Product) -> bool {
    let mode = product.signal_targeting_rules.as_ref().and_then(|own| own.selection_mode.as_ref());
    mode == Some(&SignalTargetingRulesSelectionMode::Fixed)
}

/// The product with the optional fields that `fields` name, and those that say what is being bought.
pub(crate) fn project(
    product: &Product,
    fields: &[GetProductsRequestField],
    needs_support: bool,
) -> Product {
    let mut shown = Product::new(
        product.product_id.clone(),
        &product.name,
        &product.description,
        product.publisher_properties.clone(),
        product.delivery_type.clone(),
        product.pricing_options.clone(),
        product.reporting_capabilities.clone(),
    );
    macro_rules! always {
        ($($name:ident)*) => {$(shown.$name.clone_from(&product.$name);)*};
    }
    macro_rules! if_named {
        ($($name:ident)*) => {$(
            if fields.iter().any(|field| field.as_str() == stringify!($name)) {
                always!($name);
            }
        )*};
    }
    always!(
        format_ids format_options is_custom expires_at targeting_resolution
        signal_targeting_allowed media_buy_support list_applications audience_evidence_selections
    );
    if_named!(
        channels video_placement_types audio_distribution_types sponsored_placement_types
        social_placement_surfaces placements exclusivity forecast measurement_terms
        performance_standards catalog_types signal_targeting_rules demographic_targeting
        overlay_support collections collection_targeting_allowed audience_evidence
        max_optimization_goals catalog_match brief_relevance acceptance_policy_profile_ids identity
        execution_requirements allowed_actions outcome_measurement delivery_measurement
        creative_policy metric_optimization conversion_tracking data_provider_signals
        included_signals signal_targeting_options installments product_card product_card_detailed
        enforced_policies trusted_match
    );
    if needs_support {
        always!(overlay_support);
    }
    shown
}
