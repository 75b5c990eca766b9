id: terms/report
version: "1.0.0"
title: A reporting webhook is sent
category: terms
summary: A seller that accepts a reporting webhook sends the final report.
track: media_buy
required_tools: [get_products, create_media_buy, update_media_buy, comply_test_controller]

narrative: |
  The buyer asks for daily reports on a product that has no reporting delay, and then cancels the buy.
  The final report is due at once.

agent:
  interaction_model: media_buy_seller
  capabilities: [sells_media, measurement_terms]
caller:
  role: buyer_agent

# To grade a seller that has other limits, change these.
context:
  buyer: { brand: { domain: acmeoutdoor.example }, operator: pinnacle-agency.example, sandbox: true }
  budget: 50000

prerequisites:
  description: A product whose figures are ready at once
  controller_seeding: true

fixtures:
  products:
    - product_id: reported_at_once
      delivery_type: guaranteed
      pricing_options: [{ pricing_option_id: flat, pricing_model: cpm, currency: USD, fixed_price: 10 }]
      reporting_capabilities:
        available_reporting_frequencies: [daily]
        expected_delay_minutes: 0
        timezone: UTC
        supports_webhooks: true
        available_metrics: [impressions, spend]
        date_range_support: lifetime_only

phases:
  - id: report
    title: End a buy that has a reporting webhook
    steps:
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
            - product_id: reported_at_once
              pricing_option_id: flat
              budget: $context.budget
          # The official runner puts its address only in a field of the envelope, so it is read back from this echo.
          context: { address: "{{runner.webhook_url:buy}}" }
        context_outputs:
          - { key: address, path: "context.address" }
          - { key: buy, path: "media_buy_id" }
        validations:
          - check: response_schema
            description: The response fits its schema
          - check: field_present
            path: media_buy_id
            description: The buy is booked

      - id: subscribe
        title: Ask for daily reports
        task: update_media_buy
        schema_ref: media-buy/update-media-buy-request.json
        response_schema_ref: media-buy/update-media-buy-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4
          media_buy_id: $context.buy
          reporting_webhook:
            url: $context.address
            reporting_frequency: daily
            authentication: { schemes: [HMAC-SHA256], credentials: a-secret-of-this-storyboard-7f3a9c1e5b2d }
        validations:
          - check: response_schema
            description: The response fits its schema

      - id: cancel
        title: Cancel it
        task: update_media_buy
        schema_ref: media-buy/update-media-buy-request.json
        response_schema_ref: media-buy/update-media-buy-response.json
        stateful: true
        sample_request:
          account: $context.buyer
          idempotency_key: $generate:uuid_v4
          media_buy_id: $context.buy
          canceled: true
        validations:
          - check: response_schema
            description: The response fits its schema

      - id: final_report
        title: The final report comes
        task: expect_webhook
        triggered_by: buy
        filter:
          body: { task_type: media_buy_delivery, result.notification_type: final }
        timeout_seconds: 15
        expect_idempotency_key: true
        webhook_payload_schema_ref: core/mcp-webhook-payload.json
        stateful: true
