//! One HTTP request: where it may go, which credentials go with it, and redirects.

use std::sync::LazyLock;

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header::LOCATION};
use url::Url;

use super::{
    Client,
    answer::{misconfigured, unavailable},
};
use crate::{
    Error, Result,
    mode::Mode,
    wire::{
        destination::{Destinations, Refusal},
        http::{BodyError, describe, has_user, is_loopback},
        signing,
    },
};

const MAX_REDIRECTS: usize = 3;

/// Parses an agent's address. The error never repeats the text, which may hold a secret.
pub(super) fn parse_url(text: &str) -> Result<Url, String> {
    check_url(Url::parse(text.trim()))
}

/// The same for an address that an agent names, which may be relative to `base`.
pub(super) fn join_url(base: &Url, text: &str) -> Result<Url, String> {
    check_url(base.join(text))
}

fn check_url(parsed: Result<Url, url::ParseError>) -> Result<Url, String> {
    let mut url = parsed.map_err(|error| format!("URL is not valid: {error}"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("URL must start with https:// or http://".into());
    }
    if has_user(&url) {
        return Err("URL must not hold a user name or password".into());
    }
    url.set_fragment(None);
    Ok(url)
}

/// A URL for a message: without its query, which may hold a secret.
pub(super) fn shown(url: &Url) -> &str {
    &url[..url::Position::AfterPath]
}

pub(super) fn unread(url: &Url, error: BodyError) -> Error {
    match error {
        BodyError::TooLarge(_) => misconfigured(format!("{}: {error}", shown(url)))
            .suggestion("Ask for a smaller page, or raise `max_answer_bytes`."),
        BodyError::Transport(error) => unavailable(format!("{}: {}", shown(url), describe(error))),
    }
}

impl Client {
    fn trusts(&self, url: &Url) -> bool {
        let origin = url.origin();
        origin == self.url().origin() || self.settings.trusted.contains(&origin)
    }

    fn check_scheme(&self, url: &Url) -> Result<()> {
        // A remote agent may not point the client at this machine's own services.
        let local = is_loopback(url) && is_loopback(self.url());
        if url.scheme() == "https" || local || self.settings.allow_http {
            return Ok(());
        }
        Err(misconfigured(format!("{} is plain HTTP, which is not encrypted", shown(url)))
            .suggestion("Use https, or allow it with `allow_http` (`--allow-http`)."))
    }

    /// Sends a request, and follows redirects that keep its method.
    ///
    /// A `GET` may go to another origin, without credentials. Any other request is refused rather
    /// than sent there as a different caller.
    pub(super) async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<reqwest::Response> {
        let mut url = url.clone();
        for hop in 0..=MAX_REDIRECTS {
            self.check_scheme(&url)?;
            let trusted = self.trusts(&url);
            if !trusted
                && method != Method::GET
                && (hop > 0 || !self.settings.credentials.is_empty())
            {
                return Err(foreign(self.url(), &url));
            }
            let response = self.send_once(&method, &url, &headers, &body, trusted).await?;
            let follows = match response.status().as_u16() {
                _ if self.settings.exact_url => false,
                307 | 308 => true,
                301..=303 => method == Method::GET,
                _ => false,
            };
            let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
            let Some(next) = location.filter(|_| follows) else { return Ok(response) };
            url = join_url(&url, next).map_err(|why| {
                misconfigured(format!("{} redirects, but the new {why}", shown(&url)))
            })?;
        }
        Err(misconfigured(format!("{} redirects more than {MAX_REDIRECTS} times", shown(&url))))
    }

    async fn send_once(
        &self,
        method: &Method,
        url: &Url,
        headers: &HeaderMap,
        body: &Bytes,
        trusted: bool,
    ) -> Result<reqwest::Response> {
        let credentials = &self.settings.credentials;
        let mut renewed = false;
        loop {
            let mut request = reqwest::Request::new(method.clone(), url.clone());
            *request.headers_mut() = headers.clone();
            let token =
                if trusted { credentials.apply(request.headers_mut()).await? } else { None };
            if trusted && method == Method::POST {
                self.sign(url, request.headers_mut(), body).await?;
            }
            if !body.is_empty() {
                *request.body_mut() = Some(body.clone().into());
            }
            let response = self.execute(request, url, trusted).await?;
            match (&credentials.oauth, token) {
                (Some(oauth), Some(token))
                    if response.status() == StatusCode::UNAUTHORIZED && !renewed =>
                {
                    oauth.refused(&token).await;
                    renewed = true;
                }
                _ => return Ok(response),
            }
        }
    }

    async fn sign(&self, url: &Url, headers: &mut HeaderMap, body: &[u8]) -> Result<()> {
        if let Some(secret) = &self.settings.credentials.shared_secret {
            secret.sign(headers, body);
        }
        let Some(signer) = &self.settings.credentials.signer else { return Ok(()) };
        let profile = self.settings.signing.or_else(|| *self.connection.signing.lock());
        let Some(profile) = profile else { return Ok(()) };
        let signed = signing::sign(&**signer, profile, "POST", url.as_str(), headers, body).await;
        signed.map_err(|why| misconfigured(format!("the request could not be signed: {why}")))
    }

    /// An address that a remote agent has named, by a redirect or in its card, must be public.
    async fn execute(
        &self,
        mut request: reqwest::Request,
        url: &Url,
        trusted: bool,
    ) -> Result<reqwest::Response> {
        static PUBLIC: LazyLock<Destinations> = LazyLock::new(Destinations::new);
        let named = !trusted && !is_loopback(self.url()) && !self.settings.allow_http;
        let (rules, mode) = match (&self.settings.destinations, &self.http) {
            (Some((rules, mode)), _) => (rules, *mode),
            (None, Some(http)) if !named => {
                let response = http.execute(request).await;
                return response.map_err(|error| unread(url, BodyError::Transport(error)));
            }
            (None, _) => (&*PUBLIC, Mode::Live),
        };
        *request.timeout_mut() = Some(self.settings.timeout);
        rules.open(mode, request).await.map_err(|refusal| match refusal {
            Refusal::Failed(why) => unavailable(format!("{}: {why}", shown(url))),
            refusal => misconfigured(format!("{} was not contacted: {refusal}", shown(url))),
        })
    }
}

fn foreign(given: &Url, named: &Url) -> Error {
    let origin = named.origin().ascii_serialization();
    misconfigured(format!(
        "{} points to another origin, {origin}, so the call and its credentials were not sent",
        shown(given)
    ))
    .suggestion("If that origin is the agent's, name it with `trust_origin` (`--trust-origin`).")
}

/// A URL as it was written, if that was an origin, to which parsing adds a slash.
pub(super) fn bare_origin(url: &url::Url) -> &str {
    url.as_str().strip_suffix('/').filter(|_| url.path() == "/").unwrap_or(url.as_str())
}
