//! What the products of a buy allow together, and those rights as a proposal's change terms.

use super::{Supported, bounds, covers, frequency_caps, rank};
use crate::domain::buy::BuyRecord;
use crate::domain::buy::status;
use crate::types::{
    CanonicalMediaBuyActionKind as Kind, ChangeTerm, ChangeTermConstraints,
    MediaBuyActionMode as Mode, MediaBuyAvailableAction, MediaBuyAvailableActionId as Action,
    MediaBuyStatus, Product, ProductAllowedAction,
};

/// The `allowed_actions` of each product that declares them.
pub(super) struct Rights<'a>(Vec<&'a [ProductAllowedAction]>);

/// An action that all of the products allow, with each one's entry for it.
pub(super) struct Right<'a> {
    action: &'a Action,
    entries: Vec<&'a ProductAllowedAction>,
}

/// The item that is for `action` itself, or else the first for a coarse action that covers it.
pub(super) fn governing<'a, T>(
    items: &'a [T],
    action: &Action,
    of: impl Fn(&T) -> &Action,
) -> Option<&'a T> {
    let exact = items.iter().find(|item| of(item) == action);
    exact.or_else(|| items.iter().find(|item| covers(of(item), action)))
}

impl<'a> Rights<'a> {
    /// There are none if no product declares its actions, and then nothing is ruled out.
    pub fn of(products: impl IntoIterator<Item = &'a Product>) -> Option<Rights<'a>> {
        let each = products.into_iter().filter_map(|own| own.allowed_actions.as_deref());
        Some(Rights(each.collect())).filter(|rights| !rights.0.is_empty())
    }

    pub fn get(&self, action: &'a Action) -> Option<Right<'a>> {
        let entries = self.0.iter().map(|&own| governing(own, action, |entry| &entry.action));
        Some(Right { action, entries: entries.collect::<Option<_>>()? })
    }

    /// The right to each action that one of the products names.
    pub fn all(&self) -> Vec<Right<'a>> {
        let mut named: Vec<&Action> = Vec::new();
        for entry in self.0.iter().copied().flatten() {
            if !named.contains(&&entry.action) {
                named.push(&entry.action);
            }
        }
        named.into_iter().filter_map(|action| self.get(action)).collect()
    }
}

impl<'a> Right<'a> {
    pub fn holds_in(&self, status: &MediaBuyStatus) -> bool {
        let lists = |entry: &&ProductAllowedAction| {
            entry.allowed_statuses.as_ref().is_none_or(|own| own.contains(status))
        };
        !status::is_terminal(status) && self.entries.iter().all(lists)
    }

    /// A buy that is paused before it starts keeps its pending status, and may be resumed as a paused one may.
    pub fn holds_for(&self, buy: &BuyRecord) -> bool {
        let waits_paused = buy.paused && status::is_pending(buy.status());
        self.holds_in(buy.status())
            || (waits_paused
                && *self.action == Action::Resume
                && self.holds_in(&MediaBuyStatus::Paused))
    }

    /// The action as the most demanding of the products offers it.
    pub fn available(&self) -> Option<MediaBuyAvailableAction> {
        let strictest = self.entries.iter().max_by_key(|entry| entry.modes.first().map(rank))?;
        let mode = strictest.modes.first()?.clone();
        let mut action = MediaBuyAvailableAction::new(self.action.clone(), mode);
        (action.sla, action.terms_ref) = (strictest.sla.clone(), strictest.terms_ref.clone());
        Some(action)
    }

    pub fn bounds(&self) -> impl Iterator<Item = &'a ChangeTermConstraints> {
        self.entries.iter().filter_map(|&entry| entry.constraints.as_deref())
    }

    /// The statuses in which it holds, unless that is all in which a buy can change.
    fn statuses(&self) -> Option<Vec<&'a MediaBuyStatus>> {
        let listed = self.entries.iter().find_map(|&entry| entry.allowed_statuses.as_ref())?;
        Some(listed.iter().filter(|status| self.holds_in(status)).collect())
    }

    /// The right as a term, if one term can state it and the SDK can keep to that. The handler
    /// needs at least the mode `least`.
    fn term(&self, least: &Mode, currency: &str) -> Option<ChangeTerm> {
        let MediaBuyAvailableAction { mode, sla, terms_ref, .. } = self.available()?;
        let mode = std::cmp::max_by_key(least.clone(), mode, rank);
        let bound = self.bounds().next();
        let is_exact = rank(&mode) <= rank(&Mode::SellerManaged)
            && self.entries.iter().all(|own| own.sla == sla && own.terms_ref == terms_ref)
            && terms_ref.as_ref().is_none_or(|own| (1..=TERMS_REF).contains(&own.chars().count()))
            && self.bounds().all(|own| Some(own) == bound)
            && bound.is_none_or(|bound| bounds::is_enforced(bound, self.action, currency));
        let action = self.action.as_str();
        let mut term = ChangeTerm::new(format!("change_{action}"), action, mode.as_str());
        let named = |all: Vec<&MediaBuyStatus>| all.iter().map(|own| own.as_str().into()).collect();
        term.allowed_statuses = self.statuses().map(named);
        (term.processing_sla, term.terms_ref) = (sla, terms_ref);
        term.constraints = bound.cloned().map(Box::new);
        is_exact.then_some(term)
    }
}

/// The most characters in a term's `terms_ref`.
const TERMS_REF: usize = 1000;

impl Supported {
    /// The change terms of a buy of `products`: each action that they allow and the handler can do.
    ///
    /// A list of terms denies each right that it leaves out, so there is none unless it can state them all.
    /// Nor is there one with no bounds. `available_actions` says as much, and a client of a 3.2 prerelease refuses terms.
    pub fn change_terms(&self, products: &[&Product], currency: &str) -> Option<Vec<ChangeTerm>> {
        let rights = Rights::of(products.iter().copied())?;
        let named = rights.all();
        let mut terms = Vec::new();
        for (action, least) in &self.0 {
            let has_term = !matches!(Kind::from(action.as_str()), Kind::Unrecognized(_));
            let right = governing(&named, action, |right| right.action).and(rights.get(action));
            let right = right.filter(|right| {
                has_term
                    && right.statuses().is_none_or(|statuses| !statuses.is_empty())
                    && frequency_caps::is_possible(action, products)
            });
            if let Some(right) = right {
                terms.push(right.term(least, currency)?);
            }
        }
        Some(terms).filter(|terms| terms.iter().any(|term| term.constraints.is_some()))
    }
}
