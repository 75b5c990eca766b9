//! The buyer's rights to change a buy, as a proposal states them.

use std::collections::HashSet;

use super::Plan;
use crate::domain::buy::actions::Supported;
use crate::domain::buy::{BuyRecord, Revision, SellerChange};
use crate::types::{
    CanonicalMediaBuyActionKind as Kind, ChangeTerm, CommercialTerms, MediaBuyAvailableAction,
    PackageId, Product, ProductPurchase,
};

/// The change terms for `purchases` of `products`. `supported` is none if the agent changes no buys.
pub(crate) fn of<'a>(
    purchases: &[ProductPurchase],
    products: impl IntoIterator<Item = &'a Product>,
    supported: Option<&Supported>,
) -> Option<Vec<ChangeTerm>> {
    let currency = &purchases.first()?.pricing.as_ref()?.currency;
    supported?.change_terms(&products.into_iter().collect::<Vec<_>>(), currency)
}

/// Gives a draft the change terms of its products, which are among those `offered`.
pub(crate) fn state<'a>(
    draft: &mut Plan,
    offered: impl Iterator<Item = &'a Product> + Clone,
    supported: Option<&Supported>,
) -> crate::Result<()> {
    let products = draft.product_ids().map(|id| offered.clone().find(|own| own.product_id == *id));
    let products: Option<Vec<_>> = products.collect();
    let change_terms = products.and_then(|all| of(&draft.terms().purchases, all, supported));
    if change_terms == draft.terms().change_terms {
        return Ok(());
    }
    let mut terms = draft.terms().clone();
    terms.change_terms = change_terms;
    draft.set_terms(terms)
}

/// The term for the action of this name.
pub(crate) fn find<'a>(terms: &'a CommercialTerms, action: &str) -> Option<&'a ChangeTerm> {
    terms.change_terms.iter().flatten().find(|term| term.action.as_str() == action)
}

/// The id of the term that `entry` offers `action` under. A handler's own list may differ from the terms.
pub(super) fn id_for(
    terms: &CommercialTerms,
    action: &str,
    entry: &MediaBuyAvailableAction,
) -> Option<String> {
    let term = find(terms, action)?;
    let agrees =
        term.service_mode.as_str() == entry.mode.as_str() && term.processing_sla == entry.sla;
    agrees.then(|| term.term_id.clone())
}

/// Whether `buy` has come from the terms of `plan` to those `in_force` only by controls that its change terms allow.
///
/// `packages` has the package of each purchase that is in force.
pub(super) fn were_exercised(
    plan: &Plan,
    (in_force, packages): (&CommercialTerms, &[PackageId]),
    buy: &BuyRecord,
) -> bool {
    let Some(rights) = &plan.terms().change_terms else { return false };
    let mut expected = plan.terms().clone();
    let allows = |actions: &[Kind]| rights.iter().any(|term| actions.contains(&term.action));
    if allows(&[Kind::RemovePackages]) {
        let left: HashSet<_> = packages.iter().collect();
        let mut kept = plan.packages.iter().map(|id| left.contains(id));
        expected.purchases.retain(|_| kept.next().unwrap_or_default());
        carry!(in_force => expected: total_budget);
    }
    macro_rules! controlled {
        ($([$($action:ident),+] $($of_buy:ident)? / $($of_purchase:ident)?;)+) => {$(
            if allows(&[$(Kind::$action),+]) {
                $(carry!(in_force => expected: $of_buy);)?
                $(for (own, now) in expected.purchases.iter_mut().zip(&in_force.purchases) {
                    carry!(now => own: $of_purchase);
                })?
            }
        )+};
    }
    controlled! {
        [IncreaseBudget, DecreaseBudget, ReallocateBudget] total_budget / budget;
        [UpdateBudgetAllocation] / min_spend_target;
        [UpdatePacing] pacing / pacing;
        [UpdateBidding] bidding / bidding;
        [UpdateTargeting, UpdateFrequencyCaps] / targeting_overlay;
        [UpdateMediaBuyFrequencyCap] frequency_cap /;
    }
    expected == *in_force && is_changed_by_buyer(buy, plan.accepted_revision)
}

/// Whether the buyer has changed a buy since the revision `since`, and the seller has changed only its status.
fn is_changed_by_buyer(buy: &BuyRecord, since: i64) -> bool {
    let later = buy.history.iter().filter(|entry| entry.revision > since);
    let (sellers, buyers): (Vec<&Revision>, Vec<_>) = later.partition(|own| own.actor == "seller");
    !buyers.is_empty() && sellers.iter().all(|own| own.action == SellerChange::Status.name())
}
