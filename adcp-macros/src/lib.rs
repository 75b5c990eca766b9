//! AdCP.
