//! One adapter, written for `create_media_buy`, serves buyers of the compact tools and of proposals.

mod amendments;
mod budgets;
mod change_terms;
mod criteria;
mod direct;
mod holds;
mod proposals;
mod seller;
