//! One call to another agent, such as a buyer's governance agent, over MCP and under the destination rules.

use std::time::Duration;

use serde_json::Value;

use crate::client::Client;
use crate::server::Call;
use crate::types::{Tool, Wire};
use crate::wire::destination::Destinations;
use crate::wire::signing::Legacy;
use crate::{Error, Result};

/// The spec's limit on a governance check. It covers both attempts.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const BEFORE_RETRY: Duration = Duration::from_millis(200);
const MAX_RESPONSE: usize = 1 << 20;

/// An agent that the server calls.
pub(crate) struct Peer<'a> {
    pub url: &'a str,
    pub destinations: &'a Destinations,
    pub credentials: Credentials<'a>,
}

pub(crate) enum Credentials<'a> {
    /// The token that the adopter configured, if any.
    Bearer(Option<&'a str>),
    /// The secret that a buyer registered.
    Registered(Legacy),
}

impl Peer<'_> {
    /// The agent's response, or else the error that it gave. A failed exchange is tried once more.
    ///
    /// The response is not typed, since the agent may speak any release. The outer error means
    /// that none came, and is only for the log.
    pub async fn call<T: Tool>(
        self,
        call: Call<'_>,
        request: &T::Request,
    ) -> Result<Result<Value>> {
        let client = Client::for_peer(self.url, self.destinations, call.mode())?
            .timeout(TIME_LIMIT)
            .max_answer_bytes(MAX_RESPONSE);
        let client = match self.credentials {
            Credentials::Bearer(Some(token)) => client.bearer(token),
            Credentials::Bearer(None) => client,
            Credentials::Registered(secret) => client.shared_secret(secret),
        };
        let request = request.to_vec();
        let attempts = async {
            match client.exchange(T::INFO.name, &request).await {
                Err(error) if error.is_transient() => {
                    tokio::time::sleep(BEFORE_RETRY).await;
                    client.exchange(T::INFO.name, &request).await
                }
                outcome => outcome,
            }
        };
        let outcome = tokio::time::timeout(TIME_LIMIT, Box::pin(attempts)).await;
        outcome.unwrap_or_else(|_| Err(Error::internal("it timed out")))
    }
}
