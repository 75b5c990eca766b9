//! What holds for the generated source as a whole.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use adcp_gen::{Generated, MeaningsReview, Release, generate, review_meanings};
use serde_json::{Value, json};

const ALL: &[&str] =
    &["media-buy", "creative", "signals", "governance", "brand", "sponsored-intelligence"];

static PINNED: LazyLock<Release> = LazyLock::new(|| Release::open(adcp_schemas::DIR).unwrap());
static WHOLE: LazyLock<Generated> = LazyLock::new(|| generate(&PINNED, ALL).unwrap());

/// Each type's documentation, declaration and impls.
fn items(generated: &Generated) -> impl Iterator<Item = &str> {
    generated.types.split("\n\n").filter(|item| !item.is_empty())
}

fn name(item: &str) -> &str {
    let declaration = item.lines().find(|line| line.starts_with("pub ")).unwrap();
    declaration.split([' ', '(']).nth(2).unwrap()
}

#[test]
fn generation_is_deterministic() {
    assert!(generate(&Release::open(adcp_schemas::DIR).unwrap(), ALL).unwrap() == *WHOLE);
}

#[test]
fn a_feature_adds_types_and_changes_none() {
    let signals = generate(&PINNED, &["signals"]).unwrap();
    let names: BTreeSet<_> = items(&signals).map(name).collect();
    assert!(names.contains("GetSignalsRequest"));
    assert!(!names.contains("CreateMediaBuyRequest") && !names.contains("Product"));
    let whole: BTreeSet<_> = items(&WHOLE).collect();
    // A domain may add a conversion, so only the documentation and the declaration must be the same.
    let declared = |item: &str| item.split("\nimpl").next().unwrap().to_owned();
    let whole: BTreeSet<_> = whole.into_iter().map(declared).collect();
    assert_eq!(items(&signals).find(|item| !whole.contains(&declared(item))), None);
}

#[test]
fn no_name_is_numbered_and_every_type_is_documented() {
    let names: BTreeSet<_> = items(&WHOLE).map(name).collect();
    for item in items(&WHOLE) {
        let stem = name(item).trim_end_matches(char::is_numeric);
        assert!(stem == name(item) || !names.contains(stem), "{} is a numbered twin", name(item));
        assert!(item.starts_with("/// "), "{} has no documentation", name(item));
        assert!(!item.contains("Variant0") && !item.contains("Alternative("), "{item}");
        assert!(!item.contains(" {\n    /// A value that"), "{} is empty", name(item));
    }
}

/// The parts and arms of a schema, and what it refers to.
fn parts(schema: &Value) -> Vec<&Value> {
    let listed =
        ["allOf", "anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    let referred = schema["$ref"].as_str().and_then(|reference| PINNED.get(reference));
    listed.chain(referred).collect()
}

/// Whether a schema declares members or values, itself or in what it is made of.
fn has_shape(schema: &Value) -> bool {
    schema["properties"].as_object().is_some_and(|members| !members.is_empty())
        || schema.get("enum").is_some()
        || parts(schema)
            .into_iter()
            .chain(schema.get("items"))
            .chain(schema.get("additionalProperties"))
            .any(has_shape)
}

/// Whether an object's schema, or any part or arm of it, gives `member` a shape.
fn shapes(schema: &Value, member: &str) -> bool {
    has_shape(&schema["properties"][member])
        || parts(schema).into_iter().any(|part| shapes(part, member))
}

#[test]
fn few_members_with_a_shape_are_raw_json() {
    let (mut members, mut raw) = (0, Vec::new());
    for item in
        items(&WHOLE).filter(|item| item.contains("\npub struct ") && item.contains("Schema: "))
    {
        let link = item.lines().find(|line| line.starts_with("/// Schema: ")).unwrap();
        let quoted: Vec<_> = link.split('`').collect();
        let schema =
            PINNED.get(&format!("{}#{}", quoted[1], quoted.get(3).unwrap_or(&""))).unwrap();
        let fields = item.lines().take_while(|line| *line != "}");
        for (member, ty) in
            fields.filter_map(|line| line.strip_prefix("    pub ")?.split_once(": "))
        {
            members += usize::from(member != "extra");
            if ty.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == "Value")
                && shapes(schema, member)
            {
                raw.push(format!("{}.{member}", name(item)));
            }
        }
    }
    println!("{} of {members} members are raw: {raw:?}", raw.len());
    assert!(members > 10_000 && raw.len() * 100 < members);
}

#[test]
fn what_the_generator_cannot_type_stops_it_with_the_place() {
    let cases = [
        (json!({"type": "array", "prefixItems": [{"type": "string"}]}), "prefixItems"),
        (json!({"type": "text"}), "not a JSON type"),
        (json!({"allOf": [{"type": "string"}, {"type": "object"}]}), "no value"),
    ];
    for (schema, cause) in cases {
        let mut release = PINNED.clone();
        release.files.get_mut("core/context.json").unwrap()["properties"] =
            json!({ "novel": schema });
        let error = generate(&release, ALL).unwrap_err().to_string();
        assert!(
            error.starts_with("core/context.json#/properties/novel") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn every_field_that_a_buyer_or_seller_meets_has_a_meaning() {
    assert_eq!(review_meanings(&PINNED, &PINNED).unwrap(), MeaningsReview::default());
    let request = items(&WHOLE).find(|item| name(item) == "GetMediaBuyDeliveryRequest").unwrap();
    let end = request.split("pub start_date").nth(1).unwrap().split("pub end_date").next().unwrap();
    assert!(end.contains("exclusive"), "{end}");
}

#[test]
fn a_new_release_has_its_missing_and_stale_meanings_listed() {
    let mut release = PINNED.clone();
    let file = release.files.get_mut("media-buy/get-media-buy-delivery-request.json").unwrap();
    let fields = file["properties"].as_object_mut().unwrap();
    let end = fields.remove("end_date").unwrap();
    fields.insert("last_date".into(), end);
    fields["start_date"]["maxLength"] = 10.into();
    let review = review_meanings(&PINNED, &release).unwrap();
    assert_eq!(review.missing, ["GetMediaBuyDeliveryRequest.last_date"]);
    assert_eq!(review.unused, ["GetMediaBuyDeliveryRequest.end_date"]);
    assert_eq!(review.changed, ["GetMediaBuyDeliveryRequest.start_date"]);
}
