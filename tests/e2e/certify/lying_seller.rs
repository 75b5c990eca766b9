//! `soap_seller`, changed never to send targeting and never to pause. This crate's `build.rs` writes it.

include!(concat!(env!("OUT_DIR"), "/lying_seller.rs"));
