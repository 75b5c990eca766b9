//! The record that says when a buy next needs attention.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::points;
use crate::Result;
use crate::domain::buy::BuyRecord;
use crate::domain::reports::{Calendar, Frequency, Subscription, delay};
use crate::mode::Mode;
use crate::platform::Origin;
use crate::server::Call;
use crate::store::{self, Commit, Key, Write, decode};
use crate::types::tools::{CreateMediaBuy, GetMediaBuyDelivery};

/// How long after its last figures were due a buy is given up on.
const FINAL_FIGURES_WAIT: SignedDuration = SignedDuration::from_hours(90 * 24);

/// Each mode has a queue of its own, so that a stalled test upstream delays no live report.
pub(crate) fn kind(mode: Mode) -> &'static str {
    match mode {
        Mode::Live => "watch_live",
        Mode::Sandbox => "watch_sandbox",
        Mode::Mock => "watch_mock",
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Watch {
    pub(super) origin: Origin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subscription: Option<Subscription>,
    /// Whether its delivery is read daily for a chart, whatever its guarantees.
    #[serde(skip)]
    pub(super) is_charted: bool,
    #[serde(flatten)]
    pub(super) progress: Progress,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// The number of the last notification.
    pub sequence: i64,
    /// The end of the last period that was reported.
    pub reported_until: Option<Timestamp>,
    /// Whether the buyer has been told that the next report is late.
    pub is_delayed: bool,
    /// When the figures of the last notification after the buy's end were read, and whether they were final.
    pub concluded: Option<(Timestamp, bool)>,
    /// When the lifetime figures were last read.
    pub reviewed: Option<Timestamp>,
    /// How many looks in a row have left something undone.
    pub failures: u32,
}

/// A notification that is owed.
pub(super) enum Report {
    Scheduled(Frequency, Range<Timestamp>),
    Final,
    /// The final figures, after a final report that had provisional ones.
    Settled,
}

fn key(call: Call<'_>, id: &str) -> Key {
    Key::new(kind(call.mode()), call.scope().holder_scope(&[]), id)
}

fn is_watching(call: Call<'_>) -> bool {
    call.handles::<GetMediaBuyDelivery>() && call.handles::<CreateMediaBuy>()
}

/// Starts the watch of a new buy, with the response that confirms it.
pub(crate) fn begin(
    call: Call<'_>,
    buy: &BuyRecord,
    subscription: Option<Subscription>,
) -> Result<()> {
    if is_watching(call) {
        let watch = Watch {
            origin: Origin::of(call.scope()),
            subscription,
            is_charted: points::are_wanted(call),
            progress: Progress::default(),
        };
        watch.write(key(call, buy.id()), buy)?.into_iter().for_each(|write| call.stage(write));
    }
    Ok(())
}

pub(crate) async fn get(call: Call<'_>, id: &str) -> Result<Option<Watch>> {
    call.engine.store.get(&key(call, id)).await?.as_ref().map(decode).transpose()
}

/// Schedules a buy again after a change, with a new `subscription` in place of any earlier one.
pub(crate) async fn renew(
    call: Call<'_>,
    buy: &BuyRecord,
    subscription: Option<&Subscription>,
) -> Result<()> {
    let (key, store) = (key(call, buy.id()), &call.engine.store);
    while is_watching(call) {
        let (record, origin) = (store.get(&key).await?, Origin::of(call.scope()));
        let mut watch = match &record {
            Some(record) => decode(record)?,
            None => Watch {
                origin: origin.clone(),
                subscription: None,
                is_charted: false,
                progress: Progress::default(),
            },
        };
        watch.is_charted = points::are_wanted(call);
        if let Some(new) = subscription {
            // A report that is owed at the same frequency goes to the new one.
            let since = watch
                .subscription
                .take()
                .filter(|old| old.frequency == new.frequency)
                .map_or(new.since, |old| old.since);
            (watch.origin, watch.subscription) =
                (origin, Some(Subscription { since, ..new.clone() }));
        }
        let write = watch.write(key.clone(), buy)?.map(|write| write.if_unchanged(record.as_ref()));
        if store.commit(write.into_iter().collect()).await? == Commit::Done {
            break;
        }
    }
    Ok(())
}

impl Watch {
    /// The write that keeps it until its next duty, if it has one.
    fn write(&self, key: Key, buy: &BuyRecord) -> Result<Option<Write>> {
        let due =
            [self.next_report(buy).map(|own| own.0), self.next_review(buy), buy.unpriced_since()];
        due.into_iter().flatten().min().map(|due| self.put(key, due)).transpose()
    }

    pub(super) fn put(&self, key: Key, due: Timestamp) -> Result<Write> {
        Ok(Write::put(key, serde_json::to_vec(self)?).due(due.as_millisecond()))
    }

    /// The write that keeps it for a while with nothing due.
    pub(super) fn rest(&self, key: Key) -> Result<Write> {
        Ok(Write::put(key, serde_json::to_vec(self)?)
            .expires(store::now() + FINAL_FIGURES_WAIT.as_millis() as i64))
    }

    /// The next notification, and when it is due.
    pub(super) fn next_report(&self, buy: &BuyRecord) -> Option<(Timestamp, Report)> {
        let (subscription, end) = (self.subscription.as_ref()?, buy.ended_at()?);
        let ready = |at: Timestamp| at.checked_add(delay(&buy.offers)).ok();
        let from = [buy.dates().start, Some(subscription.since), self.progress.reported_until]
            .into_iter()
            .flatten()
            .max()?;
        let period = Calendar::of(&buy.offers).period(subscription.frequency, from);
        match (
            period.filter(|period| period.end <= end),
            self.progress.concluded.filter(|(at, _)| *at >= end),
        ) {
            (Some(period), None) => {
                Some((ready(period.end)?, Report::Scheduled(subscription.frequency, period)))
            }
            (None, None) => Some((ready(end)?, Report::Final)),
            (_, Some((_, false))) => buy
                .closing()
                .filter(|own| own.is_final)
                .and(self.progress.reviewed)
                .map(|at| (at, Report::Settled)),
            (_, Some((_, true))) => None,
        }
    }

    /// When the lifetime figures are next read: daily for a buy with guarantees, at its end, and then daily until they are final.
    pub(super) fn next_review(&self, buy: &BuyRecord) -> Option<Timestamp> {
        let delay = delay(&buy.offers);
        let last = buy.ended_at().and_then(|end| end.checked_add(delay).ok());
        let daily = || {
            let covered = self.progress.reviewed.and_then(|at| at.checked_sub(delay).ok());
            let day = Calendar::of(&buy.offers)
                .period(Frequency::Daily, covered.max(buy.dates().start)?)?;
            day.end.checked_add(delay).ok()
        };
        match buy.closing() {
            Some(closing) => daily().filter(|_| !closing.is_final),
            None => daily()
                .filter(|_| self.is_charted || buy.has_guarantees())
                .into_iter()
                .chain(last)
                .min(),
        }
    }
}

/// Whether a buy ended so long ago that no figures are expected any more.
pub(super) fn is_abandoned(buy: &BuyRecord, now: Timestamp) -> bool {
    buy.ended_at()
        .is_some_and(|end| now.duration_since(end) > FINAL_FIGURES_WAIT + delay(&buy.offers))
}
