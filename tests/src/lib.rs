//! Support that the test targets share.

pub mod peers;
pub mod postgres;
pub mod programs;
