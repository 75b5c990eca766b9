//! Why an approval is not accepted.

use std::fmt;

use serde_json::json;

use crate::Error;
use crate::types::ErrorCode;

/// Why a token is refused. It never says which claim was wrong, since the spec forbids that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rejection {
    /// It is malformed, or its signature is wrong.
    Invalid,
    /// It is for another seller, buyer, phase, request or amount.
    NotApplicable,
    /// It has expired.
    Expired,
    /// It is dated in the future.
    NotYetValid,
    /// It has been used.
    Replayed,
    /// It or its key has been revoked.
    Revoked,
    /// Its issuer is not the buyer's governance agent.
    IssuerNotAuthorized,
    /// Its issuer publishes no such key.
    KeyUnknown,
    /// The issuer's keys cannot be read just now.
    KeysUnavailable,
    /// The issuer's keys are at an address that is not contacted.
    KeysUntrusted,
    /// The issuer's revocation list is missing or overdue.
    RevocationsStale,
}

impl Rejection {
    /// The spec's code, such as `governance_token_expired`.
    pub const fn code(self) -> &'static str {
        match self {
            Rejection::Invalid => "governance_token_invalid",
            Rejection::NotApplicable => "governance_token_not_applicable",
            Rejection::Expired => "governance_token_expired",
            Rejection::NotYetValid => "governance_token_not_yet_valid",
            Rejection::Replayed => "governance_token_replayed",
            Rejection::Revoked => "governance_token_revoked",
            Rejection::IssuerNotAuthorized => "governance_issuer_not_authorized",
            Rejection::KeyUnknown => "governance_key_unknown",
            Rejection::KeysUnavailable => "governance_jwks_unavailable",
            Rejection::KeysUntrusted => "governance_jwks_untrusted",
            Rejection::RevocationsStale => "governance_revocation_stale",
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

impl std::error::Error for Rejection {}

/// `PERMISSION_DENIED`, or `GOVERNANCE_UNAVAILABLE` if a retry may succeed. `details.reason` is the [code](Rejection::code).
impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Error {
        let error = match rejection {
            Rejection::KeysUnavailable | Rejection::RevocationsStale => Error::new(
                ErrorCode::GovernanceUnavailable,
                format!("the governance_context cannot be verified just now: {rejection}"),
            ),
            _ => Error::new(
                ErrorCode::PermissionDenied,
                format!("the governance_context is refused: {rejection}"),
            )
            .at(pointer!(ListAccountsResponse.governance_context)),
        };
        error.details(json!({ "reason": rejection.code() }))
    }
}
