//! Signatures against the official vectors, verifiers and runner.

mod vectors;
mod verifiers;
