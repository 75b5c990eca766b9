//! Help for adapters that build, preview or host creatives.

mod locales;
mod macros;
mod markup;

pub use locales::localized_tag;
pub use macros::{Macros, Translation, UnsafeMapping};
pub use markup::{escape, escape_url, fill_item_macros};

pub use crate::domain::studio::{AssetMap, Assets, Format};
