id: main
title: A conversation
track: si
phases:
  - id: main
    title: A conversation
    steps:
      - id: start
        title: Start a session
        task: si_initiate_session
        stateful: true
        sample_request:
          idempotency_key: $generate:uuid_v4
          intent: Compare electric cars
          identity: { consent_granted: false }
        context_outputs:
          - { key: session, path: session_id }
        validations:
          - { check: response_schema, description: The answer fits its schema }
      - id: ask
        title: Ask a question
        task: si_send_message
        stateful: true
        sample_request:
          idempotency_key: $generate:uuid_v4
          session_id: $context.session
          message: How far does it go?
        validations:
          - { check: response_schema, description: The answer fits its schema }
          - { check: field_present, path: response.message, description: The brand answers }
      - id: end
        title: End it
        task: si_terminate_session
        stateful: true
        sample_request: { session_id: $context.session, reason: user_exit }
        validations:
          - { check: field_value, path: terminated, value: true, description: The session has ended }
