//! Breaches and makegoods.

use adcp::terms::{Breach, Counts, finalized_late, review};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{declared, for_seeds, standard, terms};

fn attested(metric: &str, value: Value, vendor: &str) -> Value {
    json!({ "vendor": { "domain": vendor }, "metric_id": metric, "value": value })
}

#[test]
fn a_floor_is_missed_below_it_and_a_ceiling_above_it() {
    let agreed = terms(declared());
    for_seeds(|rng| {
        let (viewable, invalid) = (rng.u32(698..703), rng.u32(48..53));
        let row = json!({
            "viewability": { "viewable_impressions": viewable, "measurable_impressions": 1000, "standard": "mrc", "vendor": { "domain": "verifier.example" } },
            "vendor_metric_values": [attested("ivt", json!(f64::from(invalid) / 1000.0), "verifier.example")],
        });
        let found = review(&agreed, &row, None);
        let missed = found.breaches.iter().map(|breach| match breach {
            Breach::Standard { agreed, .. } => agreed.metric.as_str(),
            other => panic!("{other:?}"),
        });
        let expected = [(viewable < 700).then_some("viewability"), (invalid > 50).then_some("ivt")];
        assert_eq!(Vec::from_iter(missed), Vec::from_iter(expected.into_iter().flatten()));
        let remedies = Vec::from_iter(found.remedies.iter().map(|remedy| remedy.as_str()));
        let allowed: &[&str] =
            if expected == [None, None] { &[] } else { &["additional_delivery", "credit"] };
        assert_eq!((remedies.as_slice(), found.unmeasured.len()), (allowed, 0));
    });
}

#[test]
fn a_rate_from_the_wrong_source_is_no_measurement() {
    for viewability in [
        json!({ "viewable_rate": 0.9, "standard": "mrc" }),
        json!({ "viewable_rate": 0.9, "standard": "groupm", "vendor": { "domain": "verifier.example" } }),
        json!({ "viewable_rate": 0.9, "vendor": { "domain": "other.example" } }),
        json!({ "viewable_rate": 0, "measurable_impressions": 0, "vendor": { "domain": "verifier.example" } }),
        json!({ "viewable_rate": 90, "vendor": { "domain": "verifier.example" } }),
        json!(null),
    ] {
        let values = [attested("ivt", json!(0.5), "other.example")];
        let row = json!({ "viewability": viewability, "vendor_metric_values": values });
        let found = review(&terms(declared()), &row, None);
        assert_eq!((found.breaches.len(), found.unmeasured.len()), (0, 2), "{row}");
    }
}

#[test]
fn the_vendors_own_rate_wins_even_as_a_percentage() {
    let agreed = terms(
        json!({ "performance_standards": [standard("completion_rate", 0.571, "v.example")] }),
    );
    let mut row = json!({ "impressions": 100, "completed_views": 10 });
    assert_eq!(review(&agreed, &row, None).unmeasured.len(), 1);
    row["measurement_source"] = "v.example".into();
    assert_eq!(review(&agreed, &row, None).breaches.len(), 1);
    row["vendor_metric_values"] = json!([attested("completion_rate", json!(57.1), "v.example")]);
    row["vendor_metric_values"][0]["unit"] = "percent".into();
    assert_eq!(review(&agreed, &row, None), Default::default());
}

#[test]
fn a_variance_of_exactly_the_limit_is_allowed_whichever_count_is_larger() {
    let agreed = terms(declared());
    let breaches = |vendor: u64, other: u64| {
        review(&agreed, &json!({}), Some(Counts { vendor: vendor.into(), other: other.into() }))
            .breaches
    };
    for_seeds(|rng| {
        let tenth = rng.u64(1..1_000_000_000);
        for (smaller, missed) in [(tenth * 9, 0), (tenth * 9 - 1, 1)] {
            assert_eq!(breaches(tenth * 10, smaller).len(), missed);
            assert_eq!(breaches(smaller, tenth * 10).len(), missed);
        }
    });
    assert_eq!(breaches(0, 0), []);
    assert_eq!(breaches(80, 100), [Breach::Variance { allowed: 10.0, percent: 20.0 }]);
}

#[test]
fn final_numbers_are_late_one_second_after_the_deadline() {
    let mut agreed = declared();
    let at = |second| Timestamp::from_second(second).unwrap();
    assert!(!finalized_late(&terms(agreed.clone()), at(0), Timestamp::MAX));
    agreed["measurement_terms"]["billing_measurement"]["finalization_deadline_hours"] = 2.into();
    assert!(!finalized_late(&terms(agreed.clone()), at(0), at(7200)));
    assert!(finalized_late(&terms(agreed), at(0), at(7201)));
}
