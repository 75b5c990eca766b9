//! The creative library.

pub(crate) mod claims;
pub(crate) mod library;
pub(crate) mod lifecycle;
mod suitability;
pub(crate) mod trafficking;
pub(crate) mod verifier;

use crate::Result;
use crate::server::Registry;

pub(super) fn install(_: &mut Registry) -> Result<()> {
    Ok(())
}
