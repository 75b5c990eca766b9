//! The steps of every call, whichever transport brought it.

use tracing::Instrument;

use super::envelope::{self, Sealed};
use super::idempotency::{self, Begun, Claim, Start};
use super::{Call, Engine, lease, observe, owners, tasks};
use crate::mode::Mode;
use crate::platform::{Caller, Erased, Step};
use crate::schema::Issue;
use crate::store::Write;
use crate::types::json::Node;
use crate::types::tools::{ComplyTestController, GetAdcpCapabilities, GetTaskStatus, ListTasks};
use crate::types::{self, ErrorCode, TOOLS, Tool, ToolInfo};
use crate::upstream::Effect;
use crate::wire::Version;
use crate::{Error, Result};

/// The tools that [`Server::anonymous_discovery`](super::Server::anonymous_discovery) opens.
const DISCOVERY: [&str; 4] =
    ["get_products", "list_products", "list_creative_formats", "get_signals"];

/// Envelope members that every tool accepts, even one whose schema is closed.
const TOLERATED: [&str; 5] = [
    pointer!(SyncAccountsRequest.idempotency_key),
    "/context",
    pointer!(ListAccountsResponse.context_id),
    pointer!(ListAccountsResponse.governance_context),
    pointer!(SyncAccountsRequest.push_notification_config),
];

/// Why a call never reached a tool. The transport answers these in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unserved {
    /// There is no such tool, or none that this caller may know of.
    UnknownTool,
    NeedsCredentials,
}

fn is<T: Tool>(tool: &ToolInfo) -> bool {
    tool.index == T::INFO.index
}

impl Engine {
    /// The mode of the caller's home account, if it has one.
    pub async fn home_mode(&self, caller: &Caller) -> Option<Mode> {
        if caller.is_anonymous() {
            return None;
        }
        Some(self.resolve(caller, None).await.ok()?.identity().mode)
    }

    /// The tools that a caller sees, which depends only on whether its home account is a test one.
    pub fn tools(&self, tester: bool) -> impl Iterator<Item = &'static ToolInfo> {
        TOOLS.iter().filter(move |tool| {
            if is::<ComplyTestController>(tool) {
                tester && self.controller.is_some()
            } else {
                self.registry.offers(tool)
            }
        })
    }

    async fn find(&self, caller: &Caller, name: &str) -> Result<&'static ToolInfo, Unserved> {
        let named = match name {
            "tasks_get" | "tasks/get" => Some(GetTaskStatus::INFO),
            "tasks_list" | "tasks/list" => Some(ListTasks::INFO),
            name => types::tool(name),
        };
        let offered =
            named.filter(|tool| self.registry.offers(tool) && !is::<ComplyTestController>(tool));
        if caller.is_anonymous() {
            let open = |tool: &&ToolInfo| {
                is::<GetAdcpCapabilities>(tool)
                    || (self.anonymous_discovery && DISCOVERY.contains(&tool.name))
            };
            return offered.filter(open).ok_or(Unserved::NeedsCredentials);
        }
        if let Some(tool) = offered {
            return Ok(tool);
        }
        // A made-up name costs the same lookup as the controller's, so that not even time tells them apart.
        let tester =
            self.home_mode(caller).await.is_some_and(Mode::is_test) && self.controller.is_some();
        named.filter(|tool| tester && is::<ComplyTestController>(tool)).ok_or(Unserved::UnknownTool)
    }

    /// Answers a call of the tool `name`.
    pub async fn dispatch(
        &self,
        caller: &Caller,
        name: &str,
        input: Node<'_>,
    ) -> Result<Sealed, Unserved> {
        let tool = self.find(caller, name).await?;
        let watch = observe::Watch::start(tool, caller);
        let pin = input.get(field!(SyncAccountsRequest.adcp_version)).and_then(Node::as_str);
        let major = input.get(field!(SyncAccountsRequest.adcp_major_version));
        let mut version = Version::negotiate(pin, major.and_then(Node::as_i64));
        if let (Err(_), Some(pin), Some(controller)) = (&version, pin, &self.controller)
            && let Some(allowed) = controller.release_for(tool, pin)
            && self.home_mode(caller).await.is_some_and(|mode| self.pool(caller, mode).is_some())
        {
            version = Ok(allowed);
        }
        let version = version.map(|version| version.min(self.newest_release));
        let served = *version.as_ref().unwrap_or(&self.newest_release);
        let answer = match version {
            Ok(version) => {
                self.serve(caller, tool, input, version, &watch)
                    .instrument(watch.span.clone())
                    .await
            }
            Err(error) => Err(error),
        };
        watch.finish(&answer);
        Ok(answer
            .unwrap_or_else(|error| envelope::failure(&error, served))
            .with_context(input.get("context")))
    }

    async fn serve(
        &self,
        caller: &Caller,
        tool: &'static ToolInfo,
        input: Node<'_>,
        version: Version,
        watch: &observe::Watch<'_>,
    ) -> Result<Sealed> {
        self.limits.check_arrays(input)?;
        if is::<ComplyTestController>(tool)
            && let Some(controller) = &self.controller
        {
            return controller.serve(self, caller, input, version).await;
        }
        self.validate(tool, input, version)?;
        if is::<GetAdcpCapabilities>(tool) {
            return self.capabilities_for(self.home_mode(caller).await, input, version);
        }
        let session = owners::open(self, caller, input, version).await?;
        watch.resolved(&session.scope);
        let call = Call { engine: self, session: &session, tool, input };
        tasks::check_webhook(call)?;

        match idempotency::begin(call).await? {
            Begun::Replay(sealed) => Ok(sealed),
            Begun::Unkeyed => self.attempt(call, None, Start::New).await,
            Begun::Claimed(claim, start) => self.attempt(call, Some(claim), start).await,
        }
    }

    /// Reads a valid request into its type.
    pub(super) fn read_request(&self, tool: &ToolInfo, input: Node<'_>) -> Result<Erased> {
        let attached = &self.registry.tools[tool.index];
        let read = self.registry.reader(tool)?;
        (read.request)(input, attached.service.as_ref().is_none_or(|own| own.keeps_undefined()))
            .map_err(|error| Error::invalid(error.pointer(), error.message()))
    }

    /// Makes one attempt at a call, and stores what it comes to.
    pub(super) async fn attempt(
        &self,
        call: Call<'_>,
        claim: Option<Claim>,
        start: Start,
    ) -> Result<Sealed> {
        let request = || self.read_request(call.tool, call.input);
        let work = async {
            match (start, &claim) {
                (Start::Interrupted, Some(claim)) => Box::pin(claim.resume(call, request()?)).await,
                (Start::Settled(step), _) => Box::pin(call.settle(step)).await,
                _ => self.handle(call, request()?).await,
            }
        };
        let renew = || async {
            match &claim {
                Some(claim) => claim.renew(call).await,
                None => Ok(()),
            }
        };
        let mut step = lease::renewing(self.guarded(call.scope(), work), renew).await;
        if step.is_err() {
            step = Box::pin(tasks::or_waiting(call, step)).await;
        }
        if step.is_err()
            && call.scope().journal.attempt().is_out_of_time
            && call.tool.deferrable
            && call.effect() != Effect::None
            && claim.as_ref().is_some_and(|claim| claim.is_covered(call))
        {
            call.session.work.discard_staged();
            step = Ok(Step::Deferred(tasks::continuation()));
        }
        let deferred = matches!(step, Ok(Step::Deferred(_)));
        let answer = match step {
            Ok(step) => conclude(call, step).await,
            Err(error) => Err(error),
        };
        let sealed = match claim {
            Some(claim) => claim.finish(call, answer).await?,
            None => {
                let (sealed, writes) = answer?;
                self.commit(call, &writes).await?;
                sealed
            }
        };
        if deferred {
            self.jobs_due.notify_one();
        }
        Ok(sealed)
    }

    pub(crate) fn validate(
        &self,
        tool: &ToolInfo,
        input: Node<'_>,
        version: Version,
    ) -> Result<()> {
        let Err(mut issues) = self.request_schema(tool)?.validate(input) else { return Ok(()) };
        issues.retain(|issue| {
            issue.keyword != "additionalProperties" || !TOLERATED.contains(&issue.pointer.as_str())
        });
        if let Some(tolerated) = self.registry.tools[tool.index].tolerated {
            issues.retain(|issue| !tolerated(issue));
        }
        match issues.first() {
            None => Ok(()),
            Some(_) if super::compat::admits(version, tool, input, &issues)? => Ok(()),
            Some(Issue { pointer, message, .. }) => {
                let place = if pointer.is_empty() { "the request" } else { pointer };
                Err(Error::new(ErrorCode::InvalidRequest, format!("{place}: {message}"))
                    .issues(issues))
            }
        }
    }

    pub(super) async fn handle(&self, call: Call<'_>, request: Erased) -> Result<Step> {
        for gate in &self.registry.gates {
            gate(call).await?;
        }
        match self.controller.as_ref().and_then(|controller| controller.read_upstream(call)) {
            Some(read) => read.await,
            None => call.run(request).await,
        }
    }
}

/// The answer to a step, and what to commit with it.
async fn conclude(call: Call<'_>, step: Step) -> Result<(Sealed, Vec<Write>)> {
    let journal = &call.scope().journal;
    let (concluded, rest) = match step {
        Step::Done(output) => {
            let sealed = envelope::seal(call, &*output).inspect_err(|_| journal.reopen_last_call());
            (sealed.map(|sealed| (sealed, Vec::new())), journal.closing(false).await)
        }
        Step::Deferred(deferred) if deferred.continues => {
            journal.note_end(crate::store::now());
            (tasks::create(call, deferred), journal.changes())
        }
        Step::Deferred(deferred) => (tasks::create(call, deferred), journal.closing(true).await),
        Step::NeedsInput(question) => {
            return Ok((envelope::question(&question, call.scope().version), Vec::new()));
        }
    };
    let (sealed, mut writes) = concluded.map_err(|error| call.too_late(error))?;
    writes.extend(rest.map_err(|error| call.too_late(error))?);
    Ok((sealed, writes))
}
