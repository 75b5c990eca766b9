//! The context that a handler borrows.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Account, Caller, Platform, Records, Scope, TaskRef};
use crate::mode::{Live, Mode, ModeTag, Proof};
use crate::types::{Tool, Wire};
use crate::upstream::{Connected, Upstream, Usage};
use crate::wire::Version;
use crate::{Error, Result};

/// Marks a context that may be in any mode.
#[derive(Debug)]
pub enum AnyMode {}

/// Marks a context that is sandbox or mock.
#[derive(Debug)]
pub enum TestOnly {}

/// The kinds of context that can be live.
#[diagnostic::on_unimplemented(
    message = "a `TestOnly` context is never live",
    label = "this context is sandbox or mock",
    note = "controller handlers cannot reach live resources"
)]
pub trait MayBeLive {}

#[diagnostic::do_not_recommend]
impl MayBeLive for AnyMode {}

/// One request's caller, account and upstream. A handler only borrows it, so nothing in it outlives the request.
pub struct Ctx<P: Platform, S = AnyMode> {
    account: Arc<Account<P>>,
    upstream: Arc<P::Upstream>,
    scope: Arc<Scope>,
    state: PhantomData<S>,
}

impl<P: Platform> Ctx<P> {
    pub(crate) fn new(
        account: Arc<Account<P>>,
        (client, meter): Connected<P::Upstream>,
        scope: Arc<Scope>,
    ) -> Result<Self> {
        let headers = crate::upstream::trace::pass_on(account.headers.clone()?);
        let usage = Usage { headers, trail: scope.trail.clone(), meter };
        let upstream = match client.for_request(&usage) {
            Some(scoped) => Arc::new(scoped),
            None if P::Upstream::REPORTS_CALLS => {
                return Err(Error::config("a client that reports its calls needs `for_request`"));
            }
            None => client,
        };
        Ok(Ctx { account, upstream, scope, state: PhantomData })
    }

    /// This context as a test one, unless it is live.
    pub(crate) fn test_only(&self) -> Option<Ctx<P, TestOnly>> {
        self.mode().is_test().then(|| Ctx {
            account: self.account.clone(),
            upstream: self.upstream.clone(),
            scope: self.scope.clone(),
            state: PhantomData,
        })
    }
}

impl<P: Platform, S> Ctx<P, S> {
    /// The client for the upstream of the account's mode.
    pub fn upstream(&self) -> &P::Upstream {
        if !P::Upstream::REPORTS_CALLS {
            self.scope.trail.may_have_written();
        }
        &self.upstream
    }

    /// The account, which dereferences to your own record of it.
    pub fn account(&self) -> &Account<P> {
        &self.account
    }

    /// The id to keep the account's buys and creatives under, in the upstream too.
    ///
    /// It is the account's id. A caller's accounts that have an overlay share one holder, because
    /// a storyboard books under one of them and reads under another.
    pub fn holder(&self) -> String {
        self.scope.holder()
    }

    pub(crate) fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Who is calling.
    pub fn caller(&self) -> &Caller {
        &self.scope.caller
    }

    /// The account's mode.
    pub fn mode(&self) -> Mode {
        self.account.mode()
    }

    /// The release that the buyer is served under.
    pub fn version(&self) -> Version {
        self.scope.version
    }

    /// Proof that the account is live, if it is. It opens a [`Gated<Live, _>`](crate::mode::Gated).
    pub fn live(&self) -> Option<Proof<'_, Live>>
    where
        S: MayBeLive,
    {
        self.proof()
    }

    /// Proof that the account is a sandbox one, if it is.
    pub fn sandbox(&self) -> Option<Proof<'_, crate::mode::Sandbox>> {
        self.proof()
    }

    /// Proof that the account is a mock one, if it is.
    pub fn mock(&self) -> Option<Proof<'_, crate::mode::Mock>> {
        self.proof()
    }

    /// A gated resource may write where the SDK cannot see.
    fn proof<M: ModeTag>(&self) -> Option<Proof<'_, M>> {
        Proof::of(self.mode()).inspect(|_| self.scope.trail.may_have_written())
    }

    /// A key for the upstream's own de-duplication. It is the same for every attempt at this request or job,
    /// and the buyer's key cannot be recovered from it. [`Http`](crate::upstream::Http) sends it by itself.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.scope.trail.idempotency_key()
    }

    /// The task that this request becomes if it is deferred. Give it to an upstream that will call back.
    pub fn task(&self) -> &TaskRef {
        self.scope.task()
    }

    /// In a job, the request of the tool `T` that its handler was called for, as the buyer sent it.
    pub fn request<T: Tool>(&self) -> Option<T::Request> {
        let frame = self.scope.request.get().filter(|frame| frame.tool == T::INFO.name)?;
        Wire::from_slice(frame.input.as_bytes()).ok()
    }

    /// The account's records of one kind in the server's store, for what the upstream cannot hold.
    pub fn records<T>(&self, kind: &str) -> Records<'_, T> {
        Records::new(&self.scope, kind)
    }
}
