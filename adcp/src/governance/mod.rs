//! Signed approvals: the `governance_context` that a governance agent issues and a seller verifies.
//!
//! A server verifies them by itself. A governance agent signs them with an [`Issuer`].
//! [The guide](crate::guide::governance) shows each party's side.

mod claims;
mod hash;
mod issuer;
#[cfg(feature = "store")]
mod redemption;
mod rejection;
mod token;

pub use claims::{Claims, Commitment, Phase};
pub(crate) use hash::request_hash;
pub use hash::{payload_hash, plan_hash, statement_digest};
pub use issuer::{Issuer, new_id};
#[cfg(feature = "store")]
pub use redemption::Redemption;
pub use rejection::Rejection;
pub use token::{Expected, Token};

/// Where a governance agent publishes its revocation list, below its origin.
pub(crate) const REVOCATIONS: &str = "/.well-known/governance-revocations.json";
