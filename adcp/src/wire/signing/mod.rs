//! Signatures on requests and webhooks: AdCP's profiles of RFC 9421, and the legacy schemes.
//!
//! A sender gives a [`Signer`] to [`sign`]. A receiver builds a [`Verifier`] from the keys that it
//! trusts, usually a [`Keyring`]. A seller adds a [`SigningPolicy`], which says what must be signed.

mod base;
mod failure;
mod headers;
mod jwk;
pub(crate) mod jws;
mod key;
mod keyring;
mod legacy;
mod nonce;
mod operation;
mod policy;
mod remote;
mod revocation;
mod sign;
mod verify;

#[cfg(feature = "storyboard")]
pub(crate) use base::base as signature_base;
pub use failure::{Failure, SignatureError};
pub use futures_util::future::BoxFuture;
pub use jwk::{Algorithm, Jwk, Jwks};
pub use key::{KeyError, Signer, SigningKey};
pub use keyring::{KeyResolver, Keyring, Standing, TrustedKey};
pub use legacy::Legacy;
pub use nonce::{MemoryNonces, NonceStore};
pub use operation::Operation;
pub use policy::SigningPolicy;
pub use remote::RemoteKeys;
pub use sign::sign;
pub use verify::{Verified, Verifier};

/// The seconds that a signature may last.
const MAX_LIFETIME: i64 = 300;
/// The seconds by which two clocks may differ.
pub(crate) const SKEW: i64 = 60;

/// Which rules a signature follows. An endpoint's configuration picks one; a message never does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profile {
    /// Requests under 3.2: padded standard base64, and a body's digest is always covered.
    #[default]
    V3_2,
    /// Requests under 3.0 and 3.1: unpadded base64url, and the seller's choice of coverage.
    V3_1(Coverage),
    /// Webhooks, in every 3.x release.
    Webhook,
}

impl Profile {
    /// The signature's `tag` parameter.
    pub const fn tag(self) -> &'static str {
        match self {
            Profile::Webhook => "adcp/webhook-signing/v1",
            Profile::V3_2 | Profile::V3_1(_) => "adcp/request-signing/v1",
        }
    }

    /// Whether a message with this `body` is signed as one that has a body. A webhook always is.
    fn has_body(self, body: &[u8]) -> bool {
        !body.is_empty() || self == Profile::Webhook
    }

    /// Whether signatures cover the body's digest.
    pub const fn coverage(self) -> Coverage {
        match self {
            Profile::V3_1(coverage) => coverage,
            Profile::V3_2 | Profile::Webhook => Coverage::Required,
        }
    }
}

/// A seller's `covers_content_digest` capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Coverage {
    /// A signature must cover the body's digest.
    Required,
    /// It may. Ours do.
    Either,
    /// It must not.
    Forbidden,
}

/// An HTTP request as it arrived.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    /// Its method.
    pub method: &'a str,
    /// The absolute URL that its sender used. Take the origin from your own configuration, never from
    /// a header, or a message signed for another server could be replayed to yours.
    pub url: &'a str,
    /// Its headers.
    pub headers: &'a http::HeaderMap,
    /// Its body, byte for byte.
    pub body: &'a [u8],
}

/// Whether a message has either of the two signature headers.
pub fn is_signed(headers: &http::HeaderMap) -> bool {
    headers.contains_key(headers::SIGNATURE) || headers.contains_key(headers::SIGNATURE_INPUT)
}

/// The time in Unix seconds.
pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
