//! What the protocol demands of every agent, done around the adapter's handlers. Each tool has a file.

pub(crate) mod paging;

use crate::Result;
use crate::server::Registry;

/// Installs the service of each tool that the agent offers, and declares what follows from them.
pub(crate) fn install(registry: &mut Registry) -> Result<()> {
    let _ = registry;

    // accounts and tasks

    // discovery

    // sales

    // creatives

    // compact

    // studio

    // syncs

    // signals and sessions

    Ok(())
}
