//! Bounds the memory that requests hold, from a body's first byte to its response.

use std::collections::HashMap;
use std::sync::Arc;

use http::StatusCode;
use parking_lot::Mutex;

use super::Limits;
use super::rejection::Rejection;
use crate::Error;
use crate::types::ErrorCode;

/// A body of up to this weight is counted nowhere, so that most calls are never refused for room.
const SMALL: usize = 16 << 10;

/// A body of up to this length counts against its caller's own budget, so that uploads never crowd out ordinary calls.
pub(super) const ORDINARY: usize = 256 << 10;

/// The weight of one JSON value. A parsed value and its copies take about as much memory as this many bytes of text do.
const VALUE: usize = 64;

/// Whose budget a body counts against: a caller's, or if none, that of all long bodies.
type Holder = Option<String>;

/// The weight that each holder has. One with none has no entry.
type Held = Arc<Mutex<HashMap<Holder, usize>>>;

pub(super) struct Budget {
    held: Held,
    of_long_bodies: usize,
    of_each_caller: usize,
    most_values: usize,
}

/// One body's part of a budget, until it is dropped.
#[derive(Default)]
pub(super) struct Room(Option<(Held, Holder, usize)>);

impl Drop for Room {
    fn drop(&mut self) {
        let Some((held, holder, weight)) = self.0.take() else { return };
        release(&mut held.lock(), holder, weight);
    }
}

fn release(held: &mut HashMap<Holder, usize>, holder: Holder, weight: usize) {
    if let Some(rest) = held.remove(&holder).map(|all| all - weight).filter(|rest| *rest > 0) {
        held.insert(holder, rest);
    }
}

pub(super) fn busy() -> Box<Rejection> {
    let busy = Error::new(ErrorCode::ServiceUnavailable, "too many long requests are in progress");
    Rejection::of(StatusCode::SERVICE_UNAVAILABLE, -32027, &busy.retry_after(1))
}

impl Budget {
    pub fn new(limits: &Limits) -> Budget {
        Budget {
            held: Held::default(),
            of_long_bodies: limits.buffered_bytes,
            of_each_caller: limits.caller_bytes,
            most_values: limits.json.items,
        }
    }

    /// What a body counts as while it is worked on. Each value but the first follows a comma or an opening bracket.
    pub fn weight(&self, body: &[u8]) -> usize {
        let marks = |run: &[u8]| {
            let is_mark = |byte: u8| u8::from(byte == b',' || byte | 0x20 == b'{');
            usize::from(run.iter().fold(0, |count, byte| count + is_mark(*byte)))
        };
        // Runs that a byte can count are read many bytes at a time.
        let values = body.chunks(u8::MAX.into()).map(marks).sum::<usize>();
        body.len().max(values.min(self.most_values).saturating_mul(VALUE))
    }

    /// Makes `room` that of a body with this length and weight. A body that is alone in its budget always fits.
    pub fn hold(
        &self,
        room: &mut Room,
        caller: &str,
        length: usize,
        weight: usize,
    ) -> Result<(), Box<Rejection>> {
        if weight <= SMALL && room.0.is_none() {
            return Ok(());
        }
        let (holder, most) = match length > ORDINARY {
            true => (None, self.of_long_bodies),
            false => (Some(caller.to_owned()), self.of_each_caller),
        };
        let mut held = self.held.lock();
        if let Some((_, earlier, weight)) = room.0.take() {
            release(&mut held, earlier, weight);
        }
        let others = held.get(&holder).copied().unwrap_or(0);
        if others > 0 && others.saturating_add(weight) > most {
            return Err(busy());
        }
        held.insert(holder.clone(), others + weight);
        room.0 = Some((self.held.clone(), holder, weight));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_weighs_its_length_or_its_values() {
        let budget = Budget::new(&Limits::default());
        assert_eq!(budget.weight(&[b' '; 1000]), 1000);
        assert_eq!(budget.weight(br#"{"a":[1,2]}"#), 3 * VALUE);
        assert_eq!(budget.weight(&[b','; 1000]), 1000 * VALUE);
        assert_eq!(budget.weight(&vec![b'['; 2_000_000]), 1_000_000 * VALUE);
    }

    #[test]
    fn all_room_is_given_back_whatever_a_body_went_through() {
        let budget = Budget::new(&Limits::default());
        let mut random = fastrand::Rng::with_seed(7);
        let mut rooms: [Room; 8] = Default::default();
        for _ in 0..2000 {
            let (caller, length) = (["a", "b"][random.usize(..2)], random.usize(1..2 * ORDINARY));
            let weight = length * random.usize(1..64);
            let _ = budget.hold(&mut rooms[random.usize(..8)], caller, length, weight);
            let held = budget.held.lock();
            let of_rooms = rooms.iter().filter_map(|room| room.0.as_ref()).map(|own| own.2);
            assert_eq!(held.values().sum::<usize>(), of_rooms.sum::<usize>());
            assert!(held.get(&Some("a".into())).is_none_or(|own| *own <= budget.of_each_caller));
        }
        drop(rooms);
        assert!(budget.held.lock().is_empty());
    }
}
