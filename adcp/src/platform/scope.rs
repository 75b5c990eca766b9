//! What is known of a request, whichever platform serves it.

use std::sync::{Arc, OnceLock};

use super::journal::Journal;
use super::{AccountKey, Caller, Frame, Identity, TaskRef};
use crate::store::Store;
use crate::types::json;
use crate::upstream::Trail;
use crate::wire::Version;
use crate::wire::digest::short_digest;

/// One request for one account.
pub(crate) struct Scope {
    pub caller: Caller,
    /// What the resolver was asked, which finds the same account again later.
    pub key: Option<AccountKey>,
    pub account: Identity,
    /// The holder that the account shares with the caller's other test accounts, if it has an overlay.
    pub pool: Option<String>,
    /// Whether the account has an overlay and its caller is running storyboards, so that nothing waits for staff.
    pub runs_storyboards: bool,
    pub inherited: Inherited,
    pub version: Version,
    pub store: Store,
    pub trail: Arc<Trail>,
    pub journal: Arc<Journal>,
    /// Names the follow-up work that this scope was made for, which has a task of its own if it is deferred.
    pub follow_up: Option<String>,
    /// The request of the task that a job belongs to: the one that its handler was called for.
    pub request: OnceLock<Frame>,
    /// Set beforehand for a resumed job, and on first use otherwise.
    pub task: OnceLock<TaskRef>,
    /// What a compact tool or a proposal has settled for the handler that carries it out.
    pub handed_on: parking_lot::Mutex<http::Extensions>,
    /// What the request buys, once it has been checked.
    #[cfg(feature = "media-buy")]
    pub order: OnceLock<Arc<crate::domain::order::Order>>,
}

/// Which of an account's records were stored before it had a tenant, and so keep their keys.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Inherited {
    /// Those of its holder.
    pub holder: bool,
    /// Those of this caller's use of it. The keys that its upstream was offered depend on their scope.
    pub own: bool,
    /// Its entry in this caller's register.
    pub register: bool,
}

/// What parts an account's id from its tenant in a [register's id](Scope::register_id).
pub(crate) const TENANT_MARK: char = '\0';

impl Scope {
    /// The store scope of what belongs to this caller in this mode, across its accounts and tenants.
    pub fn of_caller(&self) -> String {
        self.of_caller_in(self.account.mode)
    }

    /// The same, in any mode.
    pub fn of_caller_in(&self, mode: crate::mode::Mode) -> String {
        scope_of(&[self.caller.name(), mode.as_str()])
    }

    /// The store scope of what belongs to this caller's use of this account, in this mode.
    pub fn of_account(&self) -> String {
        self.keyed(
            self.inherited.own,
            &[self.caller.name(), self.account.mode.as_str(), &self.account.id],
        )
    }

    /// The store scope of idempotency keys. A storyboard reuses a key under two brands and means one
    /// account, so among accounts with an overlay only those that are named by id keep theirs apart.
    pub fn of_keys(&self) -> String {
        match (&self.key, &self.pool) {
            (None | Some(AccountKey::Natural(_)), Some(pool)) => self
                .keyed(self.inherited.own, &[self.caller.name(), self.account.mode.as_str(), pool]),
            _ => self.of_account(),
        }
    }

    /// The store scope of what belongs to the account's holder, whoever calls. `more` narrows it.
    pub fn holder_scope(&self, more: &[&str]) -> String {
        let holder = self.pool.as_ref().unwrap_or(&self.account.id);
        self.keyed(self.inherited.holder, &[&[self.account.mode.as_str(), holder], more].concat())
    }

    /// The store scope of the log of this caller's webhooks about one of the holder's things.
    pub fn log_scope(&self, subject: &str) -> String {
        self.keyed(self.inherited.own, &[&self.of_caller(), &self.holder(), subject])
    }

    /// The id of the account's record in a table that lists a caller's accounts. No buyer sees it.
    pub fn register_id(&self) -> String {
        match &self.account.tenant {
            Some(tenant) if !self.inherited.register => {
                format!("{}{TENANT_MARK}{tenant}", self.account.id)
            }
            _ => self.account.id.clone(),
        }
    }

    /// Whether one of this caller's records, which has this account id and tenant, is this account's.
    pub fn is_account(&self, id: &str, tenant: Option<&str>) -> bool {
        let same_tenant = tenant == self.account.tenant.as_deref();
        id == self.account.id && (same_tenant || (tenant.is_none() && self.inherited.own))
    }

    fn keyed(&self, inherited: bool, parts: &[&str]) -> String {
        match &self.account.tenant {
            Some(tenant) if !inherited => in_tenant(tenant, &scope_of(parts)),
            _ => scope_of(parts),
        }
    }

    /// See [`Ctx::holder`](super::Ctx::holder).
    pub fn holder(&self) -> String {
        self.pool.as_ref().unwrap_or(&self.account.id).clone()
    }

    /// The task that this request is, or will become if it is deferred.
    pub fn task(&self) -> &TaskRef {
        self.task.get_or_init(|| {
            // Each attempt at a request names the same task, since an upstream may have been given it.
            let id = match self.journal.id() {
                Some(journal) => {
                    let seed = scope_of(&[journal, self.follow_up.as_deref().unwrap_or_default()]);
                    short_digest(seed.as_bytes(), 16)
                }
                None => uuid::Uuid::new_v4().simple().to_string(),
            };
            TaskRef { scope: self.of_caller(), id: format!("task_{id}") }
        })
    }

    /// The same account, for follow-up work that the SDK has a handler do.
    pub fn for_follow_up(&self, name: String) -> Scope {
        Scope {
            caller: self.caller.clone(),
            key: self.key.clone(),
            account: self.account.clone(),
            pool: self.pool.clone(),
            runs_storyboards: self.runs_storyboards,
            inherited: self.inherited,
            version: self.version,
            store: self.store.clone(),
            trail: self.trail.clone(),
            journal: self.journal.clone(),
            follow_up: Some(name),
            request: OnceLock::new(),
            task: OnceLock::new(),
            handed_on: Default::default(),
            #[cfg(feature = "media-buy")]
            order: OnceLock::new(),
        }
    }
}

/// A store scope within a tenant. It is two lists, and so equals no scope that has none.
pub(crate) fn in_tenant(tenant: &str, scope: &str) -> String {
    scope_of(&[tenant]) + scope
}

/// The tenant of a store scope, and the rest of its parts.
pub(crate) fn parts_of(scope: &str) -> serde_json::Result<(Option<String>, Vec<String>)> {
    let lists = serde_json::Deserializer::from_str(scope).into_iter::<Vec<String>>();
    let mut lists = lists.collect::<Result<Vec<_>, _>>()?;
    let parts = lists.pop().unwrap_or_default();
    Ok((lists.pop().and_then(|mut tenant| tenant.pop()), parts))
}

/// Joins `parts` as a JSON array, so that no two lists give the same store scope.
pub(crate) fn scope_of(parts: &[&str]) -> String {
    let mut text = Vec::with_capacity(parts.iter().map(|part| part.len() + 3).sum::<usize>() + 2);
    text.push(b'[');
    for (index, part) in parts.iter().enumerate() {
        text.extend((index > 0).then_some(b','));
        json::write_str(&mut text, part);
    }
    text.push(b']');
    String::from_utf8(text).expect("JSON text is UTF-8")
}
