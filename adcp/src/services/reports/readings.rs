//! Readings of the handler's delivery figures. Where those are slow, each is kept and shared.

use std::time::Duration;

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::reports::reaches;
use crate::domain::stored;
use crate::domain::terms::extension;
use crate::platform::{Deferred, Step};
use crate::server::{Call, Flow};
use crate::store::{self, Commit, Key, Write, decode};
use crate::types::tools::GetMediaBuyDelivery;
use crate::types::{
    ErrorCode, GetMediaBuyDeliveryRequest, GetMediaBuyDeliveryResponse, MediaBuyDelivery,
    MediaBuyDeliveryStatus, Wire,
};
use crate::wire::digest::sha256_hex;
use crate::{Error, Result};

/// The key of a kept reading's time in the SDK's extension.
const READ_AT: &str = "read_at";
/// The least time between two looks at a report job, in milliseconds.
const POLL: i64 = 1000;
/// A job that has run for this long is dropped, and another is begun.
const LONGEST_JOB: SignedDuration = SignedDuration::from_hours(6);
/// After this long, a period that stops short is taken to end with the last delivery.
const LONGEST_LAG: SignedDuration = SignedDuration::from_hours(7 * 24);
/// How long a reading is kept after it was last asked for, in milliseconds.
const KEPT: i64 = 24 * 3_600_000;

/// How long a reading is given to buyers before another is begun.
#[derive(Clone)]
pub(crate) struct SlowReports(pub Duration);

/// The state of the report job that the handler has begun for this request, if any.
#[derive(Clone)]
pub(crate) struct ReportJob(pub Option<Value>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reading {
    /// When the handler was first asked for it. It has nothing that was delivered later.
    pub began: Timestamp,
    #[serde(with = "stored")]
    pub report: GetMediaBuyDeliveryResponse,
}

impl Reading {
    /// A buy's row. One that is missing, has no figures yet or is of a partial report is a transient error.
    pub fn row(&self, id: &str) -> Result<&MediaBuyDelivery> {
        let row = self.report.media_buy_deliveries.iter().find(|row| row.media_buy_id == id);
        row.filter(|row| has_figures(row) && self.report.partial_data != Some(true))
            .ok_or_else(|| not_ready().cause("the handler reported no whole figures for the buy"))
    }

    /// The same, with every figure provisional if the report says that it ends before `until`.
    pub fn row_until(&self, id: &str, until: Option<Timestamp>) -> Result<MediaBuyDelivery> {
        let (mut row, stated) =
            (self.row(id)?.clone(), self.report.reporting_period.end.timestamp().ok());
        let until = until.filter(|until| {
            row.is_final != Some(true) && self.began.duration_since(*until) < LONGEST_LAG
        });
        if stated.zip(until).is_some_and(|(stated, until)| !reaches(stated, until)) {
            row.is_final = Some(false);
            row.by_package.iter_mut().for_each(|line| line.is_final = Some(false));
        }
        Ok(row)
    }
}

pub(crate) fn has_figures(row: &MediaBuyDelivery) -> bool {
    !matches!(row.status, MediaBuyDeliveryStatus::ReportingDelayed | MediaBuyDeliveryStatus::Failed)
}

/// What is stored for one request.
#[derive(Default, Serialize, Deserialize)]
struct Kept {
    /// The last reading, and when it was finished.
    last: Option<(Reading, Timestamp)>,
    /// The job in progress, and when it began.
    job: Option<(Value, Timestamp)>,
    /// Until when the handler is not asked again, in Unix milliseconds.
    busy_until: i64,
}

/// When a reading began, by the agent's clock.
#[derive(Clone)]
pub(crate) struct ReadAt(pub Timestamp);

/// The handler's figures for a request, from a reading that began at `since` or later.
pub(crate) async fn fetch(
    call: Call<'_>,
    request: GetMediaBuyDeliveryRequest,
    since: Option<Timestamp>,
) -> Result<Reading> {
    let now = super::now(call.engine);
    call.scope().handed_on.lock().insert(ReadAt(now));
    let Some(SlowReports(max_age)) = call.setting() else {
        return match call.adapter::<GetMediaBuyDelivery>(request).await? {
            Flow::Done(report) => Ok(Reading { began: now, report }),
            Flow::Waiting(_) => {
                Err(Error::config("a handler that reports later needs `Server::slow_reports`"))
            }
        };
    };
    let (key, store) = (key(call, &request), &call.engine.store);
    let record = store.get(&key).await?;
    let mut kept: Kept = record.as_ref().map(decode).transpose()?.unwrap_or_default();
    let max_age = SignedDuration::try_from(*max_age).unwrap_or(SignedDuration::MAX);
    let is_fresh = kept.last.as_ref().is_some_and(|(reading, finished)| match since {
        Some(since) => reading.began >= since,
        None => now.duration_since(*finished) < max_age,
    });
    if is_fresh || kept.busy_until > store::now() {
        return kept.give(since).ok_or_else(not_ready);
    }

    // One request asks the handler. The others get the last reading meanwhile.
    kept.busy_until = store::now() + call.engine.limits.handler_timeout.as_millis() as i64;
    if store.commit(vec![kept.write(&key)?.if_unchanged(record.as_ref())]).await? != Commit::Done {
        return kept.give(since).ok_or_else(not_ready);
    }
    let held = record.map_or(1, |record| record.version + 1);
    let (job, began) =
        kept.job.take().filter(|(_, began)| now.duration_since(*began) < LONGEST_JOB).unzip();
    call.scope().handed_on.lock().insert(ReportJob(job.clone()));
    let (began, mut failure) = (began.unwrap_or(now), None);
    kept.busy_until = 0;
    match call.adapter::<GetMediaBuyDelivery>(request).await {
        Ok(Flow::Done(report)) => {
            kept.last = Some((Reading { began, report }, super::now(call.engine)))
        }
        Ok(Flow::Waiting(Step::Deferred(Deferred { job: Some(job), .. }))) => {
            (kept.job, kept.busy_until) = (Some((job.state, began)), store::now() + POLL);
        }
        Ok(Flow::Waiting(_)) => {
            failure = Some(Error::config("get_media_buy_delivery cannot ask for input"))
        }
        Err(error) => {
            kept.job = job.filter(|_| error.is_transient()).map(|job| (job, began));
            failure = Some(error);
        }
    }
    store.commit(vec![kept.write(&key)?.if_version(held)]).await?;
    match failure {
        Some(error) if !error.is_transient() => Err(error),
        failure => kept.give(since).ok_or_else(|| failure.unwrap_or_else(not_ready)),
    }
}

impl Kept {
    fn give(self, since: Option<Timestamp>) -> Option<Reading> {
        let (mut reading, _) =
            self.last.filter(|(own, _)| since.is_none_or(|since| own.began >= since))?;
        extension::insert(&mut reading.report.ext, READ_AT, reading.began);
        Some(reading)
    }

    fn write(&self, key: &Key) -> Result<Write> {
        Ok(Write::put(key.clone(), Bytes::from(serde_json::to_vec(self)?))
            .expires(store::now() + KEPT))
    }
}

/// Requests for the same figures share a key, whatever their envelopes.
fn key(call: Call<'_>, request: &GetMediaBuyDeliveryRequest) -> Key {
    let mut asked = request.clone();
    (asked.account, asked.context, asked.adcp_version, asked.adcp_major_version) =
        (None, None, None, None);
    asked.media_buy_ids.iter_mut().for_each(|ids| ids.sort_unstable());
    Key::new("delivery_reading", call.scope().of_account(), sha256_hex(&asked.to_vec()))
}

fn not_ready() -> Error {
    Error::new(ErrorCode::ServiceUnavailable, "the seller's report is still being prepared")
        .retry_after(5)
}
