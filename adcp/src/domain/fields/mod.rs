//! What becomes of each field of each request, and which of them an adapter has declared.
//!
//! The tables name the fields of the generated types, so a release that renames one breaks the build.
//! A field that a release adds is in no table, and is refused until the adapter declares it.

#[macro_use]
mod table;
mod declared;

mod accounts;
#[cfg(feature = "media-buy")]
mod compact;
#[cfg(feature = "media-buy")]
mod creatives;
#[cfg(feature = "media-buy")]
mod discovery;
mod others;
#[cfg(feature = "media-buy")]
mod sales;
#[cfg(feature = "sponsored-intelligence")]
mod sessions;
#[cfg(feature = "signals")]
mod signals;
#[cfg(feature = "media-buy")]
mod studio;
#[cfg(feature = "media-buy")]
mod syncs;
#[cfg(test)]
mod tests;

pub(crate) use declared::Fields;
pub use declared::{Declaration, Handling};
pub use table::{Arms, Whole};
pub(crate) use table::{Class, Classed, Row, Table};

use crate::types::ToolInfo;

/// Each tool with the table of its request.
type Tools = &'static [(&'static ToolInfo, &'static Table)];

/// The table of a tool's request.
pub(crate) fn table_of(tool: &ToolInfo) -> Option<&'static Table> {
    let domains: &[Tools] = &[
        accounts::TOOLS,
        #[cfg(feature = "media-buy")]
        compact::TOOLS,
        #[cfg(feature = "media-buy")]
        creatives::TOOLS,
        #[cfg(feature = "media-buy")]
        discovery::TOOLS,
        others::TOOLS,
        #[cfg(feature = "brand")]
        others::BRAND,
        #[cfg(feature = "governance")]
        others::GOVERNANCE,
        #[cfg(feature = "media-buy")]
        sales::TOOLS,
        #[cfg(feature = "sponsored-intelligence")]
        sessions::TOOLS,
        #[cfg(feature = "signals")]
        signals::TOOLS,
        #[cfg(feature = "media-buy")]
        studio::TOOLS,
        #[cfg(feature = "media-buy")]
        syncs::TOOLS,
    ];
    domains.iter().copied().flatten().find(|(own, _)| own.index == tool.index).map(|own| own.1)
}
