//! What the protocol demands of every agent, done around the adapter's handlers.

#![allow(dead_code, unused_imports)]

pub(crate) mod accounts;
#[cfg(any(feature = "media-buy", feature = "signals"))]
pub(crate) use crate::controller::forced_response as arms;
pub(crate) mod governance;
#[cfg(feature = "media-buy")]
pub(crate) mod library;
#[cfg(feature = "media-buy")]
pub(crate) mod peer;
#[cfg(feature = "media-buy")]
pub(crate) mod sales;
pub(crate) use crate::controller::fixtures as seeding;
#[cfg(feature = "media-buy")]
pub(crate) mod studio;
#[cfg(feature = "media-buy")]
pub(crate) mod syncs;
#[cfg(feature = "media-buy")]
pub(crate) mod terms;
pub(crate) use crate::controller::json as values;

pub(crate) use super::registry::{Flow, Next, Registry as Rules};

/// Installs every rule. Those that come first wrap those that come later, and the adapter is innermost.
pub(super) fn install(rules: &mut Rules) {
    accounts::install(rules);
    governance::install(rules);
    #[cfg(feature = "media-buy")]
    terms::install(rules);
    #[cfg(feature = "media-buy")]
    sales::install(rules);
    #[cfg(feature = "media-buy")]
    syncs::install(rules);
}
