id: main
title: A plan's budget is approved once
track: campaign_governance
phases:
  - id: main
    title: A plan's budget is approved once
    steps:
      - id: plan
        title: Set a plan
        task: sync_plans
        stateful: true
        sample_request:
          idempotency_key: $generate:uuid_v4
          plans:
            - plan_id: spring
              brand: { domain: brand.example }
              objectives: Reach car buyers
              budget: { total: 1000, currency: USD, reallocation_unlimited: true }
              flight: { start: "2020-01-01T00:00:00Z", end: "2099-01-01T00:00:00Z" }
        validations:
          - { check: response_schema, description: The response fits its schema }
      - id: first
        title: Ask for most of it
        task: check_governance
        stateful: true
        sample_request:
          plan_id: spring
          caller: https://pinnacle-agency.example
          target_agent: https://seller.example.com
          tool: create_media_buy
          payload: { packages: [{ product_id: first, budget: 600 }] }
        validations:
          - { check: field_value, path: verdict, value: approved, description: It is within the plan }
          - { check: field_present, path: governance_context, description: The approval is signed }
      - id: second
        title: Ask for as much again
        task: check_governance
        stateful: true
        sample_request:
          plan_id: spring
          caller: https://pinnacle-agency.example
          target_agent: https://seller.example.com
          tool: create_media_buy
          payload: { packages: [{ product_id: second, budget: 600 }] }
        validations:
          - { check: field_value, path: verdict, value: denied, description: The first has taken the budget }
