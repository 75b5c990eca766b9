//! `sync_governance`. Each account gets a context of its own, so that no handler's call spans modes.

use super::{Registered, key_of, lost_a_write, placed, require_usable};
use crate::domain::accounts::governance_agents;
use crate::server::{Call, Registry};
use crate::services::governance;
use crate::types::tools::SyncGovernance;
use crate::types::{
    AcceptedGovernanceAgents, AccountGovernance, SyncGovernanceRequest, SyncGovernanceSuccess,
    SyncedGovernance, SyncedGovernanceAgent, SyncedGovernanceStatus as Status, Tool,
};
use crate::{Error, Result};

/// Keeps the governance agents that the adopter says it accepts, as a setting.
pub(super) fn install(registry: &mut Registry) -> Result<()> {
    let at = pointer!(
        GetAdcpCapabilitiesResponse.adcp.governance_enforcement.accepted_governance_agents
    );
    let Some(declared) = registry.capability(at).filter(|own| !own.is_null()) else {
        return Ok(());
    };
    let accepted: AcceptedGovernanceAgents = serde_json::from_value(declared.clone())
        .map_err(|fault| Error::config(format!("the capability {at}: {fault}")))?;
    if governance_agents::needs_handler(&accepted) && !registry.handles(SyncGovernance::INFO) {
        let why = "the SDK asks no registry, so a verification needs your own sync_governance";
        return Err(Error::config(format!("the capability {at}: {why}")));
    }
    registry.settings.insert(accepted);
    Ok(())
}

pub(super) async fn serve(
    mut request: SyncGovernanceRequest,
    call: Call<'_>,
) -> Result<SyncGovernanceSuccess> {
    governance::require_enforcement(call)?;
    let mut rows = Vec::new();
    for (index, entry) in std::mem::take(&mut request.accounts).into_iter().enumerate() {
        rows.push(match bind(&request, &entry, index, call).await {
            Ok(row) => row,
            Err(error) if lost_a_write(call) => return Err(error),
            Err(error) => SyncedGovernance::new(entry.account, Status::Failed)
                .errors([placed(error, &pointer!(SyncGovernanceRequest.accounts[index]))]),
        });
    }
    Ok(SyncGovernanceSuccess::new(rows))
}

async fn bind(
    request: &SyncGovernanceRequest,
    entry: &AccountGovernance,
    index: usize,
    home: Call<'_>,
) -> Result<SyncedGovernance> {
    let session = home.account(key_of(&entry.account)?).await?;
    let call = home.within(&session);
    require_usable(call).await?;

    let [agent] = entry.governance_agents.as_slice() else {
        let at = pointer!(SyncGovernanceRequest.accounts[index].governance_agents);
        return Err(Error::invalid(at, "an account has one governance agent"));
    };
    let at = pointer!(SyncGovernanceRequest.accounts[index].governance_agents[0].url);
    if let Some(accepted) = call.setting() {
        governance_agents::check(accepted, &agent.url).map_err(|error| error.at(&at))?;
    }
    if let Err(why) = call.engine.outbox.destinations().check(call.mode(), agent.url.as_str()) {
        return Err(Error::invalid(at, format!("this address is refused: {why}")));
    }

    if call.handles::<SyncGovernance>() {
        let mut request = request.clone();
        request.accounts = vec![entry.clone()];
        let rows = call.adapter::<SyncGovernance>(request).await?.done()?.accounts;
        let row = rows.into_iter().next();
        let row =
            row.ok_or_else(|| Error::config("sync_governance gave no result for its entry"))?;
        if row.status != Status::Synced {
            return Ok(row);
        }
    }
    let keep = |account: &mut Registered| {
        account.governance = Some(agent.clone());
        Ok(())
    };
    Registered::change(call, keep).await?;
    governance::share(call, agent)?;
    Ok(SyncedGovernance::new(entry.account.clone(), Status::Synced)
        .governance_agents([SyncedGovernanceAgent::new(&agent.url)]))
}
