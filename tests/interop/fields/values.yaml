# Values for the fields whose schemas give none that makes sense. The first row that matches is used.
#
# A key is `TOOLS FIELD..`. TOOLS is `TOOL` or `EXAMPLE/TOOL`, or several with `|` between, and `*` is any text.
# `with` changes other fields, by pointer or by a name beside the field, and `after` takes steps first.
# A field that its baseline has keeps that value, unless it has a row.

# The envelope.
"* adcp_version": { value: "9.9" }
"* adcp_major_version": { value: 9 }
"* context ext *.context *.ext": { value: { swept: marker } }
"* push_notification_config": { value: { url: $own/hook, operation_id: swept } }
"* idempotency_key": { value: swept-idempotency-key }
"* cursor pagination.cursor": { value: made-up }
"* max_results pagination.max_results": { value: 1 }
"* account": { value: { account_id: not-ours } }
"* invoice_recipient *.billing_entity": { value: { legal_name: Swept Limited } }

# Accounts and tasks.
"get_adcp_capabilities protocols": { value: [governance] }
"sync_accounts accounts.account": { value: { account_id: not-ours }, with: { brand: ~, operator: ~, billing: ~ } }
"sync_accounts accounts.revision": { value: 37, with: { account: $account, brand: ~, operator: ~, billing: ~, payment_terms: net_15 }, after: [accounts] }
"sync_accounts accounts.operator_identity": { value: { operator: swept.example }, with: { account: $account, revision: 1, brand: ~, operator: ~, billing: ~ }, after: [accounts] }
"sync_accounts accounts.destination_billing_entity": { value: { legal_name: Swept Limited }, with: { account: $account, revision: 1, operator_identity: { operator: swept.example }, brand: ~, operator: ~, billing: ~ }, after: [accounts] }
"sync_accounts accounts.billing": { value: advertiser }
"sync_accounts accounts.currency": { value: EUR }
"sync_accounts accounts.timezone": { value: Asia/Tokyo }
"sync_accounts accounts.operator_unit": { value: { id: swept-unit } }
"sync_accounts accounts.notification_configs": { value: [{ subscriber_id: swept, url: $own/hook, event_types: [account.status_changed] }] }
"get_account_financials period": { value: { start: $date/-70, end: $date/-40 } }
"* filters.created_after filters.updated_after": { value: $day/2 }
"* filters.created_before filters.updated_before": { value: $day/-2 }
"list_tasks filters.status": { value: failed }
"list_tasks filters.statuses": { value: [failed] }
"* sort.direction": { value: asc }
"list_creatives sort.field": { value: name }

# Products and proposals.
"get_products brief": { value: ctv and display }
"get_products refine": { value: [{ scope: product, product_id: $product, action: omit }], with: { buying_mode: refine, brief: ~ } }
"get_products if_wholesale_feed_version": { value: stale, with: { buying_mode: wholesale, brief: ~ } }
"get_products if_pricing_version": { value: stale, with: { buying_mode: wholesale, brief: ~, if_wholesale_feed_version: stale } }
"list_products if_feed_version": { value: $feed/feed_version }
"list_products if_pricing_version": { value: stale, with: { if_feed_version: $feed/feed_version } }
"list_products|request_proposals brand": { value: { domain: other.example }, with: { account: ~ } }
"buy_products brand": { value: { domain: other.example }, with: { account: { account_id: $accounts/accounts/0/account_id } } }
"get_products catalog": { with: { brand: $brand } }
"* *offer_filters.required_features": { value: { property_filtering: true } }
"* brand": { value: { domain: other.example } }
"* *filters.budget_range": { value: { currency: USD, max: 100 } }
"* *filters.is_fixed_price": { value: false }
"* *filters.required_features": { value: { property_list_filtering: true } }
"* *filters.start_date": { value: $date/20 }
"* *filters.end_date": { value: $date/50 }
"* criteria.product_ids": { value: [$product] }
"* *targeting_overlay.geo_countries *targeting_overlay.geo_countries_exclude": { value: [NZ] }
"refine_proposals refinements.action": { value: finalize, with: { constraints: ~ } }
"refine_proposals refinements.constraints.total_budget": { value: { max: 40001, currency: USD } }
"refine_proposals refinements.constraints.cpm": { value: { max: 30, currency: USD } }
"refine_proposals refinements.constraints.impressions": { value: { min: 4000000 } }
"refine_proposals refinements.constraints.flight": { value: { end_no_earlier_than: $day/300 } }
"refine_proposals refinements.product_changes": { value: { acme_sports_preroll_q2: omit } }
"refine_proposals refinements.alternatives": { value: { count: 2 } }
"refine_proposals refinements.criteria": { value: { product_ids: [$product] } }

# Media buys.
"create_media_buy|buy_products total_budget": { value: { amount: 23456, currency: USD } }
"* total_budget": { value: { amount: 53456, currency: USD } }
"* packages.budget purchases.budget": { value: 23456 }
"* budget_allocation": { value: $allocation, with: { total_budget: $total } }
"create_media_buy|buy_products *.min_spend_target": { with: { /budget_allocation: $allocation, /total_budget: $total } }
"guaranteed_seller/create_media_buy opportunity":
  with: { proposal_id: $held/results/0/proposal/proposal_id, packages: ~, total_budget: $terms/total_budget, start_time: $terms/start_time, end_time: $terms/end_time }
"decline_proposals opportunity":
  value: { opportunity_id: swept, status: closed, close_reason: budget_changed }
  with: { /declines/0/proposal_id: $planned_draft/proposals/0/proposal_id }
"create_media_buy opportunity": { with: { proposal_id: made-up, packages: ~, total_budget: $total } }
"* packages.adcp_version": { value: "9.9" }
"get_media_buy_delivery reporting_revision_id": { with: { status_filter: ~ } }
"get_media_buy_delivery pagination": { value: { max_results: 1 }, with: { reporting_revision_id: swept, status_filter: ~ } }
"update_media_buy|control_media_buy pacing": { value: asap, with: { name: ~ } }
"update_media_buy|control_media_buy name": { value: Swept }
"create_media_buy proposal_id": { value: made-up, with: { packages: ~, total_budget: { amount: 23456, currency: USD } } }
"* revision": { value: 37, with: { name: Renamed } }
"* start_time *.start_time": { value: $day/20 }
"* end_time *.end_time": { value: $day/50 }
"* pacing *.pacing": { value: asap }
"* budget_cap_timezone": { value: Asia/Tokyo, with: { daily_budget_cap: 900 } }
"*_media_buy canceled": { value: true, with: { name: ~ } }
"*_media_buy packages.canceled": { value: true, with: { budget: ~ } }
"* cancellation_reason": { with: { canceled: true, name: ~ } }
"* packages.cancellation_reason": { with: { canceled: true, budget: ~ } }
"* reporting_webhook": { value: { url: $own/hook, authentication: $authentication, reporting_frequency: daily } }
"* new_packages": { value: [$package] }
"* *bidding.cost_per": { value: { amount: 7, strength: cap } }
"* packages.format_ids": { value: [{ agent_url: $format/agent_url, id: display_728x90 }] }
"* *.format_option_refs": { value: [{ scope: product, format_option_id: display_728x90 }] }
"* packages.format_kind": { value: audio_hosted }
"* packages.params": { value: { duration_ms_exact: 7000 }, with: { format_kind: $kind } }
"* *.measurement_terms": { value: { billing_measurement: { vendor: { domain: swept.example }, max_variance_percent: 0 } } }
"* *.performance_standards": { value: [{ metric: viewability, threshold: 0.99, standard: mrc, vendor: { domain: swept.example } }] }
"* packages.committed_metrics": { value: [{ scope: standard, metric_id: conversions }] }
"update_media_buy packages.creatives": { value: [{ creative_id: inline, name: Inline, format_kind: $kind, assets: $assets }] }
"* *.weight": { value: 37 }
"* *creative_assignments.sequence_position": { value: 2, with: { rotation_mode: sequential, /packages/0/creative_assignments/1/rotation_mode: sequential, /packages/0/creative_assignments/1/sequence_position: 1 } }
"* *creative_assignments.rotation_mode": { value: random, with: { /packages/0/creative_assignments/1/rotation_mode: random } }
"get_media_buy* media_buy_ids": { value: [$buy/media_buy_id] }
"get_media_buy* status_filter": { value: [pending_creatives] }
"* start_date": { value: $date/-9 }
"* end_date": { value: $date/-2 }

# Creatives.
"* *creatives.format_id": { value: $format, with: { format_kind: ~ } }
"* *creatives.format_option_ref": { value: { scope: product, format_option_id: made-up } }
"sync_creatives creatives.localization":
  value: { source: { locale: fr-CA, locale_variant_id: swept }, target_variants: [{ locale: de, locale_variant_id: german, assets: { landing_page_url: { asset_type: url, url: $own/de } } }], default_locale_variant_id: swept, unmatched_locale_action: do_not_serve }
"sync_creatives creative_ids": { value: [another] }
"sync_creatives validation_mode": { value: lenient, with: { /creatives/0/assets: {} } }
"list_creatives include_assignments": { value: false }
"list_creatives fields": { value: [name] }
"list_creatives filters.format_ids": { value: [{ agent_url: $format/agent_url, id: display_728x90 }] }
"list_creative_formats format_ids": { value: [$format] }
"guaranteed_seller/list_creative_formats is_responsive": { value: false }
"list_creative_formats min_width min_height": { value: 700 }
"build_creative target_capability_id": { value: display_728x90 }
"build_creative target_capability_ids": { value: [display_300x250, starter_300x250], with: { target_capability_id: ~ } }
"build_creative target_format_id": { value: $format, with: { target_capability_id: ~ } }
"build_creative target_format_ids": { value: [$format], with: { target_capability_id: ~ } }
"build_creative creative_manifest": { value: $manifest }
"build_creative creative_representation_set representation_*":
  with: { creative_representation_set: $made, representation_destination: $made, representation_selection_strategy: $made, creative_id: ~, creative_manifest: ~ }
"build_creative refine_from_build_variant_id": { with: { target_capability_id: ~, creative_id: ~, creative_manifest: ~ } }
"preview_creative format_id": { value: { agent_url: $format/agent_url, id: made-up } }
"preview_creative target_capability_id": { value: made-up }
"preview_creative requests": { value: [{ creative_manifest: $manifest }], with: { request_type: batch, creative_manifest: ~ } }
"creative_template_agent/preview_creative creative_id": { with: { creative_manifest: ~ } }
"preview_creative creative_id": { value: first, with: { creative_manifest: ~, account: $account }, after: [creatives] }
"preview_creative variant_id": { with: { request_type: variant, creative_manifest: ~ } }
"list_creatives assignment_projection": { value: matching, with: { filters: { indicator_types: [creative_fatigue] } } }
"list_creatives assignment_limit": { value: 1 }
"social_seller/list_creatives|creative_*/list_creatives filters.unassigned": { value: false }
"* *creatives.component_assets": { value: { left: $assets }, with: { format_kind: coordinated_placements } }
"get_creative_delivery creative_ids": { value: [first] }

# Audiences, catalogs and events.
"sync_audiences audiences.add.uids": { value: [{ type: maid, value: swept-device }] }
"sync_audiences audiences.remove": { value: [{ external_id: two, hashed_email: $email }] }
"sync_audiences audiences.source": { with: { add: ~ } }
"sync_event_sources event_sources.event_types": { value: [lead] }
"sync_event_sources event_sources.value_currencies": { value: [EUR] }
"sync_catalogs catalog_ids": { value: [another] }
"sync_catalogs validation_mode": { value: lenient, with: { /catalogs/0/items: ~ } }
"sync_event_sources event_sources.allowed_domains": { value: [swept.example] }
"log_event events.custom_event_name": { with: { event_type: custom } }
"log_event events.custom_data.value": { value: 37, with: { /events/0/custom_data/currency: USD } }
"log_event events.custom_data.currency": { value: EUR }

# Signals.
"get_signals discovery_mode": { value: wholesale, with: { signal_spec: ~ } }
"get_signals signal_spec": { value: new to brand }
"get_signals signal_refs": { value: [$signals/signals/1/signal_ref], with: { signal_spec: ~ } }
"get_signals signal_ids": { value: [{ source: catalog, data_provider_domain: shopgrid.example, id: new_to_brand }], with: { signal_spec: ~ } }
"get_signals filters.max_cpm": { value: 3.5 }
"get_signals filters.min_coverage_percentage": { value: 99 }
"get_signals if_wholesale_feed_version": { value: $signals/wholesale_feed_version, with: { discovery_mode: wholesale, signal_spec: ~ } }
"get_signals if_pricing_version": { value: stale, with: { discovery_mode: wholesale, signal_spec: ~, if_wholesale_feed_version: $signals/wholesale_feed_version } }

# Sponsored Intelligence.
"si_get_offering product_limit": { value: 1, with: { include_products: true } }
"si_initiate_session offering_id": { value: $offering }
"si_initiate_session offering_token": { value: $offer/offering_token }
"si_initiate_session identity.user": { value: { name: Swept }, with: { consent_scope: [name] } }
"si_initiate_session supported_capabilities": { value: { components: { standard: [text] } } }
"si_send_message action_response": { value: { action: swept-action } }
