//! What the protocol demands of every agent, done around the adapter's handlers. Each tool has a file.

pub(crate) mod accounts;
#[cfg(feature = "media-buy")]
pub(crate) mod compact;
#[cfg(feature = "media-buy")]
pub(crate) mod creatives;
#[cfg(feature = "media-buy")]
pub(crate) mod discovery;
pub(crate) mod governance;
pub(crate) mod paging;
#[cfg(feature = "media-buy")]
pub(crate) mod peer;
#[cfg(feature = "media-buy")]
pub(crate) mod reports;
#[cfg(feature = "media-buy")]
pub(crate) mod sales;
#[cfg(feature = "sponsored-intelligence")]
pub(crate) mod sessions;
#[cfg(feature = "signals")]
pub(crate) mod signals;
#[cfg(feature = "media-buy")]
pub(crate) mod studio;
#[cfg(feature = "media-buy")]
pub(crate) mod syncs;
pub(crate) mod tasks;
#[cfg(feature = "media-buy")]
pub(crate) mod terms;

use serde_json::{Value, json};

use crate::Result;
use crate::server::Registry;

/// Installs the service of each tool that the agent offers, and declares what follows from them.
pub(crate) fn install(registry: &mut Registry) -> Result<()> {
    accounts::install(registry)?;
    tasks::install(registry)?;
    #[cfg(feature = "media-buy")]
    discovery::install(registry)?;
    #[cfg(feature = "media-buy")]
    terms::install(registry)?;
    #[cfg(feature = "media-buy")]
    reports::install(registry)?;
    #[cfg(feature = "media-buy")]
    sales::install(registry)?;
    #[cfg(feature = "media-buy")]
    creatives::install(registry)?;
    #[cfg(feature = "media-buy")]
    compact::install(registry)?;
    #[cfg(feature = "media-buy")]
    studio::install(registry)?;
    #[cfg(feature = "media-buy")]
    syncs::install(registry)?;
    #[cfg(feature = "signals")]
    signals::install(registry)?;
    #[cfg(feature = "sponsored-intelligence")]
    sessions::install(registry)?;
    governance::install(registry)?;
    Ok(())
}

/// Declares the capability at `pointer`.
fn declare_at(registry: &mut Registry, pointer: &str, value: Value) {
    let names = pointer.rsplit('/').filter(|name| !name.is_empty());
    registry.declare(names.fold(value, |inner, name| json!({ name: inner })));
}
