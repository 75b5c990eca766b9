//! Signatures against the official vectors.

mod vectors;
