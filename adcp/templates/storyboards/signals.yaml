id: main
title: From a brief to an active signal
track: signals
context:
  account: { brand: { domain: brand.example }, operator: agency.example }
phases:
  - id: main
    title: From a brief to an active signal
    steps:
      - id: find
        title: Find a signal
        task: get_signals
        sample_request: { account: $context.account, signal_spec: "Car buyers" }
        context_outputs:
          - { key: signal, path: "signals[0].signal_agent_segment_id" }
          - { key: price, path: "signals[0].pricing_options[0].pricing_option_id" }
          - { key: platform, path: "signals[0].deployments[0].platform" }
        validations:
          - { check: response_schema, description: The answer fits its schema }
      - id: activate
        title: Activate it
        task: activate_signal
        stateful: true
        sample_request:
          idempotency_key: $generate:uuid_v4
          account: $context.account
          signal_agent_segment_id: $context.signal
          pricing_option_id: $context.price
          destinations: [{ type: platform, platform: $context.platform }]
        validations:
          - { check: response_schema, description: The answer fits its schema }
          - check: field_equals_context
            path: "deployments[0].platform"
            context_key: platform
            description: It is deployed where it was asked for
