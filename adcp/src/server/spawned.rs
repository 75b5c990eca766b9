//! An agent inside a test's own process.

use std::net::SocketAddr;

use super::{Agent, Listen, Server, Tasks};
use crate::Result;
use crate::platform::Platform;

/// An agent on a free loopback port, for a test. It stops when it is dropped.
pub struct Spawned {
    agent: Agent,
    address: SocketAddr,
}

impl Spawned {
    /// The MCP endpoint.
    pub fn url(&self) -> String {
        format!("{}/mcp", self.base_url())
    }

    /// The URL with no path.
    pub fn base_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The handle that wakes and ends tasks.
    pub fn tasks(&self) -> Tasks {
        self.agent.tasks()
    }

    /// The handle that opens an account's context with no buyer present.
    pub fn contexts(&self) -> super::Contexts {
        self.agent.contexts()
    }

    /// The agent itself.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// Stops, and waits for the work in hand.
    pub async fn shutdown(self) {
        self.agent.shutdown().await;
    }
}

impl<P: Platform> Server<P> {
    /// Serves on a free loopback port, for a test. Unless it was given a store, its state ends with it.
    pub async fn spawn(mut self) -> Result<Spawned> {
        self.setup.store.get_or_insert_with(|| {
            super::builder::StoreChoice::Open(crate::store::Store::memory())
        });
        let listener = Listen::from(0).bind().await?;
        let address = listener.local_addr()?;
        if self.settings.get::<super::RequestSigning>().is_some() {
            self.setup.public_url.get_or_insert_with(|| format!("http://{address}"));
        }
        let agent = self.start().await?;
        agent.listen(listener, agent.router());
        Ok(Spawned { agent, address })
    }
}
