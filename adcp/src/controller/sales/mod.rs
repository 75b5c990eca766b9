//! Seeded buys, forced statuses, simulated delivery, and the changes that a test upstream cannot hold.

mod allowances;
mod approvals;
mod held;
mod purge;
mod reads;
mod scenarios;
mod simulated_rows;
mod simulation;
mod vendor_metrics;
mod writes;

use super::{Controller, forced_response};
use crate::server::Registry;
use crate::types::Tool;
use crate::types::tools::{
    CreateMediaBuy, GetMediaBuyDelivery, GetMediaBuys, ListCreatives, UpdateMediaBuy,
};

pub(super) fn install(registry: &mut Registry, controller: &mut Controller) {
    allowances::install(registry);
    if registry.handles(CreateMediaBuy::INFO) {
        registry.wrap_request::<CreateMediaBuy>(|request, call| {
            Box::pin(allowances::create(request, call))
        });
        registry.wrap_handler::<CreateMediaBuy>(|request, call| {
            Box::pin(writes::create(request, call))
        });
        registry
            .wrap_response::<CreateMediaBuy>(|made, call| Box::pin(writes::created(made, call)));
        controller.scenario("force_create_media_buy_arm", |params, call| {
            Box::pin(forced_response::force(params, call, CreateMediaBuy::INFO, "input-required"))
        });
    }
    if registry.handles(UpdateMediaBuy::INFO) {
        registry.wrap_request::<UpdateMediaBuy>(|request, call| {
            Box::pin(allowances::update(request, call))
        });
        registry.wrap_handler::<UpdateMediaBuy>(|request, call| {
            Box::pin(writes::update(request, call))
        });
        registry.wrap_response::<UpdateMediaBuy>(|mut made, call| {
            allowances::warn::<UpdateMediaBuy>(&mut made.ext, call);
            Box::pin(async { Ok(made) })
        });
    }
    // A library alone reads a seeded buy too, for its creatives' assignments, and an agent for
    // content standards is asked about one.
    if registry.handles(GetMediaBuys::INFO)
        || registry.handles(ListCreatives::INFO)
        || super::handles(registry, "list_content_standards")
        || super::handles(registry, "get_media_buy_artifacts")
    {
        controller.scenario("seed_media_buy", |params, call| {
            Box::pin(scenarios::seed_media_buy(params, call))
        });
    }
    if registry.handles(GetMediaBuys::INFO) {
        registry.wrap_handler::<GetMediaBuys>(|request, call| Box::pin(reads::buys(request, call)));
        controller.scenario("force_media_buy_status", |params, call| {
            Box::pin(scenarios::force_media_buy_status(params, call))
        });
        controller
            .scenario("force_media_buy_purge", |params, call| Box::pin(purge::force(params, call)));
    }
    if registry.handles(GetMediaBuyDelivery::INFO) {
        registry.wrap_handler::<GetMediaBuyDelivery>(|request, call| {
            Box::pin(reads::delivery(request, call))
        });
        registry.wrap_response::<GetMediaBuyDelivery>(|report, call| {
            Box::pin(vendor_metrics::excuse_deferred(report, call))
        });
        controller.scenario("simulate_delivery", |params, call| {
            Box::pin(simulation::simulate_delivery(params, call))
        });
        controller.scenario("simulate_budget_spend", |params, call| {
            Box::pin(simulation::simulate_budget_spend(params, call))
        });
        if registry.setting::<crate::services::terms::Settings>().is_some() {
            controller.scenario("grant_makegood", |params, call| {
                Box::pin(super::terms::grant_makegood(params, call))
            });
        }
    }
}
