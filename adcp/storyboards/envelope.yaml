id: envelope
title: The envelope of every answer
track: core
summary: An agent echoes context, names the version that it serves and refuses one that it cannot.
required_tools: [get_adcp_capabilities]
phases:
  - id: envelope
    title: Envelope
    steps:
      - id: echoes_context
        title: The context comes back unchanged
        task: get_adcp_capabilities
        sample_request:
          context: { trace: "envelope-1", nothing: null }
        validations:
          - check: response_schema
            description: The answer matches its schema
          - check: field_value
            path: context
            value: { trace: "envelope-1", nothing: null }
            description: The context is the one that was sent
          - check: field_pattern
            path: adcp_version
            pattern: '^\d+\.\d+(-.+)?$'
            description: The served version has no patch number
      - id: invents_no_context
        title: No context is made up
        task: get_adcp_capabilities
        sample_request: {}
        validations:
          - check: field_absent
            path: context
            description: A request without context gets none back
      - id: refuses_unknown_version
        title: An unknown major version is refused
        task: get_adcp_capabilities
        expect_error: true
        sample_request:
          adcp_major_version: 99
          adcp_version: "99.0"
          context: { trace: "envelope-2" }
        validations:
          - check: error_code
            value: VERSION_UNSUPPORTED
            description: The error names the cause
          - check: field_value
            path: context.trace
            value: "envelope-2"
            description: An error echoes the context too
