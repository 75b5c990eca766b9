id: modes/isolation
title: A test buy stays out of a live account
track: core
summary: >
  The caller has a test account and a live one, whose id is given with --set live_account_id=ID.
  The live account is only read.
required_tools: [create_media_buy]

context:
  brand: { domain: buyer.example }
  sandbox_account: { brand: { domain: buyer.example }, operator: buyer.example, sandbox: true }
  budget: 50000
  # Too far ahead to deliver. For a seller that cannot schedule a buy, set it to asap.
  start_time: "2099-01-01T00:00:00Z"

phases:
  - id: marks
    title: Each answer says which kind of account it is for
    steps:
      - id: read_live
        title: The live account is not marked as a test
        task: get_products
        sample_request:
          account: { account_id: $context.live_account_id }
          buying_mode: brief
          brief: Any product
          context: { trace: isolation }
        context_outputs:
          - { key: live_trace, path: context.trace }
        validations:
          - { check: field_value_or_absent, path: sandbox, value: false, description: The answer is not marked as a test }
          - { check: field_absent, path: ext.adcp_overlay, description: No test state has a part in the answer }
      - id: read_test
        title: The test account is marked as one
        task: get_products
        sample_request:
          account: $context.sandbox_account
          buying_mode: brief
          brief: Any product
          # Without a live account to compare with, nothing is bought.
          context: { trace: $context.live_trace }
        context_outputs:
          - { key: found_product, path: "products[0].product_id" }
          - { key: found_price, path: "products[0].pricing_options[0].pricing_option_id" }
        validations:
          - { check: field_value, path: sandbox, value: true, description: The answer is marked as a test }

  - id: buy
    title: Buy for the test account
    steps:
      - id: buy
        title: Buy
        task: create_media_buy
        sample_request:
          account: $context.sandbox_account
          brand: $context.brand
          start_time: $context.start_time
          end_time: "2099-01-31T00:00:00Z"
          packages:
            - { product_id: $context.found_product, pricing_option_id: $context.found_price, budget: $context.budget }
        context_outputs:
          - { key: bought, path: task_completion.media_buy_id }

  - id: left_out
    title: The live account's answer leaves the buy out
    optional: true
    branch_set: { id: hidden, semantics: any_of }
    steps:
      - id: buy_is_left_out
        task: get_media_buys
        contributes: true
        sample_request: &ask
          account: { account_id: $context.live_account_id }
          media_buy_ids: [$context.bought]
        validations:
          - { check: field_absent, path: "media_buys[0]", description: No buy is listed }

  - id: not_found
    title: Or the live account's request is refused
    optional: true
    branch_set: { id: hidden, semantics: any_of }
    steps:
      - id: buy_is_not_found
        task: get_media_buys
        contributes: true
        expect_error: true
        sample_request: *ask
        validations:
          - { check: error_code, allowed_values: [MEDIA_BUY_NOT_FOUND, REFERENCE_NOT_FOUND], description: The buy is not found }

  - id: verdict
    title: Isolation
    skip_if: "!context.bought"
    steps:
      - id: buy_is_hidden
        title: The live account cannot see the test buy
        task: assert_contribution
        validations:
          - { check: any_of, allowed_values: [hidden], description: One of the two answers was given }

  - id: clean_up
    title: Cancel the buy
    steps:
      - id: cancel
        title: Ask for the cancellation, which the seller's staff may have to make
        task: update_media_buy
        sample_request: { account: $context.sandbox_account, media_buy_id: $context.bought, canceled: true }
