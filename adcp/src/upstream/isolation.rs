//! Keeps test upstreams away from live origins and live secrets.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use url::Url;

use super::Endpoint;
use crate::mode::{Credential, Mode};
use crate::wire::http::is_loopback;
use crate::{Error, Result};

/// How many origins and secrets of live tenants are remembered.
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();

/// Something that a live upstream and a test upstream may not have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Mark {
    Origin(String),
    Secret(Vec<u8>),
}

/// What one server knows of its upstreams, across all its adapters and tenants.
///
/// A tenant's test upstream yields to any live one, so that a bad test record cannot stop live traffic.
pub(crate) struct Isolation {
    sandbox_shares_host: bool,
    /// The marks of the server's own upstreams, each with whether it is live.
    configured: HashSet<(Mark, bool)>,
    live_tenants: Mutex<LruCache<Mark, ()>>,
}

impl Isolation {
    pub fn new(sandbox_shares_host: bool) -> Isolation {
        let live_tenants = Mutex::new(LruCache::sparse(REMEMBERED));
        Isolation { sandbox_shares_host, configured: HashSet::new(), live_tenants }
    }

    /// Checks and records an upstream from the server's configuration.
    pub fn configure(&mut self, endpoint: &Endpoint) -> Result<()> {
        self.check_own_upstream(endpoint)?;
        let live = endpoint.mode() == Mode::Live;
        self.configured.extend(self.marks(endpoint).into_iter().map(|mark| (mark, live)));
        Ok(())
    }

    /// Checks an upstream that a resolver gave to one account.
    pub fn check_own_upstream(&self, endpoint: &Endpoint) -> Result<()> {
        let mode = endpoint.mode();
        let live = mode == Mode::Live;
        let marks = self.marks(endpoint);
        let mut live_tenants = self.live_tenants.lock();
        let shared = marks.iter().find(|&mark| {
            self.configured.contains(&(mark.clone(), !live))
                || (!live && live_tenants.contains(mark))
        });
        let other = if live { "a test" } else { "a live" };
        match shared {
            Some(Mark::Origin(_)) => Err(Error::config(format!(
                "upstream.{mode}.url has the origin of {other} upstream"
            ))),
            Some(Mark::Secret(_)) => {
                Err(Error::config(format!("upstream.{mode} has the secret of {other} upstream")))
            }
            None => {
                for mark in marks.into_iter().filter(|_| live) {
                    live_tenants.put(mark, ());
                }
                Ok(())
            }
        }
    }

    fn marks(&self, endpoint: &Endpoint) -> Vec<Mark> {
        let secret = endpoint.credential().expose();
        let mut marks = Vec::new();
        // A sandbox on the live host differs only by its credential, so it must have one.
        if !(endpoint.mode() == Mode::Sandbox && self.sandbox_shares_host && secret.is_some()) {
            marks.push(origin(endpoint.url()));
        }
        if let (Mode::Mock, Credential::OAuth { token_url, .. }) =
            (endpoint.mode(), endpoint.credential())
        {
            marks.extend(endpoint.url().join(token_url).ok().as_ref().map(origin));
        }
        marks.extend(secret.map(|secret| {
            Mark::Secret(digest(&SHA256, secret.trim().as_bytes()).as_ref().to_vec())
        }));
        marks
    }
}

/// The server that `url` reaches, however it is spelt. A host's ports 80 and 443 count as one.
fn origin(url: &Url) -> Mark {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let names_this_machine = host == "0.0.0.0" || (is_loopback(url) && !host.starts_with("127."));
    let host = if names_this_machine { "127.0.0.1" } else { host };
    let port = url.port().filter(|port| ![80, 443].contains(port)).unwrap_or(443);
    Mark::Origin(format!("{host}:{port}"))
}
