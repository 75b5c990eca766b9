//! The buyer's side: calls an AdCP agent over MCP or A2A.

mod a2a;
mod answer;
#[cfg(feature = "media-buy")]
mod compact;
mod credentials;
mod declared;
#[cfg(feature = "client")]
mod directory;
mod fan_out;
#[cfg(all(feature = "client", feature = "governance"))]
mod governed;
#[cfg_attr(not(feature = "receiver"), allow(dead_code))]
mod hooks;
mod link;
mod mcp;
mod outcome;
mod pages;
#[cfg(all(feature = "server", feature = "media-buy"))]
mod peer;
mod raw;
#[cfg(feature = "receiver")]
mod receiver;
mod retry;
mod rpc;
mod send;
mod sse;
mod step;
mod stop;
mod stream;
mod task;
mod task_report;
mod typed;
mod workflow;

use std::{fmt, sync::Arc, time::Duration};

use url::Url;

#[cfg(feature = "client")]
pub use self::directory::{Authorization, Directory, FileVerdict, Grant, Publisher, WellKnown};
#[cfg(all(feature = "client", feature = "governance"))]
pub use self::governed::{Governed, GovernedPlan};
#[cfg(all(feature = "receiver", feature = "media-buy"))]
pub use self::receiver::{Arrival, DeliveryEvent};
#[cfg(feature = "receiver")]
pub use self::receiver::{Event, Received, Receiver};
use self::{answer::misconfigured, credentials::Credentials, hooks::Hooks, link::Connection};
pub use self::{
    fan_out::fan_out,
    link::Protocol,
    outcome::{Done, Outcome, Question},
    pages::Pages,
    raw::{RawAnswer, ToolListing},
    retry::Retry,
    task::{SavedTask, Task},
};
use crate::{
    Result,
    mode::Mode,
    wire::{self, Version, destination::Destinations, signing::Profile},
};

/// A connection to one AdCP agent.
///
/// Nothing is sent until the first call, which finds the agent's endpoint. Clones are cheap and
/// share connections.
#[derive(Clone)]
pub struct Client {
    /// It is none if every request goes by the destination rules, which have their own.
    http: Option<reqwest::Client>,
    settings: Arc<Settings>,
    connection: Arc<Connection>,
}

#[derive(Clone)]
struct Settings {
    url: Url,
    protocol: Option<Protocol>,
    credentials: Credentials,
    trusted: Vec<url::Origin>,
    allow_http: bool,
    timeout: Duration,
    max_answer: usize,
    /// Whether to offer the MCP revision that has no handshake before the one that has.
    newest_mcp_first: bool,
    retry: Retry,
    poll_every: Option<Duration>,
    release: Option<Version>,
    allow_undeclared: bool,
    signing: Option<Profile>,
    destinations: Option<(Destinations, Mode)>,
    /// Whether `url` is the only address that is tried, with no guess and no redirect.
    exact_url: bool,
    hooks: Option<Arc<Hooks>>,
    /// The first bad setting. Setters cannot fail, so each call reports it instead.
    mistake: Option<String>,
}

impl Client {
    /// A client for the agent at a base URL, an MCP URL or an agent card's URL, over whichever
    /// protocol the agent speaks. MCP is tried first.
    pub fn new(url: impl AsRef<str>) -> Result<Client> {
        Client::with_protocol(url.as_ref(), None)
    }

    /// A client that speaks MCP to the endpoint at `url`, or else at `url` plus `/mcp`.
    pub fn mcp(url: impl AsRef<str>) -> Result<Client> {
        Client::with_protocol(url.as_ref(), Some(Protocol::Mcp))
    }

    /// A client that speaks A2A to the endpoint that the agent's card names. `url` is the card's
    /// address or any address of the agent.
    pub fn a2a(url: impl AsRef<str>) -> Result<Client> {
        Client::with_protocol(url.as_ref(), Some(Protocol::A2a))
    }

    fn with_protocol(url: &str, protocol: Option<Protocol>) -> Result<Client> {
        let url =
            send::parse_url(url).map_err(|why| misconfigured(format!("the agent's {why}")))?;
        let http = wire::http::client_for(&url).build();
        let http = http.map_err(|error| misconfigured(wire::http::describe(error)))?;
        Ok(Client::unconnected(url, protocol, Some(http)))
    }

    fn unconnected(url: Url, protocol: Option<Protocol>, http: Option<reqwest::Client>) -> Client {
        let settings = Settings {
            url,
            protocol,
            credentials: Credentials::default(),
            trusted: Vec::new(),
            allow_http: false,
            timeout: Duration::from_secs(120),
            max_answer: 16 << 20,
            newest_mcp_first: false,
            retry: Retry::default(),
            poll_every: None,
            release: None,
            allow_undeclared: false,
            signing: None,
            destinations: None,
            exact_url: false,
            hooks: None,
            mistake: None,
        };
        Client { http, settings: Arc::new(settings), connection: Arc::default() }
    }

    /// The address that this client was given.
    pub fn url(&self) -> &Url {
        &self.settings.url
    }

    /// Limits each attempt at a call, discovery included. The default is 120 seconds.
    pub fn timeout(self, limit: Duration) -> Client {
        self.set(|settings| settings.timeout = limit)
    }

    /// Limits the size of an answer. The default is 16 MiB.
    pub fn max_answer_bytes(self, limit: usize) -> Client {
        self.set(|settings| settings.max_answer = limit)
    }

    /// Allows plain HTTP to hosts other than loopback. Credentials then travel unencrypted.
    pub fn allow_http(self) -> Client {
        self.set(|settings| settings.allow_http = true)
    }

    /// Lets credentials go to one more origin, such as the one that the agent's card names.
    /// Without this they go only to the origin of [`url`](Self::url).
    pub fn trust_origin(self, origin: impl AsRef<str>) -> Client {
        match send::parse_url(origin.as_ref()) {
            Ok(url) => self.set(|settings| settings.trusted.push(url.origin())),
            Err(why) => self.mistaken(format!("the trusted origin's {why}")),
        }
    }

    /// Holds every request to the live rules of `destinations`. Use it when the agent's address
    /// came from someone else, such as a registry or an `adagents.json`.
    pub fn destinations(self, destinations: Destinations) -> Client {
        self.set(|settings| settings.destinations = Some((destinations, Mode::Live)))
    }

    /// A copy that speaks the newest MCP revision that the agent has, at the cost of a round trip.
    #[cfg(feature = "storyboard")]
    pub(crate) fn with_newest_mcp(&self) -> Client {
        let unlinked = Client { connection: Arc::default(), ..self.clone() };
        unlinked.set(|settings| settings.newest_mcp_first = true)
    }

    fn set(mut self, change: impl FnOnce(&mut Settings)) -> Client {
        change(Arc::make_mut(&mut self.settings));
        self
    }

    fn mistaken(self, why: String) -> Client {
        self.set(|settings| _ = settings.mistake.get_or_insert(why))
    }

    /// Runs one attempt within the time limit.
    async fn limited<T>(&self, attempt: impl Future<Output = Result<T>>) -> Result<T> {
        if let Some(mistake) = &self.settings.mistake {
            return Err(misconfigured(mistake.clone()));
        }
        let limit = self.settings.timeout;
        tokio::time::timeout(limit, attempt).await.unwrap_or_else(|_| {
            let agent = send::shown(self.url());
            Err(answer::unavailable(format!("{agent} did not answer within {limit:?}")))
        })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("url", &send::shown(self.url()))
            .field("protocol", &self.settings.protocol)
            .finish_non_exhaustive()
    }
}
