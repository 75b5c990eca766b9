//! What an adopter may declare in `get_adcp_capabilities`.

use serde_json::{Value, json};

use crate::types::{self, Wire};

/// A part of the response to `get_adcp_capabilities`, for [`Server::capabilities`](super::Server::capabilities).
///
/// It is one of the response's typed parts, such as [`types::MediaBuyCapabilities`], or the JSON of any of its fields.
pub trait Declaration {
    /// The part as an object, under its name in the response.
    fn into_fields(self) -> Value;
}

impl Declaration for Value {
    fn into_fields(self) -> Value {
        self
    }
}

macro_rules! parts {
    ($($field:ident: $type:ident,)*) => {$(
        impl Declaration for types::$type {
            fn into_fields(self) -> Value {
                json!({ field!(GetAdcpCapabilitiesResponse.$field): self.to_value() })
            }
        }
    )*};
}

parts! {
    account: AccountCapabilities,
    brand: BrandCapabilities,
    creative: CreativeCapabilities,
    governance: GovernanceCapabilities,
    media_buy: MediaBuyCapabilities,
    signals: SignalsCapabilities,
    sponsored_intelligence: GetAdcpCapabilitiesSponsoredIntelligence,
}
