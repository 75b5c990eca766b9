//! A buyer's `reporting_webhook`, held to what the buy's products offer.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Calendar, Frequency, metrics};
use crate::domain::offer::Offer;
use crate::domain::stored;
use crate::types::{ErrorCode, ReportingWebhook, ReportingWebhookReportingFrequency as Asked};
use crate::{Error, Result};

const WEBHOOK: &str = pointer!(CreateMediaBuyRequest.reporting_webhook);
const FREQUENCY: &str = pointer!(CreateMediaBuyRequest.reporting_webhook.reporting_frequency);
const METRICS: &str = pointer!(CreateMediaBuyRequest.reporting_webhook.requested_metrics);

/// Where and how often a buy's reports go.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Subscription {
    #[serde(with = "stored")]
    pub webhook: ReportingWebhook,
    pub frequency: Frequency,
    /// When the buyer asked. No period that had ended by then is reported.
    pub since: Timestamp,
}

impl Subscription {
    pub fn new(webhook: ReportingWebhook, since: Timestamp) -> Result<Subscription> {
        let frequency = match webhook.reporting_frequency {
            Asked::Hourly => Frequency::Hourly,
            Asked::Daily => Frequency::Daily,
            Asked::Monthly => Frequency::Monthly,
            _ => return Err(refusal(FREQUENCY, "reports are sent hourly, daily or monthly")),
        };
        Ok(Subscription { webhook, frequency, since })
    }

    /// Refuses it unless every product sends such reports, and all in one time zone.
    pub fn check(&self, offers: &[&Offer]) -> Result<()> {
        let asked = self.webhook.reporting_frequency.as_str();
        for offer in offers {
            let (id, reporting) = (offer.id(), &offer.product.reporting_capabilities);
            let offered = Vec::from_iter(
                reporting.available_reporting_frequencies.iter().map(|own| own.as_str()),
            );
            if !reporting.supports_webhooks {
                let error = refusal(WEBHOOK, format!("the product {id} has no reporting webhooks"));
                return Err(
                    error.suggestion("Leave the webhook out, and poll get_media_buy_delivery.")
                );
            } else if !offered.contains(&asked) {
                let offered = offered.join(", ");
                return Err(refusal(
                    FREQUENCY,
                    format!("the product {id} reports {offered}, and not {asked}"),
                ));
            }
        }
        for (index, metric) in self.webhook.requested_metrics.iter().flatten().enumerate() {
            if !offers.iter().any(|own| {
                metrics::is_offered(metric, &own.product.reporting_capabilities.available_metrics)
            }) {
                let message = format!("no product of this buy reports `{:.64}`", metric.as_str());
                return Err(refusal(&format!("{METRICS}/{index}"), message));
            }
        }
        match Calendar::zones(offers.iter().copied())[..] {
            [zone] => Calendar::named(zone).map(drop),
            [] => Err(refusal(WEBHOOK, "this buy's products are not known, so it has no reporting webhooks")),
            _ => Err(refusal(WEBHOOK, "this buy's products report in several time zones, so no report could cover them all")
                .suggestion("Make one buy for each reporting time zone.")),
        }
    }
}

fn refusal(at: &str, message: impl Into<String>) -> Error {
    Error::new(ErrorCode::UnsupportedFeature, message).at(at)
}
