//! The classes of the fields of the compact buying tools.
//!
//! They hold for a handler that an adapter writes. Where the SDK supplies a tool, a field that it
//! passes on is taken as the handler behind it takes it.

pub(super) const TOOLS: super::Tools = tools![
    ListProducts,
    RequestProposals,
    RefineProposals,
    DeclineProposals,
    BuyProducts,
    AcceptProposal,
    ControlMediaBuy,
];

classes! {
    ListProductsRequest {
        Hint: fields, if_feed_version, if_pricing_version;
        Basic: brand, criteria(ProductDiscoveryCriteria), cursor, max_results;
    }
    RequestProposalsRequest {
        Basic: brand, criteria(ProductDiscoveryCriteria), opportunity;
    }
    ProductDiscoveryCriteria {
        Basic: product_ids, offer_filters(ProductOfferFilters);
        Declared: targeting_overlay, media_buy_frequency_cap, required_overlay_support,
            required_media_buy_support, outcome_target, acceptance_context, catalog, policy_ids;
    }
    ProductOfferFilters {
        Declared: delivery_type, exclusivity, is_fixed_price, pricing_structures,
            pricing_currencies, format_kinds, format_option_refs, standard_formats_only = false,
            min_exposures, start_date, end_date, availability_horizon, budget_range, countries,
            regions, metros, postal_areas, geo_proximity, property_list, channels,
            video_placement_types, audio_distribution_types, sponsored_placement_types,
            social_placement_surfaces, trusted_match, required_features,
            required_performance_standards, required_metrics, required_vendor_metrics,
            audience_evidence_requirements;
    }
    RefineProposalsRequest {
        Basic: refinements(ProposalRefinement);
    }
    ProposalRefinement {
        Basic: action, change_kind, ask, constraints(ProposalRefinementConstraints);
        Declared: product_changes, alternatives, criteria, remove_media_buy_frequency_cap;
    }
    ProposalRefinementConstraints {
        Declared: total_budget, cpm, impressions, flight;
    }
    DeclineProposalsRequest {
        Basic: opportunity;
    }
    BuyProductsRequest {
        Basic: name, brand, advertiser_industry, pricing_version, purchases(ProductPurchaseInput),
            total_budget, paused = false, bidding(BiddingPolicy), purchase_order_ref,
            agency_estimate_number, opportunity;
        Declared: pacing = "even", daily_budget_cap, budget_cap_timezone, budget_allocation,
            frequency_cap, invoice_recipient, reporting_webhook;
    }
    ProductPurchaseInput {
        Basic: pricing, format_option_refs, budget, agency_estimate_number,
            targeting_overlay(TargetingInput), bidding(BiddingPolicy);
        Declared: catalog_ids, daily_budget_cap, min_spend_target, impressions, start_time, end_time,
            pacing = "even", optimization_goals, audience_evidence_requirements,
            audience_evidence_pins, measurement_terms, performance_standards;
    }
    AcceptProposalRequest {
        Basic: name, total_budget, io_acceptance, purchase_order_ref, opportunity;
        Declared: daily_budget_cap, budget_cap_timezone, reporting_webhook;
    }
    ControlMediaBuyRequest {
        Basic: name, paused, canceled, cancellation_reason, total_budget, packages(PackageControl),
            bidding(BiddingPolicy);
        Declared: pacing, daily_budget_cap, budget_cap_timezone, budget_allocation, frequency_cap,
            reporting_webhook;
    }
    PackageControl {
        Basic: budget, paused, canceled, cancellation_reason, targeting_overlay(TargetingInput),
            bidding(BiddingPolicy);
        Declared: daily_budget_cap, min_spend_target, impressions, pacing, catalog_ids,
            keyword_targets_add, keyword_targets_remove, negative_keywords_add,
            negative_keywords_remove, optimization_goals;
    }
}
