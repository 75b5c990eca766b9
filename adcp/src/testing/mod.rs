//! Support for an adopter's tests.

#[cfg(all(feature = "client", feature = "server"))]
mod agent;
#[cfg(feature = "mock")]
mod mock;
#[cfg(feature = "server")]
mod step_faults;

#[cfg(all(feature = "client", feature = "server"))]
pub use agent::{AgentProcess, TestUpstream};
#[cfg(feature = "mock")]
pub use mock::{MockServer, Script, Traffic};
#[cfg(feature = "server")]
pub use step_faults::{StepFaults, Trial};

#[cfg(feature = "server")]
pub use crate::platform::faults::Fault;
