//! What an adopter can set about webhooks.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::mode::Mode;
use crate::wire::destination::{Destinations, Resolver};
use crate::wire::signing::{Jwk, Signer};
use crate::{Error, Result};

const DAY: Duration = Duration::from_secs(86_400);

/// How a server signs webhooks, and where it may send them. Mistakes are reported when it starts.
///
/// By default each mode signs with a key of its own, made at the first start and kept in the store,
/// and a delivery is retried for a day.
#[derive(Clone)]
pub struct WebhookSettings {
    pub(super) signers: BTreeMap<Mode, Arc<dyn Signer>>,
    pub(super) published: Vec<Jwk>,
    listed: Vec<(Mode, String)>,
    destinations: Destinations,
    pub(in crate::server) proxy: Option<String>,
    horizon: Duration,
}

impl Default for WebhookSettings {
    fn default() -> Self {
        Self {
            signers: BTreeMap::new(),
            published: Vec::new(),
            listed: Vec::new(),
            destinations: Destinations::new(),
            proxy: None,
            horizon: DAY,
        }
    }
}

impl WebhookSettings {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Signs one mode's webhooks with this key. A test mode may not have the live key.
    pub fn key(mut self, mode: Mode, signer: impl Signer) -> Self {
        self.signers.insert(mode, Arc::new(signer));
        self
    }

    /// Publishes a key that does not sign: the next one before a rotation, or the last one after it.
    pub fn publish(mut self, key: Jwk) -> Self {
        self.published.push(key);
        self
    }

    /// Lets one mode contact `host` or `host:port`, even if it is private or uses plain HTTP.
    pub fn allow(mut self, mode: Mode, host: impl Into<String>) -> Self {
        self.listed.push((mode, host.into()));
        self
    }

    /// Looks up receivers' addresses with this in place of the system's resolver.
    pub fn resolver(self, resolver: impl Resolver) -> Self {
        Self { destinations: self.destinations.resolver(resolver), ..self }
    }

    /// Reaches the public addresses that buyers supply through an [egress proxy](Destinations::proxy).
    pub fn proxy(self, url: impl Into<String>) -> Self {
        Self { proxy: Some(url.into()), ..self }
    }

    /// How long after its first attempt a delivery is retried: from one day to seven.
    pub fn retry_horizon(self, horizon: Duration) -> Self {
        Self { horizon, ..self }
    }

    /// The horizon in milliseconds.
    pub(super) fn horizon(&self) -> Result<i64> {
        let seconds = self.horizon.as_secs();
        if !(DAY..=7 * DAY).contains(&self.horizon) {
            return Err(Error::config(format!(
                "the webhook retry horizon is {seconds} s, and must be from one day to seven"
            )));
        }
        Ok(seconds.cast_signed() * 1000)
    }

    pub(super) fn destinations(&self) -> Result<Destinations> {
        let rules =
            self.proxy.iter().try_fold(self.destinations.clone(), |rules, url| rules.proxy(url));
        self.listed
            .iter()
            .try_fold(rules.map_err(Error::config)?, |rules, (mode, host)| rules.allow(*mode, host))
            .map_err(|why| Error::config(format!("a listed webhook host is refused: {why}")))
    }
}

impl fmt::Debug for WebhookSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebhookSettings")
            .field("listed", &self.listed)
            .field("horizon", &self.horizon)
            .finish_non_exhaustive()
    }
}
