//! What may be done to a buy now, and whether an update keeps to that.

mod attempted;
mod bounds;
mod frequency_caps;
mod rights;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde_json::json;

use self::attempted::attempted;
use self::frequency_caps::CapChange;
use self::rights::{Right, Rights, governing};
use super::{BuyRecord, status};
use crate::domain::fields::{Fields, Handling};
use crate::domain::targeting;
use crate::types::MediaBuyAvailableActionId::{self as Action, *};
use crate::types::{
    ActionNotAllowedReason as Reason, ErrorCode, MediaBuyActionMode as Mode,
    MediaBuyAvailableAction, MediaBuyValidAction, Recovery, UpdateMediaBuyRequest,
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
    pub fn on(&self, buy: &BuyRecord, now: Timestamp) -> Listed {
        let Some(mut available) = granted(buy) else { return self.by_status(buy, now) };
        if buy.actions.is_none() {
            let rights = rights(buy);
            available.retain(|entry| {
                let right = rights.as_ref().and_then(|all| all.get(&entry.action));
                right.iter().flat_map(Right::bounds).all(|bound| bounds::is_open(bound, now))
            });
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

    fn by_status(&self, buy: &BuyRecord, now: Timestamp) -> Listed {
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
        let mut available = available
            .map(|(action, mode)| MediaBuyAvailableAction::new((*action).clone(), mode.clone()))
            .collect();
        frequency_caps::narrow(buy, &mut available);
        Listed { valid: valid.map(|action| action.as_str().into()).collect(), available }
    }
}

fn rights(buy: &BuyRecord) -> Option<Rights<'_>> {
    Rights::of(buy.offers.iter().map(|offer| &*offer.product))
}

/// The actions that the handler listed, or else those that all of the products allow in the buy's status.
fn granted(buy: &BuyRecord) -> Option<Vec<MediaBuyAvailableAction>> {
    if buy.actions.is_some() {
        return buy.actions.clone();
    }
    let all = rights(buy)?.all();
    let held = all.iter().filter(|right| right.holds_for(buy));
    let mut available = held.filter_map(Right::available).collect();
    frequency_caps::narrow(buy, &mut available);
    Some(available)
}

/// Refuses a change that the buy's products, or its handler's own list, do not allow.
pub(crate) fn check(buy: &BuyRecord, change: &UpdateMediaBuyRequest) -> Result<()> {
    check_at(buy, change, Timestamp::now())
}

/// AdCP sets the order: whether an action is available, then what the product can do, then the terms.
fn check_at(buy: &BuyRecord, change: &UpdateMediaBuyRequest, now: Timestamp) -> Result<()> {
    let (available, caps) = (granted(buy), frequency_caps::changes(buy, change));
    if let Some(cap) = caps.iter().find(|cap| cap.is_create_only()) {
        let error = refusal(&cap.action, Reason::NotSupportedOnProduct, available.as_deref());
        return Err(error.at(&cap.at));
    }
    let mut actions = Vec::new();
    for action in attempted(buy, change) {
        if !actions.contains(&action) {
            actions.push(action);
        }
    }
    if let Some(available) = &available {
        actions.iter().try_for_each(|action| check_among(buy, available, action))?;
    }
    caps.iter().try_for_each(CapChange::check_fields)?;
    check_resulting_targeting(buy, change)?;

    let Some(rights) = rights(buy) else { return Ok(()) };
    for action in &actions {
        for bound in rights.get(action).iter().flat_map(Right::bounds) {
            bounds::check(buy, change, (action, bound), now)?;
        }
    }
    Ok(())
}

/// The same for one action.
pub(crate) fn check_one(buy: &BuyRecord, action: &Action) -> Result<()> {
    granted(buy).map_or(Ok(()), |available| check_among(buy, &available, action))
}

/// Refuses new targeting that contradicts the targeting which its package keeps.
fn check_resulting_targeting(buy: &BuyRecord, change: &UpdateMediaBuyRequest) -> Result<()> {
    let places = buy.places();
    for (index, update) in change.packages.iter().flatten().enumerate() {
        let retargeted = places.get(&update.package_id).zip(update.targeting_overlay.as_ref());
        let Some((at, patch)) = retargeted else { continue };
        let was = buy.packages[*at].package.targeting_overlay.as_deref();
        let place = pointer!(UpdateMediaBuyRequest.packages[index]);
        targeting::check_consistent(&targeting::merged(was, patch), &place)?;
    }
    Ok(())
}

fn check_among(
    buy: &BuyRecord,
    available: &[MediaBuyAvailableAction],
    action: &Action,
) -> Result<()> {
    let listed = governing(available, action, |entry| &entry.action);
    let right = rights(buy).map(|rights| rights.get(action));
    let reason = match (listed, right) {
        (Some(entry), _) if entry.mode != Mode::RequiresApproval => return Ok(()),
        (Some(_), _) => Reason::ModeMismatch,
        (None, Some(None)) => Reason::NotSupportedOnProduct,
        (None, Some(Some(right))) if !right.holds_for(buy) || buy.actions.is_some() => {
            Reason::WrongStatus
        }
        (None, _) => Reason::NotSupportedOnBuy,
    };
    Err(refusal(action, reason, Some(available)))
}

fn refusal(
    action: &Action,
    reason: Reason,
    available: Option<&[MediaBuyAvailableAction]>,
) -> Error {
    let (recovery, why) = match reason {
        Reason::ModeMismatch => (Recovery::Correctable, "needs the seller's approval"),
        Reason::WrongStatus => {
            (Recovery::Correctable, "is not available in the buy's present status")
        }
        Reason::NotSupportedOnProduct => {
            (Recovery::Terminal, "is not offered on the buy's products")
        }
        _ => (Recovery::Terminal, "is not available on this buy"),
    };
    let mut details = json!({
        field!(ActionNotAllowed.attempted_action): action,
        field!(ActionNotAllowed.reason): reason,
    });
    if let Some(available) = available {
        details[field!(ActionNotAllowed.currently_available_actions)] = json!(available);
    }
    Error::new(ErrorCode::ActionNotAllowed, format!("{action} {why}"))
        .recovery(recovery)
        .details(details)
}
