//! The runner and its options.

mod accounts;
pub(crate) mod agent;
pub(crate) mod assets;
mod build_probe;
mod buy;
mod call;
mod capture;
mod clauses;
pub(crate) mod condition;
mod context;
mod conventions;
mod gates;
mod guard;
mod seed;
pub(crate) mod signatures;
mod step;
mod step_gates;
mod story;
pub(crate) mod substitute;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Map, Value};

use self::agent::Agent;
pub use self::context::Context;
pub(crate) use self::step::{Flow, Stop, Turn};
use super::format::{Storyboard, yaml};
use super::probe::WebhookListener;
use super::report::StoryboardResult;
use crate::Result;
use crate::client::Client;
use crate::wire::signing::Jwks;

/// Runs storyboards against one agent. It learns the agent's tools and capabilities once.
#[must_use]
pub struct Runner {
    pub(crate) client: Client,
    peers: BTreeMap<String, Client>,
    kit: Option<Value>,
    values: Map<String, Value>,
    brand: Option<String>,
    pub(crate) listener: Option<WebhookListener>,
    pub(crate) webhook_keys: Option<Jwks>,
    pub(crate) endpoints: BTreeMap<String, String>,
    contracts: BTreeSet<String>,
    allow_live: bool,
    guard_loopback: bool,
    budget: Option<Duration>,
    progress: Box<dyn Fn(&StoryboardResult) + Send + Sync>,
    /// By the peer's name, which is empty for the agent under test, and by version.
    agents: Mutex<HashMap<(String, String), Arc<Agent>>>,
}

impl std::fmt::Debug for Runner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Runner").field("client", &self.client).finish_non_exhaustive()
    }
}

impl Runner {
    /// A runner for the agent that `client` calls, as the caller that it authenticates.
    pub fn new(client: &Client) -> Runner {
        Runner {
            client: client.clone(),
            peers: BTreeMap::new(),
            kit: None,
            values: Map::new(),
            brand: None,
            listener: None,
            webhook_keys: None,
            endpoints: BTreeMap::new(),
            contracts: BTreeSet::new(),
            allow_live: false,
            guard_loopback: false,
            budget: None,
            progress: Box::new(|_| {}),
            agents: Mutex::default(),
        }
    }

    /// Uses this test kit in place of the one that each storyboard names.
    pub fn test_kit(self, kit: Value) -> Runner {
        Runner { kit: Some(kit), ..self }
    }

    /// Reads [`test_kit`](Self::test_kit) from a YAML or JSON file.
    ///
    /// # Errors
    /// The file cannot be read, or is not a mapping.
    pub fn test_kit_file(self, path: impl AsRef<Path>) -> Result<Runner> {
        let kit: Map<_, _> = yaml::read(path.as_ref())?;
        Ok(self.test_kit(kit.into()))
    }

    /// Gives `$context.KEY` a value in every storyboard, over the storyboard's own.
    pub fn value(mut self, key: impl Into<String>, value: impl Into<Value>) -> Runner {
        self.values.insert(key.into(), value.into());
        self
    }

    /// Sets the brand and operator of the sandbox account for which the runner completes requests.
    pub fn brand(self, domain: impl Into<String>) -> Runner {
        Runner { brand: Some(domain.into()), ..self }
    }

    /// Sends the steps that say `agent: NAME` through another client: another agent, or another caller.
    pub fn agent(mut self, name: impl Into<String>, client: &Client) -> Runner {
        self.peers.insert(name.into(), client.clone());
        self
    }

    /// Receives the agent's webhooks. Without this, the storyboards that need them are skipped.
    pub fn webhooks(self, listener: WebhookListener) -> Runner {
        Runner { listener: Some(listener), ..self }
    }

    /// Verifies webhook signatures with these keys, rather than those that the agent's `brand.json` names.
    pub fn webhook_keys(self, keys: Jwks) -> Runner {
        Runner { webhook_keys: Some(keys), ..self }
    }

    /// Names an address that a probe posts to: a buyer's `webhook` receiver, or a Trusted Match
    /// router's `context` or `identity` endpoint.
    pub fn endpoint(mut self, name: impl Into<String>, url: impl Into<String>) -> Runner {
        self.endpoints.insert(name.into(), url.into());
        self
    }

    /// Puts a contract in scope, such as `parallel_dispatch_runner`, or meets a requirement that
    /// only you can vouch for, such as `seeded_state`.
    pub fn contract(mut self, name: impl Into<String>) -> Runner {
        self.contracts.insert(name.into());
        self
    }

    /// Lets steps change accounts that the agent has not shown to be test accounts. **They spend money.**
    pub fn allow_live(self) -> Runner {
        Runner { allow_live: true, ..self }
    }

    /// Guards an agent on loopback like any other, as a tunnel to a deployed one needs.
    pub fn guard_loopback(self) -> Runner {
        Runner { guard_loopback: true, ..self }
    }

    /// Starts no further storyboard after this long. The run is then reported as stopped.
    pub fn timeout(self, budget: Duration) -> Runner {
        Runner { budget: Some(budget), ..self }
    }

    /// Calls `progress` as each storyboard ends.
    pub fn on_storyboard(
        self,
        progress: impl Fn(&StoryboardResult) + Send + Sync + 'static,
    ) -> Runner {
        Runner { progress: Box::new(progress), ..self }
    }

    fn kit<'a>(&'a self, story: &'a Storyboard) -> Result<&'a Value> {
        self.kit.as_ref().map_or_else(|| story.own_test_kit(), Ok)
    }

    async fn meet(&self, peer: Option<&str>, version: &str) -> Result<Arc<Agent>> {
        let peer = peer.and_then(|name| self.peers.get_key_value(name));
        let (name, client) = peer.map_or(("", &self.client), |(name, client)| (name, client));
        let key = (name.to_owned(), version.to_owned());
        if let Some(agent) = self.agents.lock().get(&key) {
            return Ok(agent.clone());
        }
        let agent = Arc::new(Agent::discover(client, version, &self.account()).await?);
        self.agents.lock().insert(key, agent.clone());
        Ok(agent)
    }
}
