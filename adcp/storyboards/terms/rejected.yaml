id: terms/rejected
version: "1.0.0"
title: Terms that cannot be met
category: terms
summary: Unacceptable terms get TERMS_REJECTED, and a corrected retry succeeds.
track: media_buy
required_tools: [get_products, create_media_buy]

narrative: |
  The buyer proposes a vendor that the seller does not work with, and then a floor of 100%. Each
  is refused at its place in the request. A rejection books nothing and leaves the idempotency key
  free, so the corrected request uses the same one.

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

phases:
  - id: discovery
    title: Find a product
    steps:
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

  - id: negotiation
    title: Be refused, and correct
    steps:
      - id: unknown_vendor
        title: Propose an unknown vendor
        task: create_media_buy
        schema_ref: media-buy/create-media-buy-request.json
        response_schema_ref: media-buy/create-media-buy-response.json
        stateful: true
        expect_error: true
        negative_path: payload_well_formed
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4#one_buy
          brand: { domain: acmeoutdoor.example }
          start_time: "2099-01-01T00:00:00Z"
          end_time: "2099-03-31T00:00:00Z"
          packages:
            - product_id: $context.product_id
              pricing_option_id: $context.pricing_option_id
              budget: $context.budget
              performance_standards:
                - { metric: viewability, threshold: 0.70, standard: mrc, vendor: { domain: unheard-of-verifier.example } }
        validations:
          - check: error_code
            value: TERMS_REJECTED
            description: The request is refused with TERMS_REJECTED
          - check: field_absent
            path: media_buy_id
            description: Nothing is booked
          - check: field_pattern
            path: errors[0].field
            pattern: '^packages\[0\]\.performance_standards'
            description: The error names the term

      - id: floor_too_high
        title: Propose that every impression be viewable
        task: create_media_buy
        schema_ref: media-buy/create-media-buy-request.json
        response_schema_ref: media-buy/create-media-buy-response.json
        stateful: true
        expect_error: true
        negative_path: payload_well_formed
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4#one_buy
          brand: { domain: acmeoutdoor.example }
          start_time: "2099-01-01T00:00:00Z"
          end_time: "2099-03-31T00:00:00Z"
          packages:
            - product_id: $context.product_id
              pricing_option_id: $context.pricing_option_id
              budget: $context.budget
              performance_standards:
                - { metric: viewability, threshold: 1, standard: mrc, vendor: $context.vendor }
        validations:
          - check: error_code
            value: TERMS_REJECTED
            description: The request is refused with TERMS_REJECTED
          - check: field_absent
            path: media_buy_id
            description: Nothing is booked
          - check: field_present
            path: errors[0].details
            description: The error says what is acceptable

      - id: corrected
        title: Retry within the limits
        task: create_media_buy
        schema_ref: media-buy/create-media-buy-request.json
        response_schema_ref: media-buy/create-media-buy-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4#one_buy
          brand: { domain: acmeoutdoor.example }
          start_time: "2099-01-01T00:00:00Z"
          end_time: "2099-03-31T00:00:00Z"
          packages:
            - product_id: $context.product_id
              pricing_option_id: $context.pricing_option_id
              budget: $context.budget
              performance_standards:
                - { metric: viewability, threshold: 0.70, standard: mrc, vendor: $context.vendor }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_present
            path: media_buy_id
            description: The buy is booked
          - check: field_value
            path: packages[0].performance_standards[0].threshold
            value: 0.70
            description: The corrected standard is agreed
