//! One effect for each idempotency key: claims, frozen replays, and claims held after a lost outcome.

mod claim;
mod held;
mod record;

use self::claim::Claim;
pub use self::held::{Claims, Held, Verdict};
use self::record::{Header, KIND, State};
use super::envelope::Sealed;
use super::{Call, observe};
use crate::platform::{HeldClaim, Settled, Step};
use crate::store::{Key, now};
use crate::types::json::Node;
use crate::types::{ErrorCode, Idempotency};
use crate::wire::jcs;
use crate::{Error, Result};

/// What may differ between two requests with one key.
const UNHASHED: &[&[&str]] = &[
    &[field!(SyncAccountsRequest.idempotency_key)],
    &["context"],
    &[field!(ListAccountsResponse.governance_context)],
    &[field!(SyncAccountsRequest.push_notification_config), "authentication", "credentials"],
];

/// The clock difference that the replay window allows for.
const SKEW: i64 = 60_000;

pub(super) enum Begun {
    Unkeyed,
    Claimed(Claim),
    /// An earlier attempt took effect, and came to this.
    Settled(Claim, Step),
    Replay(Sealed),
}

/// Claims the request's key, or finds its answer.
pub(super) async fn begin(call: Call<'_>) -> Result<Begun> {
    let (engine, scope) = (call.engine, call.scope());
    let keyed = call.tool.idempotency != Idempotency::None && !scope.caller.is_anonymous();
    let Some(id) = call
        .input
        .get(field!(SyncAccountsRequest.idempotency_key))
        .and_then(Node::as_str)
        .filter(|_| keyed)
    else {
        return Ok(Begun::Unkeyed);
    };
    let mut canonical = Vec::new();
    jcs::write(call.input, &mut canonical, UNHASHED);
    let hash = record::hash(&canonical);
    let mut claim = Claim::new(call, Key::new(KIND, scope.of_keys(), id), hash);
    loop {
        let Some(record) = engine.store.get(&claim.key).await? else {
            engine.rates.insert(&claim.key.scope, is_read(call))?;
            match claim.take(call, None).await? {
                true => return Ok(Begun::Claimed(claim)),
                false => continue,
            }
        };
        let (header, body) = Header::read(&record)?;
        if header.state != State::Claimed && now() > window_end(call, header.at) {
            let why = "this key is past the replay window; check whether its request took effect";
            return Err(Error::new(ErrorCode::IdempotencyExpired, why));
        }
        if (&header.tool, &header.hash) != (&claim.header.tool, &claim.header.hash) {
            let why = "this key was used for another request; resend that one, or use a new key";
            return Err(Error::new(ErrorCode::IdempotencyConflict, why));
        }
        let settled = match header.state {
            State::Answered => return Ok(Begun::Replay(Sealed::answered(body).replayed())),
            State::Purged => return Err(purged()),
            State::Settled => Settled::Done(call.tool, Step::Done(call.read_output(body)?)),
            State::Claimed if record.due.is_some_and(|due| due > now()) => {
                return Err(in_flight("this request is still running", 1));
            }
            State::Claimed if is_read(call) => Settled::NotDone,
            State::Claimed => Box::pin(reconcile(call, &header)).await?,
        };
        // The verdict took time, and it is about the record as it was.
        let unchanged = engine.store.get(&claim.key).await?.as_ref() == Some(&record);
        if !unchanged || !claim.take(call, Some(&record)).await? {
            continue;
        }
        return match settled {
            Settled::Done(_, step) => Ok(Begun::Settled(claim, step)),
            Settled::Purged => Box::pin(claim.purge(call)).await.and(Err(purged())),
            Settled::NotDone => Ok(Begun::Claimed(claim)),
            Settled::Repeatable | Settled::Unknown => Ok(Begun::Claimed(claim.repeating())),
        };
    }
}

/// Asks the adapter about an attempt whose outcome was lost. What does not settle it is an error.
async fn reconcile(call: Call<'_>, lost: &Header) -> Result<Settled> {
    let (held, asked) = (HeldClaim { tool: call.tool, input: call.input }, now());
    let wait = match call.engine.guarded(call, call.session.reconcile(call.engine, held)).await {
        Ok(settlement) => match settlement.0 {
            Settled::Unknown => 30,
            // A write that timed out may yet land, so that the upstream has not seen it proves nothing.
            Settled::NotDone if asked < lost.quiet => (lost.quiet - asked) / 1000 + 1,
            Settled::Done(tool, _) if tool.index != call.tool.index => {
                tracing::error!("`reconcile` settled a claim with the answer of {}", tool.name);
                30
            }
            settled => return Ok(settled),
        },
        Err(error) => {
            observe::log_cause(&error);
            5
        }
    };
    let wait = wait.min(call.engine.limits.in_flight_millis() / 1000);
    let why = "the outcome of this request is being established; keep the key and try later";
    Err(in_flight(why, wait.try_into().unwrap_or(1)))
}

/// Whether the tool can be run again with no harm.
fn is_read(call: Call<'_>) -> bool {
    call.tool.idempotency == Idempotency::Optional
}

/// When an answer that was stored at `at` stops being replayed.
fn window_end(call: Call<'_>, at: i64) -> i64 {
    at + call.engine.limits.replay_millis() + SKEW
}

fn in_flight(message: &str, seconds: u32) -> Error {
    Error::new(ErrorCode::IdempotencyInFlight, message).retry_after(seconds)
}

fn purged() -> Error {
    let why = "this request took effect, and what it made has since been deleted";
    Error::new("COMMITTED_RESOURCE_PURGED", why)
}
