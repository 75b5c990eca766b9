id: terms/defaults
version: "1.0.0"
title: A product shows its terms
category: terms
summary: A guaranteed product declares its standards, measurement terms and cancellation policy.
track: media_buy
required_tools: [get_products]

narrative: |
  A buyer can read all three kinds of terms before it commits any budget.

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
  - id: discovery
    title: Read the product
    steps:
      - id: read_terms
        title: Read the default terms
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
          - check: field_present
            path: products[0].performance_standards[0].threshold
            description: It has a performance standard
          - check: field_present
            path: products[0].measurement_terms.billing_measurement.vendor.domain
            description: It says whose count is billed
          - check: field_present
            path: products[0].measurement_terms.makegood_policy.available_remedies[0]
            description: It offers a remedy for a breach
          - check: field_present
            path: products[0].cancellation_policy.notice_period.interval
            description: It has a notice period
          - check: field_present
            path: products[0].cancellation_policy.cancellation_fee.type
            description: It says what short notice costs
