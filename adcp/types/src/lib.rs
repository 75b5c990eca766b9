//! Wire types, the tool table and schema validation for the Ad Context Protocol.

#[macro_use]
mod codec;
mod formats;
mod generated;
pub mod json;
mod members;
mod recovery;
#[doc(hidden)]
pub mod reflect;
#[doc(hidden)]
pub mod secrets;
mod shared;
mod table;
mod wire;

pub use codec::Gap;
pub use formats::{Date, DateTime, Url};
pub use generated::*;
pub use members::{Extra, Nullable, OneOrMany};
pub use shared::Shared;
pub use table::{
    AccountField, Deferrable, Idempotency, SPEC_VERSION, TOOLS, Tool, ToolInfo, tool, tools,
};
pub use wire::{ReadError, Wire};
