use serde_json::{Value, json};

use super::*;
use crate::types::reflect::Shaped;
use crate::types::{ErrorCode, FrequencyCapConstraints, Product, Targeting, TargetingInput, Wire};

fn made<W: Wire>(value: Value) -> W {
    W::from_value(&value).unwrap()
}

pub(crate) fn product(fields: Value) -> Product {
    let mut product = json!({
        "product_id": "news", "name": "News", "description": "News.", "delivery_type": "guaranteed",
        "publisher_properties": [{ "publisher_domain": "news.example", "selection_type": "all" }],
        "pricing_options": [{ "pricing_option_id": "cpm", "pricing_model": "cpm", "currency": "USD", "fixed_price": 5 }],
        "reporting_capabilities": {
            "available_reporting_frequencies": ["daily"], "expected_delay_minutes": 0, "timezone": "UTC",
            "supports_webhooks": false, "available_metrics": ["viewability"], "date_range_support": "date_range",
        },
    });
    product.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    made(product)
}

/// An input that sets, clears or leaves each of a few dimensions.
fn any_input(random: &mut fastrand::Rng) -> TargetingInput {
    let mut input = json!({});
    for name in ["geo_countries", "language", "audience_include", "geo_regions"] {
        match random.u8(0..4) {
            0 => {}
            1 => input[name] = Value::Null,
            value => input[name] = json!([value.to_string()]),
        }
    }
    made(input)
}

#[test]
fn the_list_of_dimensions_is_the_schemas() {
    macro_rules! each {
        ($($name:ident)*) => {vec![$(stringify!($name)),*]};
    }
    let mut listed = dimensions!(each);
    listed.sort_unstable();
    for shape in [Targeting::SHAPE, TargetingInput::SHAPE] {
        let mut defined: Vec<&str> = shape.fields().map(|field| field.0).collect();
        defined.sort_unstable();
        assert_eq!(listed, defined);
    }
}

#[test]
fn changes_keep_their_laws() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let was = merged(None, &any_input(&mut random));
        let input = any_input(&mut random);
        assert_eq!(merged(None, &as_input(&was)), was);
        assert_eq!(merged(Some(&was), &replacing(Some(&was), &input)), merged(None, &input));

        let mut least = input.clone();
        without_unchanged(Some(&was), &mut least);
        let result = merged(Some(&was), &input);
        assert_eq!(merged(Some(&was), &least), result);
        assert_eq!(least == TargetingInput::new(), result == was);
    }
}

#[test]
fn adding_a_keyword_again_replaces_its_bid_and_the_last_removal_clears_the_list() {
    let boots = json!({ "keyword": "boots", "match_type": "exact" });
    let mut targeting = made(json!({ "keyword_targets": [boots], "negative_keywords": [boots] }));
    let bid = json!({ "keyword": "boots", "match_type": "exact", "bid_price": 2.5 });
    let update = json!({ "package_id": "p", "keyword_targets_add": [bid], "negative_keywords_remove": [boots] });
    edit_keywords(&mut targeting, &made(update));
    assert_eq!(targeting.to_value(), json!({ "keyword_targets": [bid] }));
}

#[test]
fn each_value_is_held_to_what_the_product_declares() {
    let product = product(json!({ "overlay_support": {
        "geo_countries": { "max_values_per_package": 1 },
        "geo_regions": { "countries": { "US": { "values": ["US-NY"] }, "NL": { "all_values": true } } },
        "geo_postal_areas": { "US": ["zip"], "NL": ["postal_code"] },
        "daypart_targets": true,
        "frequency_cap_support": { "max_impressions_constraints": { "minimum": 2, "maximum": 5 } },
    } }));
    let postal =
        |country, system| json!([{ "country": country, "system": system, "values": ["1"] }]);
    let hours =
        |zone| json!([{ "days": ["monday"], "start_hour": 1, "end_hour": 2, "timezone": zone }]);
    let cap = |most| json!({ "max_impressions": most, "per": "devices", "window": { "interval": 1, "unit": "days" } });
    for (name, taken, refused) in [
        ("geo_countries", json!(["US"]), json!(["US", "CA"])),
        ("geo_regions", json!(["US-NY", "NL-NH"]), json!(["US-CA"])),
        ("geo_postal_areas", postal("NL", "postal_code"), postal("GB", "outward")),
        (
            "geo_postal_areas",
            json!([{ "system": "us_zip", "values": ["1"] }]),
            postal("US", "zip_plus_four"),
        ),
        ("daypart_targets", hours("inventory_local"), hours("Europe/Paris")),
        ("frequency_cap", cap(5), cap(6)),
    ] {
        assert!(check(&product, &made(json!({ name: taken })), "").is_ok(), "{taken}");
        let error = check(&product, &made(json!({ name: refused })), "/packages/1").unwrap_err();
        assert_eq!(error.field_path().unwrap(), format!("packages[1].targeting_overlay.{name}"));
    }
    assert!(check(&product, &made(json!({ "language": ["nl"] })), "").is_err());
}

#[test]
fn a_collection_that_the_product_lacks_is_not_found() {
    let collections = |domain, ids| json!([{ "publisher_domain": domain, "collection_ids": ids }]);
    let own = collections("news.example", json!(["early", "late"]));
    let code = |is_allowed, domain, id| {
        let product =
            product(json!({ "collections": own, "collection_targeting_allowed": is_allowed }));
        let selection =
            json!({ "mode": "selected", "collections": collections(domain, json!([id])) });
        let outcome = check(&product, &made(json!({ "collection_selection": selection })), "");
        outcome.err().map(|error| error.code().clone())
    };
    assert_eq!(code(true, "news.example", "late"), None);
    assert_eq!(code(true, "news.example", "noon"), Some(ErrorCode::ReferenceNotFound));
    assert_eq!(code(true, "other.example", "late"), Some(ErrorCode::ReferenceNotFound));
    assert_eq!(code(false, "news.example", "late"), Some(ErrorCode::UnsupportedFeature));
}

#[test]
fn ages_are_never_widened() {
    let band = |min, max| json!({ "interval_id": format!("{min}"), "age": { "min": min, "max": max, "include_unknown": false } });
    let bands = [band(18, 24), band(25, 34), band(45, 54)];
    let able = json!({ "execution_modes": ["enumerated_intervals"], "unknown_handling": "always_excluded", "intervals": bands });
    let product = product(json!({ "demographic_targeting": { "age": able } }));
    let (mut random, mut bound) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..2000 {
        let (min, max) = (random.i64(10..50), random.i64(20..60));
        let asked = json!({ "demographics": { "age": { "min": min, "max": max, "include_unknown": false } } });
        let asked: Targeting = made(asked);
        let mut forms = Forms::new(asked.clone().into());
        let Fit::Bound(form, modifications) = fit(&product, &mut forms) else { continue };
        let narrowed = &*form.targeting;
        let ages = &narrowed.demographics.as_ref().unwrap().age;
        assert!(ages.min >= Some(min) && ages.max.unwrap() <= max);
        assert!(ages.max <= Some(34) || ages.min == Some(45), "the bands have a gap");
        assert_eq!(modifications.is_empty(), *narrowed == asked);
        assert!(resolution(&product, narrowed).is_some());
        bound += 1;
    }
    assert!(bound > 500);
}

#[test]
fn products_that_run_the_same_targeting_share_one_copy_of_it() {
    let asked: Targeting = made(json!({ "browser": ["chrome", "edge", "safari"] }));
    let mut forms = Forms::new(asked.into());
    let bound =
        [json!(true), json!(["edge"]), json!(["safari"]), json!(["edge", "opera"]), json!(true)]
            .map(|own| {
                let browser = if own.is_array() { json!({ "families": own }) } else { own };
                let product = product(json!({ "overlay_support": { "browser": browser } }));
                let Fit::Bound(form, _) = fit(&product, &mut forms) else { panic!("{browser}") };
                form.targeting.clone()
            });
    let browsers = bound.each_ref().map(|own| own.to_value()["browser"].take());
    assert_eq!(
        browsers[..3],
        [json!(["chrome", "edge", "safari"]), json!(["edge"]), json!(["safari"])]
    );
    assert!(std::ptr::eq(&*bound[0], &*bound[4]) && std::ptr::eq(&*bound[1], &*bound[3]));
}

#[test]
fn a_requirement_is_met_only_by_support_that_contains_it() {
    let support = made(json!({
        "geo_metros": { "systems": ["nielsen_dma"] }, "daypart_targets": true, "browser": true,
        "geo_regions": { "countries": { "US": { "all_values": true } } },
    }));
    for (required, expected) in [
        (json!({ "geo_metros": true, "browser": { "families": ["edge"] } }), true),
        (json!({ "geo_regions": { "countries": { "US": { "values": ["US-NY"] } } } }), true),
        (json!({ "geo_regions": { "countries": { "CA": { "all_values": true } } } }), false),
        (json!({ "geo_metros": { "systems": ["uk_itl1"] } }), false),
        (json!({ "daypart_targets": { "timezone_modes": ["iana"] } }), false),
        (json!({ "browser_exclude": true }), false),
        (json!({ "frequency_cap_support": {} }), false),
    ] {
        let caps = FrequencyCapConstraints::new();
        assert_eq!(
            requirements::covers(&support, &made(required.clone()), &caps),
            expected,
            "{required}"
        );
    }
}

#[test]
fn an_overlay_may_narrow_a_brief_but_not_contradict_it() {
    let stated = made(json!({ "geo_countries": ["US", "CA"], "device_type_exclude": ["ctv"] }));
    let overlay = json!({ "geo_countries": ["CA"], "device_type_exclude": ["dooh"] });
    assert_eq!(
        joined(&stated, &made(overlay)).unwrap().to_value(),
        json!({ "geo_countries": ["CA"], "device_type_exclude": ["dooh", "ctv"] })
    );
    for (name, value) in [
        ("geo_countries", json!(["US", "DE"])),
        ("geo_countries_exclude", json!(["US"])),
        ("device_type", json!(["ctv"])),
    ] {
        let error = joined(&stated, &made(json!({ name: value }))).unwrap_err();
        assert_eq!(error.field_path().unwrap(), format!("targeting_overlay.{name}"));
    }
}

/// The code of the refusal and its field within the targeting, or nothing.
fn verdict(product: &Product, targeting: Value) -> String {
    let Err(error) = check(product, &made(targeting), "") else { return String::new() };
    let field = error.field_path().unwrap().strip_prefix("targeting_overlay.").unwrap();
    format!("{} {field}", error.code())
}

fn towns(changes: Value) -> Value {
    let mut area =
        json!({ "country": "FR", "system": "geonames", "place_type": "city", "values": ["7"] });
    area.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    area
}

fn aged(min: i64, max: i64, include_unknown: bool) -> Value {
    json!({ "age": { "min": min, "max": max, "include_unknown": include_unknown } })
}

#[test]
fn targeting_that_contradicts_itself_is_invalid_on_any_product() {
    let excluding = |other| json!({ "geo_places": [towns(json!({}))], "geo_places_exclude": [towns(json!({ "values": ["8"] })), towns(other)] });
    let labelled =
        |id: &str| json!({ "geo_places": [towns(json!({ "value_labels": { id: "Lyon" } }))] });
    let coded = |system: &str| json!([{ "system": system, "values": ["501"] }]);
    let zip = json!([{ "country": "US", "system": "zip", "values": ["501"] }]);
    let restricted =
        |min| json!({ "demographics": aged(13, 17, false), "age_restriction": { "min": min } });
    for (targeting, expected) in [
        (excluding(json!({})), "INVALID_REQUEST geo_places_exclude[1].values"),
        (
            excluding(json!({ "system_version": "2" })),
            "INVALID_REQUEST geo_places_exclude[1].values",
        ),
        (excluding(json!({ "place_type": "county" })), ""),
        (
            json!({ "geo_countries": ["US", "CA"], "geo_countries_exclude": ["CA"] }),
            "INVALID_REQUEST geo_countries_exclude",
        ),
        (json!({ "geo_countries": ["US"], "geo_regions_exclude": ["US-NY"] }), ""),
        (
            json!({ "geo_regions": ["US-NY"], "geo_regions_exclude": ["US-NY"] }),
            "INVALID_REQUEST geo_regions_exclude",
        ),
        (
            json!({ "geo_metros": coded("nielsen_dma"), "geo_metros_exclude": coded("nielsen_dma") }),
            "INVALID_REQUEST geo_metros_exclude",
        ),
        (json!({ "geo_metros": coded("nielsen_dma"), "geo_metros_exclude": coded("uk_itl1") }), ""),
        (
            json!({ "geo_postal_areas": zip, "geo_postal_areas_exclude": coded("us_zip") }),
            "INVALID_REQUEST geo_postal_areas_exclude",
        ),
        (labelled("7"), ""),
        (labelled("8"), "INVALID_REQUEST geo_places[0].value_labels"),
        (json!({ "demographics": aged(40, 40, false) }), ""),
        (json!({ "demographics": aged(41, 40, false) }), "INVALID_REQUEST demographics.age"),
        (restricted(17), ""),
        (restricted(18), "INVALID_REQUEST demographics.age"),
    ] {
        assert_eq!(verdict(&product(json!({})), targeting.clone()), expected, "{targeting}");
    }
}

#[test]
fn a_refused_place_names_the_member_at_fault() {
    let catalog = json!({ "countries": { "FR": ["city"] }, "current_version": "2", "system_versions": ["1", "2"] });
    let support = json!({ "geo_places": { "systems": { "geonames": catalog } } });
    let product = product(json!({ "overlay_support": support }));
    for (name, value, code) in [
        ("system", "google_ads", "UNSUPPORTED_FEATURE"),
        ("country", "BE", "UNSUPPORTED_FEATURE"),
        ("place_type", "county", "UNSUPPORTED_FEATURE"),
        ("system_version", "3", "INVALID_REQUEST"),
    ] {
        let areas = [towns(json!({ "system_version": "1" })), towns(json!({ name: value }))];
        let refusal = verdict(&product, json!({ "geo_places": areas }));
        assert_eq!(refusal, format!("{code} geo_places[1].{name}"));
    }
}

#[test]
fn ages_are_made_of_the_signals_that_cost_nothing_extra() {
    let signal = |min, max| json!({ "signal_ref": { "scope": "product", "signal_id": format!("s{min}_{max}") }, "demographic_predicate": aged(min, max, false) });
    let mut options =
        [(20, 29), (20, 24), (25, 39), (40, 49), (50, 59)].map(|(min, max)| signal(min, max));
    options[3]["activation_status"] = json!("requires_activation");
    options[4]["pricing_options"] =
        json!([{ "pricing_option_id": "data", "model": "cpm", "cpm": 1, "currency": "USD" }]);
    let able = json!({ "execution_modes": ["signals"], "unknown_handling": "always_excluded" });
    let product = product(
        json!({ "demographic_targeting": { "age": able }, "signal_targeting_options": options }),
    );
    let asking = |min, max, unknown| json!({ "demographics": aged(min, max, unknown) });

    let resolved = resolution(&product, &made(asking(20, 39, false))).unwrap().to_value();
    assert_eq!(
        resolved["demographics"]["execution"],
        json!({ "type": "signals", "signal_refs": [options[0]["signal_ref"], options[2]["signal_ref"]] })
    );
    for (min, max) in [(40, 49), (50, 59), (20, 30)] {
        assert_eq!(verdict(&product, asking(min, max, false)), "UNSUPPORTED_FEATURE demographics");
    }
    assert_eq!(
        verdict(&product, asking(20, 29, true)),
        "UNSUPPORTED_FEATURE demographics.age.include_unknown"
    );
    let inexact = check(&product, &made(asking(22, 45, false)), "").unwrap_err();
    assert_eq!(inexact.suggestion_text(), Some("The product can target the ages 25 to 39."));
}
