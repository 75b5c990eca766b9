//! JSON Web Signatures: access tokens and revocation lists.

use serde::Deserialize;

use super::Jwk;
use super::jwk::decode;

/// A JWS whose payload is given out only once it is verified.
pub(crate) struct Jws<'a> {
    pub(crate) header: Header,
    signed: &'a str,
    payload: &'a str,
    signature: Vec<u8>,
}

#[derive(Deserialize)]
pub(crate) struct Header {
    alg: String,
    #[serde(default)]
    pub(crate) kid: String,
    #[serde(default)]
    pub(crate) typ: String,
    crit: Option<serde::de::IgnoredAny>,
}

impl<'a> Jws<'a> {
    /// Reads the compact form. We know no critical extension, so a JWS with one is refused.
    pub(crate) fn parse(compact: &'a str) -> Option<Self> {
        let (signed, signature) = compact.rsplit_once('.')?;
        let (header, payload) = signed.split_once('.')?;
        let header: Header = serde_json::from_slice(&decode(header)?).ok()?;
        header.crit.is_none().then_some(Jws {
            header,
            signed,
            payload,
            signature: decode(signature)?,
        })
    }

    /// The payload, if `key` signed it.
    pub(crate) fn verify<T: serde::de::DeserializeOwned>(&self, key: &Jwk) -> Option<T> {
        key.verifies(&self.header.alg, self.signed.as_bytes(), &self.signature).then_some(())?;
        serde_json::from_slice(&decode(self.payload)?).ok()
    }
}
