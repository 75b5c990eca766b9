//! Support for an adopter's tests.

#[cfg(feature = "mock")]
mod mock;

#[cfg(feature = "mock")]
pub use mock::{MockServer, Script, Traffic};
