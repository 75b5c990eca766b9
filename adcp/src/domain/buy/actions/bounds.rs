//! Holds a change to the `constraints` of the actions that it asks for.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use rust_decimal::Decimal;
use serde_json::json;

use super::attempted::BudgetMove;
use crate::domain::buy::{BuyRecord, dates};
use crate::domain::flight::Dates;
use crate::domain::terms::decimal;
use crate::types::MediaBuyAvailableActionId::{self as Action, *};
use crate::types::{
    ChangeTermConstraints as Bound, ChangeTermConstraintsBudget as BudgetBound,
    ChangeTermConstraintsFlight as FlightBound, ChangeTermConstraintsMoney as Amount,
    ChangeTermConstraintsPackageCount as CountBound, DateTime, Duration, ErrorCode,
    UpdateMediaBuyRequest,
};
use crate::{Error, Result};

/// Whether the SDK can hold `action` to all of `bound`, on a buy in `currency`.
pub(super) fn is_enforced(bound: &Bound, action: &Action, currency: &str) -> bool {
    match (bound, action) {
        (Bound::Budget(own), IncreaseBudget | DecreaseBudget | ReallocateBudget) => {
            let amounts = [&own.max_delta_amount, &own.min_result_amount, &own.max_result_amount];
            amounts.into_iter().flatten().all(|amount| amount.currency == currency)
        }
        (Bound::Flight(own), ExtendFlight | ShortenFlight | UpdateFlightDates) => {
            let periods = [&own.max_change, &own.minimum_notice];
            periods.into_iter().flatten().all(|period| length(period).is_some())
        }
        (Bound::PackageCount(_), AddPackages | RemovePackages) => true,
        // The SDK passes a change on at once, and cannot make it wait out a notice.
        (Bound::EffectiveTiming(own), Pause | Resume | Cancel) => own.minimum_notice.is_none(),
        _ => false,
    }
}

/// Refuses a change that takes `action` beyond `bound`.
pub(super) fn check(
    buy: &BuyRecord,
    change: &UpdateMediaBuyRequest,
    (action, bound): (&Action, &Bound),
    now: Timestamp,
) -> Result<()> {
    if !is_enforced(bound, action, &buy.state.currency) {
        return Ok(());
    }
    let is_kept = match bound {
        Bound::Budget(own) => keeps_budget(own, action, &BudgetMove::of(buy, change), buy),
        Bound::Flight(own) => {
            let mut moves = date_moves(buy, change, action, now).into_iter();
            moves.all(|(from, to)| keeps_flight(own, from, to, now))
        }
        Bound::PackageCount(own) => keeps_count(own, buy, change),
        _ => is_open(bound, now),
    };
    if is_kept {
        return Ok(());
    }
    let message = format!("this is beyond the constraints on {action}");
    let error = Error::new(ErrorCode::RequoteRequired, message).at(place(change, action));
    let details = json!({
        field!(RequoteRequired.envelope_field): [error.field_path()],
        field!(ActionNotAllowed.attempted_action): action,
        field!(ChangeTerm.constraints): bound,
    });
    Err(error.details(details).suggestion("Keep within the constraints, or make a separate buy."))
}

/// Whether `bound` lets its action take effect at this time.
pub(super) fn is_open(bound: &Bound, now: Timestamp) -> bool {
    let Bound::EffectiveTiming(own) = bound else { return true };
    is_between(now, &own.earliest_effective_at, &own.latest_effective_at)
}

/// The field of `change` that asks for `action`.
fn place(change: &UpdateMediaBuyRequest, action: &Action) -> &'static str {
    match action {
        IncreaseBudget | DecreaseBudget if change.total_budget.is_some() => {
            pointer!(UpdateMediaBuyRequest.total_budget.amount)
        }
        ExtendFlight | ShortenFlight if change.end_time.is_some() => {
            pointer!(UpdateMediaBuyRequest.end_time)
        }
        UpdateFlightDates if change.start_time.is_some() => {
            pointer!(UpdateMediaBuyRequest.start_time)
        }
        Pause | Resume if change.paused.is_some() => pointer!(UpdateMediaBuyRequest.paused),
        Cancel => pointer!(UpdateMediaBuyRequest.canceled),
        AddPackages => pointer!(UpdateMediaBuyRequest.new_packages),
        _ => pointer!(UpdateMediaBuyRequest.packages),
    }
}

/// A percentage and a result are those of the buy's total. A daily cap commits no money, so it is not bounded.
fn keeps_budget(bound: &BudgetBound, action: &Action, moved: &BudgetMove, buy: &BuyRecord) -> bool {
    let by = if *action == DecreaseBudget { moved.lowered } else { moved.raised };
    let (was, total) = moved.totals;
    let minor = |amount: &Option<Box<Amount>>| {
        buy.money(amount.as_ref()?.amount).map(|own| i128::from(own.minor()))
    };
    let share = |percent: f64| {
        let was = Decimal::try_from_i128_with_scale(was, 2).ok()?;
        i128::try_from(was.checked_mul(decimal(percent).ok()?)?.floor()).ok()
    };
    by == 0
        || (minor(&bound.max_delta_amount).is_none_or(|most| by <= most)
            && bound.max_delta_percent.and_then(share).is_none_or(|most| by <= most)
            && minor(&bound.min_result_amount).is_none_or(|least| least <= total)
            && minor(&bound.max_result_amount).is_none_or(|most| total <= most))
}

/// Each date of the buy or of a package that `action` moves: where it was, and where it goes.
fn date_moves(
    buy: &BuyRecord,
    change: &UpdateMediaBuyRequest,
    action: &Action,
    now: Timestamp,
) -> Vec<(Timestamp, Timestamp)> {
    let places = buy.places();
    let of_packages = change.packages.iter().flatten().filter_map(|update| {
        let was = buy.packages[*places.get(&update.package_id)?].dates().or(buy.dates());
        Some((was, Dates::of(update.start_time.as_ref(), update.end_time.as_ref())))
    });
    let moved = |(was, new): (Dates, Dates)| match action {
        ExtendFlight => was.end.zip(new.end).filter(|(from, to)| from < to),
        ShortenFlight => was.end.zip(new.end).filter(|(from, to)| from > to),
        _ => was.start.zip(new.start).filter(|(from, to)| from != to),
    };
    of_packages.chain([(buy.dates(), dates::moved(buy, change, now))]).filter_map(moved).collect()
}

/// A move takes effect at the earlier of its two dates, so the notice runs until then.
fn keeps_flight(bound: &FlightBound, from: Timestamp, to: Timestamp, now: Timestamp) -> bool {
    let [most, notice] =
        [&bound.max_change, &bound.minimum_notice].map(|own| length(own.as_ref()?));
    most.is_none_or(|most| to.duration_since(from).abs() <= most)
        && notice.is_none_or(|notice| from.min(to).duration_since(now) >= notice)
        && is_between(to, &bound.earliest_result, &bound.latest_result)
}

fn keeps_count(bound: &CountBound, buy: &BuyRecord, change: &UpdateMediaBuyRequest) -> bool {
    let added = change.new_packages.as_ref().map_or(0, Vec::len);
    let removed = change.packages.iter().flatten().filter(|own| own.canceled.is_some()).count();
    let left = (buy.running().count() + added).saturating_sub(removed);
    [(added, bound.max_additions), (removed, bound.max_removals), (left, bound.max_result_count)]
        .into_iter()
        .all(|(count, most)| !crate::domain::targeting::exceeds(most, count))
}

fn is_between(time: Timestamp, earliest: &Option<DateTime>, latest: &Option<DateTime>) -> bool {
    let Dates { start, end } = Dates::of(earliest.as_ref(), latest.as_ref());
    start.is_none_or(|start| start <= time) && end.is_none_or(|end| time <= end)
}

/// How long a period is. A `campaign` has no length.
fn length(period: &Duration) -> Option<SignedDuration> {
    let span: Span = format!("{} {}", period.interval, period.unit).parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}
