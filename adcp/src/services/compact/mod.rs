//! The compact buying tools, and proposals, served by an adapter's `get_products`,
//! `create_media_buy` and `update_media_buy`.

mod accept_proposal;
mod accepted;
mod buy_products;
mod control_media_buy;
mod decline_proposals;
mod execution;
mod feed;
pub(crate) mod finalize;
mod handover;
mod list_products;
mod offering;
pub(crate) mod plans;
mod refine_proposals;
mod request_proposals;
mod v1;

/// What `create_media_buy`, `update_media_buy`, `get_media_buys` and `get_products` do for proposals.
pub(crate) mod hooks {
    pub(crate) use super::accepted::{show_accepted, updated};
    pub(crate) use super::execution::{Execution, expand, recover};
    pub(crate) use super::offering::{check_refinements, propose};
}

use self::handover::Handover;
use super::discovery::catalog;
use crate::domain::fields::Handling;
use crate::domain::proposals::{Proposals, revision, routes};
use crate::server::{Call, Registry};
use crate::types::tools::{
    AcceptProposal, BuyProducts, ControlMediaBuy, CreateMediaBuy, DeclineProposals, GetMediaBuys,
    ListProducts, RefineProposals, RequestProposals, UpdateMediaBuy,
};
use crate::types::{
    MediaBuyCapabilities, MediaBuyCapabilitiesProposalRefinement, Tool, ToolInfo, Wire,
};
use crate::{Error, Result};

const TOOLS: [&ToolInfo; 7] = [
    ListProducts::INFO,
    RequestProposals::INFO,
    RefineProposals::INFO,
    DeclineProposals::INFO,
    BuyProducts::INFO,
    AcceptProposal::INFO,
    ControlMediaBuy::INFO,
];

/// The adapter that implements [`Holds`](crate::platform::Holds), by its index.
#[derive(Clone)]
pub(crate) struct Holder(pub usize);

/// What the SDK supplies. It is a setting only if it supplies any of the tools.
#[derive(Clone, Copy)]
pub(crate) struct Supplied {
    pub control: bool,
    pub proposals: bool,
    pub holds: bool,
}

impl Supplied {
    fn of(call: Call<'_>) -> Option<Supplied> {
        call.engine.registry.setting().copied()
    }
}

/// The adopter's settings, if the SDK makes proposals.
fn settings(call: Call<'_>) -> Option<&Proposals> {
    Supplied::of(call).filter(|own| own.proposals).and(call.engine.registry.setting())
}

fn required_settings(call: Call<'_>) -> Result<&Proposals> {
    settings(call).ok_or_else(|| Error::config("this agent makes no proposals"))
}

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    let mut capabilities = MediaBuyCapabilities::new();
    let proposals = registry.setting::<Proposals>().map(Proposals::validate).transpose()?.is_some();
    let seller = registry.tools[CreateMediaBuy::INFO.index].adapter;
    // The tools share state, so an adapter that writes one of them writes all that it wants.
    let own = TOOLS.iter().any(|tool| registry.handles(tool));
    let mut acceptable = true;
    if !own && seller.is_some() && catalog::is_complete(registry) {
        let supplied = Supplied {
            control: registry.handles(UpdateMediaBuy::INFO) && registry.handles(GetMediaBuys::INFO),
            proposals,
            holds: proposals && registry.setting().map(|Holder(index)| *index) == seller,
        };
        registry.settings.insert(supplied);
        supply_buying(registry, supplied)?;
        if proposals {
            supply_proposals(registry, supplied, &mut capabilities)?;
            acceptable = supplied.holds;
        }
    } else if proposals {
        tracing::error!(
            "no proposals are made: they need create_media_buy, the wholesale buying mode, and no compact tool in the adapter"
        );
    }

    if registry.offers(ListProducts::INFO) {
        // A listing has no proposals to plan, so AdCP has every seller accept this and ignore it.
        let inert = pointer!(ListProductsRequest.criteria.outcome_target);
        let fields = &mut registry.tools[ListProducts::INFO.index].fields;
        fields.declare((Handling::Applies, inert)).map_err(Error::config)?;
    }

    let offered = TOOLS.iter().filter(|tool| registry.offers(tool));
    let offered = offered.filter(|tool| acceptable || tool.index != AcceptProposal::INFO.index);
    let offered: Vec<_> = offered.map(|tool| tool.name).collect();
    if !offered.is_empty() {
        let capabilities = capabilities.lifecycle_tools(offered).to_value();
        let name = field!(GetAdcpCapabilitiesResponse.media_buy);
        registry.declare([(name, capabilities)].into_iter().collect());
    }
    Ok(())
}

fn supply_buying(registry: &mut Registry, supplied: Supplied) -> Result<()> {
    registry.serve::<ListProducts>(|request, call| Box::pin(list_products::serve(request, call)));
    handover::follow_criteria::<ListProducts>(registry)?;
    registry.service::<buy_products::Purchase>();
    Handover::<BuyProducts>::install::<CreateMediaBuy>(registry, routes::BUY_PRODUCTS)?;
    if supplied.control {
        registry.service::<control_media_buy::Control>();
        Handover::<ControlMediaBuy>::install::<UpdateMediaBuy>(
            registry,
            routes::CONTROL_MEDIA_BUY,
        )?;
    }
    Ok(())
}

fn supply_proposals(
    registry: &mut Registry,
    supplied: Supplied,
    capabilities: &mut MediaBuyCapabilities,
) -> Result<()> {
    registry.serve::<RequestProposals>(|request, call| {
        Box::pin(request_proposals::serve(request, call))
    });
    handover::follow_criteria::<RequestProposals>(registry)?;
    registry.service::<refine_proposals::Refine>();
    let revised = [
        pointer!(RefineProposalsRequest.refinements.constraints.total_budget),
        pointer!(RefineProposalsRequest.refinements.constraints.flight),
        pointer!(RefineProposalsRequest.refinements.product_changes),
        pointer!(RefineProposalsRequest.refinements.alternatives),
        pointer!(RefineProposalsRequest.refinements.remove_media_buy_frequency_cap),
    ];
    registry.declare_fields(RefineProposals::INFO, &revised.map(|own| (Handling::Applies, own)))?;
    registry.serve::<DeclineProposals>(|request, call| {
        Box::pin(decline_proposals::serve(request, call))
    });
    // It is served even where nothing can be held, for what an earlier release has committed.
    registry.service::<accept_proposal::Acceptance>();
    Handover::<AcceptProposal>::install::<CreateMediaBuy>(registry, routes::ACCEPT_PROPOSAL)?;

    let refinement = MediaBuyCapabilitiesProposalRefinement::new(revision::DIMENSIONS);
    capabilities.proposal_refinement =
        Some(Box::new(refinement.max_alternatives(revision::MAX_ALTERNATIVES)));
    capabilities.supports_proposals = Some(supplied.holds);
    if !supplied.holds {
        let claim = pointer!(GetAdcpCapabilitiesResponse.media_buy.supports_proposals);
        if registry.capability(claim).is_some_and(|claimed| *claimed == true) {
            return Err(Error::config("supports_proposals needs a platform that implements Holds"));
        }
        tracing::warn!("proposals stay drafts, since the seller does not implement Holds");
    }
    Ok(())
}
