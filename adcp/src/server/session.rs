//! A request's hold on one account: resolved once for each adapter, and in one mode for all of them.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use super::Engine;
use super::adapter::{Bound, Surroundings};
use super::owners::Owned;
use crate::platform::{AccountKey, Caller, Erased, HeldClaim, Job, Scope, Settlement, Step};
#[cfg(feature = "media-buy")]
use crate::platform::{Hold, HoldRequest};
use crate::store::Write;
use crate::types::{ErrorCode, ToolInfo};
use crate::upstream::Trail;
use crate::wire::Version;
use crate::{Error, Result};

/// What one request gathers, across all its accounts.
#[derive(Default)]
pub(crate) struct Work {
    pub trail: Arc<Trail>,
    pub staged: Mutex<Staged>,
    /// What each service of a deferred call has prepared, by its tool.
    pub prepared: Mutex<Prepared>,
    /// What a task of store format 1 has in place of that.
    pub notes: Mutex<Map<String, Value>>,
    pub touched_overlay: AtomicBool,
}

pub(crate) type Prepared = std::collections::BTreeMap<String, Box<serde_json::value::RawValue>>;

/// What is committed with the answer.
#[derive(Default)]
pub(crate) struct Staged {
    pub writes: Vec<Write>,
    pub owned: Vec<Owned>,
}

pub(crate) struct Session {
    pub scope: Arc<Scope>,
    pub work: Arc<Work>,
    first: Box<dyn Bound>,
    /// The composed adapters, each resolved when it is first needed.
    composed: Box<[OnceCell<Box<dyn Bound>>]>,
}

impl Engine {
    /// Resolves the account that `caller` means by `key`.
    pub(crate) async fn open(
        &self,
        caller: &Caller,
        mut key: Option<AccountKey>,
        version: Version,
        work: Arc<Work>,
    ) -> Result<Session> {
        let mut resolved = self.resolve(caller, key.as_ref()).await;
        if let (Err(error), Some(AccountKey::Id(id))) = (&resolved, &key)
            && *error.code() == ErrorCode::AccountNotFound
            && let Some(owner) = self.owner_of_account_id(caller, id).await?
        {
            resolved = self.resolve(caller, owner.key.as_ref()).await;
            if resolved.as_ref().is_ok_and(|bound| !owner.is(bound.identity())) {
                return Err(Error::account_not_found());
            }
            key = owner.key;
        }
        let first = resolved?;
        let account = first.identity().clone();
        if key.as_ref().is_some_and(AccountKey::wants_sandbox) && !account.mode.is_test() {
            return Err(Error::account_not_found());
        }
        let pool = self.pool(caller, account.mode);
        let holder = pool.as_ref().unwrap_or(&account.id);
        let inherited = self.inherit(caller, key.as_ref(), &account, holder).await?;
        let (caller, store, trail) = (caller.clone(), self.store.clone(), work.trail.clone());
        let mut scope = Scope {
            caller,
            key,
            pool,
            inherited,
            account,
            version,
            store,
            trail,
            task: OnceLock::new(),
            handed_on: Mutex::default(),
            #[cfg(feature = "media-buy")]
            order: OnceLock::new(),
        };
        if let Some(controller) = self.controller.as_ref().filter(|_| scope.pool.is_some()) {
            controller.wrap_account(&mut scope, &work).await?;
        }
        Ok(Session {
            scope: Arc::new(scope),
            work,
            first,
            composed: self.adapters[1..].iter().map(|_| OnceCell::new()).collect(),
        })
    }

    pub(crate) async fn resolve(
        &self,
        caller: &Caller,
        key: Option<&AccountKey>,
    ) -> Result<Box<dyn Bound>> {
        self.bounded(self.adapters[0].resolve(caller, key, self.default_tenant(caller))).await?
    }
}

impl Session {
    async fn bound(&self, engine: &Engine, adapter: usize) -> Result<&dyn Bound> {
        let Some(slot) = adapter.checked_sub(1).map(|index| &self.composed[index]) else {
            return Ok(&*self.first);
        };
        let resolve = async || {
            let bound = engine.adapters[adapter]
                .resolve(
                    &self.scope.caller,
                    self.scope.key.as_ref(),
                    self.scope.account.tenant.as_deref(),
                )
                .await?;
            let (first, own) = (self.scope.account.mode, bound.identity().mode);
            if first != own {
                return Err(Error::config(format!(
                    "one adapter resolved an account as {first}, and another as {own}"
                )));
            }
            Ok(bound)
        };
        slot.get_or_try_init(resolve).await.map(|bound| &**bound)
    }

    fn surroundings<'a>(&'a self, engine: &'a Engine) -> Surroundings<'a> {
        Surroundings { scope: &self.scope, isolation: &engine.isolation }
    }

    /// Runs the adapter's handler of `tool`.
    pub async fn handle(
        &self,
        engine: &Engine,
        tool: &'static ToolInfo,
        request: Erased,
    ) -> Result<Step> {
        let unsupported = || {
            Error::new(
                ErrorCode::UnsupportedFeature,
                format!("this agent does not offer {}", tool.name),
            )
        };
        let adapter = engine.registry.tools[tool.index].adapter.ok_or_else(unsupported)?;
        self.bound(engine, adapter).await?.handle(self.surroundings(engine), tool, request).await
    }

    /// Asks the adapter that books media buys to reserve inventory.
    #[cfg(feature = "media-buy")]
    pub async fn hold(&self, engine: &Engine, request: &HoldRequest) -> Result<Option<Hold>> {
        self.seller(engine).await?.hold(self.surroundings(engine), request).await
    }

    /// Has that adapter let a reservation go.
    #[cfg(feature = "media-buy")]
    pub async fn release(&self, engine: &Engine, hold: &Hold) -> Result<()> {
        self.seller(engine).await?.release(self.surroundings(engine), hold).await
    }

    #[cfg(feature = "media-buy")]
    async fn seller(&self, engine: &Engine) -> Result<&dyn Bound> {
        let books = <crate::tools::CreateMediaBuy as crate::types::Tool>::INFO;
        self.bound(engine, engine.registry.tools[books.index].adapter.unwrap_or(0)).await
    }

    /// Runs a job's continuation.
    pub async fn resume(&self, engine: &Engine, job: Job) -> Result<Step> {
        let listed = engine.jobs.iter().find(|(name, _)| *name == job.name);
        let (_, adapter) = listed
            .ok_or_else(|| Error::config(format!("no platform lists the job `{}`", job.name)))?;
        self.bound(engine, *adapter).await?.resume(self.surroundings(engine), job).await
    }

    /// Asks the adapter that serves a held claim's tool what became of it.
    pub async fn reconcile(&self, engine: &Engine, claim: HeldClaim<'_>) -> Result<Settlement> {
        let adapter = engine.registry.tools[claim.tool.index].adapter.unwrap_or(0);
        self.bound(engine, adapter).await?.reconcile(self.surroundings(engine), claim).await
    }
}
