//! The signed list of keys and tokens that an operator has revoked.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::jws::{Jws, REVOCATION_LIST};
use super::{Jwks, Standing};
use crate::wire::canonical_url::CanonicalUrl;

#[derive(Debug, Deserialize)]
pub(super) struct RevocationList {
    issuer: String,
    updated: Timestamp,
    next_update: Timestamp,
    #[serde(default)]
    revoked_kids: HashSet<String>,
    #[serde(default)]
    revoked_jtis: HashSet<String>,
}

impl RevocationList {
    /// Reads a list that was fetched from `url`, in any JWS serialisation.
    pub(super) fn read(body: &[u8], url: &str, keys: &Jwks) -> Result<Self, &'static str> {
        let compact = match serde_json::from_slice::<Value>(body) {
            Ok(json) => {
                let signer = json.pointer("/signatures/0").unwrap_or(&json);
                let parts = [&signer["protected"], &json["payload"], &signer["signature"]];
                parts.map(|part| part.as_str().unwrap_or_default()).join(".")
            }
            Err(_) => String::from_utf8_lossy(body).trim().to_owned(),
        };
        let jws = Jws::parse(&compact).ok_or("it is not a JWS")?;
        if jws.header.typ != REVOCATION_LIST {
            return Err("its `typ` is not `adcp-gov-revocation+jws`");
        }
        let key = keys.get(&jws.header.kid).ok_or("its key is not in the key set")?;
        let list: Self = jws.verify(key).ok_or("its signature or payload is invalid")?;
        match (CanonicalUrl::parse(&list.issuer), CanonicalUrl::parse(url)) {
            (Ok(issuer), Ok(url)) if issuer.origin() == url.origin() => Ok(list),
            _ => Err("its issuer is another origin"),
        }
    }

    /// An older list must not bring a key back.
    pub(super) fn succeeds(&self, earlier: &Self) -> bool {
        self.updated >= earlier.updated
    }

    pub(super) fn standing(&self, kid: &str, jti: Option<&str>, now: i64) -> Standing {
        let next = self.next_update.as_second();
        let interval = (next - self.updated.as_second()).clamp(60, 30 * 60);
        if self.revoked_kids.contains(kid) || jti.is_some_and(|jti| self.revoked_jtis.contains(jti))
        {
            Standing::Revoked
        } else if now > next + 4 * interval {
            Standing::Stale
        } else {
            Standing::Good
        }
    }
}
