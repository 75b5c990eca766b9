//! The classes of the fields of the creative library's tools.

pub(super) const TOOLS: super::Tools = tools![SyncCreatives, ListCreatives, ListCreativeFormats];

classes! {
    SyncCreativesRequest {
        Sdk: creative_ids, validation_mode, assignments(AssignmentToSync),
            assignment_operations(AssignmentOperation);
        Basic: creatives(CreativeToSync);
        Declared: delete_missing = false, dry_run = false;
    }
    CreativeToSync {
        // The SDK refuses `localization` unless the agent has that capability.
        Sdk: provenance, localization;
        Record: tags, industry_identifiers, rights;
        // Any agent must take a `revision_id`. Only `supports_revisions` lets a buyer rely on it.
        Hint: inputs, revision_id;
        Basic: format_id, format_kind, format_option_ref, component_assets, representation_selection;
        Declared: status, weight, placement_refs, placement_ids;
    }
    // The SDK refuses these unless the handler of `update_media_buy` declares them.
    AssignmentToSync {
        Sdk: weight, placement_ids;
    }
    AssignmentOperation =
        AssignmentOperationAssign | AssignmentOperationUnassign | AssignmentOperationReplace {
        Sdk: weight, placement_ids;
    }
    ListCreativesRequest {
        Sdk: filters(CreativeFilters), sort, pagination, include_assignments, assignment_limit,
            include_snapshot, include_purged, include_webhook_activity, webhook_activity_limit,
            fields;
        Declared: assignment_projection = "all", include_items = false, include_variables = false,
            include_pricing = false;
    }
    CreativeFilters {
        Sdk: statuses, tags, tags_any, name_contains, creative_ids, created_after, created_before,
            updated_after, updated_before, assigned_to_packages, media_buy_ids, unassigned,
            concept_ids, format_ids, format_kinds, asset_types;
        Declared: accounts, has_served, indicator_types, has_variables, ext;
    }
    ListCreativeFormatsRequest {
        Sdk: format_ids, asset_types, max_width, max_height, min_width, min_height, is_responsive,
            name_search, wcag_level, disclosure_positions, disclosure_persistence,
            output_format_ids, input_format_ids, pagination;
        Declared: publisher_domain, property_id;
    }
}
