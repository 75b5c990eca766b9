//! The rules of buying and selling, as pure and synchronous code on the generated types.
//!
//! Nothing here reads a store, a clock or an upstream. The services do that, and pass in what they found.

#[macro_use]
mod pointer;

#[cfg(feature = "server")]
pub(crate) mod fields;
mod flight;
mod money;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub(crate) mod offer;
#[cfg(feature = "server")]
pub(crate) mod stored;

pub use flight::Flight;
pub use money::Money;
