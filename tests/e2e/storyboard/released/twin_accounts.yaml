id: twin_accounts
summary: Two seeded accounts that differ only in `sandbox` are both test accounts, by id and by name.
requires: [controller]
prerequisites: { controller_seeding: true }
fixtures:
  accounts:
    - account_id: tea_trial
      fixture:
        brand: &brand { domain: harbor-tea.example }
        operator: &operator lantern-media.example
        operator_unit: &unit { id: twin-desk }
        billing: operator
        sandbox: true
    - account_id: tea_real
      fixture: { brand: *brand, operator: *operator, operator_unit: *unit, billing: operator, sandbox: false }
  products:
    - { product_id: tea_banner, channels: [display] }
  pricing_options:
    - { product_id: tea_banner, pricing_option_id: open_bid, pricing_model: cpm, currency: USD, floor_price: 4 }
phases:
  - id: accounts
    steps:
      - id: trial_by_name
        task: list_accounts
        sample_request:
          account: &trial { brand: *brand, operator: *operator, operator_unit: *unit, sandbox: true }
        validations:
          - { check: field_value, path: "accounts[0].account_id", value: tea_trial }
          - { check: field_value, path: "accounts[0].sandbox", value: true }
      - id: real_by_name
        task: list_accounts
        sample_request:
          account: &real { brand: *brand, operator: *operator, operator_unit: *unit }
        validations:
          - { check: field_value, path: "accounts[0].account_id", value: tea_real }
          - { check: field_value, path: "accounts[0].sandbox", value: false }
  - id: buying
    steps:
      - id: discover
        task: get_products
        sample_request: { account: { account_id: tea_real }, buying_mode: brief, brief: Tea banners }
        context_outputs:
          - { name: product, path: "task_completion.products[0].product_id" }
        validations:
          - { check: all_fields_present, path: "products[*].pricing_options" }
          - { check: field_value, path: sandbox, value: true }
      - id: buy_as_real
        task: create_media_buy
        stateful: true
        sample_request:
          account: *real
          start_time: asap
          end_time: "2098-05-01T00:00:00Z"
          packages: [{ product_id: $context.product, pricing_option_id: open_bid, budget: 900 }]
        context_outputs: [{ name: buy, path: media_buy_id }]
        validations:
          - { check: field_value, path: sandbox, value: true }
          - { check: upstream_traffic, endpoint_pattern: "POST *" }
      - id: deliver
        task: comply_test_controller
        stateful: true
        sample_request:
          account: *trial
          scenario: simulate_delivery
          params: { media_buy_id: $context.buy, impressions: 70 }
      - id: report_by_id
        task: get_media_buy_delivery
        stateful: true
        sample_request: { account: { account_id: tea_real }, media_buy_ids: [$context.buy] }
        validations:
          - { check: field_at_least, path: "media_buy_deliveries[0].totals.impressions", value: 70 }
  - id: governance
    steps:
      - id: bind
        task: sync_governance
        sample_request:
          accounts:
            - account: { account_id: tea_trial }
              governance_agents:
                - url: &governor https://rules.lantern-media.example/mcp
                  authentication: { schemes: [Bearer], credentials: a-credential-that-is-long-enough-to-pass }
      - id: trial_is_bound
        task: comply_test_controller
        sample_request:
          account: *trial
          scenario: query_account_governance_binding
          params: { account: { account_id: tea_trial } }
        validations:
          - { check: response_schema }
          - { check: field_value, path: simulated.governance_agents, value: [{ url: *governor }] }
      - id: real_is_not_bound
        task: comply_test_controller
        sample_request:
          account: *trial
          scenario: query_account_governance_binding
          params: { account: *real }
        validations: [{ check: array_length, path: simulated.governance_agents, value: 0 }]
