//! Finds an agent's signing keys through its operator's `brand.json`.

use adcp_types::json::Value;
use serde_json::json;
use url::Url;

use super::{Directory, denied, site};
use crate::client::send::bare_origin;
use crate::wire::members::list;
use crate::{
    Error, Result,
    client::{Client, send::shown},
    wire::signing::RemoteKeys,
};

/// The spec's limit on a `brand.json`.
pub(super) const MAX_BRAND_FILE: usize = 256 << 10;

/// Gives `error` the spec's code for a step of key discovery, as `details.reason`.
fn failed_at(step: &str, error: Error) -> Error {
    error.details(json!({ "reason": format!("request_signature_{step}") }))
}

fn refused(step: &str, why: String) -> Error {
    failed_at(step, denied(why))
}

impl Directory {
    /// The key set that the agent's operator publishes for it, for a
    /// [`Keyring`](crate::wire::signing::Keyring) to follow.
    ///
    /// An agent cannot vouch for itself. Its capabilities name a `brand.json`, which must be of the
    /// agent's site or delegate to it, and must list the agent's exact URL. The agent is called
    /// under this directory's destination rules. An error's `details.reason` is the spec's code.
    pub async fn keys(&self, agent: &Client) -> Result<RemoteKeys> {
        let agent = agent.clone().destinations(self.destinations.clone());
        let declared =
            agent.declared().await.map_err(|e| failed_at("capabilities_unreachable", e))?;
        let (capabilities, name) = (&declared.capabilities, shown(agent.url()));
        let brand_url = capabilities["identity"]
            [field!(GetAdcpCapabilitiesIdentity.brand_json_url)]
        .as_str()
        .and_then(|url| Url::parse(url).ok());
        let brand_url = brand_url.ok_or_else(|| {
            refused(
                "brand_json_url_missing",
                format!("{name} declares no `identity.brand_json_url`"),
            )
        })?;
        let brand = self.fetch(brand_url.as_str(), MAX_BRAND_FILE, 0).await;
        let (brand, file) =
            (brand.map_err(|e| failed_at("brand_json_unreachable", e))?, shown(&brand_url));

        // An endpoint that the agent names on another origin proves nothing about this one.
        let endpoint = agent.endpoint().await?.1;
        let own =
            [agent.url(), &endpoint].into_iter().filter(|url| url.origin() == agent.url().origin());
        let own: Vec<_> = own.flat_map(|url| [url.as_str(), bare_origin(url)]).collect();
        let ours = site(agent.url());
        let delegated = list(&brand["authorized_operators"]).any(|operator| {
            operator["domain"].as_str().is_some_and(|d| d.eq_ignore_ascii_case(ours))
        });
        if site(&brand_url) != ours && !delegated {
            let why = format!("{file} is of another site than {name}, and does not delegate to it");
            return Err(refused("brand_origin_mismatch", why));
        }
        let holders = [&brand, &brand["house"]].into_iter().chain(list(&brand["brands"]));
        let entries = holders.flat_map(|holder| list(&holder["agents"]));
        let mut entries =
            entries.filter(|entry| entry["url"].as_str().is_some_and(|url| own.contains(&url)));
        let entry = entries.next().ok_or_else(|| {
            refused(
                "agent_not_in_brand_json",
                format!("{file} lists no agent at exactly {}", shown(&endpoint)),
            )
        })?;
        if entries
            .any(|other| other["url"] == entry["url"] || other["jwks_uri"] != entry["jwks_uri"])
        {
            return Err(refused(
                "brand_json_ambiguous",
                format!("{file} lists {name} more than once"),
            ));
        }
        let keys = match entry["jwks_uri"].as_str() {
            Some(named) => Url::parse(named),
            None => agent.url().join("/.well-known/jwks.json"),
        };
        let keys = keys
            .map_err(|why| refused("brand_json_malformed", format!("{file}: `jwks_uri`: {why}")))?;
        check_origins(capabilities, &keys)?;
        Ok(RemoteKeys::new(keys, self.destinations.clone()))
    }
}

/// The key set must be where the agent says that its keys are.
fn check_origins(capabilities: &Value, keys: &Url) -> Result<()> {
    const WEBHOOKS: &str = field!(GetAdcpCapabilitiesIdentityKeyOrigins.webhook_signing);
    let origins = &capabilities["identity"][field!(GetAdcpCapabilitiesIdentity.key_origins)];
    if capabilities[field!(GetAdcpCapabilitiesResponse.webhook_signing)]["supported"] == true
        && origins.get(WEBHOOKS).is_none()
    {
        let why =
            "the agent signs webhooks, but declares no `identity.key_origins.webhook_signing`";
        return Err(refused("key_origin_missing", why.into()));
    }
    for purpose in [field!(GetAdcpCapabilitiesIdentityKeyOrigins.request_signing), WEBHOOKS] {
        let declared = origins.get(purpose).map(|origin| Url::parse(origin.as_str()?).ok());
        if declared.is_some_and(|origin| origin.is_none_or(|origin| origin.host() != keys.host())) {
            let why =
                format!("{} is not at the agent's `identity.key_origins.{purpose}`", shown(keys));
            return Err(refused("key_origin_mismatch", why));
        }
    }
    Ok(())
}
