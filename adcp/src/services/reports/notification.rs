//! A delivery report in the envelope of a webhook.

use jiff::Timestamp;
use serde_json::Value;

use super::readings::Reading;
use super::watch::Watch;
use crate::domain::buy::BuyRecord;
use crate::domain::reports::metrics;
use crate::domain::twin::twin;
use crate::schema::Schemas;
use crate::server::envelope::parsed;
use crate::server::webhooks::{Notification, enqueue};
use crate::store::Write;
use crate::types::{
    AdcpProtocol, GetMediaBuyDeliveryNotificationType as Kind, McpWebhookPayload, MediaBuyDelivery,
    MediaBuyDeliveryStatus, MediaBuyDeliveryTotals, MediaBuyDeliveryWebhookResult as Report,
    MediaBuyDeliveryWebhookResultMediaBuyDelivery as Row, PackageDelivery, ReportingPeriod,
    TaskStatus, TaskType, Wire,
};
use crate::{Error, Result};

const SCHEMA: &str = "media-buy/media-buy-delivery-webhook-result.json";

/// A buy's figures, for the period that the handler says they cover.
pub(super) fn of_reading(kind: Kind, reading: &Reading, buy: &BuyRecord) -> Result<Report> {
    let row: Row = twin(reading.row(buy.id())?)?;
    let mut report = Report::new(kind, reading.report.reporting_period.clone(), [row]);
    report.attribution_window.clone_from(&reading.report.attribution_window);
    report.currency.clone_from(&reading.report.currency);
    report.partial_data = reading.report.partial_data;
    Ok(report)
}

/// Says that the figures for `period` are late.
pub(super) fn of_delay(period: ReportingPeriod, buy: &BuyRecord) -> Result<Report> {
    let (status, totals) =
        (MediaBuyDeliveryStatus::ReportingDelayed, MediaBuyDeliveryTotals::new());
    let row: Row =
        twin(&MediaBuyDelivery::new(buy.id(), status, totals, Vec::<PackageDelivery>::new()))?;
    let mut report =
        Report::new(Kind::Delayed, period, [row]).partial_data(true).unavailable_count(1);
    report.currency = buy.currency().map(str::to_owned);
    Ok(report)
}

impl Watch {
    /// Numbers a report, and gives the write that queues it. Commit that together with the watch.
    pub(super) fn send(
        &mut self,
        mut report: Report,
        next: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<Write> {
        let (Some(subscription), [row]) =
            (&self.subscription, &mut report.media_buy_deliveries[..])
        else {
            return Err(Error::internal("a report is of one buy that has a webhook"));
        };
        let (webhook, sequence) = (&subscription.webhook, self.progress.sequence + 1);
        metrics::narrow(row, webhook.requested_metrics.as_deref().unwrap_or_default())?;
        let operation = format!("delivery_report_{}", row.media_buy_id);
        (report.sequence_number, report.next_expected_at) = (Some(sequence), next.map(Into::into));
        report.sandbox = self.origin.mode.is_test().then_some(true);
        let schema = Schemas::pinned().get(SCHEMA).map_err(Error::config)?;
        schema.validate(parsed(&report.to_vec())?.root()).map_err(|issues| {
            Error::config(format!("a delivery report breaks its schema: {issues:?}"))
        })?;

        let (key, task) = (uuid::Uuid::new_v4().to_string(), format!("{operation}_{sequence:06}"));
        let mut payload = McpWebhookPayload::new(
            key,
            operation,
            task,
            TaskType::MediaBuyDelivery,
            TaskStatus::Completed,
            now,
        );
        payload.protocol = Some(AdcpProtocol::MediaBuy);
        payload.token.clone_from(&webhook.token);
        payload.result = Some(report.to_value());
        let Value::Object(body) = payload.to_value() else {
            return Err(Error::internal("an envelope is an object"));
        };
        let (url, authentication) =
            (webhook.url.to_string(), Some(webhook.authentication.to_value()));
        self.progress.sequence = sequence;
        Ok(enqueue(Notification { mode: self.origin.mode, url, authentication, body }))
    }
}
