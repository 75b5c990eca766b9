id: terms/discovery
version: "1.0.0"
title: The performance standards filter
category: terms
summary: Products that cannot meet a required standard are left out.
track: media_buy
required_tools: [get_products]

narrative: |
  A buyer asks for 70% MRC viewability from one vendor and gets products that this vendor
  measures. It then asks for what no seller promises, and gets none.

agent:
  interaction_model: media_buy_seller
  capabilities: [sells_media, measurement_terms]
caller:
  role: buyer_agent

# To grade a seller that works with another vendor or has other limits, change these.
context:
  buyer: { brand: { domain: acmeoutdoor.example }, operator: pinnacle-agency.example }
  vendor: { domain: doubleverify.com }

phases:
  - id: matching
    title: A filter that matches
    steps:
      - id: find_product
        title: Ask for 70% MRC viewability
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
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_contains
            path: products[0].performance_standards[*].metric
            value: viewability
            description: The product guarantees viewability
          - check: field_contains
            path: products[0].performance_standards[*].vendor
            value: $context.vendor
            description: The named vendor measures it

  - id: excluding
    title: Filters that exclude
    steps:
      - id: unknown_vendor
        title: Ask for a vendor that the seller does not work with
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
              - { metric: viewability, threshold: 0.70, standard: mrc, vendor: { domain: unheard-of-verifier.example } }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_absent
            path: products[0]
            description: No product is offered

      - id: floor_too_high
        title: Ask that every impression be viewable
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
              - { metric: viewability, threshold: 1, standard: mrc, vendor: $context.vendor }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_absent
            path: products[0]
            description: No product is offered

      - id: ceiling_too_low
        title: Ask for no invalid traffic at all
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
              - { metric: ivt, threshold: 0, vendor: $context.vendor }
        validations:
          - check: response_schema
            description: The answer fits its schema
          - check: field_absent
            path: products[0]
            description: No product is offered, since the threshold for ivt is a ceiling
