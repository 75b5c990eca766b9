//! The classes of the fields of the tools that make, change and read media buys.

pub(super) const TOOLS: super::Tools =
    tools![CreateMediaBuy, UpdateMediaBuy, GetMediaBuys, GetMediaBuyDelivery];

classes! {
    CreateMediaBuyRequest {
        Sdk: plan_id, proposal_id, opportunity, io_acceptance;
        Record: name, po_number, agency_estimate_number, invoice_recipient, advertiser_industry;
        Basic: start_time = "asap", total_budget, paused = false, packages(PackageRequest),
            bidding(BiddingPolicy);
        Declared: pacing = "even", daily_budget_cap, budget_cap_timezone, budget_allocation,
            frequency_cap, reporting_webhook, artifact_webhook;
    }
    PackageRequest {
        Sdk: format_ids, format_option_refs, format_kind, params, measurement_terms,
            performance_standards, committed_metrics;
        Record: agency_estimate_number;
        Basic: budget, paused = false, creatives(CreativeAsset), creative_assignments(CreativeAssignment),
            targeting_overlay(TargetingInput), bidding(BiddingPolicy);
        Declared: start_time, end_time, pacing, bid_price, impressions, min_spend_target,
            daily_budget_cap, catalogs, optimization_goals, audience_evidence_requirements,
            audience_evidence_pins;
    }
    UpdateMediaBuyRequest {
        Sdk: revision;
        Record: name, cancellation_reason, invoice_recipient;
        Basic: paused, canceled, start_time, end_time, total_budget, packages(PackageUpdate),
            bidding(BiddingPolicy);
        Declared: new_packages(PackageRequest), pacing, daily_budget_cap, budget_cap_timezone,
            budget_allocation, frequency_cap, reporting_webhook;
    }
    PackageUpdate {
        Record: cancellation_reason;
        Basic: budget, paused, canceled, creatives(CreativeAsset), creative_assignments(CreativeAssignment),
            targeting_overlay(TargetingInput), bidding(BiddingPolicy);
        Declared: start_time, end_time, pacing, bid_price, impressions, min_spend_target,
            daily_budget_cap, catalogs, optimization_goals, keyword_targets_add,
            keyword_targets_remove, negative_keywords_add, negative_keywords_remove;
    }
    BiddingPolicy {
        Declared: automatic, bid_amount, max_bid, cost_per, roas;
    }
    CreativeAssignment {
        Declared: weight, rotation_mode = "weighted", group_id, sequence_position, placement_refs,
            placement_ids;
    }
    CreativeAsset {
        Sdk: provenance;
        Record: tags, industry_identifiers, rights;
        Hint: inputs;
        Basic: format_id, format_kind, format_option_ref, component_assets, representation_selection;
        Declared: status, weight, placement_refs, placement_ids;
    }
    TargetingInput [closed] {
        Declared: geo_countries, geo_countries_exclude, geo_regions, geo_regions_exclude, geo_metros,
            geo_metros_exclude, geo_postal_areas, geo_postal_areas_exclude, geo_places,
            geo_places_exclude, geo_proximity, store_catchments, daypart_targets,
            axe_include_segment, axe_exclude_segment, audience_include, audience_exclude,
            signal_targeting_groups, signal_targeting, demographics, age_restriction, frequency_cap,
            property_list, property_list_exclude, collection_list, collection_list_exclude,
            placement_selection, collection_selection, device_platform, device_platform_exclude,
            device_type, device_type_exclude, browser, browser_exclude, language, keyword_targets,
            negative_keywords;
    }
    GetMediaBuysRequest {
        Sdk: status_filter, include_history, include_snapshot, pagination;
        Hint: include_webhook_activity, webhook_activity_limit;
        Basic: media_buy_ids;
        Declared: indicator_types;
    }
    GetMediaBuyDeliveryRequest {
        Sdk: status_filter;
        Hint: reporting_dimensions, attribution_window;
        Basic: media_buy_ids;
        Declared: start_date, end_date, reporting_revision_id, pagination, requested_metrics,
            include_package_daily_breakdown = false,
            time_granularity => "UNSUPPORTED_GRANULARITY", include_window_breakdown = false;
    }
}
