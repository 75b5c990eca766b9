//! One attempt's hold on a key, from the claim to the stored answer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::record::{Header, REMEMBERED, Run, State};
use super::{in_flight, is_read, purged, window_end};
use crate::platform::Origin;
use crate::server::envelope::{Ending, Sealed};
use crate::server::journaled::unfinished;
use crate::server::unsettled::Setback;
use crate::server::{Call, lease};
use crate::store::{Commit, Condition, Key, Record, Store, Write, now};
use crate::upstream::Effect;
use crate::{Error, Result};

/// The longest that an outcome waits for a failing store, which covers a database's restart.
const STORE_WAIT: Duration = Duration::from_secs(20);
/// How long a request that keeps failing is left with no write on its way, so that an operator can settle it. In milliseconds.
const OPERATORS_TURN: i64 = 30_000;
const PAUSE: Duration = Duration::from_millis(250);

/// The right to run a request.
pub(in crate::server) struct Claim {
    pub(super) key: Key,
    pub(super) header: Header,
    version: u64,
    /// Whether an earlier attempt may have written what its journal does not show.
    repeats: AtomicBool,
    /// When no write of an earlier attempt can still reach the upstream.
    pub(super) earlier_quiet: i64,
}

/// The record at `key` and its state, if `holder` wrote it.
async fn own(store: &Store, key: &Key, holder: u64) -> Result<Option<(Record, State)>> {
    let Some(record) = store.get(key).await? else { return Ok(None) };
    let (header, _) = Header::read(&record)?;
    Ok((header.holder == holder).then_some((record, header.state)))
}

impl Claim {
    pub(super) fn new(call: Call<'_>, key: Key, hash: String) -> Claim {
        let (tool, holder) = (call.tool.name.to_owned(), lease::holder());
        let run = (!is_read(call)).then(|| {
            let (origin, keeps_calls) = (Origin::of(call.scope()), call.engine.keeps_calls);
            let journal = format!("{holder:016x}");
            Box::new(Run { origin, journal, keeps_calls, is_unsure: !keeps_calls, setback: None })
        });
        let header = Header {
            tool,
            hash,
            state: State::Claimed,
            at: now(),
            holder,
            quiet: 0,
            run,
            is_waiting: false,
        };
        call.scope().trail.offer(header.upstream_key(&key));
        Claim { key, header, version: 0, repeats: false.into(), earlier_quiet: 0 }
    }

    /// Takes a key that has no record, or one that is `freed`, and says whether that was still so.
    pub(super) async fn take_new(
        &mut self,
        call: Call<'_>,
        freed: Option<&Record>,
    ) -> Result<bool> {
        let end = lease::end();
        let is_taken = self.take(call, freed, end).await.inspect_err(|_| self.withdraw(call))?;
        if let Some(run) = self.header.run.as_ref().filter(|_| is_taken) {
            let journal = &call.scope().journal;
            journal.open(call.engine.begin_attempt(
                journal,
                run.journal.clone(),
                run.keeps_calls,
                Some(end),
            ));
        }
        Ok(is_taken)
    }

    /// Takes the request over from an earlier attempt, if its record is still `found`, and reads its journal.
    pub(super) async fn take_over(&mut self, call: Call<'_>, found: &Record) -> Result<bool> {
        let (earlier, _) = Header::read(found)?;
        let has_died = earlier.state == State::Claimed && !earlier.is_waiting;
        let fresh = self.header.run.clone();
        self.header.run = fresh.map(|fresh| match earlier.run {
            Some(run) => run,
            None => Box::new(Run { keeps_calls: false, is_unsure: true, ..*fresh }),
        });
        (self.header.at, self.earlier_quiet) = (earlier.at, earlier.quiet);
        let end = lease::end();
        if !self.take(call, Some(found), end).await? {
            return Ok(false);
        }
        if let Some(run) = &self.header.run {
            if has_died {
                tracing::warn!(claim = self.id(), "a request was cut off, and is taken up again");
                metrics::counter!("adcp_requests_interrupted_total", "tool" => call.tool.name)
                    .increment(1);
            }
            self.repeats = run.is_unsure.into();
            let journal = &call.scope().journal;
            let opened =
                call.engine.begin_attempt(journal, run.journal.clone(), run.keeps_calls, Some(end));
            journal.load(opened, lease::died_by(found.due)).await?;
        }
        Ok(true)
    }

    async fn take(&mut self, call: Call<'_>, found: Option<&Record>, end: i64) -> Result<bool> {
        self.header.quiet = now() + call.engine.limits.in_flight_millis();
        self.version = found.map_or(1, |record| record.version + 1);
        let write = self.claimed(call).due(end).if_unchanged(found);
        Ok(call.engine.store.commit(vec![write]).await? == Commit::Done)
    }

    pub(super) fn repeats(&self) -> bool {
        self.repeats.load(Ordering::Relaxed)
    }

    /// Notes that the earlier attempts wrote nothing beyond what the journal shows.
    pub(super) fn rule_out(&self) {
        self.repeats.store(false, Ordering::Relaxed);
    }

    fn id(&self) -> String {
        self.header.upstream_key(&self.key)
    }

    /// Whether the journal shows all that the request may have written, so that it can go on without `reconcile`.
    pub fn is_covered(&self, call: Call<'_>) -> bool {
        self.header.run.as_ref().is_some_and(|run| !run.is_unsure)
            && call.scope().trail.effect() == Effect::None
            && call.scope().journal.lost_call().is_none()
    }

    /// A commit that failed may have happened. Nothing ran under it, so it must not become a held claim.
    fn withdraw(&self, call: Call<'_>) {
        let (store, key, holder) =
            (call.engine.store.clone(), self.key.clone(), self.header.holder);
        let freed = self.header.freed(&key);
        let withdrawal = tokio::time::timeout(STORE_WAIT, async move {
            loop {
                sleep(PAUSE).await;
                match own(&store, &key, holder).await {
                    Ok(None | Some((_, State::Freed))) => return,
                    Ok(Some((record, _))) => {
                        drop(store.commit(vec![freed.clone().if_version(record.version)]).await)
                    }
                    Err(_) => {}
                }
            }
        });
        call.engine.running.spawn(withdrawal);
    }

    fn write(&self, call: Call<'_>, answer: &[u8]) -> Write {
        let (write, end) = (self.header.write(&self.key, answer), window_end(call, self.header.at));
        match self.header.state {
            _ if is_read(call) => write.expires(end),
            State::Claimed => write,
            _ => write.expires(end + REMEMBERED),
        }
    }

    /// The record of a request that has no answer yet. One that changes something holds the request.
    fn claimed(&self, call: Call<'_>) -> Write {
        self.write(call, if is_read(call) { &[] } else { call.input.raw().as_bytes() })
    }

    /// Shows that the attempt is still running.
    pub async fn renew(&self, call: Call<'_>) -> Result<()> {
        let store = &call.engine.store;
        if let Some((record, _)) = own(store, &self.key, self.header.holder).await? {
            let end = lease::end();
            if store.commit(vec![record.postponed(end)]).await? == Commit::Done {
                call.scope().journal.attempt().lease_end = Some(end);
            }
        }
        Ok(())
    }

    /// Stores an answer with its writes. Without one, frees the key if nothing is left upstream, and holds it otherwise.
    pub async fn finish(
        mut self,
        call: Call<'_>,
        answer: Result<(Sealed, Vec<Write>)>,
    ) -> Result<Sealed> {
        let unstored = match answer {
            Ok((sealed, writes)) if sealed.ending == Ending::Answered => {
                (self.header.state, self.header.at, self.header.run) =
                    (State::Answered, now(), None);
                return match self.replace(call, self.write(call, &sealed.body), writes).await? {
                    true => Ok(sealed),
                    false => {
                        Err(in_flight("this request was settled while it ran; send it again", 1))
                    }
                };
            }
            other => other.map(|(sealed, _)| sealed),
        };
        call.session.work.discard_staged();
        let error = unstored.as_ref().err();
        if error.is_some_and(|error| *error.code() == *purged().code()) && !is_read(call) {
            return Box::pin(self.purge(call)).await.and(unstored);
        }
        // A repeat that failed before it wrote has learnt nothing of the attempt before it.
        let has_learnt_nothing = self.repeats() && !call.scope().journal.attempt().has_written;
        if is_read(call) || !(has_learnt_nothing || call.is_unfinished(error)) {
            let freed = async {
                let closing = call.scope().journal.closing(false).await?;
                // No other node has taken note of a key's first claim for as long as its first lease lasts.
                let is_unseen =
                    self.version == 1 && now() < self.header.at + lease::RENEWAL.as_millis() as i64;
                let write = if is_unseen {
                    Write::delete(self.key.clone())
                } else {
                    self.header.freed(&self.key)
                };
                self.replace(call, write, closing).await
            };
            // If this fails the claim lapses, and is taken up like one whose node has died.
            if let Err(error) = Box::pin(freed).await {
                tracing::error!(%error, "a claim could not be freed");
            }
            return unstored;
        }
        let asked = || Error::internal("the adapter asked for input while its outcome is unknown");
        let error = unfinished(unstored.err().unwrap_or_else(asked));
        if let Err(error) = Box::pin(self.hold(call, &error)).await {
            tracing::error!(%error, "a claim could not be updated");
        }
        // Any other response would invite the buyer to try again under a new key.
        Err(error.suggestion(
            "Part of this request may have taken effect, and the seller is settling it. Send it again with the same idempotency_key, and never with a new one.",
        ))
    }

    /// Leaves the request for a later attempt: the buyer's, or else the SDK's own.
    async fn hold(&mut self, call: Call<'_>, error: &Error) -> Result<()> {
        let (id, scope, repeats) = (self.id(), call.scope(), self.repeats());
        let Some(run) = &mut self.header.run else { return Ok(()) };
        let wrote_unseen = scope.trail.effect() != Effect::None;
        run.is_unsure = repeats || wrote_unseen || !run.keeps_calls;
        self.header.is_waiting = true;
        // An attempt that sent nothing does not put off the time when an operator may say that nothing happened.
        let has_sent = wrote_unseen || scope.journal.attempt().unanswered_calls > 0;
        let sent = has_sent.then(|| scope.journal.quiet_after(now()));
        scope.journal.note_end(now());
        let quiet = [sent, scope.journal.last_quiet()].into_iter().flatten();
        self.header.quiet = quiet.fold(self.earlier_quiet, i64::max);

        let due = Setback::note(&mut run.setback, &id, call, error).await?;
        let due = match run.setback.as_ref().is_some_and(Setback::is_lasting) {
            _ if self.header.quiet <= now() => due,
            true => due.max(self.header.quiet + OPERATORS_TURN),
            false => due.min(self.header.quiet + 1),
        };
        let write = self.claimed(call).due(due);
        self.replace(call, write, scope.journal.changes()?).await.map(drop)
    }

    /// Records that the request took effect, and that what it made is gone.
    async fn purge(mut self, call: Call<'_>) -> Result<()> {
        (self.header.state, self.header.at, self.header.run) = (State::Purged, now(), None);
        let closing = call.scope().journal.closing(false).await?;
        self.replace(call, self.write(call, &[]), closing).await.map(drop)
    }

    /// Lets go of the locks that this attempt has taken since another took the request over, if that one has ended it.
    async fn drop_strays(&self, call: Call<'_>) -> Result<()> {
        let (store, journal) = (&call.engine.store, &call.scope().journal);
        let record = store.get(&self.key).await?;
        let header = record.as_ref().map(Header::read).transpose()?.map(|own| own.0);
        let is_in_use = header
            .is_some_and(|own| own.run.is_some_and(|run| Some(&*run.journal) == journal.id()));
        if !is_in_use {
            journal.unlock(None).await?;
        }
        Ok(())
    }

    /// Commits `write` over the claim, with `others`, and says whether the claim was still this attempt's.
    async fn replace(&self, call: Call<'_>, write: Write, mut others: Vec<Write>) -> Result<bool> {
        let (engine, mut version, mut began) = (call.engine, self.version, None);
        let own_write = others.len();
        others.push(write);
        loop {
            others[own_write].condition = Condition::Version(version);
            let mut failure = match engine.commit(call, &others).await {
                Ok(Commit::Done) => return Ok(true),
                Ok(Commit::Conflict) => {
                    Error::internal("a write that was staged with an answer conflicts")
                }
                Err(error) => error,
            };
            // A renewal moves the version on, and a commit that failed may have happened.
            match own(&engine.store, &self.key, self.header.holder).await {
                Ok(None) => return self.drop_strays(call).await.map(|()| false),
                Ok(Some((_, State::Answered | State::Purged | State::Freed))) => {
                    engine.outbox.wake();
                    return Ok(true);
                }
                Ok(Some((record, _))) if record.version != version => {
                    version = record.version;
                    continue;
                }
                Ok(Some(_)) => {}
                Err(error) => failure = error,
            }
            let longest_wait = STORE_WAIT.min(engine.limits.handler_timeout);
            if began.get_or_insert_with(Instant::now).elapsed() >= longest_wait {
                return Err(failure);
            }
            sleep(PAUSE).await;
        }
    }
}
