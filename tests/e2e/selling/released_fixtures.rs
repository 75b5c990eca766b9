//! The fixtures and scenarios that the released 3.2 storyboards rely on.

use adcp::prelude::*;
use adcp::server::Spawned;

use super::*;

impl Shop {
    async fn seed(&self, id: &str, fixture: Value) -> Value {
        self.control("seed_product", json!({ "product_id": id, "fixture": fixture })).await
    }

    async fn seed_products(&self, fixtures: &[(&str, Value)]) {
        for (id, fixture) in fixtures {
            let seeded = self.seed(id, fixture.clone()).await;
            assert_eq!(seeded["success"], true, "{seeded}");
        }
    }

    async fn wholesale(&self, request: Value) -> Value {
        self.call("get_products", with(json!({ "buying_mode": "wholesale" }), request)).await
    }

    async fn report(&self, buy: &Value) -> Value {
        let read = self.call("get_media_buy_delivery", json!({ "media_buy_ids": [buy] })).await;
        assert_eq!(read["status"], "completed", "{read}");
        read["media_buy_deliveries"][0].clone()
    }
}

fn of_fixture(id: &str, members: Value) -> Value {
    package(with(json!({ "product_id": id, "pricing_option_id": "default" }), members))
}

#[tokio::test]
async fn seeded_coverage_answers_the_area_filters_and_without_it_they_are_refused() {
    let shop = Shop::mock().await;
    let metro = |code| json!([{ "system": "nielsen_dma", "code": code }]);
    let filters = json!({ "countries": ["MX", "FR"], "metros": metro("602") });
    let compact = json!({ "criteria": { "offer_filters": filters } });
    let refused = shop.wholesale(json!({ "filters": filters })).await;
    assert_eq!(refusal(&refused), ("UNSUPPORTED_FEATURE", "filters.metros"));
    let by_country = json!({ "criteria": { "offer_filters": { "countries": ["MX"] } } });
    let refused = shop.call("list_products", by_country).await;
    assert_eq!(refusal(&refused), ("UNSUPPORTED_FEATURE", "criteria.offer_filters.countries"));

    let covering = |country, code| json!({ "ext": { "training": { "coverage": { "countries": [country], "metros": metro(code) } } } });
    shop.seed_products(&[
        ("wrong_country", covering("US", "602")),
        ("wrong_metro", covering("MX", "506")),
        ("unstated", json!({})),
        ("both", covering("MX", "602")),
    ])
    .await;
    let found = shop.wholesale(json!({ "filters": filters })).await;
    assert_eq!(each(&found["products"], "product_id"), ["both"]);
    assert_eq!(
        each(&shop.call("list_products", compact).await["products"], "product_id"),
        ["both"]
    );
    let nowhere = shop.wholesale(json!({ "filters": { "countries": ["JP"] } })).await;
    assert_eq!(nowhere["products"], json!([]));
}

#[tokio::test]
async fn a_fixture_in_older_words_is_seeded_and_can_be_proposed() {
    let shop = Shop::mock().await;
    let fixture = json!({
        "delivery_type": "guaranteed", "channels": ["display", "native", "audio"],
        "format_options": [{ "format_option_id": "story", "format_kind": "native" }],
    });
    shop.seed_products(&[("stories", fixture)]).await;
    let price = json!({ "product_id": "stories", "pricing_option_id": "least", "fixture": { "floor_price": 9 } });
    shop.control("seed_pricing_option", price).await;
    let product = shop.wholesale(json!({})).await["products"][0].take();
    assert_eq!(product["channels"], json!(["display", "streaming_audio"]));
    assert_eq!(product["format_options"][0]["format_kind"], "native_in_feed");
    assert_eq!(product["pricing_options"][0]["fixed_price"], 9);

    let total = async || {
        let asked = json!({ "brief": "Stories, for USD 2,400.", "criteria": { "product_ids": ["stories"] } });
        let mut proposed = shop.call("request_proposals", asked).await;
        assert_eq!(proposed["outcome"], "proposed", "{proposed}");
        proposed["proposals"][0]["commercial_terms"]["total_budget"]["amount"].take()
    };
    assert_eq!(total().await, 50_000);
    let prepare = json!({ "operation": "prepare", "product_id": "stories" });
    shop.control("compact_product_lifecycle_probe", prepare).await;
    assert_eq!(total().await, 2400);
}

#[tokio::test]
async fn a_later_batch_may_replace_a_product_and_its_price() {
    let shop = Shop::mock().await;
    let price = |amount| {
        let params = json!({ "product_id": "shared", "pricing_option_id": "rate", "fixture": { "fixed_price": amount } });
        shop.control("seed_pricing_option", params)
    };
    for (delivery, amount) in [("guaranteed", 4), ("guaranteed", 5), ("non_guaranteed", 6)] {
        shop.seed_products(&[("shared", json!({ "delivery_type": delivery }))]).await;
        assert_eq!(price(amount).await["success"], true);
        assert_eq!(price(99).await["error"], "INVALID_PARAMS");
        let product = shop.wholesale(json!({})).await["products"][0].take();
        assert_eq!(product["delivery_type"], delivery);
        assert_eq!(each(&product["pricing_options"], "fixed_price"), [amount]);
    }
}

#[tokio::test]
async fn a_batch_stops_leading_when_the_next_test_seeds_its_own_unit() {
    let shop = Shop::mock().await;
    shop.seed_products(&[("left_over", json!({}))]).await;
    let first = async || shop.wholesale(json!({})).await["products"][0]["product_id"].take();
    assert_eq!(first().await, "left_over");
    let unit = with(account("boots.example"), json!({ "operator_unit": { "id": "next-desk" } }));
    let seeded =
        shop.control("seed_account", json!({ "account_id": "next", "fixture": unit })).await;
    assert_eq!(seeded["success"], true, "{seeded}");
    assert_eq!(first().await, PRODUCT);
}

#[tokio::test]
async fn a_product_with_invalid_params_is_found_only_by_validate_input() {
    let shop = Shop::mock().await;
    let params = json!({ "width": 640, "height": 360, "motion_level": "full_motion" });
    let options =
        json!([{ "format_option_id": "still", "format_kind": "image", "params": params }]);
    let seeded = shop.seed("moving_still", json!({ "format_options": options })).await;
    assert!(seeded["message"].as_str().unwrap().contains("neither listed nor sold"), "{seeded}");
    let worse =
        shop.seed("worse", json!({ "format_options": options, "channels": ["pigeon"] })).await;
    assert_eq!(worse["error"], "INVALID_PARAMS");

    let image = json!({ "asset_type": "image", "url": "https://cdn.example/a.png", "width": 1, "height": 1 });
    let request = json!({
        "manifest": { "format_kind": "image", "assets": { "image_main": image } },
        "targets": [{ "kind": "product", "id": "moving_still" }],
    });
    let judged = shop.call("validate_input", request).await;
    assert_eq!(judged["results"][0]["result_kind"], "validated_fail", "{judged}");
    assert!(!shop.wholesale(json!({})).await.to_string().contains("moving_still"));
    let bought = shop.create(json!({ "packages": [of_fixture("moving_still", json!({}))] })).await;
    assert_eq!(refusal(&bought).0, "PRODUCT_NOT_FOUND");
}

#[tokio::test]
async fn a_seeded_calendar_is_never_shown_and_refuses_before_any_write() {
    let shop = Shop::mock().await;
    let day = |day: u32| format!("2098-03-{day:02}T00:00:00Z");
    let booked = json!([{ "start_time": day(10), "end_time": day(12) }]);
    let calendar = json!({ "availability": { "min_bookable_days": 2, "booked_windows": booked } });
    shop.seed_products(&[("masthead", calendar)]).await;
    assert!(shop.wholesale(json!({})).await["products"][0].get("availability").is_none());
    let order = |start, end| json!({ "start_time": day(start), "end_time": day(end), "packages": [of_fixture("masthead", json!({}))] });
    let before = shop.orders().await;
    for (start, end) in [(8, 11), (1, 2)] {
        assert_eq!(refusal(&shop.create(order(start, end)).await).0, "PRODUCT_UNAVAILABLE");
    }
    assert_eq!(shop.orders().await, before);
    shop.book(order(12, 14)).await;
}

#[tokio::test]
async fn a_seeded_place_has_its_own_forecast_and_floor_or_no_inventory() {
    let shop = Shop::open("non_guaranteed", "mock", "demo-acme-outdoor-v1").await;
    let town = json!({ "country": "PT", "system": "geonames", "place_type": "city" });
    let system = json!({ "countries": { "PT": ["city"] }, "current_version": "1", "system_versions": ["1"] });
    let cases = [
        json!({ "value": "11", "outcome": "accepted", "forecast_impressions_mid": 700, "floor_price": 5 }),
        json!({ "value": "22", "outcome": "PRODUCT_UNAVAILABLE" }),
    ];
    let fixture = json!({
        "pricing_options": [{ "floor_price": 2 }],
        "overlay_support": { "geo_places": { "systems": { "geonames": system } } },
        "ext": { "adcp_compliance": { "geo_place_cases": cases.map(|own| with(town.clone(), own)) } },
    });
    shop.seed_products(&[("towns", fixture)]).await;
    let target = |value| json!({ "targeting_overlay": { "geo_places": [with(town.clone(), json!({ "values": [value] }))] } });
    assert!(!shop.wholesale(target("22")).await["products"].to_string().contains("towns"));
    let local = shop.wholesale(target("11")).await["products"][0].take();
    assert_eq!(local["forecast"]["points"][0]["metrics"]["impressions"]["mid"], 700, "{local}");
    let price = &local["pricing_options"][0];
    assert_eq!(price["floor_price"], 5);

    let order = json!({ "product_id": local["product_id"], "pricing_option_id": price["pricing_option_id"], "bid_price": 6 });
    let (buy, id) = shop.book(json!({ "packages": [package(order)] })).await;
    let unavailable = ("PRODUCT_UNAVAILABLE", "packages[0].targeting_overlay.geo_places");
    let empty = of_fixture("towns", with(target("22"), json!({ "bid_price": 6 })));
    assert_eq!(refusal(&shop.create(json!({ "packages": [empty] })).await), unavailable);
    assert_eq!(shop.read(&buy).await["packages"][0]["package_id"], id);
}

#[tokio::test]
async fn a_purged_buy_is_gone_and_its_request_still_replays() {
    let shop = Shop::mock().await;
    let request = json!({ "idempotency_key": "one-key-for-the-purged-buy" });
    let (buy, _) = shop.book(request.clone()).await;
    let (named, orders) = (json!({ "media_buy_id": buy }), shop.orders().await);
    let purged = shop.control("force_media_buy_purge", named.clone()).await;
    assert_eq!(purged["previous_state"], "pending_creatives", "{purged}");
    assert_eq!(purged["current_state"], "purged");

    let listed = shop.call("get_media_buys", json!({ "media_buy_ids": [buy] })).await;
    assert_eq!(listed["media_buys"], json!([]));
    assert_eq!(shop.report(&buy).await, Value::Null);
    assert_eq!(
        refusal(&shop.update(&buy, json!({ "paused": true })).await).0,
        "MEDIA_BUY_NOT_FOUND"
    );
    assert_eq!(shop.control("simulate_delivery", named).await["error"], "NOT_FOUND");
    let replayed = shop.create(request).await;
    assert_eq!((&replayed["media_buy_id"], &replayed["replayed"]), (&buy, &json!(true)));
    assert_eq!(shop.orders().await, orders);
    let unknown = shop.control("force_media_buy_purge", json!({ "media_buy_id": "none" })).await;
    assert_eq!(unknown["error"], "NOT_FOUND");
}

#[tokio::test]
async fn a_revenue_share_spends_only_what_is_simulated() {
    let shop = Shop::mock().await;
    let price = json!({
        "pricing_model": "revenue_share", "event_type": "purchase", "event_source_id": "till",
        "commission_rate": 0.1, "commission_basis_description": "Net sales.",
    });
    shop.seed_products(&[("referrals", json!({ "pricing_options": [price] }))]).await;
    let (buy, _) = shop.book(json!({ "packages": [of_fixture("referrals", json!({}))] })).await;
    let sales = json!({ "media_buy_id": buy, "commissionable_value": 300, "reported_spend": { "amount": 30, "currency": "USD" } });
    shop.control("simulate_delivery", sales).await;
    let report = shop.report(&buy).await;
    assert_eq!([&report["totals"]["spend"], &report["by_package"][0]["spend"]], [30, 30]);
}

#[tokio::test]
async fn vendor_metrics_are_simulated_and_deferred_for_one_package() {
    let shop = Shop::mock().await;
    let metric = |id| json!({ "vendor": { "domain": "gaze.example" }, "metric_id": id });
    let both = [metric("glances"), metric("recall")];
    let reporting = json!({ "reporting_capabilities": { "vendor_metrics": both } });
    shop.seed_products(&[("watched", reporting)]).await;
    let committed = both.map(|own| with(own, json!({ "scope": "vendor" })));
    let order = of_fixture("watched", json!({ "committed_metrics": committed }));
    let (buy, first) = shop.book(json!({ "packages": [order, order] })).await;
    let simulate =
        |more| shop.control("simulate_delivery", with(json!({ "media_buy_id": buy }), more));
    let values = |key: &str| json!({ "vendor_metric_values_by_package": { key: [with(metric("glances"), json!({ "value": 3 }))] } });
    assert_eq!(simulate(values("another")).await["error"], "INVALID_PARAMS");
    let screens = json!({ "dooh_metrics": { "loop_plays": 4 } });
    assert_eq!(simulate(screens).await["error"], "INVALID_PARAMS");

    let deferred = json!({
        "measurement_window": "early",
        "not_yet_measurable_vendor_metrics_by_package": { first.as_str().unwrap(): [metric("recall")] },
    });
    assert_eq!(simulate(with(values(first.as_str().unwrap()), deferred)).await["success"], true);
    let lines = shop.report(&buy).await["by_package"].take();
    assert_eq!(lines[0]["vendor_metric_values"][0]["value"], 3, "{lines}");
    assert_eq!(lines[0]["missing_metrics"], json!([]));
    assert_eq!(each(&lines[1]["missing_metrics"], "metric_id"), ["glances", "recall"]);
    simulate(json!({ "measurement_window": "late" })).await;
    let lines = shop.report(&buy).await["by_package"].take();
    assert_eq!(each(&lines[0]["missing_metrics"], "metric_id"), ["recall"]);
}

#[tokio::test]
async fn a_wholesale_signal_spec_is_dropped_only_with_an_overlay() {
    let mock = MockServer::spawn("signal-marketplace").await.unwrap();
    let request = json!({ "discovery_mode": "wholesale", "signal_spec": "Hikers" });
    let agent = Example::start("signals_agent", mock.url());
    let found = agent.call("demo-acme-outdoor-v1", "get_signals", request.clone()).await;
    assert_eq!(found["ext"]["adcp_overlay"], true, "{found}");
    let to_live =
        |own: String| own.replace("upstream.mock", "upstream.live").replace("\"mock\"", "\"live\"");
    let agent = Example::edited("signals_agent", mock.url(), to_live);
    let refused = agent.call("demo-acme-outdoor-v1", "get_signals", request).await;
    assert_eq!(refusal(&refused), ("INVALID_REQUEST", "signal_spec"));
}

#[tokio::test]
async fn a_governance_agent_is_seeded_and_its_sandbox_callers_still_share_plans() {
    let agent = Example::start("governance_agent", "");
    let sandbox = with(account("boots.example"), json!({ "sandbox": true }));
    let seed = json!({ "account": sandbox, "scenario": "seed_account", "params": { "account_id": "desk", "fixture": sandbox } });
    let seeded = agent.call("demo-acme-outdoor-v1", "comply_test_controller", seed).await;
    assert_eq!(seeded["success"], true, "{seeded}");
    let plan = json!({
        "plan_id": "spring", "brand": { "domain": "boots.example" }, "objectives": "Reach",
        "budget": { "total": 500, "currency": "USD", "reallocation_unlimited": true },
        "flight": { "start": "2020-01-01T00:00:00Z", "end": "2100-01-01T00:00:00Z" },
    });
    let plans = json!({ "idempotency_key": "one-key-for-the-plan", "plans": [plan] });
    agent.call("demo-acme-outdoor-v1", "sync_plans", plans).await;
    let asked = json!({ "plan_ids": ["spring"] });
    let logs = agent.call("demo-acme-outdoor-buyer-v1", "get_plan_audit_logs", asked).await;
    assert_eq!(logs["plans"][0]["plan_id"], "spring", "{logs}");
}

/// A seller with goals and audiences, whose upstream has nothing but what is seeded.
struct Optimizer;

#[adcp::platform]
impl Platform for Optimizer {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("boots", Mode::Mock, ()))
    }
}

#[adcp::platform]
impl Sales for Optimizer {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        done(GetProductsResponse::from_value(&json!({ "products": [], "cache_scope": "public" }))?)
    }

    #[applies(packages(optimization_goals))]
    async fn create_media_buy(
        &self,
        _: CreateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        Err(Error::new(ErrorCode::ProductUnavailable, "this seller books nothing"))
    }

    async fn get_media_buys(&self, _: GetMediaBuysRequest, _: &Ctx<Self>) -> Reply<GetMediaBuys> {
        done(GetMediaBuysResponse::from_value(&json!({ "media_buys": [] }))?)
    }

    async fn get_media_buy_delivery(
        &self,
        _: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let period = ReportingPeriod::new(DateTime::now(), DateTime::now());
        done(GetMediaBuyDeliveryResponse::new(period, Vec::<MediaBuyDelivery>::new()))
    }

    async fn sync_audiences(
        &self,
        req: SyncAudiencesRequest,
        _: &Ctx<Self>,
    ) -> Reply<SyncAudiences> {
        let rows = req.audiences.iter().flatten().map(|own| {
            SyncedAudience::new(&own.audience_id, SyncedAudienceAction::Created).status("ready")
        });
        done(SyncAudiencesSuccess::new(rows))
    }
}

struct Optimizing(Spawned);

impl Optimizing {
    async fn start() -> Optimizing {
        let declared = json!({ "media_buy": {
            "supported_optimization_metrics": ["completed_views"],
            "vendor_metric_optimization": { "supported_targets": ["threshold_rate"] },
            "conversion_tracking": { "per_creative_attribution": true },
        } });
        let keys = ApiKeys::new().key("mock", Caller::new("mock"));
        Optimizing(Server::new(Optimizer, keys).capabilities(declared).spawn().await.unwrap())
    }

    async fn call(&self, tool: &str, request: Value) -> Value {
        let sandbox = with(account("boots.example"), json!({ "sandbox": true }));
        adcp_tests::shop::call(&self.0, "mock", tool, with(json!({ "account": sandbox }), request))
            .await
    }

    async fn control(&self, scenario: &str, params: Value) {
        let request = json!({ "scenario": scenario, "params": params });
        let answer = self.call("comply_test_controller", request).await;
        assert_eq!(answer["success"], true, "{answer}");
    }

    async fn seed_buy(&self, package: Value) {
        let fixture =
            json!({ "packages": [with(json!({ "package_id": "line", "budget": 100 }), package)] });
        self.control("seed_media_buy", json!({ "media_buy_id": "buy", "fixture": fixture })).await;
    }
}

#[tokio::test]
async fn a_seeded_product_optimizes_for_what_the_agent_declares() {
    let agent = Optimizing::start().await;
    agent.control("seed_product", json!({ "product_id": "reel" })).await;
    let catalog =
        json!({ "vendor": { "domain": "gaze.example" }, "metrics": [{ "metric_id": "glances" }] });
    agent.control("seed_measurement_catalog", catalog).await;
    let goal =
        json!({ "kind": "metric", "metric": "completed_views", "view_duration_seconds": 77 });
    let order = json!({
        "brand": { "domain": "boots.example" }, "start_time": "asap", "end_time": "2099-06-30T00:00:00Z",
        "packages": [of_fixture("reel", json!({ "optimization_goals": [goal] }))],
    });
    assert_eq!(
        refusal(&agent.call("create_media_buy", order).await),
        ("INVALID_REQUEST", "packages[0].optimization_goals[0].view_duration_seconds")
    );
}

#[tokio::test]
async fn simulated_conversions_have_a_value_and_are_divided_among_creatives() {
    let agent = Optimizing::start().await;
    let source =
        json!({ "event_source_id": "till", "event_type": "purchase", "value_field": "sum" });
    let goal = json!({ "kind": "event", "event_sources": [source], "target": { "kind": "per_ad_spend", "value": 2 } });
    agent
        .seed_buy(json!({ "optimization_goals": [goal], "creative_assignments": ["red", "blue"] }))
        .await;
    let spend = json!({ "amount": 50, "currency": "USD" });
    agent
        .control(
            "simulate_delivery",
            json!({ "media_buy_id": "buy", "conversions": 5, "reported_spend": spend }),
        )
        .await;
    let read = agent.call("get_media_buy_delivery", json!({ "media_buy_ids": ["buy"] })).await;
    let report = &read["media_buy_deliveries"][0];
    assert_eq!(
        [&report["totals"]["conversion_value"], &report["totals"]["roas"]],
        [500, 10],
        "{read}"
    );
    let creatives = &report["by_package"][0]["by_creative"];
    assert_eq!(each(creatives, "creative_id"), ["red", "blue"]);
    assert_eq!(each(creatives, "conversions"), [3, 2]);
}

#[tokio::test]
async fn a_buy_is_impaired_while_its_audience_is_forced_into_suspension() {
    let agent = Optimizing::start().await;
    let member = json!({ "external_id": "one", "hashed_email": "a".repeat(64) });
    agent
        .call(
            "sync_audiences",
            json!({ "audiences": [{ "audience_id": "fans", "add": [member] }] }),
        )
        .await;
    agent.seed_buy(json!({ "targeting_overlay": { "audience_include": ["fans"] } })).await;
    let after = async |status| {
        let params = json!({ "audience_id": "fans", "status": status, "reason": "ttl_expired" });
        agent.control("force_audience_status", params).await;
        agent.call("get_media_buys", json!({ "media_buy_ids": ["buy"] })).await["media_buys"][0]
            .take()
    };
    let impaired = after("suspended").await;
    assert_eq!(impaired["health"], "impaired", "{impaired}");
    let shown = &impaired["impairments"][0];
    assert_eq!(
        json!([
            shown["resource_id"],
            shown["package_ids"],
            shown["reason_code"],
            shown["transition"]
        ]),
        json!(["fans", ["line"], "ttl_expired", { "to": "suspended" }])
    );
    assert_eq!(after("suspended").await["impairments"], impaired["impairments"]);
    let healthy = after("ready").await;
    assert_eq!((&healthy["health"], &healthy["impairments"]), (&json!("ok"), &json!([])));
}
