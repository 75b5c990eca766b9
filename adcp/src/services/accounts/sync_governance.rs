//! `sync_governance`. Each account gets a context of its own, so that no handler's call spans modes.

use super::{Registered, key_of, lost_a_write, placed, require_usable};
use crate::server::Call;
use crate::services::governance;
use crate::types::tools::SyncGovernance;
use crate::types::{
    AccountGovernance, SyncGovernanceRequest, SyncGovernanceSuccess, SyncedGovernance,
    SyncedGovernanceAgent, SyncedGovernanceStatus as Status,
};
use crate::{Error, Result};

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
    if let Err(why) = call.engine.outbox.destinations().check(call.mode(), agent.url.as_str()) {
        let at = pointer!(SyncGovernanceRequest.accounts[index].governance_agents[0].url);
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
