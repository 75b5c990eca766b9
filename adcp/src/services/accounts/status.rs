//! The check of the account's status that comes before every call.

use super::register::{Registered, Standing, State};
use crate::Result;
use crate::domain::accounts::status::{self, Operation};
use crate::server::Call;
use crate::types::{AccountStatus, Tool, tools};

fn is<T: Tool>(call: Call<'_>) -> bool {
    call.tool.index == T::INFO.index
}

pub(super) async fn gate(call: Call<'_>) -> Result<()> {
    // These are not about the account that the request resolves to.
    let names_its_own = is::<tools::ListAccounts>(call)
        || is::<tools::SyncAccounts>(call)
        || is::<tools::SyncGovernance>(call)
        || is::<tools::ReportUsage>(call);
    let of_the_agent = call.tool.domain == tools::GetAdcpCapabilities::INFO.domain;
    if names_its_own || of_the_agent || call.scope().caller.is_anonymous() {
        return Ok(());
    }
    require_usable(call).await
}

/// Refuses a call that the account's status does not allow, and records any change of that status.
pub(crate) async fn require_usable(call: Call<'_>) -> Result<()> {
    let record = State::of(call).await?;
    let status = record.as_ref().map_or(Standing::Used, |record| record.standing).status(call);
    let stale = match &record {
        Some(record) => record.status != status,
        // An account that is used without being provisioned must still be found by `list_accounts`.
        None => call.tool.mutating && call.scope().key.is_some(),
    };
    if stale {
        Box::pin(Registered::refresh(call)).await?;
    }
    if status == AccountStatus::Active {
        return Ok(());
    }
    status::check(&status, operation(call)?)
}

fn operation(call: Call<'_>) -> Result<Operation> {
    #[cfg(feature = "media-buy")]
    if let Some(operation) = selling(call)? {
        return Ok(operation);
    }
    #[cfg(feature = "signals")]
    if is::<tools::ActivateSignal>(call) {
        let action = call.request::<tools::ActivateSignal>()?.action;
        let stops = action == Some(crate::types::ActivateSignalRequestAction::Deactivate);
        return Ok(if stops { Operation::Oversee } else { Operation::Spend });
    }
    #[cfg(feature = "brand")]
    if is::<tools::AcquireRights>(call) {
        return Ok(Operation::Spend);
    }
    Ok(if is::<tools::GetAccountFinancials>(call) {
        Operation::ReadFinancials
    } else if is::<tools::SyncGovernance>(call) {
        Operation::SyncGovernance
    } else if is::<tools::ReportUsage>(call) {
        Operation::ReportUsage
    } else if call.tool.mutating {
        Operation::Manage
    } else {
        Operation::Read
    })
}

#[cfg(feature = "media-buy")]
fn selling(call: Call<'_>) -> Result<Option<Operation>> {
    let buys = is::<tools::CreateMediaBuy>(call)
        || is::<tools::BuyProducts>(call)
        || is::<tools::AcceptProposal>(call);
    Ok(if buys {
        Some(Operation::Spend)
    } else if is::<tools::UpdateMediaBuy>(call) {
        Some(status::of_update(call.request::<tools::UpdateMediaBuy>()?))
    } else if is::<tools::ControlMediaBuy>(call) {
        Some(status::of_control(call.request::<tools::ControlMediaBuy>()?))
    } else if is::<tools::GetMediaBuys>(call) || is::<tools::GetMediaBuyDelivery>(call) {
        Some(Operation::Oversee)
    } else if is::<tools::GetProducts>(call) || is::<tools::ListProducts>(call) {
        Some(Operation::Manage)
    } else {
        None
    })
}
