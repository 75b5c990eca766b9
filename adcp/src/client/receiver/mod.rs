//! Receives webhooks in an axum application.

mod a2a;
#[cfg(feature = "media-buy")]
mod delivery;
mod event;
mod ledger;

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    Json, Router,
    body::Body,
    extract::{OriginalUri, Request},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{
    StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    request::Parts,
};
use serde_json::{Value, json};
use tower_service::Service;

#[cfg(feature = "media-buy")]
pub use self::delivery::{Arrival, DeliveryEvent};
pub use self::event::Event;
use self::ledger::{Claim, Ledger};
use super::{Client, answer::misconfigured, hooks::Hooks, send::parse_url};
use crate::wire::digest::short_digest;
use crate::{
    Result,
    store::Store,
    wire::signing::{KeyResolver, Legacy, Message, Profile, SignatureError, Verifier},
};

/// The spec's limit on a webhook's body.
const MAX_BODY: usize = 1 << 20;

/// How long a body may take to arrive, and a handler to answer.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A layer that lets each authentic webhook through to its handler once.
///
/// It verifies the bytes as they came, answers repeats itself, and wakes the [`Task`](super::Task)
/// that the webhook is about. The handler takes `Extension<Event>`. If it fails, panics or takes
/// over a minute, the sender's next retry reaches it again.
#[derive(Clone)]
pub struct Receiver {
    hooks: Arc<Hooks>,
    proof: Proof,
    ledger: Ledger,
}

#[derive(Clone)]
enum Proof {
    Signature(Verifier),
    /// A shared secret, and the name of the sender that holds it.
    Secret(Legacy, String),
}

impl Receiver {
    /// A receiver at the public address `url`, for webhooks signed with one of `keys`.
    ///
    /// `store` remembers what was handled. In production it must be durable, and shared by all nodes.
    pub fn new(url: impl AsRef<str>, keys: impl KeyResolver, store: Store) -> Result<Receiver> {
        Receiver::with_verifier(url, Verifier::new(Profile::Webhook, keys), store)
    }

    /// Like [`new`](Self::new), with a verifier of the webhook profile that you have set up.
    pub fn with_verifier(
        url: impl AsRef<str>,
        verifier: Verifier,
        store: Store,
    ) -> Result<Receiver> {
        if verifier.profile() != Profile::Webhook {
            return Err(misconfigured("a receiver's verifier must have `Profile::Webhook`"));
        }
        Receiver::build(url.as_ref(), Proof::Signature(verifier), None, store)
    }

    /// A receiver for the legacy HMAC-SHA256 scheme. The secret goes to the agent in each
    /// registration, so give every agent a receiver and a secret of its own.
    pub fn hmac(url: impl AsRef<str>, secret: &str, store: Store) -> Result<Receiver> {
        let legacy = Legacy::hmac(secret).map_err(|why| misconfigured(why.to_string()))?;
        Receiver::legacy(url.as_ref(), (legacy, "HMAC-SHA256", "hmac"), secret, store)
    }

    /// Like [`hmac`](Self::hmac), for the legacy Bearer scheme. That does not protect the body, so use it only with
    /// an agent that has no other.
    pub fn bearer(url: impl AsRef<str>, token: &str, store: Store) -> Result<Receiver> {
        let legacy = Legacy::bearer(token).map_err(|why| misconfigured(why.to_string()))?;
        Receiver::legacy(url.as_ref(), (legacy, "Bearer", "bearer"), token, store)
    }

    fn legacy(
        url: &str,
        (legacy, scheme, label): (Legacy, &str, &str),
        secret: &str,
        store: Store,
    ) -> Result<Receiver> {
        let sender = format!("{label}:{}", short_digest(secret.as_bytes(), 8));
        let block = json!({ "schemes": [scheme], "credentials": secret });
        Receiver::build(url, Proof::Secret(legacy, sender), Some(block), store)
    }

    fn build(
        url: &str,
        proof: Proof,
        authentication: Option<Value>,
        store: Store,
    ) -> Result<Receiver> {
        let url = parse_url(url).map_err(|why| misconfigured(format!("the receiver's {why}")))?;
        let sender = if let Proof::Secret(_, own) = &proof { Some(own.clone()) } else { None };
        let waiting = Default::default();
        let hooks = Arc::new(Hooks { url, authentication, sender, store: store.clone(), waiting });
        Ok(Receiver { hooks, proof, ledger: Ledger::new(store) })
    }

    /// A router that takes webhooks at the path of the receiver's URL, and only wakes tasks.
    pub fn router(&self) -> Router {
        let accept =
            axum::routing::post(|| async { StatusCode::NO_CONTENT }).route_layer(self.clone());
        Router::new().without_v07_checks().route(self.hooks.url.path(), accept)
    }

    /// The URL that the sender signed. Its origin is never taken from a header, and nor is a path
    /// that a proxy has rewritten.
    fn signed_url(&self, request: &Parts) -> String {
        let uri =
            request.extensions.get::<OriginalUri>().map_or(&request.uri, |original| &original.0);
        let ours = &self.hooks.url;
        match uri.path_and_query().filter(|target| target.path().starts_with(ours.path())) {
            Some(target) => format!("{}{target}", &ours[..url::Position::BeforePath]),
            None => ours.to_string(),
        }
    }

    async fn sender(&self, request: &Parts, body: &[u8]) -> Result<String, SignatureError> {
        let headers = &request.headers;
        match &self.proof {
            Proof::Secret(legacy, sender) => legacy.verify(headers, body).map(|()| sender.clone()),
            Proof::Signature(verifier) => {
                let (method, url) = (request.method.as_str(), &self.signed_url(request));
                Ok(verifier.verify(&Message { method, url, headers, body }).await?.agent)
            }
        }
    }

    /// Reads and authenticates a webhook, or gives the answer that refuses it.
    async fn read_event(&self, request: &Parts, body: Body) -> Result<(Event, Bytes), Response> {
        let media_type =
            request.headers.get(CONTENT_TYPE).map(|v| v.as_bytes().to_ascii_lowercase());
        if media_type.is_some_and(|media_type| !media_type.starts_with(b"application/json")) {
            return Err(refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_json"));
        }
        let body = tokio::time::timeout(TIME_LIMIT, axum::body::to_bytes(body, MAX_BODY)).await;
        let body = body.map_err(|_| refusal(StatusCode::REQUEST_TIMEOUT, "body_too_slow"))?;
        let body = body.map_err(|_| refusal(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large"))?;
        let sender = self.sender(request, &body).await.map_err(|error| {
            ([(WWW_AUTHENTICATE, error.challenge())], refusal(error.status(), &error.code()))
                .into_response()
        })?;
        let converted = a2a::as_adcp(&body);
        let (is_a2a, body) = (converted.is_some(), converted.unwrap_or(body));
        let event = Event::read(sender, &body, is_a2a);
        let event = event.map_err(|code| refusal(StatusCode::BAD_REQUEST, code))?;
        Ok((event, body))
    }

    async fn receive<S: Handler>(self, request: Request, mut handler: S) -> Response {
        let (mut parts, body) = request.into_parts();
        let (event, body) = match self.read_event(&parts, body).await {
            Ok(admitted) => admitted,
            Err(refused) => return refused,
        };
        // A task of its own, so that a sender who hangs up leaves no claim half done.
        let published = tokio::spawn(async move {
            let claim = self.ledger.claim(&event, &body).await?;
            if let Some(id) = event.task_id() {
                let operation = event.body[field!(McpWebhookPayload.operation_id)].as_str();
                let is_report =
                    event.body[field!(McpWebhookPayload.task_type)] == "media_buy_delivery";
                let is_ending = event.ends_task() && !is_report && matches!(claim, Claim::Ours(_));
                if let Some(key) = self.hooks.ending_key(operation, id).filter(|_| is_ending) {
                    self.ledger.keep(key, &body).await?;
                }
                self.hooks.waiting.lock().get(id).inspect(|bell| bell.send_replace(()));
            }
            let held = match claim {
                Claim::Ours(held) => held,
                Claim::Handled => return Ok(StatusCode::NO_CONTENT.into_response()),
                Claim::Busy => return Ok(try_later("in_progress")),
                Claim::Conflict => return Ok(refusal(StatusCode::CONFLICT, "conflicting_payload")),
            };
            #[cfg(feature = "media-buy")]
            let event =
                Event { delivery: DeliveryEvent::read(&event, &self.ledger.store).await?, ..event };
            parts.extensions.insert(event.clone());
            let handling = async move {
                let Ok(()) = std::future::poll_fn(|context| handler.poll_ready(context)).await;
                let Ok(response) = handler.call(Request::from_parts(parts, body.into())).await;
                response
            };
            let response = match tokio::spawn(tokio::time::timeout(TIME_LIMIT, handling)).await {
                Ok(Ok(response)) => response,
                _ => refusal(StatusCode::INTERNAL_SERVER_ERROR, "handler_failed"),
            };
            self.ledger.settle(held, response.status().is_success()).await?;
            #[cfg(feature = "media-buy")]
            if let Some(delivery) = event.delivery.filter(|_| response.status().is_success()) {
                delivery.note(&event.sender, &self.ledger.store).await?;
            }
            Ok::<_, crate::store::StoreError>(response)
        });
        match published.await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => {
                tracing::error!(%error, "the webhook receiver's store failed");
                try_later("store_unavailable")
            }
            Err(_) => try_later("shutting_down"),
        }
    }
}

fn refusal(status: StatusCode, code: &str) -> Response {
    (status, Json(json!({ "error": code }))).into_response()
}

fn try_later(code: &str) -> Response {
    ([(RETRY_AFTER, "1")], refusal(StatusCode::SERVICE_UNAVAILABLE, code)).into_response()
}

impl std::fmt::Debug for Receiver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Receiver").field("host", &self.hooks.url.host_str()).finish_non_exhaustive()
    }
}

/// An axum route.
trait Handler:
    Service<Request, Response = Response, Error = Infallible, Future: Send> + Send + 'static
{
}

impl<S> Handler for S where
    S: Service<Request, Response = Response, Error = Infallible, Future: Send> + Send + 'static
{
}

/// A route behind a [`Receiver`].
#[derive(Clone, Debug)]
pub struct Received<S>(Receiver, S);

impl<S> tower_layer::Layer<S> for Receiver {
    type Service = Received<S>;

    fn layer(&self, handler: S) -> Received<S> {
        Received(self.clone(), handler)
    }
}

impl<S> Service<Request> for Received<S>
where
    S: Service<Request, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let Received(receiver, handler) = self.clone();
        Box::pin(async move { Ok(receiver.receive(request, handler).await) })
    }
}

impl Client {
    /// Registers `receiver` in each call that can finish later, and lets its webhooks wake this
    /// client's tasks. Polling goes on, in case a webhook is lost or reaches another node.
    pub fn receiver(self, receiver: &Receiver) -> Client {
        self.set(|settings| settings.hooks = Some(receiver.hooks.clone()))
    }
}
