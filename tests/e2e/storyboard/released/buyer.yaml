id: buyer
summary: A storyboard that grades a buyer, with a step that calls no tool.
fixtures:
  fixture_publisher:
    scenarios: { busy: { error_code: RATE_LIMITED } }
phases:
  - id: only
    steps:
      - id: order
        task: create_media_buy
        sample_request: { packages: [] }
        validations: [{ check: request_field_present, path: packages }]
      - id: conclude
        validations: [{ check: output_contains, field: plan }]
