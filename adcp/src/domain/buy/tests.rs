use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::upstream::SellerChange;
use super::{BuyRecord, budgets, change, dates, read_back, status};
use crate::types::{
    DateTime, ErrorCode, MediaBuyDelivery, MediaBuyState, MediaBuyStatus, PackageCreativeApproval,
    UpdateMediaBuyRequest,
};
use crate::{Money, Result};

const NOW: &str = "2030-01-10T00:00:00Z";

fn now() -> Timestamp {
    NOW.parse().unwrap()
}

fn dollars(cents: i64) -> f64 {
    Money::of_minor(cents, "USD").unwrap().to_f64()
}

/// An upstream's row for an active buy that runs through January, with packages `p0`, `p1` and so on.
fn listed(cents: &[i64]) -> MediaBuyState {
    let package = |(index, cents): (usize, &i64)| json!({ "package_id": format!("p{index}"), "budget": dollars(*cents) });
    serde_json::from_value(json!({
        "media_buy_id": "b", "status": "active", "currency": "USD", "revision": 1,
        "total_budget": dollars(cents.iter().sum()), "confirmed_at": "2030-01-01T00:00:00Z",
        "start_time": "2030-01-01T00:00:00Z", "end_time": "2030-02-01T00:00:00Z",
        "packages": cents.iter().enumerate().map(package).collect::<Vec<_>>(),
    }))
    .unwrap()
}

fn buy(cents: &[i64]) -> BuyRecord {
    BuyRecord::adopted(&listed(cents), &now().into()).unwrap()
}

fn update(mut fields: Value) -> UpdateMediaBuyRequest {
    fields["account"] = json!({ "account_id": "a" });
    fields["media_buy_id"] = "b".into();
    fields["idempotency_key"] = "0123456789abcdef".into();
    serde_json::from_value(fields).unwrap()
}

fn total(cents: i64) -> Value {
    json!({ "amount": dollars(cents), "currency": "USD" })
}

fn some_budgets(random: &mut Rng) -> Vec<i64> {
    (0..random.usize(1..12)).map(|_| random.i64(100..100_000_000)).collect()
}

fn code(result: Result<()>) -> Option<ErrorCode> {
    result.err().map(|error| error.code().clone())
}

#[test]
fn after_any_change_of_budgets_the_total_is_their_exact_sum() {
    let mut random = Rng::with_seed(16);
    for _ in 0..500 {
        let mut cents = some_budgets(&mut random);
        let (mut buy, mut updates) = (buy(&cents), Vec::new());
        for (index, own) in cents.iter_mut().enumerate() {
            let id = format!("p{index}");
            match random.u8(0..4) {
                0 if index > 0 => {
                    *own = 0;
                    updates.push(json!({ "package_id": id, "canceled": true }));
                }
                1 => {}
                _ => {
                    *own = random.i64(1..100_000_000);
                    updates.push(json!({ "package_id": id, "budget": dollars(*own) }));
                }
            }
        }
        let mut asked = update(json!({ "packages": updates }));
        budgets::settle(&buy, &mut asked, jiff::Timestamp::now()).unwrap();
        change::apply(&mut buy, &asked, &now().into());
        assert_eq!(buy.state.total_budget, dollars(cents.iter().sum()));
        assert_eq!(buy.total(), buy.allocated());
    }
}

#[test]
fn a_total_alone_is_shared_out_to_the_cent_and_in_proportion() {
    let mut random = Rng::with_seed(17);
    for _ in 0..500 {
        let cents = some_budgets(&mut random);
        let (was, new) = (cents.iter().sum::<i64>(), random.i64(10_000_000..1_000_000_000));
        let (mut buy, mut asked) = (buy(&cents), update(json!({ "total_budget": total(new) })));
        budgets::settle(&buy, &mut asked, jiff::Timestamp::now()).unwrap();
        change::apply(&mut buy, &asked, &now().into());
        assert_eq!(buy.allocated().unwrap().minor(), new);
        for (own, before) in buy.packages.iter().zip(&cents) {
            let share = buy.money(own.package.budget.unwrap()).unwrap().minor();
            let exact = i128::from(*before) * i128::from(new) / i128::from(was);
            assert!((i128::from(share) - exact).abs() <= 1, "{share} is not {exact}");
        }
    }
}

#[test]
fn a_total_that_is_not_the_sum_or_not_money_is_refused() {
    let buy = buy(&[10_000, 20_000]);
    let package = json!([{ "package_id": "p0", "budget": 150.0 }]);
    for fields in [
        json!({ "total_budget": total(35_001), "packages": package }),
        json!({ "total_budget": { "amount": 350.0, "currency": "EUR" } }),
        json!({ "total_budget": { "amount": 350.001, "currency": "USD" } }),
        json!({ "packages": [{ "package_id": "p0", "budget": null }] }),
    ] {
        assert!(
            budgets::settle(&buy, &mut update(fields.clone()), jiff::Timestamp::now()).is_err(),
            "{fields}"
        );
    }
    let mut exact = update(json!({ "total_budget": total(35_000), "packages": package }));
    assert_eq!(code(budgets::settle(&buy, &mut exact, jiff::Timestamp::now())), None);
}

#[test]
fn a_budget_can_be_cut_to_its_spend_and_no_further() {
    let buy = buy(&[100_000, 100_000]);
    let spent: MediaBuyDelivery = serde_json::from_value(json!({
        "media_buy_id": "b", "status": "active", "totals": { "spend": 400.25 },
        "by_package": [{
            "package_id": "p0", "spend": 400.25, "pricing_model": "cpm", "rate": 5, "currency": "USD",
        }],
    }))
    .unwrap();
    let cut = |id: &str, to: f64| {
        let asked = update(json!({ "packages": [{ "package_id": id, "budget": to }] }));
        code(budgets::check_spend(&budgets::cuts(&buy, &asked), &spent))
    };
    assert_eq!(cut("p0", 400.25), None);
    assert_eq!(cut("p0", 400.24), Some(ErrorCode::BudgetTooLow));
    assert_eq!(cut("p1", 1.0), None);
}

#[test]
fn an_upstreams_rounding_is_shown_and_is_no_revision_but_a_later_change_is() {
    let now = DateTime::from(now());
    let mut buy = buy(&[100_000]);
    change::apply(&mut buy, &update(json!({ "total_budget": total(100_000) })), &now);
    assert_eq!(buy.follow(&listed(&[99_997]), &now).unwrap(), None);
    assert_eq!(buy.state.total_budget, 999.97);
    assert_eq!(buy.follow(&listed(&[99_997]), &now).unwrap(), None);
    assert_eq!(buy.follow(&listed(&[99_996]), &now).unwrap(), Some(SellerChange::Budget));
}

#[test]
fn whatever_was_asked_for_a_buy_ends_as_the_upstream_reports_it() {
    let (mut random, now) = (Rng::with_seed(18), DateTime::from(now()));
    for _ in 0..300 {
        let mut buy = buy(&some_budgets(&mut random));
        let asked =
            json!({ "paused": random.bool(), "total_budget": total(random.i64(1..1_000_000)) });
        change::apply(&mut buy, &update(asked), &now);
        let mut row = listed(&some_budgets(&mut random));
        row.status = random.choice(status::ALL).unwrap();
        buy.follow(&row, &now).unwrap();
        let shown = buy.row(row.clone(), 0).unwrap();
        assert_eq!((&shown.status, shown.total_budget), (&row.status, row.total_budget));
        assert_eq!(shown.packages, row.packages);
        assert_eq!(buy.follow(&row, &now).unwrap(), None);
    }
}

#[test]
fn a_package_that_leaves_the_upstream_and_returns_has_its_terms_again() {
    let now = DateTime::from(now());
    let mut buy = buy(&[100, 200]);
    buy.packages[1].package.agency_estimate_number = Some("E-1".into());
    assert_eq!(buy.follow(&listed(&[100]), &now).unwrap(), Some(SellerChange::Packages));
    assert!(buy.package("p1").is_none());
    buy.follow(&listed(&[100, 200]), &now).unwrap();
    assert_eq!(buy.package("p1").unwrap().package.agency_estimate_number.as_deref(), Some("E-1"));
}

#[test]
fn a_change_that_the_upstream_contradicts_is_named() {
    let (instant, now) = (now(), DateTime::from(now()));
    let asked = update(json!({ "packages": [{ "package_id": "p1", "budget": 500.0 }] }));
    let unmade = |reported: i64| {
        let mut buy = buy(&[10_000, 20_000]);
        change::apply(&mut buy, &asked, &now);
        buy.follow(&listed(&[10_000, reported]), &now).unwrap();
        read_back::unmade(&buy, &asked, instant)
    };
    assert_eq!(unmade(20_000).as_deref(), Some("/packages/0/budget"));
    assert_eq!(unmade(49_998), None);
    let later = update(json!({ "start_time": "2030-01-20T00:00:00Z" }));
    assert_eq!(read_back::unmade(&buy(&[100]), &later, instant).as_deref(), Some("/start_time"));
}

#[test]
fn a_running_buy_keeps_its_start_and_may_end_sooner() {
    let mut buy = buy(&[100]);
    let check = |buy: &BuyRecord, fields| code(dates::check(buy, &update(fields), true, now()));
    let later_start = json!({ "start_time": "2030-01-15T00:00:00Z" });
    assert_eq!(check(&buy, later_start), Some(ErrorCode::InvalidState));
    assert_eq!(check(&buy, json!({ "start_time": "asap" })), None);
    assert_eq!(
        check(&buy, json!({ "end_time": "2030-01-09T00:00:00Z" })),
        Some(ErrorCode::InvalidRequest)
    );
    let sooner_end = json!({ "end_time": "2030-01-20T00:00:00Z" });
    assert_eq!(check(&buy, sooner_end.clone()), None);
    buy.packages[0].package.end_time = Some("2030-01-25T00:00:00Z".into());
    assert_eq!(check(&buy, sooner_end), Some(ErrorCode::InvalidRequest));
}

#[test]
fn a_cancellation_overrides_the_other_fields_and_says_which() {
    let mut asked = update(json!({ "canceled": true, "paused": true, "total_budget": total(5) }));
    let warnings = change::give_cancellation_precedence(&mut asked);
    assert_eq!(asked, update(json!({ "canceled": true })));
    let details = serde_json::to_value(&warnings[0].details).unwrap();
    assert_eq!(details["ignored_fields"].as_array().unwrap().len(), 2);
}

#[test]
fn a_buy_that_has_ended_takes_no_change() {
    let asked = update(json!({ "paused": false }));
    for status in status::ALL {
        let mut buy = buy(&[100]);
        buy.state.status = status.clone();
        let ended = matches!(
            status,
            MediaBuyStatus::Completed | MediaBuyStatus::Canceled | MediaBuyStatus::Rejected
        );
        assert_eq!(change::check_state(&buy, &asked, now()).is_err(), ended);
        assert_eq!(status::ALL.iter().all(|to| !status::can_transition(&status, to)), ended);
    }
}

#[test]
fn a_package_shows_the_creatives_that_the_upstream_has_and_remembers_one_that_is_to_come() {
    let (now, mut buy) = (DateTime::from(now()), buy(&[100]));
    let assignments = ["running", "late"].map(|id| json!({ "creative_id": id }));
    let asked =
        json!({ "packages": [{ "package_id": "p0", "creative_assignments": assignments }] });
    change::apply(&mut buy, &update(asked), &now);
    let mut shown = |upstream: &[&str]| {
        let mut row = listed(&[100]);
        let approvals = upstream.iter().map(|id| PackageCreativeApproval::new(*id, "approved"));
        row.packages[0].creative_approvals = Some(approvals.collect());
        buy.follow(&row, &now).unwrap();
        let assigned = buy.packages[0].shown(&buy).creative_assignments.unwrap_or_default();
        Vec::from_iter(assigned.iter().map(|own| own.creative_id.to_string()))
    };
    assert_eq!(shown(&["running"]), ["running"]);
    assert_eq!(shown(&["by_staff"]), ["by_staff"]);
    let kept: Vec<_> = buy.assignments().map(|(_, own)| own.creative_id.as_str()).collect();
    assert_eq!(kept, ["late", "by_staff"]);
}

#[test]
fn a_package_is_charged_for_its_cancellation_once() {
    let mut buy = buy(&[10_000, 10_000]);
    let policy = crate::types::CancellationPolicy::new(
        crate::domain::terms::days(9999),
        crate::domain::terms::percent_remaining(0.6),
    );
    buy.packages.iter_mut().for_each(|own| own.cancellation_policy = Some(policy.clone()));
    let before = buy.dates().start.unwrap() - jiff::SignedDuration::from_hours(1);
    let one = update(json!({ "packages": [{ "package_id": "p0", "canceled": true }] }));
    let all = update(json!({ "canceled": true }));
    // All three are estimated before any is entered, as when their tickets wait together.
    for (change, estimate) in
        [&one, &all, &all].map(|own| (own, buy.estimate(own, before).unwrap()))
    {
        buy.charge(change, &estimate, before);
    }
    let fees: Vec<_> = buy.cancellations.iter().map(|own| own.fee.unwrap().minor()).collect();
    assert_eq!(fees, [6000, 6000]);
}

#[test]
fn raising_a_package_keeps_what_the_upstreams_total_has_beyond_its_packages() {
    let mut buy = buy(&[100_000, 100_000]);
    buy.state.total_budget = 5000.0;
    let mut asked = update(json!({ "packages": [{ "package_id": "p0", "budget": 1100 }] }));
    budgets::settle(&buy, &mut asked, jiff::Timestamp::now()).unwrap();
    assert_eq!(asked.total_budget.unwrap().amount, 5100.0);
}

#[test]
fn a_cancellation_that_a_read_saw_first_is_still_the_buyers() {
    let (now, mut buy, mut row) = (DateTime::from(now()), buy(&[100]), listed(&[100]));
    row.status = MediaBuyStatus::Canceled;
    buy.follow(&row, &now).unwrap();
    change::apply(&mut buy, &update(json!({ "canceled": true })), &now);
    assert_eq!(buy.state.cancellation.unwrap().canceled_by.as_str(), "buyer");
}

#[test]
fn a_booking_that_ends_keeps_the_changes_that_were_made_while_it_waited() {
    let now = DateTime::from(now());
    let (mut booked, mut earlier) = (buy(&[100]), buy(&[100]));
    (booked.state.name, booked.state.pacing) = (Some("First".into()), Some("asap".into()));
    change::apply(&mut earlier, &update(json!({ "name": "Second" })), &now);
    earlier.revise("buyer", "updated", &now);
    booked.inherit(earlier);
    assert_eq!((booked.revision(), booked.state.name.as_deref()), (2, Some("Second")));
    assert_eq!(booked.state.pacing, Some("asap".into()));
}
