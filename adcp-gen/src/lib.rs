//! Generates Rust from the Ad Context Protocol's schemas, and imports and compares releases.

mod catalogue;
mod emit;
mod generate;
#[cfg(feature = "cli")]
pub mod import;
mod model;
mod normalise;
mod overrides;
mod release;

pub use generate::{Generated, generate};
pub use release::{Release, ReleaseError};
