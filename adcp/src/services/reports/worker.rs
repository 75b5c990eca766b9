//! Takes up the watches that are due, earliest first. It reads only as many as it has room for.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::JoinSet;
use tracing::Instrument;
use tracing::field::Empty;

use super::due_buy::{self, Outcome};
use super::watch::{self, Watch};
use crate::Result;
use crate::mode::Mode;
use crate::server::envelope::parsed;
use crate::server::{Call, Engine, observe};
use crate::store::{Commit, Record, Write, decode};
use crate::types::Tool;
use crate::types::tools::GetMediaBuyDelivery;

/// The most buys of one mode that a node looks at together.
const AT_ONCE: usize = 16;
/// The time between looks at the store when nothing is due.
const IDLE: Duration = Duration::from_secs(1);
/// How many calls of a handler one look may make. Its lease lasts as long as they could.
const CALLS: i64 = 4;

/// After how many looks a buy is given up on whose account cannot be opened. They take about 90 days.
const MOST_FAILURES: u32 = 13_000;

pub(super) async fn run(engine: Arc<Engine>) {
    join_all(Mode::ALL.map(|mode| run_mode(&engine, mode))).await;
}

async fn run_mode(engine: &Arc<Engine>, mode: Mode) {
    let (mut running, mut room) = (JoinSet::new(), AT_ONCE);
    loop {
        let (taken, lost) = take_due(engine, mode, room.saturating_sub(running.len()))
            .await
            .unwrap_or_else(|error| {
                tracing::error!(%error, "the buys that are due for a report could not be read");
                Default::default()
            });
        for record in taken {
            let span = tracing::warn_span!(
                "adcp_watch",
                media_buy_id = record.key.id,
                account = Empty,
                mode = Empty
            );
            running.spawn(attend(engine.clone(), record).instrument(span));
        }
        if lost {
            continue;
        }
        let mut ended = tokio::select! {
            () = tokio::time::sleep(IDLE) => None,
            Some(ended) = running.join_next() => Some(ended),
        };
        // Fewer run at once while the quota turns them away, so that each gets all its calls through.
        while let Some(was_throttled) = ended {
            room = if was_throttled.unwrap_or(false) {
                room.div_ceil(2)
            } else {
                AT_ONCE.min(room + 1)
            };
            ended = running.try_join_next();
        }
    }
}

/// Leases up to `limit` due watches, and says whether another node took one first.
async fn take_due(engine: &Engine, mode: Mode, limit: usize) -> Result<(Vec<Record>, bool)> {
    if limit == 0 {
        return Ok(Default::default());
    }
    let now = super::now(engine).as_millisecond();
    let until = now + CALLS * engine.limits.handler_timeout.as_millis() as i64;
    let due = engine.store.due(watch::kind(mode), now, limit).await?;
    let count = due.len();
    let lease = async |mut record: Record| {
        let commit = engine.store.commit(vec![record.postponed(until)]).await?;
        record.version += 1;
        Result::Ok((commit == Commit::Done).then_some(record))
    };
    let leased = join_all(due.into_iter().map(lease)).await.into_iter();
    let taken: Vec<Record> = leased.filter_map(Result::transpose).collect::<Result<_>>()?;
    let lost = taken.len() < count;
    Ok((taken, lost))
}

/// Looks at one buy, and says whether the quota turned it away.
async fn attend(engine: Arc<Engine>, record: Record) -> bool {
    let attended = async {
        let mut watch: Watch = decode(&record)?;
        let outcome = look(&engine, &mut watch, &record.key.id).await.unwrap_or_else(|error| {
            observe::log_cause(&error);
            let next = (watch.progress.failures < MOST_FAILURES)
                .then(|| watch.retry_time(super::now(&engine)));
            watch.progress.failures = watch.progress.failures.saturating_add(1);
            Outcome { next, ..Outcome::default() }
        });
        let write = match outcome.next {
            Some(due) => watch.put(record.key, due)?,
            None if outcome.may_go_on => watch.rest(record.key)?,
            None => Write::delete(record.key),
        };
        // A notification is queued only with the watch that counts it, so it has one key whoever else has looked.
        let notifies = outcome.write.is_some();
        let writes = [write.if_version(record.version)].into_iter().chain(outcome.write);
        if engine.store.commit(writes.collect()).await? == Commit::Done && notifies {
            engine.outbox.wake();
        }
        Result::Ok(outcome.was_throttled)
    };
    attended.await.inspect_err(observe::log_cause).unwrap_or(false)
}

async fn look(engine: &Engine, watch: &mut Watch, id: &str) -> Result<Outcome> {
    let (session, input) = (engine.reopen(&watch.origin, Arc::default()).await?, parsed(b"{}")?);
    let call =
        Call { engine, session: &session, tool: GetMediaBuyDelivery::INFO, input: input.root() };
    due_buy::look(call, watch, id).await
}
