//! A live seller that optimizes, shares budgets, and has audiences, event sources and signals.

use std::sync::Arc;

use adcp::prelude::*;
use adcp::server::Spawned;
use adcp_tests::shop::call;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{account, with};

#[derive(Default)]
pub struct Books {
    /// When the one buy was confirmed, if it has been.
    pub confirmed_at: Option<&'static str>,
    pub packages: usize,
    /// Each request to book or change, and the budget of each line of its order.
    pub writes: Vec<(Value, Vec<f64>)>,
    /// The status of the audience `members`. With none, audiences cannot be listed.
    pub audience: Option<&'static str>,
    pub report_end: &'static str,
}

#[derive(Clone, Default)]
struct Seller(Arc<Mutex<Books>>);

pub struct Optimizer {
    agent: Spawned,
    pub books: Arc<Mutex<Books>>,
}

pub const CONFIRMED: &str = "2026-03-01T10:00:00Z";

pub fn vendor_metric(id: &str) -> Value {
    json!({ "vendor": { "domain": "gaze.example" }, "metric_id": id })
}

impl Optimizer {
    pub async fn start(features: Value) -> Optimizer {
        let (seller, keys) = (Seller::default(), ApiKeys::new().key("live", Caller::new("live")));
        let books = seller.0.clone();
        books.lock().confirmed_at = Some(CONFIRMED);
        let accepted = json!({ "any_of": [{ "kind": "agent_url", "agent_url": "https://rules.example/mcp" }] });
        let server = Server::new(seller, keys).capabilities(json!({
            "media_buy": { "features": features },
            "adcp": { "governance_enforcement": { "accepted_governance_agents": accepted } },
        }));
        Optimizer { books, agent: server.spawn().await.unwrap() }
    }

    pub async fn call(&self, tool: &str, request: Value) -> Value {
        let usual = json!({ "account": account("boots.example") });
        call(&self.agent, "live", tool, with(usual, request)).await
    }

    pub async fn create(&self, packages: &[Value], request: Value) -> Value {
        let usual = json!({
            "brand": { "domain": "boots.example" }, "start_time": "asap",
            "end_time": "2099-06-30T00:00:00Z", "packages": Vec::from_iter(packages.iter().map(package)),
        });
        self.call("create_media_buy", with(usual, request)).await
    }

    /// Orders one package with a budget of its own.
    pub async fn order(&self, fields: Value) -> Value {
        self.create(&[with(json!({ "budget": 100 }), fields)], json!({})).await
    }

    pub async fn update(&self, change: Value) -> Value {
        self.call("update_media_buy", with(json!({ "media_buy_id": "buy" }), change)).await
    }

    /// Changes the first package.
    pub async fn change(&self, fields: Value) -> Value {
        self.update(json!({ "packages": [with(json!({ "package_id": "0" }), fields)] })).await
    }

    pub async fn read(&self) -> Value {
        let mut listed = self.call("get_media_buys", json!({ "media_buy_ids": ["buy"] })).await;
        assert_eq!(listed["media_buys"][0]["media_buy_id"], "buy", "{listed}");
        listed["media_buys"][0].take()
    }

    pub fn writes(&self) -> usize {
        self.books.lock().writes.len()
    }
}

pub fn package(fields: &Value) -> Value {
    with(json!({ "product_id": "run", "pricing_option_id": "cpm" }), fields.clone())
}

fn made<W: Wire>(value: Value) -> Result<W> {
    Ok(W::from_value(&value)?)
}

impl Books {
    fn status(&self) -> &'static str {
        if self.confirmed_at.is_some() { "active" } else { "pending_start" }
    }

    /// Makes a package for each line of the order.
    fn write(&mut self, request: &impl Wire, cx: &Ctx<Seller>) -> Value {
        let budgets = Vec::from_iter(cx.order().lines().map(|line| line.budget.to_f64()));
        let first = self.packages;
        self.packages += budgets.len();
        self.writes.push((request.to_value(), budgets));
        self.rows(first)
    }

    fn rows(&self, first: usize) -> Value {
        (first..self.packages).map(|id| json!({ "package_id": id.to_string() })).collect()
    }
}

#[adcp::platform]
impl Platform for Seller {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("boots", Mode::Live, ()))
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        let mut run = adcp_tests::buyer::product("run");
        let reports = &mut run["reporting_capabilities"];
        reports["available_metrics"] = json!(["impressions", "clicks"]);
        reports["vendor_metrics"] = json!(["dwell", "glances"].map(vendor_metric));
        let targets = json!({ "supported_targets": ["threshold_rate"] });
        let supported = [with(vendor_metric("dwell"), targets), vendor_metric("recall")];
        run["vendor_metric_optimization"] = json!({ "supported_metrics": supported });
        let catalog = json!({ "countries": { "PT": ["city"] }, "current_version": "b", "system_versions": ["a", "b"] });
        let places = json!({ "systems": { "geonames": catalog } });
        let hikers = json!({ "scope": "product", "signal_id": "hikers" });
        let local = with(
            adcp_tests::buyer::product("local"),
            json!({
                "overlay_support": { "geo_places": places, "geo_places_exclude": places },
                "signal_targeting_allowed": true,
                "signal_targeting_options": [{ "signal_ref": hikers, "name": "Hikers", "value_type": "binary" }],
            }),
        );
        done(made::<GetProductsResponse>(
            json!({ "products": [run, local], "cache_scope": "public" }),
        )?)
    }

    #[applies(
        budget_allocation,
        packages(
            pacing,
            min_spend_target,
            optimization_goals,
            targeting_overlay(
                geo_places,
                geo_places_exclude,
                audience_include,
                signal_targeting_groups
            )
        )
    )]
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let mut books = self.0.lock();
        books.packages = 0;
        let packages = books.write(&req, cx);
        done(made::<CreateMediaBuySuccess>(json!({
            "media_buy_id": "buy", "media_buy_status": books.status(), "revision": 1,
            "confirmed_at": books.confirmed_at, "packages": packages,
        }))?)
    }

    #[applies(
        budget_allocation,
        new_packages,
        packages(
            pacing,
            min_spend_target,
            optimization_goals,
            targeting_overlay(geo_places, signal_targeting_groups)
        )
    )]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        let added = self.0.lock().write(&req, cx);
        done(made::<UpdateMediaBuySuccess>(
            json!({ "media_buy_id": "buy", "revision": 1, "affected_packages": added }),
        )?)
    }

    async fn get_media_buys(&self, _: GetMediaBuysRequest, _: &Ctx<Self>) -> Reply<GetMediaBuys> {
        let books = self.0.lock();
        let mut totals = books.writes.iter().map(|(request, _)| &request["total_budget"]["amount"]);
        let row = json!({
            "media_buy_id": "buy", "status": books.status(), "currency": "USD", "revision": 1,
            "total_budget": totals.rfind(|own| own.is_number()), "confirmed_at": books.confirmed_at,
            "packages": books.rows(0),
        });
        done(made::<GetMediaBuysResponse>(json!({ "media_buys": [row] }))?)
    }

    #[applies(requested_metrics)]
    async fn get_media_buy_delivery(
        &self,
        _: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let line = PackageDelivery::new("0", 0.0, "cpm", 5, "USD").impressions(0);
        let totals = MediaBuyDeliveryTotals::new().spend(0.0);
        let period = ReportingPeriod::new("2026-01-01T00:00:00Z", self.0.lock().report_end);
        done(GetMediaBuyDeliveryResponse::new(
            period,
            [MediaBuyDelivery::new("buy", "active", totals, [line])],
        ))
    }

    async fn sync_audiences(&self, _: SyncAudiencesRequest, _: &Ctx<Self>) -> Reply<SyncAudiences> {
        let down = || Error::new(ErrorCode::ServiceUnavailable, "audiences are down");
        let status = self.0.lock().audience.ok_or_else(down)?;
        let row = json!({ "audience_id": "members", "action": "unchanged", "status": status });
        done(made::<SyncAudiencesSuccess>(json!({ "audiences": [row] }))?)
    }

    /// It lists only the source that the seller manages.
    async fn sync_event_sources(
        &self,
        req: SyncEventSourcesRequest,
        _: &Ctx<Self>,
    ) -> Reply<SyncEventSources> {
        let id =
            req.event_sources.iter().flatten().next().map_or("till", |own| &own.event_source_id);
        done(SyncEventSourcesSuccess::new([SyncedEventSource::new(id, "unchanged")]))
    }
}

#[adcp::platform]
impl Signals for Seller {
    async fn get_signals(&self, _: GetSignalsRequest, _: &Ctx<Self>) -> Reply<GetSignals> {
        let signal = json!({
            "signal_ref": { "scope": "product", "signal_id": "campers" }, "signal_agent_segment_id": "1",
            "name": "Campers", "description": "They camp.", "signal_type": "owned", "deployments": [],
        });
        done(made::<GetSignalsResponse>(json!({ "signals": [signal], "cache_scope": "public" }))?)
    }
}
