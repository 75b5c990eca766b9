//! Creatives.
