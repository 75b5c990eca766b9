//! Media buys and their delivery.

pub(crate) mod ledger;

use crate::Result;
use crate::server::Registry;

pub(super) fn install(_: &mut Registry) -> Result<()> {
    Ok(())
}
