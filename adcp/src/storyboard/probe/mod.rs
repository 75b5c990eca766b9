//! The tasks that the runner performs itself.

mod discovery;
mod fetch;
mod listener;
mod posts;
mod preview;
mod rate_limit;
mod signing;
mod webhooks;

use serde_json::{Map, Value, json};

pub use self::listener::WebhookListener;
use super::report::SkipReason::{MissingTestKitContract, UnsatisfiedContract};
use super::run::agent::Seen;
use super::run::{Flow, Turn};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Probe {
    Contribution,
    ListTools,
    ResourceMetadata,
    IssuerMetadata,
    BrandKeys,
    KeyPurpose,
    Webhook,
    NoWebhook,
    WebhookRetries,
    WebhookSignature,
    WebhookVector,
    RateLimit,
    Substitution,
    Signing,
    /// The endpoint's name, and whether to send a wrong credential rather than none.
    Publisher(&'static str, bool),
}

impl Probe {
    pub const SIGNING: &str = "request_signing_probe";

    pub fn named(task: &str) -> Option<Probe> {
        Some(match task {
            "assert_contribution" => Probe::Contribution,
            "list_tools" => Probe::ListTools,
            "protected_resource_metadata" => Probe::ResourceMetadata,
            "oauth_auth_server_metadata" => Probe::IssuerMetadata,
            "fetch_brand_jwks" => Probe::BrandKeys,
            "assert_jwks_purpose" => Probe::KeyPurpose,
            "expect_webhook" => Probe::Webhook,
            "expect_no_webhook" => Probe::NoWebhook,
            "expect_webhook_retry_keys_stable" => Probe::WebhookRetries,
            "expect_webhook_signature_valid" => Probe::WebhookSignature,
            "replay_webhook_vector" => Probe::WebhookVector,
            "expect_rate_limit_not_replayed" => Probe::RateLimit,
            "expect_substitution_safe" => Probe::Substitution,
            Probe::SIGNING => Probe::Signing,
            "trusted_match_missing_auth_context_probe" => Probe::Publisher("context", false),
            "trusted_match_invalid_auth_context_probe" => Probe::Publisher("context", true),
            "trusted_match_missing_auth_identity_probe" => Probe::Publisher("identity", false),
            "trusted_match_invalid_auth_identity_probe" => Probe::Publisher("identity", true),
            _ => return None,
        })
    }

    /// What a storyboard with this task needs, whether or not it says so.
    pub fn requirement(self) -> Option<&'static str> {
        match self {
            Probe::WebhookVector => Some("webhook_replay_receiver"),
            Probe::Signing => Some("request_signer"),
            Probe::Publisher(..) => Some("trusted_match_publisher_auth_runner"),
            _ => None,
        }
    }
}

impl Turn<'_> {
    pub async fn probe(&mut self, probe: Probe) -> Flow<Seen> {
        let is_webhook = matches!(
            probe,
            Probe::Webhook | Probe::NoWebhook | Probe::WebhookRetries | Probe::WebhookSignature
        );
        if let Some(contract) = &self.step.spec.requires_contract {
            self.needs_contract(
                contract,
                if is_webhook { UnsatisfiedContract } else { MissingTestKitContract },
            )?;
        }
        match probe {
            Probe::Contribution => Ok(Seen::found(Value::Null)),
            Probe::ListTools => {
                let tools = self.caller()?.tools().await?;
                let tools: Map<_, _> =
                    tools.into_iter().map(|tool| (tool.name, true.into())).collect();
                Ok(Seen::found(json!({ "tools": tools })))
            }
            Probe::ResourceMetadata => self.resource_metadata().await,
            Probe::IssuerMetadata => self.issuer_metadata().await,
            Probe::BrandKeys => self.brand_keys().await,
            Probe::KeyPurpose => self.key_purpose(),
            Probe::Webhook | Probe::NoWebhook | Probe::WebhookRetries | Probe::WebhookSignature => {
                self.expect_webhooks(probe).await
            }
            Probe::WebhookVector => self.replay_webhook().await,
            Probe::Publisher(endpoint, is_wrong) => self.ask_router(endpoint, is_wrong).await,
            Probe::RateLimit => self.trip_rate_limit().await,
            Probe::Substitution => self.inspect_preview().await,
            Probe::Signing => self.send_signing_vector().await,
        }
    }
}
