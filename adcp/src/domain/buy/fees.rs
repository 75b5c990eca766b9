//! The charges for a buy's cancellations. Each package is charged once.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{BuyRecord, PackageRecord};
use crate::Money;
use crate::domain::terms::{CancellationCharge, Ending};
use crate::types::{MediaBuyDelivery, PackageId, UpdateMediaBuyRequest};

impl BuyRecord {
    /// What `change` would be charged if it took effect `now`. It is none if it cancels nothing that has a policy.
    pub fn estimate(
        &self,
        change: &UpdateMediaBuyRequest,
        now: Timestamp,
    ) -> Option<CancellationCharge> {
        self.charge_for(change, None, (now, None))
    }

    /// Enters the charge for a cancellation that takes effect `now`, before the change itself is entered.
    pub fn charge(
        &mut self,
        change: &UpdateMediaBuyRequest,
        estimate: &CancellationCharge,
        now: Timestamp,
    ) {
        let charge = self.charge_for(change, Some(estimate), (estimate.notice_given_at, Some(now)));
        self.cancellations.extend(charge);
    }

    fn charge_for(
        &self,
        change: &UpdateMediaBuyRequest,
        estimate: Option<&CancellationCharge>,
        times: (Timestamp, Option<Timestamp>),
    ) -> Option<CancellationCharge> {
        let canceled = change.packages.iter().flatten().filter(|own| own.canceled == Some(true));
        let named: HashSet<&PackageId> = canceled.map(|update| &update.package_id).collect();
        if named.is_empty() && change.canceled != Some(true) {
            return None;
        }
        let quoted = estimate.iter().flat_map(|own| &own.packages);
        let quoted: HashMap<_, _> = quoted.map(|own| (&own.package_id, own.budget)).collect();
        let earlier = self.cancellations.iter().flat_map(|own| &own.packages);
        let earlier: HashMap<_, _> = earlier.map(|own| (&own.package_id, own.notice_met)).collect();

        let (mut ending, mut paid) = (Vec::new(), HashSet::new());
        let all = self.packages.iter().map(|own| (own, own.is_canceled()));
        for (record, has_ended) in all.chain(self.gone.iter().map(|own| (own, true))) {
            let id = &record.package.package_id;
            let is_named = change.canceled == Some(true) || named.contains(id);
            if let Some(notice_met) = earlier.get(id) {
                paid.extend(
                    (*notice_met == Some(false)).then_some(record.package.product_id.as_ref()),
                );
            } else if quoted.contains_key(id) || (is_named && !has_ended) {
                // A read may have seen the cancellation first, and an ad server may clear the budget with it.
                let cleared = quoted
                    .get(id)
                    .copied()
                    .flatten()
                    .filter(|_| record.package.budget.is_none_or(|own| own == 0.0));
                ending.extend(
                    self.ending(record).map(|own| Ending { budget: cleared.or(own.budget), ..own }),
                );
            }
        }
        let currency = self.currency().unwrap_or_default();
        (!ending.is_empty()).then(|| CancellationCharge::for_ending(&ending, paid, currency, times))
    }

    fn ending<'a>(&self, record: &'a PackageRecord) -> Option<Ending<'a>> {
        Some(Ending {
            policy: record.cancellation_policy.as_ref()?,
            package_id: &record.package.package_id,
            product_id: record.package.product_id.as_ref(),
            budget: record.package.budget.and_then(|budget| self.money(budget)),
            cuts: &record.plan.cuts,
            postponements: &record.plan.postponements,
            flight: record.dates().or(self.dates()).flight().map(|own| own.start..own.end),
        })
    }

    /// When the latest cancellation took effect whose fee waits for a spend.
    pub fn unpriced_since(&self) -> Option<Timestamp> {
        self.cancellations
            .iter()
            .filter(|own| own.needs_spend())
            .filter_map(|own| own.effective_at)
            .max()
    }

    /// Works out the fees of the cancellations that had taken effect when `row` was read.
    pub fn settle_fees(&mut self, row: &MediaBuyDelivery, read_at: Timestamp) {
        let mut spends = self.spends(row);
        let finality: HashMap<_, _> =
            row.by_package.iter().map(|line| (&line.package_id, line.is_final)).collect();
        spends.retain(|id, _| finality.get(id).copied().flatten().or(row.is_final) != Some(false));
        let is_before =
            |own: &&mut CancellationCharge| own.effective_at.is_some_and(|at| at <= read_at);
        self.cancellations.iter_mut().filter(is_before).for_each(|own| own.settle(&spends));
    }

    /// Each package's spend in the buy's currency. One that is not listed has none, if the others account for the total.
    pub fn spends(&self, row: &MediaBuyDelivery) -> HashMap<PackageId, Money> {
        let billed =
            row.by_package.iter().filter(|line| Some(line.currency.as_str()) == self.currency());
        let mut spends: HashMap<_, _> = billed
            .filter_map(|line| Some((line.package_id.clone(), self.money(line.spend)?)))
            .collect();
        let listed = self.money(row.by_package.iter().map(|line| line.spend).sum());
        let total = row.totals.spend.and_then(|total| self.money(total));
        let is_whole = spends.len() == row.by_package.len() && total.is_some() && total <= listed;
        if let Some(nothing) = self.money(0.0).filter(|_| is_whole) {
            for own in self.packages.iter().chain(&self.gone) {
                spends.entry(own.package.package_id.clone()).or_insert(nothing);
            }
        }
        spends
    }
}
