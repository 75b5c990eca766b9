//! Decides which notifications to attempt now, so that no receiver can take every turn.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::{Id, JoinSet};
use tokio_util::sync::CancellationToken;

use super::delivery::PAUSE;
use super::delivery::jittered;
use super::{KIND, Outbox, StoredWebhook};
use crate::store::{Key, Record, StoreError, Write, now};
use crate::wire::digest::short_digest;

/// How many records one look at the store reads.
const PAGE: usize = 128;
/// The milliseconds between looks when nothing happens here. They find what other nodes left.
const IDLE: i64 = 5000;
/// The most attempts at once on this node, for one mode, one origin and one URL.
const LIMITS: [usize; 3] = [256, 32, 8];

/// A record's scope is `mode origin url-digest`, and its id starts with the time it was queued, so
/// that it can be scheduled without being parsed.
pub(super) fn key(entry: &StoredWebhook, queued: i64, id: &str) -> Key {
    let scope =
        format!("{} {} {}", entry.mode, entry.origin(), short_digest(entry.url.as_bytes(), 8));
    Key::new(KIND, scope, format!("{queued} {id}"))
}

/// The three things that `LIMITS` count, as prefixes of the scope.
fn lanes(key: &Key) -> impl Iterator<Item = &str> {
    key.scope.match_indices(' ').map(|(end, _)| &key.scope[..end]).chain([&*key.scope])
}

#[derive(Default)]
struct Running {
    tasks: JoinSet<()>,
    keys: HashMap<Id, Key>,
    lanes: HashMap<String, usize>,
}

impl Running {
    fn has_room(&self, key: &Key) -> bool {
        lanes(key)
            .zip(LIMITS)
            .all(|(lane, limit)| self.lanes.get(lane).is_none_or(|used| *used < limit))
    }

    fn start(&mut self, key: Key, attempt: impl Future<Output = ()> + Send + 'static) {
        lanes(&key).for_each(|lane| *self.lanes.entry(lane.to_owned()).or_default() += 1);
        self.keys.insert(self.tasks.spawn(attempt).id(), key);
    }

    /// Waits for an attempt to end, and frees the places of all that have.
    async fn ended(&mut self) -> Option<()> {
        let mut ended = Some(self.tasks.join_next_with_id().await?);
        while let Some(result) = ended {
            let id = result.map_or_else(|panic| panic.id(), |(id, ())| id);
            for lane in self.keys.remove(&id).iter().flat_map(lanes) {
                self.lanes.entry(lane.to_owned()).and_modify(|used| *used -= 1);
            }
            ended = self.tasks.try_join_next_with_id();
        }
        self.lanes.retain(|_, used| *used > 0);
        Some(())
    }
}

impl Outbox {
    /// Delivers until `stop`, then lets the attempts under way end or give back their leases.
    pub(crate) async fn run(self: Arc<Self>, stop: CancellationToken) {
        let mut running = Running::default();
        while !stop.is_cancelled() {
            let wait = self.start_due(&mut running, &stop).await.unwrap_or_else(|error| {
                tracing::error!(%error, "the webhook outbox cannot use the store");
                PAUSE
            });
            tokio::select! {
                () = stop.cancelled() => {}
                () = self.queued.notified() => {}
                () = tokio::time::sleep(wait) => {}
                Some(()) = running.ended() => {}
            }
        }
        while running.ended().await.is_some() {}
    }

    /// Starts what is due and has room, and says how long to wait before looking again.
    async fn start_due(
        self: &Arc<Self>,
        running: &mut Running,
        stop: &CancellationToken,
    ) -> Result<Duration, StoreError> {
        let now = now();
        let (mut next, mut due, mut waiting) = (now + IDLE, 0, Vec::new());
        for record in self.store.due(KIND, next, PAGE).await? {
            if let Some(later) = record.due.filter(|due| *due > now) {
                next = later;
                break;
            }
            due += 1;
            if running.keys.values().any(|key| *key == record.key) {
                continue;
            }
            if running.has_room(&record.key) {
                running.start(record.key.clone(), self.clone().attempt(record, stop.clone()));
            } else {
                waiting.push(record);
            }
        }
        // A full page may hide other receivers' records, so those that must wait move out of the way.
        if due == PAGE {
            next = now + if waiting.is_empty() { 10 } else { 0 };
            let moves =
                waiting.into_iter().map(|record| self.store.commit(vec![postponed(record, now)]));
            join_all(moves).await.into_iter().try_for_each(|moved| moved.map(drop))?;
        }
        Ok(Duration::from_millis((next - now).unsigned_abs()))
    }
}

/// The longer a record has waited, the further it moves, so a dead receiver's backlog costs little.
fn postponed(record: Record, now: i64) -> Write {
    let queued = record.key.id.split(' ').next().and_then(|time| time.parse().ok()).unwrap_or(now);
    let delay = jittered((now.saturating_sub(queued) / 2).clamp(250, 600_000));
    Write::put(record.key, record.value).if_version(record.version).due(now + delay)
}
