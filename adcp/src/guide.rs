//! The manual.

#[cfg(feature = "mock")]
#[doc = include_str!("../docs/mock-server.md")]
pub mod mock_server {}
