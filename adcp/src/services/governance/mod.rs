//! Holds an account to its governance agent on every tool that commits money.
//!
//! The [gate] verifies the approval of each tool whose price only its handler knows. A media buy's
//! is verified once it is priced, and its agent is then asked about it.

#[cfg(feature = "media-buy")]
pub(crate) mod buys;
#[cfg(feature = "media-buy")]
mod consultation;
#[cfg(feature = "media-buy")]
mod delivery;
mod gate;
mod keys;
#[cfg(feature = "media-buy")]
mod renewal;
#[cfg(feature = "media-buy")]
pub(crate) mod v1;
mod verification;

use serde_json::json;

use crate::platform::AccountKey;
use crate::server::{Call, Registry};
use crate::services::accounts::Registered;
use crate::store::Table;
use crate::types::{ErrorCode, GovernanceAgentRegistration, ToolInfo};
use crate::{Error, Result};

/// The id of the one record of [`last_registered`].
const LAST: &str = "last";

/// The adopter's choices.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    /// Whether `sync_governance` is refused.
    pub is_off: bool,
    /// The tools whose handlers check their price against the approval.
    pub priced: Vec<&'static str>,
}

fn is_off(registry: &Registry) -> bool {
    registry.setting::<Settings>().is_some_and(|own| own.is_off)
}

fn is_priced(registry: &Registry, tool: &ToolInfo) -> bool {
    registry.setting::<Settings>().is_some_and(|own| own.priced.contains(&tool.name))
}

/// It comes after the other services, since what it claims depends on the tools that they offer.
pub(super) fn install(registry: &mut Registry) -> Result<()> {
    registry.settings.insert(keys::Cache::default());
    registry.gate(|call| Box::pin(gate::check(call)));
    #[cfg(feature = "media-buy")]
    registry.timers.push((delivery::TIMER, delivery::fire));

    let priced = registry.setting::<Settings>().map_or(&[][..], |own| &own.priced);
    let is_gated = |name: &str| gate::tools(registry).any(|tool| tool.name == name);
    if let Some(name) = priced.iter().find(|name| !is_gated(name)) {
        let why = "it has no handler here, commits no money, or is priced by the server";
        return Err(Error::config(format!("`checks_price` does not apply to {name}: {why}")));
    }
    if !is_off(registry) {
        declare(registry);
        return Ok(());
    }
    let aware = pointer!(GetAdcpCapabilitiesResponse.media_buy.governance_aware);
    if registry.claims("governance-aware-seller")
        || registry.capability(aware) == Some(&true.into())
    {
        return Err(Error::config("an agent `without_governance` cannot claim to obey it"));
    }
    Ok(())
}

/// Claims enforcement for each tool whose price is checked.
fn declare(registry: &mut Registry) {
    let claim = |tool: &ToolInfo, modes: &[&str]| json!({ "task": tool.name, "modes": modes });
    let priced = gate::tools(registry).filter(|tool| is_priced(registry, tool));
    let signed = priced.map(|tool| claim(tool, &["signed_context"]));
    let online = gate::consulted(registry)
        .map(|tool| claim(tool, &["signed_context", "online_execution_check"]));
    let tasks: Vec<_> = online.chain(signed).collect();
    if !tasks.is_empty() {
        registry.declare(json!({
            "adcp": { field!(AdcpCapabilities.governance_enforcement): { "tasks": tasks } },
            field!(GetAdcpCapabilitiesResponse.experimental_features): ["governance.campaign"],
        }));
    }
    #[cfg(feature = "media-buy")]
    if registry.handles(<crate::tools::CreateMediaBuy as crate::types::Tool>::INFO) {
        let aware = crate::types::MediaBuyCapabilities::new().governance_aware(true);
        registry.declare(json!({ field!(GetAdcpCapabilitiesResponse.media_buy): aware }));
    }
}

/// Refuses a new governance agent if the adopter has turned enforcement off.
pub(crate) fn require_enforcement(call: Call<'_>) -> Result<()> {
    if is_off(&call.engine.registry) {
        let message = "this agent does not consult governance agents, so it registers none";
        return Err(Error::new(ErrorCode::UnsupportedFeature, message));
    }
    Ok(())
}

/// The agent that any caller last registered for the account. It is none for test accounts that share their records.
fn last_registered(call: Call<'_>) -> Option<Table<'_, GovernanceAgentRegistration>> {
    call.scope().pool.is_none().then(|| call.of_holder("governance_agent"))
}

/// Holds the account's other callers and the brand's other accounts to `agent` too, so that neither is a way around it.
pub(crate) fn share(call: Call<'_>, agent: &GovernanceAgentRegistration) -> Result<()> {
    if let Some(table) = last_registered(call) {
        call.stage(table.write(LAST, agent)?);
    }
    if let Some((table, brand)) = of_brand(call) {
        call.stage(table.write(&brand, agent)?);
    }
    Ok(())
}

/// The agent that the caller registered for the account, or else the one that another caller did, or else the brand's.
async fn agent_of(call: Call<'_>) -> Result<Option<GovernanceAgentRegistration>> {
    let mut agent = Registered::governance(call).await?;
    if let (None, Some(table)) = (&agent, last_registered(call)) {
        agent = table.get(LAST).await?;
    }
    if let (None, Some((table, brand))) = (&agent, of_brand(call)) {
        agent = table.get(&brand).await?;
    }
    Ok(agent)
}

/// The agents that the caller has registered, by brand, and the account's brand.
///
/// A buyer makes a new account by naming another currency, unit or operator, which must not take it out of governance.
fn of_brand(call: Call<'_>) -> Option<(Table<'_, GovernanceAgentRegistration>, String)> {
    let Some(AccountKey::Natural(key)) = &call.scope().key else { return None };
    let table = Table::new(&call.engine.store, "governed_brand", call.scope().of_caller());
    (call.mode() != crate::mode::Mode::Mock).then(|| (table, key.brand.to_lowercase()))
}

/// Whether the agent is one that a mock account may name, but that is never contacted.
fn is_out_of_reach(call: Call<'_>, agent: &GovernanceAgentRegistration) -> bool {
    let (mode, destinations) = (call.mode(), call.engine.outbox.destinations());
    let is = mode == crate::mode::Mode::Mock && !destinations.contacts(mode, agent.url.as_str());
    if is {
        let why = crate::wire::destination::Refusal::NotContacted;
        tracing::info!("the account's governance agent is not contacted: {why}");
    }
    is
}

fn no_context() -> Error {
    Error::new(ErrorCode::PermissionDenied, "this account's governance agent has not approved this")
        .at(pointer!(CheckGovernanceRequest.governance_context))
        .suggestion(
            "Call check_governance on that agent, and send the governance_context that it gives.",
        )
}

fn no_agent() -> Error {
    let message = "this account has no governance agent, so the approval cannot be verified";
    Error::new(ErrorCode::PermissionDenied, message)
        .at(pointer!(CheckGovernanceRequest.governance_context))
        .suggestion("Register the agent with sync_governance.")
}
