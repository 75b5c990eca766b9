//! Revises a proposal by typed constraints. Free text is for people, and is never acted on.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;

use super::drafting::{FLIGHT, Pick, is_in};
use super::{Plan, Proposals, budget, instant, later, start_of};
use crate::domain::Money;
use crate::domain::buy::budgets::on_wire;
use crate::domain::discovery::configured::has_expired;
use crate::domain::offer::Offer;
use crate::domain::targeting::{self, frequency};
use crate::types::{
    CommercialTerms, DateTime, ErrorCode, MediaBuyCapabilitiesProposalRefinementSupportedDimension,
    ProductChangeMapItem as Change, ProductId, ProposalBudgetConstraint, ProposalRefinement,
    ProposalRefinementConstraintsFlight, ProposalRefinementReason as Reason, RefineProposalsResult,
    RefineProposalsResultOutcome as Outcome, StartTiming, UnsupportedRefinementDimension, Wire,
};
use crate::{Error, Result};

type Dimension = MediaBuyCapabilitiesProposalRefinementSupportedDimension;

pub(crate) const DIMENSIONS: [Dimension; 4] =
    [Dimension::TotalBudget, Dimension::Flight, Dimension::ProductChanges, Dimension::Alternatives];
pub(crate) const MAX_ALTERNATIVES: i64 = 4;

/// Refuses the refinement at `index` if it is unsound, or in none of the [`DIMENSIONS`].
pub(crate) fn validate(entry: &ProposalRefinement, index: usize) -> Result<()> {
    macro_rules! at {
        ($($field:ident).+) => { pointer!(RefineProposalsRequest.refinements[index].$($field).+) };
    }
    let constraints = entry.constraints.as_deref();
    let total = constraints.and_then(|own| own.total_budget.as_ref());
    if total.and_then(|own| own.min.zip(own.max)).is_some_and(|(min, max)| min > max) {
        return Err(Error::invalid(at!(constraints.total_budget.min), "min is more than max"));
    }
    if entry.alternatives.as_ref().is_some_and(|own| own.count > MAX_ALTERNATIVES) {
        let message = format!("this seller drafts at most {MAX_ALTERNATIVES} alternatives");
        return Err(Error::new(ErrorCode::ValidationError, message).at(at!(alternatives.count)));
    }
    let (dimension, at) = match constraints {
        Some(own) if own.cpm.is_some() => (Dimension::Cpm, at!(constraints.cpm)),
        Some(own) if own.impressions.is_some() => {
            (Dimension::Impressions, at!(constraints.impressions))
        }
        _ if entry.criteria.is_some() => (Dimension::Criteria, at!(criteria)),
        _ => return Ok(()),
    };
    let supported = DIMENSIONS.map(|own| own.to_string());
    let details = UnsupportedRefinementDimension::new(dimension.as_str(), supported);
    let message = "this seller does not refine proposals in this dimension";
    Err(Error::new(ErrorCode::UnsupportedFeature, message).at(at).details(details.to_value()))
}

/// The result for a proposal that cannot be revised or finalized.
pub(crate) fn unable(source: &Plan, code: Reason, reason: &str) -> RefineProposalsResult {
    RefineProposalsResult::new(source.id(), Outcome::Unable).reason_code(code).reason(reason)
}

/// Revises one proposal.
pub(crate) struct Reviser<'a> {
    pub settings: &'a Proposals,
    pub source: &'a Plan,
    /// The products that it has, and those that the buyer wants in it.
    pub offers: &'a HashMap<ProductId, Offer>,
    /// Whether the seller can book a buy that starts on a date.
    pub can_schedule: bool,
    pub now: Timestamp,
}

/// How soon a proposal starts that was to start `asap`, and must name a date.
const NOTICE: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

/// The terms of a proposal as they are being revised.
struct Revision {
    terms: CommercialTerms,
    fingerprints: Vec<String>,
}

impl Reviser<'_> {
    /// The drafts that `entry` asks for, and its result without them.
    ///
    /// Each alternative to the first draft lacks one of its products, and meets the same constraints.
    pub fn revise(&self, entry: &ProposalRefinement) -> Result<(Vec<Plan>, RefineProposalsResult)> {
        if let Some(barred) = self.barred_by_cap(entry) {
            let reason = "These products cannot share the proposal's frequency cap.";
            let mut result = unable(self.source, Reason::ConstraintUnsatisfiable, reason);
            result.unsatisfied_product_changes = Some(barred);
            return Ok((Vec::new(), result));
        }
        let (first, mut result) = self.draft(entry)?;
        let count = entry.alternatives.as_ref().map_or(1, |own| own.count.max(1) as usize);
        let named = |id: &str| entry.product_changes.iter().any(|all| all.contains_key(id));
        let free = first.product_ids().filter(|id| !self.source.has_buy() && !named(id));
        let free: Vec<String> = free.map(ToString::to_string).collect();
        let mut drafts = vec![first];
        for id in free.into_iter().rev() {
            if drafts.len() == count {
                break;
            }
            let mut without = entry.clone();
            without.product_changes.get_or_insert_default().insert(id, Change::Omit);
            let (other, outcome) = self.draft(&without)?;
            if outcome.unsatisfied_constraints == result.unsatisfied_constraints
                && outcome.unsatisfied_product_changes == result.unsatisfied_product_changes
                && drafts.iter().all(|known| known.terms() != other.terms())
            {
                drafts.push(other);
            }
        }
        if drafts.len() < count && result.reason_code != Some(Reason::ConstraintUnsatisfiable) {
            result.outcome = Outcome::Partial;
            result = result.reason_code(Reason::AlternativesUnavailable);
            result = result.reason("The products make no more distinct mixes.");
        }
        Ok((drafts, result))
    }

    /// The products that `entry` would add, and that cannot share the frequency cap which it keeps.
    fn barred_by_cap(&self, entry: &ProposalRefinement) -> Option<BTreeMap<String, Change>> {
        let is_kept = entry.remove_media_buy_frequency_cap != Some(true);
        let cap = self.source.terms().frequency_cap.as_deref().filter(|_| is_kept)?;
        let mut changes = entry.product_changes.clone()?;
        changes.retain(|id, change| {
            let offer = self.offers.get(id.as_str());
            *change == Change::Include
                && self.source.product_ids().all(|own| own.as_str() != id.as_str())
                && offer.is_some_and(|own| !frequency::can_share(&own.product, cap))
        });
        Some(changes).filter(|barred| !barred.is_empty())
    }

    fn draft(&self, entry: &ProposalRefinement) -> Result<(Plan, RefineProposalsResult)> {
        let source = self.source;
        let mut revision =
            Revision { terms: source.terms().clone(), fingerprints: source.fingerprints.clone() };
        let unmade = self.change_products(&mut revision, entry.product_changes.as_ref());
        let terms = &mut revision.terms;
        let recomposed =
            !terms.purchases.iter().map(|own| &own.product_id).eq(source.product_ids());

        let constraints = entry.constraints.as_deref();
        let mut unmet = Vec::new();
        let total = constraints.and_then(|own| own.total_budget.as_deref());
        if !self.change_budget(terms, total, recomposed)? {
            unmet.push(field!(ProposalRefinementConstraints.total_budget).to_owned());
        }
        let flight = constraints.and_then(|own| own.flight.as_deref());
        if flight.is_some_and(|wanted| !self.change_flight(terms, wanted)) {
            unmet.push(field!(ProposalRefinementConstraints.flight).to_owned());
        }
        let uncapped = entry.remove_media_buy_frequency_cap == Some(true);
        terms.frequency_cap.take_if(|_| uncapped);

        let typed = constraints.is_some() || entry.product_changes.is_some() || uncapped;
        let mut result = RefineProposalsResult::new(source.id(), Outcome::Partial);
        if !unmet.is_empty() || !unmade.is_empty() {
            result = result.reason_code(Reason::ConstraintUnsatisfiable);
            result =
                result.reason("The seller's minimums, products or calendar do not allow this.");
            result.unsatisfied_constraints = Some(unmet).filter(|all| !all.is_empty());
            result.unsatisfied_product_changes = Some(unmade).filter(|all| !all.is_empty());
        } else if entry.ask.is_some() && !typed {
            result = result.reason_code(Reason::Uninterpreted).reason(
                "This seller does not act on free text. Use constraints and product_changes.",
            );
        } else {
            let note = "The typed changes were made. This seller does not act on free text.";
            result.outcome = Outcome::Revised;
            result.suggestions = entry.ask.as_ref().map(|_| vec![note.to_owned()]);
        }
        Ok((source.successor(revision.terms, revision.fingerprints, self.now)?, result))
    }

    /// Includes and omits products, and gives the changes that it could not make. The products of
    /// a buy that exists stand.
    fn change_products(
        &self,
        revision: &mut Revision,
        changes: Option<&BTreeMap<String, Change>>,
    ) -> BTreeMap<String, Change> {
        let had: HashSet<&str> = self.source.product_ids().map(ProductId::as_str).collect();
        let mut changes: Vec<_> = changes.into_iter().flatten().collect();
        // Includes come first, so that a swap never leaves the proposal empty.
        changes.sort_by_key(|(_, change)| **change == Change::Omit);
        changes.retain(|(id, change)| {
            let made = match (change, had.contains(id.as_str())) {
                (Change::Include, true) | (Change::Omit, false) => true,
                _ if self.source.has_buy() => false,
                (Change::Include, false) => self.include(revision, id).is_some(),
                (Change::Omit, true) => omit(revision, id),
                _ => false,
            };
            !made
        });
        changes.into_iter().map(|(id, change)| (id.clone(), change.clone())).collect()
    }

    fn include(&self, revision: &mut Revision, id: &str) -> Option<()> {
        let first = revision.terms.purchases.first()?;
        // A configured product carries targeting that a plain one would not get.
        self.offers.get(&first.product_id).filter(|own| own.product.is_custom != Some(true))?;
        let currency = &first.pricing.as_ref()?.currency;
        let offer = self.offers.get(id).filter(|own| !has_expired(&own.product, self.now))?;
        if let Some(inherited) = &first.targeting_overlay {
            targeting::check(&offer.product, inherited, "").ok()?;
        }
        let pick = Pick::of(&offer.product, |price| is_in(price, currency))?;
        let mut purchase = pick.purchase;
        carry!(first => purchase: start_time, end_time, targeting_overlay);
        revision.terms.purchases.push(purchase);
        revision.fingerprints.push(pick.fingerprint);
        Some(())
    }

    /// Moves the total into the `wanted` range, and says whether it is there.
    fn change_budget(
        &self,
        terms: &mut CommercialTerms,
        wanted: Option<&ProposalBudgetConstraint>,
        recomposed: bool,
    ) -> Result<bool> {
        let Some(was) = budget::total_of(terms) else { return Ok(wanted.is_none()) };
        let currency = was.currency();
        let range = wanted.filter(|wanted| wanted.currency == currency);
        let range = range.map(|wanted| budget::range(wanted.min, wanted.max, currency));
        let minimum = self.settings.minimum_in(currency).min(was.minor());
        let floor = budget::least_of_all(&terms.purchases).max(minimum);
        let weights = budget::weights(&terms.purchases).filter(|_| !recomposed);

        let movable = recomposed || weights.is_some();
        let reachable = range.as_ref().filter(|range| movable && floor <= *range.end());
        let moved = reachable.map(|own| was.minor().max(*own.start()).min(*own.end()).max(floor));
        let total = match moved.and_then(|minor| Money::of_minor(minor, currency).ok()) {
            Some(total) => total,
            None if recomposed => Money::of_minor(was.minor().max(floor), currency)?,
            None => was,
        };
        if recomposed || total != was {
            if !weights.is_some_and(|weights| budget::divide(&mut terms.purchases, &weights, total))
            {
                budget::spread(&mut terms.purchases, total)?;
            }
            terms.total_budget = Some(on_wire(total));
        }
        Ok(wanted.is_none() || range.is_some_and(|range| range.contains(&total.minor())))
    }

    /// Moves the flight to cover the `wanted` bounds, and says whether it does.
    fn change_flight(
        &self,
        terms: &mut CommercialTerms,
        wanted: &ProposalRefinementConstraintsFlight,
    ) -> bool {
        let start = start_of(&terms.start_time);
        let latest = wanted.start_no_later_than.as_ref().and_then(instant);
        let latest = latest.filter(|bound| start.is_none_or(|start| start > *bound));
        let can_move = self.can_schedule && !self.source.has_buy();
        let possible = latest.filter(|bound| can_move && *bound > self.now);
        if let Some(bound) = possible {
            // Only a date meets the bound, so a start of `asap` becomes one that leaves time to accept.
            let bound = if start.is_none() { bound.min(later(self.now, NOTICE)) } else { bound };
            terms.start_time = StartTiming::from(bound);
            terms.purchases.iter_mut().for_each(|own| own.start_time = Some(bound.into()));
            if instant(&terms.end_time) <= Some(bound) {
                move_end(terms, later(bound, FLIGHT).into());
            }
        }
        let earliest = wanted.end_no_earlier_than.as_ref();
        if let Some(bound) = earliest.filter(|bound| instant(&terms.end_time) < instant(bound)) {
            move_end(terms, bound.clone());
        }
        latest == possible
    }
}

/// Takes a product out, unless it is the last.
fn omit(revision: &mut Revision, id: &str) -> bool {
    let purchases = &mut revision.terms.purchases;
    if purchases.iter().all(|purchase| purchase.product_id == id) {
        return false;
    }
    let mut kept = purchases.iter().map(|purchase| purchase.product_id != id);
    revision.fingerprints.retain(|_| kept.next().unwrap_or_default());
    purchases.retain(|purchase| purchase.product_id != id);
    true
}

/// Moves the buy's end, and that of each purchase that shares it.
fn move_end(terms: &mut CommercialTerms, to: DateTime) {
    let was = instant(&terms.end_time);
    for purchase in &mut terms.purchases {
        if purchase.end_time.as_ref().and_then(instant) == was {
            purchase.end_time = Some(to.clone());
        }
    }
    terms.end_time = to;
}
