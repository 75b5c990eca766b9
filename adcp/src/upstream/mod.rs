//! Upstreams: the systems that an adapter calls, one for each mode.

mod endpoint;
mod http;
mod isolation;
mod path;
mod quota;
mod request;
mod routing;
mod tally;
pub(crate) mod trace;
mod trail;
mod usage;
mod xml;

pub use endpoint::Endpoint;
pub use http::{Http, HttpLimits};
pub use path::Segments;
pub use request::Request;
pub use usage::{UpstreamCall, Usage};
pub use xml::XmlHttp;

pub(crate) use endpoint::Target;
pub(crate) use isolation::Isolation;
pub(crate) use routing::{Connected, Routing};
pub(crate) use tally::{Effect, Tally};
pub(crate) use trail::{Exchange, Trail};
pub(crate) use usage::Meter;

use crate::Result;

/// A client for an upstream. [`Http`] is the default; implement this to wrap a vendor's own client.
pub trait Upstream: Send + Sync + Sized + 'static {
    /// Whether the client from [`for_request`](Self::for_request) announces every call to its [`Usage`], as [`Http`] does.
    ///
    /// If not, any use of the client counts as a possible write, and no quota can be kept.
    const REPORTS_CALLS: bool = false;

    /// Builds a client. The SDK calls this once for each mode, URL and credential, and keeps the
    /// 1,024 clients that were used last.
    fn connect(endpoint: &Endpoint) -> impl Future<Output = Result<Self>> + Send;

    /// Whether this client is of no more use, as when its session has ended. The next request then gets
    /// a new one from [`connect`](Self::connect). It is asked before each request, so it must not block.
    fn is_stale(&self) -> bool {
        false
    }

    /// A client for one request, if this type needs one. It may keep a clone of `usage`. A type that
    /// wraps [`Http`] forwards to it, so that the account's headers and the idempotency key are sent.
    fn for_request(&self, usage: &Usage) -> Option<Self> {
        let _ = usage;
        None
    }

    /// The client of a platform that has nothing to connect to.
    #[doc(hidden)]
    fn without_endpoint() -> Option<Self> {
        None
    }
}

/// The upstream of a platform that keeps its own state and calls nothing. It serves every mode.
#[derive(Debug)]
pub struct NoUpstream;

impl Upstream for NoUpstream {
    async fn connect(_: &Endpoint) -> Result<Self> {
        Ok(NoUpstream)
    }

    fn without_endpoint() -> Option<Self> {
        Some(NoUpstream)
    }
}
