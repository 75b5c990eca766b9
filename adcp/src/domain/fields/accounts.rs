//! The classes of the fields of the account tools.

pub(super) const TOOLS: super::Tools = tools![
    SyncAccounts,
    ListAccounts,
    SyncGovernance,
    ReportUsage,
    GetAccountFinancials,
    SyncAgentNotificationConfigs,
];

classes! {
    SyncAccountsRequest {
        Sdk: dry_run;
        Hint: push_notification_config;
        Basic: accounts(AccountToSync);
        Declared: delete_missing = false;
    }
    AccountToSync {
        Sdk: revision, operator_identity, brand, operator, operator_unit, currency, timezone, sandbox,
            notification_configs(NotificationConfig);
        Record: billing, billing_entity, payment_terms;
        Hint: preferred_reporting_protocol;
        Declared: destination_billing_entity, reporting_delivery_configs;
    }
    NotificationConfig {
        Sdk: authentication, active;
        Record: product_payload_view;
    }
    ListAccountsRequest {
        Sdk: status, sandbox, pagination;
        Hint: include_webhook_activity, webhook_activity_limit;
    }
    SyncGovernanceRequest {
        Sdk: accounts;
    }
    ReportUsageRequest {
        Basic: usage(ReportUsageRequestUsageItem);
    }
    ReportUsageRequestUsageItem {
        Hint: conversions, conversion_value;
        Basic: media_buy_id, pricing_option_id, impressions, media_spend, signal_agent_segment_id,
            standards_id, rights_id, creative_id, build_variant_id, property_list_id;
        Declared: commissionable_value, final_ = false, finalized_at, measurement_window;
    }
    GetAccountFinancialsRequest {
        Basic: period;
    }
    SyncAgentNotificationConfigsRequest {
        Sdk: dry_run, notification_configs(AgentNotificationConfig);
    }
    AgentNotificationConfig {
        Sdk: authentication, active;
        Record: all_authorized_accounts, include_future_event_types;
    }
}
