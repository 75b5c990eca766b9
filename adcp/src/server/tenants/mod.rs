//! Gives the records that were stored before their account had a tenant to the tenant that made them.
//!
//! The store is surveyed once, for the callers that used each account id. When an account is next
//! opened, the resolver says whose those callers are. If they have one tenant, it is the heir: it
//! keeps the records where they are, so nothing is copied. Otherwise the records are split.

mod split;
mod survey;

use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use self::survey::Survey;
use super::Engine;
use super::config::Roster;
use crate::Result;
use crate::mode::Mode;
use crate::platform::{AccountKey, Caller, Identity, Inherited, scope_of};
use crate::store::{Commit, Key, Write, decode};

const KIND: &str = "inheritance";

/// For how many pairs of a caller and an account the outcome is remembered.
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// Stands for the tenant of an account that has none.
const NO_TENANT: &str = "";

/// What an agent knows of its tenants, and of their older records.
pub(crate) struct Tenants {
    /// The callers of each configuration, with their tenants.
    pub rosters: Vec<Roster>,
    /// The tenant that the operator has named for an account id, where the evidence does not decide.
    heirs: HashMap<String, String>,
    survey: OnceCell<Survey>,
    known: Mutex<LruCache<String, Inherited>>,
}

impl Tenants {
    pub fn new(rosters: Vec<Roster>, heirs: HashMap<String, String>) -> Tenants {
        Tenants {
            rosters,
            heirs,
            survey: OnceCell::new(),
            known: Mutex::new(LruCache::sparse(REMEMBERED)),
        }
    }
}

/// What becomes of the records that one holder has with no tenant.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Inheritance {
    users: Vec<User>,
    /// Whether `heir` has been chosen. The choice stands, because requests have been served by it.
    decided: bool,
    /// The tenant that keeps the records in place.
    heir: Option<String>,
    /// Where there is no heir, the tenant that is given the records which nothing attributes.
    remainder: Option<String>,
    /// Whether there are records to move, for what the other fields say now.
    splitting: bool,
}

/// A caller's use of an account, as the older records show it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct User {
    caller: Caller,
    /// Whether `caller` has its attributes. Some records hold only its name.
    whole: bool,
    key: Option<AccountKey>,
    account: String,
    /// Whether the caller's register has the account under this key.
    registered: bool,
    /// It is none until the resolver has found the account again.
    tenant: Option<String>,
}

impl Inheritance {
    fn key(mode: Mode, holder: &str) -> Key {
        Key::new(KIND, scope_of(&[mode.as_str(), holder]), "users")
    }

    /// Chooses who gets the records. `opener` is the tenant that asks, and `named` is the operator's choice.
    fn decide(&mut self, opener: &str, named: Option<&str>) {
        let tenants: BTreeSet<&str> =
            self.users.iter().filter_map(|user| user.tenant.as_deref()).collect();
        let chosen = match tenants.first().copied() {
            // An account that still has no tenant reads the records where they are.
            Some(NO_TENANT) => Some(NO_TENANT),
            _ if named.is_some() => named,
            Some(only) if tenants.len() == 1 => Some(only),
            None if self.users.is_empty() => Some(opener),
            _ => None,
        };
        let chosen = chosen.map(str::to_owned);
        if !self.decided {
            (self.decided, self.heir) = (true, chosen);
        } else if self.heir.is_none() && self.remainder.is_none() {
            self.remainder = chosen.filter(|tenant| tenant != NO_TENANT);
        }
    }

    /// Whether any tenant has records that it cannot read in place.
    fn is_mixed(&self) -> bool {
        let mut tenants = self.users.iter().map(|user| &user.tenant).filter(|own| own.is_some());
        self.remainder.is_some() || tenants.any(|tenant| *tenant != self.heir)
    }

    fn inherited(&self, caller: &Caller, account: &Identity) -> Inherited {
        let mut uses = self.users.iter().filter(|user| user.caller.name() == caller.name());
        let own = uses.clone().any(|user| user.tenant == account.tenant);
        let registered = uses.find(|user| user.registered && user.account == account.id);
        let register = registered.map_or(own, |user| user.tenant == account.tenant);
        Inherited { holder: self.heir == account.tenant, own, register }
    }
}

impl Engine {
    /// The tenant of those of a caller's accounts that the resolver gives none.
    pub(super) fn default_tenant(&self, caller: &Caller) -> Option<&str> {
        let configured = || self.tenants.rosters.iter().find_map(|own| own.tenant_of(caller));
        self.auth.tenant(caller).or_else(configured)
    }

    /// Which records with no tenant are this account's. Any that it must have moved are moved first.
    pub(super) async fn inherit(
        &self,
        caller: &Caller,
        key: Option<&AccountKey>,
        account: &Identity,
        holder: &str,
    ) -> Result<Inherited> {
        let Some(tenant) = &account.tenant else { return Ok(Inherited::default()) };
        let survey = self.tenants.survey.get_or_try_init(|| Box::pin(survey::once(self))).await?;
        if *survey == Survey::Empty {
            return Ok(Inherited::default());
        }
        let name = scope_of(&[caller.name(), account.mode.as_str(), &account.id, tenant]);
        if let Some(inherited) = self.tenants.known.lock().get(&name) {
            return Ok(*inherited);
        }
        let opener = User {
            caller: caller.clone(),
            whole: true,
            key: key.cloned(),
            account: account.id.clone(),
            registered: false,
            tenant: Some(tenant.clone()),
        };
        let settled =
            Box::pin(self.settle_inheritance(*survey, &opener, account.mode, holder)).await?;
        let inherited = settled.map(|own| own.inherited(caller, account)).unwrap_or_default();
        self.tenants.known.lock().put(name, inherited);
        Ok(inherited)
    }

    /// Each step is one conditional commit, so any node can go on from where another stopped.
    async fn settle_inheritance(
        &self,
        survey: Survey,
        opener: &User,
        mode: Mode,
        holder: &str,
    ) -> Result<Option<Inheritance>> {
        let key = Inheritance::key(mode, holder);
        let named = self.tenants.heirs.get(holder).map(String::as_str);
        loop {
            let record = self.store.get(&key).await?;
            let stored: Inheritance = match &record {
                Some(record) => decode(record)?,
                None if survey == Survey::Impossible => Inheritance::default(),
                None => return Ok(None),
            };
            let mut next = stored.clone();
            let is_opener = |user: &User| user.caller.name() == opener.caller.name();
            if survey == Survey::Impossible && !next.users.iter().any(is_opener) {
                next.users.push(opener.clone());
            }
            for user in next.users.iter_mut().filter(|user| user.tenant.is_none()) {
                if !stored.decided || is_opener(user) {
                    user.tenant = self.tenant_of_user(user, opener, mode).await?;
                }
            }
            next.decide(opener.tenant.as_deref().unwrap_or_default(), named);

            if next != stored {
                next.splitting = next.is_mixed();
            } else if stored.splitting {
                split::run(&self.store, mode, holder, &stored).await?;
                next.splitting = false;
            } else {
                return Ok(Some(stored));
            }
            let write = Write::put(key.clone(), serde_json::to_vec(&next)?);
            let commit = self.store.commit(vec![write.if_unchanged(record.as_ref())]).await?;
            if commit == Commit::Done && !stored.decided && next.heir.is_none() {
                let why = "an account id's older records are not all known to be one tenant's";
                tracing::warn!(account = holder, %mode, "{why}");
            }
        }
    }

    /// Asks the resolver for the account that `user` used. It is none if the caller no longer has it.
    async fn tenant_of_user(
        &self,
        user: &User,
        opener: &User,
        mode: Mode,
    ) -> Result<Option<String>> {
        let present = !user.whole && user.caller.name() == opener.caller.name();
        let caller = if present { &opener.caller } else { &user.caller };
        // An idempotency record does not say how its account was named.
        let mut keys = vec![user.key.clone()];
        if user.key.is_none() && !user.whole {
            keys.push(Some(AccountKey::Id(user.account.clone())));
        }
        keys.extend(present.then(|| opener.key.clone()));
        for key in keys {
            match self.resolve(caller, key.as_ref()).await {
                Ok(bound) => {
                    let found = bound.identity();
                    if (found.mode, &found.id) == (mode, &user.account) {
                        return Ok(Some(found.tenant.clone().unwrap_or_default()));
                    }
                }
                // A resolver may fail in any way for a caller that lacks its attributes.
                Err(error) if error.is_transient() && (user.whole || present) => return Err(error),
                Err(_) => {}
            }
        }
        Ok(None)
    }
}
