id: main
title: An audience reaches the platform
track: media_buy
context:
  account: { brand: { domain: brand.example }, operator: agency.example }
phases:
  - id: main
    title: An audience reaches the platform
    steps:
      - id: sync
        title: Send an audience
        task: sync_audiences
        stateful: true
        sample_request:
          idempotency_key: $generate:uuid_v4
          account: $context.account
          audiences:
            - audience_id: customers
              name: Customers
              add:
                - external_id: customer-1
                  hashed_email: "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
        validations:
          - { check: response_schema, description: The answer fits its schema }
          - { check: field_value, path: "audiences[0].action", value: created, description: It is created }
      - id: list
        title: Find it again
        task: sync_audiences
        stateful: true
        sample_request: { idempotency_key: $generate:uuid_v4, account: $context.account }
        validations:
          - { check: field_value, path: "audiences[0].audience_id", value: customers, description: It is listed }
