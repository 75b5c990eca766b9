//! The spec's error codes for signatures.

use std::fmt;

use http::{HeaderValue, StatusCode};

use super::Profile;

/// The check that a message failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// It had to be signed, and is not.
    Required,
    /// Its URL is malformed, or its `Host` names another server.
    TargetUriMalformed,
    /// A signature header cannot be read, or lacks its partner.
    HeaderMalformed,
    /// A signature parameter is missing.
    ParamsIncomplete,
    /// The tag is another profile's.
    TagInvalid,
    /// The algorithm is neither Ed25519 nor ECDSA P-256.
    AlgNotAllowed,
    /// The signature is expired, from the future, or too long-lived.
    WindowInvalid,
    /// Something that must be covered is not.
    ComponentsIncomplete,
    /// The digest is covered where that is forbidden.
    ComponentsUnexpected,
    /// No trusted agent has this key.
    KeyUnknown,
    /// The key is not published for this use or algorithm.
    KeyPurposeInvalid,
    /// The key is revoked.
    KeyRevoked,
    /// The signer's revocation list is too old to rely on.
    RevocationStale,
    /// The signature or credential is wrong.
    Invalid,
    /// The body is not the one that was signed.
    DigestMismatch,
    /// The body is not unambiguous JSON, or names no single operation.
    BodyMalformed,
    /// The nonce was used before.
    Replayed,
    /// The key has too many live nonces.
    RateAbuse,
    /// The signer's key set could not be fetched. A retry may succeed.
    JwksUnavailable,
    /// The destination rules refuse the address of the signer's key set.
    JwksUntrusted,
    /// A webhook uses another scheme than the one registered.
    ModeMismatch,
    /// Our own nonce store failed. A retry may succeed.
    StoreUnavailable,
}

impl Failure {
    const fn name(self) -> &'static str {
        match self {
            Self::Required => "signature_required",
            Self::TargetUriMalformed => "target_uri_malformed",
            Self::HeaderMalformed => "signature_header_malformed",
            Self::ParamsIncomplete => "signature_params_incomplete",
            Self::TagInvalid => "signature_tag_invalid",
            Self::AlgNotAllowed => "signature_alg_not_allowed",
            Self::WindowInvalid => "signature_window_invalid",
            Self::ComponentsIncomplete => "signature_components_incomplete",
            Self::ComponentsUnexpected => "signature_components_unexpected",
            Self::KeyUnknown => "signature_key_unknown",
            Self::KeyPurposeInvalid => "signature_key_purpose_invalid",
            Self::KeyRevoked => "signature_key_revoked",
            Self::RevocationStale => "signature_revocation_stale",
            Self::Invalid => "signature_invalid",
            Self::DigestMismatch => "signature_digest_mismatch",
            Self::BodyMalformed => "body_malformed",
            Self::Replayed => "signature_replayed",
            Self::RateAbuse => "signature_rate_abuse",
            Self::JwksUnavailable => "signature_jwks_unavailable",
            Self::JwksUntrusted => "signature_jwks_untrusted",
            Self::ModeMismatch => "mode_mismatch",
            Self::StoreUnavailable => "signature_store_unavailable",
        }
    }

    /// This failure as an error of a request or of a webhook.
    pub const fn under(self, profile: Profile) -> SignatureError {
        SignatureError { failure: self, webhook: matches!(profile, Profile::Webhook) }
    }
}

/// Why a message was refused. It displays as the spec's code, which is all that a sender may be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignatureError {
    failure: Failure,
    webhook: bool,
}

impl SignatureError {
    /// The check that failed.
    pub fn failure(&self) -> Failure {
        self.failure
    }

    /// The spec's code, such as `request_signature_replayed`.
    pub fn code(&self) -> String {
        self.to_string()
    }

    /// The status to answer with: 401, or 503 when the fault is ours. A webhook's sender gives up on
    /// a 401, so it also gets 503 when its key set could not be fetched.
    pub fn status(&self) -> StatusCode {
        match (self.failure, self.webhook) {
            (Failure::StoreUnavailable, _) | (Failure::JwksUnavailable, true) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            _ => StatusCode::UNAUTHORIZED,
        }
    }

    /// The `WWW-Authenticate` header that goes with a 401.
    pub fn challenge(&self) -> HeaderValue {
        HeaderValue::try_from(format!("Signature error=\"{self}\"")).expect("codes are plain ASCII")
    }
}

impl fmt::Display for SignatureError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", if self.webhook { "webhook" } else { "request" }, self.failure.name())
    }
}

impl std::error::Error for SignatureError {}
