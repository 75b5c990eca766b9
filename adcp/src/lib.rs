//! The Ad Context Protocol SDK. The manual is in [`guide`], and most programs begin with the [`prelude`].

// Helpers are shared between features, so only a build with all of them shows what is unused.
#![cfg_attr(
    not(all(feature = "cli", feature = "controller", feature = "console")),
    allow(dead_code, unused_imports, unused_macros)
)]

#[macro_use]
mod domain;

#[cfg(all(feature = "storyboard", feature = "server", feature = "media-buy"))]
pub mod certify;
#[cfg(feature = "client")]
pub mod client;
// A server calls governance agents and verifiers, even in a build that offers no client.
#[cfg(all(feature = "server", feature = "media-buy", not(feature = "client")))]
mod client;
#[cfg(feature = "controller")]
mod controller;
#[cfg(all(feature = "server", feature = "creative"))]
pub mod creative;
pub mod governance;
pub mod guide;
#[cfg(feature = "mock")]
pub mod mock;
pub mod mode;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub mod operator;
#[cfg(feature = "server")]
pub mod platform;
pub mod prelude;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub mod selling;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "server")]
mod services;
#[cfg(feature = "store")]
pub mod store;
#[cfg(feature = "storyboard")]
pub mod storyboard;
#[cfg(feature = "media-buy")]
pub use domain::terms;
pub mod testing;
#[cfg(all(feature = "server", feature = "media-buy"))]
pub mod trafficking;
#[cfg(feature = "server")]
pub mod upstream;
pub mod wire;

#[cfg(feature = "server")]
pub use adcp_macros::platform;
pub use adcp_types as types;
pub use adcp_types::tools;
#[cfg(feature = "client")]
pub use client::Client;
pub use domain::{Flight, Money};
pub use jiff;
pub use wire::schema;
pub use wire::{Error, Result, Version};
