//! What publishers and operators say about agents: `adagents.json` and `brand.json`.

mod authorization;
mod keys;
mod publisher;
mod verdict;

use std::{
    collections::{BTreeMap, HashMap},
    num::NonZeroUsize,
    sync::Arc,
    time::{Duration, Instant},
};

use adcp_types::{ErrorCode, Recovery, Wire, json::Value};
use lru::LruCache;
use parking_lot::Mutex;
use url::{Host, Url};

pub use self::authorization::Authorization;
pub use self::publisher::{Grant, Publisher};
pub use self::verdict::{FileVerdict, WellKnown};
use super::{answer::quote, send::shown};
use crate::wire::members::list;
use crate::{
    Error, Result,
    mode::Mode,
    wire::destination::{Destinations, MAX_DOCUMENT, Refusal},
    wire::http::is_passing,
};

/// The spec's limit on a network's file, which publishers point to.
const MAX_NETWORK_FILE: usize = 20 << 20;
const MAX_REDIRECTS: usize = 3;
/// The most publishers that one product may name.
const MAX_PUBLISHERS: usize = 1000;
const CACHED_FILES: NonZeroUsize = NonZeroUsize::new(64).unwrap();
/// How long a revocation holds after it was last seen, so that an old copy of a file cannot undo it.
const REVOCATION_HOLD: Duration = Duration::from_secs(7 * 24 * 3600);

/// Checks agents against the files that publishers and operators publish.
///
/// Every fetch obeys the [destination rules](crate::wire::destination). Clones share what they have read.
#[derive(Clone, Debug)]
pub struct Directory {
    destinations: Destinations,
    origins: HashMap<String, String>,
    fresh: Duration,
    files: Arc<Mutex<LruCache<String, Fetched>>>,
    revoked: Arc<Mutex<HashMap<String, Instant>>>,
}

/// A file, and when it was read.
type Fetched = (Arc<Value>, Instant);

impl Default for Directory {
    fn default() -> Directory {
        Directory {
            destinations: Destinations::new(),
            origins: HashMap::new(),
            fresh: Duration::from_secs(300),
            files: Arc::new(Mutex::new(LruCache::new(CACHED_FILES))),
            revoked: Arc::default(),
        }
    }
}

impl Directory {
    /// A directory that fetches only public HTTPS addresses.
    pub fn new() -> Directory {
        Directory::default()
    }

    /// Replaces the destination rules. Those of [`Mode::Live`] apply.
    pub fn destinations(self, destinations: Destinations) -> Directory {
        Directory { destinations, ..self }
    }

    /// Reads a publisher's file from another origin than `https://DOMAIN`, as for a staging site.
    pub fn origin(mut self, domain: &str, origin: &str) -> Directory {
        let domain = normal_domain(domain).unwrap_or_else(|| domain.to_owned());
        self.origins.insert(domain, origin.trim_end_matches('/').to_owned());
        self
    }

    /// Sets how long a file is used before it is read again. The default is five minutes.
    pub fn cache_for(self, fresh: Duration) -> Directory {
        Directory { fresh, ..self }
    }

    /// Reads a publisher's `adagents.json`, or the network's file that it points to.
    pub async fn publisher(&self, domain: &str) -> Result<Publisher> {
        let domain = given_domain(domain)?;
        let origin =
            self.origins.get(&domain).cloned().unwrap_or_else(|| format!("https://{domain}"));
        let own = format!("{origin}/.well-known/adagents.json");
        let mut file = self.cached(&own, MAX_DOCUMENT, MAX_REDIRECTS).await?;
        if let Some(network) = file["authoritative_location"].as_str() {
            file = self.cached(network, MAX_NETWORK_FILE, 0).await?;
        }
        if !file["authorized_agents"].is_array() || file.get("authoritative_location").is_some() {
            let why = "it lists no `authorized_agents`, or points on a second time";
            return Err(unread(&own, why, Recovery::Terminal));
        }
        let mut revoked = self.revoked.lock();
        if revokes(&file, &domain) {
            revoked.retain(|_, seen| seen.elapsed() < REVOCATION_HOLD);
            revoked.insert(domain.clone(), Instant::now());
        }
        let revoked = revoked.get(&domain).is_some_and(|seen| seen.elapsed() < REVOCATION_HOLD);
        Ok(Publisher { domain, file, revoked })
    }

    /// Checks that the agent at `agent_url` may sell every property of `product`, with its
    /// placements and collections, and gives the grants that say so. A refusal is `PERMISSION_DENIED`.
    ///
    /// A product does not fix where it is shown, so hold your targeting to [`Grant::countries`].
    pub async fn check_product(&self, agent_url: &str, product: &impl Wire) -> Result<Vec<Grant>> {
        let product = product.to_value();
        let mut by_domain = BTreeMap::<&str, Vec<&Value>>::new();
        for selector in list(&product["publisher_properties"]) {
            let mut domains = publisher::domains(selector).peekable();
            if domains.peek().is_none() {
                return Err(denied("one of the product's properties names no publisher".into()));
            }
            domains.for_each(|domain| by_domain.entry(domain).or_default().push(selector));
        }
        if !(1..=MAX_PUBLISHERS).contains(&by_domain.len()) {
            return Err(denied(format!("a product must name 1 to {MAX_PUBLISHERS} publishers")));
        }
        let mut grants = Vec::new();
        for (domain, selectors) in by_domain {
            let checked = self.publisher(domain).await?.check(agent_url, &selectors, &product);
            grants.extend(checked.map_err(denied)?);
        }
        Ok(grants)
    }

    async fn cached(&self, url: &str, max: usize, redirects: usize) -> Result<Arc<Value>> {
        // A file that was reached through redirects may not stand in for one that must have none.
        let name = format!("{redirects} {url}");
        let known =
            self.files.lock().get(&name).filter(|(_, read)| read.elapsed() < self.fresh).cloned();
        if let Some((file, _)) = known {
            return Ok(file);
        }
        let file = Arc::new(self.fetch(url, max, redirects).await?);
        self.files.lock().put(name, (file.clone(), Instant::now()));
        Ok(file)
    }

    /// Fetches a JSON object, through redirects that stay on the first address's site.
    async fn fetch(&self, url: &str, max: usize, redirects: usize) -> Result<Value> {
        let text = self.fetch_bytes(url, max, redirects).await?;
        let text =
            text.ok_or_else(|| unread(url, "it answered 404 Not Found", Recovery::Terminal))?;
        let file = adcp_types::json::Map::from_slice(&text);
        file.map(Value::Object).map_err(|why| unread(url, why, Recovery::Terminal))
    }

    /// The same file as it is served, unless it is not found.
    async fn fetch_bytes(
        &self,
        url: &str,
        max: usize,
        redirects: usize,
    ) -> Result<Option<Vec<u8>>> {
        let refused = |refusal: Refusal| {
            let passing = matches!(refusal, Refusal::Failed(_));
            unread(url, refusal, if passing { Recovery::Transient } else { Recovery::Terminal })
        };
        let first = self.destinations.check(Mode::Live, url).map_err(refused)?;
        let mut at = first.clone();
        for _ in 0..=redirects {
            let answer =
                self.destinations.get(Mode::Live, at.as_str(), max).await.map_err(refused)?;
            if answer.status.is_success() {
                return Ok(Some(answer.body.to_vec()));
            } else if answer.status == http::StatusCode::NOT_FOUND {
                return Ok(None);
            }
            let location =
                answer.headers.get(http::header::LOCATION).and_then(|to| to.to_str().ok());
            let Some(next) = location.filter(|_| answer.status.is_redirection()) else {
                let passing = is_passing(answer.status);
                let recovery = if passing { Recovery::Transient } else { Recovery::Terminal };
                return Err(unread(url, format!("it answered {}", answer.status), recovery));
            };
            let next = at.join(next).ok().filter(|next| site(next) == site(&first));
            at = next
                .ok_or_else(|| unread(url, "it redirects to another site", Recovery::Terminal))?;
        }
        Err(unread(
            url,
            format!("it redirects, and {redirects} redirects are allowed"),
            Recovery::Terminal,
        ))
    }
}

fn denied(why: String) -> Error {
    Error::new(ErrorCode::PermissionDenied, why).recovery(Recovery::Terminal)
}

fn unread(url: &str, why: impl std::fmt::Display, recovery: Recovery) -> Error {
    let named = Url::parse(url).map_or_else(|_| quote(url), |url| shown(&url).to_owned());
    Error::new(ErrorCode::ServiceUnavailable, format!("{named} was not read: {why}"))
        .recovery(recovery)
}

/// A domain in lower-case ASCII. Anything with a port, a path or a user is none.
fn normal_domain(text: &str) -> Option<String> {
    match Host::parse(text.trim().trim_end_matches('.')).ok()? {
        Host::Domain(domain) => Some(domain),
        _ => None,
    }
}

/// The normal form of a domain that the caller has given.
fn given_domain(text: &str) -> Result<String> {
    normal_domain(text).ok_or_else(|| {
        Error::new(ErrorCode::InvalidRequest, format!("{:?} is not a domain", quote(text)))
    })
}

/// Whether an `adagents.json` revokes the publisher `domain`.
fn revokes(file: &Value, domain: &str) -> bool {
    list(&file["revoked_publisher_domains"])
        .any(|entry| is_domain(&entry["publisher_domain"], domain))
}

fn is_domain(value: &Value, domain: &str) -> bool {
    value.as_str().and_then(normal_domain).is_some_and(|named| named == domain)
}

/// The part of a URL's host that one owner registers, by the Public Suffix List.
fn site(url: &Url) -> &str {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    url.domain().and_then(|_| psl::domain_str(host)).unwrap_or(host)
}
