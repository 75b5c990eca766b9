//! A platform with its upstreams, and the same with its type erased.

use std::any::{Any, TypeId};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use crate::domain::fields::Declaration;
use crate::mode::{Live, Mock, Mode, Sandbox, Secret};
use crate::platform::{
    Account, AccountKey, Caller, Ctx, Erased, HeldClaim, Identity, Job, Platform, Provision,
    Reader, Route, Routes, Scope, Settlement, Step,
};
#[cfg(feature = "media-buy")]
use crate::platform::{Hold, HoldRequest};
use crate::types::ToolInfo;
use crate::upstream::{HttpLimits, Isolation, Routing, Target, Upstream};
use crate::{Error, Result};

/// A further platform with upstreams of its own, for [`Server::compose`](super::Server::compose).
pub struct Adapter<P> {
    platform: P,
    pub(super) targets: Vec<Target>,
    quotas: Vec<(Mode, f64)>,
}

impl<P: Platform> Adapter<P> {
    /// An adapter with no upstream yet.
    pub fn new(platform: P) -> Self {
        Adapter { platform, targets: Vec::new(), quotas: Vec::new() }
    }

    /// Sets the upstream of live accounts.
    pub fn live(self, url: impl Into<String>, secret: Secret<Live>) -> Self {
        self.with(Target::new(Some(url.into()), secret))
    }

    /// Sets the upstream of sandbox accounts.
    pub fn sandbox(self, url: impl Into<String>, secret: Secret<Sandbox>) -> Self {
        self.with(Target::new(Some(url.into()), secret))
    }

    /// Sets the upstream of mock accounts.
    pub fn mock(self, url: impl Into<String>, secret: Secret<Mock>) -> Self {
        self.with(Target::new(Some(url.into()), secret))
    }

    /// Keeps this node's calls to each of a mode's upstreams within a rate. See [`Server::quota`](super::Server::quota).
    pub fn quota(mut self, mode: Mode, calls_per_second: f64) -> Self {
        self.quotas.push((mode, calls_per_second));
        self
    }

    fn with(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }

    pub(super) fn erase(self) -> Unstarted {
        Box::new(move |limits, isolation| {
            let routing = Routing::new(self.targets, &self.quotas, limits, isolation)?;
            Ok(Box::new(Arc::new(Started {
                platform: self.platform,
                routes: Routes::of_platform(),
                routing,
            })))
        })
    }
}

/// Checks an adapter's upstreams against the others, and readies it.
pub(super) type Unstarted =
    Box<dyn FnOnce(HttpLimits, &mut Isolation) -> Result<Box<dyn Part>> + Send>;

/// The controller scenarios that an adopter handles.
#[derive(Clone, Copy, Default)]
pub(crate) struct OwnScenarios {
    pub names: &'static [&'static str],
    pub replace_defaults: bool,
}

/// What an adapter says of one of its handlers.
pub(crate) struct Handler {
    pub tool: &'static ToolInfo,
    pub read: Reader,
    pub declarations: &'static [Declaration],
    pub has_steps: bool,
}

/// An adapter, of whichever platform.
pub(crate) trait Part: Send + Sync {
    fn platform(&self) -> TypeId;
    fn tools(&self) -> Vec<Handler>;
    /// Whether its handlers call an upstream that the SDK gives them.
    fn has_upstream(&self) -> bool;
    fn jobs(&self) -> Vec<&'static str>;
    fn scenarios(&self) -> OwnScenarios;
    #[cfg(feature = "media-buy")]
    fn takes_holds(&self) -> bool;
    fn provision<'a>(
        &'a self,
        who: &'a Caller,
        asked: &'a Provision<'a>,
    ) -> BoxFuture<'a, Result<bool>>;
    fn resolve<'a>(
        &'a self,
        who: &'a Caller,
        key: Option<&'a AccountKey>,
        default_tenant: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Box<dyn Bound>>>;
}

/// What a context is made from, when a handler first needs one.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub scope: &'a Arc<Scope>,
    pub isolation: &'a Isolation,
}

/// An adapter with an account that it resolved.
pub(crate) trait Bound: Send + Sync {
    fn identity(&self) -> &Identity;
    /// The same account, with no context yet.
    fn again(&self) -> Box<dyn Bound>;
    /// A `Ctx` of the adapter's platform.
    fn own_context<'a>(
        &'a self,
        at: Surroundings<'a>,
    ) -> BoxFuture<'a, Result<Box<dyn Any + Send>>>;
    fn handle<'a>(
        &'a self,
        at: Surroundings<'a>,
        tool: &'static ToolInfo,
        request: Erased,
    ) -> BoxFuture<'a, Result<Step>>;
    fn resume<'a>(&'a self, at: Surroundings<'a>, job: Job) -> BoxFuture<'a, Result<Step>>;
    #[cfg(feature = "media-buy")]
    fn hold<'a>(
        &'a self,
        at: Surroundings<'a>,
        request: &'a HoldRequest,
    ) -> BoxFuture<'a, Result<Option<Hold>>>;
    #[cfg(feature = "media-buy")]
    fn release<'a>(&'a self, at: Surroundings<'a>, hold: &'a Hold) -> BoxFuture<'a, Result<()>>;
    fn reconcile<'a>(
        &'a self,
        at: Surroundings<'a>,
        claim: HeldClaim<'a>,
    ) -> BoxFuture<'a, Result<Settlement>>;
}

struct Started<P: Platform> {
    platform: P,
    routes: Routes<P>,
    routing: Routing<P::Upstream>,
}

impl<P: Platform> Part for Arc<Started<P>> {
    fn platform(&self) -> TypeId {
        TypeId::of::<P>()
    }

    fn tools(&self) -> Vec<Handler> {
        let handler = |&Route { tool, read, declarations, has_steps, .. }| Handler {
            tool,
            read,
            declarations,
            has_steps,
        };
        self.routes.tools.iter().map(handler).collect()
    }

    fn has_upstream(&self) -> bool {
        P::Upstream::without_endpoint().is_none()
    }

    fn jobs(&self) -> Vec<&'static str> {
        self.routes.jobs.iter().map(|route| route.name).collect()
    }

    fn provision<'a>(
        &'a self,
        who: &'a Caller,
        asked: &'a Provision<'a>,
    ) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.platform.provision(who, asked))
    }

    #[cfg(feature = "media-buy")]
    fn takes_holds(&self) -> bool {
        self.routes.holds.is_some()
    }

    fn scenarios(&self) -> OwnScenarios {
        OwnScenarios {
            names: self.routes.scenarios,
            replace_defaults: self.routes.replaces_scenarios,
        }
    }

    fn resolve<'a>(
        &'a self,
        who: &'a Caller,
        key: Option<&'a AccountKey>,
        default_tenant: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Box<dyn Bound>>> {
        Box::pin(async move {
            let account = self.platform.resolve(who, key).await?;
            let account = Arc::new(match default_tenant {
                Some(tenant) if account.tenant().is_none() => account.with_tenant(tenant),
                _ => account,
            });
            Ok(Box::new(Resolved { adapter: self.clone(), account, context: OnceCell::new() })
                as Box<dyn Bound>)
        })
    }
}

struct Resolved<P: Platform> {
    adapter: Arc<Started<P>>,
    account: Arc<Account<P>>,
    context: OnceCell<Ctx<P>>,
}

impl<P: Platform> Resolved<P> {
    async fn new_context(&self, at: Surroundings<'_>) -> Result<Ctx<P>> {
        let own = self.account.own_upstream.as_ref();
        let client = self.adapter.routing.client(self.account.mode(), own, at.isolation).await?;
        Ctx::new(self.account.clone(), client, at.scope.clone())
    }

    async fn context(&self, at: Surroundings<'_>) -> Result<&Ctx<P>> {
        self.context.get_or_try_init(|| self.new_context(at)).await
    }
}

impl<P: Platform> Bound for Resolved<P> {
    fn identity(&self) -> &Identity {
        &self.account.identity
    }

    fn again(&self) -> Box<dyn Bound> {
        let (adapter, account) = (self.adapter.clone(), self.account.clone());
        Box::new(Resolved { adapter, account, context: OnceCell::new() })
    }

    fn own_context<'a>(
        &'a self,
        at: Surroundings<'a>,
    ) -> BoxFuture<'a, Result<Box<dyn Any + Send>>> {
        Box::pin(async move { Ok(Box::new(self.new_context(at).await?) as Box<dyn Any + Send>) })
    }

    fn handle<'a>(
        &'a self,
        at: Surroundings<'a>,
        tool: &'static ToolInfo,
        request: Erased,
    ) -> BoxFuture<'a, Result<Step>> {
        Box::pin(async move {
            let route =
                self.adapter.routes.tools.iter().find(|route| route.tool.index == tool.index);
            let route = route
                .ok_or_else(|| Error::internal("a call reached an adapter that lacks its tool"))?;
            (route.call)(&self.adapter.platform, request, self.context(at).await?).await
        })
    }

    #[cfg(feature = "media-buy")]
    fn hold<'a>(
        &'a self,
        at: Surroundings<'a>,
        request: &'a HoldRequest,
    ) -> BoxFuture<'a, Result<Option<Hold>>> {
        Box::pin(async move {
            let Some(holds) = &self.adapter.routes.holds else { return Ok(None) };
            (holds.hold)(&self.adapter.platform, request, self.context(at).await?).await
        })
    }

    #[cfg(feature = "media-buy")]
    fn release<'a>(&'a self, at: Surroundings<'a>, hold: &'a Hold) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Some(holds) = &self.adapter.routes.holds else { return Ok(()) };
            (holds.release)(&self.adapter.platform, hold, self.context(at).await?).await
        })
    }

    fn resume<'a>(&'a self, at: Surroundings<'a>, job: Job) -> BoxFuture<'a, Result<Step>> {
        Box::pin(async move {
            let route = self.adapter.routes.jobs.iter().find(|route| route.name == job.name);
            let route = route
                .ok_or_else(|| Error::internal("a job reached an adapter that does not list it"))?;
            (route.resume)(&self.adapter.platform, job.state, self.context(at).await?).await
        })
    }

    fn reconcile<'a>(
        &'a self,
        at: Surroundings<'a>,
        claim: HeldClaim<'a>,
    ) -> BoxFuture<'a, Result<Settlement>> {
        Box::pin(
            async move { self.adapter.platform.reconcile(&claim, self.context(at).await?).await },
        )
    }
}
