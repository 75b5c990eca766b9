//! One call of one tool for one account, as a service sees it.

use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;

use super::registry::{Attached, Flow};
use super::service::agreement_of;
use super::{Engine, Session};
use crate::domain::fields::Fields;
use crate::mode::Mode;
use crate::platform::{AccountKey, Deferred, Erased, Frame, Output, Scope, Step, TaskRef};
use crate::store::{Table, Write};
use crate::types::json::{Doc, Node};
use crate::types::{Idempotency, Tool, ToolInfo, Wire};
use crate::upstream::Effect;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub engine: &'a Engine,
    pub session: &'a Session,
    pub tool: &'static ToolInfo,
    /// The request as it came, already validated. A resumed task has it too.
    pub input: Node<'a>,
}

/// Who is calling, and for what.
impl<'a> Call<'a> {
    /// The caller, account, version and upstream trail.
    pub fn scope(self) -> &'a Scope {
        &self.session.scope
    }

    pub fn mode(self) -> Mode {
        self.scope().account.mode
    }

    /// The request as it came, read again, without the fields that the schema does not define.
    pub fn request<T: Tool>(self) -> Result<T::Request> {
        Ok(Wire::read_defined(self.input)?)
    }

    /// The request's `account`, to pass on in a call of another handler.
    pub fn named_account(self) -> Option<crate::types::AccountRef> {
        let account = self.input.get(field!(ListAccountsRequest.account))?;
        let account = crate::types::AccountRef::read_defined(account).ok();
        account.filter(|account| !matches!(account, crate::types::AccountRef::Unrecognized(_)))
    }

    /// Whether an adapter has a handler for `T`.
    pub fn handles<T: Tool>(self) -> bool {
        self.engine.registry.handles(T::INFO)
    }

    /// The setting of this type that holds for the account.
    pub fn setting<S: Send + Sync + 'static>(self) -> Option<&'a S> {
        let registry = &self.engine.registry;
        let wider = self.scope().pool.as_ref().and_then(|_| registry.allowed_settings.get());
        wider.or_else(|| registry.setting())
    }

    /// What the account's handler of `T` does with each field.
    pub fn fields<T: Tool>(self) -> &'a Fields {
        self.fields_of(T::INFO)
    }

    /// Refuses a request that has a field which the account's handler of `T` does not take.
    pub fn check_fields<T: Tool>(self, request: &T::Request) -> Result<()> {
        self.fields::<T>().check(super::envelope::parsed(&request.to_vec())?.root())
    }

    fn fields_of(self, tool: &ToolInfo) -> &'a Fields {
        self.attached(tool).fields_for(self.scope().pool.is_some())
    }

    fn attached(self, tool: &ToolInfo) -> &'a Attached {
        &self.engine.registry.tools[tool.index]
    }

    fn wrappers(self, tool: &ToolInfo) -> Option<&'a super::overlay::Wrappers> {
        self.scope().pool.as_ref().map(|_| &self.attached(tool).wrappers)
    }

    /// Resolves another account of the same caller, for a request that names several.
    pub async fn account(self, key: AccountKey) -> Result<Session> {
        let scope = self.scope();
        self.engine.open(&scope.caller, Some(key), scope.version, self.session.work.clone()).await
    }

    /// This call for an [account](Self::account) other than its own.
    pub fn within(self, session: &'a Session) -> Call<'a> {
        Call { session, ..self }
    }
}

/// State. A `kind` is part of the stored format.
impl<'a> Call<'a> {
    /// Records of this caller's use of this account, in this mode.
    pub fn of_account<T>(self, kind: &'static str) -> Table<'a, T> {
        Table::new(&self.engine.store, kind, self.scope().of_account())
    }

    /// Records of the account's [holder](crate::platform::Ctx::holder), whoever calls.
    pub fn of_holder<T>(self, kind: &'static str) -> Table<'a, T> {
        Table::new(&self.engine.store, kind, self.scope().holder_scope(&[]))
    }

    /// Records of this caller in this mode, across its accounts.
    pub fn of_caller<T>(self, kind: &'static str) -> Table<'a, T> {
        Table::new(&self.engine.store, kind, self.scope().of_caller())
    }

    /// Marks the answer as one that the overlay changed.
    pub fn touched_overlay(self) {
        self.session.work.touched_overlay.store(true, Ordering::Relaxed);
    }

    /// Commits an unconditional `write` together with the answer or the new task, and not at all on an error.
    /// Reads in this request do not see it. A staged webhook is sent once it is committed.
    pub fn stage(self, write: Write) {
        self.session.work.staged.lock().writes.push(write);
    }

    /// Notes that an id, such as an `account_id`, leads to this account when a later request names it.
    pub fn remember(self, member: &'static str, id: &str) {
        self.session.work.staged.lock().owned.push(super::owners::Owned::new(
            self.scope(),
            member,
            id,
        ));
    }

    /// What a task of store format 1 has in place of its service's prepared value.
    pub fn noted<T: DeserializeOwned>(self, name: &str) -> Result<Option<T>> {
        Ok(self.session.work.notes.lock().get(name).map(T::deserialize).transpose()?)
    }
}

/// Calling handlers.
impl<'a> Call<'a> {
    /// Calls an adapter's handler of `T` without its service.
    pub async fn adapter<T: Tool>(self, request: T::Request) -> Result<Flow<T>> {
        Flow::of(self.handler(T::INFO, Box::new(request)).await?)
    }

    /// For a wrapper of the controller's: calls the handler that it stands in for.
    pub async fn bare_adapter<T: Tool>(self, request: T::Request) -> Result<Flow<T>> {
        Flow::of(self.session.handle(self.engine, T::INFO, Box::new(request)).await?)
    }

    pub(super) fn handler(
        self,
        tool: &'static ToolInfo,
        request: Erased,
    ) -> BoxFuture<'a, Result<Step>> {
        match self.wrappers(tool).and_then(|own| own.handler.as_ref()) {
            Some(wrapper) => wrapper(request, self),
            None => Box::pin(self.session.handle(self.engine, tool, request)),
        }
    }

    /// Has this call carried out by one of `T`, through its service. If that is deferred, this
    /// call's own service finishes when its task ends.
    pub async fn hand_to<T: Tool>(self, request: T::Request) -> Result<Step> {
        let input = request.to_vec();
        let doc = super::envelope::parsed(&input)?;
        let inner = Call { tool: T::INFO, input: doc.root(), ..self };
        let mut step = inner.run(Box::new(request)).await?;
        if let Step::Deferred(deferred) = &mut step {
            let input = inner.input.raw().to_owned();
            deferred.frames.push(Frame { tool: T::INFO.name.to_owned(), input: input.into() });
        }
        Ok(step)
    }

    /// Calls `T` through its service, as if the buyer had, for an answer that comes at once.
    pub async fn ask<T: Tool>(self, request: T::Request) -> Result<T::Output> {
        let input = request.to_vec();
        let doc = Doc::parse(&input).map_err(Error::internal)?;
        Flow::<T>::of(
            Call { tool: T::INFO, input: doc.root(), ..self }.run(Box::new(request)).await?,
        )?
        .done()
    }

    /// Answers `submitted` with a task that no job resumes. It is ended from outside, under `id` if one is given.
    pub fn hold<T: Tool>(self, id: Option<&str>, message: Option<String>) -> Flow<T> {
        if let Some(id) = id {
            self.scope()
                .task
                .get_or_init(|| TaskRef { scope: self.scope().of_caller(), id: id.to_owned() });
        }
        Flow::Waiting(Step::Deferred(Deferred { message, ..Deferred::new(None) }))
    }

    /// Reads an output of the tool that did not come from a handler.
    pub(crate) fn read_output(self, json: &[u8]) -> Result<Box<dyn Output>> {
        let read = self.engine.registry.reader(self.tool)?;
        let doc = Doc::parse(json).map_err(Error::internal)?;
        (read.output)(doc.root())
            .map_err(|error| Error::invalid(error.pointer(), error.to_string()))
    }

    /// Checks the request's fields, and runs the tool's service, or else its handler.
    pub(crate) fn run(self, mut request: Erased) -> BoxFuture<'a, Result<Step>> {
        Box::pin(async move {
            let attached = self.attached(self.tool);
            let journal = &self.scope().journal;
            let is_kept = journal.keeps_calls()
                && self.tool.idempotency == Idempotency::Required
                && !attached.prepares_again();
            let name = is_kept.then(|| journal.next_name(agreement_of(self.tool)));
            // What an earlier attempt agreed is not checked again.
            if name.as_ref().is_none_or(|name| journal.get(name).is_none()) {
                if attached.service.as_ref().is_none_or(|service| !service.checks_fields()) {
                    self.fields_of(self.tool).check(self.input)?;
                }
                if let Some(edit) = self.wrappers(self.tool).and_then(|own| own.request.as_ref()) {
                    request = edit(request, self).await?;
                }
            }
            let step = match &attached.service {
                Some(service) => service.run(request, name, self),
                None => self.handler(self.tool, request),
            };
            match step.await? {
                Step::Done(output) => self.unwrap(output).await.map(Step::Done),
                waiting => Ok(waiting),
            }
        })
    }

    /// Takes a finished response out through any wrapper.
    async fn unwrap(self, output: Box<dyn Output>) -> Result<Box<dyn Output>> {
        match self.wrappers(self.tool).and_then(|own| own.response.as_ref()) {
            Some(edit) => edit(output, self).await.map_err(|error| self.too_late(error)),
            None => Ok(output),
        }
    }

    /// Finishes an output that did not come through [`run`](Self::run).
    pub(crate) async fn complete(self, mut output: Box<dyn Output>) -> Result<Box<dyn Output>> {
        if let Some(service) = &self.attached(self.tool).service {
            output = service.complete(output, self).await?;
        }
        self.unwrap(output).await
    }

    /// The handler has succeeded, so this failure does not show that nothing happened.
    pub fn too_late(self, error: Error) -> Error {
        self.scope().journal.attempt().is_unfinished = true;
        error
    }

    /// How far the request may have changed the upstream, in this attempt and those before it.
    pub fn effect(self) -> Effect {
        self.scope().trail.effect().max(self.scope().journal.effect())
    }

    /// Whether a request that has ended with this error, or with a question, has left something to finish or undo.
    pub fn is_unfinished(self, error: Option<&Error>) -> bool {
        let journal = &self.scope().journal;
        let (is_cut_short, is_settled) = {
            let attempt = journal.attempt();
            (attempt.is_unfinished, attempt.is_settled)
        };
        match self.effect() {
            _ if is_settled => false,
            _ if journal.attempt().must_go_on && error.is_some_and(Error::may_pass) => true,
            Effect::Unknown => true,
            Effect::Written => is_cut_short || error.is_some_and(|error| !error.is_deliberate()),
            // A handler may have written where the SDK cannot see.
            Effect::None => is_cut_short && (!journal.keeps_calls() || journal.has_answer()),
        }
    }
}
