//! Support that the test targets share.

pub mod buyer;
pub mod net;
pub mod documents;
pub mod peers;
pub mod postgres;
pub mod programs;
