//! What every transport does with an HTTP request before its own work: origin, caller, rate and body.

use axum::body::Body;
use bytes::Bytes;
use http::StatusCode;
use http::header::{HOST, ORIGIN};
use http::request::Parts;

use hyper::body::Body as _;

use super::budget::Room;
use super::rejection::Rejection;
use super::{Engine, body};
use crate::platform::Caller;
use crate::wire::signing::is_signed;

/// A request that may go on to a transport.
pub(super) struct Admitted {
    pub caller: Caller,
    pub head: Parts,
    pub body: Bytes,
    /// What the body counts as, in bytes.
    pub weight: usize,
    _room: Room,
}

impl Engine {
    /// Establishes the caller from the headers alone, and counts the request against its rate.
    pub(super) async fn identify(&self, head: &Parts) -> Result<Caller, Box<Rejection>> {
        let caller = self.authenticate(head).await?;
        self.count(&caller).map(|()| caller)
    }

    async fn authenticate(&self, head: &Parts) -> Result<Caller, Box<Rejection>> {
        if !self.trusts_origin(head) {
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                -32600,
                "pages of that origin may not call this agent",
            ));
        }
        match self.bounded(self.auth.caller(head)).await.flatten() {
            Ok(caller) => Ok(caller.unwrap_or_default()),
            Err(error) if error.is_transient() => {
                Err(Rejection::of(StatusCode::SERVICE_UNAVAILABLE, -32027, &error))
            }
            Err(error) if super::auth::is_forbidden(&error) => {
                let challenge = "Bearer realm=\"adcp\", error=\"insufficient_scope\"";
                let mut rejection = Rejection::unauthorized(&error, challenge);
                rejection.status = StatusCode::FORBIDDEN;
                Err(rejection)
            }
            Err(error) => Err(Rejection::unauthorized(
                &error,
                "Bearer realm=\"adcp\", error=\"invalid_token\"",
            )),
        }
    }

    pub(super) fn count(&self, caller: &Caller) -> Result<(), Box<Rejection>> {
        let counted = self.rates.request(caller.name());
        counted.map_err(|error| Rejection::of(StatusCode::TOO_MANY_REQUESTS, -32029, &error))
    }

    /// Identifies the caller, reads the body within that caller's limits, and checks any signature.
    pub(super) async fn admit(
        &self,
        request: axum::extract::Request,
    ) -> Result<Admitted, Box<Rejection>> {
        let (head, body) = request.into_parts();
        let Some(signatures) = &self.signatures else {
            let caller = self.identify(&head).await?;
            let body = self.body(body, &caller, !caller.is_anonymous()).await?;
            return self.admitted(caller, head, body);
        };
        // A credential that is refused counts as none until the signature has been judged.
        let (caller, refused) = match self.authenticate(&head).await {
            Ok(caller) => (caller, None),
            Err(refused) if refused.status == StatusCode::UNAUTHORIZED => {
                (Caller::anonymous(), Some(refused))
            }
            Err(refused) => return Err(refused),
        };
        let only_signed = caller.is_anonymous() && is_signed(&head.headers);
        let short = body
            .size_hint()
            .upper()
            .is_some_and(|most| most <= self.limits.anonymous_body_bytes as u64);
        if !only_signed {
            self.count(&caller)?;
        } else if !short {
            Box::pin(signatures.vouch(&head)).await?;
        }
        let body = self.body(body, &caller, only_signed || !caller.is_anonymous()).await?;
        let signer = Box::pin(signatures.check(&head, &body.0, &caller, &self.limits.json)).await?;
        if only_signed {
            self.count(signer.as_ref().unwrap_or(&caller))?;
        }
        match (signer, refused) {
            (None, Some(refused)) => Err(refused),
            (signer, _) => self.admitted(signer.unwrap_or(caller), head, body),
        }
    }

    /// Counts a body that has arrived by its weight, before it is parsed.
    fn admitted(
        &self,
        caller: Caller,
        head: Parts,
        (body, mut room): (Bytes, Room),
    ) -> Result<Admitted, Box<Rejection>> {
        let weight = self.rates.budget.weight(&body);
        self.rates.budget.hold(&mut room, caller.name(), body.len(), weight)?;
        Ok(Admitted { caller, head, body, weight, _room: room })
    }

    /// Reads the body of a caller who is `known`, or the shorter one that anybody may send.
    async fn body(
        &self,
        body: Body,
        caller: &Caller,
        known: bool,
    ) -> Result<(Bytes, Room), Box<Rejection>> {
        let most = self.limits.body_bytes;
        let limit = if known { most } else { most.min(self.limits.anonymous_body_bytes) };
        self.read_body(body, caller.name(), limit).await?.ok_or_else(|| match known {
            true => body::refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body is over the limit of {limit} bytes"),
            ),
            false => Rejection::needs_credentials(),
        })
    }

    /// A browser's request must come from the agent's own public origin, or from loopback to loopback.
    /// The `Host` header alone would not do, since a rebound name matches it.
    pub(super) fn trusts_origin(&self, head: &Parts) -> bool {
        let Some(origin) = head.headers.get(ORIGIN) else { return true };
        let parse = |text: &str| url::Url::parse(text).ok();
        let Some(origin) = origin.to_str().ok().and_then(parse) else { return false };
        let host = head
            .headers
            .get(HOST)
            .and_then(|host| parse(&format!("http://{}", host.to_str().ok()?)));
        let local = |url: &url::Url| crate::wire::http::is_loopback(url);
        self.public_url
            .as_deref()
            .and_then(parse)
            .is_some_and(|public| public.origin() == origin.origin())
            || (local(&origin) && host.as_ref().is_some_and(local))
    }
}
