//! One upstream call: building it, sending it, and retrying where that is safe.

use std::future::IntoFuture;
use std::marker::PhantomData;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

use super::Http;
use super::http::{Auth, sensitive};
use crate::types::ErrorCode;
use crate::wire::http::{BodyError, describe, read_capped, without_bom};
use crate::{Error, Result};

/// The waits before the second and third attempts.
const BACKOFF: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(250)];

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// An upstream call that has not been sent. Await it for the answer's JSON as `T`; an empty answer reads as `null`.
///
/// A read is tried up to three times. A write is sent again only if it cannot have been applied.
#[must_use = "a request is sent when it is awaited"]
pub struct Request<'a, T> {
    http: &'a Http,
    draft: Result<Draft>,
    answer: PhantomData<fn() -> T>,
}

struct Draft {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<Bytes>,
    writes: bool,
}

impl<'a, T> Request<'a, T> {
    pub(super) fn new(http: &'a Http, method: Method, url: Result<Url>) -> Self {
        let mut headers = http.usage.headers.clone();
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        let draft =
            url.map(|url| Draft { writes: !method.is_safe(), method, url, headers, body: None });
        Request { http, draft, answer: PhantomData }
    }

    fn edit(mut self, edit: impl FnOnce(&mut Draft) -> Result<()>) -> Self {
        self.draft = self.draft.and_then(|mut draft| edit(&mut draft).map(|()| draft));
        self
    }

    /// Adds an escaped query parameter.
    pub fn query(self, name: &str, value: impl ToString) -> Self {
        self.edit(|draft| {
            draft.url.query_pairs_mut().append_pair(name, &value.to_string());
            Ok(())
        })
    }

    /// Sets a header.
    pub fn header(self, name: &str, value: &str) -> Self {
        self.edit(|draft| {
            let name: HeaderName = name.parse().map_err(Error::config)?;
            let unfit = |_| {
                Error::new(
                    ErrorCode::InvalidRequest,
                    "a value in the request has a control character",
                )
            };
            draft.headers.insert(name, value.parse().map_err(unfit)?);
            Ok(())
        })
    }

    /// Sends `body` as JSON.
    pub fn json(self, body: &impl Serialize) -> Self {
        match serde_json::to_vec(body) {
            Ok(body) => self.body("application/json", body),
            Err(error) => self.edit(|_| Err(error.into())),
        }
    }

    /// Sends `body` as it is.
    pub fn body(self, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        self.header(CONTENT_TYPE.as_str(), content_type).edit(|draft| {
            draft.body = Some(body.into());
            Ok(())
        })
    }

    /// Declares that this call changes nothing, whatever its method, as with a forecast sent by `POST`.
    /// It is then retried like a `GET`, and its failure does not hold the buyer's idempotency key.
    pub fn read_only(self) -> Self {
        self.edit(|draft| {
            draft.writes = false;
            Ok(())
        })
    }

    /// Sends the request. An upstream's 404 is `None`.
    pub async fn optional(self) -> Result<Option<T>>
    where
        T: DeserializeOwned,
    {
        match self.http.send(self.draft?).await {
            Ok(body) => decode(&body).map(Some),
            Err(error) if error.upstream_status() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Request<'_, Bytes> {
    /// Sends the request, and gives the answer's body as it came.
    pub async fn bytes(self) -> Result<Bytes> {
        self.http.send(self.draft?).await
    }
}

impl<'a, T: DeserializeOwned + 'a> IntoFuture for Request<'a, T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'a, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { decode(&self.http.send(self.draft?).await?) })
    }
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = without_bom(body);
    serde_json::from_slice(if body.is_empty() { b"null" } else { body }).map_err(|error| {
        Error::internal(format!("the upstream's answer has another shape: {error}"))
    })
}

/// A failed attempt, and whether another may follow.
struct Failure {
    error: Error,
    retry: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure { error, retry: false }
    }
}

impl Http {
    async fn send(&self, mut draft: Draft) -> Result<Bytes> {
        if draft.writes
            && let Some(key) = self.usage.trail.key_for(&draft.method, &draft.url)
        {
            draft.headers.entry(IDEMPOTENCY_KEY).or_insert(key.parse().map_err(Error::internal)?);
        }
        let mut waits = BACKOFF.into_iter();
        loop {
            match (self.attempt(&draft).await, waits.next()) {
                (Ok(body), _) => return Ok(body),
                (Err(Failure { retry: true, .. }), Some(wait)) => tokio::time::sleep(wait).await,
                (Err(failure), _) => return Err(failure.error),
            }
        }
    }

    async fn attempt(&self, draft: &Draft) -> Result<Bytes, Failure> {
        let connection = &*self.connection;
        let mut request = reqwest::Request::new(draft.method.clone(), draft.url.clone());
        *request.headers_mut() = draft.headers.clone();
        *request.body_mut() = draft.body.clone().map(Into::into);
        let mut token = None;
        match &connection.auth {
            Auth::None => {}
            Auth::Header(name, value) => drop(request.headers_mut().insert(name, value.clone())),
            Auth::Token(source) => {
                let (_, token) = token.insert((source, source.token().await?));
                request.headers_mut().insert(AUTHORIZATION, sensitive(&format!("Bearer {token}"))?);
            }
        }

        let recorded = connection.mode.is_test().then(|| draft.url.clone());
        let mut announced = self.usage.begin(draft.writes, draft.method.clone(), recorded).await?;
        let sent = connection.client.execute(request).await;
        let status = sent.as_ref().ok().map(reqwest::Response::status);
        let never_sent = sent.as_ref().is_err_and(reqwest::Error::is_connect);
        let refused = status.is_some_and(|status| {
            status.is_client_error() && status != StatusCode::REQUEST_TIMEOUT
        });
        let code = status.map(|status| status.as_u16());
        tracing::debug!(upstream = %connection.base, method = %draft.method, path = draft.url.path(), status = code, "upstream call");
        if let Some(exchange) = &mut announced.exchange {
            (exchange.body, exchange.status) = (Some(draft.body.clone().unwrap_or_default()), code);
        }
        if status.is_some_and(|status| status.is_success()) {
            announced.succeeded();
        } else if never_sent || refused {
            announced.wrote_nothing();
        } else {
            announced.may_have_written();
        }

        let call = || format!("{} {}", draft.method, draft.url.path());
        let broken = |error: reqwest::Error| Failure {
            retry: never_sent || (!draft.writes && !error.is_timeout()),
            error: unavailable().cause(format!("upstream {}: {}", call(), describe(error))),
        };
        let response = sent.map_err(broken)?;
        let status = response.status();
        let wait = response.headers().get(RETRY_AFTER).and_then(seconds_to_wait);
        let body =
            read_capped(response, connection.limits.response_bytes).await.map_err(|error| {
                match error {
                    BodyError::Transport(error) => broken(error),
                    BodyError::TooLarge(_) => {
                        unavailable().cause(format!("upstream {}: {error}", call())).into()
                    }
                }
            })?;
        if status.is_success() {
            return Ok(body);
        }

        let mut retry = !draft.writes && wait.is_none() && matches!(status.as_u16(), 502..=504);
        if let Some((source, token)) = token.filter(|_| status == StatusCode::UNAUTHORIZED) {
            source.refused(&token).await;
            retry = true;
        }
        let error = wait.into_iter().fold(refusal(status), Error::retry_after);
        let error = error.cause(format!("upstream {} answered {status}", call()));
        Err(Failure { error: error.upstream(status.as_u16(), body), retry })
    }
}

/// Reads `Retry-After`, which is a number of seconds or a date.
fn seconds_to_wait(header: &HeaderValue) -> Option<u32> {
    let text = header.to_str().ok()?;
    text.parse().ok().or_else(|| {
        let wait = httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now());
        Some(wait.unwrap_or_default().as_secs_f64().ceil() as u32)
    })
}

/// A call that got no response.
pub(super) fn broken(error: reqwest::Error) -> Error {
    unavailable().cause(format!("upstream: {}", describe(error)))
}

fn unavailable() -> Error {
    Error::new(ErrorCode::ServiceUnavailable, "the seller's system is unavailable")
}

/// What the buyer is told when the upstream answers `status`.
pub(super) fn refusal(status: StatusCode) -> Error {
    match status.as_u16() {
        404 | 410 => Error::new(
            ErrorCode::ReferenceNotFound,
            "something that the request names does not exist",
        ),
        409 | 412 => {
            Error::new(ErrorCode::Conflict, "the request conflicts with the current state")
        }
        429 => Error::new(ErrorCode::RateLimited, "the seller's system is busy").retry_after(1),
        300..=399 | 401 | 403 | 405 | 407 => Error::config(status),
        400..=499 if status != StatusCode::REQUEST_TIMEOUT => {
            Error::new(ErrorCode::InvalidRequest, "the seller's system refused the request")
        }
        _ => unavailable(),
    }
}
