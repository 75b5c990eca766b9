//! A spec bump.
