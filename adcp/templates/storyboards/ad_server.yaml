id: main
title: A creative is hosted
track: creative
context:
  account: { brand: { domain: brand.example }, operator: agency.example }
phases:
  - id: main
    title: A creative is hosted
    steps:
      - id: sync
        title: Send a creative
        task: sync_creatives
        stateful: true
        sample_request:
          idempotency_key: $generate:uuid_v4
          account: $context.account
          creatives:
            - creative_id: boots
              name: Boots
              format_kind: image
              assets:
                image_main: { asset_type: image, url: "https://cdn.example/a.png", width: 300, height: 250 }
        validations:
          - { check: response_schema, description: The answer fits its schema }
          - { check: field_value, path: "creatives[0].action", value: created, description: It is created }
      - id: list
        title: Find it in the library
        task: list_creatives
        stateful: true
        sample_request: { account: $context.account }
        validations:
          - { check: response_schema, description: The answer fits its schema }
          - { check: field_value, path: "creatives[0].creative_id", value: boots, description: It is listed }
