id: terms/proposed
version: "1.0.0"
title: A buy with proposed standards
category: terms
summary: The seller accepts a standard that the buyer proposes in place of the product's.
track: media_buy
required_tools: [get_products, create_media_buy]

narrative: |
  A seller that can promise 70% viewability can promise 65%. The buyer proposes that, and the
  confirmed package carries it instead of the default.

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
  - id: buying
    title: Propose and buy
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
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_present
            path: media_buy_id
            description: The buy is booked
          - check: field_value
            path: packages[0].performance_standards[0].metric
            value: viewability
            description: The standard is on the package
          - check: field_value
            path: packages[0].performance_standards[0].threshold
            value: 0.65
            description: Its threshold is the proposed one
          - check: field_equals_context
            path: packages[0].performance_standards[0].vendor
            context_key: vendor
            description: Its vendor is the proposed one
