//! The accounts of the callers in a configuration file.

use super::Roster;
use crate::mode::Mode;
use crate::platform::{AccountKey, Caller, NaturalKey, scope_of};
use crate::{Error, Result};

/// The callers of a configuration file, and their accounts. An agent with more of them resolves from its own database.
#[derive(Clone)]
pub struct Directory(pub(super) Roster);

/// An account that a [`Directory`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tenant {
    /// The id that buyers see.
    pub account_id: String,
    /// The account's mode.
    pub mode: Mode,
    /// The upstream's own id for it: a network, a workspace or an operator.
    pub tenant: String,
}

impl Directory {
    /// The account that `who` means by `key`.
    ///
    /// One named by id must be listed for the caller. The home account, and any named by brand and operator,
    /// have the caller's own mode and belong to it alone. If the caller has a `test_mode`, each of those has a
    /// test account beside it, which `sandbox: true` selects.
    pub fn find(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Tenant> {
        let members = self.0.members();
        let caller = members.entries.get(who.name()).ok_or_else(Error::account_not_found)?;
        let own = |key: &NaturalKey| {
            let mode = caller.test_mode.filter(|_| key.sandbox).unwrap_or(caller.mode);
            (key.stable_id(&scope_of(&[&caller.name, &caller.tenant])), mode)
        };
        let (account_id, mode) = match key {
            Some(AccountKey::Id(id)) => {
                (id.clone(), *caller.accounts.get(id).ok_or_else(Error::account_not_found)?)
            }
            Some(AccountKey::Natural(key)) => own(key),
            None => own(&NaturalKey::default()),
        };
        let tenant = caller.test_tenant.as_ref().filter(|_| mode.is_test());
        Ok(Tenant { account_id, mode, tenant: tenant.unwrap_or(&caller.tenant).clone() })
    }
}
