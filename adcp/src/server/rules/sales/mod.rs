//! The rules of selling media: products, buys and delivery.
//!
//! The upstream is the truth about whatever it reports. The [ledger](Ledger) keeps the rest.

mod across;
mod actions;
mod assigning;
mod booking;
mod brief;
mod buy;
pub(crate) mod catalog;
pub(crate) mod change;
mod create;
mod delivery;
mod discovery;
mod filters;
mod fixtures;
mod flight;
pub(crate) mod formats;
mod ledger;
mod purchase;
mod reading;
mod scenarios;
mod simulation;
pub(crate) mod status;
mod targeting;
mod trafficking;
mod update;

use super::arms;
use serde_json::json;

pub(crate) use actions::ROLLUPS;
pub(crate) use buy::Buy;
pub(crate) use fixtures::Fixtures;
pub(crate) use ledger::Ledger;

use super::Rules;
use crate::server::Call;
use crate::types::tools::{
    CreateMediaBuy, GetMediaBuyDelivery, GetMediaBuys, GetProducts, ListCreatives, SyncCreatives,
    UpdateMediaBuy,
};
use crate::types::{AccountRef, Tool, Wire};

pub(super) fn install(rules: &mut Rules) {
    catalog::install(rules);
    if rules.handles(CreateMediaBuy::INFO) {
        rules.around::<CreateMediaBuy>(|request, next| Box::pin(create::before(request, next)));
        rules.after::<CreateMediaBuy>(|answer, call| Box::pin(booking::after(answer, call)));
        rules.scenario("force_create_media_buy_arm", |params, call| {
            Box::pin(arms::force(params, call, CreateMediaBuy::INFO, "input-required"))
        });
        if rules.handles(SyncCreatives::INFO) {
            rules.declare(
                json!({ "media_buy": { "features": { "inline_creative_management": true } } }),
            );
        }
    }
    if rules.handles(UpdateMediaBuy::INFO) {
        rules.around::<UpdateMediaBuy>(|request, next| Box::pin(update::before(request, next)));
        rules.after::<UpdateMediaBuy>(|answer, call| Box::pin(update::after(answer, call)));
        rules.around::<UpdateMediaBuy>(|request, next| Box::pin(update::of_seeded(request, next)));
        assigning::install(rules);
    }
    // A library alone reads a seeded buy too, for its creatives' assignments.
    if rules.handles(GetMediaBuys::INFO) || rules.handles(ListCreatives::INFO) {
        rules.scenario("seed_media_buy", |params, call| {
            Box::pin(scenarios::seed_media_buy(params, call))
        });
    }
    if rules.handles(GetMediaBuys::INFO) {
        rules.around::<GetMediaBuys>(|request, next| Box::pin(across::buys(request, next)));
        rules.around::<GetMediaBuys>(|request, next| Box::pin(reading::around(request, next)));
        rules.scenario("force_media_buy_status", |params, call| {
            Box::pin(scenarios::force_media_buy_status(params, call))
        });
        if rules.handles(ListCreatives::INFO) {
            rules.declare(json!({ "media_buy": { "propagation_surfaces": ["snapshot"] } }));
        }
    }
    if rules.handles(GetMediaBuyDelivery::INFO) {
        rules.around::<GetMediaBuyDelivery>(|request, next| {
            Box::pin(across::delivery(request, next))
        });
        rules.around::<GetMediaBuyDelivery>(|request, next| {
            Box::pin(delivery::around(request, next))
        });
        rules.scenario("simulate_delivery", |params, call| {
            Box::pin(simulation::simulate_delivery(params, call))
        });
        rules.scenario("simulate_budget_spend", |params, call| {
            Box::pin(simulation::simulate_budget_spend(params, call))
        });
    }
}

/// The request's `account`, to pass on in a call of another handler.
pub(crate) fn named_account(call: Call<'_>) -> Option<AccountRef> {
    AccountRef::read(call.input.get("account")?)
        .ok()
        .filter(|account| !matches!(account, AccountRef::Unrecognized(_)))
}
