//! Support that the test targets share.

pub mod programs;
