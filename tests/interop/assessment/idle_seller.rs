//! `guaranteed_seller` with a handler that can be told to do no work. `build.rs` writes it.

include!(concat!(env!("OUT_DIR"), "/idle_seller.rs"));
