//! The guard on every address that a counterparty supplies: webhooks, governance agents,
//! `adagents.json`, `brand.json` and key sets.
//!
//! | Mode | Accepted | Contacted |
//! |---|---|---|
//! | live, sandbox | HTTPS to a public address, and listed hosts | the same |
//! | mock | any HTTP or HTTPS URL | loopback and listed hosts |
//!
//! A connection goes only to the addresses that were checked. It uses no proxy unless one is set,
//! follows no redirect, and has limits on time and size. A buyer, which has no accounts, passes [`Mode::Live`].

mod address;

use std::error::Error as _;
use std::fmt;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use url::{Host, Url};

pub use self::address::Resolver;
use self::address::{Checked, Reach, System};
use super::canonical_url::{CanonicalUrl, host_and_port};
use super::http::{BodyError, client, has_user, read_capped};
use crate::mode::Mode;

/// The spec's limit on a fetched document, in bytes.
pub const MAX_DOCUMENT: usize = 5 << 20;

const MAX_URL: usize = 8192;

/// Why an address was not contacted, or gave no usable answer.
///
/// What [`Destinations::check`] returns may be told to whoever supplied the URL. The rest describes
/// your network, and is for the log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// It is not a usable HTTP URL, for this reason.
    Malformed(String),
    /// It is plain HTTP, and its host is not listed.
    NotHttps,
    /// Its host is, or resolves to, a private or otherwise reserved address.
    Reserved,
    /// The account is in mock mode, and the host is neither loopback nor listed.
    NotContacted,
    /// The answer is longer than this many bytes.
    TooLarge(usize),
    /// The lookup or the connection failed, or timed out.
    Failed(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(why) | Self::Failed(why) => f.write_str(why),
            Self::NotHttps => f.write_str("the URL must use HTTPS"),
            Self::Reserved => f.write_str("the URL's host is a private or reserved address"),
            Self::NotContacted => f.write_str("mock mode contacts only loopback and listed hosts"),
            Self::TooLarge(max) => BodyError::TooLarge(*max).fmt(f),
        }
    }
}

impl std::error::Error for Refusal {}

impl From<reqwest::Error> for Refusal {
    /// Keeps the innermost cause, and never the URL, whose path may hold a secret.
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        match cause.map(|cause| (cause.downcast_ref::<Refusal>(), cause)) {
            Some((Some(refusal), _)) => refusal.clone(),
            Some((None, cause)) => Refusal::Failed(cause.to_string()),
            None => Refusal::Failed(error.to_string()),
        }
    }
}

/// What a destination answered. A redirect is an answer like any other.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// The HTTP status.
    pub status: StatusCode,
    /// The HTTP headers.
    pub headers: HeaderMap,
    /// The whole body.
    pub body: Bytes,
}

/// The destination rules, and the HTTP clients that obey them. Clones share their connections.
#[derive(Clone)]
pub struct Destinations {
    listed: Vec<(Mode, String, Option<u16>)>,
    resolver: Arc<dyn Resolver>,
    timeout: Duration,
    proxy: Option<reqwest::Proxy>,
    /// One for each `Reach`, so that no pooled connection passes from one rule to another.
    clients: Arc<[OnceLock<Result<reqwest::Client, Refusal>>; 3]>,
}

impl Default for Destinations {
    fn default() -> Self {
        Self {
            listed: Vec::new(),
            resolver: Arc::new(System),
            timeout: Duration::from_secs(10),
            proxy: None,
            clients: Arc::default(),
        }
    }
}

impl fmt::Debug for Destinations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Destinations").field("listed", &self.listed).finish_non_exhaustive()
    }
}

impl Destinations {
    /// The default rules: nothing listed, the system's resolver, and ten seconds for an exchange.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lists `host` or `host:port` for one mode. It may then be private, and use plain HTTP.
    pub fn allow(mut self, mode: Mode, host: &str) -> Result<Self, Refusal> {
        let refuse = || Refusal::Malformed(format!("{host:?} is not a `host` or `host:port`"));
        let (name, port) = host_and_port(host, true).map_err(|_| refuse())?;
        self.listed.push((mode, Host::parse(&name).map_err(|_| refuse())?.to_string(), port));
        Ok(self)
    }

    /// Replaces the system's resolver.
    pub fn resolver(self, resolver: impl Resolver) -> Self {
        Self { resolver: Arc::new(resolver), clients: Arc::default(), ..self }
    }

    /// Reaches public addresses through the HTTP proxy at `url`. Listed hosts and loopback are still dialled directly.
    ///
    /// A name that has a private address here is still refused. The proxy looks each name up for itself, even one
    /// that has no address here, so have the proxy refuse private addresses too.
    pub fn proxy(self, url: &str) -> Result<Self, Refusal> {
        // The URL may hold a password, so the refusal does not quote it.
        let proxy = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let proxy = proxy.and_then(|url| reqwest::Proxy::all(url).ok());
        let proxy =
            proxy.ok_or_else(|| Refusal::Malformed("a proxy is an http or https URL".into()))?;
        Ok(Self { proxy: Some(proxy), clients: Arc::default(), ..self })
    }

    /// Limits the time of one exchange, from the lookup to the answer's last byte.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Whether to accept `url` from a counterparty. This looks nothing up: a name's addresses are
    /// checked each time it is dialled.
    pub fn check(&self, mode: Mode, url: &str) -> Result<Url, Refusal> {
        let malformed = |why: &dyn fmt::Display| Refusal::Malformed(why.to_string());
        if url.len() > MAX_URL {
            return Err(malformed(&format_args!("the URL is longer than {MAX_URL} bytes")));
        }
        CanonicalUrl::parse(url).map_err(|error| malformed(&error))?;
        let url = Url::parse(url).map_err(|error| malformed(&error))?;
        match self.reach(mode, &url) {
            Ok(_) | Err(Refusal::NotContacted) => Ok(url),
            Err(refusal) => Err(refusal),
        }
    }

    /// Whether a request to `url` would be sent. Mock mode accepts addresses that it never contacts.
    pub fn contacts(&self, mode: Mode, url: &str) -> bool {
        self.check(mode, url).is_ok_and(|url| self.reach(mode, &url).is_ok())
    }

    /// The addresses that a request to `url` would be sent to now. This dials nothing.
    pub async fn addresses(&self, mode: Mode, url: &str) -> Result<Vec<IpAddr>, Refusal> {
        let url = self.check(mode, url)?;
        let checked = self.checked(self.reach(mode, &url)?);
        match literal(&url) {
            Some(address) => Ok(vec![address]),
            None => tokio::time::timeout(self.timeout, checked.addresses(host(&url)))
                .await
                .map_err(|_| Refusal::Failed("the lookup timed out".into()))?,
        }
    }

    /// Fetches `url`, reading at most `max` bytes.
    pub async fn get(&self, mode: Mode, url: &str, max: usize) -> Result<Answer, Refusal> {
        self.send(mode, reqwest::Request::new(Method::GET, self.check(mode, url)?), max).await
    }

    /// Sends `request` if the rules let it go, and reads at most `max` bytes of the answer.
    pub async fn send(
        &self,
        mode: Mode,
        request: reqwest::Request,
        max: usize,
    ) -> Result<Answer, Refusal> {
        let mut response = self.open(mode, request).await?;
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let body = read_capped(response, max).await.map_err(|error| match error {
            BodyError::TooLarge(max) => Refusal::TooLarge(max),
            BodyError::Transport(error) => error.into(),
        })?;
        Ok(Answer { status, headers, body })
    }

    /// As [`send`](Self::send), but leaves the answer's body, and the limit on it, to the caller.
    pub async fn open(
        &self,
        mode: Mode,
        mut request: reqwest::Request,
    ) -> Result<reqwest::Response, Refusal> {
        let reach = self.reach(mode, request.url()).inspect_err(|refusal| {
            if *refusal == Refusal::NotContacted {
                tracing::info!(host = host(request.url()), "not contacted: {refusal}");
            }
        })?;
        let proxy = self.proxy.as_ref().filter(|_| matches!(reach, Reach::Public));
        // A network that has only a proxy often cannot look public names up.
        if proxy.is_some()
            && let Err(refusal) = self.addresses(mode, request.url().as_str()).await
            && !matches!(refusal, Refusal::Failed(_))
        {
            return Err(refusal);
        }
        let http = self.clients[reach as usize].get_or_init(|| {
            Ok(match proxy {
                Some(proxy) => client().proxy(proxy.clone()).build()?,
                None => client().no_proxy().dns_resolver(self.checked(reach)).build()?,
            })
        });
        request.timeout_mut().get_or_insert(self.timeout);
        Ok(http.clone()?.execute(request).await?)
    }

    fn checked(&self, reach: Reach) -> Checked {
        Checked { resolver: self.resolver.clone(), reach }
    }

    fn reach(&self, mode: Mode, url: &Url) -> Result<Reach, Refusal> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Refusal::NotHttps);
        }
        if has_user(url) {
            return Err(Refusal::Malformed("the URL must not hold a user name or password".into()));
        }
        let name = host(url).trim_end_matches('.');
        let listed = self.listed.iter().any(|(listed_mode, listed_name, port)| {
            (*listed_mode, &**listed_name) == (mode, name)
                && (port.is_none() || *port == url.port_or_known_default())
        });
        let address = literal(url);
        let local =
            address.map_or(name.rsplit('.').next() == Some("localhost"), |ip| ip.is_loopback());
        match mode {
            _ if listed => Ok(Reach::Any),
            Mode::Mock if local => Ok(Reach::Loopback),
            Mode::Mock => Err(Refusal::NotContacted),
            _ if url.scheme() != "https" => Err(Refusal::NotHttps),
            _ if local || address.is_some_and(|ip| !Reach::Public.admits(ip)) => {
                Err(Refusal::Reserved)
            }
            Mode::Live | Mode::Sandbox => Ok(Reach::Public),
        }
    }
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default()
}

fn literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}
