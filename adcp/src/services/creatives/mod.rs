//! The creative library.

pub(crate) mod claims;
pub(crate) mod verifier;

use crate::Result;
use crate::server::Registry;

pub(super) fn install(_: &mut Registry) -> Result<()> {
    Ok(())
}
