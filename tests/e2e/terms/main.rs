//! Accountability terms: the pure functions, and a server that applies them.

mod cancellation;
mod delivery;
mod negotiation;
mod serving;
mod trackers;

use adcp::terms::{Policy, Terms, days, percent_remaining};
use serde_json::{Value, json};

/// Runs `case` on a few hundred seeds, naming the seed that fails.
fn for_seeds(mut case: impl FnMut(&mut fastrand::Rng)) {
    for seed in 0..400 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| case(&mut rng)));
        assert!(outcome.is_ok(), "failed with seed {seed}");
    }
}

fn terms(carrier: Value) -> Terms {
    Terms::of(&carrier).unwrap()
}

fn standard(metric: &str, threshold: f64, vendor: &str) -> Value {
    let mut standard =
        json!({ "metric": metric, "threshold": threshold, "vendor": { "domain": vendor } });
    if metric == "viewability" {
        standard["standard"] = "mrc".into();
    }
    standard
}

fn policy() -> Policy {
    Policy::new()
        .viewability("mrc", "verifier.example", 0.70, 0.80)
        .standard("ivt", "verifier.example", 0.05, 0.02)
        .billing("adserver.example", 10.0, 5.0)
        .billing_vendors(["buyer-adserver.example"])
        .windows(["c7"])
        .remedies(["additional_delivery", "credit"])
        .cancellation(days(30), percent_remaining(0.5))
}

/// The members that [`policy`] declares.
fn declared() -> Value {
    json!({
        "performance_standards": [
            standard("viewability", 0.7, "verifier.example"),
            standard("ivt", 0.05, "verifier.example"),
        ],
        "measurement_terms": {
            "billing_measurement": { "vendor": { "domain": "adserver.example" }, "max_variance_percent": 10 },
            "makegood_policy": { "available_remedies": ["additional_delivery", "credit"] },
        },
        "cancellation_policy": {
            "notice_period": { "interval": 30, "unit": "days" },
            "cancellation_fee": { "type": "percent_remaining", "rate": 0.5 },
        },
    })
}
