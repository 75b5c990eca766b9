//! The Ad Context Protocol SDK.

pub mod guide;
#[cfg(feature = "mock")]
pub mod mock;
pub mod mode;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "server")]
pub mod store;
pub mod testing;
pub mod wire;

pub use adcp_types as types;
pub use wire::schema;
