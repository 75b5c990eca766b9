//! Finds the agent's endpoint and protocol, and keeps what it found.

use std::{
    fmt,
    str::FromStr,
    sync::{Arc, OnceLock},
};

use url::Url;

use super::{
    Client, ToolListing,
    a2a::Card,
    answer::{Answer, OpenTask, misconfigured},
    declared::Declared,
    mcp::Session,
    send::shown,
};
use crate::{
    Error, Result,
    wire::{a2a::CARD_PATHS, signing::Profile},
};

/// A protocol that carries AdCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// The Model Context Protocol, over streamable HTTP.
    Mcp,
    /// Agent2Agent 1.0 or 0.3, over JSON-RPC.
    A2a,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Protocol::Mcp => "mcp",
            Protocol::A2a => "a2a",
        })
    }
}

impl FromStr for Protocol {
    type Err = Error;

    fn from_str(text: &str) -> Result<Protocol> {
        match text {
            "mcp" => Ok(Protocol::Mcp),
            "a2a" => Ok(Protocol::A2a),
            _ => Err(misconfigured(format!("unknown protocol {text:?}: expected `mcp` or `a2a`"))),
        }
    }
}

enum Link {
    Mcp(Session),
    A2a(Card),
}

/// What one caller has learnt about the agent.
#[derive(Default)]
pub(super) struct Connection {
    link: tokio::sync::Mutex<Option<Arc<Link>>>,
    pub(super) declared: tokio::sync::Mutex<Option<Arc<Declared>>>,
    /// The profile in which the agent verifies signatures.
    pub(super) signing: parking_lot::Mutex<Option<Profile>>,
    /// The agent's name for `get_task_status`, if it has another.
    pub(super) poll_tool: OnceLock<&'static str>,
}

impl Connection {
    /// An A2A endpoint is the same for every caller; an MCP session is not.
    pub(super) fn for_another_caller(&self) -> Connection {
        let link = self.link.try_lock().ok().and_then(|link| link.clone());
        let link = link.filter(|link| matches!(**link, Link::A2a(_))).into();
        Connection { link, ..Connection::default() }
    }
}

/// An address that may be the agent's.
enum Candidate {
    Mcp(Url),
    Card(Url),
}

fn candidates(url: &Url, protocol: Option<Protocol>) -> Vec<Candidate> {
    if url.path().ends_with(".json") {
        return vec![Candidate::Card(url.clone())];
    }
    let base = url.path().trim_end_matches('/');
    let at = |path: String| {
        let mut url = url.clone();
        url.set_path(&path);
        url
    };
    let mut found = Vec::new();
    if protocol != Some(Protocol::A2a) {
        found.push(Candidate::Mcp(url.clone()));
        if !base.ends_with("/mcp") {
            let place = if base.is_empty() { 0 } else { 1 };
            found.insert(place, Candidate::Mcp(at(format!("{base}/mcp"))));
        }
        // Some frameworks serve a path only with its slash, or only without, and do not redirect.
        let other = match url.path().strip_suffix("/mcp/") {
            Some(prefix) => format!("{prefix}/mcp"),
            None => format!("{}/mcp/", base.strip_suffix("/mcp").unwrap_or(base)),
        };
        found.push(Candidate::Mcp(at(other)));
    }
    if protocol != Some(Protocol::Mcp) {
        // An agent under a path prefix has its card beside its endpoint, not at the root.
        let parent = base.rsplit_once('/').map_or("", |(parent, _)| parent);
        let mut bases = vec![base, parent, ""];
        bases.dedup();
        for base in bases {
            found.extend(CARD_PATHS.map(|path| Candidate::Card(at(format!("{base}{path}")))));
        }
    }
    found
}

impl Client {
    async fn link(&self) -> Result<Arc<Link>> {
        let mut known = self.connection.link.lock().await;
        if let Some(link) = &*known {
            return Ok(link.clone());
        }
        let (link, lasting) = Box::pin(self.discover()).await?;
        let link = Arc::new(link);
        *known = lasting.then(|| link.clone());
        Ok(link)
    }

    /// Tries each candidate in turn. Returns the link, and whether it is worth keeping.
    async fn discover(&self) -> Result<(Link, bool)> {
        let (mut tried, mut bare, mut refusal) = (Vec::new(), None, None);
        let candidates = if self.settings.exact_url {
            vec![Candidate::Mcp(self.url().clone())]
        } else {
            candidates(self.url(), self.settings.protocol)
        };
        for candidate in candidates {
            let miss = match &candidate {
                Candidate::Mcp(url) => match Session::open(self, url).await? {
                    Ok(session) => return Ok((Link::Mcp(session), true)),
                    Err(miss) => miss,
                },
                Candidate::Card(url) => match Card::fetch(self, url).await? {
                    Ok(card) => return Ok((Link::A2a(card), true)),
                    Err(miss) => miss,
                },
            };
            let (url, status) = (&miss.exchange.url, miss.exchange.status);
            let denied = matches!(status.as_u16(), 401 | 403);
            let no_handshake = miss.rpc_code == Some(-32601);
            if matches!(candidate, Candidate::Mcp(_)) && (denied || no_handshake) {
                // The call itself may be allowed where the handshake is not.
                bare.get_or_insert((Link::Mcp(Session::bare(url.clone())), !denied));
            } else if matches!(status.as_u16(), 408 | 429 | 500 | 502..) {
                return Err(miss.to_error());
            } else if denied || miss.found.error.is_some() {
                refusal.get_or_insert_with(|| miss.to_error());
            }
            tried.push(format!("{} (HTTP {})", shown(url), status.as_u16()));
        }
        bare.ok_or_else(|| {
            let missing = || misconfigured(format!("found no agent at {}", tried.join(", ")));
            refusal.unwrap_or_else(missing)
        })
    }

    async fn forget(&self, lost: &Arc<Link>) {
        self.connection.link.lock().await.take_if(|link| Arc::ptr_eq(link, lost));
    }

    /// Makes one attempt at a call. `input` is JSON text.
    ///
    /// The future's type is erased, or a caller who spawns a call would pass the compiler's recursion limit.
    pub(super) fn attempt<'a>(
        &'a self,
        tool: &'a str,
        input: &'a [u8],
        paused: Option<&'a OpenTask>,
    ) -> futures_util::future::BoxFuture<'a, Result<Answer>> {
        Box::pin(self.limited(async move {
            let mut reopened = false;
            loop {
                let link = self.link().await?;
                let session = match &*link {
                    Link::A2a(card) => return card.call(self, tool, input, paused).await,
                    Link::Mcp(session) => session,
                };
                let answer = session.call(self, tool, input).await?;
                // A server that has lost the session has not run the call.
                if !session.was_lost(&answer.exchange) || std::mem::replace(&mut reopened, true) {
                    return Ok(answer);
                }
                self.forget(&link).await;
            }
        }))
    }

    /// Makes one attempt to read one of A2A's own tasks.
    pub(super) async fn a2a_task(&self, id: &str) -> Result<Answer> {
        self.limited(async {
            match &*self.link().await? {
                Link::A2a(card) => card.task(self, id).await,
                Link::Mcp(_) => Err(misconfigured("the task is A2A's own, so use `Client::a2a`")),
            }
        })
        .await
    }

    /// The protocol in use and the URL that calls go to, found now if no call has been made.
    pub async fn endpoint(&self) -> Result<(Protocol, Url)> {
        Ok(match &*self.limited(self.link()).await? {
            Link::Mcp(session) => (Protocol::Mcp, session.url.clone()),
            Link::A2a(card) => (Protocol::A2a, card.endpoint.clone()),
        })
    }

    /// The headers that put a request made by hand in the MCP session.
    #[cfg(feature = "storyboard")]
    pub(crate) async fn session_headers(&self) -> Result<http::HeaderMap> {
        Ok(match &*self.limited(self.link()).await? {
            Link::Mcp(session) => session.headers.clone(),
            Link::A2a(_) => http::HeaderMap::new(),
        })
    }

    /// The tools that the agent offers this caller: MCP's `tools/list`, or the card's skills.
    pub async fn tools(&self) -> Result<Vec<ToolListing>> {
        self.limited(async {
            let mut reopened = false;
            loop {
                let link = self.link().await?;
                let listed = match &*link {
                    Link::Mcp(session) => session.tools(self).await?,
                    Link::A2a(card) => Card::fetch(self, &card.address).await?.map(|c| c.skills),
                };
                match (listed, &*link) {
                    (Err(miss), Link::Mcp(session))
                        if session.was_lost(&miss.exchange) && !reopened =>
                    {
                        reopened = true;
                        self.forget(&link).await;
                    }
                    (listed, _) => return listed.map_err(|miss| miss.to_error()),
                }
            }
        })
        .await
    }

    /// Ends the MCP session, if the agent opened one. A later call opens another.
    pub async fn close(&self) -> Result<()> {
        let link = self.connection.link.lock().await.take();
        match link.as_deref() {
            Some(Link::Mcp(session)) => self.limited(session.close(self)).await,
            _ => Ok(()),
        }
    }
}
