//! Generates Rust from the Ad Context Protocol's schemas, and imports and compares releases.

mod catalogue;
mod emit;
mod generate;
#[cfg(feature = "cli")]
pub mod import;
mod meanings;
mod model;
mod normalise;
mod overrides;
mod release;

pub use generate::{Generated, generate};
pub use meanings::{MeaningsReview, review_meanings};
pub use release::{Release, ReleaseError};
