//! Support for an adopter's tests.

#[cfg(all(feature = "client", feature = "mock", feature = "server"))]
mod agent;
#[cfg(feature = "mock")]
mod mock;

#[cfg(all(feature = "client", feature = "mock", feature = "server"))]
pub use agent::AgentProcess;
#[cfg(feature = "mock")]
pub use mock::{MockServer, Script, Traffic};
