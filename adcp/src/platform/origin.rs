//! Whose a piece of stored work is, so that it can go on with no buyer present.

use serde::{Deserialize, Serialize};

use super::{AccountKey, Caller, Scope};
use crate::mode::Mode;
use crate::wire::Version;

/// What resolves an account again, and what that account must then still be.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub caller: Caller,
    pub key: Option<AccountKey>,
    pub account: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    pub mode: Mode,
    pub version: Version,
}

impl Origin {
    pub fn of(scope: &Scope) -> Origin {
        Origin {
            caller: scope.caller.clone(),
            key: scope.key.clone(),
            account: scope.account.id.clone(),
            tenant: scope.account.tenant.clone(),
            mode: scope.account.mode,
            version: scope.version,
        }
    }
}
