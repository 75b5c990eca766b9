# The plain requests to which the sweep adds one field at a time.
#
# A string that starts with `$` is a placeholder:
#   $NAME/POINTER  a part of a value under `given`, or of the response to a step, which is taken if need be
#   $day/N         midnight N days from now; $date/N is that date
#   $own/PATH      an HTTPS address on the sweep's own loopback port
# A request that needs an idempotency key gets a new one.

examples:
  guaranteed_seller:
    mock: sales-guaranteed
    tenant: net_acmeoutdoor
    given: { product: acme_sports_preroll_q2, start: asap }
  non_guaranteed_seller:
    mock: sales-non-guaranteed
    tenant: net_acmeoutdoor
    given: { product: acme_dooh_remnant_q2 }
  social_seller:
    mock: sales-social
    tenant: adv_acme_us
    given: { kind: image, assets: { image_main: $image }, format: { agent_url: "https://social.example", id: picture_post } }
  signals_agent:
    mock: signal-marketplace
    tenant: op_pinnacle
  creative_template_agent:
    mock: creative-template
    tenant: ws_acme_studio
    given:
      kind: image
      assets: { image_main: $image, headline: { asset_type: text, content: Sale }, cta: { asset_type: text, content: Shop }, landing_page_url: $link }
      format: { agent_url: "https://studio.example", id: display_300x250 }
  creative_ad_server_agent:
    mock: creative-ad-server
    tenant: net_acmeoutdoor
    given:
      kind: image
      assets: { image_main: $image, landing_page_url: $link }
      format: { agent_url: "https://adserver.example", id: display_300x250 }
  si_agent:
    mock: sponsored-intelligence
    tenant: brand_nova_motors

given:
  brand: { domain: acmeoutdoor.example }
  account: { brand: $brand, operator: agency.example }
  other_account: { brand: { domain: other.example }, operator: agency.example }
  product: sports
  start: $day/10
  package: { product_id: $product, pricing_option_id: cpm_fixed, budget: 20000 }
  assigned_package: { product_id: $product, pricing_option_id: cpm_fixed, budget: 20000, creative_assignments: [{ creative_id: first }] }
  allocation: { mode: seller_optimized, optimization_goals: [{ kind: metric, metric: clicks }] }
  total: { amount: 20000, currency: USD }
  terms: $held/results/0/proposal/commercial_terms
  image: { asset_type: image, url: $own/a.png, width: 300, height: 250 }
  link: { asset_type: url, url: $own/shop }
  kind: video_hosted
  format: { agent_url: "https://ads.publisher.example", id: video_15s }
  assets: { video_main: { asset_type: video, url: $own/a.mp4, width: 1920, height: 1080, duration_ms: 15000 } }
  manifest: { format_kind: $kind, assets: $assets }
  email: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
  authentication: { schemes: [Bearer], credentials: a-secret-of-the-sweep-that-is-long-enough }
  offering: novamotors_conversational_v1

steps:
  accounts:
    tool: sync_accounts
    request:
      accounts:
        - { brand: $brand, operator: agency.example, billing: operator }
        - { brand: $other_account/brand, operator: agency.example, billing: operator }
  list_accounts: { tool: list_accounts, request: {} }
  creatives:
    tool: sync_creatives
    request:
      account: $account
      creatives:
        - { creative_id: first, name: Zebra, format_id: $format, assets: $assets, tags: [spring] }
        - { creative_id: second, name: Second, format_id: $format, assets: $assets }
  list_creatives: { tool: list_creatives, request: { account: $account, sort: { field: name } } }
  buy:
    tool: create_media_buy
    request: { account: $account, brand: $brand, start_time: $start, end_time: $day/100, packages: [$package, $package] }
  running_buy:
    tool: create_media_buy
    after: [creatives]
    request:
      account: $account
      brand: $brand
      start_time: asap
      end_time: $day/100
      packages: [$assigned_package, $assigned_package]
  list_buys:
    tool: get_media_buys
    request: { account: $account, status_filter: [pending_creatives, pending_start, active, paused, canceled] }
  waiting_change:
    tool: update_media_buy
    request: { account: $account, media_buy_id: $buy/media_buy_id, end_time: $day/110, context: { note: first } }
  other_waiting_change:
    tool: update_media_buy
    request: { account: $account, media_buy_id: $running_buy/media_buy_id, end_time: $day/110 }
  feed: { tool: list_products, request: { account: $account } }
  draft: { tool: request_proposals, request: { account: $account, brief: video } }
  planned_draft: { tool: request_proposals, request: { account: $account, brief: video, opportunity: { opportunity_id: swept } } }
  held:
    tool: refine_proposals
    request: { refinements: [{ proposal_id: $draft/proposals/0/proposal_id, action: finalize }] }
  list_audiences: { tool: sync_audiences, request: { account: $account } }
  list_catalogs: { tool: sync_catalogs, request: { account: $account } }
  list_event_sources: { tool: sync_event_sources, request: { account: $account } }
  event_source: { tool: sync_event_sources, request: { account: $account, event_sources: [{ event_source_id: site }] } }
  purchase:
    tool: log_event
    request:
      event_source_id: site
      events: [{ event_id: order, event_type: purchase, event_time: $day/-1, user_match: { hashed_email: $email }, custom_data: { value: 5, currency: USD } }]
  signals: { tool: get_signals, request: { discovery_mode: wholesale } }
  tag:
    tool: build_creative
    after: [creatives]
    request: { account: $account, creative_id: first, target_capability_id: display_300x250 }
  offer: { tool: si_get_offering, request: { offering_id: $offering } }
  session: { tool: si_initiate_session, request: { intent: a car, identity: { consent_granted: false } } }

baselines:
  # The protocol's own tools, and accounts.
  - { tool: get_adcp_capabilities, request: {}, objects: [""] }
  - tool: "*guaranteed_seller/get_task_status"
    request: { task_id: $waiting_change/task_id }
    objects: [""]
  - tool: "*guaranteed_seller/list_tasks"
    after: [waiting_change, other_waiting_change]
    request: {}
    objects: ["", /filters, /sort, /pagination]
  - tool: sync_accounts
    request: { accounts: [{ brand: $brand, operator: agency.example, billing: operator }] }
    objects: ["", /accounts/0]
    reads: [list_accounts]
  - { tool: list_accounts, after: [accounts], request: {}, objects: ["", /pagination] }
  - tool: sync_governance
    after: [accounts]
    request: { accounts: [{ account: $account, governance_agents: [{ url: $own/governance, authentication: $authentication }] }] }
    objects: [""]
  - { tool: sync_agent_notification_configs, request: { notification_configs: [] }, objects: [""] }
  - { tool: get_account_financials, request: { account: $account }, objects: [""] }

  # Products and proposals.
  - tool: get_products
    request: { account: $account, buying_mode: brief, brief: video }
    objects: ["", /filters, /targeting_overlay, /pagination]
  - tool: list_products
    request: { account: $account }
    objects: ["", /criteria, /criteria/offer_filters, /criteria/targeting_overlay]
  - tool: request_proposals
    request: { account: $account, brief: video }
    objects: ["", /criteria, /criteria/offer_filters, /criteria/targeting_overlay]
  - tool: refine_proposals
    request: { refinements: [{ proposal_id: $draft/proposals/0/proposal_id, action: revise, constraints: { total_budget: { max: 900000, currency: USD } } }] }
    objects: ["", /refinements/0, /refinements/0/constraints]
  - tool: decline_proposals
    request: { declines: [{ proposal_id: $draft/proposals/0/proposal_id, reason: price }] }
    objects: ["", /declines/0]
  - tool: accept_proposal
    request:
      account: $account
      proposal_id: $held/results/0/proposal/proposal_id
      proposal_terms_digest: $held/results/0/proposal/terms_digest
    objects: [""]
    reads: [list_buys]

  # Media buys.
  - tool: control/create_media_buy
    request:
      { account: $account, brand: $brand, start_time: $start, end_time: $day/100, packages: [{ product_id: $product, pricing_option_id: cpm, budget: 20000 }] }
    objects: ["", /packages/0]
  - tool: "*_seller/create_media_buy"
    request:
      account: $account
      brand: $brand
      start_time: $start
      end_time: $day/100
      packages: [{ product_id: $product, pricing_option_id: cpm_fixed, budget: 20000 }]
    objects: ["", /bidding, /packages/0, /packages/0/bidding, /packages/0/targeting_overlay]
    reads: [list_buys]
  - tool: "*_seller/create_media_buy"
    after: [creatives]
    request:
      account: $account
      brand: $brand
      start_time: $start
      end_time: $day/100
      packages:
        - product_id: $product
          pricing_option_id: cpm_fixed
          budget: 20000
          creative_assignments: [{ creative_id: first }, { creative_id: second }]
    objects: [/packages/0/creative_assignments/0]
    reads: [list_buys]
  - tool: "*_seller/create_media_buy"
    request:
      account: $account
      brand: $brand
      start_time: $start
      end_time: $day/100
      packages:
        - product_id: $product
          pricing_option_id: cpm_fixed
          budget: 20000
          creatives:
            - { creative_id: inline, name: Inline, format_kind: $kind, assets: $assets }
            - { creative_id: other, name: Other, format_kind: $kind, assets: $assets }
    objects: [/packages/0/creatives/0]
    reads: [list_buys, list_creatives]
  - tool: buy_products
    request:
      account: $account
      feed_version: $feed/feed_version
      start_time: $start
      end_time: $day/100
      purchases: [{ product_id: $product, pricing_option_id: cpm_fixed, budget: 20000 }]
    objects: ["", /bidding, /purchases/0, /purchases/0/bidding, /purchases/0/targeting_overlay]
    reads: [list_buys]
  - tool: update_media_buy
    request: { account: $account, media_buy_id: $buy/media_buy_id, name: Renamed }
    objects: ["", /bidding]
    reads: [list_buys]
  - tool: update_media_buy
    request: { account: $account, media_buy_id: $buy/media_buy_id, packages: [{ package_id: $buy/packages/0/package_id, budget: 21000 }] }
    objects: [/packages/0, /packages/0/bidding, /packages/0/targeting_overlay]
    reads: [list_buys]
  - tool: update_media_buy
    after: [creatives]
    request:
      account: $account
      media_buy_id: $buy/media_buy_id
      packages: [{ package_id: $buy/packages/0/package_id, creative_assignments: [{ creative_id: first }, { creative_id: second }] }]
    objects: [/packages/0/creative_assignments/0]
    reads: [list_buys]
  - tool: control_media_buy
    request: { account: $account, media_buy_id: $buy/media_buy_id, revision: $buy/revision, name: Renamed }
    objects: ["", /bidding]
    reads: [list_buys]
  - tool: control_media_buy
    request:
      account: $account
      media_buy_id: $buy/media_buy_id
      revision: $buy/revision
      packages: [{ package_id: $buy/packages/0/package_id, budget: 21000 }]
    objects: [/packages/0, /packages/0/bidding, /packages/0/targeting_overlay]
    reads: [list_buys]
  - tool: get_media_buys
    after: [buy, running_buy]
    request: { account: $account, status_filter: [pending_creatives, pending_start, active] }
    objects: ["", /pagination]
  - tool: get_media_buy_delivery
    after: [buy, running_buy]
    request: { account: $account, status_filter: [pending_creatives, pending_start, active] }
    objects: [""]

  # Creatives.
  - tool: sync_creatives
    request: { account: $account, creatives: [{ creative_id: first, name: First, format_kind: $kind, assets: $assets }] }
    objects: ["", /creatives/0]
    reads: [list_creatives]
  - tool: "*guaranteed_seller/sync_creatives"
    after: [creatives]
    tickets: true
    request:
      account: $account
      creatives: [{ creative_id: first, name: First, format_id: $format, assets: $assets }]
      assignments:
        - { creative_id: first, package_id: $buy/packages/0/package_id }
        - { creative_id: second, package_id: $buy/packages/0/package_id }
    objects: [/assignments/0]
    reads: [list_buys]
  - tool: "*guaranteed_seller/sync_creatives"
    after: [creatives]
    tickets: true
    request:
      account: $account
      assignment_operations:
        - { operation: assign, creative_id: first, package_id: $buy/packages/0/package_id }
        - { operation: assign, creative_id: second, package_id: $buy/packages/0/package_id }
    objects: [/assignment_operations/0]
    reads: [list_buys]
  - tool: "*guaranteed_seller/list_creatives"
    after: [running_buy]
    request: { account: $account }
    objects: ["", /filters, /sort, /pagination]
  - tool: social_seller/list_creatives|creative_*/list_creatives
    after: [creatives]
    request: { account: $account }
    objects: ["", /filters, /sort, /pagination]
  - { tool: list_creative_formats, request: {}, objects: ["", /pagination] }
  - tool: creative_template_agent/build_creative
    request: { account: $account, creative_manifest: $manifest, target_capability_id: display_300x250 }
    objects: [""]
  - tool: creative_ad_server_agent/build_creative
    after: [creatives]
    request: { account: $account, creative_id: first, target_capability_id: display_300x250 }
    objects: [""]
  - { tool: preview_creative, request: { request_type: single, creative_manifest: $manifest }, objects: [""] }
  - { tool: validate_input, request: { manifest: $manifest }, objects: [""] }
  - { tool: list_transformers, request: {}, objects: ["", /pagination] }
  - tool: get_creative_delivery
    after: [creatives]
    request: { account: $account, creative_ids: [first, second] }
    objects: [""]
  - { tool: get_creative_features, request: { creative_manifest: $manifest }, objects: [""] }
  # This agent bills outside the protocol, and refuses each record whole.
  - tool: creative_template_agent/report_usage
    request: { reporting_period: { start: $day/-30, end: $day/-1 }, usage: [{ account: $account, vendor_cost: 100, currency: USD }] }
    objects: [""]
  - tool: creative_ad_server_agent/report_usage
    request:
      reporting_period: { start: $day/-30, end: $day/-1 }
      usage: [{ account: $account, creative_id: first, pricing_option_id: $tag/pricing_option_id, impressions: 1000000, vendor_cost: 100, currency: USD }]
    objects: ["", /usage/0]

  # Audiences, catalogs and events.
  - tool: sync_audiences
    request: { account: $account, audiences: [{ audience_id: fans, add: [{ external_id: one, hashed_email: $email }] }] }
    objects: ["", /audiences/0, /audiences/0/add/0]
    reads: [list_audiences]
  - tool: sync_catalogs
    request: { account: $account, catalogs: [{ catalog_id: gear, type: product, items: [{ sku: boots }] }] }
    objects: ["", /catalogs/0]
    reads: [list_catalogs]
  - tool: sync_event_sources
    request: { account: $account, event_sources: [{ event_source_id: site }] }
    objects: ["", /event_sources/0]
    reads: [list_event_sources, purchase]
  - tool: log_event
    after: [event_source]
    request:
      event_source_id: site
      events: [{ event_id: order, event_type: purchase, event_time: $day/-1, user_match: { hashed_email: $email } }]
    objects: ["", /events/0, /events/0/user_match, /events/0/custom_data]

  # Signals.
  - { tool: get_signals, request: { signal_spec: electric }, objects: ["", /filters, /pagination] }
  - tool: get_signals
    request: { signal_spec: electric, destinations: [{ type: platform, platform: the-trade-desk }] }
    objects: [/destinations/0]
  - tool: activate_signal
    request:
      signal_agent_segment_id: ckhsh_us_evb_2024q4_001
      pricing_option_id: tier_default_evb_cpm
      destinations: [{ type: platform, platform: the-trade-desk }]
    objects: ["", /destinations/0]

  # Sponsored Intelligence.
  - { tool: si_get_offering, request: { offering_id: $offering }, objects: [""] }
  - tool: si_initiate_session
    request: { intent: a car, identity: { consent_granted: true } }
    objects: ["", /identity]
  - { tool: si_send_message, request: { session_id: $session/session_id, message: hello }, objects: [""] }
  - tool: si_terminate_session
    request: { session_id: $session/session_id, reason: user_exit }
    objects: ["", /termination_context]
