//! The rules of buying and selling, as pure and synchronous code on the generated types.
//!
//! Nothing here reads a store, a clock or an upstream. The services do that, and pass in what they found.

#[macro_use]
mod pointer;

#[cfg(feature = "server")]
pub(crate) mod accounts;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod buy;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod creatives;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod derived;
#[cfg(feature = "media-buy")]
pub(crate) mod discovery;
#[cfg(feature = "server")]
pub(crate) mod fields;
pub(crate) mod flight;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod formats;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod governance;
mod money;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod offer;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod order;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod proposals;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod reports;
#[cfg(all(feature = "server", feature = "sponsored-intelligence"))]
pub(crate) mod sessions;
#[cfg(all(feature = "server", feature = "signals"))]
pub(crate) mod signals;
#[cfg(feature = "server")]
pub(crate) mod stored;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod studio;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod syncs;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod targeting;
#[cfg(feature = "media-buy")]
pub mod terms;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod twin;

pub use flight::Flight;
pub use money::Money;
