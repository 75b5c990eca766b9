//! What a change may do to the dates of a buy and its packages.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{BuyRecord, status};
use crate::domain::flight::{DateFault, Dates};
use crate::types::{ErrorCode, StartTiming, UpdateMediaBuyRequest};
use crate::{Error, Result};

/// The instant of a request's start.
pub(crate) fn start(timing: &StartTiming, now: Timestamp) -> Option<Timestamp> {
    match timing {
        StartTiming::At(time) => time.timestamp().ok(),
        _ => Some(now),
    }
}

/// What `asap` means in a change. It moves no start that has already come.
pub(super) fn asap(buy: &BuyRecord, now: Timestamp) -> Timestamp {
    buy.dates().start.map_or(now, |start| start.min(now))
}

/// Whether two times are a day or more apart. Many ad servers keep only the day.
pub(super) fn are_days_apart(one: Timestamp, other: Timestamp) -> bool {
    one.duration_since(other).abs().as_hours() >= 24
}

/// The buy's dates that a change moves.
pub(crate) fn moved(buy: &BuyRecord, change: &UpdateMediaBuyRequest, now: Timestamp) -> Dates {
    let start = change.start_time.as_deref().and_then(|timing| start(timing, asap(buy, now)));
    Dates { start, ..Dates::of(None, change.end_time.as_ref()) }.moved_from(buy.dates())
}

/// Checks every date that a change moves, and that each package still lies within its buy.
///
/// If the handler does not take `packages_dates`, a package that had its buy's date follows the buy.
pub(crate) fn check(
    buy: &BuyRecord,
    change: &UpdateMediaBuyRequest,
    packages_dates: bool,
    now: Timestamp,
) -> Result<()> {
    let (was, moves) = (buy.dates(), moved(buy, change, now));
    let has_begun = |dates: Dates| {
        !status::is_pending(buy.status()) && dates.start.is_some_and(|start| start <= now)
    };
    if moves.start.is_some() && has_begun(was) {
        return Err(already_begun(""));
    }
    moves.check(was, Dates::default(), now).map_err(|fault| fault.at(""))?;
    let outer = moves.or(was);
    let updates = change.packages.iter().flatten().enumerate();
    let updates: HashMap<_, _> =
        updates.map(|(index, own)| (&own.package_id, (index, own))).collect();
    for record in buy.running() {
        let mut own = if packages_dates { record.dates() } else { record.dates().moved_from(was) };
        if let Some((index, update)) = updates.get(&record.package.package_id) {
            if update.canceled.is_some() {
                continue;
            }
            let at = pointer!(UpdateMediaBuyRequest.packages[index]);
            let asked = Dates::of(update.start_time.as_ref(), update.end_time.as_ref());
            let moves = asked.moved_from(own.or(outer));
            if moves.start.is_some() && has_begun(own.or(was)) {
                return Err(already_begun(&at));
            }
            moves.check(own, outer, now).map_err(|fault| fault.at(&at))?;
            own = asked.or(own);
        }
        let outside = |date: Option<Timestamp>, is_beyond: &dyn Fn(Timestamp) -> bool| {
            date.is_some_and(is_beyond)
        };
        if outside(moves.end, &|end| own.end > Some(end) || own.start >= Some(end)) {
            return Err(DateFault::End(
                "a package would run after the buy; move its dates in the same request",
            )
            .at(""));
        }
        if outside(moves.start, &|start| {
            outside(own.start, &|own| own < start) || outside(own.end, &|own| own <= start)
        }) {
            return Err(DateFault::Start(
                "a package would run before the buy; move its dates in the same request",
            )
            .at(""));
        }
    }
    Ok(())
}

fn already_begun(at: &str) -> Error {
    Error::new(ErrorCode::InvalidState, "the flight has begun, so its start cannot move")
        .at([at, pointer!(UpdateMediaBuyRequest.start_time)].concat())
        .suggestion("To stop delivery for a while, pause it.")
}
