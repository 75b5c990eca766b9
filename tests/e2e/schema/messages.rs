//! What a refusal says.

use adcp::schema::{MAX_ISSUES, Schemas};
use serde_json::{Value, json};

use crate::{compile, issues};

fn said(path: &str, value: Value) -> Vec<String> {
    issues(&Schemas::pinned().get(path).unwrap(), &value).iter().map(ToString::to_string).collect()
}

#[test]
fn every_bad_field_is_listed_with_what_is_allowed() {
    let package = json!({"product_id": 1, "budget": -5, "pacing": "secret"});
    assert_eq!(
        said("media-buy/package-request.json", package),
        [
            "/pricing_option_id: is required",
            "/product_id: must be a string, not a number",
            "/budget: must be at least 0",
            r#"/pacing: must be one of "even", "asap", "front_loaded""#,
        ]
    );
}

#[test]
fn a_union_names_the_fault_of_its_closest_arm() {
    let option =
        |model: &str| json!({"pricing_option_id": "a", "pricing_model": model, "currency": "usd"});
    assert_eq!(
        said("core/pricing-option.json", option("cpm")),
        ["/currency: must match ^[A-Z]{3}$"]
    );
    let unknown = said("core/pricing-option.json", option("barter"));
    assert!(
        unknown[0].starts_with(r#"/pricing_model: must be one of "cpm", "vcpm""#),
        "{unknown:?}"
    );
    assert_eq!(unknown.len(), 1);

    let natural = json!({"brand": {"domain": "a.example"}});
    assert_eq!(said("core/account-ref.json", natural), ["/operator: is required"]);
    let by_id = json!({"account_id": 7});
    assert_eq!(
        said("core/account-ref.json", by_id),
        ["/account_id: must be a string, not a number"]
    );
    let start = said("core/start-timing.json", json!("soon"));
    assert!(start[0].contains(r#""asap""#) && start[0].contains("RFC 3339"), "{start:?}");
}

#[test]
fn a_conditional_says_when_it_applies() {
    let schema = compile(&json!({
        "if": {"properties": {"kind": {"const": "a"}}, "required": ["kind"]},
        "then": {"required": ["x"]},
        "else": {"not": {"required": ["x"]}},
    }))
    .unwrap();
    let first = |value| issues(&schema, &value)[0].to_string();
    assert_eq!(first(json!({"kind": "a"})), r#"/x: is required when `kind` is "a""#);
    assert_eq!(first(json!({"x": 1})), r#"/x: is not allowed unless `kind` is "a""#);
}

#[test]
fn an_unknown_member_is_pointed_at() {
    let schema = compile(&json!({"properties": {"a": {}}, "additionalProperties": false})).unwrap();
    let issue = &issues(&schema, &json!({"b/~\n": 1}))[0];
    assert_eq!((&*issue.pointer, &*issue.keyword), ("/b~1~0\n", "additionalProperties"));
    assert_eq!(issue.to_string(), r"/b~1~0\n: is not a known member; allowed: a");
}

#[test]
fn a_report_is_bounded() {
    let schema = compile(&json!({"additionalProperties": {"items": false}})).unwrap();
    assert_eq!(issues(&schema, &json!({"a": vec![1; 5000]})).len(), MAX_ISSUES);
    assert_eq!(issues(&schema, &json!({"k".repeat(100_000): vec![1; 5000]})).len(), 1);
}
