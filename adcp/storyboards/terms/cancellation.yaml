id: terms/cancellation
version: "1.0.0"
title: Cancellation with and without notice
category: terms
summary: A guaranteed buy can be canceled, free with notice and for the declared fee without.
track: media_buy
required_tools: [get_products, create_media_buy, update_media_buy, get_media_buys]

narrative: |
  The buyer cancels one buy years before its flight, and another as its flight starts. The
  protocol has no member for the fee on a canceled buy, so the last phase applies only to a seller
  that reports it in the adcp_rust extension.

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
          - check: field_present
            path: products[0].cancellation_policy.notice_period
            description: It has a notice period

  - id: with_notice
    title: With notice
    steps:
      - id: buy_early
        title: Buy a flight that is far off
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
        context_outputs:
          - { key: early_buy, path: "media_buy_id" }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_present
            path: media_buy_id
            description: The buy is booked

      - id: cancel_early
        title: Cancel it
        task: update_media_buy
        schema_ref: media-buy/update-media-buy-request.json
        response_schema_ref: media-buy/update-media-buy-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4
          media_buy_id: $context.early_buy
          canceled: true
        validations:
          - check: response_schema
            description: The answer fits its schema

      - id: read_early
        title: Read it
        task: get_media_buys
        schema_ref: media-buy/get-media-buys-request.json
        response_schema_ref: media-buy/get-media-buys-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          media_buy_ids: [$context.early_buy]
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_value
            path: media_buys[0].status
            value: canceled
            description: The buy is canceled
          - check: field_value
            path: media_buys[0].cancellation.canceled_by
            value: buyer
            description: The buyer canceled it

  - id: without_notice
    title: Without notice
    steps:
      - id: buy_late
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
          - { key: late_buy, path: "media_buy_id" }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_present
            path: media_buy_id
            description: The buy is booked

      - id: cancel_late
        title: Cancel it
        task: update_media_buy
        schema_ref: media-buy/update-media-buy-request.json
        response_schema_ref: media-buy/update-media-buy-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4
          media_buy_id: $context.late_buy
          canceled: true
        validations:
          - check: response_schema
            description: The answer fits its schema

      - id: read_late
        title: Read it
        task: get_media_buys
        schema_ref: media-buy/get-media-buys-request.json
        response_schema_ref: media-buy/get-media-buys-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          media_buy_ids: [$context.late_buy]
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_value
            path: media_buys[0].status
            value: canceled
            description: The buy is canceled
          - check: field_value
            path: media_buys[0].cancellation.canceled_by
            value: buyer
            description: The buyer canceled it

  - id: fees
    title: What each cost
    requires_capability: { path: extensions_supported, contains: adcp_rust }
    steps:
      - id: fee_with_notice
        title: Read the charge for the first
        task: get_media_buys
        schema_ref: media-buy/get-media-buys-request.json
        response_schema_ref: media-buy/get-media-buys-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          media_buy_ids: [$context.early_buy]
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_value
            path: media_buys[0].ext.adcp_rust.cancellations[0].notice_met
            value: true
            description: The notice was enough
          - check: field_value
            path: media_buys[0].ext.adcp_rust.cancellations[0].fee.amount
            value: 0
            description: Nothing is due

      - id: fee_without_notice
        title: Read the charge for the second
        task: get_media_buys
        schema_ref: media-buy/get-media-buys-request.json
        response_schema_ref: media-buy/get-media-buys-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          media_buy_ids: [$context.late_buy]
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_value
            path: media_buys[0].ext.adcp_rust.cancellations[0].notice_met
            value: false
            description: The notice was not enough
          - check: field_present
            path: media_buys[0].ext.adcp_rust.cancellations[0].fee.amount
            description: The fee is stated
