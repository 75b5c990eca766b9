id: main
title: From copy to a creative
track: creative
context:
  account: { brand: { domain: brand.example }, operator: agency.example }
phases:
  - id: main
    title: From copy to a creative
    steps:
      - id: build
        title: Build a rectangle
        task: build_creative
        sample_request:
          idempotency_key: $generate:uuid_v4
          account: $context.account
          target_capability_id: display_300x250
          creative_manifest:
            format_kind: image
            assets:
              image_main: { asset_type: image, url: "https://cdn.example/a.png", width: 300, height: 250 }
              headline: { asset_type: text, content: Walk further }
              cta: { asset_type: text, content: Shop }
              landing_page_url: { asset_type: url, url: "https://brand.example/boots" }
        validations:
          - { check: response_schema, description: The answer fits its schema }
          - { check: field_present, path: creative_manifest.assets.serving_tag, description: There is a tag to serve }
