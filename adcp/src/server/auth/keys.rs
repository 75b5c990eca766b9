//! Callers known by a fixed secret.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use http::request::Parts;
use ring::digest::{SHA256, digest};

use super::{Authenticate, Jwt, ProtectedResource, invalid};
use crate::Result;
use crate::platform::Caller;
use crate::server::config::Roster;

/// Callers by API key, sent as a bearer token or in `x-adcp-auth`. A key `user:password` also works as Basic.
///
/// Only each key's SHA-256 digest is kept and compared, so the time taken says nothing of a key.
#[derive(Clone, Default)]
pub struct ApiKeys {
    callers: HashMap<Fingerprint, Caller>,
    /// The callers of a configuration file, and the check of their access tokens.
    file: Option<Roster>,
    access_tokens: Option<Jwt>,
}

pub(crate) type Fingerprint = [u8; 32];

pub(crate) fn fingerprint(key: &[u8]) -> Fingerprint {
    digest(&SHA256, key.trim_ascii()).as_ref().try_into().expect("SHA-256 has 32 bytes")
}

impl ApiKeys {
    /// No keys yet.
    pub fn new() -> ApiKeys {
        ApiKeys::default()
    }

    /// Accepts `key` as `caller`. An empty key is never accepted.
    pub fn key(mut self, key: impl AsRef<str>, caller: Caller) -> ApiKeys {
        self.callers.insert(fingerprint(key.as_ref().as_bytes()), caller);
        self
    }

    pub(in crate::server) fn of_file(roster: Roster, access_tokens: Option<Jwt>) -> ApiKeys {
        ApiKeys { callers: HashMap::new(), file: Some(roster), access_tokens }
    }

    fn find(&self, key: &[u8]) -> Option<Caller> {
        let digest = (!key.trim_ascii().is_empty()).then(|| fingerprint(key))?;
        let in_file = || self.file.as_ref()?.members().keys.get(&digest).cloned();
        self.callers.get(&digest).cloned().or_else(in_file)
    }
}

impl Authenticate for ApiKeys {
    async fn authenticate(&self, request: &Parts) -> Result<Option<Caller>> {
        let found = match (request.headers.get(AUTHORIZATION), request.headers.get("x-adcp-auth")) {
            (Some(value), _) => match value.to_str().ok().and_then(|value| value.split_once(' ')) {
                Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => {
                    self.find(key.as_bytes())
                }
                Some((scheme, pair)) if scheme.eq_ignore_ascii_case("basic") => {
                    BASE64_STANDARD.decode(pair.trim()).ok().and_then(|pair| self.find(&pair))
                }
                _ => None,
            },
            (None, Some(key)) => self.find(key.as_bytes()),
            (None, None) => return Ok(None),
        };
        let found = match (found, &self.access_tokens) {
            (None, Some(tokens)) => Box::pin(tokens.authenticate(request)).await?,
            (found, _) => found,
        };
        found.map(Some).ok_or_else(invalid)
    }

    fn protected_resource(&self) -> Option<ProtectedResource> {
        self.access_tokens.as_ref()?.protected_resource()
    }

    fn tenant_of(&self, caller: &Caller) -> Option<&str> {
        self.file.as_ref()?.tenant_of(caller)
    }
}

impl std::fmt::Debug for ApiKeys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let in_file = self.file.as_ref().map_or(0, |own| own.members().keys.len());
        write!(f, "ApiKeys({})", self.callers.len() + in_file)
    }
}
