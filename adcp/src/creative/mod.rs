//! Help for adapters that build, preview or host creatives.

mod locales;
mod markup;

pub use locales::localized_tag;
pub use markup::{escape, escape_url, fill_item_macros};

pub use crate::domain::studio::{AssetMap, Assets, Format};
