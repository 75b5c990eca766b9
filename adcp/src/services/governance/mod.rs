//! Asks the buyer's governance agent before money is committed, for an agent that opts in.

#[cfg(feature = "media-buy")]
pub(crate) mod buys;
#[cfg(feature = "media-buy")]
pub(crate) mod v1;

use crate::server::{Call, Registry};
use crate::services::accounts::Registered;
use crate::types::json::Node;
use crate::types::{ErrorCode, MediaBuyCapabilities, Tool, Wire, tools};
use crate::{Error, Result};

/// The adopter's choice to honour `sync_governance`.
#[derive(Clone, Copy)]
pub(crate) struct Aware;

pub(crate) fn is_aware(registry: &Registry) -> bool {
    registry.setting::<Aware>().is_some()
}

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    // Declaring the capability or the specialism opts in too, so that it is never claimed and not done.
    let declared =
        registry.capability(pointer!(GetAdcpCapabilitiesResponse.media_buy.governance_aware));
    if registry.claims("governance-aware-seller") || declared == Some(&true.into()) {
        registry.settings.insert(Aware);
    }
    if !is_aware(registry) {
        return Ok(());
    }
    #[cfg(feature = "media-buy")]
    if registry.handles(tools::CreateMediaBuy::INFO) {
        let aware = MediaBuyCapabilities::new().governance_aware(true);
        let name = field!(GetAdcpCapabilitiesResponse.media_buy);
        registry.declare([(name, aware.to_value())].into_iter().collect());
    }
    registry.gate(|call| Box::pin(require_context(call)));
    Ok(())
}

/// Whether the call commits money by a tool for which the protocol has no execution check.
fn commits_unchecked(call: Call<'_>) -> bool {
    match call.tool.index {
        #[cfg(feature = "signals")]
        index if index == tools::ActivateSignal::INFO.index => {
            let action = call.input.get(field!(ActivateSignalRequest.action));
            let deactivate = crate::types::ActivateSignalRequestAction::Deactivate;
            action.and_then(Node::as_str) != Some(deactivate.as_str())
        }
        #[cfg(feature = "brand")]
        index if index == tools::AcquireRights::INFO.index => true,
        _ => false,
    }
}

async fn require_context(call: Call<'_>) -> Result<()> {
    let context = call.input.get(field!(CheckGovernanceRequest.governance_context));
    if !commits_unchecked(call) || context.and_then(Node::as_str).is_some() {
        return Ok(());
    }
    let governed = |account: &Registered| account.governance.is_some();
    if call.scope().key.is_some() {
        return Registered::of(call).await?.filter(governed).map_or(Ok(()), |_| Err(no_context()));
    }
    // Leaving the account out must not be a way around its agent.
    if Registered::table(call).all().await?.iter().any(governed) {
        let message = "some of this caller's accounts have a governance agent, so name the account";
        let at = pointer!(ListAccountsRequest.account);
        return Err(Error::new(ErrorCode::AccountRequired, message).at(at));
    }
    Ok(())
}

pub(crate) fn no_context() -> Error {
    Error::new(ErrorCode::PermissionDenied, "this account's governance agent has not approved this")
        .at(pointer!(CheckGovernanceRequest.governance_context))
        .suggestion(
            "Call check_governance on that agent, and send the governance_context that it gives.",
        )
}
