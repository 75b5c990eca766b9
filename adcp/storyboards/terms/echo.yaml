id: terms/echo
version: "1.0.0"
title: The confirmed package is the contract
category: terms
summary: Agreed terms are on the package when it is confirmed and when it is read later.
track: media_buy
required_tools: [get_products, create_media_buy, get_media_buys]

narrative: |
  The buyer proposes a standard on one buy and nothing on another. Whatever it leaves out is the
  product's. Both packages show their terms again in get_media_buys.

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
          - { key: default_standards, path: "products[0].performance_standards" }
          - { key: default_measurement, path: "products[0].measurement_terms" }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_present
            path: products[0].product_id
            description: A product can meet the standard

  - id: inherited
    title: Terms that are left out
    steps:
      - id: buy_on_defaults
        title: Buy with no proposal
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
          - { key: default_buy, path: "media_buy_id" }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_equals_context
            path: packages[0].performance_standards
            context_key: default_standards
            description: The standards are the product's
          - check: field_equals_context
            path: packages[0].measurement_terms
            context_key: default_measurement
            description: The measurement terms are the product's

      - id: read_defaults
        title: Read the buy
        task: get_media_buys
        schema_ref: media-buy/get-media-buys-request.json
        response_schema_ref: media-buy/get-media-buys-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          media_buy_ids: [$context.default_buy]
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_equals_context
            path: media_buys[0].packages[0].performance_standards
            context_key: default_standards
            description: The inherited standards are kept

  - id: agreed
    title: Terms that are proposed
    steps:
      - id: buy_with_standard
        title: Buy with a proposed standard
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
                - { metric: viewability, threshold: 0.65, standard: mrc, vendor: $context.vendor }
        context_outputs:
          - { key: agreed_buy, path: "media_buy_id" }
          - { key: agreed_standards, path: "packages[0].performance_standards" }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_value
            path: packages[0].performance_standards[0].threshold
            value: 0.65
            description: The standard is echoed
          - check: field_equals_context
            path: packages[0].measurement_terms
            context_key: default_measurement
            description: The measurement terms are still the product's

      - id: read_agreed
        title: Read the buy
        task: get_media_buys
        schema_ref: media-buy/get-media-buys-request.json
        response_schema_ref: media-buy/get-media-buys-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          media_buy_ids: [$context.agreed_buy]
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_equals_context
            path: media_buys[0].packages[0].performance_standards
            context_key: agreed_standards
            description: The agreed standards are kept
          - check: field_equals_context
            path: media_buys[0].packages[0].measurement_terms
            context_key: default_measurement
            description: The measurement terms are kept
