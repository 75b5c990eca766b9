//! Help for adapters that build, preview or host creatives.

mod assets;
mod format;
mod locales;
mod markup;

pub use assets::{AssetMap, Assets};
pub use format::Format;
pub use locales::localized_tag;
pub(crate) use locales::variants;
pub use markup::{escape, escape_url, fill_item_macros};
