//! The amounts of a live buy, and what its handler is told of them.

use super::ad_server::AdServer;
use super::*;

#[tokio::test]
async fn the_handler_gets_each_packages_product_price_budget_and_flight() {
    let ads = AdServer::start().await;
    let own = |budget: f64| json!({ "pricing_option_id": "KWD", "budget": budget });
    let sooner = with(own(0.25), json!({ "end_time": "2098-01-01T00:00:00Z" }));
    ads.book(&[own(10.125), sooner]).await;
    let line = |minor, end| json!({ "product": "Run of site", "price": "KWD", "minor": minor, "end": end });
    assert_eq!(
        ads.writes(),
        [line(10_125, "2099-06-30T00:00:00Z"), line(250, "2098-01-01T00:00:00Z")]
    );
}

#[tokio::test]
async fn large_budgets_add_up_exactly() {
    let ads = AdServer::start().await;
    let packages = [9_000_000_000.1, 9_000_000_000.2].map(|budget| json!({ "budget": budget }));
    let total = json!({ "total_budget": { "amount": 18_000_000_000.3, "currency": "USD" } });
    assert_eq!(ads.create(&packages, total).await["total_budget"], 18_000_000_000.3);
    let buy = ads.read(json!({})).await;
    assert_eq!((&buy["total_budget"], &buy["revision"]), (&json!(18_000_000_000.3), &json!(1)));
}

#[tokio::test]
async fn what_is_not_money_or_is_below_the_floor_is_refused_before_any_write() {
    let ads = AdServer::start().await;
    for (package, field) in [
        (json!({ "pricing_option_id": "JPY", "budget": 20000.5 }), "packages[0].budget"),
        (json!({ "budget": 100.001 }), "packages[0].budget"),
        (json!({ "budget": 1e300 }), "packages[0].budget"),
        (
            json!({ "pricing_option_id": "auction", "budget": 100, "bid_price": 5.99 }),
            "packages[0].bid_price",
        ),
    ] {
        assert_eq!(refusal(&ads.create(&[package], json!({})).await), ("VALIDATION_ERROR", field));
    }
    assert_eq!(ads.writes().len(), 0);
}

#[tokio::test]
async fn an_upstreams_rounding_is_shown_and_leaves_the_buyers_revision_good() {
    let ads = AdServer::start().await;
    ads.books.lock().shortfall = 0.03;
    let made = ads.book(&[json!({ "budget": 10_000 })]).await;
    let raise = json!({ "revision": made["revision"], "packages": [{ "package_id": "0", "budget": 20_000 }] });
    let raised = ads.update(raise).await;
    assert_eq!(raised["affected_packages"][0]["budget"], 19_999.97, "{raised}");
    let canceled = ads.update(json!({ "revision": raised["revision"], "canceled": true })).await;
    assert_eq!(
        (&canceled["media_buy_status"], &canceled["revision"]),
        (&json!("canceled"), &json!(3))
    );
}

#[tokio::test]
async fn a_budget_is_not_cut_below_its_spend() {
    let ads = AdServer::start().await;
    ads.book(&[json!({ "budget": 1000 })]).await;
    ads.books.lock().spend = 400.0;
    let cut = |to: f64| json!({ "packages": [{ "package_id": "0", "budget": to }] });
    let total = json!({ "total_budget": { "amount": 399, "currency": "USD" } });
    assert_eq!(refusal(&ads.update(cut(399.99)).await).0, "BUDGET_TOO_LOW");
    assert_eq!(refusal(&ads.update(total).await), ("BUDGET_TOO_LOW", "total_budget.amount"));
    assert_eq!(ads.writes().len(), 1);
    assert_eq!(ads.update(cut(400.0)).await["total_budget"], 400);
}
