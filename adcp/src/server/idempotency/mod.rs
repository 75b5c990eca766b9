//! One effect for each idempotency key: claims, frozen replays, and claims held after a lost outcome.

mod claim;
pub(super) mod record;
mod recovery;

pub(super) use self::claim::Claim;
pub(super) use self::record::KIND;
use self::record::{Header, State};
use super::Call;
use super::envelope::Sealed;
use crate::platform::Step;
use crate::store::{Key, now};
use crate::types::json::Node;
use crate::types::{ErrorCode, Idempotency};
use crate::wire::digest::sha256_hex;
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

#[allow(clippy::large_enum_variant, reason = "it lives only until the attempt starts")]
pub(super) enum Begun {
    Unkeyed,
    Claimed(Claim, Start),
    Replay(Sealed),
}

/// Where an attempt begins.
#[allow(clippy::large_enum_variant, reason = "it lives only until the attempt starts")]
pub(super) enum Start {
    New,
    /// An earlier attempt was interrupted, and its journal has been read.
    Interrupted,
    /// An operator has said what the request came to.
    Settled(Step),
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
    let mut claim = Claim::new(call, Key::new(KIND, scope.of_keys(), id), hash(call));
    loop {
        let found = engine.store.get(&claim.key).await?;
        let read = found.as_ref().map(Header::read).transpose()?;
        let Some((record, (header, body))) =
            found.as_ref().zip(read.filter(|own| own.0.state != State::Freed))
        else {
            engine.rates.insert(&claim.key.scope, is_read(call))?;
            match claim.take_new(call, found.as_ref()).await? {
                true => return Ok(Begun::Claimed(claim, Start::New)),
                false => continue,
            }
        };
        if header.state != State::Claimed && now() > window_end(call, header.at) {
            let why = "this key is past the replay window; check whether its request took effect";
            return Err(Error::new(ErrorCode::IdempotencyExpired, why));
        }
        if (&header.tool, &header.hash) != (&claim.header.tool, &claim.header.hash) {
            let why = "this key was used for another request; resend that one, or use a new key";
            return Err(Error::new(ErrorCode::IdempotencyConflict, why));
        }
        let start = match header.state {
            State::Answered => return Ok(Begun::Replay(Sealed::answered(body).replayed())),
            State::Purged => return Err(purged()),
            State::Freed => continue,
            State::Settled => Start::Settled(Step::Done(call.read_output(body)?)),
            State::Claimed if header.is_running(record.due) => {
                return Err(in_flight("this request is still running", 1));
            }
            State::Claimed if is_read(call) => Start::New,
            State::Claimed => Start::Interrupted,
        };
        if Box::pin(claim.take_over(call, record)).await? {
            return Ok(Begun::Claimed(claim, start));
        }
    }
}

fn hash(call: Call<'_>) -> String {
    let mut canonical = Vec::new();
    jcs::write(call.input, &mut canonical, UNHASHED);
    sha256_hex(&canonical)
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
