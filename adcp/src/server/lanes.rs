//! Runs stored work when it is due, in a lane for each mode and caller, so that stalled work delays only its own kind.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use tokio::sync::{Notify, mpsc};

use super::{Engine, lease};
use crate::Result;
use crate::platform::parts_of;
use crate::store::{Commit, Key, Record, now};

/// The milliseconds between looks when nothing happens here. They find what other nodes left.
const IDLE: i64 = 1000;

/// How many due records are read at once, beside those that are running.
const PAGE: usize = 128;

/// How far a record whose lane is full is moved out of the others' way, in milliseconds.
///
/// This node still starts it as soon as the lane has room. Any other takes it after this long.
const ASIDE: i64 = 5000;

/// Takes a due record's lease, unless it has changed, and does its work.
pub(super) type Run = for<'a> fn(&'a Engine, Record) -> BoxFuture<'a, Result<()>>;

/// A mode and a caller's name.
type LaneName = (String, String);

#[derive(Default)]
struct Lane {
    running: usize,
    waiting: VecDeque<Key>,
}

struct Lanes {
    engine: Arc<Engine>,
    kind: &'static str,
    run: Run,
    lanes: HashMap<LaneName, Lane>,
    running: HashSet<Key>,
    /// The version of each record that waits in a lane.
    waiting: HashMap<Key, u64>,
    ended: mpsc::UnboundedSender<Key>,
    /// Whether the last look at the store failed.
    was_down: bool,
}

/// Each kind's scope starts with the caller and the mode.
fn lane_of(key: &Key) -> LaneName {
    let mut parts = parts_of(&key.scope).map(|(_, parts)| parts).unwrap_or_default().into_iter();
    let caller = parts.next().unwrap_or_default();
    (parts.next().unwrap_or_default(), caller)
}

impl Engine {
    /// Runs the records of one kind until the agent stops. `due` says that one may have become due.
    pub(super) async fn work_on(
        self: Arc<Self>,
        kind: &'static str,
        due: fn(&Engine) -> Option<&Notify>,
        run: Run,
    ) {
        let (ended, mut endings) = mpsc::unbounded_channel();
        let (lanes, running, waiting) = Default::default();
        let mut all = Lanes {
            engine: self.clone(),
            kind,
            run,
            lanes,
            running,
            waiting,
            ended,
            was_down: false,
        };
        let never = Notify::new();
        let work = async {
            loop {
                let wait = all.start_due().await.unwrap_or_else(|error| {
                    tracing::error!(%error, kind, "due work could not be read");
                    all.was_down = true;
                    IDLE
                });
                tokio::select! {
                    () = tokio::time::sleep(Duration::from_millis(wait.max(0).cast_unsigned())) => {}
                    () = due(&self).unwrap_or(&never).notified() => {}
                    Some(key) = endings.recv() => all.end(&key),
                }
                std::iter::from_fn(|| endings.try_recv().ok()).for_each(|key| all.end(&key));
            }
        };
        self.stop.run_until_cancelled(work).await;
    }
}

impl Lanes {
    /// Starts what is due and has room, and says how long it is until the next record is due.
    async fn start_due(&mut self) -> Result<i64> {
        if self.was_down {
            // No lease could be renewed either, so their holders get a turn before their work is taken from them.
            self.engine.store.ping().await?;
            tokio::time::sleep(lease::RENEWAL * 3 / 2).await;
            self.was_down = false;
        }
        self.start_waiting().await?;
        let (store, limit) = (self.engine.store.clone(), PAGE + self.running.len());
        let records = store.due(self.kind, now() + IDLE, limit).await?;
        let mut wait = if records.len() == limit { 0 } else { IDLE };
        let mut moves = Vec::new();
        for record in records {
            let early = record.due.unwrap_or_default() - now();
            if early > 0 {
                wait = early;
                break;
            } else if self.running.contains(&record.key) {
                continue;
            } else if self.has_room(&lane_of(&record.key)) {
                self.start(record);
                continue;
            }
            let commit = store.commit(vec![record.postponed(now() + ASIDE)]);
            moves.push(async move { (record.key, record.version + 1, commit.await) });
        }
        for (key, version, commit) in join_all(moves).await {
            if commit? == Commit::Done && self.waiting.insert(key.clone(), version).is_none() {
                self.lanes.entry(lane_of(&key)).or_default().waiting.push_back(key);
            }
        }
        Ok(wait)
    }

    /// Gives each free place to the waiting lane that has the least running.
    async fn start_waiting(&mut self) -> Result<()> {
        loop {
            let ready = self
                .lanes
                .iter()
                .filter(|(name, lane)| !lane.waiting.is_empty() && self.has_room(name));
            let name = ready.min_by_key(|(_, lane)| lane.running).map(|(name, _)| name.clone());
            let Some(key) = name.and_then(|name| self.lanes.get_mut(&name)?.waiting.pop_front())
            else {
                self.lanes.retain(|_, lane| lane.running > 0 || !lane.waiting.is_empty());
                return Ok(());
            };
            let version = self.waiting.remove(&key);
            let record = self.engine.store.get(&key).await?;
            if let Some(record) = record.filter(|record| Some(record.version) == version) {
                self.start(record);
            }
        }
    }

    fn has_room(&self, name: &LaneName) -> bool {
        let in_mode = self.lanes.iter().filter(|((mode, _), _)| *mode == name.0);
        self.lanes.get(name).is_none_or(|lane| lane.running == 0)
            || in_mode.map(|(_, lane)| lane.running).sum::<usize>() < self.engine.limits.jobs
    }

    fn start(&mut self, record: Record) {
        let key = record.key.clone();
        if !self.running.insert(key.clone()) {
            return;
        }
        self.lanes.entry(lane_of(&key)).or_default().running += 1;
        let (engine, run, ended) = (self.engine.clone(), self.run, self.ended.clone());
        self.engine.running.spawn(async move {
            if let Err(error) = run(&engine, record).await {
                tracing::error!(%error, kind = key.kind, "the progress of due work could not be stored");
                // Its record may still be due, and must not be tried again at once.
                let pause = tokio::time::sleep(Duration::from_millis(IDLE.cast_unsigned()));
                engine.stop.run_until_cancelled(pause).await;
            }
            ended.send(key).ok();
        });
    }

    fn end(&mut self, key: &Key) {
        self.running.remove(key);
        self.lanes.entry(lane_of(key)).and_modify(|lane| lane.running -= 1);
    }
}

/// Leaves a record that cannot be read for a minute, for a newer node or a mended build.
pub(super) async fn set_aside(engine: &Engine, record: Record) -> Result<()> {
    tracing::error!(kind = record.key.kind, "a stored record cannot be read, and is set aside");
    engine.store.commit(vec![record.postponed(now() + 60_000)]).await?;
    Ok(())
}

/// The wait after this many failures in a row, in milliseconds: from a second up to 15, and after some ten minutes, to five minutes.
pub(super) fn back_off(failures: u32) -> i64 {
    let longest = if failures < 45 { 15_000 } else { 300_000 };
    (1000_i64 << failures.min(10)).min(longest)
}
