//! What an update means: what overrides what, whether the buy can take it, and its effect on the record.

use std::collections::HashSet;
use std::mem::{replace, take};

use jiff::Timestamp;
use serde_json::json;

use super::{BuyRecord, PackageRecord, dates, status};
use crate::domain::targeting;
use crate::types::json::Doc;
use crate::types::{
    CanceledBy, DateTime, ErrorCode, MediaBuyCancellation, MediaBuyId, MediaBuyStatus, Package,
    PackageCancellation, PackageUpdate, UpdateMediaBuyRequest, Warning, WarningCode,
    WarningResource, WarningResourceType, Wire,
};
use crate::{Error, Result};

/// The fields of an update, or of one of its packages, that change nothing by themselves.
pub(crate) const NO_CHANGE: [&str; 12] = [
    field!(UpdateMediaBuyRequest.account),
    field!(UpdateMediaBuyRequest.media_buy_id),
    field!(PackageUpdate.package_id),
    field!(UpdateMediaBuyRequest.revision),
    field!(UpdateMediaBuyRequest.idempotency_key),
    field!(UpdateMediaBuyRequest.governance_context),
    field!(UpdateMediaBuyRequest.push_notification_config),
    field!(UpdateMediaBuyRequest.context),
    field!(UpdateMediaBuyRequest.ext),
    field!(UpdateMediaBuyRequest.adcp_version),
    field!(UpdateMediaBuyRequest.adcp_major_version),
    field!(UpdateMediaBuyRequest.cancellation_reason),
];

/// Marks a handler's response whose change no upstream has made, for the overlay to hold.
pub(crate) const CONFIRMED_AT_ONCE: &str = "confirmed_at_once";

/// The names of the fields that an update, or one of its packages, changes.
pub(crate) fn changed_fields(part: &impl Wire) -> Vec<String> {
    let text = part.to_vec();
    let Ok(doc) = Doc::parse_written(&text) else { return Vec::new() };
    let names = doc.root().entries().map(|(name, _)| name);
    names.filter(|name| !NO_CHANGE.contains(name)).map(str::to_owned).collect()
}

/// Whether an update changes nothing of the buy or of any package.
pub(crate) fn is_empty(change: &UpdateMediaBuyRequest) -> bool {
    changed_fields(change).iter().all(|name| name == field!(UpdateMediaBuyRequest.packages))
        && change
            .packages
            .iter()
            .flatten()
            .all(|own| changed_fields(own).is_empty() && own.context.is_none())
}

/// Removes what a cancellation overrides, and gives the warnings that say so.
pub(crate) fn give_cancellation_precedence(change: &mut UpdateMediaBuyRequest) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if change.canceled.is_some() {
        let buy = WarningResource::new(WarningResourceType::MediaBuy);
        warnings.extend(overridden(&*change, &change.media_buy_id, buy));
        let bare = UpdateMediaBuyRequest::new(change.account.clone(), &change.media_buy_id);
        let mut whole = replace(change, bare);
        macro_rules! keep {
            ($($field:ident),+) => { $(change.$field = take(&mut whole.$field);)+ };
        }
        keep!(canceled, cancellation_reason, revision, idempotency_key, governance_context);
        keep!(push_notification_config, context, ext, adcp_version, adcp_major_version);
    }
    for update in change.packages.iter_mut().flatten().filter(|own| own.canceled.is_some()) {
        let package =
            WarningResource::new(WarningResourceType::Package).package_id(&update.package_id);
        warnings.extend(overridden(&*update, &change.media_buy_id, package));
        let whole = replace(update, PackageUpdate::new(&update.package_id));
        (update.canceled, update.cancellation_reason) = (whole.canceled, whole.cancellation_reason);
        (update.context, update.ext) = (whole.context, whole.ext);
    }
    warnings
}

fn overridden(part: &impl Wire, buy: &MediaBuyId, resource: WarningResource) -> Option<Warning> {
    let mut ignored = changed_fields(part);
    ignored.retain(|name| name != field!(UpdateMediaBuyRequest.canceled));
    let message = "A cancellation overrides the other fields.";
    (!ignored.is_empty()).then(|| {
        Warning::new(WarningCode::FieldsIgnoredDueToPrecedence, message, resource.media_buy_id(buy))
            .details(json!({ "ignored_fields": ignored }))
    })
}

/// Refuses a change to a buy that has ended, or that is no longer at the revision which the buyer read.
pub(crate) fn check_state(
    buy: &BuyRecord,
    change: &UpdateMediaBuyRequest,
    now: Timestamp,
) -> Result<()> {
    if *buy.status() == MediaBuyStatus::Canceled && change.canceled.is_some() {
        let error = Error::new(ErrorCode::NotCancellable, "the buy is already canceled");
        return Err(error.at(pointer!(UpdateMediaBuyRequest.canceled)));
    }
    check_running(buy)?;
    if let Some(expected) = change.revision.filter(|expected| *expected != buy.revision()) {
        return Err(Error::new(ErrorCode::Conflict, "the buy has changed since that revision")
            .at(pointer!(UpdateMediaBuyRequest.revision))
            .suggestion("read the buy again, and send the change with its present revision and a new idempotency_key")
            .details(json!({
                field!(Conflict.resource_id): buy.id(),
                field!(Conflict.expected_version): expected,
                field!(Conflict.current_version): buy.revision(),
            })));
    }
    let (places, mut named) = (buy.places(), HashSet::new());
    for (index, update) in change.packages.iter().flatten().enumerate() {
        let open = match places.get(&update.package_id) {
            None => Err(Error::new(ErrorCode::PackageNotFound, "the buy has no such package")),
            Some(at) if !named.insert(at) => {
                Err(Error::new(ErrorCode::InvalidRequest, "this package is named twice"))
            }
            Some(at) => check_package(buy, &buy.packages[*at], update, now),
        };
        open.map_err(|error| error.at(pointer!(UpdateMediaBuyRequest.packages[index].package_id)))?;
    }
    Ok(())
}

pub(crate) fn check_running(buy: &BuyRecord) -> Result<()> {
    let status = buy.status();
    if !status::is_terminal(status) {
        return Ok(());
    }
    let error =
        Error::new(ErrorCode::InvalidState, format!("the buy is {status}, and cannot change"));
    Err(error.details(json!({ field!(MediaBuyState.status): status })))
}

/// Whether one of the buy's packages can still take `update`.
pub(crate) fn check_package(
    buy: &BuyRecord,
    own: &PackageRecord,
    update: &PackageUpdate,
    now: Timestamp,
) -> Result<()> {
    let deadline = own.package.creative_deadline.as_ref().or(buy.state.creative_deadline.as_ref());
    let late = (update.creatives.is_some() || update.creative_assignments.is_some())
        && deadline.and_then(|end| end.timestamp().ok()).is_some_and(|end| end < now);
    let (code, fault) = match own.is_canceled() {
        true if update.canceled.is_some() => {
            (ErrorCode::NotCancellable, "the package is already canceled")
        }
        true => (ErrorCode::InvalidState, "the package is canceled"),
        false if late => {
            (ErrorCode::CreativeDeadlineExceeded, "the package's creative deadline has passed")
        }
        false => return Ok(()),
    };
    Err(Error::new(code, fault))
}

/// What the buy's history calls a change.
pub(crate) fn name(change: &UpdateMediaBuyRequest) -> &'static str {
    match change.paused {
        _ if change.canceled.is_some() => "canceled",
        Some(true) => "paused",
        Some(false) => "resumed",
        None if change.total_budget.is_some() || !change.daily_budget_cap.is_absent() => {
            "updated_budget"
        }
        None if change.start_time.is_some() || change.end_time.is_some() => "updated_dates",
        None if change.packages.is_some() || change.new_packages.is_some() => "updated_packages",
        None => "updated",
    }
}

/// Gives `$kept` each of these fields that `$change` sets, and each of those after the semicolon that it sets or clears.
macro_rules! patch {
    ($kept:expr, $change:expr; $($field:ident),+; $($clearable:ident),+) => {
        $(if $change.$field.is_some() {
            $kept.$field.clone_from(&$change.$field);
        })+
        $($change.$clearable.clone().apply_to(&mut $kept.$clearable);)+
    };
}

/// Applies an update to a package. Applied to an empty one, it gives the fields that the update sets.
pub(crate) fn apply_to_package(package: &mut Package, update: &PackageUpdate, now: &DateTime) {
    if update.bidding.value().is_some() {
        package.bid_price = None;
    } else if update.bid_price.is_some() {
        package.bidding = None;
    }
    patch!(package, update; pacing, bid_price, impressions, start_time, end_time, paused, canceled,
        catalogs, optimization_goals, creative_assignments, context;
        budget, min_spend_target, daily_budget_cap, bidding);
    let was = package.targeting_overlay.take();
    let mut overlay = match &update.targeting_overlay {
        Some(patch) => targeting::merged(was.as_deref(), patch),
        None => was.map(|was| *was).unwrap_or_default(),
    };
    targeting::edit_keywords(&mut overlay, update);
    package.targeting_overlay = (!targeting::is_empty(&overlay)).then(|| Box::new(overlay));
    if update.canceled.is_some() {
        let mut cancellation = PackageCancellation::new(now, CanceledBy::Buyer);
        cancellation.reason.clone_from(&update.cancellation_reason);
        package.cancellation = Some(Box::new(cancellation));
    }
}

/// Applies all of a change but its new packages.
pub(crate) fn apply(buy: &mut BuyRecord, change: &UpdateMediaBuyRequest, now: &DateTime) {
    let (was, moved) =
        (buy.dates(), dates::moved(buy, change, now.timestamp().unwrap_or_default()));
    patch!(buy.state, change; name, end_time, budget_allocation, pacing;
        daily_budget_cap, frequency_cap, budget_cap_timezone, bidding);
    buy.state.start_time = moved.start.map(DateTime::from).or(buy.state.start_time.take());
    for own in &mut buy.packages {
        // A package that had the date of a buy that has shrunk now has its new one.
        let dates = own.dates();
        own.package.start_time.take_if(|_| dates.start == was.start && moved.start > was.start);
        own.package
            .end_time
            .take_if(|_| dates.end == was.end && moved.end.is_some() && moved.end < was.end);
    }
    if let Some(total) = &change.total_budget {
        (buy.state.total_budget, buy.reported) = (total.amount, false);
    }
    if let Some(recipient) = &change.invoice_recipient {
        buy.billing.invoice(recipient);
    }
    let places = buy.places();
    for update in change.packages.iter().flatten() {
        let Some(own) = places.get(&update.package_id).map(|at| &mut buy.packages[*at]) else {
            continue;
        };
        apply_to_package(&mut own.package, update, now);
        // Until the upstream is read again, it has what its handler has just been given.
        own.placed.take_if(|_| update.creative_assignments.is_some());
        buy.reported &= update.budget.is_absent();
        if let Some(offer) = own.offer.filter(|_| update.targeting_overlay.is_some()) {
            let overlay = own.package.targeting_overlay.as_deref();
            let resolution =
                overlay.and_then(|own| targeting::resolution(&buy.offers[offer].product, own));
            own.package.targeting_resolution = resolution.map(Box::new);
        }
    }
    buy.paused = change.paused.unwrap_or(buy.paused);
    match (buy.status(), change.paused) {
        // A read may have seen the upstream's cancellation before the buyer's own task ended.
        (MediaBuyStatus::Canceled, _) if change.canceled.is_some() => {
            if let Some(seen) = &mut buy.state.cancellation {
                seen.canceled_by = CanceledBy::Buyer;
                seen.reason = seen.reason.take().or(change.cancellation_reason.clone());
            }
        }
        (status, _) if status::is_terminal(status) => {}
        _ if change.canceled.is_some() => {
            let mut cancellation = MediaBuyCancellation::new(now, CanceledBy::Buyer);
            cancellation.reason.clone_from(&change.cancellation_reason);
            buy.state.cancellation = Some(Box::new(cancellation));
            buy.enter(MediaBuyStatus::Canceled, CanceledBy::Buyer, now);
        }
        (MediaBuyStatus::Active, Some(true)) => {
            buy.enter(MediaBuyStatus::Paused, CanceledBy::Buyer, now)
        }
        (MediaBuyStatus::Paused, Some(false)) => {
            buy.enter(MediaBuyStatus::Active, CanceledBy::Buyer, now)
        }
        _ => {}
    }
}
