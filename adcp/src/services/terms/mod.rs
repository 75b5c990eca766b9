//! Accountability terms.

use crate::Result;
use crate::server::Registry;

pub(super) fn install(_: &mut Registry) -> Result<()> {
    Ok(())
}
