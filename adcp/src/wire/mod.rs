//! What sellers and buyers share on the wire: errors, versions, signatures and outbound HTTP.

#[cfg(any(feature = "client", feature = "server"))]
pub(crate) mod a2a;
pub mod canonical_url;
pub mod destination;
#[cfg_attr(not(feature = "server"), allow(dead_code))]
pub(crate) mod digest;
mod error;
#[cfg(any(feature = "controller", feature = "storyboard"))]
pub(crate) mod glob;
#[doc(hidden)]
pub mod http;
mod issue;
#[doc(hidden)]
pub mod jcs;
#[cfg_attr(not(feature = "client"), allow(dead_code))]
pub(crate) mod members;
pub mod oauth;
pub mod schema;
pub mod signing;
mod version;
pub(crate) mod words;

pub use error::{Error, Result};
pub use issue::Issue;
pub use version::Version;
#[cfg(any(feature = "client", feature = "server"))]
pub(crate) use version::status_in_3_0;
