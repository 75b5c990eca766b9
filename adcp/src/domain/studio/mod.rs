//! The formats of a creative agent, and the checks of a creative against them.

mod assets;
mod catalog;
pub(crate) mod checks;
mod format;
pub(crate) mod localization;
pub(crate) mod preflight;
pub(crate) mod publishing;
#[cfg(test)]
mod tests;
pub(crate) mod transformers;

pub use assets::{AssetMap, Assets};
pub(crate) use catalog::Catalog;
pub(crate) use checks::type_of;
pub use format::Format;
