//! What may be done to a buy now, and whether an update keeps to that.

use std::cmp::Ordering;

use serde_json::json;

use super::{BuyRecord, change, status};
use crate::domain::fields::{Fields, Handling};
use crate::domain::flight::Dates;
use crate::types::MediaBuyAvailableActionId::{self as Action, *};
use crate::types::{
    ErrorCode, MediaBuyActionMode as Mode, MediaBuyAvailableAction, MediaBuyValidAction, Nullable,
    ProductAllowedAction, Recovery, UpdateMediaBuyRequest,
};
use crate::{Error, Result};

/// The finer actions that a coarse one of an earlier release stands for.
pub(crate) fn finer(coarse: &Action) -> &'static [Action] {
    match coarse {
        UpdateBudget => &[IncreaseBudget, DecreaseBudget, ReallocateBudget, UpdateBudgetAllocation],
        UpdateDates => &[ExtendFlight, ShortenFlight, UpdateFlightDates],
        UpdatePackages => &[
            UpdateTargeting,
            UpdatePacing,
            UpdateBidding,
            UpdateFrequencyCaps,
            ReallocateBudget,
            RemovePackages,
        ],
        SyncCreatives => &[ReplaceCreative, UpdateCreativeAssignments, RemoveCreative],
        _ => &[],
    }
}

fn covers(listed: &Action, action: &Action) -> bool {
    listed == action || finer(listed).contains(action)
}

/// How demanding a mode is.
fn rank(mode: &Mode) -> u8 {
    match mode {
        Mode::SelfServe => 0,
        Mode::ConditionalSelfServe => 1,
        Mode::SellerManaged => 2,
        _ => 3,
    }
}

macro_rules! of_update {
    ($($($field:ident).+),+) => { &[$(pointer!(UpdateMediaBuyRequest $(.$field)+)),+] };
}

/// Each action, with the fields of an update that do it.
static FIELDS: [(Action, &[&str]); 21] = [
    (Pause, of_update!(paused)),
    (Resume, of_update!(paused)),
    (Cancel, of_update!(canceled)),
    (UpdateName, of_update!(name)),
    (ExtendFlight, of_update!(end_time)),
    (ShortenFlight, of_update!(end_time)),
    (UpdateFlightDates, of_update!(start_time)),
    (IncreaseBudget, of_update!(total_budget, packages.budget)),
    (DecreaseBudget, of_update!(total_budget, packages.budget)),
    (ReallocateBudget, of_update!(packages.budget)),
    (UpdateBudgetAllocation, of_update!(budget_allocation)),
    (
        UpdateTargeting,
        of_update!(
            packages.targeting_overlay,
            packages.keyword_targets_add,
            packages.negative_keywords_add
        ),
    ),
    (UpdatePacing, of_update!(pacing, packages.pacing)),
    (UpdateBidding, of_update!(bidding, packages.bidding, packages.bid_price)),
    (UpdateFrequencyCaps, of_update!(packages.targeting_overlay.frequency_cap)),
    (UpdateMediaBuyFrequencyCap, of_update!(frequency_cap)),
    (ReplaceCreative, of_update!(packages.creatives)),
    (UpdateCreativeAssignments, of_update!(packages.creative_assignments)),
    (RemoveCreative, of_update!(packages.creative_assignments)),
    (AddPackages, of_update!(new_packages)),
    (RemovePackages, of_update!(packages.canceled)),
];

/// The actions that a handler of `update_media_buy` can do, each with its mode.
pub(crate) struct Supported(Vec<(&'static Action, Mode)>);

/// The two lists of actions that a response has.
pub(crate) struct Listed {
    pub valid: Vec<MediaBuyValidAction>,
    pub available: Vec<MediaBuyAvailableAction>,
}

impl Supported {
    /// Follows from the handler's `fields`. If it `has_staff`, a field that it does not name may wait for them.
    pub fn of(fields: &Fields, has_staff: bool) -> Supported {
        let mode = |pointer: &&str| match fields.effect(pointer) {
            Handling::Refuses | Handling::Reports => None,
            Handling::ByHand => Some(Mode::SellerManaged),
            Handling::Applies if has_staff && !fields.declares(pointer) => {
                Some(Mode::ConditionalSelfServe)
            }
            Handling::Applies => Some(Mode::SelfServe),
        };
        let each = |(action, pointers): &'static (Action, &[&str])| {
            Some((action, pointers.iter().filter_map(mode).max_by_key(rank)?))
        };
        Supported(FIELDS.iter().filter_map(each).collect())
    }

    fn mode(&self, action: &Action) -> Option<Mode> {
        let own = self.0.iter().filter(|(own, _)| covers(action, own));
        own.map(|(_, mode)| mode.clone()).max_by_key(rank)
    }

    /// What may be done to a buy now: what its handler listed, or else what it can do and the products allow.
    pub fn on(&self, buy: &BuyRecord, now: jiff::Timestamp) -> Listed {
        let Some(mut available) = granted(buy) else { return self.by_status(buy, now) };
        if buy.actions.is_none() {
            available.retain_mut(|entry| {
                let Some(own) = self.mode(&entry.action) else { return false };
                entry.mode = std::cmp::max_by_key(own, entry.mode.clone(), rank);
                true
            });
        }
        let actions = available.iter().map(|entry| &entry.action);
        let valid = actions.filter(|action| **action != UpdateMediaBuyFrequencyCap);
        Listed { valid: valid.map(|action| action.as_str().into()).collect(), available }
    }

    fn by_status(&self, buy: &BuyRecord, now: jiff::Timestamp) -> Listed {
        let pending = status::is_pending(buy.status());
        let open = |action: &Action| match action {
            _ if status::is_terminal(buy.status()) => false,
            Pause => !buy.paused,
            Resume => buy.is_paused(),
            UpdateFlightDates => pending || buy.dates().start.is_none_or(|start| start > now),
            UpdateBudget | UpdateDates | UpdatePackages | AddPackages if pending => {
                *action == AddPackages
            }
            _ => true,
        };
        let coarse = [
            Pause,
            Resume,
            Cancel,
            UpdateBudget,
            UpdateDates,
            UpdatePackages,
            AddPackages,
            SyncCreatives,
        ];
        let valid = coarse.iter().filter(|action| open(action) && self.mode(action).is_some());
        let available = self.0.iter().filter(|(action, _)| open(action));
        Listed {
            valid: valid.map(|action| action.as_str().into()).collect(),
            available: available
                .map(|(action, mode)| MediaBuyAvailableAction::new((*action).clone(), mode.clone()))
                .collect(),
        }
    }
}

/// The `allowed_actions` of each of the buy's products that declares them.
fn templates(buy: &BuyRecord) -> Vec<&[ProductAllowedAction]> {
    buy.offers.iter().filter_map(|offer| offer.product.allowed_actions.as_deref()).collect()
}

/// The actions that the handler listed, or else those that all of the products allow in the buy's status.
fn granted(buy: &BuyRecord) -> Option<Vec<MediaBuyAvailableAction>> {
    if buy.actions.is_some() {
        return buy.actions.clone();
    }
    let templates = templates(buy);
    let in_status = |entry: &&ProductAllowedAction| {
        entry.allowed_statuses.as_ref().is_none_or(|statuses| statuses.contains(buy.status()))
    };
    let resolve = |wanted: &ProductAllowedAction| {
        let each = templates.iter().map(|own| {
            own.iter().filter(in_status).find(|entry| covers(&entry.action, &wanted.action))
        });
        let each = each.collect::<Option<Vec<_>>>()?;
        let strictest = each.into_iter().max_by_key(|entry| entry.modes.first().map(rank))?;
        let mut action =
            MediaBuyAvailableAction::new(wanted.action.clone(), strictest.modes.first()?.clone());
        (action.sla, action.terms_ref) = (strictest.sla.clone(), strictest.terms_ref.clone());
        Some(action)
    };
    let open = !status::is_terminal(buy.status());
    Some(templates.first()?.iter().filter(|_| open).filter_map(resolve).collect())
}

/// The actions that `change` asks for.
fn attempted(buy: &BuyRecord, change: &UpdateMediaBuyRequest) -> Vec<Action> {
    let mut actions = Vec::new();
    let mut ask = |asked: bool, action: Action| actions.extend(asked.then_some(action));
    ask(change.name.is_some(), UpdateName);
    ask(change.canceled.is_some(), Cancel);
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
            ask(cap.is_some_and(Ordering::is_le), DecreaseBudget);
        };
    }
    of_buy_or_package!(change, buy.state, buy.dates());
    let (places, mut moves, mut resizes) =
        (buy.places(), Vec::new(), change.new_packages.is_some());
    let moved = |new: f64, old: f64| Some(buy.money(new)?.minor() - buy.money(old)?.minor());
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
        resizes |= update.canceled.is_some();
        moves.extend(
            update.budget.value().zip(own.package.budget).and_then(|(new, old)| moved(*new, old)),
        );
    }
    if let Some(total) = change.total_budget.as_ref().filter(|_| moves.is_empty() && !resizes) {
        moves.extend(moved(total.amount, buy.state.total_budget));
    }
    let (up, down) = (moves.iter().any(|by| *by > 0), moves.iter().any(|by| *by < 0));
    let reallocates = up && down && moves.iter().map(|by| i128::from(*by)).sum::<i128>() == 0;
    ask(reallocates, ReallocateBudget);
    ask(up && !reallocates, IncreaseBudget);
    ask(down && !reallocates, DecreaseBudget);
    actions
}

/// How a change moves a cap, if it names it. No cap is the highest.
fn cap_move(new: &Nullable<f64>, old: Option<f64>) -> Option<Ordering> {
    let [to, from] = [new.value().copied(), old].map(|cap| cap.unwrap_or(f64::INFINITY));
    (!new.is_absent()).then(|| to.total_cmp(&from))
}

/// Refuses a change that the buy's products, or its handler's own list, do not allow.
pub(crate) fn check(buy: &BuyRecord, change: &UpdateMediaBuyRequest) -> Result<()> {
    let Some(available) = granted(buy) else { return Ok(()) };
    attempted(buy, change).iter().try_for_each(|action| check_among(buy, &available, action))
}

/// The same for one action.
pub(crate) fn check_one(buy: &BuyRecord, action: &Action) -> Result<()> {
    granted(buy).map_or(Ok(()), |available| check_among(buy, &available, action))
}

fn check_among(
    buy: &BuyRecord,
    available: &[MediaBuyAvailableAction],
    action: &Action,
) -> Result<()> {
    let templates = templates(buy);
    let declared =
        templates.iter().all(|own| own.iter().any(|entry| covers(&entry.action, action)));
    let (reason, recovery, why) = match available.iter().find(|entry| covers(&entry.action, action))
    {
        Some(entry) if entry.mode != Mode::RequiresApproval => return Ok(()),
        Some(_) => ("mode_mismatch", Recovery::Correctable, "needs the seller's approval"),
        None if templates.is_empty() => {
            ("not_supported_on_buy", Recovery::Terminal, "is not available on this buy")
        }
        None if declared => {
            ("wrong_status", Recovery::Correctable, "is not available in the buy's present status")
        }
        None => {
            ("not_supported_on_product", Recovery::Terminal, "is not offered on the buy's products")
        }
    };
    let details = json!({
        field!(ActionNotAllowed.attempted_action): action,
        field!(ActionNotAllowed.reason): reason,
        field!(ActionNotAllowed.currently_available_actions): available,
    });
    Err(Error::new(ErrorCode::ActionNotAllowed, format!("{action} {why}"))
        .recovery(recovery)
        .details(details))
}
