//! The compact buying tools of 3.2, and proposals, served by an adapter's `get_products`,
//! `create_media_buy` and `update_media_buy`.

mod acceptance;
mod buying;
mod control;
mod facade;
mod feed;
mod listed;
mod mapping;
mod negotiation;
mod plan;
mod planner;
mod probe;
mod revision;

use serde_json::json;

pub use self::planner::Proposals;
use super::Rules;
use super::sales::catalog;
use crate::types::tools::{
    AcceptProposal, BuyProducts, ControlMediaBuy, CreateMediaBuy, DeclineProposals, GetMediaBuys,
    GetProducts, ListProducts, RefineProposals, RequestProposals, UpdateMediaBuy,
};
use crate::types::{Tool, ToolInfo};

const TOOLS: [&ToolInfo; 7] = [
    ListProducts::INFO,
    RequestProposals::INFO,
    RefineProposals::INFO,
    DeclineProposals::INFO,
    BuyProducts::INFO,
    AcceptProposal::INFO,
    ControlMediaBuy::INFO,
];

pub(super) fn install(rules: &mut Rules) {
    // The tools share state, so an adapter that writes one of them writes all that it wants.
    let own = TOOLS.iter().any(|tool| rules.handles(tool));
    if !own && catalog::is_declared_complete(rules) && rules.handles(CreateMediaBuy::INFO) {
        buying(rules);
        if rules.setting::<Proposals>().is_some() {
            proposing(rules);
        }
    } else if rules.setting::<Proposals>().is_some() {
        tracing::error!(
            "no proposals are made: they need create_media_buy, the wholesale buying mode, and no compact tool in the adapter"
        );
    }
    let offered: Vec<_> =
        TOOLS.iter().filter(|tool| rules.offers(tool)).map(|tool| tool.name).collect();
    if !offered.is_empty() {
        rules.declare(json!({ "media_buy": { "lifecycle_tools": offered } }));
    }
}

fn can_control(rules: &Rules) -> bool {
    rules.handles(UpdateMediaBuy::INFO) && rules.handles(GetMediaBuys::INFO)
}

fn buying(rules: &mut Rules) {
    rules.supply::<ListProducts>(|_, call| Box::pin(feed::list(call)));
    rules.supply::<BuyProducts>(|_, call| Box::pin(buying::buy(call)));
    rules.bridge::<CreateMediaBuy, BuyProducts>(|made, call| Box::pin(buying::bought(made, call)));
    if can_control(rules) {
        rules.supply::<ControlMediaBuy>(|_, call| Box::pin(control::control(call)));
        rules.bridge::<UpdateMediaBuy, ControlMediaBuy>(|changed, call| {
            Box::pin(async move { control::controlled(&changed, &call.engine.registry) })
        });
        rules.scenario("compact_direct_buy_lifecycle_probe", |params, call| {
            Box::pin(probe::prepare(params, call))
        });
    }
    if rules.handles(GetMediaBuys::INFO) {
        rules.after::<GetMediaBuys>(|answer, call| Box::pin(plan::show_accepted(answer, call)));
    }
}

fn proposing(rules: &mut Rules) {
    rules.supply::<RequestProposals>(|_, call| Box::pin(negotiation::request(call)));
    rules.supply::<RefineProposals>(|_, call| Box::pin(negotiation::refine(call)));
    rules.supply::<DeclineProposals>(|_, call| Box::pin(negotiation::decline(call)));
    rules.supply::<AcceptProposal>(|_, call| Box::pin(acceptance::accept(call)));
    rules.bridge::<CreateMediaBuy, AcceptProposal>(|made, call| {
        Box::pin(acceptance::booked(made, call))
    });
    rules.bridge::<UpdateMediaBuy, AcceptProposal>(|changed, call| {
        Box::pin(acceptance::amended(changed, call))
    });
    rules.on_task_failure::<AcceptProposal>(|_, call| Box::pin(acceptance::release(call)));

    rules.around::<GetProducts>(|request, next| Box::pin(facade::check_refinements(request, next)));
    rules.after::<GetProducts>(|answer, call| Box::pin(facade::propose(answer, call)));
    rules.around::<CreateMediaBuy>(|request, next| Box::pin(facade::execute(request, next)));
    rules.after::<CreateMediaBuy>(|made, call| Box::pin(facade::executed(made, call)));
    rules.on_task_failure::<CreateMediaBuy>(|_, call| Box::pin(acceptance::release(call)));
    if can_control(rules) {
        rules.scenario("compact_product_lifecycle_probe", |params, call| {
            Box::pin(probe::run(params, call))
        });
    }
    rules.declare(json!({ "media_buy": {
        "supports_proposals": true,
        "proposal_refinement": { "supported_dimensions": revision::DIMENSIONS, "max_alternatives": revision::MAX_ALTERNATIVES },
    }}));
}
