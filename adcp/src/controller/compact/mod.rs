//! The scenarios of the compact tools, and what their storyboards need beyond the protocol.

mod drafts;
mod holds;
mod probe;

use super::Controller;
use crate::Result;
use crate::domain::twin::twin;
use crate::server::{Call, Registry};
use crate::services::compact::finalize::HoldWrapper;
use crate::services::compact::{Supplied, plans};
use crate::types::tools::{AcceptProposal, RequestProposals};
use crate::types::{AcceptProposalRequest, CreateMediaBuyRequest};

pub(super) fn install(registry: &mut Registry, controller: &mut Controller) {
    let Some(&supplied) = registry.setting::<Supplied>() else { return };
    if supplied.control {
        controller.scenario("compact_direct_buy_lifecycle_probe", |params, call| {
            Box::pin(probe::prepare(params, call))
        });
    }
    if supplied.control && supplied.holds {
        controller.scenario("compact_product_lifecycle_probe", |params, call| {
            Box::pin(probe::run(params, call))
        });
        registry.wrap_response::<RequestProposals>(|own, call| Box::pin(drafts::resize(own, call)));
    }
    if supplied.holds {
        registry.allow_setting(HoldWrapper(|request, call| Box::pin(holds::hold(request, call))));
        registry.wrap_request::<AcceptProposal>(|request, call| Box::pin(signed(request, call)));
    }
}

/// Takes a signature of any insertion order for one of the proposal's own.
async fn signed(
    mut request: AcceptProposalRequest,
    call: Call<'_>,
) -> Result<AcceptProposalRequest> {
    if let Some(signed) = &mut request.io_acceptance
        && let Some(plan) = plans::table(call).get(&request.proposal_id).await?
        && let Some(order) = plan.proposal.insertion_order.filter(|own| own.io_id != signed.io_id)
    {
        signed.io_id = order.io_id;
        call.touched_overlay();
    }
    Ok(request)
}

/// Buys a proposal for its own brand. The official runner discovers under one brand and books under another.
pub(super) async fn rebrand(request: &mut CreateMediaBuyRequest, call: Call<'_>) -> Result<()> {
    if let Some(id) = &request.proposal_id
        && let Some(plan) = plans::table(call).get(id).await?
        && let Some(brand) = plan.brand().filter(|own| own.domain != request.brand.domain)
    {
        request.brand = twin(brand)?;
        call.touched_overlay();
    }
    Ok(())
}
