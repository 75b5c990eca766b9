//! Media buys.
