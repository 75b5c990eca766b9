//! Signatures, keys, the destination rules and server authentication.

mod destinations;
mod fuzz;
mod key_sets;
mod messages;
mod support;
