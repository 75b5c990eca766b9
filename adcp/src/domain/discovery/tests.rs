use jiff::Timestamp;
use serde_json::{Value, json};

use super::seller::Seller;
use super::{configured, filters, prices, shown};
use crate::domain::targeting::Form;
use crate::domain::targeting::tests::product;
use crate::types::reflect::Shaped;
use crate::types::{
    FrequencyCapConstraints, Product, Shared, Targeting, TargetingCapabilities,
    TargetingOverlaySupport, Wire,
};

fn made<W: Wire>(value: Value) -> W {
    W::from_value(&value).unwrap()
}

fn seller(dimensions: &[&'static str]) -> Seller {
    Seller {
        dimensions: Some(dimensions.to_vec()),
        takes_shared_cap: true,
        targeting: TargetingCapabilities::new(),
        package_caps: FrequencyCapConstraints::new(),
        shared_caps: made(json!({ "supported_per_units": ["devices"] })),
    }
}

#[test]
fn no_support_is_shown_that_a_purchase_is_refused_for() {
    let names = TargetingOverlaySupport::SHAPE.fields().map(|field| field.0);
    let support = |name: &str| match name {
        "geo_places" | "geo_places_exclude" => json!({ "systems": {} }),
        "frequency_cap_support" => json!({ "mutable_fields": [] }),
        _ => json!(true),
    };
    let all: Value =
        names.filter(|name| *name != "ext").map(|name| (name, support(name))).collect();
    let mut narrowed = Shared::from(product(json!({ "overlay_support": all })));
    shown::narrow(&mut narrowed, &seller(&["language"]));
    assert_eq!(narrowed.to_value()["overlay_support"], json!({ "language": true }));

    let mut again = narrowed.clone();
    shown::narrow(&mut again, &seller(&["language"]));
    assert!(std::ptr::eq::<Product>(&*again, &*narrowed), "it was copied");
}

#[test]
fn a_product_passes_only_what_it_states() {
    let provider = json!({ "agent_url": "https://match.example", "context_match": true });
    let product = product(json!({
        "trusted_match": { "context_match": true, "providers": [provider] },
        "audience_activation": { "methods": [{ "pattern": "clean_room", "vendor": { "domain": "room.example" } }] },
        "media_buy_support": { "frequency_cap": true },
        "overlay_support": { "geo_metros": { "systems": ["nielsen_dma"] } },
    }));
    let filter = |name: &str, value: Value| json!({ "filters": { name: value } });
    let cap = |per| json!({ "media_buy_frequency_cap": { "max_impressions": 3, "per": per } });
    let room = |domain| json!([{ "pattern": "clean_room", "vendor": { "domain": domain } }]);
    let identity = json!({ "agent_url": "https://match.example", "identity_match": true });
    for (mut passed, mut failed) in [
        (
            filter("required_metrics", json!(["viewable_rate"])),
            filter("required_metrics", json!(["viewed_seconds_histogram"])),
        ),
        (
            filter("trusted_match", json!({ "providers": [provider] })),
            filter("trusted_match", json!({ "providers": [identity] })),
        ),
        (
            filter("audience_activation_methods", room("room.example")),
            filter("audience_activation_methods", room("other.example")),
        ),
        (
            filter("required_geo_targeting", json!([{ "level": "metro" }])),
            filter("required_geo_targeting", json!([{ "level": "metro", "system": "uk_itl1" }])),
        ),
        (cap("devices"), cap("households")),
    ] {
        (passed["buying_mode"], failed["buying_mode"]) = ("wholesale".into(), "wholesale".into());
        assert!(filters::passes(&product, &made(passed.clone()), &seller(&[])), "{passed}");
        assert!(!filters::passes(&product, &made(failed.clone()), &seller(&[])), "{failed}");
    }
}

#[test]
fn a_budget_must_reach_a_flat_rate_or_a_minimum_in_its_own_currency() {
    let filters = made(json!({ "budget_range": { "max": 100, "currency": "USD" } }));
    for (model, currency, field, amount, expected) in [
        ("cpm", "USD", "min_spend_per_package", 100, true),
        ("cpm", "USD", "min_spend_per_package", 101, false),
        ("cpm", "GBP", "min_spend_per_package", 99, false),
        ("cpm", "USD", "fixed_price", 101, true),
        ("flat_rate", "USD", "fixed_price", 101, false),
    ] {
        let option = json!({ "pricing_option_id": "p", "pricing_model": model, "currency": currency, field: amount });
        assert_eq!(prices::passes(&made(option.clone()), &filters), expected, "{option}");
    }
}

#[test]
fn a_configured_product_expires_when_its_base_is_repriced_or_withdrawn() {
    let now: Timestamp = "2030-01-01T00:00:00Z".parse().unwrap();
    let (base, targeting) = (product(json!({})), Targeting::new().language(["nl"]));
    let offer =
        configured::configure(base.clone().into(), &Form::of(targeting.into()), Vec::new(), now);
    let dearer = json!({ "pricing_option_id": "cpm", "pricing_model": "cpm", "currency": "USD", "fixed_price": 6 });
    let dearer = product(json!({ "pricing_options": [dearer] }));
    for (current, is_open) in [(Some(&base), true), (Some(&dearer), false), (None, false)] {
        let mut followed = offer.clone();
        configured::follow(&mut followed, current, now);
        assert_eq!(configured::expiry(&followed.product).unwrap() > now, is_open);
        assert_eq!(followed.id(), offer.id());
    }
}
