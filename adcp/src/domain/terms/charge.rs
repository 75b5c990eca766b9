//! What canceling packages of a media buy costs. The protocol has no field for it, so it travels in `ext`.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cancellation::{fee_without_notice, has_notice};
use super::extension;
use crate::Money;
use crate::types::{CancellationFeeType as FeeType, CancellationPolicy, PackageId, ProductId};

const LATEST: &str = "cancellation";

/// The charge for one cancellation, of a whole media buy or of some of its packages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CancellationCharge {
    /// When the buyer asked.
    pub notice_given_at: Timestamp,
    /// When the cancellation took effect. Until then it is none, and the rest is an estimate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_at: Option<Timestamp>,
    /// Whether every package had enough notice.
    pub notice_met: bool,
    /// The sum of the packages' fees. It is none if any of those is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fee: Option<Money>,
    /// Each canceled package that has a cancellation policy.
    pub packages: Vec<PackageCharge>,
}

/// One package's part of a [`CancellationCharge`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PackageCharge {
    /// The package.
    pub package_id: PackageId,
    /// Whether it had enough notice. It is none if its policy or its flight is not defined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice_met: Option<bool>,
    /// What is due on top of its delivered spend. It is none for as long as that spend is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fee: Option<Money>,
    /// The rule that the fee follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<CancellationPolicy>,
    /// The budget that the rule is applied to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Money>,
    /// The spend that the fee was worked out from, if it depends on one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spent: Option<Money>,
}

/// A package that is being canceled, with as much as is known of it.
pub(crate) struct Ending<'a> {
    pub package_id: &'a PackageId,
    pub product_id: Option<&'a ProductId>,
    pub policy: &'a CancellationPolicy,
    pub budget: Option<Money>,
    /// The budgets that it had before the buyer cut them, each with the time of the cut.
    pub cuts: &'a [(Timestamp, Money)],
    /// The starts that the buyer has put off, each after the time at which it did.
    pub postponements: &'a [(Timestamp, Timestamp)],
    pub flight: Option<Range<Timestamp>>,
}

impl CancellationCharge {
    /// The charge in the `ext` of an `update_media_buy` request or response, if it has one.
    pub fn of(ext: Option<&Value>) -> Option<CancellationCharge> {
        extension::get(ext, LATEST)
    }

    /// The charge for ending packages at `effective`, or at once, with the fees that need no report.
    ///
    /// A fixed fee is due once for each product, and `charged` has the products that have paid it.
    pub(crate) fn for_ending<'a>(
        packages: &[Ending<'a>],
        mut charged: HashSet<Option<&'a ProductId>>,
        currency: &str,
        (given, effective): (Timestamp, Option<Timestamp>),
    ) -> CancellationCharge {
        let times = (given, effective.unwrap_or(given));
        let packages: Vec<_> =
            packages.iter().map(|own| own.charge(&mut charged, currency, times)).collect();
        let mut charge = CancellationCharge {
            notice_given_at: given,
            effective_at: effective,
            notice_met: packages.iter().all(|package| package.notice_met == Some(true)),
            fee: None,
            packages,
        };
        charge.add_up();
        charge
    }

    /// Whether a fee waits for its package's spend.
    pub(crate) fn needs_spend(&self) -> bool {
        self.packages.iter().any(|own| own.open_terms().is_some())
    }

    /// Works out each fee that waits for one of these spends. A fee that is known stays as it is.
    pub(crate) fn settle(&mut self, spends: &HashMap<PackageId, Money>) {
        for package in &mut self.packages {
            if let Some(((policy, budget), &spent)) =
                package.open_terms().zip(spends.get(&package.package_id))
                && let Ok(fee) = fee_without_notice(policy, budget, spent)
            {
                (package.fee, package.spent) = (Some(fee), Some(spent));
            }
        }
        self.add_up();
    }

    fn add_up(&mut self) {
        let fees: Option<Vec<Money>> = self.packages.iter().map(|package| package.fee).collect();
        self.fee =
            fees.and_then(|fees| Money::sum(fees.iter().copied(), fees.first()?.currency()).ok());
    }

    /// Makes `charge` the only one in the `ext` of a request or a response.
    pub(crate) fn show(ext: &mut Option<Value>, charge: Option<&CancellationCharge>) {
        extension::clear(ext);
        charge.into_iter().for_each(|charge| extension::insert(ext, LATEST, charge));
    }
}

impl PackageCharge {
    /// By how much the fee is too high, if the package turns out to have `spent` more than it was worked out from.
    pub(crate) fn excess(&self, spent: Money) -> Option<Money> {
        let due = fee_without_notice(self.policy.as_ref()?, self.budget?, spent).ok()?;
        self.fee?.minus(due).ok().filter(|own| self.spent.is_some() && own.minor() > 0)
    }

    /// The policy and budget of a fee that waits for the spend.
    fn open_terms(&self) -> Option<(&CancellationPolicy, Money)> {
        let is_open = self.fee.is_none() && self.notice_met == Some(false);
        self.policy.as_ref().zip(self.budget).filter(|_| is_open)
    }
}

impl<'a> Ending<'a> {
    fn charge(
        &self,
        charged: &mut HashSet<Option<&'a ProductId>>,
        currency: &str,
        (given, effective): (Timestamp, Timestamp),
    ) -> PackageCharge {
        let (policy, nothing) = (self.policy, Money::of_minor(0, currency).ok());
        let is_in_time = |at| has_notice(policy, self.flight.as_ref()?, at, effective).ok();
        // Putting a flight off gives no more notice than there was then.
        let was_late = self.postponements.iter().any(|(at, start)| {
            self.flight.as_ref().is_some_and(|own| {
                has_notice(policy, &(*start..own.end), *at, effective).is_ok_and(|met| !met)
            })
        });
        let notice_met = is_in_time(given).map(|met| met && !was_late);
        // A cut that came without notice would otherwise be a free cancellation.
        let late_cuts = self.cuts.iter().filter(|(at, _)| is_in_time(*at) == Some(false));
        let budget =
            late_cuts.map(|(_, was)| *was).chain(self.budget).max_by_key(|own| own.minor());
        let has_begun = self.flight.as_ref().is_none_or(|flight| flight.start <= effective);
        let fee = notice_met.zip(nothing).and_then(|(notice_met, nothing)| {
            match policy.cancellation_fee.type_ {
                _ if notice_met => Some(nothing),
                FeeType::FixedFee if !charged.insert(self.product_id) => Some(nothing),
                FeeType::FixedFee | FeeType::None => {
                    fee_without_notice(policy, nothing, nothing).ok()
                }
                _ if has_begun => None,
                _ => fee_without_notice(policy, budget?, nothing).ok(),
            }
        });
        let (package_id, policy) = (self.package_id.clone(), Some(policy.clone()));
        PackageCharge { package_id, notice_met, fee, policy, budget, spent: None }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::{days, fixed_fee, percent_remaining};
    use super::*;

    fn dollars(amount: f64) -> Money {
        Money::new(amount, "USD").unwrap()
    }

    fn now() -> Timestamp {
        "2099-01-10T09:00:00Z".parse().unwrap()
    }

    fn running<'a>(id: &'a PackageId, policy: &'a CancellationPolicy) -> Ending<'a> {
        Ending {
            package_id: id,
            product_id: None,
            policy,
            budget: Some(dollars(1000.0)),
            cuts: &[],
            postponements: &[],
            flight: Some(Timestamp::UNIX_EPOCH..Timestamp::MAX),
        }
    }

    #[test]
    fn a_charge_replaces_a_forged_one_and_is_read_back() {
        let id = "p1".into();
        let policy = CancellationPolicy::new(days(1), percent_remaining(0.5));
        let mut charge = CancellationCharge::for_ending(
            &[running(&id, &policy)],
            HashSet::new(),
            "USD",
            (now(), None),
        );
        charge.settle(&[(id.clone(), dollars(200.0))].into());
        charge.settle(&[(id.clone(), dollars(900.0))].into());
        let mut ext = Some(json!({ "other": 1, "adcp_rust": { "cancellations": [] } }));
        CancellationCharge::show(&mut ext, Some(&charge));

        let fee = json!({ "amount": 400, "currency": "USD" });
        let shown = json!({
            "notice_given_at": "2099-01-10T09:00:00Z", "notice_met": false, "fee": fee,
            "packages": [{
                "package_id": "p1", "notice_met": false, "fee": fee,
                "policy": policy, "budget": dollars(1000.0), "spent": dollars(200.0),
            }],
        });
        assert_eq!(ext, Some(json!({ "other": 1, "adcp_rust": { "cancellation": shown } })));
        assert_eq!(CancellationCharge::of(ext.as_ref()), Some(charge));
        CancellationCharge::show(&mut ext, None);
        assert_eq!(ext, Some(json!({ "other": 1 })));
    }

    #[test]
    fn an_unknown_spend_leaves_out_only_the_fees_that_depend_on_it() {
        let id = "p1".into();
        let share = CancellationPolicy::new(days(1), percent_remaining(0.5));
        let flat = CancellationPolicy::new(days(1), fixed_fee(dollars(75.0)));
        let packages = [&share, &flat].map(|policy| running(&id, policy));
        let charge =
            CancellationCharge::for_ending(&packages, HashSet::new(), "USD", (now(), None));
        let fees = Vec::from_iter(charge.packages.iter().map(|package| package.fee));
        assert_eq!((charge.fee, fees), (None, vec![None, Some(dollars(75.0))]));
    }

    #[test]
    fn a_cut_lowers_the_fee_only_once_its_notice_has_run() {
        let (id, policy) = ("p1".into(), CancellationPolicy::new(days(1), percent_remaining(0.5)));
        for (hours, due) in [(23, 2500.0), (24, 500.0)] {
            let cuts = [(now() - jiff::SignedDuration::from_hours(hours), dollars(5000.0))];
            let ending = [Ending { cuts: &cuts, ..running(&id, &policy) }];
            let mut charge = CancellationCharge::for_ending(
                &ending,
                HashSet::new(),
                "USD",
                (now(), Some(now())),
            );
            charge.settle(&[(id.clone(), dollars(0.0))].into());
            assert_eq!(charge.fee, Some(dollars(due)));
        }
    }

    #[test]
    fn a_fixed_fee_is_due_once_for_each_product_that_has_not_paid_it() {
        let mut random = fastrand::Rng::with_seed(3);
        let id = "p1".into();
        let products = ["a", "b", "c", "d"].map(ProductId::from);
        let flat = CancellationPolicy::new(days(1), fixed_fee(dollars(75.0)));
        for _ in 0..200 {
            let paid: HashSet<_> = products.iter().filter(|_| random.bool()).map(Some).collect();
            let packages: Vec<_> = (0..random.u8(1..9))
                .map(|_| Ending { product_id: random.choice(&products), ..running(&id, &flat) })
                .collect();
            let ended: HashSet<_> = packages.iter().map(|package| package.product_id).collect();
            let due = dollars(75.0 * ended.difference(&paid).count() as f64);
            let charge = CancellationCharge::for_ending(&packages, paid, "USD", (now(), None));
            assert_eq!(charge.fee, Some(due));
        }
    }
}
