//! Keeps a media buy and its accepted terms in step, whichever of the two has changed.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{Plan, budget, change_terms, instant, purchase, start_of};
use crate::Result;
use crate::domain::Money;
use crate::domain::buy::actions::Supported;
use crate::domain::buy::budgets::on_wire;
use crate::domain::buy::{BuyRecord, PackageRecord};
use crate::types::{
    AccountRef, CanonicalProposalKind, CommercialTerms, DateTime, MediaBuyState, Nullable, Pacing,
    PackageId, PackageUpdate, ProductPurchase, StartTiming, UpdateMediaBuyRequest,
};

pub(crate) fn by_id(buy: &BuyRecord) -> HashMap<&PackageId, &PackageRecord> {
    buy.packages.iter().map(|own| (&own.package.package_id, own)).collect()
}

fn same_amount(one: Option<f64>, other: Option<f64>, currency: &str) -> bool {
    let money = |amount: Option<f64>| Money::rounded(amount?, currency).ok();
    money(one) == money(other)
}

fn same_time(one: Option<&DateTime>, other: Option<&DateTime>) -> bool {
    one.and_then(instant) == other.and_then(instant)
}

/// The update that brings `buy` to the terms of `plan`, at the revision that those were drafted on.
pub(crate) fn update(plan: &Plan, buy: &BuyRecord, account: AccountRef) -> UpdateMediaBuyRequest {
    let terms = plan.terms();
    let packages = by_id(buy);
    let buy = &buy.state;
    let mut changes = Vec::new();
    for (purchase, id) in terms.purchases.iter().zip(&plan.packages) {
        let package = packages.get(id).map(|own| &own.package);
        let mut change = PackageUpdate::new(id);
        if let Some(budget) = purchase.budget
            && !same_amount(Some(budget), package.and_then(|own| own.budget), &buy.currency)
        {
            change.budget = Nullable::Value(budget);
        }
        // A package that ends with its buy follows the buy's end.
        let end = package.and_then(|own| own.end_time.as_ref());
        let follows = same_time(end, buy.end_time.as_ref())
            && same_time(purchase.end_time.as_ref(), Some(&terms.end_time));
        if end.is_some() && !follows && !same_time(end, purchase.end_time.as_ref()) {
            change.end_time.clone_from(&purchase.end_time);
        }
        if change != PackageUpdate::new(id) {
            changes.push(change);
        }
    }
    let mut update = UpdateMediaBuyRequest::new(account, &buy.media_buy_id);
    update.revision = plan.proposal.base_media_buy_revision;
    if buy.frequency_cap.is_some() && terms.frequency_cap.is_none() {
        update.frequency_cap = Nullable::Null;
    }
    // An amendment that changes nothing still states its end, since an update must state something.
    let idle = changes.is_empty() && update.frequency_cap.is_absent();
    if idle || !same_time(Some(&terms.end_time), buy.end_time.as_ref()) {
        update.end_time = Some(terms.end_time.clone());
    }
    update.packages = Some(changes).filter(|changes| !changes.is_empty());
    update
}

/// The accepted successor of `plan`, if the commercial terms of `buy` have changed since it was accepted.
///
/// A pause, a daily cap and a creative are no commercial terms, and a control within a change term is part of the deal.
pub(crate) fn advanced(
    plan: &Plan,
    buy: &BuyRecord,
    supported: Option<&Supported>,
    now: Timestamp,
) -> Result<Option<Plan>> {
    let Some((mut terms, packages)) = in_force(plan, buy) else { return Ok(None) };
    if change_terms::were_exercised(plan, (&terms, &packages), buy) {
        return Ok(None);
    }
    terms.daily_budget_cap = buy.state.daily_budget_cap;
    // The product of a package that was added may allow less than the others.
    if terms.change_terms.is_some() {
        let products = buy.offers.iter().map(|offer| &*offer.product);
        terms.change_terms = change_terms::of(&terms.purchases, products, supported);
    }
    let mut next = plan.successor(terms, Vec::new(), now)?;
    next.packages = packages;
    next.proposal.proposal_kind = CanonicalProposalKind::MediaBuyUpdate;
    next.proposal.base_media_buy_revision = Some(buy.revision() - 1);
    next.proposal.expires_at = None;
    next.accept(buy.id(), buy.revision(), now);
    Ok(Some(next))
}

/// An accepted plan with the controls that the buyer has made since. An amendment starts from this, so as to undo none.
pub(crate) fn as_controlled(mut plan: Plan, buy: &BuyRecord) -> Result<Plan> {
    if let Some((terms, packages)) = in_force(&plan, buy) {
        plan.set_terms(terms)?;
        plan.packages = packages;
    }
    Ok(plan)
}

/// The terms that a buy has now, with the package of each purchase, if they differ from those of `plan`.
fn in_force(plan: &Plan, record: &BuyRecord) -> Option<(CommercialTerms, Vec<PackageId>)> {
    let buy = &record.state;
    if record.revision() <= plan.accepted_revision.max(1) {
        return None;
    }
    let was = plan.terms();
    let accepted_at = plan.proposal.accepted_at.as_ref().and_then(instant);
    // A start of `asap` has not moved when it turns out to be the time of the booking.
    let asap_until = accepted_at.filter(|_| start_of(&was.start_time).is_none());
    let is_moved = |start: &&DateTime| asap_until.is_none_or(|until| instant(start) > Some(until));

    let mut packages = by_id(record);
    let mut lines = Vec::new();
    for (purchase, id) in was.purchases.iter().zip(&plan.packages) {
        lines.push((id, purchase.clone(), packages.remove(id)));
    }
    for added in record.packages.iter().filter(|own| packages.contains_key(&own.package.package_id))
    {
        if let Some((offer, price)) = record.offer(added).zip(record.price(added))
            && let Ok(purchase) = purchase::inherited(&offer.product, price)
        {
            lines.push((&added.package.package_id, purchase, Some(added)));
        }
    }
    let gone: HashSet<_> = record.gone.iter().map(|own| &own.package.package_id).collect();
    lines.retain(|(id, _, package)| package.map_or(!gone.contains(id), |own| !own.is_canceled()));

    let mut terms = was.clone();
    follow_buy(&mut terms, buy, buy.start_time.as_ref().filter(is_moved));
    for (_, purchase, package) in &mut lines {
        if same_time(purchase.end_time.as_ref(), Some(&was.end_time)) {
            follow_time(&mut purchase.end_time, Some(&terms.end_time));
        }
        if let Some(package) = package {
            let start = package.package.start_time.as_ref().or(buy.start_time.as_ref());
            let start = start.filter(|start| is_moved(start) || purchase.start_time.is_none());
            follow_time(&mut purchase.start_time, start);
            follow_package(purchase, package, record);
        }
        purchase.end_time.get_or_insert_with(|| terms.end_time.clone());
    }
    // Terms have at least one purchase, so those of a buy with no package left keep their last.
    let mut bound = plan.packages.clone();
    if !lines.is_empty() {
        (bound, terms.purchases) = lines.into_iter().map(|(id, own, _)| (id.clone(), own)).unzip();
    }
    (terms != *was).then_some((terms, bound))
}

fn follow_buy(terms: &mut CommercialTerms, buy: &MediaBuyState, start: Option<&DateTime>) {
    if let Some(start) = start.filter(|start| instant(start) != start_of(&terms.start_time)) {
        terms.start_time = StartTiming::At(start.clone());
    }
    if let Some(end) = buy.end_time.as_ref().filter(|end| instant(end) != instant(&terms.end_time))
    {
        terms.end_time = end.clone();
    }
    if let Ok(total) = Money::rounded(buy.total_budget, &buy.currency)
        && budget::total_of(terms).is_some_and(|was| was != total)
    {
        terms.total_budget = Some(on_wire(total));
    }
    follow_pacing(&mut terms.pacing, buy.pacing.as_ref());
    carry!(buy => terms: frequency_cap, bidding);
}

fn follow_package(purchase: &mut ProductPurchase, own: &PackageRecord, buy: &BuyRecord) {
    let package = &own.package;
    let currency = &buy.state.currency;
    if package.budget.is_some() && !same_amount(purchase.budget, package.budget, currency) {
        purchase.budget = package.budget;
    }
    purchase.impressions = package.impressions.or(purchase.impressions);
    follow_time(&mut purchase.end_time, package.end_time.as_ref());
    follow_pacing(&mut purchase.pacing, package.pacing.as_ref());
    carry!(package => purchase: bidding, min_spend_target);
    // A configured product carries its targeting itself.
    let configured = buy.offer(own).and_then(|offer| offer.targeting.as_deref());
    if purchase.targeting_overlay.is_some() || package.targeting_overlay.as_deref() != configured {
        purchase.targeting_overlay.clone_from(&package.targeting_overlay);
    }
}

fn follow_time(term: &mut Option<DateTime>, in_force: Option<&DateTime>) {
    if in_force.is_some() && !same_time(term.as_ref(), in_force) {
        *term = in_force.cloned();
    }
}

/// Terms that state no pacing mean the even one.
fn follow_pacing(term: &mut Option<Pacing>, in_force: Option<&Pacing>) {
    if in_force.is_some_and(|pacing| pacing != term.as_ref().unwrap_or(&Pacing::Even)) {
        *term = in_force.cloned();
    }
}
