//! The Ad Context Protocol SDK.

pub mod guide;
pub mod mode;
pub mod wire;

pub use adcp_types as types;
