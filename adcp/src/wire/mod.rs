//! What sellers and buyers share on the wire: errors, versions, signatures and outbound HTTP.

pub mod canonical_url;
pub mod destination;
pub mod http;
pub mod jcs;
pub mod schema;
pub mod signing;
