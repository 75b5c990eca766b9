id: build_probe
summary: The runner chooses a format that the agent builds, and an input for it.
creative_build_probe: { context_prefix: poster, message: A poster of a teapot }
phases:
  - id: only
    steps:
      - id: build
        task: build_creative
        requires_contract: creative_build_probe_runner
        sample_request: { target_capability_id: $context.poster_capability_id }
        context_inputs:
          - { key: poster_message, inject_at: message }
          - { key: poster_creative_id, inject_at: creative_id }
