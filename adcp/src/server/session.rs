//! A request's hold on one account: resolved once for each adapter, and in one mode for all of them.

use std::any::{TypeId, type_name};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use super::Engine;
use super::adapter::{Bound, Surroundings};
use super::owners::Owned;
use crate::platform::journal::Journal;
use crate::platform::{AccountKey, Caller, Ctx, Erased, HeldClaim, Job, Origin, Platform};
#[cfg(feature = "media-buy")]
use crate::platform::{Hold, HoldRequest};
use crate::platform::{Scope, Settlement, Step};
use crate::store::Write;
use crate::types::{ErrorCode, Recovery, ToolInfo};
use crate::upstream::{Tally, Trail};
use crate::wire::Version;
use crate::{Error, Result};

/// What one request gathers, across all its accounts.
#[derive(Default)]
pub(crate) struct Work {
    pub trail: Arc<Trail>,
    pub journal: Arc<Journal>,
    pub staged: Mutex<Staged>,
    /// What each service of a deferred call has prepared, by its tool.
    pub prepared: Mutex<Prepared>,
    /// What a task of store format 1 has in place of that.
    pub notes: Mutex<Map<String, Value>>,
    pub touched_overlay: AtomicBool,
}

impl Work {
    /// Drops what was to be committed with an answer that will not be given.
    pub fn discard_staged(&self) {
        *self.staged.lock() = Staged::default();
    }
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
            runs_storyboards: false,
            inherited,
            account,
            version,
            store,
            trail,
            journal: work.journal.clone(),
            follow_up: None,
            request: OnceLock::new(),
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

    /// Resolves the account of stored work again, which must still be the same account in the same mode.
    pub(crate) async fn reopen(&self, origin: &Origin, work: Arc<Work>) -> Result<Session> {
        work.trail.put_in_background();
        let session = self.open(&origin.caller, origin.key.clone(), origin.version, work).await?;
        let account = &session.scope.account;
        let moved = origin.tenant.is_some() && origin.tenant != account.tenant;
        if moved || (account.mode, &account.id) != (origin.mode, &origin.account) {
            let message = "the account has changed since this task began";
            return Err(Error::new(ErrorCode::InvalidState, message)
                .recovery(Recovery::Terminal)
                .cause(format!("a {} task's account is now {}", origin.mode, account.mode)));
        }
        super::observe::account(&tracing::Span::current(), account);
        Ok(session)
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
    /// The same account, for the follow-up work `name`.
    pub fn for_follow_up(&self, name: String) -> Session {
        let again = |bound: &OnceCell<Box<dyn Bound>>| {
            OnceCell::new_with(bound.get().map(|own| own.again()))
        };
        Session {
            scope: Arc::new(self.scope.for_follow_up(name)),
            work: self.work.clone(),
            first: self.first.again(),
            composed: self.composed.iter().map(again).collect(),
        }
    }

    /// A context of its own from the adapter whose platform is `P`.
    pub async fn context<P: Platform>(&self, engine: &Engine) -> Result<Ctx<P>> {
        let adapter = engine.adapters.iter().position(|own| own.platform() == TypeId::of::<P>());
        let unknown = || Error::config(format!("the agent does not serve {}", type_name::<P>()));
        let bound = self.bound(engine, adapter.ok_or_else(unknown)?).await?;
        let context = bound.own_context(self.surroundings(engine)).await?;
        context.downcast().map(|own| *own).map_err(|_| unknown())
    }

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
    pub(super) async fn call_handler(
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
        // A hold has a key of its own and runs out by itself, so a lost one holds up no request.
        Tally::new("")
            .over(self.seller(engine).await?.hold(self.surroundings(engine), request))
            .await
    }

    /// Has that adapter let a reservation go.
    #[cfg(feature = "media-buy")]
    pub async fn release(&self, engine: &Engine, hold: &Hold) -> Result<()> {
        Tally::new("")
            .over(self.seller(engine).await?.release(self.surroundings(engine), hold))
            .await
    }

    #[cfg(feature = "media-buy")]
    async fn seller(&self, engine: &Engine) -> Result<&dyn Bound> {
        let books = <crate::tools::CreateMediaBuy as crate::types::Tool>::INFO;
        self.bound(engine, engine.registry.tools[books.index].adapter.unwrap_or(0)).await
    }

    /// Runs a job's continuation.
    pub(super) async fn call_job(&self, engine: &Engine, job: Job) -> Result<Step> {
        let listed = engine.jobs.iter().find(|(name, _)| *name == job.name);
        let (_, adapter) = listed
            .ok_or_else(|| Error::config(format!("no platform lists the job `{}`", job.name)))?;
        self.bound(engine, *adapter).await?.resume(self.surroundings(engine), job).await
    }

    /// Asks the adapter that serves a held claim's tool what became of it.
    pub async fn reconcile(&self, engine: &Engine, claim: HeldClaim<'_>) -> Result<Settlement> {
        let lost = claim.lost.and_then(|lost| crate::types::tool(&lost.tool));
        let adapter_of = |tool: &ToolInfo| engine.registry.tools[tool.index].adapter;
        let adapter = lost.and_then(adapter_of).or(adapter_of(claim.tool)).unwrap_or(0);
        let asking = self.bound(engine, adapter).await?.reconcile(self.surroundings(engine), claim);
        Tally::new("").over(asking).await
    }
}
