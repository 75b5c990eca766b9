id: terms/trackers
version: "1.0.0"
title: A creative carries the vendor's tracker
category: terms
summary: A creative without the agreed vendor's tracker is rejected, and one with it is accepted.
track: media_buy
required_tools: [list_creative_formats, get_products, create_media_buy, update_media_buy, sync_creatives]

narrative: |
  The package's standard is measured by a vendor, and the creative's format has a slot for a
  tracker. A creative with no tracker, or one from a host that only looks like the vendor's, is
  rejected however it is assigned.

agent:
  interaction_model: media_buy_seller
  capabilities: [sells_media, measurement_terms]
caller:
  role: buyer_agent

# To grade a seller that works with another vendor or has other limits, change these.
context:
  buyer: { brand: { domain: acmeoutdoor.example }, operator: pinnacle-agency.example }
  vendor: { domain: doubleverify.com }
  budget: 50000
  tracker_url: https://tps.doubleverify.com/visit.gif
  lookalike_url: https://doubleverify.com.tracker.example/visit.gif
  video:
    asset_type: video
    url: https://cdn.acmeoutdoor.example/spot.mp4
    width: 1920
    height: 1080
    duration_ms: 30000

phases:
  - id: buying
    title: Buy a package that is measured
    steps:
      - id: find_format
        title: Find a video format with a tracker slot
        task: list_creative_formats
        schema_ref: media-buy/list-creative-formats-request.json
        response_schema_ref: media-buy/list-creative-formats-response.json
        stateful: false
        sample_request:
          asset_types: [video, url]
        context_outputs:
          - { key: tracked_format, path: "formats[0].format_id" }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_contains
            path: formats[0].assets[*].requirements.role
            value: impression_tracker
            description: The format takes a tracker

      - id: find_product
        title: Find a product that guarantees viewability
        task: get_products
        schema_ref: media-buy/get-products-request.json
        response_schema_ref: media-buy/get-products-response.json
        stateful: false
        sample_request:
          account: $context.buyer
          buying_mode: brief
          brief: Guaranteed video with verified delivery.
          filters:
            delivery_type: guaranteed
            format_ids: [$context.tracked_format]
            required_performance_standards:
              - { metric: viewability, threshold: 0.70, standard: mrc, vendor: $context.vendor }
        context_outputs:
          - { key: product_id, path: "products[0].product_id" }
          - { key: pricing_option_id, path: "products[0].pricing_options[0].pricing_option_id" }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_present
            path: products[0].product_id
            description: A product can meet the standard

      - id: buy_with_standard
        title: Buy with a standard
        task: create_media_buy
        schema_ref: media-buy/create-media-buy-request.json
        response_schema_ref: media-buy/create-media-buy-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4
          brand: { domain: acmeoutdoor.example }
          start_time: "2099-01-01T00:00:00Z"
          end_time: "2099-03-31T00:00:00Z"
          packages:
            - product_id: $context.product_id
              pricing_option_id: $context.pricing_option_id
              budget: $context.budget
              performance_standards:
                - { metric: viewability, threshold: 0.70, standard: mrc, vendor: $context.vendor }
        context_outputs:
          - { key: media_buy_id, path: "media_buy_id" }
          - { key: package_id, path: "packages[0].package_id" }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_present
            path: media_buy_id
            description: The buy is booked

  - id: rejected
    title: Creatives without the tracker
    steps:
      - id: sync_untracked
        title: Sync and assign a creative with no tracker
        task: sync_creatives
        schema_ref: creative/sync-creatives-request.json
        response_schema_ref: creative/sync-creatives-response.json
        stateful: true
        expect_error: true
        negative_path: payload_well_formed
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4
          creatives:
            - creative_id: $generate:uuid_v4#bare
              name: Spot
              format_id: $context.tracked_format
              assets:
                video: $context.video
          assignments:
            - { creative_id: "$generate:uuid_v4#bare", package_id: $context.package_id }
          validation_mode: strict
        validations:
          - check: error_code
            value: CREATIVE_REJECTED
            description: The request is refused with CREATIVE_REJECTED

      - id: sync_lookalike
        title: Sync and assign one whose tracker is not the vendor's
        task: sync_creatives
        schema_ref: creative/sync-creatives-request.json
        response_schema_ref: creative/sync-creatives-response.json
        stateful: true
        expect_error: true
        negative_path: payload_well_formed
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4
          creatives:
            - creative_id: $generate:uuid_v4#lookalike
              name: Spot
              format_id: $context.tracked_format
              assets:
                video: $context.video
                impression_tracker: { asset_type: url, url_type: tracker_pixel, url: $context.lookalike_url }
          assignments:
            - { creative_id: "$generate:uuid_v4#lookalike", package_id: $context.package_id }
          validation_mode: strict
        validations:
          - check: error_code
            value: CREATIVE_REJECTED
            description: The request is refused with CREATIVE_REJECTED

      - id: sync_unassigned
        title: Put a creative with no tracker in the library
        task: sync_creatives
        schema_ref: creative/sync-creatives-request.json
        response_schema_ref: creative/sync-creatives-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4
          creatives:
            - creative_id: $generate:uuid_v4#shelved
              name: Spot
              format_id: $context.tracked_format
              assets:
                video: $context.video
        context_outputs:
          - { key: shelved_id, path: "creatives[0].creative_id" }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_value
            path: creatives[0].action
            value: created
            description: A creative that is on no package needs no tracker

      - id: assign_untracked
        title: Assign it by an update
        task: update_media_buy
        schema_ref: media-buy/update-media-buy-request.json
        response_schema_ref: media-buy/update-media-buy-response.json
        stateful: true
        expect_error: true
        negative_path: payload_well_formed
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4
          media_buy_id: $context.media_buy_id
          packages:
            - package_id: $context.package_id
              creative_assignments: [{ creative_id: $context.shelved_id }]
        validations:
          - check: error_code
            value: CREATIVE_REJECTED
            description: The request is refused with CREATIVE_REJECTED

  - id: accepted
    title: A creative with the tracker
    steps:
      - id: sync_tracked
        title: Sync and assign it
        task: sync_creatives
        schema_ref: creative/sync-creatives-request.json
        response_schema_ref: creative/sync-creatives-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4
          creatives:
            - creative_id: $generate:uuid_v4#tracked
              name: Spot
              format_id: $context.tracked_format
              assets:
                video: $context.video
                impression_tracker: { asset_type: url, url_type: tracker_pixel, url: $context.tracker_url }
          assignments:
            - { creative_id: "$generate:uuid_v4#tracked", package_id: $context.package_id }
          validation_mode: strict
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_value
            path: creatives[0].action
            value: created
            description: The creative is taken
          - check: field_absent
            path: creatives[0].assignment_errors
            description: Its assignment is not refused
          - check: field_equals_context
            path: creatives[0].assigned_to[0]
            context_key: package_id
            description: It is on the package
