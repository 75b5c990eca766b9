id: terms/makegood
version: "1.0.0"
title: A makegood is recorded on the buy
category: terms
summary: A buyer can read what the seller has granted for a breach.
track: media_buy
required_tools: [get_products, create_media_buy, get_media_buy_delivery, get_media_buys, comply_test_controller]

narrative: |
  The seller's staff grant more delivery for a missed standard. The controller stands in for them, with
  the grant_makegood scenario that goes with the adcp_rust extension.

agent:
  interaction_model: media_buy_seller
  capabilities: [sells_media, measurement_terms]
caller:
  role: buyer_agent

# To grade a seller that works with another vendor or has other limits, change these.
context:
  buyer: { brand: { domain: acmeoutdoor.example }, operator: pinnacle-agency.example, sandbox: true }
  vendor: { domain: doubleverify.com }
  budget: 50000

phases:
  - id: makegood
    title: Make a breach good
    requires_capability: { path: extensions_supported, contains: adcp_rust }
    steps:
      - id: find_product
        title: Find a product that guarantees viewability
        task: get_products
        schema_ref: media-buy/get-products-request.json
        response_schema_ref: media-buy/get-products-response.json
        stateful: true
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
            description: The response fits its schema
          - check: field_present
            path: products[0].measurement_terms.makegood_policy
            description: Its terms have remedies

      - id: buy
        title: Buy a flight that starts now
        task: create_media_buy
        schema_ref: media-buy/create-media-buy-request.json
        response_schema_ref: media-buy/create-media-buy-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4
          brand: { domain: acmeoutdoor.example }
          start_time: asap
          end_time: "2099-03-31T00:00:00Z"
          packages:
            - product_id: $context.product_id
              pricing_option_id: $context.pricing_option_id
              budget: $context.budget
        context_outputs:
          - { key: buy, path: "media_buy_id" }
        validations:
          - check: response_schema
            description: The response fits its schema
          - check: field_present
            path: media_buy_id
            description: The buy is booked

      - id: deliver
        title: Have the agreed vendor measure a viewability of 40%
        task: comply_test_controller
        stateful: true
        sample_request:
          account: $context.buyer
          scenario: simulate_delivery
          params:
            media_buy_id: $context.buy
            impressions: 100000
            viewability: { viewable_rate: 0.4, standard: mrc, vendor: $context.vendor }
        validations:
          - check: field_value
            path: success
            value: true
            description: The controller has done it

      - id: read_delivery
        title: Read the figures
        task: get_media_buy_delivery
        schema_ref: media-buy/get-media-buy-delivery-request.json
        response_schema_ref: media-buy/get-media-buy-delivery-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          media_buy_ids: [$context.buy]
        validations:
          - check: response_schema
            description: The response fits its schema
          - check: field_value
            path: media_buy_deliveries[0].by_package[0].viewability.viewable_rate
            value: 0.4
            description: The rate is reported

      - id: read_breach
        title: Read the breach
        task: get_media_buys
        schema_ref: media-buy/get-media-buys-request.json
        response_schema_ref: media-buy/get-media-buys-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          media_buy_ids: [$context.buy]
        context_outputs:
          - { key: breach, path: "media_buys[0].ext.adcp_rust.breaches[0].breach_id" }
        validations:
          - check: response_schema
            description: The response fits its schema
          - check: field_present
            path: media_buys[0].ext.adcp_rust.breaches[0].breach_id
            description: The breach has an id

      - id: grant
        title: Grant more delivery
        task: comply_test_controller
        stateful: true
        sample_request:
          account: $context.buyer
          scenario: grant_makegood
          params:
            media_buy_id: $context.buy
            breach_id: $context.breach
            makegood: { remedy: additional_delivery, impressions: 30000 }
        validations:
          - check: field_value
            path: success
            value: true
            description: The controller has done it

      - id: read_makegood
        title: Read the makegood
        task: get_media_buys
        schema_ref: media-buy/get-media-buys-request.json
        response_schema_ref: media-buy/get-media-buys-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          media_buy_ids: [$context.buy]
        validations:
          - check: response_schema
            description: The response fits its schema
          - check: field_value
            path: media_buys[0].ext.adcp_rust.breaches[0].makegood.remedy
            value: additional_delivery
            description: The remedy is named
          - check: field_value
            path: media_buys[0].ext.adcp_rust.breaches[0].makegood.impressions
            value: 30000
            description: Its size is stated
