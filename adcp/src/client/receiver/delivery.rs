//! Delivery reports as they arrive, each placed among its buy's earlier ones.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Event;
use crate::store::{Commit, Key, Record, Store, StoreError, Write, now};
use crate::types::{MediaBuyDeliveryWebhookResult, MediaBuyId, TaskType, Wire};

/// How long a buy's numbers are remembered after its last report, in milliseconds.
const KEEP: i64 = 400 * 24 * 3_600_000;
/// How many of a buy's missing numbers are remembered. The earliest are forgotten first.
const MISSING: i64 = 1000;

/// A reporting webhook.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeliveryEvent {
    /// The report.
    pub report: MediaBuyDeliveryWebhookResult,
    /// Where it stands for each of its buys. It is empty if the report has no `sequence_number`.
    pub arrivals: BTreeMap<MediaBuyId, Arrival>,
}

/// Where a report stands among those of one buy that this receiver has handled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arrival {
    /// It has the next number.
    Next,
    /// The reports with these numbers have not come. The seller may still be retrying them.
    AfterGap(Range<i64>),
    /// It was missing until now.
    Late,
    /// Its number has been handled under another key, so do not count its figures again.
    Repeat,
}

#[derive(Default, Serialize, Deserialize)]
struct Seen {
    highest: i64,
    missing: BTreeSet<i64>,
}

impl Seen {
    fn of(record: Option<&Record>) -> Result<Seen, StoreError> {
        record.map_or(Ok(Seen::default()), |own| {
            serde_json::from_slice(&own.value).map_err(StoreError::new)
        })
    }

    fn add(&mut self, number: i64) -> Arrival {
        if number <= self.highest {
            return if self.missing.remove(&number) { Arrival::Late } else { Arrival::Repeat };
        }
        let gap = std::mem::replace(&mut self.highest, number) + 1..number;
        self.missing.extend(gap.start.max(number - MISSING)..number);
        self.missing = self.missing.split_off(&(number - MISSING));
        if gap.is_empty() { Arrival::Next } else { Arrival::AfterGap(gap) }
    }
}

impl DeliveryEvent {
    /// The report in an event, if it has one that can be read.
    pub(super) async fn read(
        event: &Event,
        store: &Store,
    ) -> Result<Option<DeliveryEvent>, StoreError> {
        let is_report =
            event.body[field!(McpWebhookPayload.task_type)] == TaskType::MediaBuyDelivery.as_str();
        let report =
            is_report.then(|| Wire::from_value(&event.body[field!(McpWebhookPayload.result)]));
        let Some(Ok(report)) = report else { return Ok(None) };
        let mut own = DeliveryEvent { report, arrivals: BTreeMap::new() };
        let (number, keys) = own.keys(&event.sender);
        for (key, record) in keys.iter().zip(store.get_many(&keys).await?) {
            own.arrivals.insert(key.id.as_str().into(), Seen::of(record.as_ref())?.add(number));
        }
        Ok(Some(own))
    }

    /// Notes that the report has been handled.
    pub(super) async fn note(&self, sender: &str, store: &Store) -> Result<(), StoreError> {
        let (number, keys) = self.keys(sender);
        loop {
            let mut writes = Vec::new();
            for (key, record) in keys.iter().zip(store.get_many(&keys).await?) {
                let mut seen = Seen::of(record.as_ref())?;
                seen.add(number);
                let write =
                    Write::put(key.clone(), serde_json::to_vec(&seen).map_err(StoreError::new)?);
                writes.push(write.expires(now() + KEEP).if_unchanged(record.as_ref()));
            }
            if store.commit(writes).await? == Commit::Done {
                return Ok(());
            }
        }
    }

    /// The report's number, and the key of each buy that it counts for.
    fn keys(&self, sender: &str) -> (i64, Vec<Key>) {
        let number = self.report.sequence_number.unwrap_or(0);
        let buys = self.report.media_buy_deliveries.iter().map(|row| row.media_buy_id.as_str());
        let buys: BTreeSet<&str> =
            buys.filter(|id| number > 0 && id.len() <= super::event::MAX_ID).collect();
        (number, buys.into_iter().map(|id| Key::new("webhook-sequence", sender, id)).collect())
    }
}
