//! The client as a server uses it, to call a governance agent or a verifier.

use serde_json::Value;

use super::answer::{misconfigured, unusable};
use super::{Client, Protocol};
use crate::Result;
use crate::mode::Mode;
use crate::types::json::Doc;
use crate::wire::destination::Destinations;
use crate::wire::signing::Legacy;

impl Client {
    /// A client that speaks MCP to exactly `url`, if the rules of `mode` let it. It follows no redirect.
    pub(crate) fn for_peer(url: &str, destinations: &Destinations, mode: Mode) -> Result<Client> {
        let url = destinations.check(mode, url).map_err(|why| misconfigured(why.to_string()))?;
        Ok(Client::unconnected(url, Some(Protocol::Mcp), None).set(|settings| {
            settings.destinations = Some((destinations.clone(), mode));
            settings.exact_url = true;
            // The destination rules say which hosts may use plain HTTP.
            settings.allow_http = true;
        }))
    }

    /// Authenticates with the secret of a registration's `authentication` block.
    pub(crate) fn shared_secret(self, secret: Legacy) -> Client {
        self.set(|settings| settings.credentials.shared_secret = Some(secret))
    }

    /// Makes one attempt at a call. It gives the agent's response, or else the AdCP error that it gave.
    pub(crate) async fn exchange(&self, tool: &str, input: &[u8]) -> Result<Result<Value>> {
        let answer = self.attempt(tool, input, None).await?;
        match &answer.found.data {
            Some(data) if !answer.found.failed => {
                let doc = Doc::parse(data).map_err(|error| unusable(error.to_string()))?;
                Ok(Ok(doc.root().to_value()))
            }
            _ if answer.found.error.is_some() && answer.exchange.status.is_success() => {
                Ok(Err(answer.to_error()))
            }
            _ => Err(answer.to_error()),
        }
    }
}
