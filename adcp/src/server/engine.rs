//! Everything that a running agent holds, and the guards around adopters' code.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Registry;
use super::adapter::{OwnScenarios, Part};
use super::auth::{Authenticator, ProtectedResource, Signatures};
use super::capabilities::Capabilities;
use super::overlay::TestController;
use super::rates::Rates;
use super::webhooks::{self, Outbox};
use super::{Call, Limits, owners};
use crate::platform::Scope;
use crate::platform::faults::Faults;
use crate::platform::journal::{Journal, Opened};
use crate::schema::{Schema, Schemas};
use crate::store::{Commit, Store, Write, now};
use crate::types::ToolInfo;
use crate::upstream::Isolation;
use crate::wire::Version;
use crate::{Error, Result};

pub(crate) struct Engine {
    /// The server's own platform, then the composed ones.
    pub adapters: Vec<Box<dyn Part>>,
    /// Each job's stored name, with its adapter.
    pub jobs: Vec<(&'static str, usize)>,
    pub registry: Registry,
    /// Whether journals store each call of a handler. An agent with no upstream and no steps is spared that.
    pub keeps_calls: bool,
    pub faults: Option<Faults>,
    pub own_scenarios: OwnScenarios,
    /// It is none in a build without the `controller` feature.
    pub controller: Option<Box<dyn TestController>>,
    pub anonymous_discovery: bool,
    pub name: String,
    /// Where buyers reach the agent, with no trailing slash.
    pub public_url: Option<String>,
    /// Where the agent listens, once it does.
    pub address: OnceLock<std::net::SocketAddr>,
    pub auth: Box<dyn Authenticator>,
    pub tenants: super::tenants::Tenants,
    pub oauth: Option<ProtectedResource>,
    pub signatures: Option<Signatures>,
    /// The newest release that is served.
    pub newest_release: Version,
    /// The agent's own `brand.json`, if it publishes one.
    pub brand: Option<serde_json::Value>,
    pub isolation: Isolation,
    pub store: Store,
    pub outbox: Arc<Outbox>,
    pub limits: Limits,
    pub rates: Rates,
    pub capabilities: Capabilities,
    /// By tool index: the request's schema and the response's.
    pub schemas: Vec<[OnceLock<Schema>; 2]>,
    /// Wakes the job worker.
    pub jobs_due: Notify,
    /// The work that shutdown waits for.
    pub running: TaskTracker,
    pub stop: CancellationToken,
}

impl Engine {
    /// The holder that a caller's accounts in `mode` share, if they share one.
    pub fn pool(
        &self,
        caller: &crate::platform::Caller,
        mode: crate::mode::Mode,
    ) -> Option<String> {
        self.controller.as_ref()?.pool(caller, mode)
    }

    /// The MCP endpoint, which is how the agent names itself to others.
    pub fn agent_url(&self) -> Result<String> {
        let listening = || Some(format!("http://{}", self.address.get()?));
        let base = self.public_url.clone().or_else(listening);
        Ok(base.ok_or_else(|| Error::config("the agent needs its `public_url`"))? + "/mcp")
    }

    pub fn request_schema(&self, tool: &ToolInfo) -> Result<&Schema> {
        schema(&self.schemas[tool.index][0], tool.request_schema)
    }

    pub fn response_schema(&self, tool: &ToolInfo) -> Result<&Schema> {
        schema(&self.schemas[tool.index][1], tool.response_schema)
    }

    /// Runs an adopter's code. The outer error is a panic or the time limit.
    pub async fn bounded<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        match tokio::time::timeout(
            self.limits.handler_timeout,
            AssertUnwindSafe(work).catch_unwind(),
        )
        .await
        {
            Ok(Ok(result)) => Ok(result),
            Ok(Err(_)) => Err(Error::internal("the adapter panicked")),
            Err(_) => Err(Error::internal("the adapter ran past the handler timeout")),
        }
    }

    /// Runs a call's handlers. After a panic or a timeout, the journal says what is left to do.
    pub async fn guarded<T>(
        &self,
        scope: &Scope,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let result = self.bounded(work).await;
        self.controller.iter().for_each(|controller| controller.observe(scope));
        result.inspect_err(|_| {
            let mut attempt = scope.journal.attempt();
            attempt.is_out_of_time = attempt.deadline.is_some_and(|deadline| now() > deadline);
            attempt.is_unfinished = true;
        })?
    }

    /// Readies a journal for an attempt that has just taken a lease.
    pub fn begin_attempt(
        &self,
        journal: &Journal,
        id: String,
        keeps_calls: bool,
        lease_end: Option<i64>,
    ) -> Opened {
        let mut attempt = journal.attempt();
        attempt.lease_end = lease_end;
        // The last quarter of the time is left for the write in hand.
        attempt.deadline = Some(now() + self.limits.handler_timeout.as_millis() as i64 * 3 / 4);
        attempt.faults.clone_from(&self.faults);
        Opened {
            store: self.store.clone(),
            id,
            keeps_calls,
            late_writes: self.limits.late_write_millis(),
        }
    }

    /// Commits `writes` with all that the call has staged. On a conflict, that stays staged.
    pub async fn commit(&self, call: Call<'_>, writes: &[Write]) -> Result<Commit> {
        let staged = std::mem::take(&mut *call.session.work.staged.lock());
        let notifies =
            writes.iter().chain(&staged.writes).any(|write| write.key.kind == webhooks::KIND);
        let commit = owners::commit(call, &staged.owned, &[writes, &staged.writes]).await;
        match commit {
            Ok(Commit::Done) if notifies => self.outbox.wake(),
            Ok(Commit::Done) => {}
            _ => *call.session.work.staged.lock() = staged,
        }
        commit
    }
}

fn schema<'a>(slot: &'a OnceLock<Schema>, path: &str) -> Result<&'a Schema> {
    if let Some(schema) = slot.get() {
        return Ok(schema);
    }
    let schema = Schemas::pinned().get(path).map_err(Error::config)?;
    Ok(slot.get_or_init(|| schema))
}
