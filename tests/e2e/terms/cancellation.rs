//! Notice and fees.

use adcp::terms::{
    Charge, Commitment, Decimal, cancellation_fee, days, decimal, fixed_fee, full_commitment,
    no_fee, percent_remaining,
};
use adcp::types::{CancellationFee, CancellationPolicy, Duration};
use jiff::Timestamp;

use crate::for_seeds;

const START: i64 = 4_000_000_000;
const END: i64 = START + 90 * 86_400;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn commitment(budget: Decimal, spent: Decimal, currency: &str) -> Commitment {
    Commitment { budget, spent, currency: currency.into(), flight: at(START)..at(END) }
}

/// The charge for cancelling at once, in flight.
fn without_notice(fee: CancellationFee, commitment: &Commitment) -> adcp::Result<Charge> {
    cancellation_fee(&CancellationPolicy::new(days(1), fee), commitment, at(START), at(START))
}

#[test]
fn notice_is_counted_to_the_second() {
    let buy = commitment(1000.into(), 0.into(), "USD");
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
        let policy = CancellationPolicy::new(Duration::new(count, unit), fixed_fee(7.0));
        // Before the flight, or for a later day within it.
        let lost_from = if rng.bool() { START } else { rng.i64(START..END) };
        for (late, met) in [(-1, true), (0, true), (1, false)] {
            let given = lost_from - count * length + late;
            let effective = if lost_from == START { given } else { lost_from };
            let charge = cancellation_fee(&policy, &buy, at(given), at(effective)).unwrap();
            assert_eq!(
                (charge.notice_met, charge.fee),
                (met, Decimal::from(if met { 0 } else { 7 }))
            );
        }
    });
}

#[test]
fn a_percentage_is_rounded_half_up_to_the_minor_unit() {
    for_seeds(|rng| {
        let (currency, places) =
            *rng.choice(&[("USD", 2), ("JPY", 0), ("KWD", 3), ("CLF", 4)]).unwrap();
        let (budget, spent) = (rng.i64(0..10_000_000_000), rng.i64(0..5_000_000_000));
        // One half lands on a midpoint for every odd remainder.
        let per_mille = if rng.bool() { 500 } else { rng.i64(0..=1000) };
        let buy = commitment(Decimal::new(budget, places), Decimal::new(spent, places), currency);
        let charge = without_notice(percent_remaining(per_mille as f64 / 1000.0), &buy).unwrap();
        let minor = ((budget - spent).max(0) * per_mille + 500) / 1000;
        assert_eq!(charge.fee, Decimal::new(minor, places));
        assert_eq!(charge.total, Decimal::new(minor + spent, places));
    });
}

#[test]
fn each_type_of_fee() {
    let money = |text: &str| text.parse::<Decimal>().unwrap();
    let buy = commitment(decimal(1000.1).unwrap(), decimal(0.2).unwrap(), "EUR");
    for (fee, due, total) in [
        (percent_remaining(0.15), "149.99", "150.19"),
        (full_commitment(), "999.9", "1000.1"),
        (fixed_fee(1.005), "1.01", "1.21"),
        (no_fee(), "0", "0.2"),
    ] {
        let charge = without_notice(fee, &buy).unwrap();
        assert_eq!(
            (charge.notice_met, charge.fee, charge.total),
            (false, money(due), money(total))
        );
    }
    let overspent = commitment(10.into(), 11.into(), "EUR");
    assert_eq!(without_notice(full_commitment(), &overspent).unwrap().fee, Decimal::ZERO);
}

#[test]
fn a_finished_flight_is_free_and_a_backdated_notice_is_not() {
    let policy = CancellationPolicy::new(days(1), full_commitment());
    let buy = commitment(10.into(), 1.into(), "USD");
    assert_eq!(cancellation_fee(&policy, &buy, at(END), at(END)).unwrap().fee, Decimal::ZERO);
    assert_eq!(cancellation_fee(&policy, &buy, at(END - 1), at(0)).unwrap().fee, 9.into());
}

#[test]
fn an_undefined_cost_is_an_error_and_never_zero() {
    let buy = commitment(10.into(), 0.into(), "USD");
    let fees = ["percent_remaining", "fixed_fee", "sliding_scale"].map(CancellationFee::new);
    for fee in
        fees.into_iter().chain([fixed_fee(1e300), fixed_fee(f64::NAN), percent_remaining(2.0)])
    {
        assert!(without_notice(fee.clone(), &buy).is_err(), "{fee:?}");
    }
    assert!(
        without_notice(fixed_fee(1.0), &commitment(Decimal::MAX, Decimal::MAX, "USD")).is_err()
    );
    assert!(without_notice(no_fee(), &commitment(Decimal::MAX, Decimal::MIN, "USD")).is_err());

    let forever = CancellationPolicy::new(Duration::new(i64::MAX, "days"), fixed_fee(1.0));
    assert!(!cancellation_fee(&forever, &buy, Timestamp::MIN, Timestamp::MIN).unwrap().notice_met);
}
