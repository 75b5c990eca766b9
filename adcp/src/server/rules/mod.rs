//! What the protocol demands of every agent, done around the adapter's handlers.

pub(super) mod accounts;
mod governance;
#[cfg(feature = "media-buy")]
mod library;
mod paging;
mod registry;
#[cfg(feature = "media-buy")]
mod sales;
mod seeding;
#[cfg(feature = "media-buy")]
pub(super) mod terms;
mod values;

pub(crate) use registry::{Flow, Layer, Next, Rules};

/// Installs every rule. Those that come first wrap those that come later, and the adapter is innermost.
pub(super) fn install(rules: &mut Rules) {
    super::tasks::install(rules);
    accounts::install(rules);
    governance::install(rules);
    #[cfg(feature = "media-buy")]
    terms::install(rules);
    #[cfg(feature = "media-buy")]
    sales::install(rules);
    #[cfg(feature = "media-buy")]
    library::install(rules);
}
