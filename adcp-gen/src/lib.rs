//! Generates Rust from the Ad Context Protocol's schemas, and imports and compares releases.

#[cfg(feature = "cli")]
pub mod import;
mod release;

pub use release::{Release, ReleaseError};
