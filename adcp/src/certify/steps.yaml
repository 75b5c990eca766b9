# The calls of a certification. Each run gives them requests of its own, and adds its own checks to the reads.
id: certify
title: What the agent confirms is true at its ad server
track: certification
phases:
  - id: survey
    steps:
      - { id: list_accounts, task: list_accounts }
      - { id: find_products, task: get_products }
      - { id: read_traffic, task: comply_test_controller }
      - { id: read_task, task: get_task_status }
      - { id: read_earlier_task, task: tasks_get }
  - id: creatives
    steps:
      - id: sync_creative
        task: sync_creatives
        validations:
          # An agent of an earlier release is held to this one's schemas, so that is only advice.
          - &fits { check: response_schema, severity: advisory, description: The response fits its schema }
          - &real { check: field_absent, path: ext.adcp_overlay, description: No test state has a part in the response }
      - { id: read_creative, task: list_creatives, validations: [*fits, *real] }
  - id: buys
    steps:
      - { id: book, task: create_media_buy, validations: [*fits, *real] }
      - { id: change, task: update_media_buy, validations: [*fits, *real] }
      - { id: read_buy, task: get_media_buys, validations: [*fits, *real] }
      - id: read_delivery
        task: get_media_buy_delivery
        validations:
          - *fits
          - *real
          - check: field_value
            path: "media_buy_deliveries[0].media_buy_id"
            value: $context.media_buy_id
            description: The report is of this buy
