//! One adapter, written for `create_media_buy`, serves buyers of the compact tools and of proposals.

mod direct;
mod proposals;
mod seller;
