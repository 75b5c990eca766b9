//! Delivery reports: their periods, their metrics, and what a buyer may ask of them.

mod calendar;
pub(crate) mod currency;
pub(crate) mod metrics;
pub(crate) mod request;
mod subscription;
#[cfg(test)]
mod tests;

pub(crate) use calendar::{Calendar, Frequency, delay, reaches};
pub(crate) use subscription::Subscription;
