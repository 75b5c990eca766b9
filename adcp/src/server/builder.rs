//! Putting an agent together, and refusing one that is set up wrongly.

use std::collections::HashMap;
use std::sync::Arc;

use http::Extensions;
use serde_json::Value;

use super::Registry;
use super::adapter::{Handler, OwnScenarios, Part, Unstarted};
use super::auth::{Authenticator, ProtectedResource, RequestSigning, Signatures};
use super::overlay::TestController;
use super::rates::Rates;
use super::webhooks::{Outbox, WebhookSettings};
use super::{Adapter, Agent, Authenticate, Engine, Limits, capabilities, identity};
use crate::mode::{Live, Mock, Mode, Sandbox, Secret};
use crate::platform::faults::Faults;
use crate::platform::{Platform, Specialism};
use crate::store::Store;
use crate::types::TOOLS;
use crate::upstream::Isolation;
use crate::wire::Version;
use crate::{Error, Result};

/// The store of a server that is given none.
const DEFAULT_STORE: &str = "sqlite:adcp.db";

/// The tools whose answers come from the SDK's own state.
const SDK_ONLY: [&str; 3] = ["get_adcp_capabilities", "get_task_status", "list_tasks"];

/// An agent that has not started. Mistakes in it are reported when it starts.
#[must_use = "end with `serve`, `spawn` or `start`"]
pub struct Server<P> {
    pub(super) adapter: Adapter<P>,
    pub(super) setup: Setup,
    /// What rules read, by type.
    pub(super) settings: Extensions,
}

/// All of a server that does not depend on its platform's type.
pub(super) struct Setup {
    auth: Box<dyn Authenticator>,
    oauth: Option<ProtectedResource>,
    composed: Vec<Unstarted>,
    claims: Vec<(&'static str, &'static str)>,
    capabilities: Value,
    pub store: Option<StoreChoice>,
    /// The callers of each configuration.
    pub rosters: Vec<super::config::Roster>,
    pub egress_proxy: Option<String>,
    pub heirs: HashMap<String, String>,
    limits: Limits,
    webhooks: WebhookSettings,
    name: String,
    pub public_url: Option<String>,
    sandbox_on_live_host: bool,
    sandbox_overlay: bool,
    anonymous_discovery: bool,
    faults: Option<Faults>,
}

pub(super) enum StoreChoice {
    Open(Store),
    Url(String),
}

impl<P: Platform> Server<P> {
    /// A server for `platform`, whose callers `auth` establishes.
    pub fn new(platform: P, auth: impl Authenticate) -> Self {
        let setup = Setup {
            oauth: auth.protected_resource(),
            auth: Box::new(auth),
            composed: Vec::new(),
            claims: Vec::new(),
            capabilities: Value::Null,
            store: None,
            rosters: Vec::new(),
            egress_proxy: None,
            heirs: HashMap::new(),
            limits: Limits::default(),
            webhooks: WebhookSettings::default(),
            name: "adcp-agent".to_owned(),
            public_url: None,
            sandbox_on_live_host: false,
            sandbox_overlay: false,
            anonymous_discovery: false,
            faults: None,
        };
        Server { adapter: Adapter::new(platform), setup, settings: Extensions::new() }
    }

    /// Claims a specialism. It compiles only if the platform has the tools that the specialism requires.
    pub fn claim<S: Specialism<P>>(mut self, _specialism: S) -> Self {
        if !self.setup.claims.contains(&(S::ID, S::PROTOCOL)) {
            self.setup.claims.push((S::ID, S::PROTOCOL));
        }
        self
    }

    /// Sets the upstream of live accounts.
    pub fn live(self, url: impl Into<String>, secret: Secret<Live>) -> Self {
        Server { adapter: self.adapter.live(url, secret), ..self }
    }

    /// Sets the upstream of sandbox accounts.
    pub fn sandbox(self, url: impl Into<String>, secret: Secret<Sandbox>) -> Self {
        Server { adapter: self.adapter.sandbox(url, secret), ..self }
    }

    /// Sets the upstream of mock accounts.
    pub fn mock(self, url: impl Into<String>, secret: Secret<Mock>) -> Self {
        Server { adapter: self.adapter.mock(url, secret), ..self }
    }

    /// Keeps this node's calls to a mode's upstream within a rate, with those of waiting buyers ahead of background work.
    ///
    /// An account's own upstream has a quota of its own, at the same rate.
    pub fn quota(self, mode: Mode, calls_per_second: f64) -> Self {
        Server { adapter: self.adapter.quota(mode, calls_per_second), ..self }
    }

    /// Has the handlers' steps meet these faults, with no wait for late writes.
    pub(crate) fn with_faults(mut self, faults: Faults) -> Self {
        (self.setup.faults, self.setup.limits.late_writes) = (Some(faults), Default::default());
        self
    }

    /// Declares that the vendor's sandbox is on the live host, and differs from it only by credential.
    pub fn sandbox_on_live_host(mut self) -> Self {
        self.setup.sandbox_on_live_host = true;
        self
    }

    /// Lets the test controller seed and force the state of sandbox accounts, as it does for mock ones.
    pub fn sandbox_overlay(mut self) -> Self {
        self.setup.sandbox_overlay = true;
        self
    }

    /// Adds the tools of another platform. It resolves each account for itself, and must find the same mode.
    pub fn compose<Q: Platform>(mut self, adapter: Adapter<Q>) -> Self {
        self.setup.composed.push(adapter.erase());
        self
    }

    /// Merges a part of the `get_adcp_capabilities` response into what the SDK derives, as in
    /// `MediaBuyCapabilities::new().buying_modes([..])`. In JSON, a `null` removes a field.
    pub fn capabilities(mut self, declared: impl super::Declaration) -> Self {
        capabilities::merge(&mut self.setup.capabilities, declared.into_fields(), false);
        self
    }

    /// Lets callers without credentials ask for products, formats and signals. The resolver still decides their account.
    pub fn anonymous_discovery(mut self) -> Self {
        self.setup.anonymous_discovery = true;
        self
    }

    /// Keeps state in `store`. The default is the SQLite file `adcp.db` in the working directory.
    pub fn store(mut self, store: Store) -> Self {
        self.setup.store = Some(StoreChoice::Open(store));
        self
    }

    /// Keeps state in the store at `url`, as [`Store::open`] reads it.
    pub fn store_url(mut self, url: impl Into<String>) -> Self {
        self.setup.store = Some(StoreChoice::Url(url.into()));
        self
    }

    /// Gives `tenant` the records of an account id that have no tenant, and that nothing shows to be another's.
    ///
    /// Only a store from before the account had a tenant needs this, and the log says when.
    pub fn heir(mut self, account_id: impl Into<String>, tenant: impl Into<String>) -> Self {
        self.setup.heirs.insert(account_id.into(), tenant.into());
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.setup.limits = limits;
        self
    }

    /// Sets how webhooks are signed, and where they may go.
    pub fn webhooks(mut self, settings: WebhookSettings) -> Self {
        self.setup.webhooks = settings;
        self
    }

    /// Sets the name that the agent gives its peers.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.setup.name = name.into();
        self
    }

    /// Says where buyers reach the agent, as in `https://ads.example/adcp`. Set it behind a proxy or under a prefix.
    pub fn public_url(mut self, url: impl Into<String>) -> Self {
        self.setup.public_url = Some(url.into());
        self
    }

    /// Opens the store and starts the background work, but listens nowhere. Mount [`Agent::router`] in your own app.
    ///
    /// Nothing is logged until the program sets a `tracing` subscriber or calls [`Agent::serve`].
    pub async fn start(self) -> Result<Agent> {
        self.setup.start(self.adapter.erase(), self.settings).await
    }
}

impl Setup {
    async fn start(mut self, first: Unstarted, settings: Extensions) -> Result<Agent> {
        self.limits.check()?;
        self.webhooks.proxy = self.webhooks.proxy.or(self.egress_proxy);
        let public_url = self.public_url.as_deref().map(checked_public_url).transpose()?;
        let mut isolation = Isolation::new(self.sandbox_on_live_host);
        let adapters = [first]
            .into_iter()
            .chain(self.composed)
            .map(|start| start(self.limits.upstream, &mut isolation));
        let adapters = adapters.collect::<Result<Vec<_>>>()?;
        let mut registry = Registry::new(self.claims, self.capabilities, settings);
        let (jobs, own_scenarios) = route(&adapters, &mut registry)?;
        crate::services::install(&mut registry)?;
        #[cfg(feature = "media-buy")]
        crate::operator::upkeep::install(&mut registry)?;
        #[cfg(feature = "console")]
        crate::operator::console::install(&mut registry).await?;
        #[cfg(feature = "controller")]
        let controller: Option<Box<dyn TestController>> =
            Some(Box::new(crate::controller::install(&mut registry, self.sandbox_overlay)));
        #[cfg(not(feature = "controller"))]
        let controller: Option<Box<dyn TestController>> = None;

        let open = async |url: &str| {
            Store::open(url).await.map_err(|error| Error::config(format!("store: {error}")))
        };
        let store = match self.store {
            Some(StoreChoice::Open(store)) => store,
            Some(StoreChoice::Url(url)) => open(&url).await?,
            None => open(DEFAULT_STORE).await?,
        };
        if let Some(resource) = &self.oauth {
            resource.location()?;
            registry.declare(serde_json::json!({ "oauth": { "supported": true } }));
        }
        let signing = registry.setting::<RequestSigning>().cloned();
        let signatures = signing
            .map(|signing| signing.start(&mut registry, &store, public_url.as_deref()))
            .transpose()?;
        let engine = Engine {
            brand: identity::declare(&mut registry, public_url.as_deref()),
            oauth: self.oauth,
            newest_release: signatures
                .as_ref()
                .map_or(Version::current(), Signatures::newest_release),
            signatures,
            keeps_calls: adapters.iter().any(|own| own.has_upstream())
                || registry.tools.iter().any(|own| own.has_steps),
            adapters,
            jobs,
            registry,
            own_scenarios,
            controller,
            anonymous_discovery: self.anonymous_discovery,
            name: self.name,
            public_url,
            address: Default::default(),
            auth: self.auth,
            tenants: super::tenants::Tenants::new(self.rosters, self.heirs),
            isolation,
            outbox: Outbox::start(store.clone(), self.webhooks).await?,
            store,
            rates: Rates::new(&self.limits),
            limits: self.limits,
            capabilities: Default::default(),
            schemas: TOOLS.iter().map(|_| Default::default()).collect(),
            jobs_due: Default::default(),
            faults: self.faults,
            running: Default::default(),
            stop: Default::default(),
        };
        engine.describe(Some(Mode::Mock), engine.newest_release)?;
        Ok(Agent::run(Arc::new(engine)))
    }
}

/// Each job's stored name, with its adapter.
type Jobs = Vec<(&'static str, usize)>;

/// Gives each tool and job to the one adapter that has it.
fn route(adapters: &[Box<dyn Part>], registry: &mut Registry) -> Result<(Jobs, OwnScenarios)> {
    let (mut jobs, mut scenarios) = (Jobs::new(), OwnScenarios::default());
    for (index, adapter) in adapters.iter().enumerate() {
        for Handler { tool, read, declarations, has_steps } in adapter.tools() {
            if SDK_ONLY.contains(&tool.name) {
                return Err(Error::config(format!(
                    "the SDK answers {} itself; remove the method",
                    tool.name
                )));
            } else if registry.handles(tool) {
                return Err(Error::config(format!("two adapters handle {}", tool.name)));
            }
            (registry.tools[tool.index].adapter, registry.tools[tool.index].read) =
                (Some(index), Some(read));
            registry.tools[tool.index].has_steps = has_steps;
            registry.declare_fields(tool, declarations)?;
        }
        #[cfg(feature = "media-buy")]
        if adapter.takes_holds() {
            registry.settings.insert(crate::services::compact::Holder(index));
        }
        for name in adapter.jobs() {
            if jobs.iter().any(|(listed, _)| *listed == name) {
                return Err(Error::config(format!("two adapters store a job as `{name}`")));
            }
            jobs.push((name, index));
        }
        let own = adapter.scenarios();
        if own.replace_defaults || !own.names.is_empty() {
            scenarios = own;
        }
    }
    let capabilities = <crate::tools::GetAdcpCapabilities as crate::types::Tool>::INFO;
    registry.tools[capabilities.index].read =
        Some(crate::platform::Reader::of::<crate::tools::GetAdcpCapabilities>());
    registry.jobs = jobs.iter().map(|(name, _)| *name).collect();
    Ok((jobs, scenarios))
}

fn checked_public_url(text: &str) -> Result<String> {
    let url = url::Url::parse(text)
        .map_err(|error| Error::config(format!("public_url is not a URL: {error}")))?;
    if !matches!(url.scheme(), "https" | "http")
        || !url.username().is_empty()
        || url.query().is_some()
        || url.fragment().is_some()
    {
        return Err(Error::config(
            "public_url must be an http or https URL with no user, query or fragment",
        ));
    }
    Ok(url.as_str().trim_end_matches('/').to_owned())
}
