//! The filter, negotiation, and the buyer's view of what changed.

use adcp::terms::{Policy, Terms, adjustments, days, meets, percent_remaining};
use adcp::types::{PerformanceStandard, Wire};
use serde_json::{Value, json};

use crate::{declared, for_seeds, policy, standard, terms};

const METRICS: [&str; 5] =
    ["viewability", "ivt", "completion_rate", "brand_safety", "attention_score"];

fn typed(standard: Value) -> PerformanceStandard {
    Wire::from_value(&standard).unwrap()
}

fn negotiate(policy: &Policy, proposed: Value) -> adcp::Result<Terms> {
    policy.negotiate(&terms(declared()), &terms(proposed), "/packages/2")
}

fn billing(members: Value) -> Value {
    let mut billing = members;
    if billing.get("vendor").is_none() {
        billing["vendor"] = json!({ "domain": "adserver.example" });
    }
    json!({ "measurement_terms": { "billing_measurement": billing } })
}

#[test]
fn an_equal_threshold_is_met_and_the_next_one_only_on_the_lax_side() {
    for_seeds(|rng| {
        let (metric, offered) = (*rng.choice(&METRICS).unwrap(), f64::from(rng.u8(1..100)) / 100.0);
        let offer = typed(standard(metric, offered, "v.example"));
        let met = |wanted| meets(&offer, &typed(standard(metric, wanted, "V.Example")));
        assert!(met(offered));
        assert_eq!(met(offered.next_up()), metric == "ivt");
        assert_eq!(met(offered.next_down()), metric != "ivt");
    });
}

#[test]
fn another_vendor_brand_metric_or_viewability_standard_never_meets() {
    let offer = typed(standard("viewability", 1.0, "v.example"));
    let wanted = standard("viewability", 0.1, "v.example");
    assert!(meets(&offer, &typed(wanted.clone())));
    for (member, other) in [
        ("vendor", json!({ "domain": "sub.v.example" })),
        ("vendor", json!({ "domain": "v.example", "brand_id": "other" })),
        ("metric", json!("brand_safety")),
        ("standard", json!("groupm")),
    ] {
        let mut wanted = wanted.clone();
        wanted[member] = other;
        assert!(!meets(&offer, &typed(wanted)), "{member}");
    }
}

#[test]
fn the_filter_passes_exactly_what_negotiation_accepts() {
    let (product, mut accepted) = (terms(declared()), 0);
    for_seeds(|rng| {
        let metric = *rng.choice(&METRICS[..3]).unwrap();
        let vendor = if rng.u8(..5) == 0 { "stranger.example" } else { "verifier.example" };
        let hundredths = if metric == "ivt" { rng.u8(0..6) } else { rng.u8(76..85) };
        let wanted = standard(metric, f64::from(hundredths) / 100.0, vendor);
        let within = vendor == "verifier.example"
            && (metric == "viewability" && hundredths <= 80 || metric == "ivt" && hundredths >= 2);

        assert_eq!(policy().can_meet(&product, &[typed(wanted.clone())]), within);
        let proposed = json!({ "performance_standards": [wanted] });
        let outcome = negotiate(&policy(), proposed.clone());
        assert_eq!(outcome.is_ok(), within);
        if let Ok(agreed) = outcome {
            assert_eq!(terms(proposed).changes(&agreed), []);
            accepted += 1;
        }
    });
    assert!((50..350).contains(&accepted), "{accepted}");
}

#[test]
fn a_policys_limits_do_not_reach_a_product_that_guarantees_nothing() {
    let wanted = standard("viewability", 0.1, "verifier.example");
    assert!(!policy().can_meet(&Terms::default(), &[typed(wanted.clone())]));
    let proposed = terms(json!({ "performance_standards": [wanted] }));
    assert!(policy().negotiate(&Terms::default(), &proposed, "").is_err());
}

#[test]
fn omitted_terms_are_the_products_and_cancellation_is_not_negotiated() {
    assert_eq!(Value::from(negotiate(&policy(), json!({})).unwrap().members()), declared());

    let mut proposed = billing(json!({ "max_variance_percent": 5, "x_penalty": 1000 }));
    proposed["cancellation_policy"] = declared()["cancellation_policy"].clone();
    proposed["cancellation_policy"]["cancellation_fee"] = json!({ "type": "none" });
    let mut expected = declared();
    expected["measurement_terms"]["billing_measurement"]["max_variance_percent"] = 5.into();
    assert_eq!(Value::from(negotiate(&policy(), proposed).unwrap().members()), expected);
}

#[test]
fn an_empty_policy_accepts_the_products_own_terms_and_nothing_stricter() {
    assert_eq!(negotiate(&Policy::new(), declared()).unwrap(), terms(declared()));
    assert!(negotiate(&Policy::new(), billing(json!({ "max_variance_percent": 9.9 }))).is_err());
}

#[test]
fn a_rejection_names_the_term_its_place_and_what_is_acceptable() {
    let standards = |standards: Value| json!({ "performance_standards": standards });
    let ivt = standard("ivt", 0.05, "verifier.example");
    let mut groupm = standard("viewability", 0.5, "verifier.example");
    groupm["standard"] = "groupm".into();
    let remedies = json!({ "available_remedies": ["credit", "invoice_adjustment"] });
    let (listed, billed) = ("performance_standards", "measurement_terms/billing_measurement");
    let cases = [
        (
            standards(json!([ivt, standard("viewability", 0.81, "verifier.example")])),
            "viewability",
            format!("{listed}/1/threshold"),
            json!({ "min": 0.0, "max": 0.8 }),
        ),
        (
            standards(json!([standard("ivt", 0.019, "verifier.example")])),
            "ivt",
            format!("{listed}/0/threshold"),
            json!({ "min": 0.02, "max": 1.0 }),
        ),
        (
            standards(json!([standard("ivt", 0.5, "stranger.example")])),
            "ivt",
            format!("{listed}/0/vendor"),
            json!({ "vendors": [{ "domain": "verifier.example" }] }),
        ),
        (
            standards(json!([standard("brand_safety", 0.5, "verifier.example")])),
            "brand_safety",
            format!("{listed}/0/metric"),
            json!({ "values": ["viewability", "ivt"] }),
        ),
        (
            standards(json!([groupm])),
            "viewability",
            format!("{listed}/0/standard"),
            json!({ "values": ["mrc"] }),
        ),
        (standards(json!([ivt, ivt])), "ivt", format!("{listed}/1"), json!({ "values": [] })),
        (
            billing(json!({ "max_variance_percent": 4.99 })),
            "max_variance_percent",
            format!("{billed}/max_variance_percent"),
            json!({ "min": 5.0 }),
        ),
        (
            billing(json!({ "measurement_window": "c28" })),
            "measurement_window",
            format!("{billed}/measurement_window"),
            json!({ "values": ["c7"] }),
        ),
        (
            billing(json!({ "finalization_deadline_hours": 1 })),
            "finalization_deadline_hours",
            format!("{billed}/finalization_deadline_hours"),
            json!({ "values": [] }),
        ),
        (
            billing(json!({ "vendor": { "domain": "stranger.example" } })),
            "billing_measurement",
            format!("{billed}/vendor"),
            json!({ "vendors": [{ "domain": "adserver.example" }, { "domain": "buyer-adserver.example" }] }),
        ),
        (
            json!({ "measurement_terms": { "makegood_policy": remedies } }),
            "makegood_policy",
            "measurement_terms/makegood_policy/available_remedies/1".into(),
            json!({ "values": ["additional_delivery", "credit"] }),
        ),
    ];
    for (proposed, term, place, acceptable) in cases {
        let error = negotiate(&policy(), proposed).unwrap_err().to_value();
        let pointer = format!("/packages/2/{place}");
        assert_eq!(
            (&error["code"], &error["recovery"]),
            (&json!("TERMS_REJECTED"), &json!("correctable"))
        );
        assert_eq!(error["issues"][0]["pointer"], pointer);
        assert_eq!(
            error["details"],
            json!({ "term": term, "pointer": pointer, "acceptable": acceptable })
        );
    }
}

#[test]
fn an_adjustment_stays_within_the_limits_and_the_buyer_always_sees_it() {
    for_seeds(|rng| {
        let (floor, ceiling, variance) = (rng.u8(75..86), rng.u8(0..5), rng.u8(3..8));
        let mut proposed = billing(json!({ "max_variance_percent": variance }));
        proposed["product_id"] = "p".into();
        proposed["performance_standards"] = json!([
            standard("viewability", f64::from(floor) / 100.0, "verifier.example"),
            standard("ivt", f64::from(ceiling) / 100.0, "verifier.example"),
        ]);
        let mut agreed = negotiate(&policy().adjusting(), proposed.clone()).unwrap();
        assert_eq!(negotiate(&policy(), agreed.members().into()).unwrap(), agreed);

        rng.shuffle(&mut agreed.performance_standards);
        let mut package = Value::from(agreed.members());
        package["product_id"] = "p".into();
        let other = json!({ "product_id": "q" });
        let (request, answer) =
            (json!({ "packages": [other, proposed] }), json!({ "packages": [package, other] }));
        let changes = adjustments(&request, &answer).unwrap();
        let seen: Vec<_> =
            changes.iter().map(|c| (c.pointer.as_str(), c.confirmed.clone().unwrap())).collect();
        let expected = [
            (floor > 80, "/packages/1/performance_standards/0/threshold", json!(0.8)),
            (ceiling < 2, "/packages/1/performance_standards/1/threshold", json!(0.02)),
            (
                variance < 5,
                "/packages/1/measurement_terms/billing_measurement/max_variance_percent",
                json!(5),
            ),
        ];
        let expected =
            expected.into_iter().filter(|(moved, ..)| *moved).map(|(_, at, to)| (at, to));
        assert_eq!(seen, Vec::from_iter(expected));
    });
    let unknown = json!({ "performance_standards": [standard("ivt", 0.5, "stranger.example")] });
    assert!(negotiate(&policy().adjusting(), unknown).is_err());
}

#[test]
fn a_dropped_a_swapped_and_an_unechoed_term_are_all_changes() {
    let mut confirmed = declared();
    confirmed["performance_standards"][1]["vendor"]["domain"] = "other.example".into();
    confirmed["measurement_terms"].as_object_mut().unwrap().remove("makegood_policy");
    let changes = terms(declared()).changes(&terms(confirmed));
    let seen: Vec<_> =
        changes.iter().map(|c| (c.pointer.as_str(), c.confirmed.is_some())).collect();
    let expected = [
        ("/performance_standards/1", false),
        ("/performance_standards/-", true),
        ("/measurement_terms/makegood_policy", false),
    ];
    assert_eq!(seen, expected);

    let request = json!({ "purchases": [declared()] });
    assert_eq!(adjustments(&request, &json!({})).unwrap().len(), 4);
}

#[test]
fn a_mistaken_policy_is_found() {
    policy().check().unwrap();
    for (policy, words) in [
        (Policy::new().viewability("mrc", "v.example", 70.0, 80.0), "from 0 to 1"),
        (Policy::new().viewability("MRC", "v.example", 0.7, 0.8), "`mrc` or `groupm`"),
        (Policy::new().standard("viewability", "v.example", 0.7, 0.8), "`mrc` or `groupm`"),
        (Policy::new().standard("fraud", "v.example", 0.1, 0.1), "not a metric"),
        (Policy::new().standard("ivt", "v.example", 0.02, 0.05), "laxer"),
        (Policy::new().billing("v.example", 5.0, 10.0), "least variance"),
        (Policy::new().any_billing_vendor(f64::NAN), "percentage"),
        (Policy::new().remedies(["refund"]), "remedies"),
        (Policy::new().cancellation(days(30), percent_remaining(50.0)), "rate"),
    ] {
        let error = policy.check().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
