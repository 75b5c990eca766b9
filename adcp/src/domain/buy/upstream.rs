//! How a buy's record follows what the upstream reports.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::record::{BuyRecord, PackageRecord, fill, fill_package};
use crate::domain::twin::twin;
use crate::types::{
    CanceledBy, CreativeApprovalStatus, CreativeAssignment, CreativeId, DateTime, MediaBuyState,
    Package, PackageId, PackageState, PackageUpdate,
};
use crate::{Money, Result};

/// What the seller has done to a buy, which makes a new revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SellerChange {
    Status,
    Packages,
    Budget,
}

impl SellerChange {
    /// What the buy's history calls it.
    pub fn name(self) -> &'static str {
        match self {
            SellerChange::Status => "status_changed",
            SellerChange::Packages => "updated_packages",
            SellerChange::Budget => "updated_budget",
        }
    }
}

/// Whether an upstream's figure is the one that it was asked for, but for its own rounding.
///
/// An ad server that books whole impressions is off by less than one unit of the currency, or a ten-thousandth.
pub(crate) fn is_rounding(asked: Money, reported: Money) -> bool {
    let unit = 10_i64.pow(Money::decimal_places(asked.currency()));
    let allowed = (unit - 1).max(1).max(asked.minor() / 10_000);
    asked.minus(reported).is_ok_and(|gap| gap.minor().abs() <= allowed)
}

impl BuyRecord {
    /// A buy that was made elsewhere, as the handler lists it.
    pub fn adopted(listed: &MediaBuyState, now: &DateTime) -> Result<BuyRecord> {
        let mut buy = BuyRecord::new(&listed.media_buy_id);
        buy.follow(listed, now)?;
        Ok(buy)
    }

    /// Takes in all that the handler reports, and says what of it is a revision that the upstream has not counted.
    pub fn follow(
        &mut self,
        listed: &MediaBuyState,
        now: &DateTime,
    ) -> Result<Option<SellerChange>> {
        let (status, total) = (self.status().clone(), self.state.total_budget);
        let budgets: HashMap<PackageId, Option<f64>> = self
            .packages
            .iter()
            .map(|own| (own.package.package_id.clone(), own.package.budget))
            .collect();
        let revised = listed.revision > Some(self.revision());
        self.follow_fields(listed)?;
        self.follow_packages(listed)?;
        self.enter(listed.status.clone(), CanceledBy::Seller, now);

        let was_reported = std::mem::replace(&mut self.reported, true);
        let moved =
            |was: Option<f64>, is: Option<f64>| match [was, is].map(|amount| self.money(amount?)) {
                [Some(was), Some(is)] if !was_reported => !is_rounding(was, is),
                [was, is] => was.is_some() && was != is,
            };
        let was = |own: &PackageRecord| budgets.get(&own.package.package_id);
        Ok(if revised {
            None
        } else if status != *self.status() && !status.as_str().is_empty() {
            Some(SellerChange::Status)
        } else if budgets.len() != self.packages.len()
            || self.packages.iter().any(|own| was(own).is_none())
        {
            Some(SellerChange::Packages)
        } else if moved(Some(total), Some(self.state.total_budget))
            || self
                .packages
                .iter()
                .any(|own| moved(was(own).copied().flatten(), own.package.budget))
        {
            Some(SellerChange::Budget)
        } else {
            None
        })
    }

    fn follow_fields(&mut self, listed: &MediaBuyState) -> Result<()> {
        if !self.is_confirmed() {
            self.confirm(listed.confirmed_at.value().cloned());
        }
        let blank = BuyRecord::new(self.id()).state;
        let known = std::mem::replace(&mut self.state, blank);
        let state = &mut self.state;
        // These never change once they are set.
        fill!(state, known; context, created_at);
        state.confirmed_at.clone_from(&known.confirmed_at);
        for source in [listed, &known] {
            fill!(state, source; name, rejection_reason, daily_budget_cap, frequency_cap,
                budget_cap_timezone, budget_allocation, pacing, bidding, start_time, end_time,
                creative_deadline, cancellation, created_at, updated_at, context, ext);
        }
        state.revision = known.revision.max(listed.revision);
        state.currency.clone_from(&listed.currency);
        self.state.total_budget = self.tidy(listed.total_budget);
        let actions = listed.available_actions.as_ref();
        self.actions = actions.map(|all| all.iter().map(twin).collect()).transpose()?;
        Ok(())
    }

    fn follow_packages(&mut self, listed: &MediaBuyState) -> Result<()> {
        // A handler that has never listed a package just does not report them.
        if listed.packages.is_empty() && self.packages.iter().all(|own| !own.listed) {
            return Ok(());
        }
        let mut known = std::mem::take(&mut self.packages);
        known.append(&mut self.gone);
        let places: HashMap<PackageId, usize> =
            known.iter().map(|own| own.package.package_id.clone()).zip(0..).collect();
        let mut present = vec![false; known.len()];
        for reported in &listed.packages {
            let mut package: Package = twin(reported)?;
            package.budget = package.budget.map(|budget| self.tidy(budget));
            if let Some(place) = places.get(&package.package_id) {
                fill_package(&mut package, &known[*place].package);
                (known[*place].package, present[*place]) = (package, true);
                known[*place].follow_creatives(reported);
            } else {
                let mut new = PackageRecord::new(package);
                new.follow_creatives(reported);
                known.push(new);
                present.push(true);
            }
        }
        for (mut own, present) in known.into_iter().zip(present) {
            own.listed |= present;
            if present { &mut self.packages } else { &mut self.gone }.push(own);
        }
        Ok(())
    }

    /// Remembers the assignments that deferred `updates` add, to show each once the upstream reports it, and gives them.
    pub fn expect(&mut self, updates: &[PackageUpdate]) -> Vec<(PackageId, CreativeId)> {
        let (places, mut added) = (self.places(), Vec::new());
        for update in updates {
            let Some(own) = places.get(&update.package_id).map(|at| &mut self.packages[*at]) else {
                continue;
            };
            if own.placed.is_some() {
                let assigned = own.package.creative_assignments.get_or_insert_default();
                let known: HashSet<_> =
                    assigned.iter().map(|each| each.creative_id.clone()).collect();
                let asked = update.creative_assignments.iter().flatten();
                for new in asked.filter(|each| !known.contains(&each.creative_id)) {
                    added.push((update.package_id.clone(), new.creative_id.clone()));
                    assigned.push(new.clone());
                }
            }
        }
        added
    }

    /// Forgets the change that waited as `task`, and unless it was made, the assignments that only it wanted.
    pub fn end_waiting(&mut self, task: &str, was_made: bool) {
        let ended: Vec<_> = self.waiting.extract_if(.., |own| own.task == task).collect();
        let unwanted: HashSet<_> =
            ended.iter().filter(|_| !was_made).flat_map(|own| &own.adds).collect();
        for own in self.packages.iter_mut().filter(|_| !unwanted.is_empty()) {
            let mut assigned = own.package.creative_assignments.take().unwrap_or_default();
            assigned.retain(|each| {
                own.has_placed(&each.creative_id)
                    || !unwanted
                        .contains(&(own.package.package_id.clone(), each.creative_id.clone()))
            });
            own.package.creative_assignments = Some(assigned).filter(|all| !all.is_empty());
        }
    }

    /// An upstream's figure in whole minor units.
    fn tidy(&self, amount: f64) -> f64 {
        self.money(amount).map_or(amount, Money::to_f64)
    }
}

impl PackageRecord {
    /// Takes a handler's `creative_approvals` as the creatives that are on the package.
    ///
    /// An assignment that the upstream has never had is kept, to be made when its creative comes.
    fn follow_creatives(&mut self, reported: &PackageState) {
        let Some(approvals) = &reported.creative_approvals else { return };
        let pending = CreativeApprovalStatus::PendingReview;
        let each =
            approvals.iter().map(|own| (own.creative_id.clone(), own.approval_status == pending));
        let (placed, before) = (BTreeMap::from_iter(each), self.placed.take().unwrap_or_default());
        let mut assigned = self.package.creative_assignments.take().unwrap_or_default();
        assigned.retain(|own| {
            placed.contains_key(&own.creative_id) || !before.contains_key(&own.creative_id)
        });
        let known: HashSet<_> = assigned.iter().map(|own| own.creative_id.clone()).collect();
        assigned
            .extend(placed.keys().filter(|id| !known.contains(*id)).map(CreativeAssignment::new));
        self.package.creative_assignments = Some(assigned).filter(|all| !all.is_empty());
        self.placed = Some(placed);
    }
}
