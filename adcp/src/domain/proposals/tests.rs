//! Properties of drafting, revising and mapping, and the records of the first release.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::drafting::Drafter;
use super::revision::Reviser;
use super::{Plan, Proposals, budget, digest, mapping, routes, scalable};
use crate::domain::Money;
use crate::domain::fields::{Classed, Fields, Handling};
use crate::domain::offer::Offer;
use crate::types::{
    BuyProductsRequest, ControlMediaBuyRequest, CreateMediaBuyRequest, GetProductsRequest,
    ListProductsRequest, Product, ProposalRefinement, RefineProposalsResultOutcome, Shared, Wire,
};

fn wire<W: Wire>(json: Value) -> W {
    W::from_value(&json).unwrap()
}

fn product(id: usize, minimum: Money) -> Shared<Product> {
    Shared::from(wire::<Product>(json!({
        "product_id": format!("p{id}"), "name": "Sports", "description": "Live sports",
        "publisher_properties": [], "delivery_type": "guaranteed",
        "pricing_options": [{
            "pricing_option_id": "cpm", "pricing_model": "cpm", "fixed_price": 12.5,
            "currency": minimum.currency(), "min_spend_per_package": minimum.to_f64(),
        }],
        "reporting_capabilities": {
            "available_reporting_frequencies": ["daily"], "expected_delay_minutes": 60, "timezone": "UTC",
            "supports_webhooks": false, "available_metrics": ["spend"], "date_range_support": "date_range",
        },
    })))
}

/// Asserts that the budgets are whole minor units, meet their minimums and add up, and gives the total.
fn sound(purchases: &[crate::types::ProductPurchase], total: Money) -> i64 {
    let exact = purchases.iter().map(|own| {
        let budget = Money::new(own.budget.unwrap(), total.currency()).unwrap();
        assert!(budget.minor() >= budget::least(own));
        budget
    });
    assert_eq!(Money::sum(exact, total.currency()).unwrap(), total);
    total.minor()
}

fn total_of(plan: &Plan) -> i64 {
    assert_eq!(plan.proposal.terms_digest, digest::of(plan.terms()).unwrap());
    assert_eq!(plan.fingerprints.len(), plan.terms().purchases.len());
    sound(&plan.terms().purchases, budget::total_of(plan.terms()).unwrap())
}

#[test]
fn every_draft_revision_and_scaling_adds_up_within_its_bounds() {
    let mut random = fastrand::Rng::with_seed(3);
    let now = Timestamp::UNIX_EPOCH;
    let mut drafted = 0;
    for currency in ["JPY", "USD", "KWD"].into_iter().cycle().take(150) {
        let mut amount = |most| Money::of_minor(random.i64(1..most), currency).unwrap();
        let products: Vec<_> = (0..4).map(|id| product(id, amount(40_000))).collect();
        let minimum = amount(50_000);
        let settings = &Proposals::new(amount(200_000)).minimum(minimum);
        let most = amount(300_000);
        let range = json!({"max": most.to_f64(), "currency": currency});
        let request: &GetProductsRequest =
            &wire(json!({"buying_mode": "brief", "filters": {"budget_range": range}}));
        let offers: &HashMap<_, _> =
            &products.iter().map(|own| (own.product_id.clone(), Offer::new(own.clone()))).collect();

        for mut draft in (Drafter { request, settings, products: &products, now }).own().unwrap() {
            drafted += 1;
            assert!((minimum.minor()..=most.minor()).contains(&total_of(&draft)));

            let ceiling = amount(300_000);
            let entry: ProposalRefinement = wire(json!({
                "proposal_id": draft.id(), "product_changes": {"p3": "include", "p0": "omit"},
                "constraints": {"total_budget": {"max": ceiling.to_f64(), "currency": currency}},
                "alternatives": {"count": 2},
            }));
            let reviser = Reviser { settings, source: &draft, offers, can_schedule: true, now };
            let (revised, result) = reviser.revise(&entry).unwrap();
            for total in revised.iter().map(total_of) {
                assert_eq!(total <= ceiling.minor(), result.unsatisfied_constraints.is_none());
                assert!(
                    total <= ceiling.minor()
                        || result.outcome != RefineProposalsResultOutcome::Revised
                );
            }

            draft.scalable = true;
            let guidance =
                scalable::shown(&draft, settings).unwrap().total_budget_guidance.unwrap();
            let least = Money::new(guidance.min.unwrap(), currency).unwrap();
            for total in [least, least.plus(amount(1000)).unwrap()] {
                let order: CreateMediaBuyRequest = wire(json!({
                    "idempotency_key": "k", "account": {"account_id": "a"}, "brand": {"domain": "b.example"},
                    "start_time": "asap", "end_time": "2099-01-01T00:00:00Z", "total_budget": total,
                }));
                sound(&scalable::scaled(&draft, &order, settings).unwrap(), total);
            }
        }
    }
    assert!(drafted > 150);
}

#[test]
fn a_proposal_of_the_first_release_opens_with_its_digest() {
    let terms = json!({
        "start_time": "asap", "end_time": "2027-02-01T00:00:00Z", "total_budget": {"amount": 9000, "currency": "USD"},
        "purchases": [{
            "product_id": "video", "pricing_option_id": "cpm", "budget": 9000,
            "pricing": {"pricing_option_id": "cpm", "pricing_model": "cpm", "currency": "USD", "fixed_price": 12.5},
        }],
    });
    let stored = |terms: &Value| {
        let record = json!({
            "proposal": {
                "proposal_id": "prop_1", "proposal_kind": "new_media_buy", "proposal_status": "committed",
                "name": "Sports", "terms_digest": digest::of(terms).unwrap(), "commercial_terms": terms,
            },
            "offers": ["sha256:x"], "scalable": true, "declined": null, "held_until": null,
            "taken_by": null, "packages": [], "lapsed": false,
        });
        serde_json::from_str::<Plan>(&record.to_string()).unwrap()
    };
    assert_eq!(stored(&terms).brand(), None);

    let mut branded = terms;
    branded["brand"] = json!({"domain": "brand.example"});
    let plan = stored(&branded);
    assert_eq!((total_of(&plan), plan.is_committed(), &plan.hold), (900_000, true, &None));
}

/// The pointer of each field under `at` that no route covers and that a handler with no attribute refuses.
fn unrouted(fields: &Fields, at: &str, routes: &[routes::Route]) -> Vec<String> {
    let mut all = Vec::new();
    for (name, _, handling) in fields.iter() {
        let pointer = format!("{at}/{name}");
        if routes.iter().any(|(own, _)| *own == pointer) {
            continue;
        }
        all.extend((handling == Handling::Refuses).then(|| pointer.clone()));
        let inner = fields.within(&format!("/{name}"));
        all.extend(inner.into_iter().flat_map(|inner| unrouted(inner, &pointer, routes)));
    }
    all
}

#[test]
fn a_product_joins_a_proposal_only_if_it_can_run_its_cap_and_its_targeting() {
    let product = |id: &str, mut fields: Value| {
        fields["product_id"] = id.into();
        crate::types::Shared::from(crate::domain::targeting::tests::product(fields))
    };
    let sharing = |most: i64| json!({"media_buy_support": {"frequency_cap": true, "frequency_cap_constraints": {"max_impressions_constraints": {"minimum": 1, "maximum": most}}}});
    let mut untargeted = sharing(9);
    untargeted["overlay_support"] = json!({"language": true});
    let products = [
        product("first", sharing(9)),
        product("able", sharing(4)),
        product("tight", sharing(3)),
        product("alone", json!({})),
        product("untargeted", untargeted),
    ];
    let offers: &HashMap<_, _> =
        &products.iter().map(|own| (own.product_id.clone(), Offer::new(own.clone()))).collect();
    let request = &serde_json::from_value(json!({
        "buying_mode": "brief", "targeting_overlay": {"geo_countries": ["FR"]},
        "media_buy_frequency_cap": {"max_impressions": 4, "per": "devices", "window": {"interval": 1, "unit": "days"}},
    }))
    .unwrap();
    let (settings, now) = (&Proposals::new(900), Timestamp::now());
    let drafts = Drafter { request, settings, products: &products[..1], now }.own().unwrap();
    let reviser = Reviser { settings, source: &drafts[0], offers, can_schedule: true, now };
    for (id, uncapped, outcome) in [
        ("able", false, "revised"),
        ("tight", false, "unable"),
        ("alone", false, "unable"),
        ("alone", true, "revised"),
        ("untargeted", false, "partial"),
    ] {
        let mut entry =
            json!({"proposal_id": "p", "action": "revise", "product_changes": {id: "include"}});
        if uncapped {
            entry["remove_media_buy_frequency_cap"] = true.into();
        }
        let (revised, result) = reviser.revise(&serde_json::from_value(entry).unwrap()).unwrap();
        assert_eq!(result.outcome.as_str(), outcome, "{id}");
        assert_eq!(revised.is_empty(), outcome == "unable");
        assert_eq!(result.unsatisfied_product_changes.is_none(), outcome == "revised");
    }
}

#[test]
fn only_what_the_older_tools_cannot_say_has_no_route() {
    let left = |table, routes| unrouted(&Fields::basics(table), "", routes);
    assert_eq!(left(BuyProductsRequest::TABLE, routes::BUY_PRODUCTS), ["/purchases/catalog_ids"]);
    assert_eq!(
        left(ControlMediaBuyRequest::TABLE, routes::CONTROL_MEDIA_BUY),
        ["/packages/catalog_ids"]
    );
    assert_eq!(
        left(ListProductsRequest::TABLE, routes::CRITERIA),
        [
            "/criteria/offer_filters/availability_horizon",
            "/criteria/outcome_target",
            "/criteria/catalog"
        ]
    );
}

/// The value at a pointer without indexes, in the first item of each list on the way.
fn at<'v>(json: &'v Value, pointer: &str) -> &'v Value {
    let step =
        |json: &'v Value, name| json.get(0).unwrap_or(json).get(name).unwrap_or(&Value::Null);
    pointer.split('/').skip(1).fold(json, step)
}

#[test]
fn every_routed_field_of_a_purchase_arrives_whole() {
    let cap = json!({"max_impressions": 3, "per": "individuals", "window": {"interval": 1, "unit": "days"}});
    let vendor = json!({"domain": "vendor.example"});
    let goals = json!([{"kind": "metric", "metric": "clicks"}]);
    let purchase = json!({
        "product_id": "p", "pricing_option_id": "cpm", "budget": 9, "daily_budget_cap": 4,
        "min_spend_target": 3, "impressions": 100, "pacing": "asap", "bidding": {"max_bid": 1},
        "start_time": "2098-01-01T00:00:00Z", "end_time": "2098-02-01T00:00:00Z",
        "format_option_refs": [{"scope": "product", "format_option_id": "f"}],
        "targeting_overlay": {"geo_countries": ["US"]}, "optimization_goals": goals,
        "audience_evidence_requirements": {"requirement_mode": "required", "evidence_presence": "required"},
        "audience_evidence_pins": [], "agency_estimate_number": "e2",
        "measurement_terms": {"billing_measurement": {"vendor": vendor}},
        "performance_standards": [{"metric": "ivt", "threshold": 0.05, "vendor": vendor}],
    });
    let request = json!({
        "idempotency_key": "k", "account": {"account_id": "a"}, "brand": {"domain": "b.example"},
        "feed_version": "v", "start_time": "asap", "end_time": "2099-01-01T00:00:00Z",
        "name": "Spring", "advertiser_industry": "automotive", "daily_budget_cap": 5, "frequency_cap": cap,
        "total_budget": {"amount": 9, "currency": "USD"}, "budget_cap_timezone": "UTC", "pacing": "asap",
        "budget_allocation": {"mode": "seller_optimized", "optimization_goals": goals},
        "bidding": {"max_bid": 2}, "paused": true, "purchase_order_ref": "po", "agency_estimate_number": "e",
        "invoice_recipient": {"legal_name": "Acme"}, "opportunity": {"opportunity_id": "o"},
        "reporting_webhook": {
            "url": "https://b.example/", "reporting_frequency": "daily",
            "authentication": {"schemes": ["Bearer"], "credentials": "c"},
        },
        "purchases": [purchase],
    });
    let order = mapping::purchase_order(&wire(request.clone())).unwrap().to_value();
    for (own, other) in routes::BUY_PRODUCTS {
        assert_ne!(at(&request, own), &Value::Null, "{own} is not in the sample");
        assert_eq!(at(&order, other), at(&request, own), "{own}");
    }
}
