//! Reads a request's body, within limits on its size and its time.

use axum::body::Body;
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Body as _;

use super::Engine;
use super::budget::{ORDINARY, Room, busy};
use super::rejection::Rejection;
use crate::Error;
use crate::types::ErrorCode;

/// Past this length a body gets all the room that it may need, so that no long one is moved as it grows.
const LONG: usize = 4 << 20;

pub(super) fn refusal(status: StatusCode, why: impl Into<String>) -> Box<Rejection> {
    Rejection::of(status, -32600, &Error::new(ErrorCode::InvalidRequest, why))
}

impl Engine {
    /// The body with the room that it holds, or none if it is longer than `limit`.
    pub(super) async fn read_body(
        &self,
        mut body: Body,
        caller: &str,
        limit: usize,
    ) -> Result<Option<(Bytes, Room)>, Box<Rejection>> {
        if body.size_hint().lower() > limit as u64 {
            return Ok(None);
        }
        let announced = body.size_hint().upper().and_then(|length| length.try_into().ok());
        let most = limit.min(announced.unwrap_or(limit));
        let read = async {
            let (mut bytes, mut room) = (Vec::new(), Room::default());
            while let Some(frame) = body.frame().await {
                let frame = frame
                    .map_err(|_| refusal(StatusCode::BAD_REQUEST, "the body was cut short"))?;
                let Ok(data) = frame.into_data() else { continue };
                let length = bytes.len() + data.len();
                if length > limit {
                    return Ok(None);
                } else if length <= ORDINARY && length == data.len() && body.is_end_stream() {
                    return Ok(Some((data, room)));
                } else if length > bytes.capacity() {
                    // Room is taken only as bytes arrive, so announcing a long body holds nothing.
                    let capacity = capacity(length, most.max(length));
                    self.rates.budget.hold(&mut room, caller, capacity, capacity)?;
                    bytes.try_reserve_exact(capacity - bytes.len()).map_err(|_| busy())?;
                }
                bytes.extend_from_slice(&data);
            }
            Ok(Some((bytes.into(), room)))
        };
        let late = |_| refusal(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive");
        tokio::time::timeout(self.limits.body_timeout, read).await.map_err(late)?
    }
}

/// The room to make for `length` bytes of a body that has `most`.
fn capacity(length: usize, most: usize) -> usize {
    most.min(match [ORDINARY, LONG].into_iter().find(|step| length <= *step) {
        Some(step) => step.min(length * 2),
        None => most,
    })
}
