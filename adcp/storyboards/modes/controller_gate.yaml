id: modes/controller_gate
title: The test controller is closed to live accounts and hidden from live callers
track: core
summary: >
  Run it as a test caller. Give the id of one of its live accounts with --set live_account_id=ID,
  and a live caller's token with --agent-auth live=TOKEN. Nothing is changed.
requires: [controller, multi_agent]

context:
  sandbox_account: { brand: { domain: buyer.example }, operator: buyer.example, sandbox: true }

phases:
  - id: test_caller
    title: A test caller
    steps:
      - id: open_to_test_account
        title: The controller serves a test account
        task: comply_test_controller
        sample_request: &list { scenario: list_scenarios, account: $context.sandbox_account }
        validations:
          - { check: field_present, path: scenarios, description: It lists its scenarios }
      - id: closed_to_live_account
        title: It refuses a live account, whatever the request claims
        task: comply_test_controller
        expect_error: true
        sample_request:
          scenario: list_scenarios
          account: { account_id: $context.live_account_id, sandbox: true }
        validations:
          - { check: error_code, allowed_values: [FORBIDDEN, PERMISSION_DENIED], description: The call is forbidden }
          - { check: field_absent, path: scenarios, description: Nothing is listed }

  - id: live_caller
    title: A live caller
    steps:
      - id: not_listed
        title: It is not among the tools
        agent: live
        task: list_tools
        validations:
          - { check: field_absent, path: tools.comply_test_controller, description: The controller is not listed }
      - id: not_declared
        title: It is not in the capabilities
        agent: live
        task: get_adcp_capabilities
        sample_request: {}
        validations:
          - { check: field_absent, path: compliance_testing, description: No testing is declared }
      - id: made_up_tool
        title: A made-up tool is refused
        agent: live
        task: no_such_tool
        unlisted: true
        expect_error: true
        sample_request: *list
        context_outputs:
          - { key: unknown_tool, path: refusal }
      - id: looks_made_up
        title: The controller is refused in the same words
        agent: live
        task: comply_test_controller
        unlisted: true
        expect_error: true
        sample_request: *list
        validations:
          - { check: field_value, path: refusal, value: $context.unknown_tool, description: Nothing shows that it exists }
