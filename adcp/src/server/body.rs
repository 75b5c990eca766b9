//! Reads a request's body, within limits on its size, its time, and the memory that all bodies hold.

use std::collections::HashMap;

use axum::body::Body;
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Body as _;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::Engine;
use super::rejection::Rejection;
use crate::Error;
use crate::types::ErrorCode;

/// Bodies up to this long are counted nowhere, so that most calls are never refused for room.
const SMALL: usize = 16 << 10;

/// Bodies up to this long are outside the shared budget, so that uploads never crowd out ordinary calls.
/// While one arrives, it counts against its caller's own.
pub(super) const ORDINARY: usize = 256 << 10;

/// Past this length a body gets all the room that it may need, so that no long one is moved as it grows.
const LONG: usize = 4 << 20;

/// A body's bytes, whose room counts against the budget until the last of them is dropped.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    kibibytes: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The bytes that each caller's unfinished ordinary bodies hold. A caller with none has no entry.
#[derive(Default)]
pub(super) struct Arriving(Mutex<HashMap<String, usize>>);

/// One body's part of those bytes, until it is dropped.
struct Share<'a> {
    all: &'a Arriving,
    caller: &'a str,
    bytes: usize,
}

impl Share<'_> {
    /// Makes it `bytes`, unless its caller would then hold more than `most`.
    fn resize(&mut self, bytes: usize, most: usize) -> bool {
        if bytes == self.bytes {
            return true;
        }
        let mut all = self.all.0.lock();
        match all.get(self.caller).unwrap_or(&0) - self.bytes + bytes {
            total if total > most => return false,
            0 => all.remove(self.caller),
            total => all.insert(self.caller.to_owned(), total),
        };
        self.bytes = bytes;
        true
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.resize(0, usize::MAX);
    }
}

pub(super) fn refusal(status: StatusCode, why: impl Into<String>) -> Box<Rejection> {
    Rejection::of(status, -32600, &Error::new(ErrorCode::InvalidRequest, why))
}

impl Engine {
    /// The body, or none if it is longer than `limit`.
    pub(super) async fn read_body(
        &self,
        mut body: Body,
        caller: &str,
        limit: usize,
    ) -> Result<Option<Bytes>, Box<Rejection>> {
        if body.size_hint().lower() > limit as u64 {
            return Ok(None);
        }
        let announced = body.size_hint().upper().and_then(|length| length.try_into().ok());
        let most = limit.min(announced.unwrap_or(limit));
        let read = async {
            let mut buffer = Buffer::default();
            let mut share = Share { all: &self.rates.arriving, caller, bytes: 0 };
            while let Some(frame) = body.frame().await {
                let frame = frame
                    .map_err(|_| refusal(StatusCode::BAD_REQUEST, "the body was cut short"))?;
                let Ok(data) = frame.into_data() else { continue };
                let length = buffer.bytes.len() + data.len();
                if length > limit {
                    return Ok(None);
                } else if length <= ORDINARY && length == data.len() && body.is_end_stream() {
                    return Ok(Some(data));
                } else if length > buffer.bytes.capacity() {
                    self.grow(&mut buffer, &mut share, length, most.max(length))?;
                }
                buffer.bytes.extend_from_slice(&data);
            }
            Ok(Some(Bytes::from_owner(buffer)))
        };
        let late = |_| refusal(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive");
        tokio::time::timeout(self.limits.body_timeout, read).await.map_err(late)?
    }

    /// Makes room for `length` bytes of a body that has `most`. Room is taken only as bytes arrive, so
    /// announcing a long body holds nothing.
    fn grow(
        &self,
        buffer: &mut Buffer,
        share: &mut Share,
        length: usize,
        most: usize,
    ) -> Result<(), Box<Rejection>> {
        let busy = || {
            let busy =
                Error::new(ErrorCode::ServiceUnavailable, "too many long requests are in progress");
            Rejection::of(StatusCode::SERVICE_UNAVAILABLE, -32027, &busy.retry_after(1))
        };
        let room = most.min(match [ORDINARY, LONG].into_iter().find(|step| length <= *step) {
            Some(step) => step.min(length * 2),
            None => most,
        });
        let own = if length > SMALL && room <= ORDINARY { room } else { 0 };
        if !share.resize(own, self.limits.arriving_bytes) {
            return Err(busy());
        }
        if room > ORDINARY {
            let held = buffer.kibibytes.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
            let more = u32::try_from(room / 1024 - held).unwrap_or(u32::MAX);
            let permit =
                self.rates.bodies.clone().try_acquire_many_owned(more).map_err(|_| busy())?;
            match &mut buffer.kibibytes {
                Some(held) => held.merge(permit),
                none => *none = Some(permit),
            }
        }
        buffer.bytes.try_reserve_exact(room - buffer.bytes.len()).map_err(|_| busy())
    }
}
