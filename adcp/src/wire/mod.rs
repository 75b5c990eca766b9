//! What sellers and buyers share on the wire: errors, versions, signatures and outbound HTTP.

pub mod http;
