# The fields that are tried, in order. A field's first value is sent. Its second is for a change that
# only the traffic can prove. `usual` says that any seller which applies the field takes these values.

# These only say what a request is about, or are carried out by the agent itself.
left_out:
  - /reporting_webhook
  - /brand
  - /media_buy_id
  - /packages/package_id
  - /packages/pricing_option_id
  - /packages/creative_assignments/creative_id

# These are tried in a new buy. Those that are `in_first` are read from the first buy, which has no other.
create:
  - { field: /packages/product_id, in_first: true, usual: true }
  - { field: /packages/budget, in_first: true, usual: true, values: [$context.budget_1] }
  - { field: /total_budget, in_first: true, usual: true }
  - { field: /start_time, about: start date, in_first: true, usual: true, values: [$context.day_35] }
  - { field: /end_time, about: end date, in_first: true, usual: true, values: [$context.day_55] }
  - { field: /packages/creative_assignments, usual: true, values: [[{ creative_id: $context.creative_1 }]] }
  - { field: /packages/creatives, usual: true, values: [[$context.inline_1]] }
  - { field: /packages/start_time, about: start date, usual: true, values: [$context.day_35] }
  - { field: /packages/end_time, about: end date, usual: true, values: [$context.day_55] }
  - { field: /paused, usual: true, values: [true] }
  - { field: /packages/paused, usual: true, values: [true] }

# These are tried in a change of a running buy, or of one that is `pending`.
update:
  - field: /packages/creative_assignments
    usual: true
    values:
      - [{ creative_id: $context.creative_1 }, { creative_id: $context.creative_2 }]
      - [{ creative_id: $context.creative_1 }]
  - { field: /packages/creative_assignments, about: removal, usual: true, may_wait: true, values: [[{ creative_id: $context.creative_2 }]] }
  - { field: /paused, about: pause, usual: true, values: [true, false] }
  - { field: /paused, about: resume, usual: true, values: [false, true] }
  - { field: /packages/paused, about: pause, usual: true, values: [true, false] }
  - { field: /packages/paused, about: resume, usual: true, values: [false, true] }
  - { field: /packages/budget, usual: true, values: [$context.budget_1, $context.budget_2] }
  - field: /total_budget
    usual: true
    values:
      - { amount: $context.budget_3, currency: $context.currency }
      - { amount: $context.budget_4, currency: $context.currency }
  - { field: /end_time, about: end date, usual: true, values: [$context.day_65, $context.day_70] }
  - { field: /packages/end_time, about: end date, usual: true, values: [$context.day_50, $context.day_55] }
  - { field: /start_time, about: start date, pending: true, usual: true, values: [$context.day_25, $context.day_20] }
  - { field: /packages/start_time, about: start date, pending: true, usual: true, values: [$context.day_35, $context.day_40] }
  - { field: /packages/creatives, pending: true, usual: true, values: [[$context.inline_2]] }
  - { field: /packages/keyword_targets_add, values: [[{ keyword: maps, match_type: exact }]] }
  - { field: /packages/keyword_targets_remove, values: [[{ keyword: maps, match_type: exact }]] }
  - { field: /packages/negative_keywords_add, values: [[{ keyword: used, match_type: exact }]] }
  - { field: /packages/negative_keywords_remove, values: [[{ keyword: used, match_type: exact }]] }

# These are tried in both, after the rest.
both:
  - { field: /pacing, usual: true, values: [front_loaded, asap] }
  - { field: /packages/pacing, values: [asap, front_loaded] }
  - { field: /daily_budget_cap, values: [$context.cap_2, $context.cap_3] }
  - { field: /packages/daily_budget_cap, values: [$context.cap_1, $context.cap_2] }
  - { field: /packages/impressions, values: [12000, 14000] }
  - { field: /packages/bid_price, values: [$context.bid_1, $context.bid_2] }
  - { field: /packages/bidding/bid_amount, values: [$context.bid_2, $context.bid_1] }
  - { field: /packages/bidding/max_bid, values: [$context.bid_1, $context.bid_2] }
  - { field: /bidding/bid_amount, values: [$context.bid_2, $context.bid_1] }
  - { field: /bidding/max_bid, values: [$context.bid_1, $context.bid_2] }
  - field: /packages/optimization_goals
    values: [[{ kind: metric, metric: clicks }], [{ kind: metric, metric: views }]]
  - field: /frequency_cap
    values:
      - &three_a_day { max_impressions: 3, per: devices, window: { interval: 1, unit: days } }
      - &five_a_day { max_impressions: 5, per: devices, window: { interval: 1, unit: days } }
  - { field: /packages/targeting_overlay/geo_countries, values: [[US, CA], [US, GB]] }
  - { field: /packages/targeting_overlay/geo_countries_exclude, values: [[FR], [DE]] }
  - { field: /packages/targeting_overlay/geo_regions, values: [[US-NY], [US-CA]] }
  - { field: /packages/targeting_overlay/geo_regions_exclude, values: [[US-TX], [US-FL]] }
  - { field: /packages/targeting_overlay/geo_metros, values: [[{ system: nielsen_dma, values: ["501"] }], [{ system: nielsen_dma, values: ["803"] }]] }
  - { field: /packages/targeting_overlay/geo_metros_exclude, values: [[{ system: nielsen_dma, values: ["602"] }], [{ system: nielsen_dma, values: ["623"] }]] }
  - { field: /packages/targeting_overlay/geo_postal_areas, values: [[{ system: us_zip, values: ["10001"] }], [{ system: us_zip, values: ["10002"] }]] }
  - { field: /packages/targeting_overlay/geo_postal_areas_exclude, values: [[{ system: us_zip, values: ["60601"] }], [{ system: us_zip, values: ["60602"] }]] }
  - { field: /packages/targeting_overlay/device_type, values: [[mobile], [desktop]] }
  - { field: /packages/targeting_overlay/device_type_exclude, values: [[tablet], [ctv]] }
  - { field: /packages/targeting_overlay/device_platform, values: [[ios], [android]] }
  - { field: /packages/targeting_overlay/device_platform_exclude, values: [[windows], [linux]] }
  - { field: /packages/targeting_overlay/browser, values: [[chrome], [safari]] }
  - { field: /packages/targeting_overlay/browser_exclude, values: [[firefox], [edge]] }
  - { field: /packages/targeting_overlay/language, values: [[en], [es]] }
  - { field: /packages/targeting_overlay/daypart_targets, values: [[{ days: [monday], start_hour: 6, end_hour: 10 }], [{ days: [friday], start_hour: 17, end_hour: 22 }]] }
  - { field: /packages/targeting_overlay/frequency_cap, values: [*three_a_day, *five_a_day] }
  - { field: /packages/targeting_overlay/keyword_targets, values: [[{ keyword: tents, match_type: exact }], [{ keyword: boots, match_type: exact }]] }
  - { field: /packages/targeting_overlay/negative_keywords, values: [[{ keyword: free, match_type: exact }], [{ keyword: cheap, match_type: exact }]] }
  - { field: /packages/targeting_overlay/age_restriction, values: [{ min: 21 }, { min: 18 }] }
  - { field: /packages/targeting_overlay/axe_include_segment, values: [certify_a, certify_b] }
  - { field: /packages/targeting_overlay/axe_exclude_segment, values: [certify_c, certify_d] }

# These changes come last, since they alter which packages a buy has, or end it.
last:
  - { field: /new_packages, pending: true, values: [[$context.package]] }
  - { field: /packages/canceled, about: cancellation, pending: true, values: [true] }
  - { field: /canceled, about: cancellation, usual: true, values: [true] }
