//! The builder's methods that give a service its settings.

mod accounts;
#[cfg(feature = "media-buy")]
mod compact;
#[cfg(feature = "media-buy")]
mod discovery;
#[cfg(feature = "media-buy")]
mod operating;
#[cfg(feature = "media-buy")]
mod reports;
#[cfg(feature = "media-buy")]
mod studio;
mod terms;

pub(crate) use accounts::GrantedPaymentTerms;
