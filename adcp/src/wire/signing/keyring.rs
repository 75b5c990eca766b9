//! The keys that a verifier trusts, and whose they are.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::RwLock;

use super::{BoxFuture, Failure, Jwk, Jwks, RemoteKeys};

/// Whether a key's owner still stands by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is not revoked.
    Good,
    /// It is revoked.
    Revoked,
    /// The owner's revocation list is too old to tell.
    Stale,
}

/// A public key of a known agent.
#[derive(Clone, Debug)]
pub struct TrustedKey {
    /// Your name for the agent: its URL, or its id in your records.
    pub agent: String,
    /// The key.
    pub jwk: Jwk,
    /// Whether it is revoked.
    pub standing: Standing,
}

/// Finds keys by id. [`Keyring`] does; implement it to look in a database of your own.
pub trait KeyResolver: Send + Sync + 'static {
    /// Each trusted agent's key with this id: usually one, and none if the id is unknown.
    fn resolve<'a>(&'a self, kid: &'a str) -> BoxFuture<'a, Result<Vec<TrustedKey>, Failure>>;
}

impl<K: KeyResolver + ?Sized> KeyResolver for Arc<K> {
    fn resolve<'a>(&'a self, kid: &'a str) -> BoxFuture<'a, Result<Vec<TrustedKey>, Failure>> {
        (**self).resolve(kid)
    }
}

/// Agents and their keys. Clones share them, so keep one to add agents or revoke keys while serving.
#[derive(Clone, Debug, Default)]
pub struct Keyring(Arc<RwLock<Agents>>);

#[derive(Debug, Default)]
struct Agents {
    pinned: Vec<(String, Jwks)>,
    remote: Vec<(String, RemoteKeys)>,
    revoked: HashSet<String>,
}

impl Keyring {
    /// A keyring that trusts nobody.
    pub fn new() -> Self {
        Self::default()
    }

    /// Trusts exactly these keys for `agent`, in place of any that it had.
    pub fn pin(&self, agent: impl Into<String>, keys: impl Into<Jwks>) -> Self {
        let agent = agent.into();
        let mut agents = self.0.write();
        agents.forget(&agent);
        agents.pinned.push((agent, keys.into()));
        self.clone()
    }

    /// Trusts the key set that `agent` publishes, in place of any keys that it had.
    pub fn follow(&self, agent: impl Into<String>, keys: RemoteKeys) -> Self {
        let agent = agent.into();
        let mut agents = self.0.write();
        agents.forget(&agent);
        agents.remote.push((agent, keys));
        self.clone()
    }

    /// Stops trusting `agent`.
    pub fn remove(&self, agent: &str) {
        self.0.write().forget(agent);
    }

    /// Refuses every key with this id from now on.
    pub fn revoke(&self, kid: impl Into<String>) -> Self {
        self.0.write().revoked.insert(kid.into());
        self.clone()
    }

    async fn find(&self, kid: &str) -> Result<Vec<TrustedKey>, Failure> {
        let (mut found, asked) = self.0.read().candidates(kid);
        let answers = join_all(asked.iter().map(|(_, keys)| keys.trusted(kid))).await;
        let mut failure = None;
        for ((agent, _), answer) in asked.into_iter().zip(answers) {
            match answer {
                Ok(key) => {
                    found.extend(key.map(|(jwk, standing)| TrustedKey { agent, jwk, standing }))
                }
                Err(error) => failure = Some(error),
            }
        }
        if self.0.read().revoked.contains(kid) {
            found.iter_mut().for_each(|key| key.standing = Standing::Revoked);
        }
        failure.filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }
}

impl Agents {
    fn forget(&mut self, agent: &str) {
        self.pinned.retain(|(name, _)| name != agent);
        self.remote.retain(|(name, _)| name != agent);
    }

    /// The pinned keys with this id, and the key sets to wait for. Once some agent is known to have
    /// the id, the other sets are renewed in the background, so that a slow one delays nobody else.
    fn candidates(&self, kid: &str) -> (Vec<TrustedKey>, Vec<(String, RemoteKeys)>) {
        let pinned = self.pinned.iter().filter_map(|(agent, keys)| {
            let jwk = keys.get(kid)?.clone();
            Some(TrustedKey { agent: agent.clone(), jwk, standing: Standing::Good })
        });
        let pinned: Vec<_> = pinned.collect();
        let (holders, others): (Vec<_>, Vec<_>) =
            self.remote.iter().partition(|(_, keys)| keys.holds(kid));
        if pinned.is_empty() && holders.is_empty() {
            return (pinned, self.remote.clone());
        }
        others.iter().for_each(|(_, keys)| keys.renew_in_background());
        (pinned, holders.into_iter().cloned().collect())
    }
}

impl KeyResolver for Keyring {
    fn resolve<'a>(&'a self, kid: &'a str) -> BoxFuture<'a, Result<Vec<TrustedKey>, Failure>> {
        Box::pin(self.find(kid))
    }
}
