//! Remembers which webhooks were handled, so that each has one owner on any node.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use adcp_types::json::{Doc, Node};
use bytes::Bytes;

use super::{Event, TIME_LIMIT};
use crate::{
    store::{Commit, Key, Record, Store, StoreError, Write, now},
    wire::jcs,
};

/// Senders retry for up to seven days.
const KEEP: i64 = 8 * 24 * 3_600_000;
/// How long a claim outlasts the node that made it.
const LEASE: i64 = 2 * TIME_LIMIT.as_millis() as i64;
const SWEEP_EVERY: i64 = 3_600_000;

/// A record is a payload's digest, then the time until which it is claimed, or this once handled.
const HANDLED: i64 = i64::MAX;
type Digest = [u8; 32];

#[derive(Clone)]
pub(super) struct Ledger {
    pub store: Store,
    swept: Arc<AtomicI64>,
}

pub(super) enum Claim {
    Ours(Held),
    Handled,
    Busy,
    /// The key, or the task's end, is bound to another payload.
    Conflict,
}

/// The records of a claim, each with the version that it has now.
pub(super) struct Held(Vec<(Key, Digest, u64)>);

fn digest<'a>(values: impl IntoIterator<Item = (Option<Node<'a>>, &'a [&'a [&'a str]])>) -> Digest {
    let mut canonical = Vec::new();
    for (value, skip) in values {
        value.inspect(|value| jcs::write(*value, &mut canonical, skip));
        canonical.push(b'\n');
    }
    let mut digest = Digest::default();
    digest.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, &canonical).as_ref());
    digest
}

fn put(key: &Key, digest: &Digest, until: i64) -> Write {
    Write::put(key.clone(), [&digest[..], &until.to_be_bytes()].concat()).expires(now() + KEEP)
}

fn claimed_until(record: &Record) -> i64 {
    record.value.last_chunk().map_or(0, |until| i64::from_be_bytes(*until))
}

impl Ledger {
    pub(super) fn new(store: Store) -> Ledger {
        Ledger { store, swept: Arc::default() }
    }

    /// Claims a delivery by its key, and a task's end by the task, since that may come under several keys.
    pub(super) async fn claim(&self, event: &Event, body: &Bytes) -> Result<Claim, StoreError> {
        self.sweep_when_due();
        let (whole, ending) = {
            let doc = Doc::parse(body).map_err(StoreError::new)?;
            let observed: &[&[&str]] = &[
                &["replayed"],
                &["timestamp"],
                &[field!(GetTaskStatusResponse.task_id)],
                &[field!(ListAccountsResponse.context_id)],
            ];
            let ending = [field!(GetTaskStatusResponse.task_type), "status", "result"]
                .map(|key| (doc.root().get(key), observed));
            (digest([(Some(doc.root()), &[][..])]), digest(ending))
        };
        let mut keys = vec![Key::new("webhook-delivery", &event.sender, &event.idempotency_key)];
        // Scheduled reports come as `completed` again and again, and are no tool's task.
        let of_tool = event.body[field!(GetTaskStatusResponse.task_type)]
            .as_str()
            .and_then(adcp_types::tool)
            .is_some();
        let task = event.task_id().filter(|_| of_tool);
        keys.extend(task.map(|id| Key::new("webhook-task-end", &event.sender, id)));
        let ends = event.ends_task();

        let (mut writes, mut held) = (Vec::new(), Vec::new());
        let records = self.store.get_many(&keys).await?;
        for (index, (key, record)) in keys.into_iter().zip(records).enumerate() {
            let digest = if index == 0 { whole } else { ending };
            match &record {
                Some(_) if index == 1 && !ends => return Ok(Claim::Handled),
                None if index == 1 && !ends => continue,
                Some(record) if !record.value.starts_with(&digest) => return Ok(Claim::Conflict),
                Some(record) if claimed_until(record) == HANDLED => return Ok(Claim::Handled),
                Some(record) if claimed_until(record) > now() => return Ok(Claim::Busy),
                _ => {}
            }
            writes.push(put(&key, &digest, now() + LEASE).if_unchanged(record.as_ref()));
            held.push((key, digest, record.map_or(1, |record| record.version + 1)));
        }
        Ok(match self.store.commit(writes).await? {
            Commit::Done => Claim::Ours(Held(held)),
            Commit::Conflict => Claim::Busy,
        })
    }

    /// Ends a claim. One that was not handled stays bound to its payload, and can be claimed again.
    pub(super) async fn settle(&self, held: Held, handled: bool) -> Result<(), StoreError> {
        let until = if handled { HANDLED } else { 0 };
        let writes = held
            .0
            .iter()
            .map(|(key, digest, version)| put(key, digest, until).if_version(*version));
        self.store.commit(writes.collect()).await.map(drop)
    }

    /// Keeps the webhook that ended a task, for whoever awaits it. The first one stands.
    pub(super) async fn keep(&self, key: Key, body: &Bytes) -> Result<(), StoreError> {
        let write = Write::put(key, body.clone()).expires(now() + KEEP).if_absent();
        self.store.commit(vec![write]).await.map(drop)
    }

    fn sweep_when_due(&self) {
        let due = |last| (now() - last > SWEEP_EVERY).then(now);
        if self.swept.fetch_update(Ordering::Relaxed, Ordering::Relaxed, due).is_ok() {
            let store = self.store.clone();
            tokio::spawn(async move { store.sweep().await });
        }
    }
}
