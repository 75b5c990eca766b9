//! The caller's other accounts, for a read that names none.

use super::{Registered, register, require_usable};
use crate::platform::AccountKey;
use crate::server::{Call, Session};
use crate::types::ErrorCode;
use crate::{Error, Result};

/// The most accounts that one read covers, since each is a call to the upstream.
const MOST: usize = 100;

/// Those that the caller has used or provisioned in the call's mode, and may still read.
pub(crate) async fn others(call: Call<'_>) -> Result<Vec<Session>> {
    let registered = Registered::table(call).page(None, MOST + 1).await?;
    if registered.len() > MOST {
        let why = format!("this caller has more than {MOST} accounts, so name one");
        return Err(
            Error::new(ErrorCode::AccountRequired, why).at(pointer!(GetMediaBuysRequest.account))
        );
    }
    let own = call.scope().register_id();
    let mut sessions = Vec::new();
    for (_, account) in registered.into_iter().filter(|(id, _)| *id != own) {
        sessions.extend(readable(call, account.key).await?);
    }
    Ok(sessions)
}

/// The account for `key`, if it is in the call's mode and its status allows the call.
pub(crate) async fn readable(call: Call<'_>, key: Option<AccountKey>) -> Result<Option<Session>> {
    use ErrorCode::{AccountNotFound, AccountSetupRequired, AccountSuspended};
    let Some(session) = register::reopen(call, key, call.mode()).await? else { return Ok(None) };
    match require_usable(call.within(&session)).await {
        Ok(()) => Ok(Some(session)),
        Err(error) => match error.code() {
            AccountNotFound | AccountSetupRequired | AccountSuspended => Ok(None),
            _ => Err(error),
        },
    }
}
