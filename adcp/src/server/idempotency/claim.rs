//! One attempt's hold on a key, from the claim to the stored answer.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::record::{Header, REMEMBERED, State};
use super::{in_flight, is_read, window_end};
use crate::server::envelope::{Ending, Sealed};
use crate::server::{Call, lease};
use crate::store::{Commit, Condition, Key, Record, Store, Write, now};
use crate::upstream::Effect;
use crate::{Error, Result};

/// The longest that an outcome waits for a failing store, which covers a database's restart.
const PERSISTENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(250);

/// The right to run a request.
pub(in crate::server) struct Claim {
    pub(super) key: Key,
    pub(super) header: Header,
    version: u64,
    /// Whether an earlier attempt may have taken effect.
    repeats: bool,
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
        let header = Header { tool, hash, state: State::Claimed, at: 0, holder, quiet: 0 };
        call.scope().trail.offer(header.upstream_key(&key));
        Claim { key, header, version: 0, repeats: false }
    }

    pub(super) fn repeating(self) -> Claim {
        Claim { repeats: true, ..self }
    }

    /// Takes the key if its record is still `found`, and says whether it was.
    pub(super) async fn take(&mut self, call: Call<'_>, found: Option<&Record>) -> Result<bool> {
        self.header.at = now();
        self.header.quiet = self.header.at + call.engine.limits.in_flight_millis();
        self.version = found.map_or(1, |record| record.version + 1);
        let write = self.write(call, &[]).due(lease::end()).if_unchanged(found);
        let commit = call.engine.store.commit(vec![write]).await;
        if commit.is_err() && found.is_none() {
            self.withdraw(call);
        }
        Ok(commit? == Commit::Done)
    }

    /// A commit that failed may have happened. Nothing ran under it, so it must not become a held claim.
    fn withdraw(&self, call: Call<'_>) {
        let (store, key, holder) =
            (call.engine.store.clone(), self.key.clone(), self.header.holder);
        let withdrawal = tokio::time::timeout(PERSISTENCE, async move {
            loop {
                sleep(PAUSE).await;
                match own(&store, &key, holder).await {
                    Ok(None) => return,
                    Ok(Some((record, _))) => drop(
                        store
                            .commit(vec![Write::delete(record.key).if_version(record.version)])
                            .await,
                    ),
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

    /// Shows that the attempt is still running.
    pub async fn renew(&self, call: Call<'_>) -> Result<()> {
        let store = &call.engine.store;
        if let Some((record, _)) = own(store, &self.key, self.header.holder).await? {
            let write = self.write(call, &[]).due(lease::end());
            store.commit(vec![write.if_version(record.version)]).await?;
        }
        Ok(())
    }

    /// Stores an answer with its writes. Without one, frees the key if nothing can have happened.
    pub async fn finish(
        mut self,
        call: Call<'_>,
        answer: Result<(Sealed, Vec<Write>)>,
    ) -> Result<Sealed> {
        let unstored = match answer {
            Ok((sealed, writes)) if sealed.ending == Ending::Answered => {
                (self.header.state, self.header.at) = (State::Answered, now());
                return match self.replace(call, self.write(call, &sealed.body), writes).await? {
                    true => Ok(sealed),
                    false => {
                        Err(in_flight("this request was settled while it ran; send it again", 1))
                    }
                };
            }
            other => other.map(|(sealed, _)| sealed),
        };
        *call.session.work.staged.lock() = Default::default();
        // A refusal that the adapter wrote itself is definite. One that it only passed on, after a write, is not.
        let passed_on = unstored
            .as_ref()
            .is_err_and(|error| error.cause_text().is_some() || error.is_transient());
        let effect = match call.scope().trail.effect() {
            _ if is_read(call) => Effect::None,
            // A repeat that failed before it wrote has learnt nothing of the attempt before it.
            Effect::None if self.repeats => Effect::Unknown,
            effect => effect,
        };
        let write = if effect == Effect::Unknown || (effect == Effect::Written && passed_on) {
            let claim = self.header.upstream_key(&self.key);
            tracing::warn!(claim, "a request's outcome is unknown, so its key stays claimed");
            metrics::counter!("adcp_claims_held_total", "tool" => call.tool.name).increment(1);
            self.header.quiet = now() + call.engine.limits.late_write_millis();
            self.write(call, &[]).due(now())
        } else {
            Write::delete(self.key.clone())
        };
        // If this fails the claim stays as it is, and becomes a held one.
        if let Err(error) = Box::pin(self.replace(call, write, Vec::new())).await {
            tracing::error!(%error, "a claim could not be updated");
        }
        match unstored {
            // Any other answer would invite the buyer to try again under a new key.
            Err(error) if effect == Effect::Unknown && !error.is_transient() => {
                Err(Error::internal(error))
            }
            Ok(_) if effect == Effect::Unknown => {
                Err(Error::internal("the adapter asked for input while its outcome is unknown"))
            }
            unstored => unstored,
        }
    }

    /// Records that the request took effect, and that what it made is gone.
    pub(super) async fn purge(mut self, call: Call<'_>) -> Result<()> {
        self.header.state = State::Purged;
        self.replace(call, self.write(call, &[]), Vec::new()).await.map(drop)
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
                Ok(None) => return Ok(false),
                Ok(Some((_, State::Answered | State::Purged))) => {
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
            let patience = PERSISTENCE.min(engine.limits.handler_timeout);
            if began.get_or_insert_with(Instant::now).elapsed() >= patience {
                return Err(failure);
            }
            sleep(PAUSE).await;
        }
    }
}
