//! The default upstream client: JSON over HTTP.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue, Method, header::AUTHORIZATION};
use serde::Serialize;
use url::Url;

use super::{Endpoint, Request, Segments, Upstream, Usage};
use crate::mode::{Credential, Mode};
use crate::wire::{self, oauth::ClientCredentials};
use crate::{Error, Result};

/// The limits of each call that [`Http`] makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HttpLimits {
    /// For one attempt, from connecting to the last byte. The default is 20 seconds.
    pub timeout: Duration,
    /// The longest answer. The default is 32 MiB.
    pub response_bytes: usize,
}

impl Default for HttpLimits {
    fn default() -> Self {
        HttpLimits { timeout: Duration::from_secs(20), response_bytes: 32 << 20 }
    }
}

/// A JSON client for the upstream of the account being served.
///
/// It sends the mode's credential and the account's headers, follows no redirect, and turns failures
/// into AdCP errors that carry none of the upstream's text. It cannot be cloned, so it ends with its request.
pub struct Http {
    pub(super) connection: Arc<Connection>,
    pub(super) usage: Usage,
}

/// What all requests to one endpoint share.
pub(super) struct Connection {
    pub client: reqwest::Client,
    pub base: Url,
    pub mode: Mode,
    pub limits: HttpLimits,
    pub auth: Auth,
}

pub(super) enum Auth {
    None,
    Header(HeaderName, HeaderValue),
    Token(Box<ClientCredentials>),
}

impl Auth {
    fn new(endpoint: &Endpoint) -> Result<Auth> {
        Ok(match endpoint.credential() {
            Credential::None => Auth::None,
            Credential::Bearer(token) => {
                Auth::Header(AUTHORIZATION, sensitive(&format!("Bearer {token}"))?)
            }
            Credential::ApiKey { header, key } => {
                Auth::Header(header.parse().map_err(Error::config)?, sensitive(key)?)
            }
            Credential::OAuth { token_url, client_id, client_secret, scope, audience } => {
                let token_url = endpoint.url().join(token_url).map_err(Error::config)?;
                let source = ClientCredentials::new(token_url.as_str(), client_id, client_secret)?;
                let source = audience.iter().fold(source, ClientCredentials::audience);
                Auth::Token(Box::new(scope.iter().fold(source, ClientCredentials::scope)))
            }
        })
    }
}

/// A header value that no log shows.
pub(super) fn sensitive(text: &str) -> Result<HeaderValue> {
    wire::http::secret_value(text)
        .ok_or_else(|| Error::config("an upstream secret cannot be a header"))
}

impl Upstream for Http {
    const REPORTS_CALLS: bool = true;

    async fn connect(endpoint: &Endpoint) -> Result<Http> {
        let limits = endpoint.limits();
        let client = wire::http::client_for(endpoint.url())
            .gzip(true)
            .timeout(limits.timeout)
            .connect_timeout(limits.timeout / 4)
            .build()
            .map_err(Error::config)?;
        let auth = Auth::new(endpoint)?;
        let connection = Connection {
            client,
            base: endpoint.url().clone(),
            mode: endpoint.mode(),
            limits,
            auth,
        };
        Ok(Http { connection: Arc::new(connection), usage: Usage::default() })
    }

    fn for_request(&self, usage: &Usage) -> Option<Http> {
        Some(Http { connection: self.connection.clone(), usage: usage.clone() })
    }
}

impl Http {
    /// A `GET`. Await it for the answer as `T`.
    pub fn get<T>(&self, path: impl Segments) -> Request<'_, T> {
        self.request(Method::GET, path)
    }

    /// A `POST` of `body` as JSON.
    pub fn post<T>(&self, path: impl Segments, body: &impl Serialize) -> Request<'_, T> {
        self.request(Method::POST, path).json(body)
    }

    /// A `PUT` of `body` as JSON.
    pub fn put<T>(&self, path: impl Segments, body: &impl Serialize) -> Request<'_, T> {
        self.request(Method::PUT, path).json(body)
    }

    /// A `PATCH` of `body` as JSON.
    pub fn patch<T>(&self, path: impl Segments, body: &impl Serialize) -> Request<'_, T> {
        self.request(Method::PATCH, path).json(body)
    }

    /// A `DELETE`.
    pub fn delete<T>(&self, path: impl Segments) -> Request<'_, T> {
        self.request(Method::DELETE, path)
    }

    /// A request with any method.
    pub fn request<T>(&self, method: Method, path: impl Segments) -> Request<'_, T> {
        Request::new(self, method, super::path::join(&self.connection.base, &path))
    }
}

impl std::fmt::Debug for Http {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Http({} {})", self.connection.mode, self.connection.base)
    }
}
