//! The classes of the fields of `get_products`.

pub(super) const TOOLS: super::Tools = tools![GetProducts];

// A response says whether `catalog` and `property_list` were applied, and may always be the whole feed.
classes! {
    GetProductsRequest {
        Sdk: refine, filters(ProductFilters), required_policies, targeting_overlay,
            media_buy_frequency_cap, required_overlay_support, required_media_buy_support, fields,
            pagination;
        Hint: acceptance_context, preferred_delivery_types, time_budget, catalog, property_list,
            if_wholesale_feed_version, if_pricing_version;
        Basic: brief, brand;
    }
    ProductFilters {
        Sdk: delivery_type, exclusivity, channels, video_placement_types, audio_distribution_types,
            sponsored_placement_types, social_placement_surfaces, is_fixed_price,
            pricing_structures, pricing_currencies, budget_range, format_ids, format_kinds,
            format_option_refs, required_metrics, required_vendor_metrics,
            required_performance_standards, trusted_match, audience_activation_methods,
            required_features, required_geo_targeting, required_axe_integrations;
        Declared: start_date, end_date, min_exposures, standard_formats_only = false, countries,
            regions, metros, postal_areas, geo_proximity, keywords, signal_targeting,
            audience_evidence_requirements;
    }
}
