use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::domain::buy::{BuyRecord, PackageRecord};
use crate::types::{Package, UpdateMediaBuyRequest, Wire};

fn buy(packages: &[Value]) -> BuyRecord {
    let mut buy = BuyRecord::new("b");
    buy.state.currency = "USD".into();
    buy.state.total_budget = 1000.0;
    buy.state.start_time = Some("2099-01-01T00:00:00Z".into());
    buy.state.end_time = Some("2099-02-01T00:00:00Z".into());
    let record = |package| PackageRecord::new(Package::from_value(package).unwrap());
    buy.packages = packages.iter().map(record).collect();
    buy
}

fn raised(buy: &BuyRecord, mut change: Value) -> Vec<String> {
    change["account"] = json!({ "account_id": "a" });
    change["media_buy_id"] = "b".into();
    change["idempotency_key"] = "k".into();
    Vec::from_iter(commits_more(buy, &UpdateMediaBuyRequest::from_value(&change).unwrap()))
}

#[test]
fn only_what_is_known_to_lessen_a_commitment_needs_no_approval() {
    let buy = buy(&[
        json!({ "package_id": "p", "budget": 1000, "pacing": "even", "paused": true, "bid_price": 4 }),
    ]);
    for (mut update, counts) in [
        (json!({ "canceled": true }), false),
        (json!({ "pacing": "even" }), false),
        (json!({ "daily_budget_cap": 10 }), false),
        (json!({ "end_time": "2099-01-15T00:00:00Z" }), false),
        (json!({ "end_time": "2099-02-15T00:00:00Z" }), true),
        (json!({ "bid_price": 3 }), false),
        (json!({ "bid_price": 5 }), true),
        (json!({ "pacing": "asap" }), true),
        (json!({ "paused": false }), true),
        (json!({ "budget": null }), true),
        (json!({ "impressions": 5 }), true),
        (json!({ "from_a_later_release": 1 }), true),
    ] {
        update["package_id"] = "p".into();
        let found = raised(&buy, json!({ "packages": [update] }));
        assert_eq!(found.len(), usize::from(counts), "{update}");
    }
    assert!(raised(&buy, json!({ "paused": true, "name": "Another" })).is_empty());
    assert_eq!(raised(&buy, json!({ "start_time": "asap" })), ["start_time"]);
}

#[test]
fn a_budget_needs_approval_exactly_when_it_adds_a_commitment() {
    let mut random = fastrand::Rng::with_seed(4);
    let of = |cents: i64| buy(&[json!({ "package_id": "p", "budget": cents as f64 / 100.0 })]);
    for _ in 0..300 {
        let old = random.i64(100_100..9_000_000_000);
        let new = old + random.i64(-3..=3);
        let change = json!({ "packages": [{ "package_id": "p", "budget": new as f64 / 100.0 }] });
        assert_eq!(raised(&of(old), change).is_empty(), new <= old);
        assert_eq!(added_commitment(&of(old), &of(new)).unwrap().minor(), (new - old).max(0));
    }
}

#[test]
fn countries_are_planned_only_if_every_running_package_has_some() {
    let within = |id, country| json!({ "package_id": id, "targeting_overlay": { "geo_countries": [country] } });
    let countries = |packages: &[Value]| planned_buy(&buy(packages)).unwrap().geo?.countries;
    let canceled = json!({ "package_id": "c", "canceled": true });
    assert_eq!(countries(&[within("a", "US"), within("b", "CA"), canceled]).unwrap(), ["CA", "US"]);
    assert_eq!(countries(&[within("a", "US"), json!({ "package_id": "anywhere" })]), None);
}

#[test]
fn only_an_approval_in_force_approves() {
    let approves =
        |response| matches!(Decision::read(&response, Timestamp::MAX), Decision::Approved { .. });
    assert!(approves(json!({ "verdict": "approved", "status": "completed" })));
    assert!(approves(json!({ "status": "approved" })));
    assert!(!approves(json!({ "verdict": "approved", "expires_at": "2020-01-01T00:00:00Z" })));
    assert!(!approves(json!({ "verdict": "conditions", "status": "approved" })));
    assert!(!approves(json!({ "status": "completed" })));
}
