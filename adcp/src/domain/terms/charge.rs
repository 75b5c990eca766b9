//! What canceling packages of a media buy costs. The protocol has no field for it, so it travels in `ext`.

use std::collections::HashSet;
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Commitment, cancellation_fee};
use crate::Money;
use crate::types::{CancellationFeeType as FeeType, CancellationPolicy, PackageId, ProductId};

/// The SDK's key in `ext`.
pub(crate) const EXTENSION: &str = "adcp_rust";
const LATEST: &str = "cancellation";
const ALL: &str = "cancellations";

/// The charge for one cancellation, of a whole media buy or of some of its packages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CancellationCharge {
    /// When the buyer asked.
    pub notice_given_at: Timestamp,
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
    /// What is due on top of its delivered spend. It is none if that could not be worked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fee: Option<Money>,
}

/// A package that is being canceled, with as much as is known of it.
pub(crate) struct Ending<'a> {
    pub package_id: &'a PackageId,
    pub product_id: Option<&'a ProductId>,
    pub policy: &'a CancellationPolicy,
    pub budget: Option<Money>,
    pub spent: Option<Money>,
    pub flight: Option<Range<Timestamp>>,
}

impl CancellationCharge {
    /// The charge in the `ext` of an `update_media_buy` request or response, if it has one.
    pub fn of(ext: Option<&Value>) -> Option<CancellationCharge> {
        CancellationCharge::deserialize(ext?.get(EXTENSION)?.get(LATEST)?).ok()
    }

    /// The charge for ending packages `now`.
    ///
    /// A fixed fee is due once for each product, and `charged` has the products that have paid it.
    pub(crate) fn for_ending<'a>(
        packages: &[Ending<'a>],
        mut charged: HashSet<Option<&'a ProductId>>,
        currency: &str,
        now: Timestamp,
    ) -> CancellationCharge {
        let price = |package: &Ending<'a>| {
            let priced = package.price(&mut charged, currency, now);
            PackageCharge {
                package_id: package.package_id.clone(),
                notice_met: priced.map(|(notice_met, _)| notice_met),
                fee: priced.and_then(|(_, fee)| fee),
            }
        };
        let packages: Vec<PackageCharge> = packages.iter().map(price).collect();
        let fees: Option<Vec<Money>> = packages.iter().map(|package| package.fee).collect();
        CancellationCharge {
            notice_given_at: now,
            notice_met: packages.iter().all(|package| package.notice_met == Some(true)),
            fee: fees.and_then(|fees| Money::sum(fees, currency).ok()),
            packages,
        }
    }

    /// Makes `charge` the only one in the `ext` of a request or a response.
    pub(crate) fn show(ext: &mut Option<Value>, charge: Option<&CancellationCharge>) {
        replace(ext, LATEST, charge);
    }

    /// Makes `charges` the only ones in the `ext` of a media buy.
    pub(crate) fn show_all(ext: &mut Option<Value>, charges: &[CancellationCharge]) {
        replace(ext, ALL, Some(charges).filter(|all| !all.is_empty()));
    }
}

impl<'a> Ending<'a> {
    /// Whether the notice was enough, and the fee if all that it depends on is known.
    fn price(
        &self,
        charged: &mut HashSet<Option<&'a ProductId>>,
        currency: &str,
        now: Timestamp,
    ) -> Option<(bool, Option<Money>)> {
        let nothing = Money::of_minor(0, currency).ok()?;
        let commitment = Commitment {
            budget: self.budget.unwrap_or(nothing),
            spent: self.spent.unwrap_or(nothing),
            flight: self.flight.clone()?,
        };
        let due = cancellation_fee(self.policy, &commitment, now, now).ok()?;
        let fee = match self.policy.cancellation_fee.type_ {
            _ if due.notice_met => Some(nothing),
            FeeType::FixedFee if !charged.insert(self.product_id) => Some(nothing),
            FeeType::FixedFee | FeeType::None => Some(due.fee),
            _ => self.budget.and(self.spent).map(|_| due.fee),
        };
        Some((due.notice_met, fee))
    }
}

/// Only the SDK may write under its key, so whatever else is there is removed.
fn replace(ext: &mut Option<Value>, key: &str, value: Option<impl Serialize>) {
    if let Some(Value::Object(others)) = ext {
        others.remove(EXTENSION);
    }
    let Some(value) = value.and_then(|value| serde_json::to_value(value).ok()) else { return };
    let mut all = match ext.take() {
        Some(Value::Object(others)) => others,
        _ => Map::new(),
    };
    all.insert(EXTENSION.to_owned(), Value::from_iter([(key, value)]));
    *ext = Some(all.into());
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
            spent: Some(dollars(200.0)),
            flight: Some(Timestamp::UNIX_EPOCH..Timestamp::MAX),
        }
    }

    #[test]
    fn a_charge_replaces_a_forged_one_and_is_read_back() {
        let id = "p1".into();
        let policy = CancellationPolicy::new(days(1), percent_remaining(0.5));
        let charge =
            CancellationCharge::for_ending(&[running(&id, &policy)], HashSet::new(), "USD", now());
        let mut ext = Some(json!({ "other": 1, "adcp_rust": { "cancellations": [] } }));
        CancellationCharge::show(&mut ext, Some(&charge));

        let fee = json!({ "amount": 400, "currency": "USD" });
        let shown = json!({
            "notice_given_at": "2099-01-10T09:00:00Z", "notice_met": false, "fee": fee,
            "packages": [{ "package_id": "p1", "notice_met": false, "fee": fee }],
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
        let packages = [&share, &flat].map(|policy| Ending { spent: None, ..running(&id, policy) });
        let charge = CancellationCharge::for_ending(&packages, HashSet::new(), "USD", now());
        let fees = Vec::from_iter(charge.packages.iter().map(|package| package.fee));
        assert_eq!((charge.fee, fees), (None, vec![None, Some(dollars(75.0))]));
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
            let charge = CancellationCharge::for_ending(&packages, paid, "USD", now());
            assert_eq!(charge.fee, Some(due));
        }
    }
}
