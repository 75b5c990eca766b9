//! What the SDK does for a buy after it is booked: reports, reviews, open fees and the closing figures.
//!
//! Each buy has a [watch](watch::Watch), which is a record that is due when its next duty is.

mod due_buy;
mod notification;
pub(crate) mod points;
pub(crate) mod readings;
pub(crate) mod watch;
mod worker;

use std::sync::Arc;

use jiff::Timestamp;

use crate::Result;
use crate::domain::fields::Handling;
use crate::domain::offer::Offer;
use crate::domain::reports::Subscription;
use crate::server::{Call, Engine, Registry};
use crate::types::tools::{CreateMediaBuy, GetMediaBuyDelivery, UpdateMediaBuy};
use crate::types::{ReportingWebhook, Tool, Wire};

const WEBHOOK: &str = pointer!(CreateMediaBuyRequest.reporting_webhook);

/// The clock that the adopter has set for a test.
#[derive(Clone)]
pub(crate) struct Clock(pub Arc<dyn Fn() -> Timestamp + Send + Sync>);

/// Says that the SDK sends the reports, since the handlers leave `reporting_webhook` to it.
#[derive(Clone)]
struct SendsReports;

/// Says that the SDK narrows the figures, since the handler leaves `requested_metrics` to it.
#[derive(Clone)]
pub(crate) struct NarrowsMetrics;

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    if !registry.handles(GetMediaBuyDelivery::INFO) {
        return Ok(());
    }
    let metrics = pointer!(GetMediaBuyDeliveryRequest.requested_metrics);
    if !registry.fields::<GetMediaBuyDelivery>().mentions(metrics) {
        registry.declare_fields(GetMediaBuyDelivery::INFO, &[(Handling::Applies, metrics)])?;
        registry.settings.insert(NarrowsMetrics);
    }
    if !registry.handles(CreateMediaBuy::INFO) {
        return Ok(());
    }
    registry.background(|engine| Box::pin(worker::run(engine)));
    if !registry.fields::<CreateMediaBuy>().mentions(WEBHOOK) {
        registry.declare_fields(CreateMediaBuy::INFO, &[(Handling::Applies, WEBHOOK)])?;
        if !registry.fields::<UpdateMediaBuy>().mentions(WEBHOOK) {
            registry.declare_fields(UpdateMediaBuy::INFO, &[(Handling::Applies, WEBHOOK)])?;
        }
        registry.settings.insert(SendsReports);
    }
    Ok(())
}

/// The time by which reports are scheduled, guarantees are judged and notice is counted.
pub(crate) fn now(engine: &Engine) -> Timestamp {
    engine.registry.setting::<Clock>().map_or_else(Timestamp::now, |clock| clock.0())
}

/// Takes a webhook out of the request that the handler is to get, if the SDK is to send its reports.
pub(crate) fn take_webhook(
    call: Call<'_>,
    webhook: &mut Option<Box<ReportingWebhook>>,
) -> Result<Option<Subscription>> {
    let webhook = webhook.take_if(|_| call.engine.registry.setting::<SendsReports>().is_some());
    webhook.map(|webhook| Subscription::new(*webhook, now(call.engine))).transpose()
}

/// Refuses a subscription that the products do not offer, or whose address or credentials could not be used.
pub(crate) fn check<'a>(
    call: Call<'_>,
    subscription: Option<&Subscription>,
    offers: impl Iterator<Item = &'a Offer>,
) -> Result<()> {
    let Some(subscription) = subscription else { return Ok(()) };
    let ReportingWebhook { url, authentication, .. } = &subscription.webhook;
    call.engine.outbox.check(call.mode(), url, Some(&authentication.to_value()), WEBHOOK)?;
    subscription.check(&Vec::from_iter(offers))
}
