//! Which actions an update asks for, and how far it moves the budgets.

use std::cmp::Ordering;
use std::collections::HashSet;

use crate::domain::buy::{BuyRecord, budgets, change};
use crate::domain::flight::Dates;
use crate::types::MediaBuyAvailableActionId::{self as Action, *};
use crate::types::{Nullable, UpdateMediaBuyRequest};

/// How an update moves a buy's budgets, in minor units.
pub(super) struct BudgetMove {
    pub raised: i128,
    pub lowered: i128,
    /// Whether money only passes between packages.
    pub reallocates: bool,
    /// The buy's total before the update, and after it.
    pub totals: (i128, i128),
}

impl BudgetMove {
    pub fn of(buy: &BuyRecord, change: &UpdateMediaBuyRequest) -> BudgetMove {
        let minor = |amount: f64| buy.money(amount).map(|own| i128::from(own.minor()));
        let (places, updates) = (buy.places(), change.packages.as_deref().unwrap_or_default());
        let moves = updates.iter().filter_map(|update| {
            let was = buy.packages[*places.get(&update.package_id)?].package.budget?;
            Some(minor(*update.budget.value()?)? - minor(was)?)
        });
        let (rises, falls): (Vec<i128>, Vec<i128>) = moves.partition(|by| *by > 0);
        let (raised, lowered) = (rises.iter().sum::<i128>(), -falls.iter().sum::<i128>());

        let was = minor(buy.state.total_budget).unwrap_or_default();
        let stated = change.total_budget.as_ref().and_then(|total| minor(total.amount));
        let allocation = change.budget_allocation.as_ref().or(buy.state.budget_allocation.as_ref());
        let is_shared = budgets::is_shared(allocation.map(Box::as_ref));
        let removed = updates.iter().filter(|own| own.canceled.is_some()).filter_map(|update| {
            let was = buy.packages[*places.get(&update.package_id)?].package.budget;
            minor(update.budget.value().copied().or(was)?)
        });
        let added = change.new_packages.iter().flatten().filter_map(|own| minor(own.budget?));
        let of_packages = was + raised - lowered + added.sum::<i128>() - removed.sum::<i128>();
        let total = stated.unwrap_or(if is_shared { was } else { of_packages });
        // A fixed total follows its packages, and adding or canceling one is an action of its own.
        let resizes =
            change.new_packages.is_some() || updates.iter().any(|own| own.canceled.is_some());
        let by = if is_shared || (!resizes && rises.is_empty() && falls.is_empty()) {
            total - was
        } else {
            0
        };
        BudgetMove {
            raised: raised.max(by),
            lowered: lowered.max(-by),
            reallocates: raised > 0 && raised == lowered && by == 0,
            totals: (was, total),
        }
    }
}

/// The actions that `change` asks for.
pub(super) fn attempted(buy: &BuyRecord, change: &UpdateMediaBuyRequest) -> Vec<Action> {
    let mut actions = Vec::new();
    let mut ask = |asked: bool, action: Action| actions.extend(asked.then_some(action));
    ask(change.name.is_some(), UpdateName);
    ask(change.canceled.is_some() || empties(buy, change), Cancel);
    ask(change.budget_allocation.is_some(), UpdateBudgetAllocation);
    ask(!change.frequency_cap.is_absent(), UpdateMediaBuyFrequencyCap);
    ask(change.new_packages.is_some(), AddPackages);
    macro_rules! of_buy_or_package {
        ($part:expr, $was:expr, $dates:expr) => {
            ask($part.start_time.is_some(), UpdateFlightDates);
            ask($part.pacing.is_some(), UpdatePacing);
            ask(!$part.bidding.is_absent(), UpdateBidding);
            ask($part.paused == Some(true), Pause);
            ask($part.paused == Some(false), Resume);
            let end = Dates::of(None, $part.end_time.as_ref()).end.zip($dates.end);
            ask(end.is_some_and(|(new, old)| new > old), ExtendFlight);
            ask(end.is_some_and(|(new, old)| new < old), ShortenFlight);
            let cap = cap_move(&$part.daily_budget_cap, $was.daily_budget_cap);
            ask(cap == Some(Ordering::Greater), IncreaseBudget);
            ask(cap == Some(Ordering::Less), DecreaseBudget);
        };
    }
    of_buy_or_package!(change, buy.state, buy.dates());
    let places = buy.places();
    for update in change.packages.iter().flatten() {
        let Some(own) = places.get(&update.package_id).map(|at| &buy.packages[*at]) else {
            continue;
        };
        of_buy_or_package!(update, own.package, own.dates().or(buy.dates()));
        ask(update.canceled.is_some(), RemovePackages);
        ask(!update.min_spend_target.is_absent(), UpdateBudgetAllocation);
        ask(update.bid_price.is_some(), UpdateBidding);
        ask(update.creatives.is_some(), ReplaceCreative);
        ask(update.creative_assignments.is_some(), UpdateCreativeAssignments);
        let dimensions =
            update.targeting_overlay.as_deref().map(change::changed_fields).unwrap_or_default();
        let is_cap = |name: &String| name == field!(TargetingInput.frequency_cap);
        ask(dimensions.iter().any(is_cap), UpdateFrequencyCaps);
        ask(
            !dimensions.iter().all(is_cap)
                || update.keyword_targets_add.is_some()
                || update.keyword_targets_remove.is_some()
                || update.negative_keywords_add.is_some()
                || update.negative_keywords_remove.is_some(),
            UpdateTargeting,
        );
    }
    let BudgetMove { raised, lowered, reallocates, .. } = BudgetMove::of(buy, change);
    ask(reallocates, ReallocateBudget);
    ask(raised > 0 && !reallocates, IncreaseBudget);
    ask(lowered > 0 && !reallocates, DecreaseBudget);
    actions
}

/// Whether a change cancels every package that is left, which ends the buy's delivery as a cancellation would.
fn empties(buy: &BuyRecord, change: &UpdateMediaBuyRequest) -> bool {
    let canceled = change.packages.iter().flatten().filter(|own| own.canceled.is_some());
    let canceled: HashSet<_> = canceled.map(|own| &own.package_id).collect();
    !canceled.is_empty()
        && change.new_packages.is_none()
        && buy.running().all(|own| canceled.contains(&own.package.package_id))
}

/// How a change moves a cap, if it names it. No cap is the highest.
fn cap_move(new: &Nullable<f64>, old: Option<f64>) -> Option<Ordering> {
    let [to, from] = [new.value().copied(), old].map(|cap| cap.unwrap_or(f64::INFINITY));
    (!new.is_absent()).then(|| to.total_cmp(&from))
}
