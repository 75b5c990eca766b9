//! One look at a buy whose watch is due. It writes nothing upstream, so it bears repeating.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::readings::Reading;
use super::watch::{self, Report, Watch};
use super::{notification, points};
use crate::domain::buy::{BuyRecord, status};
use crate::domain::reports::{Calendar, Frequency, delay};
use crate::server::{Call, observe};
use crate::services::sales::ledger::Ledger;
use crate::services::sales::{current, read_delivery};
use crate::store::Write;
use crate::types::tools::GetMediaBuyDelivery;
use crate::types::{
    DateRangeSupport, ErrorCode, GetMediaBuyDeliveryNotificationType as Kind,
    GetMediaBuyDeliveryRequest, ReportingPeriod,
};
use crate::{Error, Result};

/// How late a report is before the buyer is told so.
const GRACE: SignedDuration = SignedDuration::from_mins(15);

/// What a look has come to.
#[derive(Default)]
pub(super) struct Outcome {
    /// When the watch is next due. It is none if it has no duty left.
    pub next: Option<Timestamp>,
    /// Whether its webhook and numbers are kept with no duty left, since the flight could yet be extended.
    pub may_go_on: bool,
    /// The notification to queue.
    pub write: Option<Write>,
    /// Whether the upstream's quota had no room.
    pub was_throttled: bool,
}

struct Look<'a> {
    call: Call<'a>,
    watch: &'a mut Watch,
    buy: BuyRecord,
    now: Timestamp,
    /// The lifetime figures, if they have been asked for.
    lifetime: Option<Result<Reading>>,
    outcome: Outcome,
}

/// Does what is due. A duty that fails is tried again later, and holds up no other.
pub(super) async fn look(call: Call<'_>, watch: &mut Watch, id: &str) -> Result<Outcome> {
    let Some(buy) = Ledger::of(call).get(id).await? else { return Ok(Outcome::default()) };
    let now = super::now(call.engine);
    watch.is_charted = points::are_wanted(call);
    let mut look = Look { call, watch, buy, now, lifetime: None, outcome: Outcome::default() };
    // The seller may have moved the flight or ended the buy in its ad server.
    let review = match look.follow().await {
        Ok(()) => look.review().await,
        unread => unread,
    };
    let report = look.report().await;

    let Look { watch, buy, mut outcome, .. } = look;
    let retry = watch.retry_time(now);
    let is_left = review.is_err() || report.is_err() || buy.unpriced_since().is_some();
    watch.progress.failures = if is_left { watch.progress.failures.saturating_add(1) } else { 0 };
    let next = [
        watch.next_review(&buy).map(|due| if review.is_err() { due.max(retry) } else { due }),
        watch.next_report(&buy).map(|(due, _)| if report.is_err() { due.max(retry) } else { due }),
        buy.unpriced_since().map(|_| retry),
    ];
    outcome.next = next.into_iter().flatten().min();
    outcome.may_go_on = watch.subscription.is_some() && !status::is_terminal(buy.status());
    for error in review.err().into_iter().chain(report.err()) {
        observe::log_cause(&error);
        outcome.was_throttled |= *error.code() == ErrorCode::RateLimited;
    }
    if outcome.write.is_none() && outcome.next.take_if(|_| watch::is_abandoned(&buy, now)).is_some()
    {
        tracing::error!(
            media_buy_id = id,
            "an ended buy is given up on, with its figures not final"
        );
    }
    Ok(outcome)
}

impl Watch {
    /// When to try again: after a second at first, and at last every ten minutes.
    pub(super) fn retry_time(&self, now: Timestamp) -> Timestamp {
        let wait = SignedDuration::from_secs((1_i64 << self.progress.failures.min(10)).min(600));
        now.checked_add(wait).unwrap_or(now)
    }
}

impl Look<'_> {
    fn request(&self) -> GetMediaBuyDeliveryRequest {
        GetMediaBuyDeliveryRequest::new().media_buy_ids([self.buy.id()])
    }

    /// One call of the handler, within its time limit.
    async fn read(&self, request: GetMediaBuyDeliveryRequest, since: Timestamp) -> Result<Reading> {
        let read = Box::pin(read_delivery(request, Some(since), self.call));
        self.call.engine.guarded(self.call.scope(), read).await
    }

    async fn lifetime(&mut self, since: Timestamp) -> Result<Reading> {
        match &self.lifetime {
            Some(Ok(reading)) if reading.began >= since => Ok(reading.clone()),
            Some(Err(error)) => Err(error.clone()),
            _ => self.lifetime.insert(self.read(self.request(), since).await).clone(),
        }
    }

    /// Reads the lifetime figures, which the monitor checks, and keeps the fees and the closing figures that they give.
    async fn review(&mut self) -> Result<()> {
        let due = self.watch.next_review(&self.buy).filter(|due| *due <= self.now);
        let Some(since) = due.max(self.buy.unpriced_since()) else { return Ok(()) };
        let is_over = |buy: &BuyRecord, at: Timestamp| {
            buy.ended_at().is_some_and(|end| at.duration_since(end) >= delay(&buy.offers))
        };
        let reading = self.lifetime(since).await?;
        let row = reading.row(self.buy.id())?;
        if self.watch.is_charted {
            points::keep(self.call, &self.buy, row, reading.began).await?;
        }
        if self.buy.unpriced_since().is_some() || is_over(&self.buy, reading.began) {
            let keep = |buy: &mut BuyRecord| {
                buy.settle_fees(&reading.row_until(buy.id(), buy.unpriced_since())?, reading.began);
                if is_over(buy, reading.began) && buy.closing().is_none_or(|own| !own.is_final) {
                    buy.close(&reading.row_until(buy.id(), buy.ended_at())?, reading.began)?;
                }
                Ok(())
            };
            self.buy = Ledger::of(self.call).update(&self.buy, keep).await?;
        }
        self.watch.progress.reviewed = Some(reading.began);
        Ok(())
    }

    /// Brings the buy up to what the upstream lists.
    async fn follow(&mut self) -> Result<()> {
        if status::is_terminal(self.buy.status()) {
            return Ok(());
        }
        let read = Box::pin(current(self.call, self.buy.id()));
        if let Some(buy) = self.call.engine.guarded(self.call.scope(), read).await? {
            self.buy = buy;
        }
        Ok(())
    }

    /// Queues the next notification if it is due, or says once that it is late.
    async fn report(&mut self) -> Result<()> {
        let Some((due, owed)) =
            self.watch.next_report(&self.buy).filter(|(due, _)| *due <= self.now)
        else {
            return Ok(());
        };
        let sent = self.send(&owed, due).await;
        let is_late = self.now.duration_since(due) >= GRACE && !matches!(owed, Report::Settled);
        if sent.is_err() && is_late && !self.watch.progress.is_delayed {
            let period = match owed {
                Report::Scheduled(_, period) => period,
                _ => {
                    let end = self.buy.ended_at().unwrap_or(due);
                    self.buy.dates().start.unwrap_or(end).min(end)..end
                }
            };
            let period = ReportingPeriod::new(period.start, period.end)
                .timezone(Calendar::of(&self.buy.offers).name);
            let (report, retry) =
                (notification::of_delay(period, &self.buy)?, self.watch.retry_time(self.now));
            self.outcome.write = Some(self.watch.send(report, Some(retry), self.now)?);
            self.watch.progress.is_delayed = true;
        }
        sent
    }

    async fn send(&mut self, owed: &Report, due: Timestamp) -> Result<()> {
        let mut watch = self.watch.clone();
        let report = match owed {
            Report::Scheduled(frequency, period) => {
                let dated = match self.dated(*frequency, period) {
                    Some(request) => Some(self.read(request, due).await?),
                    None => None,
                };
                // An ad server may have no row for days on which nothing was served.
                let has_row = |own: &Reading| {
                    !own.report.media_buy_deliveries.is_empty()
                        || own.report.partial_data == Some(true)
                };
                let reading = match dated.filter(has_row) {
                    Some(dated) => dated,
                    None => self.lifetime(due).await?,
                };
                watch.progress.reported_until = Some(period.end);
                notification::of_reading(Kind::Scheduled, &reading, &self.buy)?
            }
            Report::Final | Report::Settled => {
                let unread = || {
                    Error::new(
                        ErrorCode::ServiceUnavailable,
                        "the buy's closing figures have not been read",
                    )
                };
                let is_final = self.buy.closing().ok_or_else(unread)?.is_final;
                let reading = self.lifetime(due).await?;
                let supersedes = reading
                    .row(self.buy.id())?
                    .by_package
                    .iter()
                    .any(|own| own.supersedes_window.is_some());
                let kind = match owed {
                    Report::Settled if supersedes => Kind::WindowUpdate,
                    Report::Settled => Kind::Adjusted,
                    _ => Kind::Final,
                };
                watch.progress.concluded = Some((reading.began, is_final));
                notification::of_reading(kind, &reading, &self.buy)?
            }
        };
        watch.progress.is_delayed = false;
        let next = watch
            .next_report(&self.buy)
            .map(|(due, _)| due.max(self.now))
            .filter(|_| matches!(owed, Report::Scheduled(..)));
        self.outcome.write = Some(watch.send(report, next, self.now)?);
        *self.watch = watch;
        Ok(())
    }

    /// The request for just these days, if the handler and all the products can report on a range of dates.
    fn dated(
        &self,
        frequency: Frequency,
        period: &Range<Timestamp>,
    ) -> Option<GetMediaBuyDeliveryRequest> {
        let fields = self.call.engine.registry.fields::<GetMediaBuyDelivery>();
        let dates = [
            pointer!(GetMediaBuyDeliveryRequest.start_date),
            pointer!(GetMediaBuyDeliveryRequest.end_date),
        ];
        let mut products = self.buy.offers.iter().map(|own| &own.product.reporting_capabilities);
        let has_ranges = frequency != Frequency::Hourly
            && dates.iter().all(|own| fields.accepts(own))
            && products.all(|own| own.date_range_support == DateRangeSupport::DateRange);
        let calendar = Calendar::of(&self.buy.offers);
        has_ranges.then(|| {
            self.request()
                .start_date(calendar.date(period.start).to_string())
                .end_date(calendar.date(period.end).to_string())
        })
    }
}
