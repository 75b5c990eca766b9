id: main
title: From a brief to delivery
track: media_buy
context:
  account: { brand: { domain: brand.example }, operator: agency.example }
phases:
  - id: main
    title: From a brief to delivery
    steps:
      - id: find
        title: Find a product
        task: get_products
        sample_request: { account: $context.account, buying_mode: brief, brief: "Sports video, US" }
        context_outputs:
          - { key: product, path: "products[0].product_id" }
          - { key: price, path: "products[0].pricing_options[0].pricing_option_id" }
        validations:
          - { check: response_schema, description: The answer fits its schema }
          - { check: field_present, path: "products[0].product_id", description: A product is on offer }
      - id: buy
        title: Buy it
        task: create_media_buy
        stateful: true
        sample_request:
          idempotency_key: $generate:uuid_v4
          account: $context.account
          brand: { domain: brand.example }
          start_time: "2099-01-01T00:00:00Z"
          end_time: "2099-02-01T00:00:00Z"
          packages:
            - { product_id: $context.product, pricing_option_id: $context.price, budget: 50000, bid_price: 60 }
        context_outputs:
          - { key: buy, path: media_buy_id }
        validations:
          - { check: response_schema, description: The answer fits its schema }
          - { check: field_present, path: "packages[0].package_id", description: The package is booked }
      - id: delivery
        title: Read its delivery
        task: get_media_buy_delivery
        stateful: true
        sample_request: { account: $context.account, media_buy_ids: [$context.buy] }
        validations:
          - { check: response_schema, description: The answer fits its schema }
          - check: field_equals_context
            path: "media_buy_deliveries[0].media_buy_id"
            context_key: buy
            description: The report is of that buy
