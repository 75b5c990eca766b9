//! One effect for each idempotency key: claims, frozen replays, and claims held after a lost outcome.
//!
//! A record is a line of JSON, its [`Header`], and then the answer's bytes if it has one.

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::Call;
use super::envelope::{Ending, Sealed};
use crate::platform::{HeldClaim, Output, Settled};
use crate::store::{Commit, Key, Record, Write, now};
use crate::types::json::Node;
use crate::types::{ErrorCode, Idempotency};
use crate::upstream::Effect;
use crate::wire::jcs;
use crate::{Error, Result};

const KIND: &str = "idempotency";

/// What may differ between two requests with one key.
const UNHASHED: &[&[&str]] = &[
    &["idempotency_key"],
    &["context"],
    &["governance_context"],
    &["push_notification_config", "authentication", "credentials"],
];

/// The clock difference that the replay window allows for.
const SKEW: i64 = 60_000;

/// How long after its window a mutation's key is still known to have expired.
const REMEMBERED: i64 = 7 * 86_400_000;

#[derive(Serialize, Deserialize)]
struct Header {
    tool: String,
    hash: String,
    state: State,
    /// When it was claimed, or answered.
    at: i64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    /// The handler is running until the record is due. From then on, its outcome is unknown.
    Claimed,
    Answered,
    Purged,
}

pub(super) enum Begun {
    Unkeyed,
    Claimed(Claim),
    /// An earlier attempt took effect, with this output.
    Settled(Claim, Box<dyn Output>),
    Replay(Sealed),
}

/// The right to run a request.
pub(super) struct Claim {
    key: Key,
    hash: String,
    version: u64,
}

/// Claims the request's key, or finds its answer.
pub(super) async fn begin(call: Call<'_>) -> Result<Begun> {
    let (engine, scope) = (call.engine, call.scope());
    let keyed = call.tool.idempotency != Idempotency::None && !scope.caller.is_anonymous();
    let Some(id) = call.input.get("idempotency_key").and_then(Node::as_str).filter(|_| keyed)
    else {
        return Ok(Begun::Unkeyed);
    };
    let mut canonical = Vec::new();
    jcs::write(call.input, &mut canonical, UNHASHED);
    let hash = hex::encode(digest(&SHA256, &canonical));
    let mut claim = Claim { key: Key::new(KIND, scope.of_account(), id), hash, version: 0 };
    loop {
        let found = engine.store.get(&claim.key).await?;
        match &found {
            None => engine.rates.insert(&claim.key.scope, is_read(call))?,
            Some(record) => {
                if let Some(replay) = claim.judge(call, record)? {
                    return Ok(Begun::Replay(replay));
                }
            }
        }
        let write =
            claim.write(call, State::Claimed, &[])?.due(now() + engine.limits.in_flight_millis());
        if engine.store.commit(vec![write.if_unchanged(found.as_ref())]).await? == Commit::Conflict
        {
            continue;
        }
        claim.version = found.as_ref().map_or(1, |record| record.version + 1);
        let seed = format!("{} {} {}", claim.key.scope, claim.key.id, claim.hash);
        scope.trail.offer(hex::encode(&digest(&SHA256, seed.as_bytes()).as_ref()[..16]));
        return if found.is_none() || is_read(call) {
            Ok(Begun::Claimed(claim))
        } else {
            Box::pin(claim.reconcile(call)).await
        };
    }
}

/// Whether the tool can be run again with no harm.
fn is_read(call: Call<'_>) -> bool {
    call.tool.idempotency == Idempotency::Optional
}

fn in_flight(message: &str, seconds: u32) -> Error {
    Error::new(ErrorCode::IdempotencyInFlight, message).retry_after(seconds)
}

impl Claim {
    /// The answer to replay, or none if the record is this request's and its outcome was lost.
    fn judge(&self, call: Call<'_>, record: &Record) -> Result<Option<Sealed>> {
        let mut parts = record.value.splitn(2, |byte| *byte == b'\n');
        let header: Header = serde_json::from_slice(parts.next().unwrap_or_default())?;
        if header.state != State::Claimed
            && now() > header.at + call.engine.limits.replay_millis() + SKEW
        {
            return Err(Error::new(
                ErrorCode::IdempotencyExpired,
                "this key is past the replay window; check whether its request took effect",
            ));
        }
        if header.tool != call.tool.name || header.hash != self.hash {
            return Err(Error::new(
                ErrorCode::IdempotencyConflict,
                "this key was used for another request; resend that one, or use a new key",
            ));
        }
        match header.state {
            State::Answered => {
                Ok(Some(Sealed::answered(parts.next().unwrap_or_default()).replayed()))
            }
            State::Purged => Err(purged()),
            State::Claimed if record.due.is_some_and(|due| due > now()) => {
                Err(in_flight("this request is still running", 1))
            }
            State::Claimed => Ok(None),
        }
    }

    fn write(&self, call: Call<'_>, state: State, answer: &[u8]) -> Result<Write> {
        let header =
            Header { tool: call.tool.name.to_owned(), hash: self.hash.clone(), state, at: now() };
        let mut value = Vec::with_capacity(160 + answer.len());
        serde_json::to_writer(&mut value, &header)?;
        value.push(b'\n');
        value.extend_from_slice(answer);
        let write = Write::put(self.key.clone(), value);
        let window_end = header.at + call.engine.limits.replay_millis() + SKEW;
        Ok(match state {
            _ if is_read(call) => write.expires(window_end),
            State::Claimed => write,
            State::Answered | State::Purged => write.expires(window_end + REMEMBERED),
        })
    }

    /// Asks the adapter about an earlier attempt whose outcome was lost.
    async fn reconcile(self, call: Call<'_>) -> Result<Begun> {
        let held = HeldClaim { tool: call.tool, input: call.input };
        let found = call.engine.guarded(call, call.session.reconcile(call.engine, held)).await;
        match found
            .inspect_err(super::observe::log_cause)
            .map_or(Settled::Unknown, |settlement| settlement.0)
        {
            Settled::NotDone => Ok(Begun::Claimed(self)),
            Settled::Done(output) => Ok(Begun::Settled(self, output)),
            Settled::Purged => {
                self.replace(call, self.write(call, State::Purged, &[])?).await;
                Err(purged())
            }
            Settled::Unknown => {
                self.hold(call).await?;
                Err(in_flight(
                    "the outcome of this request is being established; keep the key and try later",
                    60,
                ))
            }
        }
    }

    /// Stores an answer with its writes. Without one, frees the key if nothing can have happened.
    pub async fn finish(
        self,
        call: Call<'_>,
        answer: Result<(Sealed, Vec<Write>)>,
    ) -> Result<Sealed> {
        let unstored = match answer {
            Ok((sealed, mut writes)) if sealed.ending == Ending::Answered => {
                writes.push(
                    self.write(call, State::Answered, &sealed.body)?.if_version(self.version),
                );
                return match call.engine.commit(call, writes).await? {
                    Commit::Done => Ok(sealed),
                    Commit::Conflict => {
                        Err(in_flight("this request was settled while it ran; send it again", 1))
                    }
                };
            }
            other => other.map(|(sealed, _)| sealed),
        };
        // A refusal that the adapter wrote itself is definite. One that it only passed on, after a write, is not.
        let passed_on = unstored
            .as_ref()
            .is_err_and(|error| error.cause_text().is_some() || error.is_transient());
        let effect = call.scope().trail.effect();
        if !is_read(call) && (effect == Effect::Unknown || (effect == Effect::Written && passed_on))
        {
            tracing::warn!("a request's outcome is unknown, so its key stays claimed");
            self.hold(call).await?;
        } else {
            self.replace(call, Write::delete(self.key.clone())).await;
        }
        unstored
    }

    async fn hold(&self, call: Call<'_>) -> Result<()> {
        self.replace(call, self.write(call, State::Claimed, &[])?.due(now())).await;
        Ok(())
    }

    /// If this fails the claim stays as it is, and becomes a held one.
    async fn replace(&self, call: Call<'_>, write: Write) {
        if let Err(error) = call.engine.store.commit(vec![write.if_version(self.version)]).await {
            tracing::error!(%error, "a claim could not be updated");
        }
    }
}

fn purged() -> Error {
    Error::new(
        "COMMITTED_RESOURCE_PURGED",
        "this request took effect, and what it made has since been deleted",
    )
}
