//! Support that the test targets share.

pub mod peers;
pub mod programs;
