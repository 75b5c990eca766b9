//! Support that the test targets share.

pub mod ad_servers;
pub mod buyer;
pub mod damage;
pub mod detector;
pub mod documents;
pub mod env;
pub mod examples;
pub mod net;
pub mod node;
pub mod peers;
pub mod postgres;
pub mod programs;
pub mod shop;
pub mod soap;
pub mod usage;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}
