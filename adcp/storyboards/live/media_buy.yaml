id: live/media_buy
title: A buy goes through the deployed path, and is canceled again
track: media_buy
summary: >
  Certifies a deployed seller with a sandbox account. Nothing is seeded and the controller is never
  called, so each answer comes from the seller's own test upstream.
required_tools: [create_media_buy]

# Change these with --set.
context:
  brand: { domain: buyer.example }
  sandbox_account: { brand: { domain: buyer.example }, operator: buyer.example, sandbox: true }
  budget: 50000
  # Too far ahead to deliver. For a seller that cannot schedule a buy, set it to asap.
  start_time: "2099-01-01T00:00:00Z"
  # Whether the seller's staff make each cancellation, so that a run cannot wait for one.
  cancels_by_hand: false

phases:
  - id: discover
    title: Find a product
    steps:
      - id: find_product
        title: The account is a sandbox one, and has products
        task: get_products
        sample_request:
          account: $context.sandbox_account
          buying_mode: brief
          brief: Any product
        context_outputs:
          - { key: found_product, path: "products[0].product_id" }
          - { key: found_price, path: "products[0].pricing_options[0].pricing_option_id" }
        validations:
          - &fits { check: response_schema, description: The answer fits its schema }
          - &sandbox { check: field_value, path: sandbox, value: true, description: The answer is marked as a test }
          - &real { check: field_absent, path: ext.adcp_overlay, description: No test state has a part in the answer }
      - id: can_cancel
        title: What is bought can be canceled
        task: list_tools
        stateful: true
        validations:
          - { check: field_present, path: tools.update_media_buy, description: The seller changes buys }

  # These steps have no checks, because a failed step would leave no id to clean up with.
  - id: buy
    title: Buy
    steps:
      - id: buy
        title: Buy
        task: create_media_buy
        stateful: true
        sample_request: &buy
          account: $context.sandbox_account
          brand: $context.brand
          idempotency_key: $generate:uuid_v4#buy
          start_time: $context.start_time
          end_time: "2099-01-31T00:00:00Z"
          packages:
            - { product_id: $context.found_product, pricing_option_id: $context.found_price, budget: $context.budget }
        context_outputs:
          - { key: bought, path: task_completion.media_buy_id }
      - id: buy_again
        title: Send the same request again
        task: create_media_buy
        stateful: true
        sample_request: *buy
        context_outputs:
          - { key: bought_again, path: task_completion.media_buy_id }

  - id: read
    title: Read the buy back
    steps:
      - id: read_buy
        title: The repeated request bought nothing more
        task: get_media_buys
        sample_request:
          account: $context.sandbox_account
          media_buy_ids: [$context.bought_again]
        validations:
          - *fits
          - *sandbox
          - *real
          - { check: field_value, path: "media_buys[0].media_buy_id", value: $context.bought, description: It is the first buy }
          - { check: field_value, path: "media_buys[0].packages[0].product_id", value: $context.found_product, description: It has the product }
          - { check: field_value, path: "media_buys[0].total_budget", value: $context.budget, description: It has the budget }
      - id: read_delivery
        title: Its delivery is reported
        task: get_media_buy_delivery
        sample_request:
          account: $context.sandbox_account
          media_buy_ids: [$context.bought]
        validations:
          - *fits
          - *sandbox
          - *real
          - { check: field_value, path: "media_buy_deliveries[0].media_buy_id", value: $context.bought, description: The report is of this buy }

  # No step from here on is stateful, so each runs whatever has failed.
  - id: clean_up_duplicate
    title: Cancel a second buy, if there is one
    skip_if: "!context.bought_again || context.bought_again == context.bought"
    steps:
      - id: cancel_duplicate
        task: update_media_buy
        sample_request: { account: $context.sandbox_account, media_buy_id: $context.bought_again, canceled: true }

  - id: clean_up_by_hand
    title: Leave the cancellation to the seller's staff
    skip_if: "!context.cancels_by_hand"
    steps:
      - id: ask_to_cancel
        title: The cancellation waits
        task: update_media_buy
        sample_request: { account: $context.sandbox_account, media_buy_id: $context.bought, canceled: true }
        validations:
          - *fits
          - { check: field_value, path: status, value: submitted, description: The buyer gets a task }

  - id: clean_up
    title: Cancel the buy
    skip_if: context.cancels_by_hand
    steps:
      - id: cancel
        title: Cancel the buy
        task: update_media_buy
        sample_request: { account: $context.sandbox_account, media_buy_id: $context.bought, canceled: true }
        context_outputs:
          - { key: canceled, path: task_completion.media_buy_id }
        validations:
          - *fits
          # Where people cancel by hand, a test account's queue may confirm without the upstream.
          - &reached { check: field_absent, path: ext.adcp_overlay, severity: advisory, description: The upstream has the cancellation too }
      - id: is_canceled
        title: The buy stays canceled
        task: get_media_buys
        sample_request:
          account: $context.sandbox_account
          media_buy_ids: [$context.bought]
        validations:
          - *reached
          - { check: field_value, path: "media_buys[0].status", value: canceled, description: The seller shows it as canceled }
