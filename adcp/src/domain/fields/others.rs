//! The classes of the fields of the protocol's own tools, and of the tools that an adapter serves whole.
//!
//! The SDK has no rules for the latter. What such a tool exists to store or to judge is basic. A
//! filter, an option or a side effect must be declared, since a handler could overlook it in silence.

pub(super) const TOOLS: super::Tools = tools![
    GetAdcpCapabilities,
    GetTaskStatus,
    ListTasks,
    ComplyTestController,
    GetPrincipal,
    SyncPrincipal,
    ListAccountChanges,
    #[cfg(feature = "media-buy")]
    ProvidePerformanceFeedback,
    #[cfg(feature = "media-buy")]
    GetReportingStatus,
    #[cfg(feature = "media-buy")]
    SyncReportingReceipts,
    #[cfg(feature = "media-buy")]
    SyncReportingStatus,
];

classes! {
    GetAdcpCapabilitiesRequest {
        Sdk: protocols;
    }
    GetTaskStatusRequest {
        Sdk: include_history, include_result;
    }
    ListTasksRequest {
        Sdk: filters(ListTasksRequestFilters), sort, pagination, include_history;
    }
    ListTasksRequestFilters {
        Sdk: protocol, protocols, status, statuses, task_type, task_types, created_after,
            created_before, updated_after, updated_before, task_ids, context_contains, has_webhook;
    }
    ComplyTestControllerRequest {
        Sdk: params;
    }
    GetPrincipalRequest {}
    SyncPrincipalRequest {
        Declared: expected_configuration_version, expected_principal_kind, dry_run = false;
    }
    ListAccountChangesRequest {
        Basic: cursor, max_results;
        Declared: starting_position = "earliest", resource_types;
    }
}

#[cfg(feature = "media-buy")]
classes! {
    ProvidePerformanceFeedbackRequest {
        Basic: package_id, creative_id, baseline, metric, metric_type, producer, vendor,
            feedback_source, methodology, methodology_version, study_ref, evidence, evidence_ref,
            as_of, final_;
        Declared: supersedes_feedback_id;
    }
    GetReportingStatusRequest {
        Basic: reporting_revision_id, pagination;
        Declared: media_buy_ids, delivery_config_ids, feed_purposes, period, health, finality,
            changes_after;
    }
    SyncReportingReceiptsRequest {
        Basic: receipts;
        Declared: adjustment_receipts;
    }
    SyncReportingStatusRequest {}
}

#[cfg(feature = "brand")]
pub(super) const BRAND: super::Tools = tools![
    GetBrandIdentity,
    SearchBrands,
    VerifyBrandClaim,
    VerifyBrandClaims,
    GetRights,
    AcquireRights,
    UpdateRights,
];

#[cfg(feature = "brand")]
classes! {
    GetBrandIdentityRequest {
        Hint: use_case;
        Basic: fields;
    }
    SearchBrandsRequest {
        Basic: buyer_brand, pagination;
        Declared: industries, countries;
    }
    VerifyBrandClaimRequest = VerifyBrandClaimRequestSubsidiary | VerifyBrandClaimRequestParent
        | VerifyBrandClaimRequestProperty | VerifyBrandClaimRequestTrademark {}
    VerifyBrandClaimsRequest {}
    GetRightsRequest {
        Basic: buyer_brand, pagination;
        Declared: countries, brand_id, right_type, include_excluded = false;
    }
    AcquireRightsRequest {}
    UpdateRightsRequest {
        Declared: end_date, impression_cap, pricing_option_id, paused;
    }
}

#[cfg(feature = "governance")]
pub(super) const GOVERNANCE: super::Tools = tools![
    SyncPlans,
    CheckGovernance,
    ReportPlanOutcome,
    ReportPlanAdjustment,
    GetPlanAuditLogs,
    CreatePropertyList,
    UpdatePropertyList,
    GetPropertyList,
    ListPropertyLists,
    DeletePropertyList,
    ValidatePropertyDelivery,
    CreateCollectionList,
    UpdateCollectionList,
    GetCollectionList,
    ListCollectionLists,
    DeleteCollectionList,
    CreateContentStandards,
    UpdateContentStandards,
    GetContentStandards,
    ListContentStandards,
    CalibrateContent,
    ValidateContentDelivery,
    GetMediaBuyArtifacts,
];

#[cfg(feature = "governance")]
classes! {
    SyncPlansRequest {}
    CheckGovernanceRequest {
        Basic: plan_id, purchase_type, target_agent, proposed_commitment, execution_commitment, tool,
            payload, proposal, consultation_context, phase, planned_delivery, delivery_metrics,
            modification_summary, invoice_recipient;
        Declared: runtime_attestations;
    }
    ReportPlanOutcomeRequest {
        Basic: check_id, purchase_type, seller_response, delivery, error;
    }
    ReportPlanAdjustmentRequest {
        Basic: outcome_id, adjustment_id, decision, seller_reference, seller_adjustment_id,
            adjustment_type, amount, reason, effective_at, evidence;
    }
    GetPlanAuditLogsRequest {
        Basic: plan_ids;
        Declared: portfolio_plan_ids, governance_contexts, purchase_types, include_entries = false;
    }
    CreatePropertyListRequest {
        Basic: description, base_properties;
        Declared: filters, brand;
    }
    UpdatePropertyListRequest {
        Basic: name, description, base_properties;
        Declared: filters, brand, webhook_url;
    }
    GetPropertyListRequest {
        Basic: resolve, pagination;
    }
    ListPropertyListsRequest {
        Basic: pagination;
        Declared: name_contains;
    }
    DeletePropertyListRequest {}
    ValidatePropertyDeliveryRequest {
        Declared: include_compliant = false;
    }
    CreateCollectionListRequest {
        Basic: description, base_collections;
        Declared: filters, brand;
    }
    UpdateCollectionListRequest {
        Basic: name, description, base_collections;
        Declared: filters, brand, webhook_url;
    }
    GetCollectionListRequest {
        Basic: resolve, pagination;
    }
    ListCollectionListsRequest {
        Basic: pagination;
        Declared: name_contains;
    }
    DeleteCollectionListRequest {}
    CreateContentStandardsRequest {
        Basic: policies;
        Declared: registry_policy_ids, calibration_exemplars;
    }
    UpdateContentStandardsRequest {
        Basic: scope, policies;
        Declared: registry_policy_ids, calibration_exemplars;
    }
    GetContentStandardsRequest {}
    ListContentStandardsRequest {
        Basic: pagination;
        Declared: channels, languages, countries;
    }
    CalibrateContentRequest {}
    ValidateContentDeliveryRequest {
        Declared: feature_ids, include_passed = true;
    }
    GetMediaBuyArtifactsRequest {
        Basic: pagination;
        Declared: package_ids, failures_only = false, time_range;
    }
}
