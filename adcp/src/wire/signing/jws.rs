//! JSON Web Signatures: access tokens, approvals and revocation lists.

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

use super::jwk::decode;
use super::{Jwk, KeyError, Signer};

/// The `typ` of a revocation list.
pub(crate) const REVOCATION_LIST: &str = "adcp-gov-revocation+jws";

/// A JWS whose payload is given out only once it is verified.
pub(crate) struct Jws<'a> {
    pub(crate) header: Header,
    signed: &'a str,
    payload: &'a str,
    signature: Vec<u8>,
}

#[derive(Deserialize)]
pub(crate) struct Header {
    pub(crate) alg: String,
    #[serde(default)]
    pub(crate) kid: String,
    #[serde(default)]
    pub(crate) typ: String,
    crit: Option<IgnoredAny>,
}

impl<'a> Jws<'a> {
    /// Reads the compact form. We know no critical extension, so a JWS with one is refused.
    pub(crate) fn parse(compact: &'a str) -> Option<Self> {
        let (jws, IgnoredAny) = Self::parse_extended(compact)?;
        jws.header.crit.is_none().then_some(jws)
    }

    /// Reads the compact form, and its header as `H` too. The caller must check the critical extensions.
    pub(crate) fn parse_extended<H: DeserializeOwned>(compact: &'a str) -> Option<(Self, H)> {
        let (signed, signature) = compact.rsplit_once('.')?;
        let (header, payload) = signed.split_once('.')?;
        let text = decode(header)?;
        let header = serde_json::from_slice(&text).ok()?;
        let jws = Jws { header, signed, payload, signature: decode(signature)? };
        Some((jws, serde_json::from_slice(&text).ok()?))
    }

    /// The payload, if `key` signed it.
    pub(crate) fn verify<T: DeserializeOwned>(&self, key: &Jwk) -> Option<T> {
        key.verifies(&self.header.alg, self.signed.as_bytes(), &self.signature).then_some(())?;
        serde_json::from_slice(&decode(self.payload)?).ok()
    }
}

/// The three parts of a JWS. The type, the algorithm and the key's id are added to `header`.
pub(crate) async fn sign(
    signer: &dyn Signer,
    typ: &str,
    mut header: Map<String, Value>,
    payload: &[u8],
) -> Result<[String; 3], KeyError> {
    let key = signer.public_key();
    let algorithm = key.algorithm().ok_or_else(|| KeyError::new("it is not Ed25519 or P-256"))?;
    let own = [("alg", algorithm.jose().0), ("kid", key.kid()), ("typ", typ)];
    header.extend(own.map(|(name, value)| (name.to_owned(), value.into())));
    let header = BASE64_URL_SAFE_NO_PAD.encode(Value::Object(header).to_string());
    let payload = BASE64_URL_SAFE_NO_PAD.encode(payload);
    let signature = signer.sign(format!("{header}.{payload}").as_bytes()).await?;
    Ok([header, payload, BASE64_URL_SAFE_NO_PAD.encode(signature)])
}
