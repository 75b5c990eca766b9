//! The `[jwt]` table.

use serde::Deserialize;

use super::roster::Roster;
use super::signing::read_key_set;
use crate::server::Jwt;
use crate::wire::destination::Destinations;
use crate::wire::signing::RemoteKeys;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct JwtEntry {
    issuer: String,
    /// The issuer's key set: an `https` URL, or a file.
    keys: String,
    audience: Option<String>,
    #[serde(default)]
    scopes: Vec<String>,
    /// The claim that a caller's `subject` is matched with, if not `sub`.
    claim: Option<String>,
}

impl JwtEntry {
    /// Accepts the tokens of the roster's callers at the endpoint `resource`.
    pub(super) fn load(
        &self,
        resource: String,
        roster: Roster,
        destinations: &Destinations,
    ) -> Result<Jwt, String> {
        let jwt = match self.keys.starts_with("https://") {
            true => {
                Jwt::new(&self.issuer, resource, RemoteKeys::new(&self.keys, destinations.clone()))
            }
            false => Jwt::pinned(
                &self.issuer,
                resource,
                read_key_set(&self.keys).map_err(|why| format!("jwt.keys: {why}"))?,
            ),
        };
        let jwt =
            self.scopes.iter().fold(self.audience.iter().fold(jwt, Jwt::audience), Jwt::scope);
        let claim = self.claim.clone().unwrap_or_else(|| "sub".to_owned());
        Ok(jwt.caller(move |claims| {
            roster.members().subjects.get(claims.get(&claim)?.as_str()?).cloned()
        }))
    }
}
