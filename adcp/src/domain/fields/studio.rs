//! The classes of the fields of the tools of creative agents.

pub(super) const TOOLS: super::Tools = tools![
    BuildCreative,
    PreviewCreative,
    GetCreativeDelivery,
    GetCreativeFeatures,
    ListTransformers,
    ValidateInput,
];

classes! {
    BuildCreativeRequest {
        Sdk: item_limit;
        Hint: concept_id, media_buy_id, package_id, quality, keep_mode, selection_strategy, evaluator,
            include_preview, preview_inputs, preview_quality, preview_output_format;
        Basic: creative_manifest, creative_id, target_capability_id, target_capability_ids,
            target_format_id, target_format_ids;
        Declared: message, brand, macro_values, mode = "execute", max_spend, transformer_id, config,
            refine_from_build_variant_id, max_creatives, signal_conditions, max_variants = 1,
            variant_axis, creative_representation_set, representation_destination,
            representation_selection_strategy;
    }
    // Each item of `requests` becomes a single request, and is checked as one.
    PreviewCreativeRequest {
        Sdk: requests, item_limit, allow_async;
        Hint: quality;
        Basic: creative_manifest, creative_id, target_capability_id, format_id;
        Declared: inputs, template_id, variant_id, output_format = "url";
    }
    GetCreativeDeliveryRequest {
        Sdk: max_variants;
        Basic: creative_ids, media_buy_ids;
        Declared: start_date, end_date, pagination;
    }
    GetCreativeFeaturesRequest {
        Basic: feature_ids;
    }
    ListTransformersRequest {
        Sdk: transformer_ids, input_format_ids, output_format_ids, input_format_kinds,
            output_capability_ids, name_search, pagination;
        Basic: brief, include_pricing = false;
        Declared: expand_params, expand_pagination;
    }
    ValidateInputRequest {
        Hint: brand;
        Basic: targets;
    }
}
