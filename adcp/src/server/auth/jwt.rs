//! Callers known by an OAuth access token in JWT form.

use std::sync::Arc;

use http::request::Parts;
use serde_json::{Map, Value};

use super::{Authenticate, ProtectedResource, invalid};
use crate::platform::Caller;
use crate::types::ErrorCode;
use crate::wire::http::bearer_token;
use crate::wire::signing::jws::Jws;
use crate::wire::signing::{Jwk, Jwks, RemoteKeys, SKEW, now};
use crate::{Error, Result};

type Claims = Map<String, Value>;
type Naming = dyn Fn(&Claims) -> Option<Caller> + Send + Sync;

/// Callers by a bearer token that one issuer signed with RS256, ES256 or EdDSA.
///
/// A token must name the issuer and this agent, and must expire. The agent publishes the metadata of
/// RFC 9728, which tells buyers where to get one.
#[derive(Clone)]
pub struct Jwt {
    resource: ProtectedResource,
    audience: String,
    keys: Keys,
    naming: Option<Arc<Naming>>,
}

#[derive(Clone, Debug)]
enum Keys {
    Fixed(Jwks),
    Remote(Box<RemoteKeys>),
}

/// The key that a token names. One with no `kid` can mean only the key of a set of one.
fn named<'a>(keys: &'a Jwks, kid: &str) -> Option<&'a Jwk> {
    match &keys.keys[..] {
        [only] if kid.is_empty() => Some(only),
        _ => keys.get(kid),
    }
}

impl Jwt {
    /// Accepts `issuer`'s tokens for `resource`, which is this agent's endpoint, such as `https://ads.example/mcp`.
    /// They are checked against the key set that the issuer publishes.
    pub fn new(issuer: impl Into<String>, resource: impl Into<String>, keys: RemoteKeys) -> Jwt {
        Jwt::of(issuer.into(), resource.into(), Keys::Remote(Box::new(keys)))
    }

    /// Like [`new`](Self::new), with keys that are never fetched.
    pub fn pinned(
        issuer: impl Into<String>,
        resource: impl Into<String>,
        keys: impl Into<Jwks>,
    ) -> Jwt {
        Jwt::of(issuer.into(), resource.into(), Keys::Fixed(keys.into()))
    }

    fn of(issuer: String, url: String, keys: Keys) -> Jwt {
        let resource = ProtectedResource::new(&url, issuer);
        Jwt { resource, audience: url, keys, naming: None }
    }

    /// Expects this `aud` in place of the resource's URL, for an issuer that names its APIs otherwise.
    pub fn audience(self, audience: impl Into<String>) -> Jwt {
        Jwt { audience: audience.into(), ..self }
    }

    /// Requires a scope, in the token's `scope`, `scp` or `roles`. A token without it gets HTTP 403.
    pub fn scope(mut self, scope: impl Into<String>) -> Jwt {
        self.resource.scopes.push(scope.into());
        self
    }

    /// Makes the caller from a valid token's claims. `None` refuses the token.
    ///
    /// By default the name is `ISSUER#SUBJECT`, which no other issuer's token can have, and `sub`,
    /// `client_id` and `scope` are its attributes.
    pub fn caller(
        self,
        naming: impl Fn(&Map<String, Value>) -> Option<Caller> + Send + Sync + 'static,
    ) -> Jwt {
        Jwt { naming: Some(Arc::new(naming)), ..self }
    }

    async fn key(&self, kid: &str) -> Result<Option<Jwk>> {
        match &self.keys {
            Keys::Fixed(keys) => Ok(named(keys, kid).cloned()),
            Keys::Remote(keys) => keys.find(|keys| named(keys, kid)).await.map_err(|why| {
                Error::internal(format!("the issuer's keys cannot be had: {why:?}"))
            }),
        }
    }

    fn accept(&self, claims: &Claims) -> Result<Caller> {
        // Only the holder of a token that the issuer really signed is told what is wrong with it.
        let refused = |code, why| Error::new(code, format!("the access token is refused: {why}"));
        let claim = |name: &str| claims.get(name).unwrap_or(&Value::Null);
        let (issuer, now, skew) = (&self.resource.issuers[0], now() as f64, SKEW as f64);
        let audiences =
            claim("aud").as_array().map_or(std::slice::from_ref(claim("aud")), Vec::as_slice);
        let granted = |scope: &String| {
            [claim("scope"), claim("scp"), claim("roles")].into_iter().any(|scopes| match scopes {
                Value::String(scopes) => scopes.split(' ').any(|granted| granted == scope),
                Value::Array(scopes) => scopes.iter().any(|granted| granted == scope),
                _ => false,
            })
        };
        let checks = [
            (claim("iss") == issuer, "it has another issuer"),
            (
                audiences.iter().any(|audience| *audience == self.audience),
                "it is for another audience",
            ),
            (
                claim("exp").as_f64().is_some_and(|end| now <= end + skew),
                "it has expired, or never would",
            ),
            (
                claim("nbf").is_null()
                    || claim("nbf").as_f64().is_some_and(|start| now >= start - skew),
                "it is not valid yet",
            ),
            // Such a token is good only with a proof of possession, which is not checked here.
            (claim("cnf").is_null(), "it is bound to a key"),
        ];
        if let Some((_, why)) = checks.into_iter().find(|(holds, _)| !holds) {
            return Err(refused(ErrorCode::AuthInvalid, why));
        } else if !self.resource.scopes.iter().all(granted) {
            return Err(refused(ErrorCode::PermissionDenied, "it lacks a required scope"));
        }
        let caller = match &self.naming {
            Some(naming) => naming(claims),
            None => claim("sub").as_str().filter(|subject| !subject.is_empty()).map(|subject| {
                let facts = ["sub", "client_id", "scope"]
                    .into_iter()
                    .filter(|name| claims.contains_key(*name));
                facts.fold(Caller::new(format!("{issuer}#{subject}")), |caller, name| {
                    caller.with(name, claim(name).clone())
                })
            }),
        };
        caller
            .filter(|caller| !caller.is_anonymous())
            .ok_or_else(|| refused(ErrorCode::AuthInvalid, "it names no known caller"))
    }
}

impl Authenticate for Jwt {
    async fn authenticate(&self, request: &Parts) -> Result<Option<Caller>> {
        let Some(token) = bearer_token(&request.headers) else { return Ok(None) };
        let token = Jws::parse(token).ok_or_else(invalid)?;
        let key = self.key(&token.header.kid).await?.ok_or_else(invalid)?;
        let claims = token.verify(&key).ok_or_else(invalid)?;
        self.accept(&claims).map(Some)
    }

    fn protected_resource(&self) -> Option<ProtectedResource> {
        Some(self.resource.clone())
    }
}

impl std::fmt::Debug for Jwt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Jwt")
            .field("resource", &self.resource)
            .field("keys", &self.keys)
            .finish_non_exhaustive()
    }
}
