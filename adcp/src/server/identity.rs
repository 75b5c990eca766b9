//! The `brand.json` through which buyers find the keys that sign an agent's webhooks.

use serde_json::{Value, json};

use super::Registry;
use crate::types::GetAdcpCapabilitiesIdentity;

pub(super) const BRAND: &str = "/.well-known/brand.json";
pub(super) const KEYS: &str = "/.well-known/jwks.json";

/// The type of agent that each protocol makes.
const TYPES: [(&str, &str); 5] = [
    ("media-buy", "sales"),
    ("signals", "signals"),
    ("creative", "creative"),
    ("governance", "governance"),
    ("brand", "brand"),
];

/// Declares and gives a `brand.json` of the agent's own, unless its operator has one. The spec allows only HTTPS.
pub(super) fn declare(registry: &mut Registry, public_url: Option<&str>) -> Option<Value> {
    let declared = registry
        .capability(pointer!(GetAdcpCapabilitiesResponse.identity.brand_json_url))
        .is_some();
    let url = public_url.filter(|url| url.starts_with("https://") && !declared)?;
    let claimed = TYPES
        .iter()
        .find(|(protocol, _)| registry.claims.iter().any(|(_, claimed)| claimed == protocol));
    let kind = claimed.map_or("sales", |(_, kind)| kind);
    let identity = GetAdcpCapabilitiesIdentity::new().brand_json_url(format!("{url}{BRAND}"));
    registry.declare(json!({ field!(GetAdcpCapabilitiesResponse.identity): identity }));
    // A verifier looks for the very URL that it calls: the MCP endpoint, or the base of the agent card.
    let entry = |id, endpoint| json!({ "type": kind, "id": id, "url": format!("{url}{endpoint}"), "jwks_uri": format!("{url}{KEYS}") });
    Some(json!({ "agents": [entry("mcp", "/mcp"), entry("a2a", "")] }))
}
