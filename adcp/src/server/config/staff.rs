//! The `[console]`, `[[operator]]` and `[inbox_webhook]` tables.

use serde::Deserialize;

use super::Config;
use super::roster::Members;
use super::secrets::{read_secret, take_keys};
use crate::server::Listen;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::server) struct ConsoleEntry {
    pub listen: Option<Listen>,
    pub public_url: Option<String>,
    pub metrics_token: Option<String>,
    metrics_token_env: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OperatorEntry {
    name: String,
    token: Option<String>,
    token_env: Option<String>,
    #[serde(default)]
    tokens: Vec<String>,
    token_file: Option<String>,
}

/// A chat room's URL is itself a secret.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::server) struct WebhookEntry {
    pub url: Option<String>,
    url_env: Option<String>,
    pub token: Option<String>,
    token_env: Option<String>,
}

impl Config {
    pub(super) fn finish_staff(&mut self, members: &mut Members) -> Result<(), String> {
        for (index, own) in self.operator.iter_mut().enumerate() {
            let place = format!("operator[{index}]");
            let single = (&mut own.token, own.token_env.as_deref());
            let keys = take_keys(&place, single, (&mut own.tokens, own.token_file.as_deref()))?;
            if keys.is_empty() || members.operators.values().any(|name| name == own.name.trim()) {
                return Err(format!("{place} needs a token, and a name of its own"));
            }
            let added = keys.iter().try_for_each(|key| members.add_operator(&own.name, key));
            added.map_err(|why| format!("{place}.{why}"))?;
        }
        if let Some(own) = &mut self.console {
            read_secret(
                "console.metrics_token",
                &mut own.metrics_token,
                own.metrics_token_env.as_deref(),
            )?;
            if cfg!(not(feature = "console")) {
                return Err("[console] needs the `console` feature of the `adcp` crate".into());
            } else if members.operators.is_empty() {
                return Err(
                    "[console] needs at least one [[operator]], with a name and a token".into()
                );
            }
        }
        if let Some(own) = &mut self.inbox_webhook {
            read_secret("inbox_webhook.url", &mut own.url, own.url_env.as_deref())?;
            read_secret("inbox_webhook.token", &mut own.token, own.token_env.as_deref())?;
        }
        if cfg!(not(feature = "media-buy"))
            && (self.inbox_webhook.is_some() || self.keep_ended_buys_days.is_some())
        {
            return Err(
                "[inbox_webhook] and keep_ended_buys_days need the `media-buy` feature".into()
            );
        }
        Ok(())
    }
}
