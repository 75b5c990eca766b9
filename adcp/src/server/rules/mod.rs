//! What the protocol demands of every agent, done around the adapter's handlers.

pub(super) mod accounts;
#[cfg(any(feature = "media-buy", feature = "signals"))]
mod arms;
#[cfg(feature = "media-buy")]
pub(super) mod compact;
mod governance;
#[cfg(feature = "media-buy")]
pub(super) mod library;
mod paging;
#[cfg(feature = "media-buy")]
mod peer;
mod registry;
#[cfg(feature = "media-buy")]
mod sales;
mod seeding;
#[cfg(feature = "sponsored-intelligence")]
mod sessions;
#[cfg(feature = "signals")]
mod signals;
#[cfg(feature = "media-buy")]
mod studio;
#[cfg(feature = "media-buy")]
mod syncs;
#[cfg(feature = "media-buy")]
pub(super) mod terms;
mod values;

pub(crate) use registry::{Flow, Layer, Next, Rules};

/// Installs every rule. Those that come first wrap those that come later, and the adapter is innermost.
pub(super) fn install(rules: &mut Rules) {
    super::tasks::install(rules);
    accounts::install(rules);
    #[cfg(feature = "media-buy")]
    compact::install(rules);
    governance::install(rules);
    #[cfg(feature = "media-buy")]
    terms::install(rules);
    #[cfg(feature = "media-buy")]
    studio::supply(rules);
    #[cfg(feature = "media-buy")]
    sales::install(rules);
    #[cfg(feature = "media-buy")]
    library::install(rules);
    #[cfg(feature = "media-buy")]
    studio::install(rules);
    #[cfg(feature = "media-buy")]
    syncs::install(rules);
    #[cfg(feature = "signals")]
    signals::install(rules);
    #[cfg(feature = "sponsored-intelligence")]
    sessions::install(rules);
}
