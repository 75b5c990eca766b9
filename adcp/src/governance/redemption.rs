//! The record of each token that a seller has accepted. It stops a replay, and is kept for audits.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Claims, Rejection};
use crate::Result;
use crate::store::{Commit, Key, Store, Write, decode};

const KIND: &str = "governance_token";

/// A token that one request has taken.
#[derive(Serialize, Deserialize)]
pub struct Redemption {
    token: String,
    claims: Claims,
    accepted_at: Timestamp,
    request: String,
    is_spent: bool,
}

impl Redemption {
    /// Takes a verified token for the request that `request` names.
    ///
    /// That request may take it again when it is retried, until it is [spent](Self::spend). Any other is [`Rejection::Replayed`].
    pub async fn take(
        store: &Store,
        token: &str,
        claims: &Claims,
        request: &str,
    ) -> Result<Redemption> {
        let own = Redemption {
            token: token.to_owned(),
            claims: claims.clone(),
            accepted_at: Timestamp::now(),
            request: request.to_owned(),
            is_spent: false,
        };
        if store.commit(vec![own.write()?.if_absent()]).await? == Commit::Done {
            return Ok(own);
        }
        let earlier: Option<Redemption> =
            store.get(&own.key()?).await?.as_ref().map(decode).transpose()?;
        let is_retry = |earlier: &Redemption| earlier.request == request && !earlier.is_spent;
        Ok(earlier.filter(is_retry).ok_or(Rejection::Replayed)?)
    }

    /// The write that ends the token's use, to commit with the request's response.
    pub fn spend(self) -> Result<Write> {
        Redemption { is_spent: true, ..self }.write()
    }

    fn key(&self) -> Result<Key> {
        let Claims { iss, aud, jti, .. } = &self.claims;
        // As JSON, the issuer's text cannot hold a character that a store refuses.
        Ok(Key::new(KIND, serde_json::to_string(&[iss, aud])?, serde_json::to_string(jti)?))
    }

    fn write(&self) -> Result<Write> {
        Ok(Write::put(self.key()?, serde_json::to_vec(self)?))
    }
}
