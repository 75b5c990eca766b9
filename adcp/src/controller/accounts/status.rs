//! `force_account_status`.

use serde_json::Value;

use super::forced_statuses;
use crate::controller::fixtures::transition;
use crate::controller::{Refusal, text};
use crate::platform::AccountKey;
use crate::server::{Call, Session};
use crate::services::accounts::Registered;
use crate::types::json::Node;
use crate::types::{AccountStatus, ErrorCode};

pub(super) async fn force(params: Node<'_>, home: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "account_id")?;
    let to = read_status(text(params, "status")?)?;
    let session = test_account(home, AccountKey::Id(id.to_owned())).await?;
    let call = home.within(&session);
    let from = Registered::refresh(call).await?.status;
    if from != to {
        if !can_transition(&from, &to) {
            return Err(Refusal::invalid_transition(from.as_str(), to.as_str()));
        }
        let forced = set_status(call, &to).await?;
        Registered::refresh(home.within(&forced)).await?;
    }
    Ok(transition(from.as_str(), to.as_str()))
}

/// The caller's account `key`, if it has an overlay. A live account looks like a missing one.
pub(super) async fn test_account(call: Call<'_>, key: AccountKey) -> Result<Session, Refusal> {
    match call.account(key).await {
        Ok(session) if session.scope.pool.is_some() => Ok(session),
        Err(error) if *error.code() != ErrorCode::AccountNotFound => Err(error.into()),
        _ => Err(Refusal::not_found("test account")),
    }
}

/// Forces a status, and resolves the account again. Back at the resolver's own status, the overlay lets go.
pub(super) async fn set_status(call: Call<'_>, status: &AccountStatus) -> crate::Result<Session> {
    let scope = call.scope();
    let resolved = call.engine.resolve(&scope.caller, scope.key.as_ref()).await?;
    let own = resolved.identity().status == *status;
    if own {
        forced_statuses(scope).delete(&scope.register_id()).await?;
    } else {
        forced_statuses(scope).put(&scope.register_id(), status).await?;
    }
    let work = call.session.work.clone();
    call.engine.open(&scope.caller, scope.key.clone(), scope.version, work).await
}

pub(super) fn read_status(status: &str) -> Result<AccountStatus, Refusal> {
    match status.into() {
        AccountStatus::Unrecognized(_) => {
            Err(Refusal::invalid_params("that is not an account status"))
        }
        status => Ok(status),
    }
}

/// Whether the account lifecycle has this step.
fn can_transition(from: &AccountStatus, to: &AccountStatus) -> bool {
    use AccountStatus::{Active, Closed, PaymentRequired, PendingApproval, Rejected, Suspended};
    matches!(
        (from, to),
        (PendingApproval, Active | Rejected | PaymentRequired)
            | (Active, PaymentRequired | Suspended | Closed)
            | (PaymentRequired, Active)
            | (Suspended, Active | Closed)
    )
}
