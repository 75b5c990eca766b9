//! Notice and fees.

use adcp::Money;
use adcp::terms::{
    Charge, Commitment, Policy, cancellation_fee, days, fixed_fee, full_commitment, no_fee,
    percent_remaining,
};
use adcp::types::{CancellationFee, CancellationPolicy, Duration, Product, Wire};
use adcp_tests::buyer::product;
use jiff::Timestamp;

use crate::for_seeds;

const START: i64 = 4_000_000_000;
const END: i64 = START + 90 * 86_400;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn money(amount: f64, currency: &str) -> Money {
    Money::new(amount, currency).unwrap()
}

fn dollars(amount: f64) -> Money {
    money(amount, "USD")
}

fn commitment(budget: Money, spent: Money) -> Commitment {
    Commitment { budget, spent, flight: at(START)..at(END) }
}

/// The charge for cancelling at once, in flight.
fn without_notice(
    fee: impl Into<CancellationFee>,
    commitment: &Commitment,
) -> adcp::Result<Charge> {
    cancellation_fee(&CancellationPolicy::new(days(1), fee), commitment, at(START), at(START))
}

#[test]
fn notice_is_counted_to_the_second() {
    let buy = commitment(dollars(1000.0), dollars(0.0));
    for_seeds(|rng| {
        let units = [
            ("seconds", 1),
            ("minutes", 60),
            ("hours", 3600),
            ("days", 86_400),
            ("campaign", END - START),
        ];
        let (unit, length) = *rng.choice(&units).unwrap();
        let count = if unit == "campaign" { 1 } else { rng.i64(1..60) };
        let policy = CancellationPolicy::new(Duration::new(count, unit), fixed_fee(dollars(7.0)));
        // Before the flight, or for a later day within it.
        let lost_from = if rng.bool() { START } else { rng.i64(START..END) };
        for (late, met) in [(-1, true), (0, true), (1, false)] {
            let given = lost_from - count * length + late;
            let effective = if lost_from == START { given } else { lost_from };
            let charge = cancellation_fee(&policy, &buy, at(given), at(effective)).unwrap();
            assert_eq!(
                (charge.notice_met, charge.fee),
                (met, dollars(if met { 0.0 } else { 7.0 }))
            );
        }
    });
}

#[test]
fn a_percentage_is_rounded_half_up_to_the_minor_unit() {
    for_seeds(|rng| {
        let currency = *rng.choice(&["USD", "JPY", "KWD", "CLF"]).unwrap();
        let units = |count| Money::of_minor(count, currency).unwrap();
        let (budget, spent) = (rng.i64(0..10_000_000_000), rng.i64(0..5_000_000_000));
        // One half lands on a midpoint for every odd remainder.
        let per_mille = if rng.bool() { 500 } else { rng.i64(0..=1000) };
        let buy = commitment(units(budget), units(spent));
        let charge = without_notice(percent_remaining(per_mille as f64 / 1000.0), &buy).unwrap();
        let minor = ((budget - spent).max(0) * per_mille + 500) / 1000;
        assert_eq!(charge.fee, units(minor));
        assert_eq!(charge.total, units(minor + spent));
    });
}

#[test]
fn each_type_of_fee() {
    let euros = |amount| money(amount, "EUR");
    let buy = commitment(euros(1000.1), euros(0.2));
    for (fee, due, total) in [
        (percent_remaining(0.15), 149.99, 150.19),
        (full_commitment(), 999.9, 1000.1),
        (fixed_fee(euros(1.01)).into(), 1.01, 1.21),
        // Another seller may state a fee that is finer than the currency.
        (CancellationFee::new("fixed_fee").amount(1.005), 1.01, 1.21),
        (no_fee(), 0.0, 0.2),
    ] {
        let charge = without_notice(fee, &buy).unwrap();
        assert_eq!(
            (charge.notice_met, charge.fee, charge.total),
            (false, euros(due), euros(total))
        );
    }
    let overspent = commitment(euros(10.0), euros(11.0));
    assert_eq!(without_notice(full_commitment(), &overspent).unwrap().fee, euros(0.0));
}

#[test]
fn a_finished_flight_is_free_and_a_backdated_notice_is_not() {
    let policy = CancellationPolicy::new(days(1), full_commitment());
    let buy = commitment(dollars(10.0), dollars(1.0));
    assert_eq!(cancellation_fee(&policy, &buy, at(END), at(END)).unwrap().fee, dollars(0.0));
    assert_eq!(cancellation_fee(&policy, &buy, at(END - 1), at(0)).unwrap().fee, dollars(9.0));
}

#[test]
fn an_undefined_cost_is_an_error_and_never_zero() {
    let buy = commitment(dollars(10.0), dollars(0.0));
    let fees = ["percent_remaining", "fixed_fee", "sliding_scale"].map(CancellationFee::new);
    let fixed = [1e300, f64::NAN].map(|amount| CancellationFee::new("fixed_fee").amount(amount));
    for fee in fees.into_iter().chain(fixed).chain([percent_remaining(2.0)]) {
        assert!(without_notice(fee.clone(), &buy).is_err(), "{fee:?}");
    }
    let most = dollars(9_999_999_999_999.99);
    assert!(without_notice(fixed_fee(dollars(1.0)), &commitment(most, most)).is_err());
    assert!(without_notice(no_fee(), &commitment(most, dollars(-1.0))).is_err());
    assert!(without_notice(no_fee(), &commitment(most, money(1.0, "EUR"))).is_err());

    let forever = CancellationPolicy::new(Duration::new(i64::MAX, "days"), no_fee());
    assert!(!cancellation_fee(&forever, &buy, Timestamp::MIN, Timestamp::MIN).unwrap().notice_met);
}

#[test]
fn a_fixed_fee_is_declared_only_in_its_own_currency() {
    let declared = |policy: &Policy, currencies: &[&str]| {
        let mut offered = product("p");
        let price = offered["pricing_options"][0].take();
        let priced = |currency: &&str| {
            let mut price = price.clone();
            price["currency"] = (*currency).into();
            price
        };
        offered["pricing_options"] = currencies.iter().map(priced).collect();
        let declared = policy.declare(Product::from_value(&offered).unwrap());
        declared.cancellation_policy.map(|policy| policy.cancellation_fee)
    };
    let (in_dollars, in_yen) = (fixed_fee(dollars(75.0)), fixed_fee(money(11_000.0, "JPY")));
    let policy = Policy::new()
        .cancellation(days(1), in_dollars.clone())
        .cancellation(days(1), in_yen.clone());
    assert_eq!(declared(&policy, &["USD", "USD"]), Some(in_dollars.clone().into()));
    assert_eq!(declared(&policy, &["JPY"]), Some(in_yen.into()));
    assert_eq!(declared(&policy, &["EUR"]), None);
    assert_eq!(declared(&policy, &["USD", "JPY"]), None);

    let policy = policy.cancellation(days(1), percent_remaining(0.1));
    assert_eq!(declared(&policy, &["USD"]), Some(in_dollars.into()));
    assert_eq!(declared(&policy, &["USD", "JPY"]), Some(percent_remaining(0.1)));

    let bare = CancellationFee::new("fixed_fee").amount(75.0);
    let refused = Policy::new().cancellation(days(1), bare).check().unwrap_err();
    assert!(refused.to_string().contains("needs its currency"), "{refused}");
}
