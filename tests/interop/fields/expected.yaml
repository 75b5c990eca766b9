# How a field shows, if it is neither refused as unsupported nor found by its value upstream or in a ticket.
#
# Keys are written as in values.yaml. A place is a path without indexes, which starts at `response`,
# `upstream.writes`, `upstream.parameters`, `tickets`, or `later` and the name of a step.

# The place at which the upstream's requests differ, for a field that is sent in other words.
upstream:
  "get_creative_delivery end_date": upstream.parameters.end
  "sync_audiences audiences.add.uids": upstream.writes.body.members
  "sync_creatives creatives.format_kind": upstream.writes.body.format_id
  "sync_creatives|update_media_buy creatives.localization packages.creatives": upstream.writes.body.snippet
  "*_media_buy canceled": upstream.writes.body.status
  "creative_template_agent/build_creative target_capability_id": upstream.writes.body.template_id
  "creative_template_agent/build_creative creative_manifest": upstream.writes.body.inputs

# What the agent does for the field, compared with the same request without it:
#   narrows LIST      the list has fewer items
#   shows PLACE       something there differs, and not in a field of the same name
#   returns PLACE     the value is there, for a field whose whole job is to come back
#   rejects CODE      the field is a condition, the value does not meet it, and nothing is written upstream
#   withholds writes  the upstream gets no write
#   needed            the request, or one item of it, fails without the field
carried_out:
  "* adcp_version adcp_major_version": rejects VERSION_UNSUPPORTED
  "* account accounts.account accounts.sandbox": rejects ACCOUNT_NOT_FOUND
  "* context": returns response.context
  "* cursor pagination.cursor": rejects INVALID_REQUEST
  "* revision accounts.revision": rejects CONFLICT
  "sync_creatives|sync_catalogs dry_run creative_ids catalog_ids": withholds writes
  "sync_creatives|sync_catalogs validation_mode": needed

  "get_adcp_capabilities protocols": shows response
  "get_media_buy_delivery requested_metrics": shows response.media_buy_deliveries.totals
  "get_task_status include_history": shows response.history
  "list_tasks filters.* pagination.max_results": narrows response.tasks
  "list_tasks include_history": shows response.tasks.history
  "list_tasks sort.*": shows response.tasks.task_id
  "list_accounts status sandbox pagination.max_results": narrows response.accounts
  "sync_accounts dry_run": narrows later.list_accounts.accounts
  "sync_accounts accounts.brand accounts.operator": needed
  "social_seller/sync_accounts accounts.currency": rejects VALIDATION_ERROR
  "sync_accounts accounts.timezone": rejects INVALID_REQUEST

  "get_products brief": shows response.products.product_id
  "get_products filters.* targeting_overlay.* pagination.max_results": narrows response.products
  "get_products refine required_* media_buy_frequency_cap": narrows response.products
  "get_products|list_products fields": shows response.products.channels
  "get_products|list_products *filters.is_fixed_price": narrows response.products.pricing_options
  "get_signals if_wholesale_feed_version if_pricing_version": shows response.unchanged
  "list_products if_feed_version if_pricing_version": shows response.outcome
  "list_products criteria.* max_results": narrows response.products
  "request_proposals criteria.*": narrows response.proposals.commercial_terms.purchases

  "request_proposals brand": returns response.proposals
  "refine_proposals refinements.constraints.total_budget": shows response.results.proposals.commercial_terms.purchases.budget
  "refine_proposals refinements.constraints.flight": shows response.results.proposals.commercial_terms.end_time
  "refine_proposals refinements.product_changes": narrows response.results.proposals.commercial_terms.purchases
  "refine_proposals refinements.alternatives": shows response.results.proposals
  "refine_proposals refinements.change_kind": shows response.results.outcome

  "create_media_buy|buy_products|accept_proposal|update_media_buy|control_media_buy total_budget": rejects VALIDATION_ERROR
  "create_media_buy proposal_id": rejects PROPOSAL_NOT_FOUND
  "non_guaranteed_seller/create_media_buy opportunity": rejects PROPOSAL_NOT_FOUND
  "create_media_buy io_acceptance": rejects INVALID_REQUEST
  "accept_proposal io_acceptance": rejects VALIDATION_ERROR
  "buy_products pricing_version": rejects PRODUCT_EXPIRED
  "buy_products purchases.pricing": rejects INVALID_REQUEST
  "* *.measurement_terms *.performance_standards *.committed_metrics": rejects TERMS_REJECTED
  "* packages.context purchases.context": returns later.list_buys
  "* *creatives.format_id *creatives.format_kind": needed
  "create_media_buy *creatives.format_option_ref *creatives.component_assets": rejects CREATIVE_REJECTED
  "sync_creatives *creatives.format_option_ref *creatives.component_assets": rejects FORMAT_NOT_SUPPORTED
  "get_media_buys media_buy_ids status_filter pagination.max_results": narrows response.media_buys
  "get_media_buys include_history": shows response.media_buys.history
  "get_media_buys include_snapshot": shows response.media_buys.packages.snapshot*
  "get_media_buy_delivery media_buy_ids status_filter": narrows response.media_buy_deliveries

  "list_creatives filters.* pagination.max_results": narrows response.creatives
  "list_creatives sort.*": shows response.creatives.creative_id
  "list_creatives include_assignments assignment_limit": shows response.creatives.assignments
  "list_creatives include_snapshot": shows response.creatives.snapshot*
  "list_creatives include_webhook_activity": shows response.creatives.webhook_activity
  "get_creative_features feature_ids": rejects INVALID_REQUEST
  "list_creatives include_pricing": shows response.creatives.pricing_options
  "list_creatives fields": shows response.creatives.assets
  "list_creative_formats *": narrows response.formats
  "build_creative target_format_id": needed
  "build_creative target_format_ids target_capability_ids": shows response.creative_manifests
  "creative_ad_server_agent/build_creative target_capability_id": rejects FORMAT_NOT_SUPPORTED
  "preview_creative creative_manifest creative_id": needed
  "preview_creative requests": shows response.results
  "get_creative_delivery creative_ids": narrows response.creatives
  "report_usage usage.creative_id usage.pricing_option_id usage.impressions": needed

  "sync_event_sources event_sources.event_types event_sources.value_currencies": shows later.purchase.events_processed

  "get_signals filters.* max_results pagination.max_results signal_refs signal_ids": narrows response.signals
  "get_signals signal_spec": shows response.signals.signal_agent_segment_id
  "get_signals discovery_mode": shows response.wholesale_feed_version
  "activate_signal governance_context": rejects PERMISSION_DENIED
  "si_initiate_session supported_capabilities": shows response.negotiated_capabilities

# Fields with no effect on delivery or price, and where each is found again: a later read, or `store KIND`.
recorded:
  "* name po_number purchase_order_ref *agency_estimate_number advertiser_industry invoice_recipient *cancellation_reason": store media_buy
  "decline_proposals declines.detail": store proposal
  "social_seller/sync_creatives|*_agent/sync_creatives creatives.format_option_ref": later.list_creatives
  "sync_accounts accounts.currency accounts.billing accounts.billing_entity accounts.payment_terms accounts.operator_unit accounts.operator_identity": later.list_accounts
  "sync_creatives|create_media_buy *creatives.tags *creatives.industry_identifiers *creatives.rights *creatives.provenance *creatives.representation_selection": store creative
  "sync_audiences audiences.audience_type audiences.tags audiences.consent_basis": store audiences
  "sync_event_sources event_sources.action_source event_sources.surface": later.list_event_sources
  "si_initiate_session media_buy_id placement": store session
  "si_terminate_session termination_context.cause": store session
  "si_* sponsored_context_receipt": store session_receipt
  "report_usage usage.media_buy_id usage.media_spend usage.conversions usage.conversion_value": store adapter
  "* opportunity": store opportunity

# Fields that the spec lets an agent ignore, each with the reason.
hints:
  "* ext *.ext": An extension is always optional, and belongs to the vendor that names it.
  "* context_id": Over MCP a server ignores it.
  "get_*|list_* idempotency_key": A key on a read with no side effect may be ignored.
  "*_seller/*|creative_*/* governance_context plan_id": It is for an agent that checks with a governance agent. Any other must accept and ignore it.
  "create_media_buy packages.adcp_version packages.adcp_major_version": A version is negotiated for the whole request, at its top.
  "get_signals if_pricing_version": An agent that keeps no version of its prices ignores it.
  "social_seller/sync_creatives|creative_*/sync_creatives assignments": An agent that manages no media buys ignores it.
  "social_seller/list_creatives|creative_*/list_creatives filters.media_buy_ids filters.assigned_to_packages filters.unassigned": An agent that manages no media buys should ignore it.
  "list_products|decline_proposals push_notification_config": The tool starts no task, so it must accept and ignore this envelope field.
  "list_products criteria.outcome_target": A listing has no proposals, so every seller must accept and ignore it.
  "get_products if_wholesale_feed_version if_pricing_version": A seller may always send the whole feed, and one that gives no version does.
  "get_products preferred_delivery_types": It is a preference, and other delivery types may still be returned.
  "get_products time_budget": It bounds slow work, and the examples start none.
  "get_products catalog property_list": A response without `catalog_applied` or `property_list_applied` says that it was not applied.
  "* *acceptance_context": It feeds a preflight of acceptance policies, and no response implies acceptance.
  "get_products|list_products brand": It is context for discovery, and the examples offer every brand the same.
  "validate_input brand": It is context for a seller whose formats differ by brand, and the examples' do not.
  "get_media_buys|list_accounts include_webhook_activity webhook_activity_limit": A seller that does not show the log leaves the field out, which says so.
  "get_media_buy_delivery reporting_dimensions": A dimension that is not supported is left out of the response.
  "get_media_buy_delivery attribution_window": A seller without configurable windows ignores it.
  "sync_accounts accounts.preferred_reporting_protocol": It means something only to a seller that delivers reports offline.
  "sync_catalogs catalogs.update_frequency": It is a hint for polling a feed, and applies only with a `url`.
  "* *creatives.inputs": It gives the preview contexts of a generative format, and none is offered.
  "sync_creatives creatives.revision_id": Any agent must take it, and a buyer may rely on it only with `supports_revisions`.
  "build_creative keep_mode selection_strategy": The spec calls it advisory.
  "build_creative evaluator": It is ignored without `supports_evaluator`.
  "build_creative quality": An agent that generates nothing may ignore it.
  "build_creative include_preview preview_*": An agent without inline previews leaves the preview out.
  "build_creative concept_id": It only tells apart creatives whose ids are not unique, and these are.
  "creative_template_agent/build_creative media_buy_id package_id": Only an agent that is also the ad server needs it.
  "preview_creative quality": The agent may render another tier, and `quality_used` says which.
  "preview_creative allow_async": It allows a task, and never demands one.
  "get_signals fields": Agents should honour it but may leave definition fields out, and the required ones always come.
  "si_get_offering intent": It is optional context for personal results.

# Fields that are not used, and the place at which the response says so.
warned:
  # They are further ways to match an event that its hashed email already matches.
  "log_event events.user_match.*": response.warnings
  # The typed changes beside it are made, and the result says that the text was not read.
  "refine_proposals refinements.ask": response.results.suggestions

# Fields with an address that the agent would call. A live agent calls none on loopback, where the sweep's is.
# So this shows only that the address is checked, by the words of the refusal.
guarded:
  "* push_notification_config reporting_webhook accounts.notification_configs": private or reserved address

# Fields that are accepted, and for which these upstreams have nothing to act on. The sweep proves nothing of them.
unproven:
  "social_seller/*task*|*_agent/*task* *": The example never starts a task.
  "social_seller/list_creatives|creative_*/list_creatives include_assignments assignment_limit": These agents have no assignments.
  "guaranteed_seller/list_creative_formats *_width *_height": Its formats are videos that state no size.
  "build_creative|preview_creative item_limit": The request's creative has no catalog.
  "preview_creative output_format": Each preview has both a URL and HTML, whichever is asked for.
  "list_tasks sort.field": The sweep's tasks have one type and status, and one order in time.
  "refine_proposals refinements.remove_media_buy_frequency_cap": No proposal can have a cap.
  "sync_agent_notification_configs dry_run": No subscriber on loopback can be registered.
  "get_account_financials period": The platform tells no spend, and the response claims none.
  "get_signals filters.max_percent": No signal has a percentage price.
  "get_creative_delivery max_variants": The ad server reports no variants.
  "list_creatives include_purged": A live creative is never purged.
  "list_creatives webhook_activity_limit": No webhook can be delivered to loopback.
  "get_task_status include_result": The task waits for the seller's staff, so it has no result.
  "sync_accounts push_notification_config": No example leaves an account pending, so there is no result to send.
