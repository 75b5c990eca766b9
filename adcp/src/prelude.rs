//! What most programs name: `use adcp::prelude::*`. Your own items shadow these.

pub use crate::mode::{Gated, Live, Mock, Mode, Sandbox, Secret};
pub use crate::tools::*;
pub use crate::types::*;
#[cfg(feature = "client")]
pub use crate::{Client, client::Outcome};
pub use crate::{Error, Money, Result};
#[cfg(feature = "server")]
pub use crate::{
    platform::{
        Account, AccountKey, Caller, Ctx, HeldClaim, Platform, Reply, Resume, Settlement, TestOnly,
        Timer, done, needs_input, specialisms::*,
    },
    server::{ApiKeys, Config, Directory, Server},
    upstream::{Http, NoUpstream},
};
#[cfg(all(feature = "server", feature = "media-buy"))]
pub use crate::{
    platform::{Hold, HoldRequest, Holds},
    server::Proposals,
};

// Named one by one, the domain traits shadow the wire types and specialisms that share their names.
#[cfg(feature = "server")]
macro_rules! domain_traits {
    ([] $($Domain:ident $name:literal $tools:tt)*) => {
        pub use crate::platform::{$($Domain),*};
    };
}

#[cfg(feature = "server")]
crate::types::for_each_tool!(domain_traits []);
#[cfg(feature = "server")]
pub use crate::types::Specialism;
