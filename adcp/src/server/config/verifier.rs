//! The `[[verifier]]` tables.

use serde::Deserialize;

use super::read_secret;
use crate::mode::Mode;
use crate::server::Verifier;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct VerifierEntry {
    agent_url: String,
    url: Option<String>,
    token: Option<String>,
    token_env: Option<String>,
    #[serde(default)]
    mode: Mode,
}

impl VerifierEntry {
    /// The verifier of the table at `index`.
    pub fn load(&mut self, index: usize) -> Result<Verifier, String> {
        let place = format!("verifier[{index}]");
        read_secret(&format!("{place}.token"), &mut self.token, self.token_env.as_deref())?;
        let endpoint = self.url.as_ref().unwrap_or(&self.agent_url);
        Verifier::new(self.mode, &self.agent_url, endpoint, self.token.as_deref())
            .map_err(|error| format!("{place}: {}", error.cause_text().unwrap_or_default()))
    }
}
