id: requests
summary: How the official reading completes the requests of a storyboard that has an account of its own.
prerequisites: { controller_seeding: true }
fixtures:
  accounts:
    - account_id: tea_trial
      fixture: &own
        brand: { domain: harbor-tea.example }
        operator: lantern-media.example
        operator_unit: { id: request-desk }
        sandbox: true
  creatives:
    - { creative_id: kettle }
phases:
  - id: only
    steps:
      - id: discover
        task: get_products
        sample_request: { account: *own }
        context_outputs: [{ name: offered, path: products.length }]
        validations:
          - { check: field_value, path: products.length, value: 1 }
          - { check: field_present, path: "products[0].format_ids" }
      - id: buy
        task: create_media_buy
        sample_request:
          account: *own
          packages:
            - { product_id: leaf, pricing_option_id: set_price, budget: $context.offered, format_kind: image, params: { width: 160, height: 600 } }
            - { product_id: leaf, pricing_option_id: open_bid, budget: 20 }
            - { product_id: leaf, pricing_option_id: open_bid, budget: 30, bid_price: 9 }
        validations: [{ check: canonical_format_satisfaction, value: true }]
      - id: refused_as_written
        task: create_media_buy
        expect_error: true
        sample_request: &too_small
          account: *own
          packages: [{ product_id: leaf, pricing_option_id: open_bid, budget: 0 }]
      - id: refused_with_a_bid
        task: create_media_buy
        expect_error: true
        negative_path: payload_well_formed
        enrich_request: true
        sample_request: *too_small
      - id: approved_by_governance
        task: create_media_buy
        sample_request:
          account: *own
          governance_context: approval
          packages: [{ product_id: leaf, pricing_option_id: open_bid, budget: 40 }]
      - { id: with_account, task: list_creatives, sample_request: {} }
      - { id: without_account, task: list_creatives, omit_account: true, sample_request: {} }
  - id: empty_catalog
    skip_if: "context.offered != 0 || !context.products"
    steps:
      - { id: never_sent, task: list_creatives, sample_request: {} }
